"""What the map's tables say, against what the simulator drove."""

import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.simulation.roads import Road, town_of
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.mapping.maps import edge_at, map_of, together, trip_along

WEST, MIDDLE, EAST, NORTH = (-500, 0), (0, 0), (500, 0), (0, 500)


@pytest.fixture(scope="module")
def tee():
    town = town_of([[WEST, MIDDLE, EAST], Road([MIDDLE, NORTH], oneway=True)], slope=(0, 0.05))
    between = [(WEST, EAST), (WEST, EAST), (EAST, WEST), (WEST, NORTH)]
    return map_of(drive(town, trips=80, interval_s=2, vehicles=10, between=between, days=5))


@pytest.fixture(scope="module")
def town_fixes():
    return drive(make_town(5), trips=200)


def test_passes_are_counted_by_direction_and_edges_follow_the_busier(tee):
    west, north = edge_at(tee, -250, 0), edge_at(tee, 0, 250)
    assert (west["passes_forward"], west["passes_backward"], west["oneway"]) == (60, 20, False)
    assert (north["passes_forward"], north["passes_backward"], north["oneway"]) == (20, 0, True)
    assert west.geometry.coords[0][0] < -450
    assert (west["traces"], west["vehicles"]) == (80, 10)


def test_speed_grade_spread_and_dates(tee):
    north = edge_at(tee, 0, 250)
    assert 8 < north["speed_median_mps"] < north["speed_p85_mps"] < 13
    assert north["grade"] == pytest.approx(0.05, abs=0.01)
    assert north["spread_m"] == pytest.approx(3, abs=1)
    assert (
        pd.Timestamp("2025-03-03", tz="UTC")
        <= north["first_seen"]
        < north["last_seen"]
        < pd.Timestamp("2025-03-09", tz="UTC")
    )


def test_turns_are_counted(tee):
    west, east, north = (edge_at(tee, *place)["edge_id"] for place in ((-250, 0), (250, 0), (0, 250)))
    counts = tee.turns.set_index(["from_edge", "to_edge"])["passes"].to_dict()
    assert counts == {(west, east): 40, (east, west): 20, (west, north): 20}


def test_stored_matches_put_each_fix_back_in_its_place(tee):
    matches, fixes = tee.tables["matches"], tee.tables["split_traces"]
    assert matches["edge_id"].notna().mean() > 0.99
    matches = matches.dropna(subset="edge_id")
    lines = tee.edges.set_index("edge_id").geometry[matches["edge_id"]].to_numpy()
    feet = shapely.line_interpolate_point(lines, matches["along_m"].to_numpy())
    away_m = shapely.distance(feet, shapely.points(fixes.loc[matches.index, ["x", "y"]]))
    assert away_m == pytest.approx(matches["offset_m"].abs().to_numpy(), abs=0.01)


def test_edges_end_exactly_on_their_nodes(town_fixes):
    road_map = map_of(town_fixes)
    places = road_map.nodes.set_index("node_id").geometry
    for column, vertex in (("from_node", 0), ("to_node", -1)):
        ends = shapely.get_point(road_map.edges.geometry.to_numpy(), vertex)
        assert shapely.equals_exact(ends, places[road_map.edges[column]].to_numpy()).all()
    assert road_map.edges["edge_id"].is_unique and places.index.is_unique


def test_edges_that_new_data_leaves_alone_keep_their_ids(town_fixes):
    before = map_of(town_fixes).edges
    x, y = town_fixes.loc[town_fixes["x"].idxmin(), ["x", "y"]]
    spur = [trip_along([(x, y), (x - 600, y)], seed=seed) for seed in range(3)]
    after = map_of(together(town_fixes, *spur)).edges
    moved_m = shapely.hausdorff_distance(before.geometry.to_numpy()[:, None], after.geometry.to_numpy()).min(
        1
    )
    kept = before["edge_id"].isin(after["edge_id"])
    assert after.length.sum() > before.length.sum() + 500
    assert kept[moved_m < 0.1].all()
    assert kept.mean() > 0.9


def test_the_number_of_threads_changes_nothing(town_fixes, monkeypatch):
    usual = map_of(town_fixes).edges
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    pd.testing.assert_frame_equal(map_of(town_fixes).edges, usual, check_exact=True)


def test_vehicle_counts_and_dates_are_null_where_the_input_has_none(shared):
    from roadmap_pipeline import infer

    edges = infer([shared / "data/athens_small/traces.zip"], crs="EPSG:2100").edges
    assert edges[["vehicles", "first_seen", "grade"]].isna().all(axis=None)
    assert np.isfinite(edges["speed_median_mps"]).mean() > 0.9
