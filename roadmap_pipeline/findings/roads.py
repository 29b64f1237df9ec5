"""Roads that the traffic uses and the reference lacks, closes to it or draws elsewhere.

The inferred map proposes their lines. The fixes that the reference leaves unexplained must bear them out.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.comparison import FAR_M, Comparison
from roadmap_pipeline.findings.table import MIN_DIRECTION_SHARE, SUSPICION_FACTOR, Finding, review
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.coverage import Coverage
from roadmap_pipeline.graph.reading.tags import NEW_WAY_HIGHWAY
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.matching.matcher import road_sigma_m

STEP_M = 10.0
NEIGHBOURS = 6
GAP_M = 25.0
"""A stretch goes on through a gap this short, as where it leaves or crosses a road at a slant."""
BAND_SIGMAS, SURROUNDING_BANDS = 2.0, 3.0
"""A road's own fixes lie within the first of its line. Scatter also fills so many times that band."""
HEADING_COSINE = 0.95
"""They also have a step within 18 degrees of it."""
MIN_SHARE = 0.3
"""Of the unexplained fixes around a stretch, this share must be its own. It is about 0.15 in the scatter of
downtown San Francisco, and 0.6 and 0.9 on roads taken out of the maps of Berlin and Porto."""
MIN_SPAN_SHARE = 0.4
"""Its fixes must lie along it and not in one heap: with a step, they span this share of its length."""
CLEAR_SHARE = 0.7
"""The fixes around a stretch with this share are on a road, as its neighbours see it."""
BACKGROUND_M, STRAY_FACTOR = 100.0, 1.5
"""Reflections or a yard can fake a road. So that share must also be this many times the share of the other
fixes within this distance that lie on no road at all."""
ALONG_SHARE = 0.6
"""A stretch is along another line if this share of it is."""
CLOSE_WEIGHT = 0.5
"""A stretch that hugs the reference all along is often a cut corner or a reflection, and ranks lower."""
SIMPLIFY_M = 0.2
LANDMARK_CELL_M = 200.0
"""A stretch that touches no road of the reference is named after its cell in a grid of this size."""


class Stretch(NamedTuple):
    line: shapely.LineString
    samples: Samples
    """Shifted onto the reference."""
    fixes_for: np.ndarray
    fixes_against: np.ndarray
    is_oneway: bool

    def as_finding(
        self, kind: str, landmark: np.ndarray, ways: pd.DataFrame, suggestion: str, edit: dict[str, Any]
    ) -> Finding:
        """It ranks by how clearly its fixes stand out from their surroundings."""
        share = len(self.fixes_for) / (len(self.fixes_for) + len(self.fixes_against))
        return Finding(
            kind, self.line, landmark, ways, self.fixes_for, self.fixes_against, suggestion, edit, share**2
        )


def unmapped_roads(comparison: Comparison) -> Iterator[Finding]:
    coverage = Coverage(comparison.graph, comparison.reference.bounds)
    closed = comparison.reference.closed_ways
    is_pavement = np.array([tags.get("footway") in ("sidewalk", "crossing") for tags in closed["tags"]], bool)
    closed = closed[~is_pavement]
    closed_index = LineIndex(Polylines.from_shapely(closed.geometry), comparison.tolerance_m)
    nodes, driven = (
        KDTree(comparison.graph.node_xy),
        LineIndex(comparison.inferred_lines, comparison.tolerance_m),
    )
    for stretch in _borne_out(comparison, _absent_lines(comparison)):
        xy = stretch.samples.xy
        ends = shapely.get_coordinates(stretch.line)[[0, -1]] + comparison.shift
        met = comparison.index.nearest(ends)
        touches = met.line[:, 0] >= 0
        # A stretch that only continues a road may be that road, past the edge of the extract.
        branches_off = touches & (touches.all() | ~met.parallel(stretch.samples.direction[[0, -1]])[:, 0])
        # Nodes are numbered from west to east, so the lower number is the same end whichever way it is drawn.
        node = nodes.query(ends[touches])[1]
        landmark = nodes.data[[node.min()]] if len(node) else np.floor(xy[[len(xy) // 2]] / LANDMARK_CELL_M)

        if len(ways := closed.iloc[_lines_along(stretch, closed_index)]):
            suggestion = "Check this way's class and access tags. It is mapped, so do not draw it again."
            yield stretch.as_finding("wrong_access", landmark, ways, suggestion, review(ways))
        elif (edge := _road_drawn_aside(comparison, stretch, driven)) is not None:
            ways, middle = (
                comparison.ways.iloc[comparison.ways_along([edge]).index],
                comparison.graph.lines.middle,
            )
            suggestion = "Move this road onto the line of its traffic."
            yield stretch.as_finding("misplaced_road", middle[[edge]], ways, suggestion, review(ways))
        elif coverage.contains(np.vstack([xy[len(xy) // 2], ends[branches_off]])).any():
            yield from _missing_road(comparison, stretch, landmark, ends, touches)


def _absent_lines(comparison: Comparison) -> Polylines:
    """The parts of the inferred map with no parallel road of the reference, without the short pieces."""
    lines, min_length_m = comparison.inferred_lines, comparison.settings.min_length_m
    steps = Samples.of(lines, STEP_M)
    steps = steps.take(~comparison.edges["in_area"].to_numpy(bool)[steps.line])
    is_absent = _is_absent(comparison, steps._replace(xy=steps.xy + comparison.shift))
    run = np.cumsum(starts_run(steps.line, is_absent))
    absent_m = np.bincount(steps.line, steps.length_m * is_absent)[steps.line]
    steps = steps.take(
        is_absent | ((np.bincount(run, steps.length_m)[run] <= GAP_M) & (absent_m >= min_length_m))
    )
    ends = [lines.point_at(steps.line, steps.along_m + side * steps.length_m) for side in (-0.5, 0.5)]
    graph = RoadGraph.from_ways(Polylines.from_arrays(list(np.stack(ends, axis=1))))
    degree = graph.degree[graph.ends]
    is_spur = (degree == 1).any(1) & (degree > 2).any(1) & (graph.lines.length_m < min_length_m)
    lines = graph.keep_edges(~is_spur).lines
    return lines.take(np.flatnonzero(lines.length_m >= min_length_m))


def _is_absent(comparison: Comparison, steps: Samples) -> np.ndarray:
    """No road runs along a step, or the step is one-way and has only the oncoming traffic's carriageway."""
    near = comparison.index.nearest(steps.xy, NEIGHBOURS)
    is_along = near.parallel(steps.direction) & (np.abs(near.offset_m) <= comparison.tolerance_m)
    passes = comparison.edges[["passes_forward", "passes_backward"]].to_numpy()[steps.line]
    is_oneway = passes.min(1) < MIN_DIRECTION_SHARE * passes.sum(1)
    arc = 2 * near.line + ((near.cosine(steps.direction) < 0) ^ passes.argmax(1)[:, None])
    is_used = comparison.arc_passes("seen_m") >= comparison.settings.min_passes
    is_oncoming = is_along & ~comparison.graph.attributes.allowed.ravel()[arc] & is_used[arc ^ 1]
    return ~is_along.any(1) | (is_oneway & is_oncoming.any(1) & (is_along.sum(1) == 1))


def _borne_out(comparison: Comparison, lines: Polylines) -> Iterator[Stretch]:
    """The lines along which unexplained fixes run in a narrow band, from end to end."""
    band_m = BAND_SIGMAS * road_sigma_m(comparison.noise_m)
    is_legal = comparison.graph.attributes.allowed.ravel()[comparison.fix_arc]
    fix = np.flatnonzero(~(comparison.is_on_road & is_legal))
    near = LineIndex(lines, SURROUNDING_BANDS * band_m).nearest(comparison.xy[fix])
    line = np.where(near.abreast(lines), near.line, -1)[:, 0]
    cosines = np.hstack([near.cosine(step[fix]) for step in (*comparison.steps, comparison.direction)])
    cosine = cosines[np.arange(len(fix)), np.abs(cosines).argmax(1)]
    is_own = (np.abs(near.offset_m[:, 0]) <= band_m) & (np.abs(cosine) > HEADING_COSINE)
    own_share = pd.Series(is_own).groupby(line).transform("mean").to_numpy() * (line >= 0)
    is_stray, tree = ~comparison.is_on_road, KDTree(comparison.xy, balanced_tree=False)
    is_stray[fix[own_share > CLEAR_SHARE]] = False
    for number in np.unique(line[own_share > MIN_SHARE]):
        own, others = (np.flatnonzero((line == number) & side) for side in (is_own, ~is_own))
        span_m = np.ptp(np.quantile(near.along_m[own, 0], [0.1, 0.9])) + np.median(
            comparison.step_m[fix[own]]
        )
        around = np.setdiff1d(
            tree.query_ball_point(lines.middle[number], BACKGROUND_M), fix[line == number]
        ).astype(int)
        if (
            span_m >= MIN_SPAN_SHARE * lines.length_m[number]
            and own_share[own[0]] >= STRAY_FACTOR * is_stray[around].sum() / (len(around) + len(own))
            and comparison.count_passes(fix[own]) >= comparison.settings.min_passes
        ):
            yield _stretch(comparison, lines.vertices(number), fix[own], fix[others], cosine[own] < 0)


def _stretch(
    comparison: Comparison, xy: np.ndarray, own: np.ndarray, others: np.ndarray, is_backward: np.ndarray
) -> Stretch:
    """Drawn the way that most of its `own` fixes head."""
    line = Polylines.from_arrays([xy[::-1] if is_backward.mean() > 0.5 else xy])
    samples = Samples.of(line, STEP_M)
    is_busy = comparison.count_passes(own) >= SUSPICION_FACTOR * comparison.settings.min_passes
    return Stretch(
        shapely.simplify(line.to_shapely()[0], SIMPLIFY_M),
        samples._replace(xy=samples.xy + comparison.shift),
        own,
        others,
        is_oneway=is_busy and is_backward.mean() in (0, 1),
    )


def _road_drawn_aside(comparison: Comparison, stretch: Stretch, driven: LineIndex) -> int | None:
    """The edge that runs beside the stretch with no traffic of its own, if the fixes match to it."""
    samples, lines = stretch.samples, comparison.graph.lines
    near = comparison.index.nearest(samples.xy, 3)
    is_beside = near.parallel(samples.direction) & near.abreast(lines)
    is_beside &= np.isin(near.line, comparison.matched("edge")[stretch.fixes_for])
    row = np.flatnonzero(is_beside.any(1))
    chosen = row, is_beside[row].argmax(1)
    places = Samples.at(lines, near.line[chosen], near.along_m[chosen])
    traffic = driven.nearest(places.xy - comparison.shift, 2)
    edge = places.line[~(traffic.parallel(places.direction) & (traffic.line >= 0)).any(1)]
    return int(np.bincount(edge).argmax()) if len(edge) >= ALONG_SHARE * len(samples.xy) else None


def _lines_along(stretch: Stretch, index: LineIndex) -> np.ndarray:
    """The lines that the stretch runs along, most first; none unless they account for most of it."""
    near = index.nearest(stretch.samples.xy, 2)
    is_along = near.parallel(stretch.samples.direction) & (near.line >= 0)
    rows = np.flatnonzero(is_along.any(1))
    steps = pd.Series(near.line[rows, is_along[rows].argmax(1)]).value_counts()
    if len(rows) < ALONG_SHARE * len(is_along):
        return rows[:0]
    return steps.index[steps >= min(steps.max(), GAP_M / STEP_M)].to_numpy()


def _missing_road(
    comparison: Comparison, stretch: Stretch, landmark: np.ndarray, ends: np.ndarray, touches: np.ndarray
) -> Iterator[Finding]:
    """Nothing for a cut corner, which never gets clear of the roads."""
    away_m = np.abs(comparison.index.nearest(stretch.samples.xy).offset_m[:, 0])
    is_clear = away_m > min(2 * comparison.tolerance_m, FAR_M)
    if not is_clear.any() and stretch.line.length < 2 * comparison.settings.min_length_m:
        return
    tags = {"highway": NEW_WAY_HIGHWAY[comparison.reference.mode]} | (
        {"oneway": "yes"} if stretch.is_oneway else {}
    )
    edit: dict[str, Any] = {"action": "add_way", "tags": tags}
    ways = comparison.ways_at(ends)
    for end, way, xy, is_joined in zip(("from", "to"), ways, ends, touches, strict=True):
        edit[f"{end}_way"] = int(comparison.ways["way_id"][way]) if is_joined else None
        edit[f"{end}_node"] = comparison.node_near(way, xy) if is_joined else None
    found = stretch.as_finding(
        "missing_road", landmark, comparison.ways.iloc[ways[touches]], "Add this road.", edit
    )
    yield found._replace(weight=found.weight * (CLOSE_WEIGHT + (1 - CLOSE_WEIGHT) * is_clear.mean()))
