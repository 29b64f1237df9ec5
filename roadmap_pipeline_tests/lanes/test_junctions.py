import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import shapely

import roadmap_pipeline
from roadmap_pipeline.lanes.detection.resolution import TOO_FEW, TOO_NOISY
from roadmap_pipeline.lanes.samples import sample_traces
from roadmap_pipeline.lanes.summary import summarize_lanes
from roadmap_pipeline.outputs.export.gis import write_geopackage
from roadmap_pipeline_tests.lanes import scenes
from roadmap_pipeline_tests.lanes.scenes import (
    LANE_M,
    METRES,
    driven,
    eastbound,
    lane_keepers,
    shift,
    tables_of,
    vehicle,
    with_lanes,
)


def connections(found):
    """The lane graph, having checked that connected lines share a vertex."""
    lines = found["lane_graph"].set_index("lanelet").geometry
    pairs = found["lane_connections"][["from_lanelet", "to_lanelet"]].to_numpy().tolist()
    assert all(lines[source].coords[-1] == lines[target].coords[0] for source, target in pairs)
    return nx.DiGraph(pairs)


def counts(found):
    return found["turning_counts"].groupby(["from_arm", "to_arm", "turn"])["vehicles"].sum().to_dict()


def test_lanes_end_at_a_crossroads_and_a_path_joins_them_for_each_movement():
    found = scenes.crossroads()
    graph, onward = found["lane_graph"].set_index("lanelet"), connections(found)
    lanes, paths = (graph[graph["kind"] == kind] for kind in ("lane", "path"))
    assert len(lanes) == 16
    assert lanes.distance(shapely.Point(0, 0)).between(10, 22).all()
    assert paths["turn"].value_counts().to_dict() == {"straight": 8, "left": 4, "right": 4}
    for path, turn in paths["turn"].items():
        (source,), (target,) = onward.predecessors(path), onward.successors(path)
        assert (
            graph["lane"][source]
            == graph["lane"][target]
            == {"right": 1, "left": 2}.get(turn, graph["lane"][source])
        )
        assert (graph["lane_id"][source] == graph["lane_id"][target]) == (turn == "straight")
    assert (lanes["left_neighbour"].dropna() == lanes.index[lanes["lane"] == 2]).all()
    assert found["lane_allocation"]["lanelet"].notna().all()
    assert found["lane_changes"].empty


@pytest.mark.parametrize("mirrored", [False, True], ids=["right-hand", "left-hand"])
def test_every_vehicle_has_its_movement(mirrored):
    found = scenes.crossroads(mirrored)
    movements = found["vehicle_movements"].set_index("trace_id")
    turns = ["left", "straight", "right"] if mirrored else ["right", "straight", "left"]
    assert movements["turn"].to_dict() == {
        name: turns[int(name[2]) - 1] for name in found["traces"]["trace_id"]
    }
    assert counts(found)["N", "S", "straight"] == counts(found)["N", "W", "right"] == 6


@pytest.mark.parametrize(
    "layout",
    [
        {"angles_deg": (0, 90, 180), "seed": 1},
        {"angles_deg": (0, 70, 140, 215, 290), "seed": 2},
        {"each": 2, "seed": 3},
        {"cutting_m": (2, 7), "seed": 4},
    ],
    ids=["three arms", "five arms", "thin traffic", "corners cut"],
)
def test_any_junction_is_driven_as_its_traffic_drove_it(layout):
    vehicles = scenes.junction(**layout)
    found = with_lanes(tables_of(vehicles))
    onward, arms = connections(found), len(layout.get("angles_deg", "NESW"))
    ends = found["lane_allocation"].groupby("trace_id")["lanelet"].agg(["first", "last"])
    assert np.mean([nx.has_path(onward, *pair) for pair in ends.to_numpy()]) == 1
    assert len(found["turning_counts"]) == arms * (arms - 1)
    assert found["turning_counts"]["vehicles"].sum() == len(vehicles)


def test_a_roundabout_is_a_ring_with_entries_and_exits():
    found = scenes.ring()
    graph = found["lane_graph"].set_index("lanelet")
    ring = graph[graph["roundabout"]]
    assert [set(cycle) for cycle in nx.simple_cycles(connections(found))] == [set(ring.index)]
    assert np.hypot(*shapely.get_coordinates(ring.geometry).T) == pytest.approx(14, abs=0.7)
    assert (graph["kind"] == "path").sum() == 6
    assert sorted(counts(found).values()) == [4] * 6
    assert counts(found)["N", "SW", "right"] == counts(found)["N", "SE", "left"] == 4


def test_a_block_that_traffic_circles_is_no_roundabout():
    rng, corners = np.random.default_rng(0), [(0, 0), (60, 0), (60, 60), (0, 60)] * 3
    found = with_lanes(tables_of([driven(n, corners[n % 4 : n % 4 + 6], rng) for n in range(8)]))
    assert not found["lane_graph"]["roundabout"].any()
    assert found["turning_counts"].empty


def test_a_slip_lane_forks_from_a_lane_that_goes_on():
    rng = np.random.default_rng(0)
    leaving = [driven(f"off-{n}", [(0, 0), (150, 0), (280, -45)], rng, 6) for n in range(6)]
    found = with_lanes(tables_of([*lane_keepers((1, 2)), *leaving]))
    ends = found["lane_allocation"].groupby("trace_id")["lanelet"].agg(["first", "last"])
    assert all(nx.has_path(connections(found), *pair) for pair in ends.to_numpy())
    assert sorted(found["turning_counts"]["vehicles"]) == [6, 12]


def test_a_lane_that_opens_or_ends_is_connected_to_its_neighbour():
    visitors = [eastbound(f"v{n}", 1 - shift(70 + 4 * n, 30) + shift(190 + 4 * n, 30)) for n in range(6)]
    found = with_lanes(tables_of([*lane_keepers((1, 2)), *visitors]))
    assert found["sections"]["lanes"].tolist() == [2, 3, 2]
    assert nx.shortest_path(connections(found).subgraph([1, 3, 6]), 1, 6) == [1, 3, 6]


def test_a_lane_change_within_a_junction_is_reported():
    corners = [scenes.arm_point(*place) for place in ((0, 70, 1), (0, 10, 1), (180, 10, -2), (180, 70, -2))]
    found = with_lanes(tables_of([*scenes.junction(), driven("over", corners, np.random.default_rng(0))]))
    assert scenes.moves(found) == [("right", 2, 1)]


def test_a_stretch_that_fans_out_costs_only_its_own_lanes_and_the_summary_says_where():
    rng = np.random.default_rng(0)
    lanes = [1 + n % 2 + rng.uniform(-1.2, 1.2) * shift(170, 20) for n in range(60)]
    stray = vehicle("stray", METRES, np.full(300, 80.0))
    found = with_lanes(tables_of([*(eastbound(n, lane) for n, lane in enumerate(lanes)), stray]))
    fixes = found["lane_allocation"].query("trace_id != 'stray'")
    assert fixes.loc[fixes["x"] < 140, "lane"].notna().all()
    summary = summarize_lanes(found)
    assert summary["coverage"] == pytest.approx(found["lane_allocation"]["lanelet"].notna().mean())
    assert all(place["reason"] == TOO_NOISY and place["x"] > 140 for place in summary["uncovered"])
    assert set(found["lane_coverage"].query("y > 50")["reason"]) == {TOO_FEW}


def test_a_quiet_road_has_lanes_once_a_busy_one_has_shown_the_positions_to_be_precise():
    quiet = lane_keepers((20, 21), each=2)
    assert with_lanes(tables_of(quiet))["lane_tables"].empty
    assert with_lanes(tables_of([*lane_keepers(), *quiet]))["lane_allocation"]["lane"].notna().all()


def test_jitter_in_a_queue_is_not_taken_for_turning():
    rng, x = np.random.default_rng(0), np.r_[METRES[:150], np.full(400, 150), METRES[150:]]
    found = with_lanes(tables_of([vehicle(n, *rng.normal([x, 0 * x], 0.3)) for n in range(8)]))
    assert found["lane_graph"]["kind"].tolist() == ["lane"]


def test_a_receiver_that_is_parked_for_hours_adds_no_distance():
    parked = vehicle("parked", *np.random.default_rng(0).normal([[150], [12]], 3, (2, 20_000)), interval_s=1)
    raw = tables_of([parked])["raw_traces"].assign(stopped=True)
    samples = sample_traces(raw, np.arange(len(raw)), np.array([True]))
    assert len(samples) < 20


def test_in_a_clip_of_seconds_a_standing_queue_shows_its_lane_and_parked_cars_show_none():
    def standing(lane, fixes):
        return [vehicle(f"s{lane}-{n}", np.full(fixes, 100 + 7.0 * n), (lane - 1) * LANE_M) for n in range(9)]

    fragments = [
        own[start : start + 60]
        for own, start in zip(lane_keepers((1, 2), 12), list(range(0, 240, 20)) * 2, strict=True)
    ]
    found = with_lanes(tables_of([*fragments, *standing(3, 50), *standing(0, 2000)]))
    with_lane = found["lane_allocation"]["lane"].notna()
    assert with_lane.equals(~found["lane_allocation"]["trace_id"].str.startswith("s0"))


def test_pedestrians_and_cyclists_shape_nothing():
    rng = np.random.default_rng(0)
    walkers = [
        driven(f"w{n}", [(100, -6), (150, -6), (150, 30)], rng).assign(
            vehicle_type=("pedestrian", "bicycle")[n % 2]
        )
        for n in range(20)
    ]
    assert with_lanes(tables_of([*lane_keepers(), *walkers]))["lane_graph"]["kind"].tolist() == ["lane"] * 3


@pytest.mark.parametrize(
    ("name", "lane_f"), [("crossroads", 0.97), ("roundabout", 0.97), ("lankershim", 0.95)]
)
def test_the_benchmark_junctions_meet_their_targets(shared, tmp_path, name, lane_f):
    dataset = shared / "data" / name
    tables = roadmap_pipeline.find_lanes(dataset / "traces.csv.gz", crs="local").tables
    write_geopackage({"lane_graph": tables["lane_graph"]}, tmp_path / "lanes.gpkg")
    scorer = [
        sys.executable,
        shared / "yardstick/score_lane_graph.py",
        tmp_path / "lanes.gpkg",
        dataset,
        "--json",
    ]
    scores = json.loads(subprocess.check_output(scorer))
    assert (
        scores["lane_f"] >= lane_f and scores.get("movement_f", 1) >= 0.95 and scores["length_ratio"] <= 1.3
    )
