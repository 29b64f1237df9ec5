import numpy as np
import pyproj
import pytest

from roadmap_pipeline import infer
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.lanes.scenes import lane_keepers, tables_of
from roadmap_pipeline_tests.outputs import consumers
from roadmap_pipeline_tests.outputs.tiny_map import tiny_map


def built(tables, folder, **settings):
    export_map(tables, folder / "m.netccfg", settings=ExportSettings(**settings))
    return consumers.netconvert(folder / "m.netccfg")


def connections(network):
    return {(link.get("from"), link.get("to")) for link in network.iter("connection")}


@pytest.mark.parametrize(("name", "format"), [("a b.netccfg", None), ("a b.EDG.xml", None), ("a b", "sumo")])
def test_any_of_its_names_gives_the_four_files(tiny, tmp_path, name, format):
    written = export_map(tiny, tmp_path / name, format)
    assert [path.name for path in written] == ["a b.con.xml", "a b.edg.xml", "a b.netccfg", "a b.nod.xml"]
    assert consumers.netconvert(written[2]).find("edge[@id='11']") is not None


def test_lanes_and_speeds_arrive_by_direction(tiny, tmp_path):
    network = built(tiny, tmp_path)
    lanes = {edge: network.findall(f"edge[@id='{edge}']/lane") for edge in ("11", "-11", "13", "-13", "14")}
    assert [len(found) for found in lanes.values()] == [2, 1, 3, 0, 1]
    assert float(lanes["11"][0].get("speed")) == 12.5
    assert network.find("edge[@id='13']").get("spreadType") == "center"


def test_a_turn_that_nobody_made_stays_open_unless_banned_on_request(tiny, tmp_path):
    open_turns = connections(built(tiny, tmp_path))
    assert {("12", "13"), ("-14", "12"), ("12", "16#0"), ("16#0", "16#1"), ("14", "-14")} <= open_turns
    assert ("11", "-11") not in open_turns
    restricted = connections(built(tiny, tmp_path, turn_restrictions=True))
    assert ("12", "13") not in restricted
    assert {("12", "16#0"), ("-14", "12")} <= restricted


@pytest.mark.parametrize("crs", ["EPSG:32616", "EPSG:2100", "EPSG:27700"])
def test_the_network_keeps_its_place_on_earth_on_any_datum(tmp_path, crs):
    tiny = tiny_map(crs)
    if crs == "EPSG:27700":
        for name in ("inferred_map", "nodes"):
            tiny[name].geometry = tiny[name].translate(yoff=-4_400_000)
    network = built(tiny, tmp_path)
    location, junction = network.find("location"), network.find("junction[@id='3']")
    xy = np.array([junction.get("x"), junction.get("y")], float)
    xy -= np.array(location.get("netOffset").split(","), float)
    node = tiny["nodes"].set_index("node_id").to_crs(4326).geometry[3]
    assert pyproj.Proj(location.get("projParameter"))(*xy, inverse=True) == pytest.approx(
        (node.x, node.y), abs=1e-6
    )


def test_infer_writes_the_lanes_that_the_traces_show(tmp_path):
    tables = tables_of(lane_keepers())
    tables["raw_traces"].rename(columns={"trace": "trace_id"})[["trace_id", "time_s", "x", "y"]].to_csv(
        tmp_path / "drone.csv", index=False
    )
    infer(tmp_path / "drone.csv", tmp_path / "m.netccfg", crs="local")
    assert 'numLanes="3"' in (tmp_path / "m.edg.xml").read_text()


def test_plain_metres_build_too(tmp_path):
    assert built(tiny_map(crs=None), tmp_path).find("location").get("projParameter") == "!"
