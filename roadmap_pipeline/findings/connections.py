"""Short drives that one map allows and the other does not: missing connections and turn bans."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.distances import DrivingDistances
from roadmap_pipeline.evaluation.reference import ids_at
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.overlay import PARALLEL_DEG, Overlay
from roadmap_pipeline.findings.table import SUSPICION_FACTOR, findings
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes

ARM_M = 40.0
"""A test drive starts this far before the place that it tests, and ends as far after it."""
SAME_GAP_M = 1.5 * ARM_M
"""Drives through places this near to each other test the same gap."""
SPACING_M = 20.0
"""Between the places tested along an edge."""
DETOUR_M = 120.0
"""A map connects two places if its route is no more than this longer than the drive."""
BANNED_TURN_DEG = (45.0, 135.0)
"""Sharper turns are rare without a ban."""


class Drives(NamedTuple):
    """Each drive goes along arc `before` to the place `at_m` on it, and from there along `after`."""

    before: np.ndarray
    after: np.ndarray
    at_m: np.ndarray
    passes: np.ndarray

    def take(self, rows: np.ndarray) -> "Drives":
        return Drives(*(column[rows] for column in self))


def missing_connections(overlay: Overlay, turns: pd.DataFrame, explained: np.ndarray) -> gpd.GeoDataFrame:
    """Drives between two roads of the reference that it does not join, whatever its one-way flags.

    Those near the lines `explained`, which are findings already, are left out.
    """
    arcs = overlay.arcs
    places = Samples.of(arcs.lines, SPACING_M)
    along_edges = Drives(places.line, places.line, places.along_m, arcs.passes[places.line])
    drives = Drives(*map(np.append, _seen_turns(overlay, turns), along_edges))
    is_sound = arcs.is_well_driven[drives.before] & arcs.is_well_driven[drives.after]
    drives = drives.take(is_sound & (drives.passes >= overlay.settings.min_passes))
    open_roads = DrivingDistances(RoadGraph.from_lines(overlay.roads.lines))
    drives = drives.take(_detour_m(overlay, drives, open_roads) > DETOUR_M)

    lines = _geometry(overlay, drives)
    is_new = np.ones(len(lines), bool)
    is_new[shapely.STRtree(explained).query(lines, "dwithin", overlay.tolerance_m)[0]] = False
    drives, nodes = _one_per_place(overlay, drives.take(is_new)), overlay.roads.node_xy
    landmark = nodes[KDTree(nodes).query(arcs.lines.point_at(drives.before, drives.at_m))[1]]
    return _as_findings(overlay, "missing_connection", drives, landmark)


def suspected_turn_bans(overlay: Overlay, turns: pd.DataFrame) -> gpd.GeoDataFrame:
    """Turns between busy roads that the reference allows and nobody makes, though many make their reverse."""
    arcs, seen = overlay.arcs, _seen_turns(overlay, turns)
    enough = SUSPICION_FACTOR * overlay.settings.min_passes
    one_way = Attributes.of(len(arcs.lines), allowed=np.array([True, False]))
    driven, legal = (
        DrivingDistances(RoadGraph.from_lines(arcs.lines, one_way)),
        DrivingDistances(overlay.roads),
    )
    made = pd.MultiIndex.from_arrays(driven.graph.turns[:2]).isin(
        pd.MultiIndex.from_arrays([2 * seen.before, 2 * seen.after])
    )
    driven.adjacency.turn_cost[:] = np.where(made, 0, np.inf)
    reverse = turns.assign(
        from_edge=turns["to_edge"],
        from_forward=~turns["to_forward"].astype(bool),
        to_edge=turns["from_edge"],
        to_forward=~turns["from_forward"].astype(bool),
    )
    drives = _seen_turns(overlay, reverse[reverse["passes"] >= enough])
    start, end = _ends(overlay, drives)
    angle_deg = np.abs(turn_deg(heading_of(*start.direction.T), heading_of(*end.direction.T)))
    drives = drives.take(
        (np.minimum(arcs.passes[drives.before], arcs.passes[drives.after]) >= enough)
        & (angle_deg >= BANNED_TURN_DEG[0])
        & (angle_deg <= BANNED_TURN_DEG[1])
    )
    drives = drives.take(_detour_m(overlay, drives, driven) > DETOUR_M)
    drives = drives.take(_detour_m(overlay, drives, legal) <= DETOUR_M / 2)
    twins = [legal.snap(places, overlay.tolerance_m, PARALLEL_DEG) for places in _ends(overlay, drives)]
    arms = legal.samples.line[twins]
    landmark = np.hstack([legal.graph.lines.middle[arm >> 1] for arm in arms])
    approaches = drives._replace(passes=arcs.passes[drives.before])
    return _as_findings(overlay, "suspected_turn_ban", approaches, landmark).assign(next_edge=-1)


def _seen_turns(overlay: Overlay, turns: pd.DataFrame) -> Drives:
    arcs = overlay.arcs
    index = pd.MultiIndex.from_arrays([overlay.edges["edge_id"].to_numpy()[arcs.edge], arcs.forward])
    before, after = (
        index.get_indexer(
            pd.MultiIndex.from_arrays([turns[f"{end}_edge"], turns[f"{end}_forward"].astype(bool)])
        )
        for end in ("from", "to")
    )
    drives = Drives(before, after, arcs.lines.length_m[before], turns["passes"].to_numpy(np.int64))
    return drives.take((before >= 0) & (after >= 0) & (arcs.edge[before] != arcs.edge[after]))


def _ends(overlay: Overlay, drives: Drives) -> tuple[Samples, Samples]:
    """Where the drives start and end. They keep clear of the junctions at their edges' far ends."""
    lines = overlay.arcs.lines
    on_m = drives.at_m * (drives.before == drives.after)
    back_m, ahead_m = np.minimum(ARM_M, [drives.at_m / 2, (lines.length_m[drives.after] - on_m) / 2])
    return Samples.at(lines, drives.before, drives.at_m - back_m), Samples.at(
        lines, drives.after, on_m + ahead_m
    )


def _detour_m(overlay: Overlay, drives: Drives, network: DrivingDistances) -> np.ndarray:
    """How much longer the best route on `network` is than each drive; NaN if an end is off it."""
    start, end = _ends(overlay, drives)
    options = []
    for places in (start, end):
        pairs = network.samples_near(places, overlay.tolerance_m, PARALLEL_DEG).sort_values("away_m")
        options.append(
            pairs.assign(arc=network.samples.line[pairs["sample"]]).drop_duplicates(["other", "arc"])
        )
    routes = options[0].merge(options[1], on="other")
    route_m = network.distance_m(
        routes["sample_x"].to_numpy(), routes["sample_y"].to_numpy(), 2 * ARM_M + DETOUR_M
    )
    best_m = pd.Series(route_m).groupby(routes["other"]).min().reindex(range(len(start.xy))).to_numpy()
    drive_m = end.along_m - start.along_m + drives.at_m * (drives.before != drives.after)
    return best_m - drive_m


def _geometry(overlay: Overlay, drives: Drives) -> np.ndarray:
    start, end = _ends(overlay, drives)
    middle = overlay.arcs.lines.point_at(drives.before, drives.at_m)
    return shapely.linestrings(np.stack([start.xy, middle, end.xy], axis=1))


def _one_per_place(overlay: Overlay, drives: Drives) -> Drives:
    """Of drives that test the same gap, the busiest."""
    drives = drives.take(np.argsort(-drives.passes, kind="stable"))
    xy = overlay.arcs.lines.point_at(drives.before, drives.at_m)
    is_first = np.ones(len(xy), bool)
    is_first[KDTree(xy).query_pairs(SAME_GAP_M, output_type="ndarray")[:, 1]] = False
    return drives.take(is_first)


def _as_findings(overlay: Overlay, kind: str, drives: Drives, landmark: np.ndarray) -> gpd.GeoDataFrame:
    arcs, count = overlay.arcs, len(drives.before)
    start, end = _ends(overlay, drives)
    return findings(
        kind,
        _geometry(overlay, drives),
        landmark,
        arcs.edge[drives.before],
        drives.passes,
        ids_at(np.vstack([start.xy, end.xy]), np.tile(np.arange(count), 2), count, overlay.other),
        forward=arcs.forward[drives.before],
        next_edge=np.where(drives.before != drives.after, arcs.edge[drives.after], -1),
    )
