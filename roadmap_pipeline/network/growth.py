"""Add the roads that strokes and traces drive and the graph lacks."""

import numpy as np

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.runs import bounds_of, run_bounds, spread
from roadmap_pipeline.geometry.draws import draws
from roadmap_pipeline.network.graph import BEAD_M, Graph
from roadmap_pipeline.network.laying import LAY_M, ROUTE_FACTOR, SNAP_M, empty_beads, lay_courses, new_reach
from roadmap_pipeline.network.traffic import Traffic

STRAY_SIGMAS = 3.3
JOIN_SIGMAS = 2.8
SHORT_STEP_M = 50.0
TRIED_AMONG = 3.0
LENGTH_DOUBT = 0.05


def with_strokes(graph: Graph, strokes: Polylines, join_m: float) -> Graph:
    """Lay the strokes in their order; where one runs within `join_m` of a road, it is that road."""
    if not len(strokes):
        return graph
    course = strokes.resampled(2 * BEAD_M)
    direction = course.direction_at(course.line, course.along_m)
    return _laid(
        graph, np.column_stack([course.xy, direction, np.full(len(direction), join_m)]), course.bounds
    )


def with_unexplained(graph: Graph, traffic: Traffic, max_doubt_m: float, salt: int) -> Graph:
    """Lay the steps that the match could not explain, those that follow a road most surely first."""
    track, fixes, lines = traffic.track, traffic.match.fixes, traffic.graph.lines
    edge, along_m = fixes["edge"].to_numpy(), fixes["along_m"].to_numpy()
    placed = np.abs(fixes["offset_m"].to_numpy()) < STRAY_SIGMAS * np.append(traffic.sigma_m, 0)[edge]
    end = np.flatnonzero((track.step_m > 0) & ~(placed & np.roll(placed, 1) & fixes["joined"].to_numpy()))
    if not len(end):
        return graph
    step_m, chord = track.step_m[end], unit(track.xy[end] - track.xy[end - 1])
    swerve = np.hypot(*(track.direction[end] - chord).T) + np.hypot(*(track.direction[end - 1] - chord).T)
    doubt_m = step_m * (swerve / 4 + LENGTH_DOUBT)

    # Short steps in a row form one course; a long step is a course of its own.
    continues = (np.diff(end, prepend=-1) == 1) & (np.maximum(step_m, np.roll(step_m, 1)) < SHORT_STEP_M)
    bounds = run_bounds(np.cumsum(~continues))
    steps, first = np.diff(bounds), end[bounds[:-1]] - 1
    doubt_m = np.add.reduceat(doubt_m, bounds[:-1]) / steps
    middle = (track.xy[end] + track.xy[end - 1]) / 2
    strays = np.add.reduceat(traffic.surroundings.strays_at(middle, chord), bounds[:-1]) / steps
    lucky = draws(track.xy[first] + salt) * strays < TRIED_AMONG * traffic.weight[first]
    tried = np.flatnonzero(lucky & (doubt_m < max_doubt_m))
    tried = tried[np.argsort(doubt_m[tried] / np.sqrt(steps[tried]), kind="stable")]

    course, place = spread(steps[tried] + 1)
    row = first[tried][course] + place
    radius_m = np.full(len(row), JOIN_SIGMAS * traffic.matcher.usual_sigma_m)
    waypoints = np.column_stack([track.xy[row], track.direction[row], radius_m])
    on_road = row[placed[row]]
    waypoints[placed[row], :2] = lines.point_at(edge[on_road], along_m[on_road])
    return _laid(graph, waypoints, bounds_of(steps[tried] + 1))


def _laid(graph: Graph, waypoints: np.ndarray, bounds: np.ndarray) -> Graph:
    xy, links = graph.as_links()
    axis = np.zeros_like(xy)
    axis[graph.bead] = graph.lines.direction_at(graph.lines.line, graph.lines.along_m)
    course_m = Polylines(waypoints[:, :2], bounds).length_m.sum()
    room = len(xy) + 2 * len(waypoints) + int(3 * ROUTE_FACTOR * course_m / LAY_M) + 100
    beads = empty_beads(room)
    lay_courses(beads, new_reach(room), new_reach(room), xy, axis, links, waypoints, bounds)
    bead, slot = spread(beads.degree[: beads.count[0]])
    return Graph.from_links(beads.xy, np.column_stack([bead, beads.neighbours[bead, slot]]))
