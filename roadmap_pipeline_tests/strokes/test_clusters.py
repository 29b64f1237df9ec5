import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from roadmap_pipeline.strokes.clusters import cluster_points
from roadmap_pipeline.strokes.settings import ClusterSettings, StrokeSettings
from roadmap_pipeline_tests.strokes.passes import farthest_m, later_stages, passes_along, preset

EAST = [(0, 0), (400, 0)]
both_presets = pytest.mark.parametrize("paper", [False, True])


def clusters_of(points, paper=False, **values):
    return cluster_points(points, 1.0, preset(ClusterSettings, paper, **values))


def strokes_of(points):
    return later_stages(points, clusters_of(points))["grouped_strokes"]


def test_the_papers_angles_are_the_published_ones():
    assert preset(ClusterSettings, True).angles_deg == list(range(1, 31))
    assert preset(StrokeSettings, True).angles_deg == [10, 20, 30, 40, 50, 60]


def test_the_last_angle_is_always_tried():
    assert ClusterSettings(last_angle_deg=25).angles_deg == [10, 20, 25]


def test_angles_that_narrow_are_refused():
    with pytest.raises(ValidationError, match="lower the first or raise the last"):
        ClusterSettings(first_angle_deg=40)


@both_presets
def test_each_direction_of_each_road_at_a_crossing_is_a_cluster(paper):
    points = passes_along(EAST, EAST[::-1], [(200, -200), (200, 200)])
    shared = pd.crosstab(points["trace"] // 6, clusters_of(points, paper)).drop(columns=-1, errors="ignore")
    assert shared.shape == (3, 3)
    assert np.count_nonzero(shared) == 3
    assert shared.sum().sum() > 0.97 * len(points)


@both_presets
def test_short_and_skewed_clusters_are_released(paper):
    short = passes_along([(0, 0), (10, 0)], step_m=2, noise_m=0.1)
    skewed = passes_along(EAST).assign(heading_deg=75.0)
    assert set(clusters_of(short, paper)) == set(clusters_of(skewed, paper)) == {-1}


def test_later_rounds_cluster_what_the_first_leaves():
    points = passes_along(EAST, passes=2)
    points["heading_deg"] += np.where(points["trace"], 3.5, -3.5)
    assert set(clusters_of(points, True, last_angle_deg=6)) == {-1}
    assert set(clusters_of(points, True, last_angle_deg=7)) == {0}


def test_one_truck_that_shuttles_shows_its_road_unless_traces_are_counted_as_published():
    points = passes_along(EAST, passes=12).assign(trace=0)
    assert clusters_of(points).max() == 0
    assert clusters_of(points, paper=True).max() == -1


def test_one_long_pass_is_no_cluster():
    assert clusters_of(passes_along([(0, 0), (5000, 0)], passes=1)).max() == -1


@pytest.mark.parametrize("seed", range(3))
def test_a_ramp_is_not_averaged_with_its_motorway(seed):
    motorway, ramp = [(0, 0), (900, 0)], [(0, 0), (300, 0), (900, -90)]
    strokes = strokes_of(passes_along(motorway, ramp, seed=seed))
    beyond_gore = strokes.clip_by_rect(430, -200, 900, 200)
    assert farthest_m(beyond_gore, motorway, ramp) < 3
    assert beyond_gore.length.sum() == pytest.approx(2 * 470, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_strokes_follow_a_hairpin(seed):
    angle = np.linspace(0, np.pi, 40)
    hairpin = [(-200, 60), *zip(60 * np.sin(angle), 60 * np.cos(angle), strict=True), (-200, -60)]
    strokes = strokes_of(passes_along(hairpin, seed=seed))
    assert farthest_m(strokes, hairpin) < 4
    assert strokes.length.sum() > 0.8 * (400 + 60 * np.pi)


@pytest.mark.parametrize(("passes_beside", "expected"), [(3, 1), (30, 2)])
def test_a_line_beside_a_busy_road_needs_traffic_of_its_own(passes_beside, expected):
    beside = passes_along([(0, 25), (400, 25)], passes=passes_beside)
    beside[["trace", "piece"]] += 40
    assert len(strokes_of(pd.concat([passes_along(EAST, passes=40), beside]))) == expected
