import numpy as np
import pytest

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.tidying import merging_on, unfolded

CROSSROADS = [[(-400, 0), (0, 0)], [(0, 0), (400, 0)], [(0, -400), (0, 0)], [(0, 0), (0, 400)]]


@pytest.mark.parametrize("short_m", [200, 63])
def test_a_carriageway_that_stops_short_of_a_crossroads_is_led_into_its_road(short_m):
    lines = [np.array(line, float) for line in [*CROSSROADS, [(-400, -11), (-short_m, -11)]]]
    graph = merging_on(Graph.from_lines(Polylines.from_arrays(lines)).rebeaded())
    assert graph.node_xy[graph.degree == 3] == pytest.approx(np.array([[25 - short_m, 0]]), abs=6)


def test_a_knot_is_taken_out_and_a_corner_stays():
    line = np.array([(0, 0), (10, 0), (26, 1), (17, 2), (30, 0), (40, 0), (40, 10), (40, 20)], float)
    graph = unfolded(Graph.from_lines(Polylines.from_arrays([line])))
    assert graph.lines.xy.tolist() == np.delete(line, [2, 3], 0).tolist()
