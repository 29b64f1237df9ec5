"""Add the roads that strokes and traces drive and the graph lacks."""

import numpy as np

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.geometry.angles import sag_share, unit
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import BEAD_M, Graph
from roadmap_pipeline.mapping.journeys import Odometer
from roadmap_pipeline.mapping.laying import ROUTE_FACTOR, ROUTE_SLACK_M, with_courses
from roadmap_pipeline.mapping.traffic import Traffic

STRAY_SIGMAS = 3.3
"""A fix further than this from its edge is not explained by it."""
JOIN_SIGMAS = 2.4
"""Unless, by the time that it is laid, a road runs its way this near."""
SHORT_STEP_M = 50.0
"""Steps shorter than this are laid in their trace's order; longer ones each on their own merits."""
LENGTH_DOUBT = 0.04
"""Even a step that its ends' headings bear out may be off the road by this share of its length."""
TRIED_AMONG = 1.5
"""Where noise would put `n` passes, this many of every `n` unexplained ones are laid: a road has more."""


def with_strokes(graph: Graph, strokes: Polylines, join_m: float) -> Graph:
    """Lay the strokes in their order; where one runs within `join_m` of a road, it is that road."""
    courses = strokes.resampled(2 * BEAD_M)
    return with_courses(graph, courses, courses.direction_at(courses.line, courses.along_m), join_m)


def unexplained(traffic: Traffic, max_doubt_m: float, salt: int) -> tuple[Polylines, np.ndarray, float]:
    """The steps that the match could not explain, from and to places where it could, for `with_courses`."""
    track, fixes = traffic.track, traffic.match.fixes
    edge, along_m = fixes["edge"].to_numpy(), fixes["along_m"].to_numpy()
    placed = np.abs(fixes["offset_m"].to_numpy()) < STRAY_SIGMAS * np.append(traffic.sigma_m, 0)[edge]
    direct = (
        np.diff(Odometer.of(traffic.match).fix_m, prepend=0) < ROUTE_FACTOR * track.step_m + ROUTE_SLACK_M
    )
    explained = direct & placed & np.roll(placed, 1) & fixes["joined"].to_numpy()
    first, steps = _courses(traffic, np.flatnonzero((track.step_m > 0) & ~explained), max_doubt_m, salt)
    course, place = expand_runs(steps + 1)
    row = first[course] + place
    xy, on_road = track.xy[row], row[placed[row]]
    xy[placed[row]] = traffic.graph.lines.point_at(edge[on_road], along_m[on_road])
    join_m = JOIN_SIGMAS * traffic.matcher.usual_sigma_m
    return Polylines(xy, bounds_of(steps + 1)), track.direction[row], join_m


def _courses(
    traffic: Traffic, end: np.ndarray, max_doubt_m: float, salt: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of the steps to the fixes `end`, the runs worth laying, surest first: their first fixes and sizes."""
    track = traffic.track
    step_m, chord = track.step_m[end], unit(track.xy[end] - track.xy[end - 1])
    sag = sag_share(chord, track.direction[end - 1], track.direction[end])
    continues = (np.diff(end, prepend=-1) == 1) & (np.maximum(step_m, np.roll(step_m, 1)) < SHORT_STEP_M)
    course = np.cumsum(~continues) - 1
    bounds = run_bounds(course)
    first, steps = end[bounds[:-1]] - 1, np.diff(bounds)
    doubt_m = np.bincount(course, step_m * (sag + LENGTH_DOUBT)) / steps
    strays = (
        np.bincount(course, traffic.surroundings.strays_at((track.xy[end] + track.xy[end - 1]) / 2, chord))
        / steps
    )
    drawn = position_hash(track.xy[first] + salt) * strays < TRIED_AMONG * traffic.weight[first]
    tried = np.flatnonzero(drawn & (doubt_m < max_doubt_m))
    tried = tried[np.argsort(doubt_m[tried] / np.sqrt(steps[tried]), kind="stable")]
    return first[tried], steps[tried]
