import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.simulation import drone
from roadmap_pipeline_tests.lanes.scenes import LANE_M, flight, flown, tables_of, vehicle, with_lanes

MEASURES = ["flow_veh_per_h", "density_veh_per_km", "speed_mps"]


def stream(lane, speed_mps, headway_s, duration_s=120, name=""):
    """Steady traffic on 200 m of a lane, recorded at 5 Hz from time 0."""
    time_s = np.arange(0, duration_s + 0.1, 0.2)
    for number, start_s in enumerate(np.arange(-200 / speed_mps, duration_s, headway_s) + 0.07):
        x = speed_mps * (time_s - start_s)
        seen = (x >= 0) & (x <= 200)
        yield vehicle(f"{name}{lane}-{number}", x[seen], lane * LANE_M).assign(time_s=time_s[seen])


def test_steady_streams_have_their_flow_density_speed_and_headways_in_every_cell():
    found = with_lanes(tables_of([*stream(1, 8, 3), *stream(2, 25, 2)]))
    flow = found["lane_flow"]
    assert len(flow) == 2 * 4 * 2
    for lane, expected in {1: [1200, 1000 / 24, 8], 2: [1800, 20, 25]}.items():
        assert flow.loc[flow["lane"] == lane, MEASURES].to_numpy() == pytest.approx(
            np.tile(expected, (8, 1)), rel=0.03
        )
    headways = found["lane_headways"].dropna(subset="headway_s")
    assert headways["headway_s"].to_numpy() == pytest.approx(headways["lane"].map({1: 3, 2: 2}), abs=0.02)
    assert found["stop_lines"].empty


def test_recordings_with_clocks_of_their_own_are_not_added_up():
    tables = tables_of([*stream(1, 10, 4, 60, "a"), *stream(1, 10, 2, 60, "b")])
    second = tables["traces"]["trace_id"].str.startswith("b").to_numpy()
    tables["raw_traces"]["source"] = second[tables["raw_traces"]["trace"]].astype(int)
    flow = with_lanes(tables)["lane_flow"]
    assert flow.groupby("recording")["flow_veh_per_h"].mean().tolist() == pytest.approx([900, 1800], rel=0.03)
    assert flow["to_s"].max() == pytest.approx(60)


def test_the_time_between_two_flights_is_not_measured():
    later = [fixes.assign(time_s=fixes["time_s"] + 200) for fixes in stream(1, 10, 3, 30, "b")]
    flow = with_lanes(tables_of([*stream(1, 10, 3, 30), *later]))["lane_flow"]
    assert flow["flow_veh_per_h"].to_numpy() == pytest.approx(1200, rel=0.05)


def test_queueing_traffic_agrees_with_the_simulations_own_distance_and_time():
    found, fixes = flown(), flight().fixes
    flow = found["lane_flow"].eval("area = (to_m - from_m) * (to_s - from_s)")
    measured = flow[MEASURES[:2]].mul(flow["area"], axis=0).sum() / [3600, 1000]
    in_lanes = fixes[found["lane_allocation"]["lane"].notna()]
    assert measured.tolist() == pytest.approx(
        [in_lanes["speed_mps"].sum() / 10, len(in_lanes) / 10], rel=0.03
    )


def test_stop_lines_are_where_the_signal_holds_traffic():
    lines = flown()["stop_lines"]
    middle = drone.road_xy(np.array([drone.JUNCTION_M]), 0)[0]
    away_m = np.hypot(lines.centroid.x - middle[0], lines.centroid.y - middle[1])
    assert len(lines) >= 2
    assert away_m.between(drone.STOP_M, drone.SIDE_STOP_M + 3).all()


def queueing(name, stop_m, from_s, to_s):
    """At 10 m/s, but for a halt."""
    time_s = np.arange(from_s - stop_m / 10, to_s + (200 - stop_m) / 10, 0.2)
    return vehicle(name, stop_m + 10 * (time_s - time_s.clip(from_s, to_s)), 0.0).assign(time_s=time_s)


def test_a_queue_is_measured_from_its_stop_line():
    sizes = [2, 5, 3]
    vehicles = [
        queueing(f"{cycle}-{place}", 150 - 7 * place, 60 * cycle + 20 + 2 * place, 60 * cycle + 45 + place)
        for cycle, size in enumerate(sizes)
        for place in range(size)
    ]
    found = with_lanes(tables_of([*vehicles, queueing("delivery", 40, 80, 110)]))
    assert found["stop_lines"].centroid.x.tolist() == pytest.approx([150], abs=0.5)
    assert found["lane_queues"]["vehicles"].tolist() == sizes
    assert found["lane_queues"]["length_m"].tolist() == pytest.approx([7, 28, 14], abs=0.5)


def test_halts_anywhere_make_no_stop_line():
    places_m = np.random.default_rng(0).uniform(20, 180, 60)
    vehicles = [queueing(n, place_m, 40.0 * n, 40.0 * n + 5) for n, place_m in enumerate(places_m)]
    assert with_lanes(tables_of(vehicles))["stop_lines"].empty


def test_the_allocation_has_each_fixs_position_and_speed():
    allocation, fixes = flown()["lane_allocation"], flight().fixes
    pd.testing.assert_frame_equal(allocation[["x", "y"]], fixes[["x", "y"]])
    assert (allocation["speed_mps"] - fixes["speed_mps"]).abs().quantile(0.99) < 0.4
