"""The cheapest sequence of states through each of many sequences (Viterbi, in negative log probabilities)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from roadmap_pipeline.compute.kernels import in_chunks, kernel
from roadmap_pipeline.compute.search import first_at_least


class Transitions(NamedTuple):
    """The cost of going from one state to the next. Build it with `transitions_of`."""

    bounds: np.ndarray
    """State `i` leads to `target[bounds[i]:bounds[i + 1]]`, in ascending order."""
    target: np.ndarray
    cost: np.ndarray
    default_cost: float


class Decoded(NamedTuple):
    """One value a row."""

    state: np.ndarray
    """The chosen state, or -1 where the row has no candidate."""
    column: np.ndarray
    """Which of the row's candidates that is, or -1."""
    follows: np.ndarray
    """True where the state was reached from the row before; false at starts and after breaks."""


def transitions_of(
    source: ArrayLike, target: ArrayLike, cost: ArrayLike, state_count: int, default_cost: float = np.inf
) -> Transitions:
    """Each listed pair (at most once) has its cost. All others, staying included, have `default_cost`."""
    source, target = np.asarray(source, np.int64), np.asarray(target, np.int64)
    order = np.lexsort((target, source))
    bounds = np.searchsorted(source[order], np.arange(state_count + 1))
    return Transitions(bounds, target[order], np.asarray(cost, np.float64)[order], float(default_cost))


def decode(states: np.ndarray, costs: np.ndarray, bounds: np.ndarray, transitions: Transitions) -> Decoded:
    """Choose a state for every row. Sequence `i` is rows `bounds[i]:bounds[i + 1]`.

    `states` and `costs` have a column for each candidate and its emission cost; state -1 or an infinite
    cost leaves a column unused. A sequence breaks, and starts afresh, at a row without candidates and
    wherever no transition of finite cost leads on. Ties go to the earlier column.
    """
    states = np.require(states, np.int32, ["C", "W"])
    costs = np.require(costs, np.float32, ["C", "W"])
    bounds = np.require(bounds, np.int64, ["C", "W"])
    rows = len(states)
    decoded = Decoded(np.full(rows, -1, np.int32), np.full(rows, -1, np.int32), np.zeros(rows, bool))
    in_chunks(
        lambda low, high: _decode(states, costs, bounds[low : high + 1], transitions, decoded),
        len(bounds) - 1,
    )
    return decoded


@kernel
def _transition_cost(transitions: Transitions, source: int, target: int) -> float:
    low, high = transitions.bounds[source], transitions.bounds[source + 1]
    at = low + first_at_least(transitions.target[low:high], target)
    return (
        transitions.cost[at] if at < high and transitions.target[at] == target else transitions.default_cost
    )


@kernel
def _decode(
    states: np.ndarray, costs: np.ndarray, bounds: np.ndarray, transitions: Transitions, decoded: Decoded
) -> None:
    width = states.shape[1]
    before, total = np.empty(width), np.empty(width)
    for sequence in range(len(bounds) - 1):
        first, stop = bounds[sequence], bounds[sequence + 1]
        came_from = np.empty((stop - first, width), np.int16)
        for row in range(first, stop):
            for column in range(width):
                total[column] = np.inf
                if row == first or states[row, column] < 0 or costs[row, column] == np.inf:
                    continue
                for earlier in range(width):
                    if before[earlier] == np.inf:
                        continue
                    step = _transition_cost(transitions, states[row - 1, earlier], states[row, column])
                    if before[earlier] + step + costs[row, column] < total[column]:
                        total[column] = before[earlier] + step + costs[row, column]
                        came_from[row - first, column] = earlier
                        decoded.follows[row] = True
            least = np.inf
            for column in range(width):
                if not decoded.follows[row] and states[row, column] >= 0:
                    total[column] = costs[row, column]
                before[column] = total[column]
                if total[column] < least:
                    least, decoded.column[row] = total[column], column
        for row in range(stop - 1, first - 1, -1):
            if decoded.column[row] >= 0:
                decoded.state[row] = states[row, decoded.column[row]]
            if decoded.follows[row]:
                decoded.column[row - 1] = came_from[row - first, decoded.column[row]]
