import numpy as np

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.graph.parallel import Neighbours, carry, corresponding_arcs
from roadmap_pipeline_tests.graph.tiny import lines_of


def test_only_the_quieter_of_two_parallel_edges_is_penalised_and_only_in_the_busy_direction():
    lines = lines_of([(0, 0), (300, 0)], [(300, 20), (0, 20)], [(150, -30), (150, -300)])
    penalty = Neighbours(lines, 100).parallel_penalty_per_m(np.array([[50.0, 0], [1, 1], [1, 1]]))
    assert (penalty > 0).tolist() == [False, True, False, True, False, False]
    assert penalty[3] > 2 * penalty[1]


def test_values_are_carried_to_the_same_road_however_it_is_digitised():
    earlier = LineIndex(lines_of([(0, 0), (300, 0)]), 50)
    later = lines_of([(100, 2), (0, 2)], [(100, 2), (300, 2)], [(50, -20), (50, 20)], [(0, 30), (300, 30)])
    assert carry(np.array([5, 7]), corresponding_arcs(earlier, later, 10), 0).tolist() == [
        7,
        5,
        5,
        7,
        0,
        0,
        0,
        0,
    ]
