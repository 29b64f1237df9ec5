"""The situations that a map must get right, each on simulated traces."""

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.signal import lfilter

from roadmap_pipeline import infer
from roadmap_pipeline.errors import TooLittleDataError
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

WEST, EAST, SOUTH, NORTH, MIDDLE = (-400, 0), (400, 0), (0, -400), (0, 400), (0, 0)
CROSSROADS = [[WEST, MIDDLE, EAST], [SOUTH, MIDDLE, NORTH]]
STRAIGHT_ACROSS = [(WEST, EAST), (EAST, WEST), (SOUTH, NORTH), (NORTH, SOUTH)]


def arc(x, y, radius_m, first_deg, last_deg):
    angle = np.radians(np.linspace(first_deg, last_deg, abs(last_deg - first_deg) // 10 + 1))
    return [
        tuple(p)
        for p in np.column_stack([x + radius_m * np.cos(angle), y + radius_m * np.sin(angle)]).round(6)
    ]


@pytest.mark.parametrize(
    ("interval_s", "noise_m", "trips"), [(0.04, 0.2, 40), (1, 3, 60), (5, 5, 150), (15, 5, 400), (30, 5, 800)]
)
def test_a_crossroads_is_one_node_of_four_two_way_edges(interval_s, noise_m, trips):
    road_map = driven_map(CROSSROADS, interval_s=interval_s, noise_m=noise_m, trips=trips)
    assert junctions(road_map)["degree"].tolist() == [4]
    assert junctions(road_map).distance(shapely.Point(MIDDLE)).max() < 5
    assert road_map.edges["oneway"].tolist() == [False] * 4


def test_walkers_at_one_fix_a_second_show_their_paths():
    paths = [Road([(-150, 0), MIDDLE, (150, 0)], speed_mps=1.4), Road([MIDDLE, (0, 150)], speed_mps=1.4)]
    road_map = driven_map(paths, interval_s=1, trips=40)
    assert junctions(road_map)["degree"].tolist() == [3]
    assert road_map.edges.length.sum() == pytest.approx(450, rel=0.1)


def test_a_roundabout_stays_a_round_one_way_ring():
    ring = Road(arc(0, 0, 25, 0, 360), oneway=True, speed_mps=7)
    arms = [[(25 * x / 400, 25 * y / 400), (x, y)] for x, y in (WEST, EAST, SOUTH, NORTH)]
    road_map = driven_map([ring, *arms], trips=200, interval_s=1)
    assert junctions(road_map)["degree"].tolist() == [3] * 4
    for x, y in arc(0, 0, 25, 45, 315)[::9]:
        assert distance_m(road_map, x, y) < 4
        assert edge_at(road_map, x, y)["oneway"]
    assert road_map.tables["areas"].empty


def test_a_ramp_leaves_its_motorway():
    motorway = Road([(-900, 0), MIDDLE, (900, 0)], oneway=True, speed_mps=30)
    ramp = Road([MIDDLE, (150, -15), (300, -60), (400, -160), (430, -400)], oneway=True, speed_mps=16)
    road_map = driven_map([motorway, ramp], between=[((-900, 0), (900, 0)), ((-900, 0), (430, -400))])
    assert junctions(road_map)["degree"].tolist() == [3]
    assert route_m(road_map, (-900, 0), (430, -400)) == pytest.approx(1690, rel=0.1)
    assert route_m(road_map, (900, 0), (-900, 0)) == np.inf


def test_a_dead_end_is_kept():
    road_map = driven_map(
        [[WEST, MIDDLE, EAST], [MIDDLE, (0, 80)]], between=[(WEST, EAST)] * 7 + [(WEST, (0, 80))]
    )
    assert distance_m(road_map, 0, 60) < 5
    assert junctions(road_map)["degree"].tolist() == [3]


@pytest.mark.parametrize(
    ("bridge", "altitude"),
    [({"rise_m": 7}, True), ({"speed_mps": 28}, False), ({}, False)],
    ids=["altitude", "speed", "free flow"],
)
def test_an_overpass_is_no_junction(bridge, altitude):
    fixes = drive(
        town_of([[WEST, EAST], Road([SOUTH, NORTH], **bridge)]),
        trips=40 if bridge else 120,
        interval_s=2,
        between=STRAIGHT_ACROSS,
    )
    road_map = map_of(fixes if altitude else fixes.assign(altitude_m=np.nan))
    assert len(road_map.edges) == 2
    assert route_m(road_map, WEST, NORTH) == np.inf


def test_a_crossing_where_traffic_gives_way_is_a_junction_though_nobody_turns():
    assert junctions(driven_map(CROSSROADS, trips=120, between=STRAIGHT_ACROSS))["degree"].tolist() == [4]


def test_close_parallel_roads_stay_apart():
    road_map = driven_map(
        [[WEST, EAST], [(-400, 25), (400, 25)]],
        between=[(WEST, EAST), (EAST, WEST), ((-400, 25), (400, 25)), ((400, 25), (-400, 25))],
    )
    assert len(road_map.edges) == 2
    assert max(distance_m(road_map, 0, 0), distance_m(road_map, 0, 25)) < 3


@pytest.mark.parametrize("side", [1, -1], ids=["keep right", "keep left"])
@pytest.mark.parametrize("interval_s", [2, 15])
def test_separate_carriageways_are_two_sure_one_ways(side, interval_s):
    out, back = [(-600, -7 * side), (600, -7 * side)], [(600, 7 * side), (-600, 7 * side)]
    road_map = driven_map(
        [Road(out, oneway=True), Road(back, oneway=True)],
        between=[out, back],
        trips=200,
        interval_s=interval_s,
    )
    eastbound, westbound = edge_at(road_map, 0, -7 * side), edge_at(road_map, 0, 7 * side)
    assert eastbound["oneway_sure"] and westbound["oneway_sure"]
    assert eastbound.geometry.coords[0][0] < 0 < westbound.geometry.coords[0][0]


@pytest.mark.parametrize(("interval_s", "trips"), [(1, 30), (10, 300)])
def test_hairpins_are_one_smooth_line_of_few_vertices(interval_s, trips):
    line = [(0, 0), *arc(250, 20, 20, -90, 90), *arc(0, 60, 20, 270, 90), (250, 80)]
    road_map = driven_map([Road(line, speed_mps=8)], interval_s=interval_s, trips=trips)
    assert len(road_map.edges) == 1
    assert (
        departure_m(road_map, shapely.intersection(shapely.LineString(line), shapely.box(-50, -9, 300, 99)))
        < 10
    )
    assert shapely.get_num_coordinates(road_map.edges.geometry[0]) < 50


def test_a_winding_road_seen_at_long_steps_has_few_doubles_or_shortcuts():
    x = np.arange(0, 1200, 10.0)
    line = np.column_stack([x, 60 * np.sin(2 * np.pi * x / 300)]).tolist()
    fleet = {"interval_s": 30, "noise_m": 6, "trips": 300}
    maps = [driven_map([Road(line, speed_mps=9)], seed=seed, **fleet) for seed in range(4)]
    drawn_m = np.mean([each.edges.length.sum() for each in maps])
    assert drawn_m == pytest.approx(shapely.LineString(line).length, rel=0.1)


def test_a_clean_trace_makes_a_road_marked_as_driven_once():
    detour = trip_along([WEST, (-200, 0), (-200, 250), (200, 250), (200, 0), EAST])
    road_map = map_of(together(drive(town_of([[WEST, EAST]]), trips=100), detour))
    rare, busy = edge_at(road_map, 0, 250), edge_at(road_map, 0, 0)
    assert distance_m(road_map, 0, 250) < 3
    assert rare["driven_once"] and not busy["driven_once"]
    assert rare["confidence"] < busy["confidence"]
    assert junctions(road_map)["degree"].tolist() == [3, 3]


def test_traces_that_drift_in_a_canyon_seldom_make_a_road():
    def edges(seed):
        drifts = [
            trip_along(
                [WEST, (-250, 0), (-150, away), (100, away * 1.2), (250, 0), EAST],
                noise_m=3,
                seed=5 * seed + n,
            )
            for n, away in enumerate([25, -30, 40, -45, 35])
        ]
        return len(map_of(together(drive(town_of([[WEST, EAST]]), trips=100, seed=seed), *drifts)).edges)

    assert [edges(seed) for seed in range(5)].count(1) >= 4


@pytest.mark.parametrize("interval_s", [2, 15])
def test_jumps_make_no_road(interval_s):
    fleet = {"jump_share": 0.02, "trips": 300, "interval_s": interval_s}
    edges = [len(driven_map(CROSSROADS, seed=seed, **fleet).edges) for seed in range(5)]
    assert np.median(edges) == 4


def test_a_yard_crossed_freely_is_an_area_with_a_way_through():
    rng = np.random.default_rng(0)
    trips = [
        trip_along(
            [WEST, (-80, 0), *rng.uniform(-80, 80, (3, 2)), (80, 0), EAST][:: 1 if seed % 2 else -1],
            seed=seed,
        )
        for seed in range(120)
    ]
    road_map = map_of(together(*trips))
    assert len(road_map.tables["areas"]) == 1
    assert road_map.tables["areas"]["area_m2"][0] == pytest.approx(160**2, rel=0.35)
    assert road_map.tables["areas"]["traces"][0] == 120
    assert junctions(road_map).empty
    assert max(route_m(road_map, WEST, EAST), route_m(road_map, EAST, WEST)) < 900


def test_short_fragments_of_traces_join_up():
    road_map = driven_map(CROSSROADS, fragment_fixes=4, trips=200, interval_s=5)
    assert junctions(road_map)["degree"].tolist() == [4]
    assert route_m(road_map, WEST, NORTH) == pytest.approx(800, rel=0.1)


def test_one_clean_trace_is_a_map():
    line = [WEST, MIDDLE, NORTH]
    assert departure_m(map_of(trip_along(line)), line) < 20


@pytest.mark.parametrize(
    "fixes",
    [
        trip_along([WEST, EAST], step_m=200),
        trip_along([WEST, EAST]).assign(x=0.0, y=0.0),
        trip_along([WEST, EAST], step_m=10, noise_m=1000),
    ],
    ids=["four fixes", "standing", "scattered"],
)
def test_too_little_data_gets_a_statement_and_no_map(fixes):
    with pytest.raises(TooLittleDataError, match=r"show (a|no) road"):
        map_of(fixes)


def test_a_million_parked_fixes_leave_the_graph_as_it_was(tmp_path):
    fixes = drive(town_of(CROSSROADS), trips=80)[["vehicle_id", "time", "x", "y"]]
    count, rng = 1_000_000, np.random.default_rng(0)
    jitter = lfilter([0.3], [1, -0.95], rng.normal(0, 6, (count, 2)), axis=0)
    time = fixes["time"].min() + pd.to_timedelta(np.arange(count), unit="s")
    parked = pd.DataFrame({"vehicle_id": 999, "time": time, "x": 150 + jitter[:, 0], "y": 25 + jitter[:, 1]})
    fixes.to_parquet(tmp_path / "driving.parquet")
    parked.to_parquet(tmp_path / "parked.parquet")
    without, with_parked = (infer(source, crs="local") for source in (tmp_path / "driving.parquet", tmp_path))
    assert len(with_parked.tables["raw_traces"]) > count
    assert with_parked.edges.geometry.geom_equals_exact(without.edges.geometry, 1e-6).all()
