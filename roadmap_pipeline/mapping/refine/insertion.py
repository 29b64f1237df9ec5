"""Insert lines as new edges, reusing existing segments where they fit.

Each waypoint of a line snaps to a vertex of a parallel road, or becomes a new vertex. Where no short
route leads from one waypoint to the next, the cheapest mix of existing road and one straight connection
is taken, so that gaps close at their narrowest and side roads meet at right angles.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel, int64
from roadmap_pipeline.geometry.angles import PARALLEL_COSINE
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.search import NONE, Adjacency, Goal, Search, explore

VERTEX_SPACING_M = 8.0
"""Of the vertices by which edges are joined and moved."""
SNAP_M = 0.75 * VERTEX_SPACING_M
"""A connection has vertices this far apart, and takes over the old ones this near: it joins what it
crosses."""
CELL_M = 2 * VERTEX_SPACING_M
MAX_DEGREE = 8
ROOM_FACTOR = 4.0
"""There is room for vertices on this many times the lines' length. No connection is made that might
not fit."""


class InsertionParameters(NamedTuple):
    detour_factor: float = 1.4
    detour_slack_m: float = 30.0
    """A route explains a step up to this factor and slack longer, as one round a corner is."""
    new_road_cost: float = 2.0
    """A metre of new road costs this many metres of existing road."""
    skew_cost: float = 1.5
    """The same for each metre by which a connection deviates from straight on or a right angle."""
    branch_share: float = 0.25
    """Branching off counts as deviating by this share of the connection: roads more often go straight on."""


INSERTION = InsertionParameters()


class _GrowingGraph(NamedTuple):
    """Vertices with room for more, and a spatial hash of them. The last one is where searches start."""

    adjacency: Adjacency
    axis: np.ndarray
    """The road's direction at each vertex."""
    bucket: np.ndarray
    next_in_bucket: np.ndarray
    size: np.ndarray
    """One element: the number of vertices so far."""

    @classmethod
    def with_room(cls, room: int) -> "_GrowingGraph":
        first = np.arange(room, dtype=np.uint32) * MAX_DEGREE
        moves = np.zeros(room * MAX_DEGREE, np.uint32), np.zeros(room * MAX_DEGREE)
        adjacency = Adjacency(first, first.copy(), *moves, np.zeros((room, 2)), *np.zeros((2, room)))
        adjacency.stop[-1] += 1
        hashed = np.full(1 << room.bit_length(), NONE), np.zeros(room, np.int64)
        return cls(adjacency, np.zeros((room, 2)), *hashed, np.zeros(1, np.int64))


def insert_lines(
    graph: RoadGraph, lines: Polylines, join_m: float, direction: np.ndarray | None = None
) -> RoadGraph:
    """Insert the lines in their order. A waypoint within `join_m` of a parallel road is on that road.

    The waypoints are the lines' vertices if each has a `direction`, and are otherwise spread evenly.
    """
    if not len(lines):
        return graph
    if direction is None:
        lines = lines.resampled(2 * VERTEX_SPACING_M)
        direction = lines.direction_at(lines.line, lines.along_m)
    old = graph.segments
    vertices = np.hstack([old.xy, old.xy])
    vertices[graph.vertex, 2:] = graph.lines.direction_at(graph.lines.line, graph.lines.along_m)
    new_m = ROOM_FACTOR * (lines.length_m + INSERTION.detour_slack_m).sum()
    room = len(old.xy) + 2 * len(lines.xy) + int(new_m / SNAP_M)
    growing, waypoints = _GrowingGraph.with_room(room), np.column_stack([lines.xy, direction])
    _load(growing, vertices, old.ends)
    adjacency, old_stop = growing.adjacency, growing.adjacency.stop.copy()
    _insert(growing, Search.over(room), Search.over(room), waypoints, lines.bounds, join_m, INSERTION)

    move = np.arange(growing.size[0] * MAX_DEGREE)
    vertex = move // MAX_DEGREE
    is_new = (move >= old_stop[vertex]) & (move < adjacency.stop[vertex]) & (adjacency.target[move] > vertex)
    segments = old.add_vertices(adjacency.xy[len(old.xy) : growing.size[0]])
    return RoadGraph.from_segments(
        segments.add(np.column_stack([vertex[is_new], adjacency.target[move[is_new]]]))
    )


@inner_kernel
def _load(graph: _GrowingGraph, vertices: np.ndarray, ends: np.ndarray) -> None:
    """`vertices` has the columns x, y, east and north."""
    for vertex in vertices:
        _add_vertex(graph, vertex[0], vertex[1], vertex[2], vertex[3])
    for pair in ends:
        _add_segment(graph.adjacency, pair[0], pair[1])


@inner_kernel
def _bucket_of(column: float, row: float, buckets: int) -> int:
    return (int(np.floor(column)) * 73_856_093 + int(np.floor(row)) * 19_349_663) & (buckets - 1)


@inner_kernel
def _add_vertex(graph: _GrowingGraph, x: float, y: float, east: float, north: float) -> int:
    vertex, bucket, xy = (
        graph.size[0],
        _bucket_of(x / CELL_M, y / CELL_M, len(graph.bucket)),
        graph.adjacency.xy,
    )
    xy[vertex, 0], xy[vertex, 1], graph.axis[vertex, 0], graph.axis[vertex, 1] = x, y, east, north
    graph.next_in_bucket[vertex], graph.bucket[bucket] = graph.bucket[bucket], vertex
    graph.size[0] += 1
    return vertex


@inner_kernel
def _distance_m(xy: np.ndarray, one: int, other: int) -> float:
    return np.sqrt((xy[one, 0] - xy[other, 0]) ** 2 + (xy[one, 1] - xy[other, 1]) ** 2)


@inner_kernel
def _add_segment(adjacency: Adjacency, one: int, other: int) -> None:
    first, stop, target, cost = adjacency[:4]
    for move in range(first[one], stop[one]):
        if target[move] == other:
            return
    if one != other and max(stop[one] - first[one], stop[other] - first[other]) < MAX_DEGREE:
        target[stop[one]], target[stop[other]] = other, one
        cost[stop[one]] = cost[stop[other]] = _distance_m(adjacency.xy, one, other)
        stop[one] += 1
        stop[other] += 1


@inner_kernel
def _nearest_vertex(
    graph: _GrowingGraph, x: float, y: float, east: float, north: float, radius_m: float, newest: int
) -> int:
    """The nearest vertex older than `newest`, or `NONE`. Past `SNAP_M` it must run along (east, north)."""
    xy, axis, bucket, next_in_bucket = graph.adjacency.xy, graph.axis, graph.bucket, graph.next_in_bucket
    best, best_m2 = int64(NONE), radius_m * radius_m
    for column in range(int(np.floor((x - radius_m) / CELL_M)), int(np.floor((x + radius_m) / CELL_M)) + 1):
        for row in range(int(np.floor((y - radius_m) / CELL_M)), int(np.floor((y + radius_m) / CELL_M)) + 1):
            vertex = bucket[_bucket_of(float(column), float(row), len(bucket))]
            while vertex != NONE:
                away_m2 = (xy[vertex, 0] - x) ** 2 + (xy[vertex, 1] - y) ** 2
                is_parallel = abs(axis[vertex, 0] * east + axis[vertex, 1] * north) > PARALLEL_COSINE
                if away_m2 < best_m2 and vertex < newest and (is_parallel or away_m2 < SNAP_M**2):
                    best, best_m2 = vertex, away_m2
                vertex = next_in_bucket[vertex]
    return best


@inner_kernel
def _explore_toward(adjacency: Adjacency, search: Search, start: int, goal: int, limit_m: float) -> None:
    """Reach the vertices that could lie on a route of `limit_m` from `start` to `goal`."""
    spare = len(adjacency.first) - 1
    adjacency.target[adjacency.first[spare]] = start
    explore(
        adjacency,
        search,
        spare,
        0.0,
        Goal(adjacency.xy[goal, 0], adjacency.xy[goal, 1], 1.0, 0.0),
        limit_m,
        goal,
    )


@inner_kernel
def _skew_m(
    graph: _GrowingGraph, vertex: int, dx: float, dy: float, length_m: float, branch_share: float
) -> float:
    """How far a connection (dx, dy) from a vertex deviates from straight on, or from a right angle."""
    east, north = graph.axis[vertex, 0], graph.axis[vertex, 1]
    along_m, across_m = abs(east * dx + north * dy), abs(east * dy - north * dx)
    degree = graph.adjacency.stop[vertex] - graph.adjacency.first[vertex]
    if degree == 0:
        return across_m
    return min(along_m + branch_share * length_m, across_m + (length_m if degree == 2 else 0.0))


@inner_kernel
def _connect(graph: _GrowingGraph, out: Search, home: Search, parameters: InsertionParameters) -> None:
    """Join the vertices reached from one waypoint to those reached from the next, at the least cost."""
    xy, share = graph.adjacency.xy, parameters.branch_share
    best, start, end = np.inf, int64(out.reached[0]), int64(home.reached[0])
    for one in out.reached[: out.sizes[0]]:
        for other in home.reached[: home.sizes[0]]:
            dx, dy = xy[other, 0] - xy[one, 0], xy[other, 1] - xy[one, 1]
            length_m = np.sqrt(dx * dx + dy * dy)
            cost = out.cost[one] + home.cost[other] + parameters.new_road_cost * length_m
            if cost < best:
                skew_m = _skew_m(graph, one, dx, dy, length_m, share) + _skew_m(
                    graph, other, dx, dy, length_m, share
                )
                if cost + parameters.skew_cost * skew_m < best:
                    best, start, end = cost + parameters.skew_cost * skew_m, int64(one), int64(other)

    newest, x0, y0 = graph.size[0], xy[start, 0], xy[start, 1]
    dx, dy, length_m = xy[end, 0] - x0, xy[end, 1] - y0, max(_distance_m(xy, start, end), 1e-9)
    east, north, parts = dx / length_m, dy / length_m, int(np.ceil(length_m / SNAP_M))
    for part in range(1, parts + 1):
        x, y = x0 + dx * part / parts, y0 + dy * part / parts
        vertex = _nearest_vertex(graph, x, y, east, north, SNAP_M, newest)
        if vertex == NONE:
            vertex = _add_vertex(graph, x, y, east, north)
        _add_segment(graph.adjacency, start, vertex)
        start = vertex


@inner_kernel
def _insert(
    graph: _GrowingGraph,
    out: Search,
    home: Search,
    waypoints: np.ndarray,
    bounds: np.ndarray,
    join_m: float,
    parameters: InsertionParameters,
) -> None:
    """Line `i` is the rows `bounds[i]:bounds[i + 1]` of `waypoints`: x, y, east, north."""
    adjacency = graph.adjacency
    for line in range(len(bounds) - 1):
        last, newest = int64(NONE), graph.size[0]
        for waypoint in waypoints[bounds[line] : bounds[line + 1]]:
            x, y, east, north = waypoint[0], waypoint[1], waypoint[2], waypoint[3]
            vertex = _nearest_vertex(graph, x, y, east, north, join_m, newest)
            if vertex == NONE:
                vertex = _nearest_vertex(graph, x, y, east, north, SNAP_M, graph.size[0])
            if vertex == NONE:
                vertex = _add_vertex(graph, x, y, east, north)
            if last != NONE:
                limit_m = (
                    parameters.detour_factor * _distance_m(adjacency.xy, last, vertex)
                    + parameters.detour_slack_m
                )
                _explore_toward(adjacency, out, last, vertex, limit_m)
                has_room = graph.size[0] + 2 * limit_m / SNAP_M + len(waypoints) < len(adjacency.xy) - 1
                if out.cost[vertex] == np.inf and has_room:
                    _explore_toward(adjacency, home, vertex, last, limit_m)
                    _connect(graph, out, home, parameters)
            last = vertex
