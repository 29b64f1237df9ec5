"""Tell an overpass from a crossing at grade.

A fleet leaves most turns unmade, so a crossing stays a junction unless something speaks for two
levels: altitude, motorway speed, or heavy traffic on both roads that neither turns nor slows.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Segments
from roadmap_pipeline.mapping.attributes.timing import timed_passes
from roadmap_pipeline.matching.result import MatchResult


class OverpassParameters(NamedTuple):
    clearance_m: float = 3.5
    sure_errors: float = 3.0
    """Two levels differ by more than the clearance, and by this many standard errors of their altitudes."""
    usual_altitude_error_m: float = 5.0
    motorway_mps: float = 20.0
    """A median speed that rules out a crossing at grade, where few passes seem to turn."""
    fast_mps: float = 15.0
    """The same where none turns."""
    false_turn_share: float = 0.1
    """With sparse fixes, this share of the quieter road's passes may be matched round a false turn."""
    many_passes: int = 25
    free_flow: float = 0.7
    """Nobody gives way if, of so many passes, the 15th percentile keeps this share of the 85th's speed."""
    node_reach_m: float = 20.0
    """The speed through a node is measured from this far before it to this far after."""
    apart_m: float = 0.5
    """The two roads' vertices are set this far from the crossing: lines that share one count as connected."""


OVERPASSES = OverpassParameters()


def overpass_nodes(graph: RoadGraph, match: MatchResult, fixes: pd.DataFrame) -> np.ndarray:
    """Which nodes are two roads that cross on different levels."""
    turns, roads = _crossing_roads(graph, match, fixes)
    least, most = (roads.groupby("node").agg(how).reindex(range(len(turns))) for how in ("min", "max"))
    error_m = OVERPASSES.sure_errors * np.sqrt(least["error_m2"] + most["error_m2"])
    two_levels = most["altitude_m"] - least["altitude_m"] > np.maximum(OVERPASSES.clearance_m, error_m)
    free_flow = (least["passes"] >= OVERPASSES.many_passes) & (least["flow"] > OVERPASSES.free_flow)
    few_turn = turns <= OVERPASSES.false_turn_share * least["passes"]
    is_plain = few_turn & (two_levels | (most["speed_mps"] > OVERPASSES.motorway_mps))
    is_likely = (turns == 0) & (free_flow | (most["speed_mps"] > OVERPASSES.fast_mps))
    return (is_plain | is_likely).to_numpy()


def _crossing_roads(
    graph: RoadGraph, match: MatchResult, fixes: pd.DataFrame
) -> tuple[np.ndarray, pd.DataFrame]:
    """The turns made at each node, and a row for each road that runs straight through a four-way node."""
    opposite, nodes = graph.straight_on(), len(graph.degree)
    is_crossing = (graph.degree == 4) & (np.bincount(graph.start_node, opposite >= 0, nodes) == 4)
    row, arriving, leaving = match.turns(graph)
    node, is_straight = graph.start_node[leaving], opposite[leaving] == arriving ^ 1
    turns = np.bincount(node[~is_straight], minlength=nodes)
    row, node, road = (
        column[is_straight & is_crossing[node]] for column in (row, node, np.maximum(leaving, arriving ^ 1))
    )

    passes = timed_passes(match, fixes)
    speed_mps, driven_m, at_m = (passes[name].to_numpy() for name in ("speed_mps", "driven_m", "odometer_m"))
    before_m, after_m = np.minimum(OVERPASSES.node_reach_m, driven_m[[row - 1, row]])
    start_s, end_s = match.interpolate(fixes["time_s"], np.array([at_m[row] - before_m, at_m[row] + after_m]))
    columns = {
        "node": node,
        "road": road,
        "speed_mps": np.minimum(speed_mps[row - 1], speed_mps[row]),
        "node_speed_mps": (before_m + after_m) / np.where(end_s > start_s, end_s - start_s, np.nan),
        "altitude_m": match.interpolate(fixes["altitude_m"], at_m[row]),
    }
    roads = pd.DataFrame(columns).groupby(["node", "road"])
    speed, altitude = roads["speed_mps"], roads["altitude_m"]
    squares_m2 = altitude.var().fillna(0) * (altitude.count() - 1) + OVERPASSES.usual_altitude_error_m**2
    columns = {
        "passes": roads.size(),
        "speed_mps": speed.median(),
        "flow": (roads["node_speed_mps"].quantile(0.15) / speed.quantile(0.85)).fillna(0),
        "altitude_m": altitude.mean(),
        "error_m2": squares_m2 / altitude.count() ** 2,
    }
    return turns, pd.DataFrame(columns)


def separate_levels(graph: RoadGraph, overpasses: np.ndarray) -> Segments:
    """The graph's segments, with the two roads at each overpass running on unconnected."""
    segments = graph.disconnect_crossings(overpasses)
    segments.xy[len(graph.segments.xy) :] += OVERPASSES.apart_m * graph.departure
    return segments
