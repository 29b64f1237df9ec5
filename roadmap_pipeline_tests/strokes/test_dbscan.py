import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from roadmap_pipeline.geometry.angles import turn_deg
from roadmap_pipeline.strokes.dbscan import OrientedDbscan


def clusters_of(xy, heading_deg, trace, angle_deg=5.0):
    dbscan = OrientedDbscan(np.array(xy, float), np.array(heading_deg, float), np.array(trace), 15.0)
    return dbscan.clusters(np.ones(len(xy), bool), angle_deg, 2).tolist()


def test_headings_either_side_of_north_are_neighbours():
    assert clusters_of([(0, 0), (0, 5), (0, 9)], [359, 1, 180], [0, 1, 2]) == [0, 0, -1]


def test_many_points_of_one_trace_make_no_core():
    assert clusters_of([(0, 0), (0, 1), (0, 2)], [0, 0, 0], [7, 7, 7]) == [-1, -1, -1]


def test_the_radius_and_the_angle_are_inclusive():
    assert clusters_of([(0, 0), (9, 12)], [10, 15], [0, 1]) == [0, 0]


@pytest.mark.parametrize("seed", range(60))
def test_clusters_agree_with_definitions_3_and_4(seed):
    random = np.random.default_rng(seed)
    count, radius_m = 250, random.choice([5, 10, 15])
    angle_deg, min_traces = random.choice([1, 5, 30, 100, 180]), random.integers(1, 5)
    xy = random.integers(-50, 50, (count, 2)).astype(float)  # whole numbers give ties at both limits
    heading_deg = (random.choice([0, 90, 180], count) + random.integers(-15, 15, count)) % 360.0
    trace, free = random.integers(0, 6, count), random.random(count) < 0.8

    cluster = OrientedDbscan(xy, heading_deg, trace, radius_m).clusters(free, angle_deg, min_traces)

    turn = np.abs(turn_deg(heading_deg[:, None], heading_deg))
    neighbours = (cdist(xy, xy) <= radius_m) & (turn <= angle_deg) & free & free[:, None]
    core = np.array([len(set(trace[row])) >= min_traces for row in neighbours])
    components, component = connected_components(neighbours[core][:, core])
    assert sorted(set(cluster[core])) == list(range(components))
    assert len(set(zip(component, cluster[core], strict=True))) == components
    for point in np.flatnonzero(~core):
        assert cluster[point] in (set(cluster[neighbours[point] & core]) or {-1})
