"""The matcher's kernels: Viterbi over places on the graph, with routes as transitions.

Costs are negative log likelihoods. A route's cost grows linearly with its length, so one A* search
started from all of a fix's states at once is a whole Viterbi step, and no table of routes is needed.
State `2 k + b` of a fix is its `k`-th nearest edge, driven backward if `b`; the last is off the graph.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel, int64
from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.geometry.angles import dot
from roadmap_pipeline.geometry.noding import meeting_pairs
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.heap import new_heap, pop, push

OVERSHOOT = 0.3
"""The search aims at the fix, not at its place on the road, so it runs on a little past its goal."""
BEAM = 4.0
"""States this much worse than a fix's best are given up."""
TURN_COST = 0.6
"""Of a right-angle turn."""
U_TURN_COST = 4.0
AT_NODE, FROM_OFF_ROAD, BY_U_TURN = 0, 1, 2
"""The ways to enter an arc."""
JUMPED, TURNED = 1, 2
"""Flags of a state: no route leads to it; the vehicle turned round there."""
BACKING = 2.0
"""A metre against the direction of travel, which noise causes, costs this many metres of detour."""
OFF = -1
CANDIDATES = 5
"""Edges for each fix: the four of a crossroads and one more."""
OFF_ROAD = 2 * CANDIDATES
"""The last state."""


class Roads(NamedTuple):
    """The graph, by arc."""

    onward_bounds: np.ndarray
    """Offsets into `onward` and `turn_cost`."""
    onward: np.ndarray
    """The arcs that leave the node at which this one ends."""
    turn_cost: np.ndarray
    end_xy: np.ndarray
    length_m: np.ndarray
    toll_per_m: np.ndarray
    """Extra cost of driving an arc; infinite where it is closed."""


class Trellis(NamedTuple):
    """The fixes, a row each. Costs of moving belong to the step that arrives at the row."""

    xy: np.ndarray
    arc: np.ndarray
    along_m: np.ndarray
    """From the start of the arc."""
    emission: np.ndarray
    step_m: np.ndarray
    detour_per_m: np.ndarray
    off_road_cost: np.ndarray
    leave_cost: float
    """Of leaving the graph, and again of rejoining it."""


class Search(NamedTuple):
    """Scratch space of one thread."""

    keys: np.ndarray
    items: np.ndarray
    cost: np.ndarray
    """By arc, at its start; infinite between searches."""
    parent: np.ndarray
    origin: np.ndarray
    touched: np.ndarray
    before: np.ndarray
    """By state, as are the rest."""
    after: np.ndarray
    direct: np.ndarray


class Trail(NamedTuple):
    """How the states of one piece were reached, by fix and state.

    For a state that is `TURNED`, all but that flag is found under the state that faces the other way.
    """

    back: np.ndarray
    """The state that the step starts from."""
    flags: np.ndarray
    route: np.ndarray
    """Where in `arcs` the step's route starts."""
    arcs: np.ndarray
    """The arcs that each route enters, last first, and then `OFF`. Empty if routes are not wanted."""


def roads_of(graph: Graph, toll_per_m: np.ndarray) -> Roads:
    back = np.arange(2 * len(graph)) ^ 1
    arc, onward = meeting_pairs(graph.tail[back], graph.tail)
    cosine = -dot(graph.departure.take(arc ^ 1, 0), graph.departure.take(onward, 0))
    turn_cost = TURN_COST * (1 - cosine) + (U_TURN_COST - 2 * TURN_COST) * np.minimum(cosine, 0) ** 2
    # Unsigned numbers spare the kernels their checks for a negative index.
    bounds, onward = bounds_of(graph.degree[graph.tail[back]]).astype(np.uint32), onward.astype(np.uint32)
    end_xy = graph.node_xy.take(graph.tail[back], 0)
    return Roads(bounds, onward, turn_cost, end_xy, graph.lines.length_m.repeat(2), toll_per_m)


def new_search(roads: Roads) -> Search:
    arcs = len(roads.length_m)
    cost, parent, (origin, touched) = (
        np.full(arcs, np.inf),
        np.zeros(arcs, np.int64),
        np.zeros((2, arcs), np.uint32),
    )
    by_state = *np.zeros((2, OFF_ROAD + 1)), np.zeros(OFF_ROAD + 1, np.int8)
    return Search(*new_heap(), cost, parent, origin, touched, *by_state)


def new_trail(sizes: np.ndarray, room: int = 0) -> Trail:
    """For pieces of these sizes, with `room` for so many arcs of one piece's routes."""
    shape = sizes.max(initial=0), OFF_ROAD + 1
    back, flags = np.zeros((2, *shape), np.int8)
    return Trail(back, flags, np.zeros(shape, np.uint32), np.empty(room, np.int32))


@inner_kernel
def _horizon(trellis: Trellis, fix: int, after: np.ndarray) -> float:
    """The cost past which a route can improve no state of `fix` that would stay in the beam."""
    best, horizon = np.inf, -np.inf
    for state in range(OFF_ROAD):
        best = min(best, after[state] + trellis.emission[fix, state])
    for state in range(OFF_ROAD):
        if trellis.arc[fix, state] >= 0:
            horizon = max(horizon, min(after[state], best + BEAM - trellis.emission[fix, state]))
    return horizon + OVERSHOOT


@inner_kernel
def _advance(roads: Roads, trellis: Trellis, search: Search, fix: int, back: np.ndarray) -> None:
    """Lower the costs `search.after` of the states of `fix` by routes from the states of the fix before.

    Costs exclude the emission at `fix`. `back` gets the state that a route starts from, and
    `search.direct` whether it stays on one arc; otherwise `search.parent` holds it.
    """
    keys, items, cost, parent, origin, touched, before, after, direct = search
    onward_bounds, onwards, turn_cost, end_xy, length_m, toll_per_m = roads
    arcs, along_m = trellis.arc, trellis.along_m
    states, per_m = OFF_ROAD, trellis.detour_per_m[fix]
    x, y, credit = trellis.xy[fix, 0], trellis.xy[fix, 1], trellis.step_m[fix] * per_m
    size = seen = source = int64(0)
    horizon = _horizon(trellis, fix, after)
    while horizon > -np.inf:
        if source < states:
            arc, start, from_m = int64(arcs[fix - 1, source]), source, along_m[fix - 1, source]
            source += 1
            if arc < 0 or before[start] == np.inf:
                continue
            here, first = before[start] - credit, True
        elif size and keys[0] < horizon:
            arc = int64(items[0])
            size = pop(keys, items, size)
            here, start, from_m, first = cost[arc], int64(origin[arc]), 0.0, False
        else:
            break
        rate = per_m + toll_per_m[arc]
        for state in range(arc & 1, states, 2):
            if arcs[fix, state] == arc:
                ahead_m = along_m[fix, state] - from_m
                total = here + max(ahead_m, -BACKING * ahead_m) * rate
                if total < after[state]:
                    after[state], back[state], direct[state] = total, start, first
                    horizon = _horizon(trellis, fix, after)
        here += (length_m[arc] - from_m) * rate
        to_go = np.sqrt((end_xy[arc, 0] - x) ** 2 + (end_xy[arc, 1] - y) ** 2) * per_m
        if here + to_go >= horizon:
            continue
        for slot in range(onward_bounds[arc], onward_bounds[arc + 1]):
            onward, total = onwards[slot], here + turn_cost[slot]
            if total + to_go < horizon and total < cost[onward] and toll_per_m[onward] < np.inf:
                if cost[onward] == np.inf:
                    touched[seen] = onward
                    seen += 1
                cost[onward], parent[onward], origin[onward] = total, OFF if first else arc, start
                size = push(keys, items, size, total + to_go, int64(onward))
    for slot in range(seen):
        cost[touched[slot]] = np.inf


@inner_kernel
def forward(
    roads: Roads, trellis: Trellis, search: Search, low: int, high: int, trail: Trail
) -> tuple[float, int, int]:
    """The least cost of fixes `low:high`, their last state, and the room that the trail's arcs need."""
    back, flags = trail.back, trail.flags
    arcs, emission, toll_per_m = trellis.arc, trellis.emission, roads.toll_per_m
    off = OFF_ROAD
    score, after, direct = search.before, search.after, search.direct
    best = used = int64(0)
    for state in range(off + 1):
        after[state] = 0.0
    for fix in range(low, high):
        row = fix - low
        if row:
            start = best if score[best] + trellis.leave_cost < score[off] else off
            away = score[start] + trellis.leave_cost * (start != off) + trellis.off_road_cost[fix]
            for state in range(off + 1):
                after[state], back[row, state] = away + trellis.leave_cost * (state != off), start
                direct[state] = OFF
            _advance(roads, trellis, search, fix, back[row])
        best = off
        score[off] = after[off] + emission[fix, off]
        for state in range(off):
            is_open = arcs[fix, state] >= 0 and toll_per_m[arcs[fix, state]] < np.inf
            score[state] = after[state] + emission[fix, state] if is_open else np.inf
            flags[row, state] = JUMPED * (direct[state] == OFF or not row)
            if score[state] < score[best]:
                best = state
        for state in range(off):
            if score[state ^ 1] + U_TURN_COST < score[state] and toll_per_m[arcs[fix, state]] < np.inf:
                score[state] = score[state ^ 1] + U_TURN_COST
                flags[row, state] |= TURNED
            if score[state] > score[best] + BEAM:
                score[state] = np.inf
            elif len(trail.arcs) and not flags[row, state]:
                trail.route[row, state] = used
                used = _keep_route(
                    trail.arcs, used, search.parent, OFF if direct[state] else arcs[fix, state]
                )
    return score[best], best, used


@inner_kernel
def _keep_route(kept: np.ndarray, used: int, parent: np.ndarray, last: int) -> int:
    """Write the route that ends by entering `last` from `used` on, as far as it fits, and return its end."""
    arc = int64(last)
    while True:
        kept[min(used, len(kept) - 1)] = arc
        used += 1
        if arc == OFF:
            return used
        arc = parent[arc]


@inner_kernel
def decode(
    roads: Roads,
    trellis: Trellis,
    search: Search,
    bounds: np.ndarray,
    trail: Trail,
    state: np.ndarray,
    joined: np.ndarray,
    entered: np.ndarray,
) -> int:
    """Match the pieces between `bounds`: each fix's `state`, and whether a route `joined` it to the last.

    `entered` gets, last first, a row (fix, arc, how) for each arc entered on the way to a fix; a
    U-turn is made at the fix before. Returns the room that it and the trail's arcs need.
    """
    count = int64(0)
    for piece in range(len(bounds) - 2, -1, -1):
        low = bounds[piece]
        _, now, used = forward(roads, trellis, search, low, bounds[piece + 1], trail)
        if used > len(trail.arcs):
            return used
        for fix in range(bounds[piece + 1] - 1, low - 1, -1):
            if now != OFF_ROAD and trail.flags[fix - low, now] & TURNED:
                count = _enter(entered, count, fix + 1, int64(trellis.arc[fix, now]), int64(BY_U_TURN))
                now ^= 1
            state[fix], start = now, int64(trail.back[fix - low, now])
            joined[fix] = now != OFF_ROAD and not trail.flags[fix - low, now] & JUMPED
            if joined[fix]:
                for arc in trail.arcs[trail.route[fix - low, now] :]:
                    if arc == OFF:
                        break
                    count = _enter(entered, count, fix, int64(arc), int64(AT_NODE))
            elif now != OFF_ROAD:
                count = _enter(entered, count, fix, int64(trellis.arc[fix, now]), int64(FROM_OFF_ROAD))
            now = start
    return count


@inner_kernel
def _enter(entered: np.ndarray, count: int, fix: int, arc: int, how: int) -> int:
    """Write row `count`, or over the last if there is no room, and return the new count."""
    row = min(count, len(entered) - 1)
    entered[row, 0], entered[row, 1], entered[row, 2] = fix, arc, how
    return count + 1
