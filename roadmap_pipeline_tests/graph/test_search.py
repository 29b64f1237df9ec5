import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from roadmap_pipeline.graph.search import Adjacency, reach
from roadmap_pipeline_tests.graph.tiny import graph_of, grid


@pytest.mark.parametrize("seed", range(5))
def test_costs_are_those_of_dijkstras_algorithm(seed):
    graph, rng = graph_of(*grid(5)), np.random.default_rng(seed)
    arriving, leaving, _ = graph.turns
    turn_cost, penalty = rng.uniform(0, 30, len(leaving)), rng.uniform(0, 2, 2 * len(graph))
    found = reach(Adjacency.of_arcs(graph, turn_cost, penalty), np.array([seed]), np.zeros(1), 700)
    expected = dijkstra(
        csr_array((100 * (1 + penalty[arriving]) + turn_cost, (arriving, leaving))), indices=seed
    )
    others = found.arc != seed
    assert set(found.arc[others]) == set(np.flatnonzero(expected < 700)) - {seed}
    assert found.cost[others] == pytest.approx(expected[found.arc[others]])


def test_a_frontier_of_any_size_loses_no_arc():
    stars = [[(hub, 0), (hub + 1, 1 + spoke)] for hub in range(0, 4000, 10) for spoke in range(50)]
    graph = graph_of(*[[(x, 0), (x + 10, 0)] for x in range(0, 4000, 10)], *stars)
    penalty = np.where(np.arange(2 * len(graph)) < 800, 0.0, 1e4)
    found = reach(
        Adjacency.of_arcs(graph, np.zeros(len(graph.turns[0])), penalty), np.zeros(1), np.zeros(1), np.inf
    )
    assert len(found.arc) == 2 * len(graph)
