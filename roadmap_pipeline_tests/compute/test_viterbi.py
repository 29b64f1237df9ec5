from itertools import pairwise, product

import numpy as np
import pytest

from roadmap_pipeline.compute.viterbi import decode, transitions_of

STAY = transitions_of([0, 1], [0, 1], [0.0, 0.0], 2)


def test_one_doubtful_row_does_not_change_the_state():
    costly_switch = transitions_of([0, 1], [0, 1], [0.0, 0.0], 2, default_cost=3.0)
    costs = np.array([[0, 4], [2, 0], [0, 4]])
    assert decode(np.tile([0, 1], (3, 1)), costs, [0, 3], costly_switch).state.tolist() == [0, 0, 0]


def test_a_sequence_breaks_at_an_empty_row_and_at_an_impossible_step():
    decoded = decode(np.array([[0], [0], [-1], [0], [1], [1]]), np.zeros((6, 1)), [0, 6], STAY)
    assert decoded.state.tolist() == [0, 0, -1, 0, 1, 1]
    assert decoded.follows.tolist() == [False, True, False, False, False, True]


def test_no_rows_decode_to_nothing():
    assert len(decode(np.empty((0, 2)), np.empty((0, 2)), [0], STAY).state) == 0


@pytest.mark.parametrize("seed", range(10))
def test_each_path_is_the_cheapest_of_all(seed):
    random = np.random.default_rng(seed)
    listed = random.random((6, 6)) < 0.5
    step = np.where(listed, random.normal(size=(6, 6)), 2.0)
    states = np.array([random.permutation(6)[:3] for _ in range(11)])
    costs, bounds = random.random((11, 3)).astype(np.float32), [0, 5, 6, 11]
    decoded = decode(states, costs, bounds, transitions_of(*np.nonzero(listed), step[listed], 6, 2.0))

    def total(rows, columns):
        path = states[rows, columns]
        return costs[rows, columns].sum() + step[path[:-1], path[1:]].sum()

    for first, stop in pairwise(bounds):
        rows = np.arange(first, stop)
        cheapest = min(product(range(3), repeat=len(rows)), key=lambda columns: total(rows, columns))
        assert tuple(decoded.column[rows]) == cheapest
