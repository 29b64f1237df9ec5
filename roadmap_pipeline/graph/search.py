"""The one shortest-path search: A* over an adjacency list, and Dijkstra's where there is no goal.

The items searched are usually the arcs of a graph, so that turns have costs. While new edges are inserted
they are vertices. `explore` runs a whole search. The matcher, which starts from many places at once and
moves its own limit, drives the same search with `expand`, `settle` and `clear`.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, inner_kernel, int64, kernel
from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.graph.road_graph import RoadGraph

NONE = -1


class Adjacency(NamedTuple):
    """Item `i` leads to `target[first[i]:stop[i]]`. Unsigned numbers need no check for a negative index."""

    first: np.ndarray
    stop: np.ndarray
    target: np.ndarray
    turn_cost: np.ndarray
    """Of each of those moves; infinite where it is banned."""
    xy: np.ndarray
    """Where each item starts."""
    length_m: np.ndarray
    penalty_per_m: np.ndarray
    """The extra cost of driving each item; infinite where it is closed."""

    @classmethod
    def of_arcs(cls, graph: RoadGraph, turn_cost: np.ndarray, penalty_per_m: np.ndarray) -> "Adjacency":
        """`turn_cost` has a row for each of `graph.turns`, and `penalty_per_m` one for each arc."""
        arriving, leaving, _ = graph.turns
        bounds = bounds_of(np.bincount(arriving, minlength=2 * len(graph))).astype(np.uint32)
        xy, length_m = graph.node_xy.take(graph.start_node, 0), graph.lines.length_m.repeat(2)
        target = leaving.astype(np.uint32)
        return cls(
            bounds[:-1], bounds[1:], target, contiguous(turn_cost), xy, length_m, contiguous(penalty_per_m)
        )


class Goal(NamedTuple):
    """Where a search aims, and what a metre costs before any penalty."""

    x: float
    y: float
    estimate_per_m: float
    """The least that a metre of the straight line to (x, y) can cost. With 0 the search has no aim."""
    cost_per_m: float


class Search(NamedTuple):
    """The state of one search at a time. Its heap has a slot for every item, so it cannot overflow."""

    cost: np.ndarray
    """At the start of each item; infinite until it is reached."""
    parent: np.ndarray
    """The item before it on the cheapest route, or `NONE` if that is where the search started."""
    origin: np.ndarray
    """The caller's label for the start of that route."""
    reached: np.ndarray
    keys: np.ndarray
    heap: np.ndarray
    heap_slot: np.ndarray
    sizes: np.ndarray
    """Of `reached` and of the heap."""

    @classmethod
    def over(cls, items: int) -> "Search":
        parent, origin, heap_slot = np.full((3, items), NONE, np.int32)
        reached, heap = np.empty((2, items), np.uint32)
        sizes = np.zeros(2, np.int64)
        return cls(np.full(items, np.inf), parent, origin, reached, np.empty(items), heap, heap_slot, sizes)


@inner_kernel
def expand(
    adjacency: Adjacency,
    search: Search,
    item: int,
    cost: float,
    parent: int,
    origin: int,
    goal: Goal,
    limit: float,
) -> None:
    """Go on from the end of `item`, reached at `cost`, to each item that could still beat `limit`."""
    for turn in range(adjacency.first[item], adjacency.stop[item]):
        target, total = adjacency.target[turn], cost + adjacency.turn_cost[turn]
        if total >= search.cost[target] or adjacency.penalty_per_m[target] == np.inf:
            continue
        away_m = np.sqrt((adjacency.xy[target, 0] - goal.x) ** 2 + (adjacency.xy[target, 1] - goal.y) ** 2)
        key = total + goal.estimate_per_m * away_m
        if key < limit:
            if search.cost[target] == np.inf:
                search.reached[search.sizes[0]] = target
                search.sizes[0] += 1
            search.cost[target], search.parent[target], search.origin[target] = total, parent, origin
            _raise_in_heap(search, target, key)


@inner_kernel
def _raise_in_heap(search: Search, item: int, key: float) -> None:
    keys, heap, heap_slot = search.keys, search.heap, search.heap_slot
    slot = int64(heap_slot[item])
    if slot == NONE:
        slot = search.sizes[1]
        search.sizes[1] += 1
    while slot > 0 and keys[(slot - 1) >> 1] > key:
        above = (slot - 1) >> 1
        keys[slot], heap[slot], heap_slot[heap[above]] = keys[above], heap[above], slot
        slot = above
    keys[slot], heap[slot], heap_slot[item] = key, item, slot


@inner_kernel
def settle(search: Search, limit: float) -> int:
    """Take the most promising item off the heap. Its cost is final. `NONE` if none can beat `limit`."""
    keys, heap, heap_slot, size = search.keys, search.heap, search.heap_slot, search.sizes[1] - 1
    if size < 0 or keys[0] >= limit:
        return int64(NONE)
    best, key, last, slot = int64(heap[0]), keys[size], heap[size], 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += (child + 1 < size) & (keys[child + 1] < keys[child])
        if keys[child] >= key:
            break
        keys[slot], heap[slot], heap_slot[heap[child]] = keys[child], heap[child], slot
        slot = child
    keys[slot], heap[slot], heap_slot[last] = key, last, slot
    heap_slot[best], search.sizes[1] = NONE, size
    return best


@inner_kernel
def clear(search: Search) -> None:
    """Make ready for the next search. `parent` and `origin` stay readable until that reaches their items."""
    for item in search.reached[: search.sizes[0]]:
        search.cost[item], search.heap_slot[item] = np.inf, NONE
    search.sizes[0] = search.sizes[1] = 0


@inner_kernel
def explore(
    adjacency: Adjacency, search: Search, start: int, from_m: float, goal: Goal, limit: float, stop_at: int
) -> None:
    """Search afresh from a place `from_m` along `start`, until `stop_at` is settled or `limit` is passed."""
    clear(search)
    item, parent, cost = start, int64(NONE), 0.0
    while item != NONE:
        cost += (adjacency.length_m[item] - from_m) * (goal.cost_per_m + adjacency.penalty_per_m[item])
        expand(adjacency, search, item, cost, parent, start, goal, limit)
        item = parent = settle(search, limit)
        if item == stop_at:
            return
        cost, from_m = search.cost[item], 0.0


class Reach(NamedTuple):
    """A row for each arc that can be entered from each start, by start."""

    start: np.ndarray
    arc: np.ndarray
    cost: np.ndarray
    """Where the arc is entered. A start's own arc is listed only if a route leads round to it."""
    parent: np.ndarray


def reach(adjacency: Adjacency, arcs: np.ndarray, from_m: np.ndarray, limit: float) -> Reach:
    """The cheapest routes from places `from_m` along `arcs`. A metre costs 1 and its penalty."""
    search = Search.over(len(adjacency.length_m))
    return Reach(*_reach(adjacency, search, contiguous(arcs, np.int64), contiguous(from_m), float(limit)))


@kernel
def _reach(
    adjacency: Adjacency, search: Search, arcs: np.ndarray, from_m: np.ndarray, limit: float
) -> tuple[np.ndarray, ...]:
    starts, reached, costs, parents = [0][:0], [0][:0], [0.0][:0], [0][:0]  # empty lists that numba can type
    for row, arc in enumerate(arcs):
        explore(adjacency, search, arc, from_m[row], Goal(0.0, 0.0, 0.0, 1.0), limit, int64(NONE))
        for item in search.reached[: search.sizes[0]]:
            starts.append(row)
            reached.append(int64(item))
            costs.append(search.cost[item])
            parents.append(int64(search.parent[item]))
    return np.array(starts), np.array(reached), np.array(costs), np.array(parents)
