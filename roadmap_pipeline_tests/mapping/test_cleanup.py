"""Each cleanup step by itself, on tiny geometries."""

import numpy as np
import pytest
import shapely

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.cleanup.areas import keep_ways_through
from roadmap_pipeline.mapping.cleanup.overpasses import separate_levels
from roadmap_pipeline.mapping.cleanup.topology import (
    join_merging_roads,
    merge_duplicate_edges,
    merge_junctions,
    remove_knots,
    remove_stubs,
)
from roadmap_pipeline_tests.graph.tiny import graph_of, grid

CROSSROADS = [[(-400, 0), (0, 0)], [(0, 0), (400, 0)], [(0, -400), (0, 0)], [(0, 0), (0, 400)]]


def test_two_edges_that_coincide_become_one():
    graph = graph_of([(0, 0), (200, 0)], [(0, 0), (8, 2), (192, 2), (200, 0)]).resample(8)
    assert merge_duplicate_edges(graph).lines.length_m.tolist() == [pytest.approx(200, abs=2)]


def test_two_junctions_a_few_metres_apart_become_one_crossroads():
    road = [[(-100, 0), (0, 0)], [(0, 0), (7, 0)], [(7, 0), (100, 0)]]
    graph = merge_junctions(graph_of(*road, [(0, 0), (0, 100)], [(7, 0), (7, -100)]))
    assert sorted(graph.degree) == [1, 1, 1, 1, 4]


def test_a_stub_goes_and_its_road_is_one_edge_again():
    assert remove_stubs(graph_of(*CROSSROADS[:2], [(0, 0), (0, 9)])).lines.length_m.tolist() == [800]


@pytest.mark.parametrize("short_m", [200, 63])
def test_a_carriageway_that_stops_short_of_a_crossroads_is_led_into_its_road(short_m):
    graph = join_merging_roads(graph_of(*CROSSROADS, [(-400, -11), (-short_m, -11)]).resample(8))
    assert graph.node_xy[graph.degree == 3] == pytest.approx(np.array([[25 - short_m, 0]]), abs=6)


def test_a_knot_is_taken_out_and_a_corner_stays():
    line = np.array([(0, 0), (10, 0), (26, 1), (17, 2), (30, 0), (40, 0), (40, 10), (40, 20)], float)
    assert remove_knots(graph_of(line)).lines.xy.tolist() == np.delete(line, [2, 3], 0).tolist()


def test_the_roads_of_an_overpass_share_no_vertex():
    crossing = graph_of(*CROSSROADS)
    graph = RoadGraph.from_segments(separate_levels(crossing, crossing.degree == 4))
    assert graph.lines.length_m.tolist() == [800, 800]
    assert len(np.unique(graph.lines.xy, axis=0)) == len(graph.lines.xy)


def test_an_open_area_keeps_only_the_way_between_its_entrances():
    graph = graph_of(*grid(2, 50), [(-300, 50), (0, 50)], [(100, 50), (400, 50)]).resample(10)
    through = RoadGraph.from_segments(
        keep_ways_through(np.array([shapely.box(-5, -5, 105, 105)]), graph.segments)
    )
    assert through.lines.length_m.tolist() == [700]
