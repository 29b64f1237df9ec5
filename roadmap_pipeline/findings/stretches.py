"""Roads that the reference lacks: the inferred map proposes them, and the fixes must bear them out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.table import MIN_DIRECTION_SHARE, SUSPICION_FACTOR
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.matching.matcher import road_sigma_m

STEP_M, NEIGHBOURS = 10.0, 6
"""A line is compared at this spacing, with so many of the nearest roads."""
GAP_M = 25.0
"""A stretch goes on through a gap this short, as where it leaves or crosses a road at a slant."""
SAME_LINE_M = 6.0
"""What lies this near to a way is on it, whichever direction the way allows."""
BAND_SIGMAS, SURROUNDING_BANDS, HEADING_COSINE = 2.0, 3.0, 0.95
"""A road's own fixes lie within the first of its line, and have a step within 18 degrees of it. Scatter also
fills so many times that band."""
MIN_SHARE, CLEAR_SHARE = 0.3, 0.7
"""Of the unexplained fixes around a stretch, the first share must be its own, and the second leaves no doubt.
It is 0.15 in downtown San Francisco's scatter, and 0.6 and 0.9 on roads taken out of Berlin and Porto."""
BACKGROUND_M, STRAY_FACTOR = 100.0, 1.5
"""Reflections or a yard can fake a road. So that share must also be this many times the share of the other
fixes within this distance that lie on no road at all."""
MIN_BAND_SHARE = 0.1
"""Where its own are less than this share of all the fixes there, they are the outliers of a busy road."""
MIN_SPAN_SHARE = 0.4
"""Its fixes must lie along it and not in one heap: with a step, they span this share of its length."""
SIMPLIFY_M = 0.2


class Stretch(NamedTuple):
    line: shapely.LineString
    """Drawn the way that most of its fixes head."""
    samples: Samples
    """Shifted onto the reference."""
    fixes_for: np.ndarray
    fixes_against: np.ndarray
    is_oneway: bool


def absent_lines(comparison: Comparison) -> Polylines:
    """The parts of the inferred map along which the reference has no road."""
    lines, min_length_m = comparison.inferred_lines, comparison.settings.min_length_m
    steps = Samples.of(lines, STEP_M)
    steps = steps.take(~comparison.edges["in_area"].to_numpy(bool)[steps.line])
    is_absent = _is_absent(comparison, steps._replace(xy=steps.xy + comparison.shift))
    run = np.cumsum(starts_run(steps.line, is_absent))
    is_gap = np.bincount(run, steps.length_m)[run] <= GAP_M
    is_gap &= np.bincount(steps.line, steps.length_m * is_absent)[steps.line] >= min_length_m
    steps = steps.take(is_absent | is_gap)
    ends = [lines.point_at(steps.line, steps.along_m + side * steps.length_m) for side in (-0.5, 0.5)]
    return main_lines(Polylines.from_arrays(list(np.stack(ends, axis=1))), min_length_m)


def main_lines(lines: Polylines, min_length_m: float) -> Polylines:
    """The lines joined up from junction to junction, without short spurs and other short pieces."""
    graph = RoadGraph.from_ways(lines)
    degree = graph.degree[graph.ends]
    is_spur = (degree == 1).any(1) & (degree > 2).any(1) & (graph.lines.length_m < min_length_m)
    lines = graph.keep_edges(~is_spur).lines
    return lines.take(np.flatnonzero(lines.length_m >= min_length_m))


def borne_out(comparison: Comparison, lines: Polylines, min_passes: int) -> Iterator[Stretch]:
    """The lines along which fixes that the reference leaves unexplained run in a narrow band."""
    band_m = BAND_SIGMAS * road_sigma_m(comparison.noise_m)
    fix = np.flatnonzero(~comparison.is_explained & ~(np.abs(comparison.matched("offset_m")) <= SAME_LINE_M))
    near = LineIndex(lines, SURROUNDING_BANDS * band_m).nearest(comparison.xy[fix])
    line = np.where(near.abreast(lines), near.line, -1)[:, 0]
    cosines = np.hstack([near.cosine(step[fix]) for step in (*comparison.steps, comparison.direction)])
    cosine = cosines[np.arange(len(fix)), np.abs(cosines).argmax(1)]
    is_own = (np.abs(near.offset_m[:, 0]) <= band_m) & (np.abs(cosine) > HEADING_COSINE)
    own_share = pd.Series(is_own).groupby(line).transform("mean").to_numpy() * (line >= 0)
    is_stray, tree = ~comparison.is_on_road, KDTree(comparison.xy, balanced_tree=False)
    is_stray[fix[own_share > CLEAR_SHARE]] = False

    for number in np.unique(line[own_share > MIN_SHARE]):
        rows = np.flatnonzero(line == number)
        own, others = rows[is_own[rows]], rows[~is_own[rows]]
        passes, step_m = comparison.count_passes(fix[own]), np.median(comparison.step_m[fix[own]])
        span_m = np.ptp(np.quantile(near.along_m[own, 0], [0.1, 0.9])) + step_m
        around = np.setdiff1d(tree.query_ball_point(lines.middle[number], BACKGROUND_M), fix[rows])
        stray_share = is_stray[around.astype(np.int64)].sum() / (len(around) + len(own))
        is_clear = len(own) / len(rows) >= STRAY_FACTOR * stray_share
        places = lines.point_at(np.full(len(own), number), near.along_m[own, 0])
        is_clear &= len(own) >= MIN_BAND_SHARE * len(set().union(*tree.query_ball_point(places, band_m)))
        if passes >= min_passes and span_m >= MIN_SPAN_SHARE * lines.length_m[number] and is_clear:
            backward_share = np.mean(cosine[own] < 0)
            drawn = Polylines.from_arrays([lines.vertices(number)[:: -1 if backward_share > 0.5 else 1]])
            samples = Samples.of(drawn, STEP_M)
            yield Stretch(
                shapely.simplify(drawn.to_shapely()[0], SIMPLIFY_M),
                samples._replace(xy=samples.xy + comparison.shift),
                fix[own],
                fix[others],
                backward_share in (0, 1) and passes >= SUSPICION_FACTOR * comparison.settings.min_passes,
            )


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
