import numpy as np
import pytest

from roadmap_pipeline.mapping.graph import Graph


def test_links_chain_from_junction_to_junction():
    xy = np.array([[0.0, 0], [10, 0], [20, 0], [30, 0], [20, 10]])
    graph = Graph.from_links(xy, np.array([[0, 1], [2, 1], [2, 3], [2, 4], [1, 0]]))
    assert sorted(graph.lines.length_m) == [10, 10, 20]
    assert sorted(graph.degree) == [1, 1, 1, 3]


def test_a_ring_without_a_junction_is_one_edge():
    graph = Graph.from_links(np.array([[0.0, 0], [3, 0], [0, 4]]), np.array([[0, 1], [1, 2], [2, 0]]))
    assert graph.lines.length_m.tolist() == [12]
    assert graph.ends.tolist() == [[0, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_chaining_keeps_every_link_once(seed):
    rng = np.random.default_rng(seed)
    xy, links = rng.uniform(0, 100, (30, 2)), rng.integers(30, size=(35, 2))
    beads, chained = Graph.from_links(xy, links).as_links()
    expected = {frozenset(xy[link, 0]) for link in links if link[0] != link[1]}
    assert {frozenset(beads[link, 0]) for link in chained} == expected
    assert len(chained) == len(expected)
