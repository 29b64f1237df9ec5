import numpy as np
import pytest
import shapely

from roadmap_pipeline.strokes.settings import StrokeSettings, TopologySettings
from roadmap_pipeline.strokes.strokes import group_strokes
from roadmap_pipeline.strokes.topology import build_topology, reweighted_transitions
from roadmap_pipeline_tests.strokes.passes import later_stages, passes_along, preset

EAST = [(0, 0), (400, 0)]
both_presets = pytest.mark.parametrize("paper", [False, True])


def test_transitions_are_reweighted_by_out_degree():
    routes = np.array([[0, 0, 1], [0, -1, 1], [0, 1, 2], [0, 2, 2]])
    transitions = reweighted_transitions(routes.ravel(), np.repeat(np.arange(4), 3), 3, 0.0)
    probability = np.zeros((3, 3))
    probability[np.repeat(np.arange(3), np.diff(transitions.bounds)), transitions.target] = np.exp(
        -transitions.cost
    )
    assert probability == pytest.approx(np.array([[1.5, 1.5, 0.5], [0, 1, 1], [0, 0, 1]]))
    assert transitions.default_cost == np.inf


@both_presets
def test_a_turn_connects_two_centerlines_and_a_crossing_does_not(paper):
    points = passes_along([(0, 0), (200, 0), (200, 200)], [(100, -100), (100, 100)])
    cluster = np.where(points["trace"] >= 6, 2, points["heading_deg"] < 45)
    assert later_stages(points, cluster, paper)["topology_graph"].to_numpy().tolist() == [[0, 1, 6]]


@both_presets
def test_a_cluster_that_no_route_needs_is_dropped(paper):
    points = passes_along(EAST, passes=12)
    stray = points["x"].between(180, 220) & (points["trace"] == 0)
    tables = later_stages(points, stray, paper)
    tables["centerlines"].loc[1, "geometry"] = shapely.LineString([(180, 5), (220, 5)])
    tables |= build_topology(tables, preset(TopologySettings, paper))
    assert set(tables["cluster_traces"]["cluster"]) == {0}
    strokes = group_strokes(tables, preset(StrokeSettings, paper))["grouped_strokes"]
    assert strokes["fixes"].tolist() == [(~stray).sum()]


def test_headings_keep_traces_off_the_opposite_direction():
    points = passes_along(EAST, EAST[::-1])
    matched = later_stages(points, points["trace"] // 6)["cluster_traces"]
    assert matched.to_numpy().tolist() == [[trace // 6, trace] for trace in range(12)]
