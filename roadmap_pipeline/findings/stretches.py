"""Stretches of road that the other map lacks, or draws elsewhere."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.evaluation.reference import ids_along, ids_at, is_covered
from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.findings.conflation import FAR_M
from roadmap_pipeline.findings.overlay import PARALLEL_DEG, Overlay
from roadmap_pipeline.findings.table import findings
from roadmap_pipeline.findings.verdicts import Verdicts
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

GAP_M = 25.0
"""A stretch goes on through a gap this short, as where it leaves or crosses a road at a slant."""
CLOSE_WEIGHT = 0.5
"""A stretch that hugs the reference all along is often a cut corner or a doubled road, and ranks lower."""
SIMPLIFY_M = 0.2
LANDMARK_CELL_M = 200.0
"""A stretch that touches no road of the other map is named after its cell in a grid of this size."""
MISPLACED_SHARE, MISPLACED_LENGTHS = 0.5, 3
"""A road is misplaced, and not just cut at a corner, if this share of it is, or this many `min_length_m`."""


def missing_roads(overlay: Overlay, verdicts: Verdicts) -> gpd.GeoDataFrame:
    """Driven stretches that the reference lacks, where it has coverage."""
    found = absent_stretches(overlay, verdicts.absent, "missing_road")
    found["weight"] = CLOSE_WEIGHT + (1 - CLOSE_WEIGHT) * clear_share(overlay, found, 2 * overlay.tolerance_m)
    tips = _tips(found.geometry.to_numpy())
    away_m = LineIndex(overlay.roads.lines, FAR_M).nearest(tips).offset_m[:, 0]
    cut_ends = KDTree(overlay.roads.node_xy[overlay.roads.degree == 1])
    branches_off = (np.abs(away_m) <= overlay.tolerance_m) & (cut_ends.query(tips)[0] > FAR_M)
    middles = shapely.get_coordinates(found.interpolate(0.5, normalized=True))
    return found[is_covered(middles, overlay.roads.lines) | branches_off.reshape(2, -1).any(0)]


def absent_stretches(overlay: Overlay, is_absent: np.ndarray, kind: str) -> gpd.GeoDataFrame:
    """The steps that no road of the other map accounts for, as findings."""
    stretches = _stretches(overlay, is_absent)
    lines = shapely.simplify(stretches.lines.to_shapely(), SIMPLIFY_M)
    middles = Samples.at(stretches.lines, np.arange(len(lines)), stretches.lines.length_m / 2)
    edge = counterparts(middles, overlay.lines, FAR_M, PARALLEL_DEG, either_way=True).line

    tips = _tips(lines)
    touches = LineIndex(overlay.roads.lines, FAR_M).nearest(tips).line[:, 0] >= 0
    # Nodes are numbered from west to east, so the lower number picks the same end whichever way it is drawn.
    node = np.where(touches, KDTree(overlay.roads.node_xy).query(tips)[1], np.inf).reshape(2, -1).min(0)
    landmark = np.floor(middles.xy / LANDMARK_CELL_M)
    landmark[np.isfinite(node)] = overlay.roads.node_xy[node[np.isfinite(node)].astype(np.int64)]
    ids = ids_at(tips[touches], np.tile(np.arange(len(lines)), 2)[touches], len(lines), overlay.other)
    return findings(kind, lines, landmark, edge, overlay.passes[edge], ids)


def misplaced_roads(overlay: Overlay, verdicts: Verdicts) -> gpd.GeoDataFrame:
    """Roads of the reference whose traffic runs beside them. The geometry is the traffic's."""
    stretches = _stretches(overlay, verdicts.displaced)
    middles = Samples.at(stretches.lines, np.arange(len(stretches)), stretches.lines.length_m / 2)
    edge = counterparts(middles, overlay.lines, FAR_M, PARALLEL_DEG, either_way=True).line
    road = counterparts(middles, overlay.roads.lines, FAR_M, PARALLEL_DEG, either_way=True).line
    road_m, stretch_m = overlay.roads.lines.length_m[road], stretches.lines.length_m
    long_enough = stretch_m >= np.minimum(
        MISPLACED_SHARE * road_m, MISPLACED_LENGTHS * overlay.settings.min_length_m
    )
    rows = np.flatnonzero((road >= 0) & long_enough)
    drawn = overlay.roads.lines.take(road[rows])
    return findings(
        "misplaced_road",
        shapely.simplify(stretches.lines.take(rows).to_shapely(), SIMPLIFY_M),
        drawn.middle,
        edge[rows],
        overlay.passes[edge[rows]],
        ids_along(drawn, overlay.other),
    )


def clear_share(overlay: Overlay, found: gpd.GeoDataFrame, clearance_m: float) -> np.ndarray:
    """The share of each finding that is farther than `clearance_m` from every road of the other map."""
    samples = Samples.of(Polylines.from_shapely(found.geometry))
    is_clear = LineIndex(overlay.roads.lines, clearance_m).nearest(samples.xy).line[:, 0] < 0
    return np.bincount(samples.line, is_clear) / np.bincount(samples.line)


def _stretches(overlay: Overlay, is_marked: np.ndarray) -> RoadGraph:
    """The marked steps as lines, without the short pieces."""
    arc, step_m = overlay.fits["arc"].to_numpy(), overlay.fits["length_m"].to_numpy()
    min_length_m = overlay.settings.min_length_m
    run = np.cumsum(starts_run(arc, is_marked))
    is_gap = (np.bincount(run, step_m)[run] <= GAP_M) & (
        np.bincount(arc, step_m * is_marked)[arc] >= min_length_m
    )
    kept = is_marked | is_gap
    edge, step = overlay.arcs.edge[arc[kept]], overlay.edge_steps[kept]
    start, end = (overlay.lines.point_at(edge, (step + side) * step_m[kept]) for side in (0, 1))
    stretches = RoadGraph.from_ways(Polylines.from_arrays(list(np.stack([start, end], axis=1))))
    degree = stretches.degree[stretches.ends]
    is_stub = (degree == 1).any(1) & (degree > 2).any(1) & (stretches.lines.length_m < min_length_m)
    stretches = stretches.keep_edges(~is_stub)
    component_m = np.bincount(stretches.component, stretches.lines.length_m)[stretches.component]
    return stretches.keep_edges(component_m >= min_length_m)


def _tips(lines: np.ndarray) -> np.ndarray:
    """The first point of every line, and then the last."""
    return shapely.get_coordinates(shapely.get_point(lines, [[0], [-1]]))
