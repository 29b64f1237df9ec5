import numpy as np
import pytest

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.evaluation.driving import Network
from roadmap_pipeline.evaluation.roads import Roads
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline_tests.evaluation.maps import lines


def test_two_opposite_oneways_on_one_line_are_one_two_way_road():
    roads = Roads.from_frame(lines([(0, 0), (50, 0), (90, 0)], [(90, 0), (50, 0), (0, 0)], oneway=[0, 1]))
    assert (len(roads), roads.length_m, roads.forward[0], roads.backward[0]) == (1, 90, True, True)


def test_a_line_ends_where_its_directions_change():
    roads = Roads.from_frame(lines([(0, 0), (50, 0)], [(90, 0), (50, 0)], oneway=[0, 1]))
    assert sorted(roads.lines.length_m) == [40, 50]


def test_a_place_behind_on_a_ring_is_reached_by_going_round():
    ring = Network.of(Roads.from_frame(lines([(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)], oneway=[0])))
    assert ring.distance_m(np.array([10, 10]), np.array([12, 8]), 1000).tolist() == [10, 390]
    runs = ring.reached(np.array([10]), 0, 1000)
    assert (runs["stop"] - runs["first"]).sum() == len(ring.samples.xy)


@pytest.mark.parametrize("seed", range(3))
def test_the_samples_reached_are_those_at_that_distance(seed):
    network = Network.of(Roads.from_frame(make_town(seed).edges))
    count = len(network.samples.xy)
    starts = np.random.default_rng(seed).integers(count, size=10)
    away_m = network.distance_m(starts.repeat(count), np.tile(np.arange(count), len(starts)), np.inf)
    runs = network.reached(starts, 201, 701)
    run, place = expand_runs((runs["stop"] - runs["first"]).to_numpy())
    reached = (runs["start"] * count + runs["first"]).to_numpy()[run] + place
    assert sorted(reached) == np.flatnonzero((away_m >= 201) & (away_m < 701)).tolist()
