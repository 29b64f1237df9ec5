from xml.etree import ElementTree

import numpy as np
import osmium
import pytest
import shapely

from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs import consumers


def exported(tables, path, **settings):
    return ElementTree.parse(*export_map(tables, path, settings=ExportSettings(**settings))).getroot()


def tags_of(element):
    return {tag.get("k"): tag.get("v") for tag in element.iter("tag")}


def tags_by_edge(root):
    return {int(tags["roadmap:edge_id"]): tags for tags in map(tags_of, root.iter("way"))}


def oneways(root):
    return {edge for edge, tags in tags_by_edge(root).items() if tags.get("oneway") == "yes"}


def test_routers_get_sorted_positive_ids_that_can_never_be_uploaded(tiny, tmp_path):
    root = exported(tiny, tmp_path / "m.osm", turn_restrictions=True)
    order = [(["node", "way", "relation"].index(child.tag), int(child.get("id"))) for child in root]
    assert order == sorted(set(order))
    assert min(number for _, number in order) == 1
    assert {child.get("version") for child in root} == {"1"}
    assert root.get("upload") == "never"


def test_the_pbf_holds_what_the_xml_does(tiny, tmp_path):
    def objects(name):
        return [
            (item.type_str(), item.id, dict(item.tags))
            for item in osmium.FileProcessor(*export_map(tiny, name))
        ]

    assert objects(tmp_path / "m.osm.pbf") == objects(tmp_path / "m.osm")


def test_routers_get_only_the_directions_seen_unless_asked(tiny, tmp_path):
    assert oneways(exported(tiny, tmp_path / "m.osm")) == {13, 15, 16, 17}
    assert oneways(exported(tiny, tmp_path / "m.osm", open_unsure_oneways=True)) == {13, 16, 17}


def test_the_editor_gets_new_objects_and_only_sure_oneways(tiny, tmp_path):
    root = exported(tiny, tmp_path / "m.josm.osm", turn_restrictions=True)
    assert root.get("upload") == "false"
    assert all(int(child.get("id")) < 0 and child.get("version") is None for child in root)
    assert all(int(item.get("ref")) < 0 for item in root.iterfind(".//*[@ref]"))
    assert oneways(root) == {13, 16, 17}


def test_lanes_count_both_directions_and_speed_is_no_limit(tiny, tmp_path):
    tags = tags_by_edge(exported(tiny, tmp_path / "m.osm"))
    assert [tags[11][key] for key in ("lanes", "lanes:forward", "lanes:backward")] == ["3", "2", "1"]
    assert tags[13]["lanes"] == "3"
    assert not any(key.startswith("lanes") for key in tags[12])
    assert tags[11]["maxspeed:practical"] == "36"
    assert "maxspeed" not in tags[11]
    assert "maxspeed:practical" not in tags[14]


def test_a_long_edge_becomes_a_chain_of_ways_within_the_limit(tiny, tmp_path):
    edges = tiny["inferred_map"]
    edges.loc[0, "geometry"] = shapely.segmentize(edges.geometry[0], 200 / 4500)
    ways = [
        way
        for way in exported(tiny, tmp_path / "m.osm").iter("way")
        if tags_of(way)["roadmap:edge_id"] == "11"
    ]
    nodes = [[node.get("ref") for node in way.iter("nd")] for way in ways]
    assert len(nodes) == 3
    assert max(map(len, nodes)) <= 2000
    assert [way[-1] for way in nodes[:-1]] == [way[0] for way in nodes[1:]]


def test_turns_are_banned_only_on_request_and_with_heavy_traffic(tiny, tmp_path):
    assert exported(tiny, tmp_path / "m.osm").find("relation") is None
    root = exported(tiny, tmp_path / "m.osm", turn_restrictions=True)
    edge_of = {way.get("id"): int(tags_of(way)["roadmap:edge_id"]) for way in root.iter("way")}
    nodes_of = {way.get("id"): {node.get("ref") for node in way.iter("nd")} for way in root.iter("way")}
    banned = {}
    for relation in root.iter("relation"):
        start, via, end = (
            relation.find(f"member[@role='{role}']").get("ref") for role in ("from", "via", "to")
        )
        assert via in nodes_of[start] & nodes_of[end]
        banned[edge_of[start], edge_of[end]] = tags_of(relation)["restriction"]
    assert banned[12, 13] == "no_right_turn"
    assert not any({14, 17} & set(turn) for turn in banned)


@pytest.mark.parametrize(
    ("settings", "against_m", "turning_m"),
    [({}, 700, 150), ({"open_unsure_oneways": True}, 100, 150), ({"turn_restrictions": True}, 700, 442)],
)
def test_valhalla_obeys_directions_bans_and_speeds(tiny, tmp_path, settings, against_m, turning_m):
    lines = tiny["inferred_map"].set_index("edge_id").geometry

    def place(edge, along_m):
        return shapely.get_coordinates(lines[[edge]].interpolate(along_m).to_crs(4326))[0].tolist()

    (pbf,) = export_map(tiny, tmp_path / "m.pbf", settings=ExportSettings(**settings))
    trips = [
        [place(15, 350), place(15, 250)],
        [place(12, 151), place(13, 100)],
        [place(11, 20), place(11, 180)],
    ]
    against, turning, straight = consumers.valhalla_routes(pbf, trips)
    lengths_m = 1000 * np.array([against["length"], turning["length"]])
    assert lengths_m == pytest.approx([against_m, turning_m], abs=5)
    assert straight["time"] == pytest.approx(16, rel=0.2)
