import numpy as np

from roadmap_pipeline.geometry.noding import (
    directed,
    meeting_pairs,
    split_at_shared_vertices,
    turn_cosine,
)
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

CROSS = Polylines.from_arrays(
    [np.array([(-1, 0), (0, 0), (1, 0), (2, 0)]), np.array([(0, -1), (0, 0), (0, 1)])]
)


def test_lines_are_cut_at_shared_vertices_only():
    lines, source = split_at_shared_vertices(CROSS)
    assert (lines.length_m.tolist(), source.tolist()) == ([1, 2, 1, 1], [0, 0, 1, 1])


def test_each_line_that_arrives_meets_each_that_leaves():
    start, end = RoadGraph.from_lines(split_at_shared_vertices(CROSS)[0]).ends.T
    assert np.transpose(meeting_pairs(end, start)).tolist() == [[0, 1], [0, 3], [2, 1], [2, 3]]


def test_lines_can_be_taken_backwards():
    lines = directed(CROSS, np.array([1, 1]), np.array([False, True]))
    assert lines.xy[:, 1].tolist() == [1, 0, -1, -1, 0, 1]


def test_a_turn_is_measured_from_the_end_of_one_line_to_the_start_of_the_next():
    lines = directed(split_at_shared_vertices(CROSS)[0], np.array([0, 1, 3, 0]), np.arange(4) < 3)
    assert turn_cosine(lines, np.zeros(3, int), np.array([1, 2, 3])).tolist() == [1, 0, -1]
