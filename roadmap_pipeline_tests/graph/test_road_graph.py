import numpy as np
import pytest

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import NO_ID, Attributes, Segments
from roadmap_pipeline_tests.graph.tiny import ONEWAY, graph_of, lines_of


def chained(xy, ends):
    return RoadGraph.from_segments(Segments.between(np.array(xy, float), np.array(ends)))


def drivable(segments):
    """Each move that the segments allow, with its way and whether it is fixed."""
    way, allowed, fixed = segments.attributes
    return {
        (*segments.source_node[segments.ends[row, :: 1 - 2 * backward]], way[row], fixed[row])
        for row, backward in zip(*np.nonzero(allowed), strict=True)
    }


def random_segments(seed):
    rng = np.random.default_rng(seed)
    ends = rng.permuted(np.unique(np.sort(rng.integers(30, size=(35, 2))), axis=0), axis=1)
    ends = ends[ends[:, 0] != ends[:, 1]]
    allowed = np.column_stack([np.ones(len(ends), bool), rng.random(len(ends)) < 0.7])
    attributes = Attributes(rng.integers(2, size=len(ends)), allowed, rng.random(len(ends)) < 0.2)
    return Segments(rng.uniform(0, 100, (30, 2)), np.arange(100, 130), ends, attributes)


def test_segments_chain_from_junction_to_junction():
    graph = chained([[0, 0], [10, 0], [20, 0], [30, 0], [20, 10]], [[0, 1], [2, 1], [2, 3], [2, 4], [1, 0]])
    assert sorted(graph.lines.length_m) == [10, 10, 20]
    assert sorted(graph.degree) == [1, 1, 1, 3]


def test_a_ring_without_a_junction_is_one_edge():
    graph = chained([[0, 0], [3, 0], [0, 4]], [[0, 1], [1, 2], [2, 0]])
    assert graph.lines.length_m.tolist() == [12]
    assert graph.ends.tolist() == [[0, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_ids_directions_and_the_fixed_flag_survive_chaining_and_reversing(seed):
    segments = random_segments(seed)
    graph = RoadGraph.from_segments(segments)
    assert drivable(graph.segments) == drivable(segments)
    assert len(graph.segments.ends) == len(segments.ends)
    assert drivable(graph.reverse_edges(np.arange(len(graph)) % 2 == 0).segments) == drivable(segments)


@pytest.mark.parametrize("seed", range(10))
def test_no_edit_moves_or_removes_a_fixed_segment(seed):
    segments, rng = random_segments(seed), np.random.default_rng(seed)
    merged = RoadGraph.from_segments(segments.merge_vertices(rng.integers(30, size=(12, 2))))
    edited = merged.resample(3.0).simplify(50.0).keep_edges(np.zeros(len(merged), bool))
    assert drivable(edited.segments) == {move for move in drivable(segments) if move[-1]}
    assert (edited.lines.xy == segments.xy[edited.source_node - 100]).all()


def test_ways_meet_at_shared_nodes_and_not_where_they_only_touch():
    ways = lines_of([(0, 0), (50, 0), (100, 0)], [(50, 0), (50, 50)], [(100, 0), (150, 0)])
    graph = RoadGraph.from_ways(
        ways, Attributes.of(3, way=np.array([7, 8, 9])), np.array([1, 2, 3, 2, 4, 5, 6])
    )
    assert sorted(graph.attributes.way) == [7, 7, 8, 9]
    assert graph.component.max() == 1
    assert RoadGraph.from_ways(ways).component.max() == 0


def test_two_opposite_oneways_on_one_line_are_a_two_way_road():
    graph = RoadGraph.from_ways(
        lines_of([(0, 0), (9, 0)], [(9, 0), (0, 0)]), Attributes.of(2, allowed=ONEWAY)
    )
    assert graph.attributes.allowed.tolist() == [[True, True]]


def test_resampling_spaces_a_free_edge_evenly_and_keeps_a_fixed_edges_corner():
    corner = [(0, 0), (20, 0), (20, 12)]
    assert graph_of(corner).resample(8).lines.xy.tolist() == [[0, 0], [8, 0], [16, 0], [20, 4], [20, 12]]
    fixed = graph_of(corner, fixed=True).resample(10)
    assert fixed.lines.xy.tolist() == [[0, 0], [10, 0], [20, 0], [20, 12]]
    assert (fixed.source_node == NO_ID).all()
