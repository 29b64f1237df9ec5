import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.evaluation.distances import DrivingDistances
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline_tests.evaluation.maps import lines


def test_two_opposite_oneways_on_one_line_are_one_two_way_road():
    roads = graph_of(lines([(0, 0), (50, 0), (90, 0)], [(90, 0), (50, 0), (0, 0)], oneway=[0, 1]))
    assert (roads.lines.length_m.tolist(), roads.attributes.allowed.tolist()) == ([90], [[True, True]])


def test_a_line_ends_where_its_directions_change():
    roads = graph_of(lines([(0, 0), (50, 0)], [(90, 0), (50, 0)], oneway=[0, 1]))
    assert sorted(roads.lines.length_m) == [40, 50]


def test_a_place_behind_on_a_ring_is_reached_by_going_round():
    ring = DrivingDistances(graph_of(lines([(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)], oneway=[0])))
    assert ring.distance_m(np.array([10, 10]), np.array([12, 8]), 1000).tolist() == [10, 390]
    runs = ring.reached(np.array([10]), 0, 1000)
    assert (runs["stop"] - runs["first"]).sum() == len(ring.samples.xy)


@pytest.mark.parametrize("seed", range(3))
def test_the_samples_reached_are_those_at_that_distance(seed):
    network = DrivingDistances(graph_of(make_town(seed).edges))
    count = len(network.samples.xy)
    starts = np.random.default_rng(seed).integers(count, size=10)
    # Dijkstra's search over the samples themselves, in which a step is half of each sample's length.
    arc, length_m = network.samples.line, network.samples.length_m
    first = np.flatnonzero(np.diff(arc, prepend=-1))
    last = dict(zip(arc[first], np.append(first[1:], count) - 1, strict=True))
    steps = [(sample, sample + 1) for sample in np.flatnonzero(np.diff(arc) == 0)]
    steps += [
        (last[arriving], np.searchsorted(arc, leaving))
        for arriving, leaving, cosine in zip(*network.graph.turns, strict=True)
        if arriving in last and leaving in last and cosine > -0.99
    ]
    matrix = csr_array((length_m[steps].mean(1), tuple(np.transpose(steps))), shape=(count, count))
    away_m = dijkstra(matrix, indices=starts).ravel()
    goals = np.tile(np.arange(count), len(starts))
    assert network.distance_m(starts.repeat(count), goals, 1e6) == pytest.approx(away_m)
    runs = network.reached(starts, 201, 701)
    run, place = expand_runs((runs["stop"] - runs["first"]).to_numpy())
    reached = (runs["start"] * count + runs["first"]).to_numpy()[run] + place
    assert sorted(reached) == np.flatnonzero((away_m >= 201) & (away_m < 701)).tolist()
