import numpy as np
import pytest
import shapely

from roadmap_pipeline.geometry.angles import direction_of, heading_of, turn_deg
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines


def random_lines(rng):
    walks = [
        rng.normal(0, 40, (rng.integers(2, 9), 2)).cumsum(0) + rng.uniform(-200, 200, 2) for _ in range(12)
    ]
    return Polylines.from_arrays(walks)


def test_headings_run_clockwise_from_north_and_wrap():
    assert heading_of([0, 1, 0, -1], [1, 0, -1, 0]).tolist() == [0, 90, 180, 270]
    assert direction_of(90) == pytest.approx([1, 0])
    assert turn_deg([359, 1], [1, 359]).tolist() == [2, -2]


@pytest.mark.parametrize("seed", range(5))
def test_places_along_lines_agree_with_shapely(seed):
    rng = np.random.default_rng(seed)
    lines = random_lines(rng)
    line, along_m = rng.integers(len(lines), size=100), rng.uniform(0, 400, 100)
    expected = shapely.line_interpolate_point(lines.to_shapely()[line], along_m)
    assert lines.point_at(line, along_m) == pytest.approx(shapely.get_coordinates(expected))
    assert lines.length_m == pytest.approx(shapely.length(lines.to_shapely()))


def test_resampling_spaces_vertices_evenly_and_keeps_the_ends():
    lines = Polylines.from_arrays([np.array([[0.1, 0], [7, 0], [30.1, 0]])]).resampled(10)
    assert lines.xy[:, 0] == pytest.approx([0.1, 10.1, 20.1, 30.1])
    assert lines.xy[[0, -1], 0].tolist() == [0.1, 30.1]


@pytest.mark.parametrize("seed", range(5))
def test_the_index_finds_what_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    lines, xy = random_lines(rng), rng.uniform(-250, 250, (300, 2))
    away_m = np.sort(shapely.distance(shapely.points(xy)[:, None], lines.to_shapely()))[:, :3]
    near = LineIndex(lines, 50).nearest(xy, 3)
    assert np.abs(near.offset_m) == pytest.approx(np.where(away_m <= 50, away_m, np.inf), abs=1e-3)


def test_offsets_are_positive_to_the_right():
    north = Polylines.from_arrays([np.array([[0.0, 0], [0, 100]])])
    near = LineIndex(north, 10).nearest(np.array([[3, 40], [-2, 60]]))
    assert near.offset_m.ravel().tolist() == [3, -2]
    assert near.along_m.ravel().tolist() == [40, 60]
