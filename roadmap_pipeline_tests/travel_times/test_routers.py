"""From a fleet's traces to the times that routers give."""

import re

import numpy as np
import pandas as pd
import pytest

import roadmap_pipeline as roadmap
from roadmap_pipeline.engine.stages import BULKY
from roadmap_pipeline.errors import OutputError
from roadmap_pipeline_tests.docs.generate import DOCS
from roadmap_pipeline_tests.matching.towns import START_S, degrees, every, trip, write_osm
from roadmap_pipeline_tests.outputs import consumers

ROAD = [(0, 0), (900, 0), (900, 600), (1800, 600)]
LENGTH_M = 2400
SPEED_MPS = {(8, "east"): 5, (8, "west"): 9, (22, "east"): 12, (22, "west"): 12}
"""By the hour in Lisbon, which is one ahead of UTC."""
ENDS = {"east": degrees([ROAD[0], ROAD[-1]]).tolist(), "west": degrees([ROAD[-1], ROAD[0]]).tolist()}


@pytest.fixture(scope="module")
def fleet():
    random, trips = np.random.default_rng(0), []
    for number, ((hour, way), speed_mps) in enumerate([*SPEED_MPS.items()] * 25):
        places = every(20, *ROAD)[:: 1 if way == "east" else -1]
        time_s = (hour - 9) * 3600 + 20 * np.arange(len(places)) / speed_mps
        trips.append(trip(number, places + random.normal(0, 2, places.shape), time_s, START_S + 30 * number))
    return pd.concat(trips).assign(vehicle_id=lambda fixes: fixes["trip_id"] % 5)


@pytest.fixture(scope="module")
def result(fleet):
    return roadmap.infer(fleet, settings={"raw_traces.time_zone": "Europe/Lisbon"})


def test_osrm_gives_the_time_of_each_hour_and_direction(result, tmp_path):
    (pbf,) = result.export(tmp_path / "map.osm.pbf")
    files = result.export(tmp_path / "speeds_{hour}.csv", "osrm")
    assert [file.name for file in files] == [f"speeds_{hour:02}.csv" for hour in range(24)]
    routes = consumers.osrm_routes_by_speeds(pbf, {files[hour]: list(ENDS.values()) for hour in (8, 22)})
    found_s = [route["time"] for of_hour in routes for route in of_hour]
    assert found_s == pytest.approx([LENGTH_M / speed_mps for speed_mps in SPEED_MPS.values()], rel=0.12)
    assert np.median(np.multiply(found_s, list(SPEED_MPS.values())) / LENGTH_M) == pytest.approx(1, abs=0.07)


def test_on_a_base_the_speeds_fit_both_its_export_and_the_base_as_it_was(fleet, tmp_path):
    """The base lacks the link between its two roads, which joins each of them between two nodes."""
    ways = {7: ([ROAD[0], (1500, 0)], {}), 8: ([(300, 600), ROAD[-1]], {})}
    straight_on = [trip(f"{way} {n}", every(20, *ways[way][0])[n:]) for way in ways for n in range(8)]
    result = roadmap.infer([fleet, pd.concat(straight_on)], base=write_osm(tmp_path / "base.osm", ways))
    (pbf,), (speeds,) = result.export(tmp_path / "map.osm.pbf"), result.export(tmp_path / "all.csv", "osrm")
    routes = consumers.osrm_routes(pbf, list(ENDS.values()), speeds)
    expected_s = [LENGTH_M * np.mean([1 / SPEED_MPS[hour, way] for hour in (8, 22)]) for way in ENDS]
    assert [route["time"] for route in routes] == pytest.approx(expected_s, rel=0.1)
    assert len(result.tables["base_joints"]) == 2
    listed = set(pd.read_csv(speeds, header=None).set_index([0, 1]).index)
    assert listed >= {(1, 2), (2, 1), (3, 4), (4, 3)}

    passes = roadmap.match(fleet.query("trip_id == 0"), result).passes
    assert passes["way_id"].iloc[[0, -1]].tolist() == [7, 8], "new traces match to the extended map"
    assert passes["part"].max() == 1


def test_valhalla_gives_the_mean_time(result, tmp_path):
    (route,) = consumers.valhalla_routes(
        *result.export(tmp_path / "map.osm.pbf"), [ENDS["east"]], fastest=True
    )
    assert route["time"] == pytest.approx(np.mean([LENGTH_M / each for each in SPEED_MPS.values()]), rel=0.07)


def test_the_graphml_has_a_time_for_each_hour_that_was_driven(result, tmp_path):
    ox = consumers.osmnx()
    hours = {f"travel_time_weekday_{hour:02}": float for hour in (8, 22)}
    graph = ox.load_graphml(*result.export(tmp_path / "map.graphml"), edge_dtypes=hours)
    start, end = ox.nearest_nodes(graph, *np.transpose(ENDS["east"]))
    route = ox.routing.route_to_gdf(graph, ox.shortest_path(graph, start, end))
    assert set(route.filter(like="travel_time")) == {"travel_time", *hours}
    assert route[list(hours)].sum().tolist() == pytest.approx([LENGTH_M / 5, LENGTH_M / 12], rel=0.07)


def test_the_name_chooses_the_files(result, tmp_path):
    assert result.export(tmp_path / "all.csv", "osrm") == [tmp_path / "all.csv"]
    assert len(result.export(tmp_path / "{days}_{hour}.csv", "osrm")) == 48
    speeds = pd.read_csv(tmp_path / "weekend_08.csv", header=None)
    assert speeds.shape[1] == 3
    assert speeds[2].between(15, 45).all()
    with pytest.raises(OutputError, match="own name"):
        result.export(tmp_path / "{days}.csv", "osrm")


def test_an_archived_version_gives_only_the_whole_day(result, tmp_path):
    archived = roadmap.Result({name: table for name, table in result.tables.items() if name not in BULKY})
    assert all("travel_time" in arc for *_, arc in archived.to_networkx().edges(data=True))
    assert archived.export(tmp_path / "all.csv", "osrm")
    with pytest.raises(OutputError, match="archived"):
        archived.export(tmp_path / "{hour}.csv", "osrm")


def test_only_an_unedited_speed_file_of_ours_is_replaced(result, tmp_path):
    for _ in range(2):
        files = result.export(tmp_path / "speeds_{hour}.csv", "osrm")
    for content, cause in [(files[5].read_text() + "7,8,0\n", "edited"), ("7,8,30\n8,9,12.5\n", "no output")]:
        files[5].write_text(content)
        with pytest.raises(OutputError, match=f"speeds_05.csv.*{cause}"):
            result.export(tmp_path / "speeds_{hour}.csv", "osrm")
        assert files[5].read_text() == content


def test_traces_without_times_give_no_speed_file(fleet, tmp_path):
    with pytest.raises(OutputError, match="no travel times"):
        roadmap.infer(fleet.drop(columns="time"), tmp_path / "speeds.csv", format="osrm")


def test_a_dataset_stores_exports_and_scores_its_travel_times(fleet, tmp_path):
    workspace = roadmap.workspace(tmp_path)
    workspace.add("fleet", fleet, settings={"exports.formats": "pbf,osrm"})
    assert workspace.run("fleet")["travel_times"] == "computed"
    assert workspace.sql("fleet", "SELECT DISTINCT hour FROM hourly_travel_times ORDER BY 1")[
        "hour"
    ].tolist() == [7, 21]
    assert (workspace.dataset("fleet").output / "map_speeds_07.csv").is_file()
    assert roadmap.load("fleet", home=tmp_path).metrics["travel_time_mape"] < 0.07

    (query,) = re.findall(r"```sql\n(.*?)```", (DOCS / "travel-times.md").read_text(), re.DOTALL)
    documented = workspace.sql("fleet", query.replace("hour = 8", "hour = 7"))["travel_time_s"]
    assert documented.sum() == pytest.approx(LENGTH_M / 5 + LENGTH_M / 9, rel=0.05)
