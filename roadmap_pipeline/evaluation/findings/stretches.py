"""Stretches of road that the other map lacks, or draws elsewhere."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.findings.overlay import FAR_M, NEARER_M, PARALLEL_DEG, Overlay, beside
from roadmap_pipeline.evaluation.findings.table import findings
from roadmap_pipeline.evaluation.reference import ids_along, ids_at, is_covered
from roadmap_pipeline.evaluation.roads import Roads, Segments
from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.runs import run_bounds

GAP_M = 25.0
"""A stretch goes on through a gap this short, as where it leaves or crosses a road at a slant."""
SIMPLIFY_M = 0.2
LANDMARK_CELL_M = 200.0
"""A stretch that touches no road of the other map is named after its cell in a grid of this size."""
MISPLACED_SHARE = 0.5
"""A road is misplaced, and not just cut at a corner, if this share of it is."""


def missing_roads(overlay: Overlay) -> gpd.GeoDataFrame:
    """Driven stretches with no road of the reference beside them, where the reference has coverage."""
    found = absent_stretches(overlay, "missing_road")
    tips = _tips(found.geometry.to_numpy())
    away_m = LineIndex(overlay.roads.lines, FAR_M).nearest(tips).offset_m[:, 0]
    cut_ends = KDTree(overlay.roads.node_xy[overlay.roads.degree == 1])
    branches_off = (np.abs(away_m) <= overlay.tolerance_m) & (cut_ends.query(tips)[0] > FAR_M)
    middles = shapely.get_coordinates(found.interpolate(0.5, normalized=True))
    return found[is_covered(middles, overlay.roads.lines) | branches_off.reshape(2, -1).any(0)]


def absent_stretches(overlay: Overlay, kind: str) -> gpd.GeoDataFrame:
    """Well-driven stretches that no road of the other map accounts for."""
    is_absent = ~_is_in_place(overlay) & ~_is_displaced(overlay) | _is_other_carriageway(overlay)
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


def misplaced_roads(overlay: Overlay) -> gpd.GeoDataFrame:
    """Roads of the reference whose traffic runs beside them. The geometry is the traffic's."""
    stretches = _stretches(overlay, _is_displaced(overlay))
    middles = Samples.at(stretches.lines, np.arange(len(stretches)), stretches.lines.length_m / 2)
    edge = counterparts(middles, overlay.lines, FAR_M, PARALLEL_DEG, either_way=True).line
    road = counterparts(middles, overlay.roads.lines, FAR_M, PARALLEL_DEG, either_way=True).line
    road_m, stretch_m = overlay.roads.lines.length_m[road], stretches.lines.length_m
    long_enough = stretch_m >= np.minimum(MISPLACED_SHARE * road_m, 3 * overlay.settings.min_length_m)
    rows = np.flatnonzero((road >= 0) & long_enough)
    drawn = overlay.roads.lines.take(road[rows])
    return findings(
        "misplaced_road",
        shapely.simplify(stretches.lines.take(rows).to_shapely(), SIMPLIFY_M),
        drawn.point_at(np.arange(len(rows)), drawn.length_m / 2),
        edge[rows],
        overlay.passes[edge[rows]],
        ids_along(drawn, overlay.other),
    )


def _is_in_place(overlay: Overlay) -> np.ndarray:
    """Near a parallel road, or a two-way edge between the two carriageways of one."""
    samples = overlay.samples
    one, another = (overlay.places(side).xy - samples.xy for side in (overlay.ahead, overlay.behind))
    is_between = (overlay.ahead.line >= 0) & (overlay.behind.line >= 0) & ((one * another).sum(1) < 0)
    is_between &= overlay.is_oneway[overlay.ahead.line] & overlay.is_oneway[overlay.behind.line]
    two_way = ~overlay.edges["oneway"].to_numpy(bool)[samples.line]
    return (overlay.nearest.away_m <= overlay.tolerance_m) | (is_between & two_way)


def _is_displaced(overlay: Overlay) -> np.ndarray:
    """Out of place, but still the nearest traffic to a parallel road."""
    rows = np.flatnonzero(~_is_in_place(overlay) & (overlay.nearest.line >= 0))
    drawn = overlay.places(overlay.nearest).take(rows)
    traffic_m = counterparts(drawn, overlay.lines, FAR_M, PARALLEL_DEG, either_way=True).away_m
    is_displaced = np.zeros(len(overlay.samples.xy), bool)
    is_displaced[rows] = traffic_m + NEARER_M > overlay.nearest.away_m[rows]
    return is_displaced


def _is_other_carriageway(overlay: Overlay) -> np.ndarray:
    """A one-way edge whose only neighbour is a one-way the other way, which has traffic of its own."""
    oneway = overlay.edges["oneway"].to_numpy(bool)[overlay.samples.line]
    only_opposite = (overlay.ahead.away_m > overlay.tolerance_m) & (
        overlay.behind.away_m <= overlay.tolerance_m
    )
    rows = np.flatnonzero(oneway & only_opposite & (overlay.ahead.line < 0))
    legal_m = beside(overlay.places(overlay.behind).take(rows), overlay.arcs.lines).away_m
    is_other = np.zeros(len(oneway), bool)
    is_other[rows] = legal_m < overlay.behind.away_m[rows]
    return is_other


def _stretches(overlay: Overlay, is_marked: np.ndarray) -> Roads:
    """The marked samples of well-driven edges as lines, without the short pieces."""
    samples, settings = overlay.samples, overlay.settings
    is_road = (overlay.passes >= settings.min_passes) & ~overlay.edges["in_area"].to_numpy(bool)
    is_marked = is_marked & is_road[samples.line]
    bounds = run_bounds(samples.line, is_marked)
    run_m = np.add.reduceat(samples.length_m, bounds[:-1])
    marked_m = np.bincount(samples.line, samples.length_m * is_marked)[samples.line[bounds[:-1]]]
    is_gap = (run_m <= GAP_M) & (marked_m >= settings.min_length_m)
    kept = samples.take(is_marked | np.repeat(is_gap, np.diff(bounds)))
    step = np.round(kept.along_m / kept.length_m - 0.5)
    start, end = (overlay.lines.point_at(kept.line, (step + side) * kept.length_m) for side in (0, 1))
    stretches = Roads.from_segments(Segments(start, end, *np.ones((2, len(start)), bool)))
    is_stub = (stretches.degree[stretches.ends] == 1).any(0) & (
        stretches.lines.length_m < settings.min_length_m
    )
    stretches = Roads.from_segments(stretches.take(np.flatnonzero(~is_stub)).segments)
    return stretches.take(np.flatnonzero(stretches.piece_length_m >= settings.min_length_m))


def _tips(lines: np.ndarray) -> np.ndarray:
    """The first point of every line, and then the last."""
    return shapely.get_coordinates(shapely.get_point(lines, [[0], [-1]]))
