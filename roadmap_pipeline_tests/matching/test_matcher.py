import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.matching import matcher
from roadmap_pipeline_tests.graph.tiny import ONEWAY, graph_of, grid

CORNER = [[(0, 0), (200, 0)], [(200, 0), (200, 50)], [(200, 250), (200, 50)]]


def matched(lines, *pieces, **attributes):
    xy = np.concatenate(pieces).astype(float)
    piece = np.repeat(np.arange(len(pieces)), [len(p) for p in pieces])
    fixes = pd.DataFrame({"piece": piece, "x": xy[:, 0], "y": xy[:, 1]})
    return matcher.Matcher(graph_of(*lines, **attributes), 3.0).match(fixes)


def test_a_sparse_step_is_routed_through_an_edge_that_holds_no_fix():
    fixes, passes = matched(CORNER, [(20, 2), (120, -3), (202, 150), (199, 240)])
    assert fixes["edge"].tolist() == [0, 0, 2, 2]
    assert fixes["offset_m"].tolist() == [-2, 3, -2, 1]
    assert passes[["edge", "forward", "from_m", "to_m"]].to_numpy().tolist() == [
        [0, True, 20, 200],
        [1, True, 0, 50],
        [2, False, 200, 10],
    ]


def test_the_route_decides_where_a_fix_is_nearer_to_another_road():
    lines = [[(0, 0), (300, 0)], [(0, 20), (300, 20)]]
    assert matched(lines, [(0, 0), (100, 1), (200, 12), (300, 0)]).fixes["edge"].tolist() == [0] * 4


def test_leaving_the_map_ends_a_run():
    fixes, passes = matched(
        [[(0, 0), (900, 0)]], [(0, 0), (100, 0), (200, 0), (400, 300), (600, 0), (700, 0), (800, 0)]
    )
    assert fixes["edge"].tolist() == [0, 0, 0, -1, 0, 0, 0]
    assert passes[["run", "first", "last"]].to_numpy().tolist() == [[0, 0, 2], [1, 4, 6]]


def test_a_u_turn_is_two_passes():
    out = [(x, 0) for x in range(0, 400, 40)]
    passes = matched([[(0, 0), (900, 0)]], out + out[-2::-1]).passes
    assert passes[["forward", "from_m", "to_m", "run"]].to_numpy().tolist() == [
        [True, 0, 360, 0],
        [False, 360, 0, 0],
    ]


@pytest.mark.parametrize("seed", range(5))
def test_runs_are_connected_whatever_the_batches(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    walks = [rng.normal(0, 50, (30, 2)).cumsum(0) + 250 for _ in range(8)]
    fixes, passes = matched(grid(5), *walks)
    lines = shapely.linestrings(grid(5))[passes["edge"]]
    entry, leave = (
        shapely.line_interpolate_point(lines, passes[end].to_numpy()) for end in ("from_m", "to_m")
    )
    onward = np.diff(passes["run"]) == 0
    assert onward.any()
    assert shapely.distance(leave[:-1], entry[1:])[onward].max() < 1e-3

    monkeypatch.setattr(matcher, "BATCH_FIXES", 50)
    batched = matched(grid(5), *walks)
    pd.testing.assert_frame_equal(batched.fixes, fixes)
    pd.testing.assert_frame_equal(batched.passes, passes)


def test_routes_of_more_edges_than_there_is_room_for_are_kept_whole():
    count = 5 * matcher.ARCS_PER_FIX
    lines = [[(10 * i, 0), (10 * i + 10, 0)] for i in range(count)]
    passes = matched(lines, [(5, 0), (10 * count - 5, 0)], [(5, 0), (205, 0)]).passes
    assert passes["edge"].tolist() == [*range(count), *range(21)]


def test_a_route_goes_round_a_oneway_unless_the_fixes_insist():
    block = [
        [(-200, 0), (0, 0)],
        [(200, 0), (0, 0)],
        [(0, 0), (0, 40), (200, 40), (200, 0)],
        [(200, 0), (400, 0)],
    ]
    sparse, dense = [(-150, 0), (-50, 0), (250, 0), (350, 0)], [(x, 0) for x in range(-100, 300, 20)]
    assert matched(block, sparse).passes["edge"].tolist() == [0, 1, 3]
    assert matched(block, sparse, allowed=ONEWAY).passes["edge"].tolist() == [0, 2, 3]
    assert matched([block[1]], dense[7:14], allowed=ONEWAY).fixes["forward"].tolist() == [False] * 7


def test_straight_and_short_steps_are_seen_and_a_long_step_round_a_corner_is_filled_in():
    fixes, passes = matched(grid(3, 200), [(50, 0), (350, 0), (390, 0), (400, 20), (400, 50), (600, 300)])
    assert fixes["seen"].tolist() == [False, True, True, True, True, False]
    assert passes["seen_m"].sum() == pytest.approx(400)
    assert passes["driven_m"].sum() == pytest.approx(850)


@pytest.mark.parametrize("lines", [[], CORNER])
@pytest.mark.parametrize("fixes", [np.empty((0, 2)), [(5000, 0)], [(5000, 0)] * 3])
def test_nothing_to_match_gives_no_passes(lines, fixes):
    match = matched(lines, fixes)
    assert match.fixes["edge"].tolist() == [-1] * len(fixes)
    assert match.passes.empty
