"""Tell an overpass from a crossing at grade.

A fleet leaves most turns unmade, so a crossing stays a junction unless something speaks for two
levels: altitude, motorway speed, or heavy traffic on both roads that neither turns nor slows.
"""

import numpy as np
import pandas as pd

from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.journeys import movements

CLEARANCE_M = 3.5
"""Two levels differ by more than this, and by `SURE_ERRORS` standard errors of their altitudes."""
SURE_ERRORS = 3.0
USUAL_ALTITUDE_ERROR_M = 5.0
MOTORWAY_MPS, FAST_MPS = 20.0, 15.0
"""Median speeds that a crossing at grade rules out: where few seem to turn, and where nobody does."""
FALSE_TURN_SHARE = 0.1
"""With sparse fixes, this share of the quieter road's passes may be matched round a false turn."""
MANY_PASSES = 25
FREE_FLOW = 0.7
"""Nobody gives way where the slow passes, the 15th percentile, keep this share of the fast ones' speed."""
APART_M = 0.5
"""The two roads' vertices are set this far from the crossing: lines that share one count as connected."""


def overpass_nodes(graph: Graph, passes: pd.DataFrame) -> np.ndarray:
    """Which nodes are two roads crossing on different levels. `passes` come from `timed_passes`."""
    turns, roads = _crossing_roads(graph, passes)
    least, most = (roads.groupby("node").agg(how).reindex(range(len(turns))) for how in ("min", "max"))
    error_m = np.sqrt(least["error_m2"] + most["error_m2"])
    two_levels = most["altitude_m"] - least["altitude_m"] > np.maximum(CLEARANCE_M, SURE_ERRORS * error_m)
    free_flow = (least["passes"] >= MANY_PASSES) & (least["flow"] > FREE_FLOW)
    plain = (turns <= FALSE_TURN_SHARE * least["passes"]) & (two_levels | (most["speed_mps"] > MOTORWAY_MPS))
    likely = (turns == 0) & (free_flow | (most["speed_mps"] > FAST_MPS))
    return (plain | likely).to_numpy()


def _crossing_roads(graph: Graph, passes: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The turns made at each node, and a row for each road that runs straight through a four-way node."""
    onward, nodes = graph.straight_on(), len(graph.degree)
    crossing = (graph.degree == 4) & (np.bincount(graph.tail, onward >= 0, nodes) == 4)
    row, arriving, leaving = movements(graph, passes)
    node, straight = graph.tail[leaving], onward[leaving] == arriving ^ 1
    turns = np.bincount(node[~straight], minlength=nodes)
    through = straight & crossing[node]
    speed_mps = passes["speed_mps"].to_numpy()
    roads = pd.DataFrame(
        {
            "node": node,
            "road": np.maximum(leaving, arriving ^ 1),
            "speed_mps": np.minimum(speed_mps[row - 1], speed_mps[row]),
            "node_speed_mps": passes["entry_speed_mps"].to_numpy()[row],
            "altitude_m": passes["entry_altitude_m"].to_numpy()[row],
        }
    )[through].groupby(["node", "road"])
    speed, altitude = roads["speed_mps"], roads["altitude_m"]
    variance_m2 = (
        altitude.var().fillna(0) * (altitude.count() - 1) + USUAL_ALTITUDE_ERROR_M**2
    ) / altitude.count()
    return turns, pd.DataFrame(
        {
            "passes": roads.size(),
            "speed_mps": speed.median(),
            "flow": (roads["node_speed_mps"].quantile(0.15) / speed.quantile(0.85)).fillna(0),
            "altitude_m": altitude.mean(),
            "error_m2": variance_m2 / altitude.count(),
        }
    )


def links_over(graph: Graph, overpasses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The graph's beads and links, with the two roads at each overpass running on unconnected."""
    xy, links = graph.as_strands(overpasses)
    xy[len(xy) - 2 * len(graph) :] += APART_M * graph.departure
    return xy, links
