import networkx as nx
import pytest

from roadmap_pipeline.outputs.export.graphs import to_networkx
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN, tiny_map


def test_a_two_way_road_is_two_arcs_each_with_its_own_evidence(tiny):
    tiny["inferred_map"]["grade"] = 0.05
    graph = to_networkx(tiny)
    ahead, back = graph[1][2][0], graph[2][1][0]
    assert [ahead[name] for name in ("lanes", "passes", "grade", "reversed")] == [2, 47, 0.05, False]
    assert [back[name] for name in ("lanes", "passes", "grade", "reversed")] == [1, 41, -0.05, True]
    assert back["geometry"].coords[0] == (graph.nodes[2]["x"], graph.nodes[2]["y"])


def test_unsure_oneways_open_on_request(tiny):
    assert not to_networkx(tiny).has_edge(1, 4)
    opened = to_networkx(tiny, ExportSettings(open_unsure_oneways=True))
    assert opened.has_edge(1, 4)
    assert not opened.has_edge(4, 3)


def test_an_edge_without_a_speed_costs_the_time_of_a_usual_one(tiny):
    assert nx.shortest_path_length(to_networkx(tiny), 2, 5, "travel_time") == pytest.approx(30)


def test_plain_metres_stay_metres():
    node = to_networkx(tiny_map(crs=None)).nodes[1]
    assert [node["x"], node["y"]] == ORIGIN.tolist()
