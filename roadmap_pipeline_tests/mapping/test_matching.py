import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.mapping import matching
from roadmap_pipeline.mapping.matching import match_traces

CORNER = [[(0, 0), (200, 0)], [(200, 0), (200, 50)], [(200, 250), (200, 50)]]


def matched(lines, *pieces):
    xy = np.concatenate(pieces).astype(float)
    piece = np.repeat(np.arange(len(pieces)), [len(p) for p in pieces])
    fixes = pd.DataFrame({"trace": piece, "piece": piece, "x": xy[:, 0], "y": xy[:, 1], "time_s": np.nan})
    return match_traces(gpd.GeoDataFrame(geometry=[shapely.LineString(line) for line in lines]), fixes, 3.0)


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
    grid = [
        [(x, y), (x + dx, y + dy)]
        for x in range(0, 500, 100)
        for y in range(0, 500, 100)
        for dx, dy in ((100, 0), (0, 100))
    ]
    walks = [rng.normal(0, 50, (30, 2)).cumsum(0) + 250 for _ in range(8)]
    fixes, passes = matched(grid, *walks)
    lines = shapely.linestrings(grid)[passes["edge"]]
    entry, leave = (
        shapely.line_interpolate_point(lines, passes[end].to_numpy()) for end in ("from_m", "to_m")
    )
    onward = np.diff(passes["run"]) == 0
    assert onward.any()
    assert shapely.distance(leave[:-1], entry[1:])[onward].max() < 1e-3

    monkeypatch.setattr(matching, "BATCH_FIXES", 50)
    batched = matched(grid, *walks)
    pd.testing.assert_frame_equal(batched.fixes, fixes)
    pd.testing.assert_frame_equal(batched.passes, passes)


def test_routes_of_more_edges_than_there_is_room_for_are_kept_whole():
    count = 5 * matching.ARCS_PER_FIX
    lines = [[(10 * i, 0), (10 * i + 10, 0)] for i in range(count)]
    passes = matched(lines, [(5, 0), (10 * count - 5, 0)], [(5, 0), (205, 0)]).passes
    assert passes["edge"].tolist() == [*range(count), *range(21)]
