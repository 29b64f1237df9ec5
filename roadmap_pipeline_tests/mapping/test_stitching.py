import numpy as np
import pytest
import shapely

from roadmap_pipeline.mapping import stitching

TILE_M = 1000
WEST, EAST, NORTH_WEST, NORTH_EAST = (0, 0), (TILE_M, 0), (0, TILE_M), (TILE_M, TILE_M)


def stitch(roads_by_corner):
    pairs = [
        (shapely.LineString(road), corner) for corner, roads in roads_by_corner.items() for road in roads
    ]
    lines, corners = zip(*pairs, strict=True)
    return stitching.stitch(np.array(lines), np.array(corners, float), TILE_M, join_m=9.0)


def crossing(x, y, reach_m=200):
    return [
        [(x, y), (x + east, y + north)]
        for east, north in reach_m * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    ]


def parts(graph):
    return graph.component.max() + 1


def test_a_road_that_two_tiles_draw_apart_is_one_edge():
    graph = stitch({WEST: [[(700, 500), (1300, 500)]], EAST: [[(1300, 505), (700, 505)]]})
    assert len(graph) == 1
    assert graph.lines.length_m[0] == pytest.approx(600, abs=5)


@pytest.mark.parametrize("shift_m", [-3, 3])
def test_a_road_along_the_border_is_neither_lost_nor_doubled(shift_m):
    west, east = ([[(x, 100), (x, 900)]] for x in (TILE_M + shift_m, TILE_M - shift_m))
    assert stitch({WEST: west, EAST: east}).lines.length_m.tolist() == [pytest.approx(800)]


@pytest.mark.parametrize("seed", range(25))
def test_a_crossing_where_four_tiles_meet_stays_one_crossing(seed):
    rng = np.random.default_rng(seed)
    middle = TILE_M + rng.uniform(-40, 40, 2)
    corners = (WEST, EAST, NORTH_WEST, NORTH_EAST)
    graph = stitch({corner: crossing(*middle + rng.uniform(-2, 2, 2)) for corner in corners})
    assert parts(graph) == 1
    assert (graph.degree == 1).sum() == 4
    assert graph.lines.length_m.sum() == pytest.approx(800, abs=25)


@pytest.mark.parametrize("x", range(960, 1041, 4))
def test_an_overpass_at_the_border_stays_unconnected(x):
    def roads(shift_m):
        return [[(700, 500 + shift_m), (1300, 500 + shift_m)], [(x + shift_m, 301), (x + shift_m, 700)]]

    graph = stitch({WEST: roads(0), EAST: roads(2)})
    assert (len(graph), parts(graph)) == (2, 2)


@pytest.mark.parametrize("divided, single", [(WEST, EAST), (EAST, WEST)])
def test_both_carriageways_join_the_next_tiles_single_road(divided, single):
    roads = {divided: [[(700, y), (1300, y)] for y in (494, 506)], single: [[(700, 500), (1300, 500)]]}
    graph = stitch(roads)
    assert parts(graph) == 1
    assert (graph.degree == 1).sum() == 3


@pytest.mark.parametrize("has_it, lacks_it", [(WEST, EAST), (EAST, WEST)])
def test_a_road_that_one_tile_lacks_runs_on_to_its_junctions(has_it, lacks_it):
    def streets(shift_m):
        return [[(x + shift_m, 500), (x + shift_m, y)] for x in (880, 1120) for y in (300, 700)]

    graph = stitch({has_it: [*streets(0), [(880, 500), (1120, 500)]], lacks_it: streets(8)})
    assert parts(graph) == 1
    assert sorted(graph.degree) == [1, 1, 1, 1, 3, 3]
