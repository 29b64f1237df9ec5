import numpy as np

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.pinches import unpinched

CARRIAGEWAYS = [
    [(-200, -7), (-20, -7), (0, 0)],
    [(0, 0), (20, -7), (200, -7)],
    [(200, 7), (20, 7), (0, 0)],
    [(0, 0), (-20, 7), (-200, 7)],
]


def parted(lines, arc_passes):
    graph = Graph.from_lines(Polylines.from_arrays([np.array(line, float) for line in lines])).rebeaded()
    xy, links, kept = unpinched(graph, np.array(arc_passes, float), np.ones(len(graph.link_edge), bool))
    return Graph.from_links(xy, links[kept])


def test_carriageways_that_touch_run_on_apart():
    lines = parted(CARRIAGEWAYS, [[20, 0]] * 4).lines
    assert len(lines) == 2
    assert sorted(np.sign(lines.vertices(line)[:, 1]).mean() for line in range(2)) == [-1, 1]


def test_a_side_road_still_reaches_both():
    graph = parted([*CARRIAGEWAYS, [(0, 0), (0, 100)]], [[20, 0]] * 4 + [[5, 5]])
    assert sorted(graph.degree[graph.degree > 1]) == [3, 4]


def test_two_way_roads_that_meet_are_left_alone():
    assert parted(CARRIAGEWAYS, [[20, 20]] * 4).degree.max() == 4
