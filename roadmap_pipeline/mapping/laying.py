"""Lay new road: drive a course over the beads, and build what is missing.

A course is a few waypoints with headings. Each waypoint joins a bead of a road that runs its way,
or becomes a new bead. Where no short route leads from one waypoint to the next, the cheapest mix of
existing road and one new link is taken, so gaps close at their narrowest and side roads meet square.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel, int64
from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import BEAD_M, Graph
from roadmap_pipeline.mapping.heap import new_heap, pop, push

MAX_DEGREE = 8
CELL_M = 2 * BEAD_M
LAY_M = 0.75 * BEAD_M
"""New beads lie closer than old ones, so that a link along a road skips none of them."""
ROOM_FACTOR = 4.0
"""Room for beads on this many times the courses' length; no link is laid that might not fit."""
SNAP_M = 0.75 * BEAD_M
"""A new link takes over the beads this near to it, which makes a node wherever it crosses a road."""
ALONG_COSINE = 0.7
"""A road runs a waypoint's way within 45 degrees."""
ROUTE_FACTOR, ROUTE_SLACK_M = 1.45, 30.0
"""A route this much longer than its step, as round one corner, explains the step."""
NEW_ROAD = 2.0
"""A metre of new road costs this many metres of existing road."""
SKEW = 1.5
"""The same, for each metre by which a link strays from straight on or square."""
BRANCH = 0.25
"""Branching off counts as straying by this share of the link: roads more often go straight on."""


class Beads(NamedTuple):
    """A graph with room to grow, and a spatial hash of its beads."""

    xy: np.ndarray
    axis: np.ndarray
    """The road's direction at each bead."""
    neighbours: np.ndarray
    degree: np.ndarray
    bucket: np.ndarray
    next_in_bucket: np.ndarray
    size: np.ndarray
    """One element: the number of beads so far."""


class Reach(NamedTuple):
    """The beads that a search has reached, and every bead's distance: infinite between searches."""

    beads: np.ndarray
    distance_m: np.ndarray
    keys: np.ndarray
    items: np.ndarray


def with_courses(graph: Graph, courses: Polylines, direction: np.ndarray, join_m: float) -> Graph:
    """Drive each course in turn. A waypoint within `join_m` of a road in its `direction` is on that road."""
    if not len(courses):
        return graph
    xy, links = graph.as_links()
    axis = np.zeros_like(xy)
    axis[graph.bead] = graph.lines.direction_at(graph.lines.line, graph.lines.along_m)
    room = len(xy) + 2 * len(courses.xy) + int(ROOM_FACTOR * (courses.length_m + ROUTE_SLACK_M).sum() / LAY_M)
    beads, waypoints = _empty_beads(room), np.column_stack([courses.xy, direction])
    _lay_courses(
        beads, _new_reach(room), _new_reach(room), xy, axis, links, waypoints, courses.bounds, join_m
    )
    bead, slot = expand_runs(beads.degree[: beads.size[0]])
    return Graph.from_links(beads.xy, np.column_stack([bead, beads.neighbours[bead, slot]]))


def _empty_beads(room: int) -> Beads:
    neighbours, degree = np.zeros((room, MAX_DEGREE), np.int64), np.zeros(room, np.int64)
    bucket, next_in_bucket = np.full(1 << room.bit_length(), -1), np.zeros(room, np.int64)
    xy, axis = np.zeros((room, 2)), np.zeros((room, 2))
    return Beads(xy, axis, neighbours, degree, bucket, next_in_bucket, np.zeros(1, np.int64))


def _new_reach(room: int) -> Reach:
    return Reach(np.zeros(room, np.int64), np.full(room, np.inf), *new_heap())


@inner_kernel
def _slot(column: float, row: float, slots: int) -> int:
    return (int(np.floor(column)) * 73_856_093 + int(np.floor(row)) * 19_349_663) & (slots - 1)


@inner_kernel
def _add(beads: Beads, x: float, y: float, east: float, north: float) -> int:
    bead, slot = beads.size[0], _slot(x / CELL_M, y / CELL_M, len(beads.bucket))
    beads.xy[bead, 0], beads.xy[bead, 1], beads.axis[bead, 0], beads.axis[bead, 1] = x, y, east, north
    beads.next_in_bucket[bead], beads.bucket[slot] = beads.bucket[slot], bead
    beads.size[0] += 1
    return bead


@inner_kernel
def _link(neighbours: np.ndarray, degree: np.ndarray, a: int, b: int) -> None:
    for slot in range(degree[a]):
        if neighbours[a, slot] == b:
            return
    if a != b and max(degree[a], degree[b]) < MAX_DEGREE:
        neighbours[a, degree[a]], neighbours[b, degree[b]] = b, a
        degree[a] += 1
        degree[b] += 1


@inner_kernel
def _nearest(
    beads: Beads, x: float, y: float, east: float, north: float, radius_m: float, newest: int
) -> int:
    """The nearest bead older than `newest`, or -1; past `SNAP_M` its road must run along (east, north)."""
    xy, axis, bucket, next_in_bucket = beads.xy, beads.axis, beads.bucket, beads.next_in_bucket
    best, best_m2 = -1, radius_m * radius_m
    for column in range(int(np.floor((x - radius_m) / CELL_M)), int(np.floor((x + radius_m) / CELL_M)) + 1):
        for row in range(int(np.floor((y - radius_m) / CELL_M)), int(np.floor((y + radius_m) / CELL_M)) + 1):
            bead = bucket[_slot(float(column), float(row), len(bucket))]
            while bead >= 0:
                away_m2 = (xy[bead, 0] - x) ** 2 + (xy[bead, 1] - y) ** 2
                along = abs(axis[bead, 0] * east + axis[bead, 1] * north) > ALONG_COSINE
                if away_m2 < best_m2 and bead < newest and (along or away_m2 < SNAP_M**2):
                    best, best_m2 = bead, away_m2
                bead = next_in_bucket[bead]
    return best


@inner_kernel
def _spread(beads: Beads, reach: Reach, start: int, goal: int, limit_m: float) -> int:
    """Reach the beads that could lie on a route of `limit_m` from `start` to `goal`; returns how many."""
    xy, neighbours, degree = beads.xy, beads.neighbours, beads.degree
    reached, distance_m, keys, items = reach
    reached[0], distance_m[start], count = start, 0.0, 1
    size = push(keys, items, int64(0), 0.0, start)
    while size and items[0] != goal:
        bead = int64(items[0])
        size = pop(keys, items, size)
        for slot in range(degree[bead]):
            other = neighbours[bead, slot]
            so_far_m = distance_m[bead] + np.sqrt(
                (xy[other, 0] - xy[bead, 0]) ** 2 + (xy[other, 1] - xy[bead, 1]) ** 2
            )
            least_m = so_far_m + np.sqrt(
                (xy[other, 0] - xy[goal, 0]) ** 2 + (xy[other, 1] - xy[goal, 1]) ** 2
            )
            if so_far_m < distance_m[other] and least_m <= limit_m:
                if distance_m[other] == np.inf:
                    reached[count] = other
                    count += 1
                distance_m[other] = so_far_m
                size = push(keys, items, size, least_m, other)
    return count


@inner_kernel
def _skew_m(east: float, north: float, degree: int, dx: float, dy: float, length_m: float) -> float:
    """How far a link (dx, dy) from a bead strays from the likely ways on: straight ahead, or square."""
    along_m, across_m = abs(east * dx + north * dy), abs(east * dy - north * dx)
    if degree == 0:
        return across_m
    return min(along_m + BRANCH * length_m, across_m + (length_m if degree == 2 else 0.0))


@inner_kernel
def _lay(beads: Beads, start: int, x: float, y: float) -> None:
    """A straight link from `start` to the bead at (x, y)."""
    newest = beads.size[0]
    x0, y0 = beads.xy[start, 0], beads.xy[start, 1]
    length_m = max(np.hypot(x - x0, y - y0), 1e-9)
    east, north, parts = (x - x0) / length_m, (y - y0) / length_m, int(np.ceil(length_m / LAY_M))
    for part in range(1, parts + 1):
        here_x, here_y = x0 + (x - x0) * part / parts, y0 + (y - y0) * part / parts
        bead = _nearest(beads, here_x, here_y, east, north, SNAP_M, newest)
        if bead < 0:
            bead = _add(beads, here_x, here_y, east, north)
        _link(beads.neighbours, beads.degree, start, bead)
        start = bead


@inner_kernel
def _bridge(beads: Beads, out: Reach, outs: int, home: Reach, homes: int) -> None:
    """Join the beads reached from one waypoint to those reached from the next, at the least cost."""
    xy, axis, degree = beads.xy, beads.axis, beads.degree
    out_beads, out_m, home_beads, home_m = out.beads, out.distance_m, home.beads, home.distance_m
    best, start, end = np.inf, out_beads[0], home_beads[0]
    for i in range(outs):
        for j in range(homes):
            a, b = out_beads[i], home_beads[j]
            dx, dy = xy[b, 0] - xy[a, 0], xy[b, 1] - xy[a, 1]
            length_m = np.sqrt(dx * dx + dy * dy)
            cost = out_m[a] + home_m[b] + NEW_ROAD * length_m
            if cost < best:
                cost += SKEW * _skew_m(axis[a, 0], axis[a, 1], degree[a], dx, dy, length_m)
                cost += SKEW * _skew_m(axis[b, 0], axis[b, 1], degree[b], dx, dy, length_m)
                if cost < best:
                    best, start, end = cost, a, b
    _lay(beads, start, xy[end, 0], xy[end, 1])


@inner_kernel
def _lay_courses(
    beads: Beads,
    out: Reach,
    home: Reach,
    xy: np.ndarray,
    axis: np.ndarray,
    links: np.ndarray,
    waypoints: np.ndarray,
    bounds: np.ndarray,
    join_m: float,
) -> None:
    """Start from the beads `xy` and their `links`, then drive each course in turn.

    Course `i` is the rows `bounds[i]:bounds[i + 1]` of `waypoints`: x, y, east, north.
    """
    for bead in range(len(xy)):
        _add(beads, xy[bead, 0], xy[bead, 1], axis[bead, 0], axis[bead, 1])
    for link in range(len(links)):
        _link(beads.neighbours, beads.degree, links[link, 0], links[link, 1])
    for course in range(len(bounds) - 1):
        last, newest = int64(-1), beads.size[0]
        for row in range(bounds[course], bounds[course + 1]):
            x, y, east, north = waypoints[row, 0], waypoints[row, 1], waypoints[row, 2], waypoints[row, 3]
            bead = _nearest(beads, x, y, east, north, join_m, newest)
            if bead < 0:
                bead = _nearest(beads, x, y, east, north, SNAP_M, beads.size[0])
            if bead < 0:
                bead = _add(beads, x, y, east, north)
            if last >= 0:
                step_m = np.hypot(
                    beads.xy[bead, 0] - beads.xy[last, 0], beads.xy[bead, 1] - beads.xy[last, 1]
                )
                limit_m = ROUTE_FACTOR * step_m + ROUTE_SLACK_M
                outs = _spread(beads, out, last, bead, limit_m)
                if out.distance_m[bead] == np.inf:
                    homes = _spread(beads, home, bead, last, limit_m)
                    if beads.size[0] + 2 * limit_m / LAY_M + len(waypoints) < len(beads.xy):
                        _bridge(beads, out, outs, home, homes)
                    for slot in range(homes):
                        home.distance_m[home.beads[slot]] = np.inf
                for slot in range(outs):
                    out.distance_m[out.beads[slot]] = np.inf
            last = bead
