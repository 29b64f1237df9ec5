"""Each step of the refinement loop by itself, on tiny geometries."""

import numpy as np
import pytest

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.refine.carriageways import divided_segments, split_carriageways
from roadmap_pipeline.mapping.refine.edge_features import edge_features
from roadmap_pipeline.mapping.refine.growing import unmatched_subtraces
from roadmap_pipeline.mapping.refine.insertion import insert_lines
from roadmap_pipeline.mapping.refine.pruning import needed_edges
from roadmap_pipeline.mapping.refine.refitting import refit
from roadmap_pipeline.mapping.refine.trimming import driven_segments, supported_segments
from roadmap_pipeline_tests.graph.tiny import graph_of, lines_of
from roadmap_pipeline_tests.mapping.tiny import matched_to

ROAD = [(0, 0), (600, 0)]
IN_THREE = [[(0, 0), (200, 0)], [(200, 0), (400, 0)], [(400, 0), (600, 0)]]


def test_an_inserted_side_road_joins_at_a_new_junction():
    graph = insert_lines(graph_of(ROAD).resample(8), lines_of([(100, 2), (296, 2), (300, 200)]), 8)
    assert sorted(graph.degree) == [1, 1, 1, 3]
    assert graph.node_xy[graph.degree == 3][0] == pytest.approx([300, 0], abs=10)
    assert graph.lines.length_m.sum() == pytest.approx(800, abs=10)


def test_a_line_along_an_existing_road_inserts_nothing():
    graph = insert_lines(graph_of(ROAD).resample(8), lines_of([(50, 5), (550, -5)]), 8)
    assert graph.lines.length_m.tolist() == [600]


def test_an_insertion_leaves_the_old_edges_their_attributes():
    graph = graph_of(ROAD, way=7, fixed=True).resample(8)
    grown = insert_lines(graph, lines_of([(300, 0), (300, 200)]), 8)
    assert grown.lines.length_m[grown.attributes.fixed & (grown.attributes.way == 7)].sum() == pytest.approx(
        600
    )
    assert grown.lines.length_m[~grown.attributes.fixed].sum() == pytest.approx(200, abs=8)


def test_the_unmatched_subtrace_runs_from_the_road_back_to_the_road():
    matched = matched_to([ROAD], ROAD, [(0, 0), (200, 0), (200, 200), (400, 200), (400, 0), (600, 0)])
    lines = unmatched_subtraces(matched, 3).lines
    assert lines.length_m.tolist() == [pytest.approx(600, rel=0.1)]
    assert lines.xy[[0, -1]] == pytest.approx(np.array([(200, 0), (400, 0)]), abs=15)


def test_refitting_moves_an_edge_onto_its_fixes_unless_it_is_fixed():
    passes = [[(0, 5), (600, 5)]] * 10
    assert np.median(refit(matched_to([ROAD], *passes)).lines.xy[:, 1]) == pytest.approx(5, abs=1)
    assert not refit(matched_to([ROAD], *passes, fixed=True)).lines.xy[:, 1].any()


def test_pruning_drops_a_duplicate_edge_and_keeps_a_loop_road():
    duplicate, loop = [(200, 0), (230, 7), (370, 7), (400, 0)], [(200, 0), (200, -200), (400, -200), (400, 0)]
    matched = matched_to(
        [*IN_THREE, duplicate, loop], *[ROAD] * 10, [(0, 0), *duplicate, (600, 0)], [(0, 0), *loop, (600, 0)]
    )
    assert needed_edges(matched, 1.0).tolist() == [True, True, True, False, True]


def test_pruning_leaves_fixed_edges_that_nobody_drove():
    assert needed_edges(matched_to([ROAD, [(600, 0), (600, 300)]], ROAD, fixed=True), 1.0).all()


def test_features_count_an_edges_passes_fixes_and_dead_ends():
    features = edge_features(matched_to(IN_THREE, *[ROAD] * 4, step_m=20))
    assert features["passes"].tolist() == pytest.approx([4, 4, 4], abs=0.5)
    assert features["dead_ends"].tolist() == [1, 0, 1]
    assert features["fix_ratio"].tolist() == pytest.approx([1, 1, 1], rel=0.15)


@pytest.mark.parametrize(("apart_m", "edges"), [(4, 1), (14, 2)])
def test_directions_far_apart_are_split_into_carriageways(apart_m, edges):
    out, back = [(0, -apart_m / 2), (600, -apart_m / 2)], [(600, apart_m / 2), (0, apart_m / 2)]
    matched = matched_to([ROAD], *[out, back] * 15)
    graph = split_carriageways(matched.graph, driven_segments(matched), divided_segments(matched))
    assert graph.lines.length_m.sum() == pytest.approx(600 * edges, rel=0.1)


def test_a_dead_end_is_trimmed_to_its_traffic_and_a_scrap_is_dropped():
    scrap = [(0, 500), (60, 500)]
    matched = matched_to([ROAD, scrap], *[[(0, 0), (400, 0)]] * 3, scrap)
    graph = RoadGraph.from_segments(matched.graph.segments.keep(supported_segments(matched)))
    assert graph.lines.length_m.tolist() == [pytest.approx(400, abs=20)]
