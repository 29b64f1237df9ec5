import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.compute import batches
from roadmap_pipeline.evaluation.travel_times import travel_time_scores
from roadmap_pipeline.settings import Settings
from roadmap_pipeline.travel_times.tables import estimate_travel_times, measured_periods, speeds_mps
from roadmap_pipeline_tests.matching.towns import START_S

EDGES, LENGTH_M, HOUR_S = 6, 400.0, 3600
MONDAY_8, MONDAY_3, SATURDAY_8 = START_S, START_S - 5 * HOUR_S, START_S + 5 * 24 * HOUR_S


def estimated(trips, highway=None, **site):
    """A straight road, and one more edge that nobody drives. A trip is (start, forward, speed by edge)."""
    lines = [shapely.LineString([(LENGTH_M * n, 0), (LENGTH_M * (n + 1), 0)]) for n in range(EDGES + 1)]
    edges = gpd.GeoDataFrame(
        {"edge_id": range(EDGES + 1), "length_m": LENGTH_M, "highway": highway}, geometry=lines
    )
    passes = []
    for trace, (start_s, forward, speed_mps) in enumerate(trips):
        edge = np.arange(EDGES)[:: 1 if forward else -1]
        clock_s = start_s + np.append(0, np.cumsum(LENGTH_M / np.broadcast_to(speed_mps, EDGES)[edge]))
        where = {
            "edge_id": edge,
            "forward": forward,
            "from_m": LENGTH_M * (not forward),
            "to_m": LENGTH_M * forward,
        }
        passes.append(
            pd.DataFrame(
                {"trace": trace, "run": trace, **where, "time_s": clock_s[:-1], "end_s": clock_s[1:]}
            )
        )
    tables = {
        "inferred_map": edges,
        "passes": pd.concat(passes, ignore_index=True),
        "traces": pd.DataFrame(
            {"trace_id": [f"trip {n}" for n in range(len(trips))], "vehicle": site.pop("vehicle", None)}
        ),
        "site": pd.DataFrame([{"dated": True} | site]),
    }
    return tables | estimate_travel_times(tables, Settings())


def test_each_direction_hour_and_kind_of_day_has_its_own_speed():
    usual = {(MONDAY_8, True): 6, (MONDAY_8, False): 10, (MONDAY_3, True): 12, (SATURDAY_8, True): 11}
    tables = estimated([(*key, speed_mps) for key, speed_mps in usual.items()] * 40)
    assert measured_periods(tables) == [("weekday", 3), ("weekday", 8), ("weekend", 8)]
    periods = [
        (("weekday", 8), True),
        (("weekday", 8), False),
        (("weekday", 3), True),
        (("weekend", 8), True),
    ]
    found = [speeds_mps(tables, period)[2, forward] for period, forward in periods]
    assert found == pytest.approx(list(usual.values()), rel=0.05)
    assert speeds_mps(tables, ("weekday", 15)).equals(speeds_mps(tables)), "an hour with no data"


def test_time_is_averaged_and_not_speed():
    """Each trip waits at one signal or another, so the median speed of every edge is the free one."""
    tables = estimated([(MONDAY_8, True, np.where(np.arange(EDGES) == n % EDGES, 4, 10)) for n in range(60)])
    route_s = (LENGTH_M / speeds_mps(tables, ("weekday", 8))[:, True][:EDGES]).sum()
    assert route_s == pytest.approx(5 * 40 + 100, rel=0.01)


def test_a_parked_vehicle_does_not_slow_its_street():
    tables = estimated([(MONDAY_8, True, 10)] * 12 + [(MONDAY_8, True, [10, 0.3, 10, 1, 10, 10])])
    assert speeds_mps(tables)[:, True].to_numpy() == pytest.approx(10, rel=0.07)


def test_a_road_with_no_passes_takes_after_its_class_and_the_fleet():
    def undriven_mps(highway, fleet_mps, mode="drive"):
        tables = estimated([(MONDAY_8, True, fleet_mps)] * 20, ["secondary"] * EDGES + [highway], mode=mode)
        return speeds_mps(tables)[EDGES, True]

    assert undriven_mps("secondary", 8) == pytest.approx(8, rel=0.03)
    assert (
        undriven_mps("living_street", 4) < undriven_mps("living_street", 8) < 8 < undriven_mps("motorway", 8)
    )
    assert undriven_mps("footway", 1.4, "walk") == pytest.approx(1.4, rel=0.03)


@pytest.mark.parametrize(
    ("zone", "period"),
    [("Europe/Berlin", ("weekday", 10)), ("-09:00", ("weekend", 23)), ("UTC", ("weekday", 8))],
)
def test_hours_are_those_of_the_time_zone(zone, period):
    assert measured_periods(estimated([(MONDAY_8, True, 10)] * 3, time_zone=zone)) == [period]


def test_no_hour_shows_what_fewer_than_three_vehicles_did():
    trips = [(MONDAY_8, True, 6)] * 10 + [(MONDAY_3, True, 14)] * 10
    tables = estimated(trips, vehicle=[*"abcdeabcde", *"ababababab"])
    assert measured_periods(tables) == [("weekday", 8)]
    assert speeds_mps(tables, ("weekday", 3)).equals(speeds_mps(tables, ("weekday", 15)))


def test_without_dates_there_are_no_hours_and_without_times_nothing():
    tables = estimated([(0, True, 10)] * 5, dated=False)
    assert tables["hourly_travel_times"].empty
    assert speeds_mps(tables, ("weekday", 8))[0, True] == pytest.approx(10, rel=0.01)
    tables = estimated([(np.nan, True, 10)] * 5, dated=False)
    assert tables["travel_times"].empty
    assert travel_time_scores(tables) == {}


@pytest.mark.parametrize("seed", range(3))
def test_held_out_trips_are_predicted_to_within_their_own_noise_whatever_the_batches(seed, monkeypatch):
    random = np.random.default_rng(seed)
    road_mps = random.uniform(5, 20, EDGES)
    trips = [
        (MONDAY_8 + n % 3 * HOUR_S, True, road_mps * random.lognormal(n % 3 / 5, 0.05)) for n in range(150)
    ]
    tables = estimated([(start_s, forward, speed_mps / 2) for start_s, forward, speed_mps in trips])
    scores = travel_time_scores(tables)
    assert 0.02 < scores["travel_time_mape"] < 0.06
    assert scores["travel_time_median_ratio"] == pytest.approx(1, abs=0.03)
    assert 15 < scores["travel_time_trips"] < 45

    monkeypatch.setattr(batches, "BATCH_ROWS", 400)
    batched = estimate_travel_times(tables, Settings())["travel_times"]
    assert batched["passes"].equals(tables["travel_times"]["passes"])
    driven = batched["passes"] > 0
    assert batched["speed_mps"][driven].tolist() == pytest.approx(
        tables["travel_times"]["speed_mps"][driven].tolist(), rel=0.03
    )
