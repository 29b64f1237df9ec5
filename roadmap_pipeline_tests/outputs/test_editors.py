"""Findings for JOSM and for MapRoulette."""

import json
from xml.etree import ElementTree

import osmium
import pytest
import shapely

from roadmap_pipeline.compute.authorship import Authorship, authorship_of
from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.findings import export_findings
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.pages import place_of
from roadmap_pipeline_tests.outputs.test_osm_files import tags_of
from roadmap_pipeline_tests.outputs.tiny_map import EDGES, ORIGIN, node_ids, tiny_map, with_findings

NAME = 'Rua <b> & "Sons"'


@pytest.fixture
def reference(tmp_path):
    """The tiny map without the road home. Way 13 also has a node that the extract lacks."""
    ways = {edge: node_ids(edge) for edge in EDGES if edge != 14}
    places = {
        node: xy for edge, nodes in ways.items() for node, xy in zip(nodes, EDGES[edge][2], strict=True)
    }
    ways[13].append(9999)
    with osmium.SimpleWriter(tmp_path / "town.osm.pbf") as writer:
        for node, xy in sorted(places.items()):
            tags = {"highway": "traffic_signals"} if node == 2 else {}
            writer.add_node(osmium.osm.mutable.Node(id=node, version=4, location=place_of(*xy), tags=tags))
        for way, nodes in ways.items():
            tags = {"highway": "residential", "name": NAME, "oneway": "yes", "note": "old"}
            writer.add_way(osmium.osm.mutable.Way(id=way, version=7, nodes=nodes, tags=tags))
    return tmp_path / "town.osm.pbf"


def edits_of(tables, folder, reference, **settings):
    path = export_findings(tables, folder / "edits.osm", ExportSettings(**settings), reference=reference)
    assert authorship_of(path) is Authorship.OURS
    root = ElementTree.parse(path).getroot()
    assert root.get("upload") == "false"
    return {(item.tag, int(item.get("id"))): item for item in root}


def nodes_of(way):
    return [int(node.get("ref")) for node in way.iter("nd")]


def new(objects, kind):
    (item,) = [item for (tag, number), item in objects.items() if tag == kind and number < 0]
    return item


def test_josm_gets_only_the_edits_and_what_they_are_made_of(tiny, tmp_path, reference):
    objects = edits_of(with_findings(tiny), tmp_path, reference)
    edited = {key for key, item in objects.items() if item.get("action") == "modify"}
    assert {key for key in edited if key[1] > 0} == {("way", 13)}
    assert {number for kind, number in objects if kind == "way" and number > 0} == {11, 13, 17}

    way = objects["way", 13]
    assert (way.get("version"), nodes_of(way)) == ("7", [*node_ids(13), 9999])
    assert tags_of(way) == {"highway": "residential", "name": NAME, "oneway": "no"}
    start, end = nodes_of(new(objects, "way"))
    assert (start, objects["node", 2].get("version"), tags_of(objects["node", 2])) == (
        2,
        "4",
        {"highway": "traffic_signals"},
    )
    assert [float(objects["node", end].get(axis)) for axis in ("lon", "lat")] == pytest.approx(
        place_of(200, 300), abs=1e-7
    )
    assert [member.get("ref") for member in new(objects, "relation").iter("member")] == ["11", "2", "17"]


def test_a_road_that_meets_a_way_far_from_its_nodes_gets_a_node_in_that_way(tiny, tmp_path, reference):
    tables = with_findings(tiny)
    tables["changes"].loc[1, "geometry"] = shapely.LineString([ORIGIN + xy for xy in ((120, 4), (120, 300))])
    objects = edits_of(tables, tmp_path, reference)
    junction = nodes_of(new(objects, "way"))[0]
    assert (nodes_of(objects["way", 11]), objects["way", 11].get("action")) == ([1, junction, 2], "modify")
    assert float(objects["node", junction].get("lat")) == pytest.approx(place_of(120, 0)[1], abs=2e-7)


def test_without_an_osm_reference_only_new_roads_are_written(tiny, tmp_path, caplog):
    caplog.set_level("INFO")
    assert all(number < 0 for _, number in edits_of(with_findings(tiny), tmp_path, None))
    assert "no edit for 2 findings" in caplog.text


def test_privacy_holds_for_edits(tiny, tmp_path, reference):
    assert all(number > 0 for _, number in edits_of(with_findings(tiny), tmp_path, reference, min_vehicles=2))


def test_maproulette_gets_a_task_on_each_line(tiny, tmp_path):
    path = export_findings(with_findings(tiny, name="a\nb\x1e"), tmp_path / "tasks.geojsonl")
    lines = path.read_bytes().splitlines()
    assert {line[:1] for line in lines} == {b"\x1e"}
    features = [json.loads(line[1:])["features"][0] for line in lines]
    assert [(each["id"], each["properties"]["@id"]) for each in features] == [
        ("f-busy", "way/13"),
        ("f-home", "way/11"),
        ("f-ban", "way/11"),
    ]
    assert features[1]["geometry"]["coordinates"][-1] == pytest.approx(place_of(200, 300), abs=1e-7)
    assert authorship_of(path) is Authorship.OURS


@pytest.mark.parametrize("name", ["e.osm", "e.geojsonl"])
def test_no_findings_give_an_empty_file_and_plain_metres_a_refusal(tiny, tmp_path, reference, name):
    tables = with_findings(tiny)
    path = export_findings(tables | {"changes": tables["changes"][:0]}, tmp_path / name, reference=reference)
    assert "id" not in path.read_text()
    with pytest.raises(OutputError, match="--crs local"):
        export_findings(with_findings(tiny_map(crs=None)), tmp_path / name)
