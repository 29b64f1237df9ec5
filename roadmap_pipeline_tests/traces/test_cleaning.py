import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from roadmap_pipeline.errors import InputError, SettingsError, TooLittleDataError
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import START, fleet


def in_metres(folder, x, y=0.0, interval_s=1.0, **columns):
    x = np.asarray(x, float)
    table = pd.DataFrame(
        {"time": START.timestamp() + interval_s * np.arange(len(x)), "x": x, "y": y, **columns}
    )
    return read_text(folder, table, crs="local")


def test_each_bad_row_is_dropped_with_its_file_line_and_reason(tmp_path):
    table = fleet().astype({"time": str, "lat": object})
    faults = {
        3: ("zero_position", {"lon": 0, "lat": 0}),
        8: ("out_of_range", {"lat": 91.5}),
        9: ("out_of_range", {"lon": 181.0}),
        14: ("no_position", {"lat": "n/a"}),
        30: ("jump", {"lat": 52.6}),
        40: ("far_from_site", {"lon": -100.0}),
        45: ("jump", {"lat": 52.4}),
        50: ("unreadable_time", {"time": "soon"}),
        55: ("no_time", {"time": ""}),
        65: ("impossible_time", {"time": "1970-01-01 00:00:00+00:00"}),
        70: ("no_vehicle_id", {"vehicle_id": ""}),
        81: ("duplicate", table.loc[80].to_dict()),
        119: ("jump", {"lon": 13.0}),
    }
    for row, (_, values) in faults.items():
        table.loc[row, list(values)] = list(values.values())
    tables = read_text(tmp_path, table)
    expected = [["export.csv", row + 2, reason] for row, (reason, _) in faults.items()]
    assert tables["dropped"][["file", "line", "reason"]].to_numpy().tolist() == expected
    assert_same_fixes(tables, read_text(tmp_path, table.drop(index=faults)))
    assert tables["site"]["crs"][0] == "EPSG:32633"


@pytest.mark.parametrize("interval_s", [1, 60])
def test_a_stale_position_that_recurs_is_dropped(tmp_path, interval_s):
    table = fleet(1, 60, interval_s=interval_s, speed_mps=12 if interval_s == 1 else 4)
    stale = [25, 31, 32, 40, 48, 55]
    table.loc[stale, ["lon", "lat"]] = table.loc[0, ["lon", "lat"]].to_numpy()
    dropped = read_text(tmp_path, table)["dropped"]
    assert (dropped["line"] - 2).tolist() == stale and set(dropped["reason"]) == {"stale_position"}


def test_a_spike_is_dropped_and_a_turn_in_a_side_street_is_not(tmp_path):
    x, y = 30.0 * np.arange(20), np.where(np.arange(20) == 9, 200.0, 0.0)
    assert in_metres(tmp_path, x, y, interval_s=3)["dropped"]["line"].tolist() == [11]
    assert in_metres(tmp_path, x, y, interval_s=30)["dropped"].empty


def test_a_shuttle_that_turns_at_one_exact_place_is_not_stale(tmp_path):
    assert in_metres(tmp_path, np.tile([0, 300, 600, 900, 600, 300], 6), interval_s=30)["dropped"].empty


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_ten_hertz_with_whole_seconds_keeps_every_fix_in_order(tmp_path, order):
    table = fleet(2, 100, interval_s=0.1)
    rounded = table.assign(time=table["time"].dt.floor("s"))
    rows = {
        "oldest first": rounded,
        "newest first": rounded[::-1],
        "shuffled": rounded.sample(frac=1, random_state=0),
    }
    assert_same_fixes(read_text(tmp_path, rows[order]), read_text(tmp_path, table), atol=1e-5)


def test_times_that_a_spreadsheet_cut_to_minutes_keep_the_path(tmp_path, clean):
    table = fleet().assign(time=lambda fixes: fixes["time"].dt.strftime("%m/%d/%Y %H:%M"))
    assert_same_fixes(read_text(tmp_path, table), clean, ["trace", "x", "y"])


def test_overlapping_exports_join_into_the_same_traces(tmp_path, clean):
    table = fleet().sort_values("time")
    table[:80].to_csv(tmp_path / "monday.csv", index=False)
    table[50:].to_csv(tmp_path / "tuesday.csv", index=False)
    tables = read(tmp_path)
    assert_same_fixes(tables, clean)
    assert tables["summary"]["dropped"] == {"duplicate": 30}


def test_a_file_without_ids_that_was_saved_twice_counts_once(tmp_path):
    for name in ("ride.csv", "ride (1).csv"):
        fleet(1).drop(columns="vehicle_id").to_csv(tmp_path / name, index=False)
    assert read(tmp_path)["summary"].items() >= {"traces": 1, "dropped": {"duplicate": 30}}.items()


@pytest.mark.parametrize("how", ["one after another", "interleaved", "days apart", "in separate files"])
def test_vehicles_that_share_an_id_are_separate_traces(tmp_path, how):
    table = fleet(seed=1)
    clean = read_text(tmp_path, table, ".with_ids.csv")
    if how == "days apart":
        table["time"] += pd.to_timedelta(table.index // 30, unit="D")
    table = table.assign(vehicle_id="1").sort_values(
        "time" if how == "interleaved" else "vehicle_id", kind="stable"
    )
    for number, rows in table.groupby(table.index // 30 if how == "in separate files" else np.zeros(120)):
        rows.to_csv(tmp_path / f"{number}.csv", index=False)
    assert_same_fixes(read(tmp_path), clean, ["trace", "x", "y"])


def test_many_vehicles_with_nothing_to_tell_them_apart_stop_the_run(tmp_path):
    table = (
        fleet(60, 20)
        .drop(columns="vehicle_id")
        .assign(time=np.tile(np.arange(20), 60), lat=lambda t: t["lat"] + t.index // 20 * 0.02)
    )
    with pytest.raises(InputError, match="--vehicle-column"):
        read_text(tmp_path, table.sort_values("time", kind="stable"))


@pytest.mark.parametrize(
    ("lon", "lat"), [(180.0, -16.8), (32.6, 0.0), (12.0, 48.0), (0.0, 51.5), (15.6, 78.2)]
)
def test_tracks_across_the_antimeridian_the_equator_and_zone_borders_stay_whole(tmp_path, lon, lat):
    tables = read_text(tmp_path, fleet(8, 100, lon=lon, lat=lat))
    steps = tables["raw_traces"].groupby("trace")[["x", "y"]].diff().dropna()
    assert len(steps) == 8 * 99 and np.hypot(steps["x"], steps["y"]).to_numpy() == pytest.approx(20, abs=0.4)
    west, _, east, _ = tables["summary"]["bounds"]
    assert (east - west) % 360 < 0.5


def test_two_sites_are_refused_until_an_area_chooses_one(tmp_path, clean):
    table = pd.concat(
        [fleet(), fleet(lon=-87.6, lat=41.9).assign(vehicle_id=lambda t: "x" + t["vehicle_id"])]
    )
    with pytest.raises(InputError, match=r"1,000 km.*--area"):
        read_text(tmp_path, table)
    tables = read_text(tmp_path, table, area=(13, 52, 14, 53))
    assert_same_fixes(tables, clean)
    assert tables["summary"]["dropped"] == {"outside_area": 120}


def test_filters_by_vehicle_and_type(tmp_path):
    table = fleet().assign(type=np.repeat(["Bus", "Bus", "Car", "Bus"], 30))
    tables = read_text(tmp_path, table, vehicles=["v1", "v2"], vehicle_types=["BUS"])
    assert tables["traces"]["vehicle"].tolist() == ["v1"]
    assert tables["summary"]["dropped"] == {"other_vehicle": 60, "other_vehicle_type": 30}
    with pytest.raises(TooLittleDataError, match="120 other_vehicle"):
        read_text(tmp_path, table, vehicles=["nobody"])


def test_the_metric_crs_can_be_fixed_but_must_be_true_to_scale(tmp_path):
    assert read_text(tmp_path, fleet(), metric_crs="EPSG:25832")["site"]["crs"][0] == "EPSG:25832"
    with pytest.raises(SettingsError, match="EPSG:32633"):
        read_text(tmp_path, fleet(), metric_crs="EPSG:3857")


@pytest.mark.parametrize(
    ("interval_s", "sigma_m", "memory_s"),
    [(1, 5, 120), (10, 3, 0), (10, 15, 300), (30, 20, 0), (300, 8, 0), (3600, 10, 0)],
)
def test_days_of_jitter_are_flagged_and_the_driving_is_not(tmp_path, interval_s, sigma_m, memory_s):
    count, keep = min(2 * 86400 // interval_s, 20_000), np.exp(-interval_s / memory_s) if memory_s else 0.0
    jitter = lfilter(
        [np.sqrt(1 - keep**2)], [1, -keep], np.random.default_rng(1).normal(0, sigma_m, (2, count))
    )
    road = np.arange(1, 41) * 50.0
    time = (
        np.cumsum(np.concatenate([np.full(40, 5), np.full(count, interval_s), np.full(40, 5)]))
        + START.timestamp()
    )
    tables = in_metres(
        tmp_path, [*-road[::-1], *jitter[0], *road], [*0 * road, *jitter[1], *0 * road], time=time
    )
    raw = tables["raw_traces"].sort_values("time_s")
    assert len(raw) > count + 70 and raw["stopped"][40:-40].mean() > 0.995
    assert not raw["stopped"][raw["x"].abs() > 150].any()
    assert len(tables["traces"]) == 2


@pytest.mark.parametrize(
    ("speed_mps", "interval_s", "noise_m"),
    [(1.2, 1, 5), (0.6, 5, 4), (1.0, 60, 10), (0.3, 0.04, 0), (0.2, 1, 0.01), (3, 60, 10)],
)
def test_slow_movement_is_not_flagged(tmp_path, speed_mps, interval_s, noise_m):
    noise = np.random.default_rng(2).normal(0, noise_m, (2, 3000))
    x = np.round((speed_mps * interval_s * np.arange(3000) + noise[0]) / 0.1) * 0.1
    tables = in_metres(tmp_path, x, noise[1], interval_s)
    assert tables["dropped"].empty and tables["raw_traces"]["stopped"].mean() < 0.01


def test_going_round_and_round_is_not_standing(tmp_path):
    angle = np.arange(2000) * 0.1
    assert not in_metres(tmp_path, 25 * np.cos(angle), 25 * np.sin(angle))["raw_traces"]["stopped"].any()


def test_a_drone_track_keeps_its_rows_and_only_its_wait_is_flagged(tmp_path):
    speed = np.concatenate([np.full(500, 2.0), np.zeros(3000), np.full(500, 2.0)])
    raw = in_metres(tmp_path, np.round(np.cumsum(speed) * 0.04, 1), interval_s=0.04)["raw_traces"]
    assert len(raw) == 4000 and raw["stopped"][500:3500].all()
    assert raw["stopped"].sum() < 3050
