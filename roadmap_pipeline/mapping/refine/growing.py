"""Find the subtraces that the graph does not explain, which are the candidates for new edges."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.geometry.angles import sag_share, unit
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.parallel import carry
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine.false_passes import false_passes_at
from roadmap_pipeline.mapping.refine.insertion import INSERTION


class GrowingParameters(NamedTuple):
    unmatched_sigmas: float = 3.3
    """A fix further than this from its edge is not explained by it."""
    join_sigmas: float = 2.7
    """Unless a parallel road runs this near by the time that its subtrace is inserted."""
    short_step_m: float = 50.0
    """Steps shorter than this are inserted in their trace's order, and longer ones each by itself."""
    error_share: float = 0.04
    """Even a step that the headings at its ends bear out may be off the road by this share of its length."""
    first_max_error_m: float = 45.0
    """The first round inserts only subtraces that lie about this near to their road. Each round
    doubles it."""
    tried_passes: float = 2.0
    """Where noise would put `n` passes, this many of every `n` subtraces are tried, since a road has more."""


GROWING = GrowingParameters()


class Subtraces(NamedTuple):
    """The arguments of `insert_lines`."""

    lines: Polylines
    join_m: float
    direction: np.ndarray


def unmatched_subtraces(matched: MatchedGraph, round_number: int) -> Subtraces:
    """The runs of steps that are off the graph or on a long detour, with their ends on the graph."""
    fixes, match = matched.fixes.observations, matched.match.fixes
    edge, along_m = match["edge"].to_numpy(), match["along_m"].to_numpy()
    is_near = np.abs(match["offset_m"].to_numpy()) < GROWING.unmatched_sigmas * carry(
        matched.sigma_m, edge, 0
    )
    route_m = np.diff(match["odometer_m"].to_numpy(), prepend=0)
    is_direct = route_m < INSERTION.detour_factor * fixes.step_m + INSERTION.detour_slack_m
    is_explained = is_direct & is_near & np.roll(is_near, 1) & match["joined"].to_numpy()
    first, steps = _worth_trying(matched, np.flatnonzero((fixes.step_m > 0) & ~is_explained), round_number)
    subtrace, place = expand_runs(steps + 1)
    row = first[subtrace] + place
    xy, on_road = fixes.xy[row], row[is_near[row]]
    xy[is_near[row]] = matched.graph.lines.point_at(edge[on_road], along_m[on_road])
    join_m = GROWING.join_sigmas * matched.matcher.usual_sigma_m
    return Subtraces(Polylines(xy, bounds_of(steps + 1)), join_m, fixes.direction[row])


def _worth_trying(matched: MatchedGraph, end: np.ndarray, round_number: int) -> tuple[np.ndarray, np.ndarray]:
    """Group the steps to the fixes `end` into subtraces, the surest first: their first fixes and sizes."""
    fixes = matched.fixes.observations
    step_m, chord = fixes.step_m[end], unit(fixes.xy[end] - fixes.xy[end - 1])
    is_short = np.maximum(step_m, np.roll(step_m, 1)) < GROWING.short_step_m
    subtrace = np.cumsum(~((np.diff(end, prepend=-1) == 1) & is_short)) - 1
    bounds = run_bounds(subtrace)
    first, steps = end[bounds[:-1]] - 1, np.diff(bounds)

    sag = sag_share(chord, fixes.direction[end - 1], fixes.direction[end])
    error_m = np.bincount(subtrace, step_m * (sag + GROWING.error_share)) / steps
    middle = (fixes.xy[end] + fixes.xy[end - 1]) / 2
    false_passes = np.bincount(subtrace, false_passes_at(matched, middle, chord)) / steps
    lot = position_hash(fixes.xy[first] + round_number)
    is_drawn = lot * false_passes < GROWING.tried_passes * matched.fixes.weight[first]
    tried = np.flatnonzero(is_drawn & (error_m < GROWING.first_max_error_m * 2**round_number))
    tried = tried[np.argsort(error_m[tried] / np.sqrt(steps[tried]), kind="stable")]
    return first[tried], steps[tried]
