import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import roadmap_pipeline as roadmap
from roadmap_pipeline.cli import main
from roadmap_pipeline.errors import InputError, OutputError
from roadmap_pipeline.matching import tables
from roadmap_pipeline_tests.benchmarks.yardstick import scorer_named
from roadmap_pipeline_tests.matching.towns import CORNER, START_S, every, trip, write_osm

WAYS = {
    11: ([(0, 0), (300, 0), (600, 0)], {"name": "Rua Direita"}),
    12: ([(600, 400), (620, 200), (600, 0)], {"oneway": "-1"}),
    13: ([(600, 400), (1200, 400)], {}),
    14: ([(300, 0), (300, -300)], {}),
}
ACROSS = [(50, 0), (600, 0), (620, 200), (600, 400), (1150, 400)]


@pytest.fixture
def town(tmp_path):
    return write_osm(tmp_path / "town.osm", WAYS, [("no_right_turn", 11, (300, 0), 14)])


def seconds(times):
    return (times.dt.as_unit("ms").astype("int64") / 1000 - START_S).tolist()


def test_a_trip_gets_its_route_its_passes_with_their_times_and_a_place_for_every_fix(town):
    places = [(50, 4), (250, -3), (500, 2), (800, 405), (1100, 400)]
    found = roadmap.match(trip("a", places, [0, 20, 45, 115.2, 145.2]), town)
    passes = found.passes
    assert passes["way_id"].tolist() == [11, 11, 12, 13]
    assert passes["forward"].tolist() == [True, True, False, True], "as the source draws each way"
    assert passes[["from_node", "to_node"]].to_numpy().tolist() == [[1, 2], [2, 3], [3, 4], [4, 6]]
    assert seconds(passes["entry_time"]) == pytest.approx([0, 25, 55, 95.2], abs=0.05)
    assert seconds(passes["exit_time"]) == pytest.approx([25, 55, 95.2, 145.2], abs=0.05)
    assert found.matches["way_id"].tolist() == [11, 11, 11, 13, 13]
    assert found.matches["distance_m"].tolist() == pytest.approx([4, 3, 2, 5, 0], abs=0.05)
    (route,) = found.routes.itertuples()
    expected = [(50, 0), (300, 0), *ACROSS[1:4], (1100, 400)]
    assert shapely.get_coordinates(route.geometry) - CORNER == pytest.approx(np.array(expected), abs=0.05)
    assert (route.trace_id, route.wrong_way_m, route.banned_turns) == ("a", 0, 0)


def test_a_wait_belongs_to_the_pass_in_which_it_falls(town):
    places = [*every(10, (0, 0), (280, 0)), *[(280, 0)] * 100, *every(10, (290, 0), (600, 0))]
    found = roadmap.match(trip("a", places, np.arange(len(places))), town)
    assert len(found.matches) == len(places)
    assert seconds(found.passes["exit_time"]) == pytest.approx([129, 158], abs=0.1)


def test_it_says_where_a_trip_leaves_the_map_and_goes_against_it(town):
    trips = {
        "wrong way": ACROSS[::-1],
        "banned": [(0, 0), (300, 0), (300, -300)],
        "short cut": [(0, 0), (200, 0), (200, 400), (1150, 400)],
    }
    found = roadmap.match(pd.concat(trip(name, every(20, *line)) for name, line in trips.items()), town)
    routes, passes = found.routes.set_index("trace_id"), found.passes
    assert routes.loc["wrong way", "wrong_way_m"] == pytest.approx(402, abs=1)
    assert passes.loc[passes["wrong_way"], "way_id"].tolist() == [12]
    assert passes.dropna(subset="restriction_id")[["trace_id", "way_id"]].to_numpy().tolist() == [
        ["banned", 14]
    ]
    assert routes.loc["short cut", "part"].tolist() == [1, 2]
    off = found.matches[found.matches["status"] == "off_map"]
    assert set(off["trace_id"]) == {"short cut"}
    assert 34 <= len(off) <= 40
    assert off[["way_id", "part", "confidence"]].isna().all(axis=None)


def test_the_parts_of_a_trace_that_cleaning_has_cut_are_numbered_in_turn(town):
    places = every(50, *ACROSS)
    time_s = 5 * np.arange(len(places)) + 7200 * (np.arange(len(places)) > 10)
    routes = roadmap.match(trip("a", places, time_s), town).routes
    assert routes.sort_values("start_time")[["trace_id", "part"]].to_numpy().tolist() == [["a", 1], ["a", 2]]


def test_confidence_falls_where_fixes_are_far_from_the_road(town):
    places = every(100, *ACROSS)
    routes = roadmap.match(pd.concat([trip("near", places), trip("far", places + 18)]), town).routes
    near, far = routes.set_index("trace_id").loc[["near", "far"], "confidence"]
    assert 1 >= near > far > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_the_tables_agree_for_any_noise_and_whatever_the_batches(town, seed, monkeypatch):
    random = np.random.default_rng(seed)
    lines = [every(step_m, *ACROSS[::way]) for step_m in (3, 30, 200) for way in (1, -1)]
    noisy = [line + random.normal(0, 2 + 2 * seed, line.shape) for line in lines]
    trips = pd.concat(trip(str(number), places) for number, places in enumerate(noisy))
    found = roadmap.match(trips, town)
    routes, passes = found.routes.set_index(["trace_id", "part"]), found.passes.groupby(["trace_id", "part"])
    assert routes.length.to_numpy() == pytest.approx(routes["length_m"].to_numpy(), abs=0.2)
    assert (passes["length_m"].sum() - routes["length_m"]).abs().max() < 0.2
    assert routes["length_m"].between(1380, 1530).all()
    assert (found.passes["exit_time"] >= found.passes["entry_time"]).all()
    placed = found.matches.join(routes.geometry.rename("route"), on=["trace_id", "part"], how="inner")
    assert shapely.distance(placed["route"].array, placed.geometry.array).max() < 0.1

    monkeypatch.setattr(tables, "BATCH_FIXES", 20)
    for name, table in roadmap.match(trips, town).tables.items():
        pd.testing.assert_frame_equal(
            pd.DataFrame(table).iloc[:, :5], pd.DataFrame(found.tables[name]).iloc[:, :5]
        )


def test_untimed_traces_match_to_lines_in_plain_metres_with_ids_of_text(tmp_path):
    lines = gpd.GeoDataFrame({"id": ["main street"]}, geometry=[shapely.LineString([(0, 0), (900, 0)])])
    fixes = pd.DataFrame({"x": np.arange(100, 800, 50.0), "y": 2.0})
    found = roadmap.match(fixes, lines, tmp_path / "out.gpkg", crs="local")
    assert found.passes[["way_id", "length_m"]].to_numpy().tolist() == [["main street", 650]]
    assert found.passes[["entry_time_s", "from_node"]].isna().all(axis=None)


def test_traces_that_touch_no_road_are_all_off_the_map(town, tmp_path):
    found = roadmap.match(trip("a", every(30, (0, 500), (400, 900))), town, tmp_path / "out.gpkg")
    assert set(found.matches["status"]) == {"off_map"}
    assert found.routes.empty
    assert found.passes.empty
    with pytest.raises(InputError, match="no road within"):
        roadmap.match(trip("a", every(30, (0, 9000), (400, 9000))), town)


def test_the_command_writes_three_layers_and_replaces_only_its_own_file(town, tmp_path, capsys):
    traces, output = tmp_path / "trips.csv", tmp_path / "out.gpkg"
    trip("a", every(50, *ACROSS)).to_csv(traces, index=False)
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main(["match", str(traces), "--map", str(town), "-o", str(output), "--json"])
        assert json.loads(capsys.readouterr().out)["routes_km"] == pytest.approx(1.5, abs=0.01)
    assert sorted(pyogrio.list_layers(output)[:, 0]) == ["matches", "passes", "routes"]
    assert pyogrio.read_dataframe(output, layer="passes")["name"][0] == "Rua Direita"
    for path in (traces, town):
        with pytest.raises(OutputError):
            roadmap.match(traces, town, path, overwrite=True)


def test_new_traces_match_to_a_datasets_published_map(tmp_path, monkeypatch):
    random, line = np.random.default_rng(0), every(25, *ACROSS)
    workspace = roadmap.workspace(tmp_path)
    workspace.add("town", pd.concat(trip(n, line + random.normal(0, 2, line.shape)) for n in range(8)))
    workspace.run("town")
    trip("back", line[::-4]).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setenv("ROADMAP_HOME", str(tmp_path))
    with pytest.raises(SystemExit, match="0"):
        main(["match", str(tmp_path / "new.csv"), "--map", "town", "-o", str(tmp_path / "out.gpkg")])
    passes = pyogrio.read_dataframe(tmp_path / "out.gpkg", layer="passes")
    assert set(passes["way_id"]) == set(roadmap.load("town").edges["edge_id"])
    assert passes["length_m"].sum() == pytest.approx(1490, abs=40)
    assert not passes["wrong_way"].any(), "nobody was seen that way, but the road is not surely one-way"


def test_portos_routes_are_found_from_a_fix_a_minute(shared, tmp_path):
    porto = shared / "data" / "porto"
    roadmap.match(porto / "every_60s.csv.gz", porto / "map.osm.pbf", tmp_path / "routes.parquet")
    assert scorer_named("score_routes")(tmp_path / "routes.parquet", porto)["mismatch"] <= 0.03
