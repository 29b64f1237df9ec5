"""What makes a map safe to route on, each on simulated traces over several seeds."""

import numpy as np
import pytest
import shapely

from roadmap_pipeline.simulation.roads import Road, town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.mapping.maps import (
    departure_m,
    distance_m,
    driven_map,
    edge_at,
    junctions,
    map_of,
    route_m,
    together,
    trip_along,
)

seeds = pytest.mark.parametrize("seed", range(3))
WEST, EAST = (-900, 0), (900, 0)


def circle(radius_m, count=37):
    points = (radius_m * np.exp(2j * np.pi * np.arange(count) / (count - 1))).round(6)
    return np.column_stack([points.real, points.imag])


@seeds
def test_a_oneway_grid_seen_once_a_minute_keeps_its_directions(seed):
    places = range(0, 1400, 170)
    streets = [[(x, y) for x in places][:: (-1) ** number] for number, y in enumerate(places)]
    streets += [[point[::-1] for point in street[::-1]] for street in streets]
    roads = [
        Road(street, oneway=0 < number % len(places) < len(places) - 1)
        for number, street in enumerate(streets)
    ]
    road_map = driven_map(roads, trips=2500, interval_s=60, noise_m=5, seed=seed)

    is_right = []
    for road in roads:
        for start, end in zip(np.array(road.xy[:-1]), np.array(road.xy[1:]), strict=True):
            edge = edge_at(road_map, *(start + end) / 2)
            runs_along = np.subtract(edge.geometry.coords[-1], edge.geometry.coords[0]) @ (end - start) > 0
            is_right.append(edge["oneway"] and runs_along if road.oneway else not edge["oneway"])
    assert np.mean(is_right) > 0.9
    passes = road_map.edges[["seen_forward", "passes_forward"]].sum()
    assert 0 < passes["seen_forward"] < 0.8 * passes["passes_forward"]


@seeds
def test_a_ramp_that_one_clean_trace_drove_is_kept(seed):
    motorway = drive(
        town_of([Road([WEST, EAST], oneway=True, speed_mps=28)]), trips=100, interval_s=1, seed=seed
    )
    x = np.linspace(-500, 500, 41)
    ramp = trip_along(
        [WEST, *zip(x, -75 * (1 + np.cos(x / 500 * np.pi)), strict=True), EAST], step_m=25, seed=seed
    )
    road_map = map_of(together(motorway, ramp))
    assert distance_m(road_map, 0, -150) < 5
    assert junctions(road_map)["degree"].tolist() == [3, 3]


@seeds
def test_scatter_between_towers_is_no_road(seed):
    fixes = drive(
        town_of([[WEST, (0, 0), EAST], [(0, -900), (0, 0), (0, 900)]]), trips=3000, interval_s=30, seed=seed
    )
    rng = np.random.default_rng(seed)
    is_thrown = (np.hypot(fixes["x"], fixes["y"]) < 400) & (rng.random(len(fixes)) < 0.3)
    fixes.loc[is_thrown, ["x", "y"]] += rng.normal(0, 45, (is_thrown.sum(), 2))
    edges = map_of(fixes).edges
    roads = shapely.buffer(shapely.MultiLineString([[WEST, EAST], [(0, -900), (0, 900)]]), 20)
    assert edges.difference(roads).length.sum() < 0.1 * edges.length.sum()


@seeds
def test_a_small_roundabout_is_a_round_ring_with_two_way_arms(seed):
    ring = circle(12)
    arms = [Road([ring[number], ring[number] * 4], speed_mps=8) for number in (0, 12, 24)]
    road_map = driven_map(
        [Road(ring, oneway=True, speed_mps=6), *arms], interval_s=0.2, noise_m=0.2, seed=seed
    )
    assert max(distance_m(road_map, *point) for point in ring) < 3
    assert all(edge_at(road_map, *ring[number])["oneway"] for number in (6, 18, 30))
    assert not any(edge_at(road_map, *ring[number] * 3.5)["oneway"] for number in (0, 12, 24))


@seeds
def test_a_walkers_loop_is_one_edge(seed):
    loop = circle(1)[:-1] * (35, 60)
    road_map = map_of(trip_along(np.tile(loop, (40, 1)), step_m=2.5, noise_m=0.5, seed=seed))
    assert road_map.edges.length.tolist() == [pytest.approx(shapely.LinearRing(loop).length, rel=0.05)]


@seeds
def test_a_mountain_paths_hairpins_come_out_whole(seed):
    path = [(40 * (number % 2), 14 * number) for number in range(20)]
    road_map = map_of(trip_along(path, step_m=2, noise_m=0.2, seed=seed))
    assert road_map.edges.length.sum() == pytest.approx(shapely.LineString(path).length, rel=0.1)
    assert departure_m(road_map, path) < 6


@seeds
def test_a_tunnel_is_joined_and_marked_and_meets_no_road_above_it(seed):
    above = [(0, -400), (0, 400)]
    fixes = drive(town_of([[WEST, EAST]]), trips=40, interval_s=2, seed=seed)
    crossing = drive(town_of([above]), trips=20, interval_s=2, seed=seed)
    road_map = map_of(together(fixes[fixes["x"].abs() > 400], crossing))
    tunnel = road_map.edges[road_map.edges["tunnel"]]
    assert tunnel.length.tolist() == [pytest.approx(800, abs=40)]
    assert tunnel[["passes_forward", "passes_backward"]].sum(axis=None) == 40
    assert route_m(road_map, WEST, EAST) == pytest.approx(1800, rel=0.05)
    assert route_m(road_map, WEST, above[0]) == np.inf


@seeds
def test_dropouts_that_a_few_traces_share_are_no_tunnel(seed):
    fixes = drive(town_of([[WEST, (-400, 0), (0, 300), (400, 0), EAST]]), trips=60, interval_s=2, seed=seed)
    road_map = map_of(fixes[(fixes["x"].abs() > 400) | (fixes["trip_id"] >= 20)])
    assert len(road_map.tables["tunnels"]) and not road_map.edges["tunnel"].any()


@seeds
def test_a_logger_that_records_only_turns_keeps_its_long_straights_and_dead_ends(seed):
    bend = [(x, 30 * np.sin(x / 60)) for x in range(0, 600, 25)]
    fixes = trip_along(
        [*bend, (625, 0), (1300, 0), (1300, 200), (1304, 200), (1304, 0), (1500, 0)], step_m=25, seed=seed
    )
    road_map = map_of(fixes[~fixes["x"].between(700, 1200)])
    assert max(distance_m(road_map, 950, 0), distance_m(road_map, 1302, 150)) < 6
