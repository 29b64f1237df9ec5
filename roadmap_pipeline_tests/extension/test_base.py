"""A simulated fleet extends an OpenStreetMap file that lacks one of its roads."""

import geopandas as gpd
import networkx as nx
import numpy as np
import osmium
import pytest
import shapely

import roadmap_pipeline as api
from roadmap_pipeline.errors import InputError, OutputError
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.graph.osm_xml import node, osm, relation, way
from roadmap_pipeline_tests.outputs import consumers

CRS, ORIGIN = "EPSG:32632", np.array([500_000, 5_300_000])
XY = {1: (0, 0), 2: (300, 0), 3: (900, 0), 4: (900, 500), 5: (0, 500), 6: (0, 250), 7: (900, 250)}
XY |= {8: (90_000, 0), 9: (90_100, 0), 40_000_000_000: (-50, -50)}
"""A ring with a bridge across it, a road far away, and a shop whose id is past those that new nodes get."""
JOINT = (300, 500)
"""The missing road leaves node 2, passes under the bridge, and ends here, between the nodes 4 and 5."""


def lon_lat(xy):
    return list(gpd.GeoSeries([shapely.Point(ORIGIN + xy)], crs=CRS).to_crs(4326)[0].coords[0])


def objects_of(path):
    """The tags and the place or members of each object, by type and id, in the file's order."""
    contents = {"n": lambda n: (n.lon, n.lat), "w": lambda w: [n.ref for n in w.nodes]}
    contents["r"] = lambda r: [(m.type, m.ref, m.role) for m in r.members]
    return {
        (each.type_str(), each.id): (dict(each.tags), contents[each.type_str()](each))
        for each in osmium.FileProcessor(path)
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    ring = [XY[1], XY[2], XY[3], XY[7], XY[4], JOINT, XY[5], XY[6], XY[1]]
    town = town_of([ORIGIN + road for road in (ring, [XY[6], XY[7]], [XY[2], JOINT])], crs=CRS)
    drive(town, trips=150).to_csv(folder / "traces.csv", index=False)
    street = {"highway": "residential"}
    elements = [
        way(10, [1, 2, 3], name="Süd", maxspeed="30", **street),
        way(11, [3, 7, 4], oneway="yes", **street),
        way(12, [4, 5, 6], **street),
        way(13, [6, 1], **street),
        way(14, [6, 7], bridge="yes", layer="1", **street),
        way(15, [8, 9], waterway="river"),
        relation(1, "w14 n6 w13", restriction="no_left_turn"),
        *(node(number, *lon_lat(xy), ref=number) for number, xy in XY.items()),
    ]
    (folder / "base.osm").write_text(osm(*elements), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def extended(folder):
    return api.infer(folder / "traces.csv", folder / "out.osm.pbf", base=folder / "base.osm", crs=CRS)


def test_the_export_is_the_whole_file_and_the_new_way(folder, extended):
    before, after = objects_of(folder / "base.osm"), objects_of(folder / "out.osm.pbf")
    assert list(after) == sorted(after, key=lambda key: ("nwr".index(key[0]), key[1]))
    ((tags, nodes),) = [after[key] for key in after if key[0] == "w" and key not in before]
    assert (tags["highway"], tags["source"], "oneway" in tags) == ("unclassified", "roadmap-pipeline", False)
    assert 20 < int(after["w", 10][0]["maxspeed:practical"]) < 45
    real, joint = sorted([nodes[0], nodes[-1]])
    assert real == 2 and joint > max(XY)
    before["w", 12][1].insert(1, joint)
    for key, (old_tags, content) in before.items():
        assert old_tags.items() <= after[key][0].items() and after[key][1] == content


def test_the_base_keeps_its_directions_and_gains_evidence(extended):
    edges = extended.edges
    assert edges.groupby("in_base")["length_m"].sum().tolist() == pytest.approx([500, 3700], abs=10)
    assert set(edges.loc[edges["oneway"], "way_id"]) == {11}
    assert (edges.loc[edges["way_id"] == 11, "passes_backward"] > 0).all()
    assert edges.loc[edges["name"] == "Süd", "speed_median_mps"].between(5, 13).all()
    assert set(nx.get_edge_attributes(extended.to_networkx(), "in_base").values()) == {True, False}


@pytest.mark.parametrize("routes", [consumers.osrm_routes, consumers.valhalla_routes])
def test_routers_take_the_new_road(folder, extended, routes):
    (route,) = routes(folder / "out.osm.pbf", [[lon_lat((200, 0)), lon_lat((400, 500))]])
    assert route["length"] == pytest.approx(0.7, abs=0.02)


def test_the_base_is_never_replaced_and_must_not_have_changed(folder, extended, tmp_path):
    with pytest.raises(OutputError, match="one of the inputs"):
        extended.export(folder / "base.osm", overwrite=True)
    changed = extended.tables["base_file"].assign(sha256="0")
    with pytest.raises(InputError, match="has changed"):
        api.Result({**extended.tables, "base_file": changed}).export(tmp_path / "out.osm")


def test_a_road_that_privacy_withholds_leaves_no_trace_in_the_base(folder, extended, tmp_path):
    private = extended.export_settings.model_copy(update={"min_vehicles": 1000})
    api.Result(extended.tables, private).export(tmp_path / "out.osm")
    assert objects_of(tmp_path / "out.osm") == objects_of(folder / "base.osm")


def test_a_dataset_reports_the_new_road_and_leaves_it_out_once_it_is_dismissed(folder, tmp_path):
    workspace = api.workspace(tmp_path)
    settings = {"exports.formats": ["pbf"]}
    workspace.add("town", folder / "traces.csv", crs=CRS, base=folder / "base.osm", settings=settings)
    workspace.run("town")
    assert not workspace.tables("town")["inferred_map"]["in_base"].all()
    (finding_id,) = workspace.tables("town")["changes"].query("kind == 'missing_road'")["finding_id"]
    workspace.dismiss("town", finding_id)
    workspace.run("town")
    assert workspace.tables("town")["inferred_map"]["in_base"].all()
    assert objects_of(tmp_path / "output/town/map.osm.pbf").keys() == objects_of(folder / "base.osm").keys()


def test_walkers_extend_a_frame_of_paths_with_two_way_paths(folder, tmp_path):
    ring = shapely.LineString(ORIGIN + [XY[number] for number in (1, 3, 7, 4, 5, 6, 1)])
    base = gpd.GeoDataFrame({"highway": ["footway"]}, geometry=[ring], crs=CRS)
    api.infer(
        folder / "traces.csv", tmp_path / "out.osm", base=base, crs=CRS, settings={"raw_traces.mode": "walk"}
    )
    ways = [tags for key, (tags, _) in objects_of(tmp_path / "out.osm").items() if key[0] == "w"]
    kinds = {(tags["highway"], tags.get("source"), tags.get("oneway")) for tags in ways}
    assert kinds == {("footway", None, None), ("path", "roadmap-pipeline", None)}


def test_a_link_that_all_traffic_takes_is_joined_between_the_nodes_of_both_roads():
    route = ORIGIN + np.array([(0, 0), (900, 0), (900, 600), (1800, 600)])
    fixes = drive(town_of([route], crs=CRS), trips=30, between=[route[[0, -1]]])
    roads = shapely.linestrings(ORIGIN + np.array([[(0, 0), (1500, 0)], [(300, 600), (1800, 600)]]))
    result = api.infer(fixes, base=gpd.GeoDataFrame(geometry=roads, crs=CRS), crs=CRS)
    (link,) = result.edges.query("not in_base").itertuples()
    assert link.length_m == pytest.approx(600, abs=10)
    assert result.nodes.set_index("node_id")["degree"][[link.from_node, link.to_node]].tolist() == [3, 3]
