import numpy as np
import pytest
import shapely

from roadmap_pipeline.simulation import traffic
from roadmap_pipeline.simulation.roads import Road, town_of
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline.simulation.traffic import Fleet, drive, simulate

STREET = town_of([[(0, 0), (3000, 0)]])
EASTWARD = [((0, 0), (3000, 0))]


def test_the_seed_alone_decides_the_fixes():
    assert drive(STREET, trips=5, seed=1).equals(drive(STREET, trips=5, seed=1))
    assert not drive(STREET, trips=5, seed=1).equals(drive(STREET, trips=5, seed=2))


@pytest.mark.parametrize("seed", range(3))
def test_vehicles_stay_on_the_roads_and_obey_one_ways(seed):
    town = make_town(seed, motorway=True)
    fixes, driven = simulate(town, Fleet(trips=150, noise_m=0), seed)
    ground = shapely.union_all([*town.edges.buffer(4), town.depot])
    assert shapely.contains_xy(ground, fixes["x"], fixes["y"]).all()
    assert driven.loc[driven["oneway"], "backward"].sum() == 0
    assert len(driven) > 0.9 * len(town.edges)


@pytest.mark.parametrize("interval_s", [1, 15, 60])
def test_fixes_come_at_the_chosen_interval(interval_s):
    fixes = drive(STREET, trips=5, interval_s=interval_s)
    assert set(fixes.groupby("trip_id")["time"].diff().dt.total_seconds().dropna()) == {interval_s}


def test_vehicles_keep_right():
    assert np.allclose(drive(STREET, trips=3, noise_m=0, between=EASTWARD)["y"], -1.75)


def test_noise_has_the_chosen_size_and_drifts():
    error_m = drive(STREET, trips=100, interval_s=1, noise_m=5, between=EASTWARD)["y"]
    assert error_m.std() == pytest.approx(5, rel=0.1)
    assert error_m.autocorr() > 0.8


@pytest.mark.parametrize(
    ("crossing", "slows"),
    [([(0, -300), (0, 0), (0, 300)], True), (Road([(0, -300), (0, 300)], rise_m=7), False)],
)
def test_vehicles_slow_at_a_junction_but_not_under_a_bridge(crossing, slows):
    town = town_of([[(-300, 0), (0, 0), (300, 0)], crossing])
    fixes = drive(town, trips=60, interval_s=1, noise_m=0, device=True, between=[((-300, 0), (300, 0))])
    near, far = (fixes.loc[(fixes["x"] - x).abs() < 20, "speed_mps"].mean() for x in (0, -200))
    assert (near < 0.8 * far) == slows


def test_a_bridge_rises_above_the_ground():
    altitude_m = drive(town_of([Road([(0, 0), (300, 0)], rise_m=7)]), trips=20, noise_m=0)["altitude_m"]
    assert np.ptp(altitude_m) == pytest.approx(7, abs=0.2)


def test_a_vehicle_makes_one_trip_at_a_time():
    trips = drive(STREET, trips=40, vehicles=2, days=0.01).groupby(["vehicle_id", "trip_id"])["time"]
    for _, spans in trips.agg(["min", "max"]).sort_values("min").groupby("vehicle_id"):
        assert (spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all()


def test_fragments_hold_the_same_fixes_under_more_ids():
    whole, cut = drive(STREET, trips=4), drive(STREET, trips=4, fragment_fixes=6)
    assert cut["trip_id"].value_counts().max() == 6
    assert cut[["x", "y"]].equals(whole[["x", "y"]])


def test_arrivals_stay_parked_in_the_depot():
    town = town_of([[(0, 0), (300, 0)]], depot=shapely.box(295, -30, 360, 30))
    fixes = drive(town, trips=2, interval_s=1, parked_s=1000, noise_m=0, between=[((0, 0), (300, 0))])
    assert 2000 <= shapely.contains_xy(town.depot, fixes["x"], fixes["y"]).sum() < 2100


def test_trips_past_the_pool_of_routes_repeat_them(monkeypatch):
    monkeypatch.setattr(traffic, "MAX_ROUTES", 7)
    monkeypatch.setattr(traffic, "ROUTES_PER_BATCH", 3)
    fixes, driven = simulate(STREET, Fleet(trips=30))
    assert fixes["trip_id"].nunique() == driven["forward"].sum() + driven["backward"].sum() == 30
