import numpy as np
import pytest
import shapely

from roadmap_pipeline.strokes.centerlines import centerlines_of
from roadmap_pipeline.strokes.points import Points
from roadmap_pipeline.strokes.settings import CenterlineSettings
from roadmap_pipeline_tests.strokes.passes import farthest_m, passes_along, preset

EAST = [(0, 0), (400, 0)]


def lines_of(points, paper=False, **values):
    settings = preset(CenterlineSettings, paper, **values)
    return centerlines_of(Points.from_table(points), np.zeros(len(points), int), settings)


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("end", [(300, 0), (0, 300), (-200, -200), (0, -300)])
def test_a_line_runs_the_length_of_its_road_in_the_direction_of_travel(end, paper):
    origin = np.array([500_000, 5_000_000])
    road = [origin, origin + end]
    vertices = shapely.get_coordinates(lines_of(passes_along(road), paper).geometry)
    assert vertices[[0, -1]] == pytest.approx(np.array(road), abs=8)


def test_a_line_follows_a_curve():
    x = np.linspace(0, 400, 50)
    curve = np.column_stack([x, 40 * np.sin(x * np.pi / 400)])
    assert farthest_m(lines_of(passes_along(curve)), curve) < 1.5


def test_robust_rounds_shed_outliers():
    points = passes_along(EAST)
    points.loc[points["x"].between(200, 203), "y"] += 50
    assert farthest_m(lines_of(points, True), EAST) < 1.5
    assert farthest_m(lines_of(points, True, robust_rounds=0), EAST) > 3


def test_sigma_is_the_noise_and_equation_1_gives_six_tenths_of_it():
    points = passes_along(EAST, passes=60, noise_m=4)
    assert lines_of(points)["sigma_m"].item() == pytest.approx(4, rel=0.1)
    assert lines_of(points, True)["sigma_m"].item() == pytest.approx(0.6 * 4, rel=0.1)


@pytest.mark.parametrize("paper", [False, True])
def test_two_points_give_a_line_with_the_least_sigma(paper):
    line = lines_of(passes_along([(0, 0), (40.1, 0)], passes=1, step_m=20, noise_m=0), paper)
    assert line.length.item() == pytest.approx(20)
    assert line["sigma_m"].item() == CenterlineSettings().min_sigma_m
