"""The matcher's kernels: Viterbi over places on the graph, with routes as transitions.

Costs are negative log likelihoods. A route's cost grows linearly with its length, so one A* search
started from all of a fix's states at once is a whole Viterbi step, and no table of routes is needed.
State `2 k + b` of a fix is its `k`-th nearest edge, driven backward if `b`. The last state is off the graph.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel, int64
from roadmap_pipeline.graph.search import NONE, Adjacency, Goal, Search, clear, expand, settle

CANDIDATES = 5
"""Edges for each fix: the four of a crossroads and one more."""
OFF_ROAD = 2 * CANDIDATES
"""The last state."""
OVERSHOOT = 0.3
"""The search aims at the fix, not at its place on the road, so it runs on a little past its goal."""
BACKING_FACTOR = 2.0
"""A metre against the direction of travel, which noise causes, costs this many metres of detour."""
AT_NODE, FROM_OFF_ROAD, BY_U_TURN = 0, 1, 2
"""The ways to enter an arc."""
NO_ROUTE, TURNED_ROUND = 1, 2
"""Flags of a state: no route leads to it; the vehicle turned round there."""
SAME_ARC = -2


class Trellis(NamedTuple):
    """The fixes, a row each, with a column for each state. The costs of a step are in the row it leads to."""

    xy: np.ndarray
    arc: np.ndarray
    along_m: np.ndarray
    """From the start of the arc."""
    emission: np.ndarray
    step_m: np.ndarray
    detour_per_m: np.ndarray
    off_road_cost: np.ndarray
    item_arc: np.ndarray
    """The arc that each item of the search drives. Items past the arcs are copies, for restrictions."""
    leave_cost: float
    u_turn_cost: float
    backing_penalty_per_m: float
    beam: float
    expected_penalty_per_m: float
    """These five are as in `MatchParameters`."""


class Lattice(NamedTuple):
    """One thread's record of how the states of one piece were reached.

    For a state that is `TURNED_ROUND`, all but that flag is found under the state that faces the other way.
    """

    before: np.ndarray
    after: np.ndarray
    """By state, the least cost at the fix before and at this one."""
    last_item: np.ndarray
    """By state: the last item that the step enters, `SAME_ARC` if none, and `NONE` if it has no route."""
    back: np.ndarray
    """By fix and state, as are the next two: the state that the step starts from."""
    flags: np.ndarray
    route: np.ndarray
    """Where in `arcs` the step's route starts."""
    arcs: np.ndarray
    """The items that each route enters, last first, and then `NONE`. Empty if routes are not wanted."""

    @classmethod
    def for_pieces(cls, sizes: np.ndarray, route_arcs: int = 0) -> "Lattice":
        """For pieces of these sizes, with room for so many arcs in the routes of one piece."""
        shape = sizes.max(initial=0), OFF_ROAD + 1
        (before, after), (back, flags) = np.zeros((2, shape[1])), np.zeros((2, *shape), np.int8)
        last_item, route = np.zeros(shape[1], np.int32), np.zeros(shape, np.uint32)
        return cls(before, after, last_item, back, flags, route, np.empty(route_arcs, np.int32))


@inner_kernel
def _limit(trellis: Trellis, fix: int, after: np.ndarray) -> float:
    """The cost past which a route can improve no state of `fix` that would stay in the beam."""
    best, limit = np.inf, -np.inf
    for state in range(OFF_ROAD):
        best = min(best, after[state] + trellis.emission[fix, state])
    for state in range(OFF_ROAD):
        if trellis.arc[fix, state] >= 0:
            limit = max(limit, min(after[state], best + trellis.beam - trellis.emission[fix, state]))
    return limit + OVERSHOOT


@inner_kernel
def _advance(
    adjacency: Adjacency, trellis: Trellis, search: Search, lattice: Lattice, fix: int, back: np.ndarray
) -> None:
    """Lower `lattice.after`, which leaves out the emission at `fix`, by routes from the fix before."""
    arcs, along_m, per_m = trellis.arc, trellis.along_m, trellis.detour_per_m[fix]
    before, after, last_item = lattice.before, lattice.after, lattice.last_item
    goal = Goal(trellis.xy[fix, 0], trellis.xy[fix, 1], per_m + trellis.expected_penalty_per_m, per_m)
    limit, source = _limit(trellis, fix, after), int64(0)
    while limit > -np.inf:
        if source < OFF_ROAD:
            item, origin, from_m = int64(arcs[fix - 1, source]), source, along_m[fix - 1, source]
            source += 1
            if item < 0 or before[origin] == np.inf:
                continue
            cost, parent = before[origin] - trellis.step_m[fix] * goal.estimate_per_m, int64(NONE)
        else:
            item = parent = settle(search, limit)
            if item == NONE:
                break
            cost, origin, from_m = search.cost[item], int64(search.origin[item]), 0.0
        arc, rate = int64(trellis.item_arc[item]), per_m + adjacency.penalty_per_m[item]
        for state in range(arc & 1, OFF_ROAD, 2):
            if arcs[fix, state] == arc:
                ahead_m = along_m[fix, state] - from_m
                backing_per_m = BACKING_FACTOR * rate + trellis.backing_penalty_per_m
                total = cost + max(ahead_m * rate, -ahead_m * backing_per_m)
                if total < after[state]:
                    after[state], back[state] = total, origin
                    last_item[state] = SAME_ARC if parent == NONE else item
                    limit = _limit(trellis, fix, after)
        cost += (adjacency.length_m[item] - from_m) * rate
        expand(adjacency, search, item, cost, parent, origin, goal, limit)
    clear(search)


@inner_kernel
def forward(
    adjacency: Adjacency, trellis: Trellis, search: Search, lattice: Lattice, low: int, high: int
) -> tuple[float, int, int]:
    """The least cost of the fixes `low:high`, their last state, and the room that `lattice.arcs` needs."""
    score, after, last_item, back, flags = lattice[:5]
    arcs, emission, penalty_per_m = trellis.arc, trellis.emission, adjacency.penalty_per_m
    off = OFF_ROAD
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
                last_item[state] = NONE
            _advance(adjacency, trellis, search, lattice, fix, back[row])
        best = off
        score[off] = after[off] + emission[fix, off]
        for state in range(off):
            is_open = arcs[fix, state] >= 0 and penalty_per_m[arcs[fix, state]] < np.inf
            score[state] = after[state] + emission[fix, state] if is_open else np.inf
            flags[row, state] = NO_ROUTE * (last_item[state] == NONE or not row)
            if score[state] < score[best]:
                best = state
        for state in range(off):
            turned = score[state ^ 1] + trellis.u_turn_cost
            if turned < score[state] and penalty_per_m[arcs[fix, state]] < np.inf:
                score[state] = turned
                flags[row, state] |= TURNED_ROUND
            if score[state] > score[best] + trellis.beam:
                score[state] = np.inf
            elif len(lattice.arcs) and not flags[row, state]:
                lattice.route[row, state] = used
                last = NONE if last_item[state] == SAME_ARC else last_item[state]
                used = _keep_route(lattice.arcs, used, search.parent, last)
    return score[best], best, used


@inner_kernel
def _keep_route(kept: np.ndarray, used: int, parent: np.ndarray, last: int) -> int:
    """Write the route that ends by entering `last` from `used` on, as far as it fits, and return its end."""
    item = int64(last)
    while True:
        kept[min(used, len(kept) - 1)] = item
        used += 1
        if item == NONE:
            return used
        item = int64(parent[item])


@inner_kernel
def decode(
    adjacency: Adjacency,
    trellis: Trellis,
    search: Search,
    lattice: Lattice,
    bounds: np.ndarray,
    state: np.ndarray,
    joined: np.ndarray,
    entered: np.ndarray,
) -> int:
    """Match the pieces between `bounds`: each fix's `state`, and whether a route `joined` it to the last.

    `entered` gets, last first, a row (fix, arc, how) for each arc entered on the way to a fix. A
    U-turn is made at the fix before. Returns the room that it and `lattice.arcs` need.
    """
    count = int64(0)
    for piece in range(len(bounds) - 2, -1, -1):
        low = bounds[piece]
        _, now, used = forward(adjacency, trellis, search, lattice, low, bounds[piece + 1])
        if used > len(lattice.arcs):
            return used
        for fix in range(bounds[piece + 1] - 1, low - 1, -1):
            if now != OFF_ROAD and lattice.flags[fix - low, now] & TURNED_ROUND:
                count = _enter(entered, count, fix + 1, int64(trellis.arc[fix, now]), int64(BY_U_TURN))
                now ^= 1
            state[fix], start = now, int64(lattice.back[fix - low, now])
            joined[fix] = now != OFF_ROAD and not lattice.flags[fix - low, now] & NO_ROUTE
            if joined[fix]:
                for item in lattice.arcs[lattice.route[fix - low, now] :]:
                    if item == NONE:
                        break
                    count = _enter(entered, count, fix, int64(trellis.item_arc[item]), int64(AT_NODE))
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
