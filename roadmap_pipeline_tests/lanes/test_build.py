import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.ndimage import gaussian_filter1d

import roadmap_pipeline
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.lanes import allocation_scores
from roadmap_pipeline.lanes.detection.resolution import TOO_FEW, TOO_NOISY, TOO_SPARSE
from roadmap_pipeline_tests.lanes.scenes import (
    LANE_M,
    METRES,
    drone_line,
    eastbound,
    flight,
    flown,
    lane_keepers,
    moves,
    shift,
    tables_of,
    vehicle,
    with_lanes,
)


def test_a_straight_road_has_its_lanes_with_their_widths_and_borders():
    found = with_lanes(tables_of(lane_keepers()))
    lanes = found["lane_tables"]
    assert lanes["lane"].tolist() == [1, 2, 3]
    assert lanes.centroid.y.tolist() == pytest.approx([0, LANE_M, 2 * LANE_M], abs=0.2)
    assert lanes["width_m"].tolist() == pytest.approx([LANE_M] * 3, abs=0.2)
    assert lanes[["heading_deg", "speed_median_mps", "vehicles"]].round().values.tolist() == [[90, 10, 6]] * 3
    assert found["lane_borders"].centroid.y[:2].tolist() == pytest.approx([-1.7, 1.7], abs=0.2)
    assert found["edge_lanes"].loc[0, ["edge_id", "lanes_forward"]].tolist() == [1, 3]
    assert found["lane_allocation"]["lane"].notna().all()


def test_faults_of_the_map_do_not_reach_the_lanes():
    fixes = flight().fixes
    found = with_lanes(tables_of([fixes], [drone_line(90, 200, offset_m=8)]))
    assert found["lane_tables"]["lane_id"].nunique() == 7
    assert (
        allocation_scores(found["lane_allocation"], fixes.query("vehicle_type != 'Motorcycle'").dropna())[
            "allocation"
        ]
        > 0.985
    )


def test_a_lane_that_opens_renumbers_its_neighbours_which_keep_their_identity():
    leavers = [eastbound(f"out-{n}", 1 - shift(140 + 5 * n, 40)) for n in range(5)]
    found = with_lanes(tables_of([*lane_keepers((1, 2)), *leavers]))
    assert found["sections"]["lanes"].tolist() == [2, 3]
    keeper = found["lane_allocation"].query("trace_id == '1-0'")
    assert keeper["lane"].unique().tolist() == [1, 2]
    assert keeper["lane_id"].nunique() == 1
    assert moves(found) == [("right", 2, 1)] * 5


def test_the_lanes_hold_where_most_vehicles_change_at_one_place():
    changers = [eastbound(f"c{n}", 2 - shift(120 + n, 50)) for n in range(20)]
    found = with_lanes(tables_of([*lane_keepers((1, 2), each=5), *changers]))
    assert moves(found) == [("right", 2, 1)] * 20


def test_vehicles_that_all_merge_from_a_ramp_change_lanes_and_a_lane_that_shifts_is_no_change():
    merging = [eastbound(f"in-{n}", shift(90 + 2 * n, 80)) for n in range(20)]
    assert moves(with_lanes(tables_of([*lane_keepers(), *merging]))) == [("left", 1, 2)] * 20
    shifted = [eastbound(f"over-{n}", 1 - shift(150, 14)) for n in range(6)]
    assert moves(with_lanes(tables_of([*lane_keepers((2, 3)), *shifted]))) == []


def circling(name, start, radius_m, length_m=140):
    angle = start + METRES[:length_m] / 30
    return vehicle(name, radius_m * np.cos(angle), radius_m * np.sin(angle))


def test_a_roundabout_has_lanes_and_changes():
    vehicles = [circling(f"{n}-{r}", n * 0.8, r) for n in range(8) for r in (28.3, 31.7)]
    vehicles.append(circling("out", 1.2, 28.3 + LANE_M * shift(40, 30, METRES[:140])))
    ring = 30 * np.column_stack([f(np.linspace(0, 2 * np.pi, 13)) for f in (np.cos, np.sin)])
    found = with_lanes(tables_of(vehicles, [ring[:5], ring[4:9], ring[8:]]))
    assert set(found["sections"].query("resolved")["lanes"]) == {2}
    assert moves(found) == [("right", 2, 1)]


def test_a_line_that_grows_round_a_ring_stops_where_it_meets_itself():
    arc = 30 * np.column_stack([f(np.linspace(0, 1.5 * np.pi, 13)) for f in (np.cos, np.sin)])
    vehicles = [circling(f"{n}-{r}", n * 0.8, r, 260) for n in range(8) for r in (28.3, 31.7)]
    assert with_lanes(tables_of(vehicles, [arc]))["sections"].query("resolved")["lanes"].tolist() == [2]


def test_a_frontage_road_is_a_carriageway_of_its_own():
    roads = [((0, 2), (299, 2)), ((0, 19), (299, 19))]
    found = with_lanes(tables_of([*lane_keepers((1, 2)), *lane_keepers((6, 7), each=4)], roads))
    assert found["sections"]["lanes"].tolist() == [2, 2]


def test_a_lane_runs_on_past_a_parked_van():
    passing = [eastbound(f"v{n}", 1 + shift(90 + 4 * n, 25) - shift(170 + 4 * n, 25)) for n in range(6)]
    assert with_lanes(tables_of([*lane_keepers((2, 3)), *passing]))["sections"]["lanes"].tolist() == [3]


def test_centerlines_follow_lanes_that_narrow():
    width = 1.1 - 0.28 * shift(120, 60)
    vehicles = [eastbound(f"{side}-{n}", 2 + side * width) for side in (-1, 0, 1) for n in range(6)]
    right = with_lanes(tables_of(vehicles))["lane_tables"].geometry.iloc[0]
    assert right.distance(shapely.Point(110, -0.1 * LANE_M)) < 0.15


def test_stray_vehicles_side_by_side_make_no_lanes():
    assert with_lanes(tables_of(lane_keepers(each=1)))["sections"]["reason"].tolist() == [TOO_FEW]


def test_a_turn_across_other_lanes_is_no_change_and_counts_as_turning():
    arc = np.arange(0, np.pi / 2, 1 / 15)
    x = np.r_[METRES[:135], 135 + 15 * np.sin(arc), np.full(50, 150)]
    y = LANE_M + np.r_[np.zeros(135), 15 * (np.cos(arc) - 1), -15 - METRES[:50]]
    turning = [vehicle(f"turn-{n}", x, y) for n in range(6)]
    found = with_lanes(tables_of([*lane_keepers(), *turning], junctions=[(150, 3)]))
    assert moves(found) == []
    assert found["lane_tables"].query("section == 1")["right_turn_share"].tolist() == [0, 0.5, 0]


def test_queued_and_parked_vehicles_are_allocated():
    jitter = np.random.default_rng(0).normal(0, 0.05, (2, 900))
    queued = vehicle("queued", np.r_[METRES[:150], np.full(600, 150), METRES[150:]] + jitter[0], jitter[1])
    parked = vehicle("parked", 80 + jitter[0], 2 * LANE_M + jitter[1])
    found = with_lanes(tables_of([*lane_keepers(), queued, parked]))
    lanes = found["lane_allocation"].groupby("trace_id")["lane"].unique()
    assert (list(lanes["queued"]), list(lanes["parked"])) == ([1], [3])
    assert found["lane_tables"]["standing_share"].tolist() == pytest.approx([0.22, 0, 0.33], abs=0.02)
    assert moves(found) == []


def test_motorcycles_make_no_lane_and_are_marked_between_lanes():
    riders = [eastbound(f"m{n}", 1.5 + 0.1 * np.sin(METRES / 15 + n), "motorcycle") for n in range(20)]
    found = with_lanes(tables_of([*lane_keepers((1, 2)), *riders]))
    allocation = found["lane_allocation"]
    assert found["sections"]["lanes"].tolist() == [2]
    assert allocation["between_lanes"].equals(allocation["trace_id"].str.startswith("m"))
    assert found["lane_traffic"].groupby("vehicle_type")["vehicles"].sum().to_dict() == {
        "car": 12,
        "motorcycle": 20,
    }
    assert moves(found) == []


def test_fixes_dropped_or_outside_the_period_have_a_row_without_a_lane():
    tables = tables_of(lane_keepers())
    tables["period"] = pd.DataFrame({"start_s": [0.0], "end_s": [20.0]})
    tables["dropped"] = pd.DataFrame({"trace_id": ["1-0", "1-0", None], "time_s": [1.0, 1.05, 2.0]})
    allocation = with_lanes(tables)["lane_allocation"]
    assert len(allocation) == len(tables["raw_traces"]) + 1
    assert allocation["lane"].isna().equals((allocation["time_s"] > 20) | (allocation["time_s"] == 1.05))


def test_a_reference_line_limits_the_lanes_to_its_stretch_whichever_way_it_is_drawn():
    line = gpd.GeoDataFrame(geometry=[shapely.LineString([(200, -3), (100, -2)])])
    lanes = with_lanes(tables_of(lane_keepers()), line)["lane_tables"]
    assert len(lanes) == 3
    assert lanes.total_bounds[[0, 2]] == pytest.approx([100, 200], abs=5)


@pytest.mark.parametrize("line_way", [1, -1], ids=["line east", "line west"])
@pytest.mark.parametrize("edge_way", [1, -1], ids=["edge east", "edge west"])
def test_lane_counts_go_by_the_edge_whichever_way_a_reference_line_runs(edge_way, line_way):
    westbound = [vehicle(f"west-{n}", METRES[::-1], 3 * LANE_M + 0.05 * n) for n in range(6)]
    tables = tables_of([*lane_keepers(), *westbound], [[(0, 5), (299, 5)][::edge_way]])
    found = with_lanes(
        tables, gpd.GeoDataFrame(geometry=[shapely.LineString([(0, 4), (299, 4)][::line_way])])
    )
    counts = [3, 1][::edge_way]
    assert found["edge_lanes"][["lanes_forward", "lanes_backward"]].values.tolist() == [counts]
    assert found["sections"].sort_values("forward", ascending=False)["lanes"].tolist() == counts


def test_a_reference_line_far_from_the_traffic_is_refused():
    line = gpd.GeoDataFrame(geometry=[shapely.LineString([(0, 500), (100, 500)])])
    with pytest.raises(InputError, match="coordinate system"):
        with_lanes(tables_of(lane_keepers()), line)


def gps(seed, vehicles, noise_m=3.0):
    errors = gaussian_filter1d(np.random.default_rng(seed).normal(0, noise_m * 12, (vehicles, 300)), 40)
    return [eastbound(n, 1 + n % 3 + error_m / LANE_M)[::10] for n, error_m in enumerate(errors)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("vehicles", "noise_m"), [(4, 3), (12, 1.5), (80, 3)])
def test_ordinary_gps_shows_no_lanes(seed, vehicles, noise_m):
    found = with_lanes(tables_of(gps(seed, vehicles, noise_m)))
    assert found["lane_tables"].empty
    assert set(found["sections"]["reason"]) <= {TOO_NOISY, TOO_FEW}


@pytest.mark.parametrize(
    ("vehicles", "reason"),
    [
        (lane_keepers((1,), each=2), TOO_FEW),
        (gps(0, 60), TOO_NOISY),
        ([fixes[::40] for fixes in lane_keepers()], TOO_SPARSE),
        ([fixes.assign(time_s=np.nan) for fixes in lane_keepers()], TOO_SPARSE),
    ],
)
def test_without_lanes_the_sections_say_why_and_the_other_tables_keep_their_columns(vehicles, reason):
    tables = tables_of(vehicles)
    found = with_lanes(tables)
    assert found["sections"][["edge_id", "resolved", "reason"]].values.tolist() == [[1, False, reason]]
    for name in found.keys() - {*tables, "sections"}:
        assert found[name].empty
        assert found[name].dtypes.equals(flown()[name].dtypes)


def test_the_real_freeway_meets_its_targets(shared):
    folder = shared / "data/us101"
    result = roadmap_pipeline.find_lanes(folder / "traces.csv.gz", crs="EPSG:2229", labels=folder)
    scores = result.tables["evaluation_metrics"].set_index("metric")["value"]
    assert (scores[["lane_count", "lane_allocation", "lane_change_f"]] >= [0.95, 0.98, 0.96]).all()
