import gzip
import zipfile

import geopandas as gpd
import networkx as nx
import osmium
import pandas as pd
import pyogrio
import pytest
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.graph.reading.maps import read_source_map
from roadmap_pipeline.graph.reading.nearby import area_around
from roadmap_pipeline_tests.graph.osm_xml import node, osm, relation, way

LINES = [[(13.0, 52.0), (13.1, 52.0)], [(13.1, 52.0), (13.1, 52.1)], [(13.2, 52.0), (13.3, 52.0)]]
ROADS = gpd.GeoDataFrame(
    {"osm_id": [7, 8, 9], "ONEWAY": ["no", "-1", "yes"]},
    geometry=[shapely.LineString(LINES[0]), shapely.MultiLineString(LINES[1:]), None],
    crs=4326,
)


OSM = (
    '<osm version="0.6">'
    + "".join(f'<node id="{number}" lon="{13 + number / 10}" lat="52"/>' for number in (-1, 1, 2, 3, 4))
    + way(1, [1, 2], highway="residential", oneway="-1")
    + way(2, [2, 3], highway="footway")
    + way(3, [1, 2, 99, 3, 4], highway="primary", junction="roundabout")
    + way(4, [-1, 1], highway="service")
    + "</osm>"
)


@pytest.mark.parametrize("ending", ["gpkg", "geojson", "shp", "parquet"])
def test_lines_come_single_and_in_the_direction_of_travel(tmp_path, ending):
    path = tmp_path / f"roads.{ending}"
    ROADS.to_parquet(path) if ending == "parquet" else ROADS.to_file(path)
    lines = read_source_map(path, crs="EPSG:32633").ways
    assert lines.crs.to_epsg() == 4326
    assert lines[["reference_id", "oneway"]].to_numpy().tolist() == [["7", False], ["8", True], ["8", True]]
    assert [list(line.coords) for line in lines.geometry] == [LINES[0], LINES[1][::-1], LINES[2][::-1]]


def test_the_edges_layer_is_preferred(tmp_path):
    ROADS.to_file(tmp_path / "map.gpkg", layer="centerlines")
    ROADS[:1].to_file(tmp_path / "map.gpkg", layer="edges")
    assert len(read_source_map(tmp_path / "map.gpkg").ways) == 1


@pytest.mark.parametrize("name", ["map.osm", "map.osm.gz", "map.osm.pbf"])
def test_osm_gives_drivable_ways_cut_at_missing_nodes(tmp_path, name):
    (tmp_path / "map.osm").write_text(OSM)
    (tmp_path / "map.osm.gz").write_bytes(gzip.compress(OSM.encode()))
    with osmium.SimpleWriter(str(tmp_path / "map.osm.pbf")) as writer:
        for each in osmium.FileProcessor(str(tmp_path / "map.osm")):
            writer.add(each)
    lines = read_source_map(tmp_path / name).ways
    found = [
        (row.reference_id, row.oneway, [x for x, _ in row.geometry.coords]) for row in lines.itertuples()
    ]
    assert found == [
        ("1", True, [13.2, 13.1]),
        ("3", True, [13.1, 13.2]),
        ("3", True, [13.3, 13.4]),
        ("4", False, [12.9, 13.1]),
    ]


@pytest.mark.parametrize(("city", "oneway"), [("chicago", [True, False]), ("athens_large", [False, True])])
def test_the_benchmarks_maps_and_their_opposite_flags(tmp_path, city, oneway):
    with zipfile.ZipFile(tmp_path / "map.zip", "w") as archive:
        archive.writestr(f"map/{city}_vertices_osm.txt", "1,0,0\n5,100,0\n3,100,50\n")
        archive.writestr(f"map/{city}_edges_osm.txt", "1,1,5,1\n2,5,3,0\n")
        archive.writestr("map/LICENSE.txt", "ODbL")
    lines = read_source_map(tmp_path / "map.zip", "EPSG:2100").ways
    assert (
        lines["oneway"].tolist() == oneway
        and lines.length.tolist() == [100, 50]
        and lines.crs.to_epsg() == 2100
    )
    assert read_source_map(tmp_path / "map.zip", "local").ways.crs is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"type": "Point", "coordinates": [13, 52]}', "no lines"),
        ('{"type": "LineString", "coordinates": [[400000, 5000000], [400100, 5000000]]}', "--crs"),
        ("lat,lon\n", "Convert it"),
        (OSM[:200], "cannot be read"),
        ('<!DOCTYPE osm [<!ENTITY e "x">]>' + OSM, "entities"),
    ],
)
def test_what_is_no_map_is_refused(tmp_path, content, message):
    (tmp_path / "map").write_text(content)
    with pytest.raises(InputError, match=f"map: .*{message}"):
        read_source_map(tmp_path / "map")


@pytest.mark.parametrize(
    ("flags", "oneway", "starts"), [("tf", [True, False], [0, 0]), ("TF", [True, True], [1, 0])]
)
def test_postgres_booleans_are_not_geofabriks_directions(tmp_path, flags, oneway, starts):
    lines = [shapely.LineString([(0, y), (1, y)]) for y in (0, 1)]
    gpd.GeoDataFrame({"oneway": list(flags)}, geometry=lines, crs=4326).to_file(tmp_path / "roads.gpkg")
    read = read_source_map(tmp_path / "roads.gpkg").ways
    assert read["oneway"].tolist() == oneway
    assert [line.coords[0][0] for line in read.geometry] == starts


NODES = "".join(node(number, 13 + number / 1000, 52) for number in range(1, 6))


def read(tmp_path, *elements, **options):
    (tmp_path / "map.osm").write_text(osm(*elements))
    return read_source_map(tmp_path / "map.osm", **options)


def test_a_way_keeps_its_ids_and_tags_and_its_nodes_follow_the_direction_of_travel(tmp_path):
    tags = {"highway": "primary", "oneway": "-1", "name": "Rua Nova", "bridge": "yes"}
    (found,) = read(tmp_path, NODES, way(7, [1, 2, 3], **tags)).ways.itertuples()
    assert (found.way_id, found.name, found.layer, found.tags) == (7, "Rua Nova", 1, tags)
    assert (found.node_ids.tolist(), found.is_reversed) == ([3, 2, 1], True)


@pytest.mark.parametrize(
    ("tags", "drive", "walk"),
    [
        ("highway=residential oneway=yes", ("open", True, False), ("open", False)),
        ("highway=primary oneway:motor_vehicle=yes", ("open", True, False), ("open", False)),
        ("highway=primary motor_vehicle:backward=no", ("open", True, False), ("open", False)),
        ("highway=primary oneway=yes oneway:bus=no", ("open", True, True), ("open", False)),
        ("highway=primary oneway=yes lanes:psv:backward=1", ("open", True, True), ("open", False)),
        ("highway=primary oneway=yes busway=opposite_lane", ("open", True, True), ("open", False)),
        ("highway=primary oneway=yes oneway:bicycle=no", ("open", True, False), ("open", False)),
        ("highway=motorway", ("open", True, False), ("closed", False)),
        ("highway=motorway oneway=reversible", ("open", False, True), ("closed", False)),
        ("highway=service access=private", ("limited", False, False), ("limited", False)),
        ("highway=service access=no foot=yes", ("closed", False, False), ("open", False)),
        ("highway=service access=no psv=yes", ("limited", False, False), ("closed", False)),
        ("highway=pedestrian access=yes", ("closed", False, False), ("open", False)),
        ("highway=pedestrian motor_vehicle=destination", ("limited", False, False), ("open", False)),
        ("highway=steps oneway:foot=yes", ("closed", False, False), ("open", True)),
    ],
)
def test_access_and_direction_follow_the_mode(tmp_path, tags, drive, walk):
    ways = way(1, [1, 2], **dict(tag.split("=") for tag in tags.split())), way(2, [2, 3], highway="road")
    driven, walked = (read(tmp_path, NODES, *ways, mode=mode).all_ways.iloc[0] for mode in ("drive", "walk"))
    assert tuple(driven[["access", "oneway", "direction_exceptions"]]) == drive
    assert tuple(walked[["access", "oneway"]]) == walk


def test_a_map_of_paths_is_for_walkers(tmp_path):
    with pytest.raises(InputError, match="--mode walk"):
        read(tmp_path, NODES, way(1, [1, 2], highway="path"))
    assert len(read(tmp_path, NODES, way(1, [1, 2], highway="path"), mode="walk").ways) == 1


@pytest.mark.parametrize("order", ["ways first", "mixed", "out geom"])
def test_ways_are_whole_in_any_order_that_overpass_writes(tmp_path, order):
    road, first = way(1, [1, 2, 3], highway="road"), node(1, 13.001, 52)
    located = road
    for number in (1, 2, 3):
        located = located.replace(f'ref="{number}"', f'ref="{number}" lon="13.00{number}" lat="52"')
    elements = {"ways first": [road, NODES], "mixed": [first, road, NODES], "out geom": [first, located]}
    (line,) = read(tmp_path, *elements[order]).ways.geometry
    assert [x for x, _ in line.coords] == [13.001, 13.002, 13.003]


def test_what_an_editor_has_deleted_is_gone(tmp_path):
    deleted = way(2, [2, 3], highway="road").replace("<way ", "<way action='delete' ")
    assert read(tmp_path, NODES, way(1, [1, 2], highway="road"), deleted).ways["way_id"].tolist() == [1]


def test_restrictions_are_read_and_broken_ones_left_out(tmp_path):
    ways = [way(number, [number, number + 1], highway="road") for number in (1, 2, 3)]
    found = read(
        tmp_path,
        NODES,
        *ways,
        relation(1, "w1 n2 w2", restriction="no_straight_on"),
        relation(2, "w1 w2 w3", restriction="only_straight_on", **{"except": "bicycle;psv"}),
        relation(3, "w1 n2 w2", **{"restriction:conditional": "no_left_turn @ (07:00-09:00)"}),
        relation(4, "w1 n3 w2", restriction="no_left_turn"),
        relation(5, "w1 n2 w99", restriction="no_left_turn"),
        relation(6, "w1 n2", restriction="no_left_turn"),
        relation(7, "w1 n2 w2", **{"restriction:bicycle": "no_left_turn"}),
    )
    assert found.restrictions == (
        (1, 1, 2, (), 2, False, False, "no_straight_on"),
        (2, 1, None, (2,), 3, True, True, "only_straight_on"),
        (3, 1, 2, (), 2, False, True, "no_left_turn"),
    )


@pytest.mark.parametrize("name", ["map.osm", "map.gpkg"])
def test_only_the_ways_near_the_traces_and_their_steps_are_held(tmp_path, name):
    places = [(13.0, 52.0), (13.001, 52.0), (13.1, 51.9), (13.1, 52.1), (13.1, 52.2)]
    nodes = [node(number, *place) for number, place in enumerate(places, 1)]
    ways = [way(number, [number, number + 1], highway="road") for number in (1, 3, 4)]
    read(tmp_path, *nodes, *ways).ways[["way_id", "geometry"]].to_file(tmp_path / "map.gpkg")
    trace = gpd.GeoSeries.from_xy([13.0, 13.2], [52.0, 52.0], crs=4326).to_crs(32633)
    near = area_around(trace.get_coordinates().assign(piece=0), trace.crs)
    assert read_source_map(tmp_path / name, near=near).ways["way_id"].tolist() == [1, 3]
    with pytest.raises(InputError, match="no road within 1000 m of the traces"):
        read_source_map(tmp_path / name, near=near.translate(0, 90_000))


@pytest.mark.parametrize("tool", ["overpass turbo", "gdal", "geofabrik"])
def test_converted_openstreetmap_reads_as_its_source(tmp_path, tool):
    ways = [
        way(1, [1, 2], highway="primary", junction="roundabout"),
        way(2, [2, 3], highway="steps"),
        way(3, [3, 4], highway="service", oneway="-1"),
        way(4, [4, 5], waterway="river"),
    ]
    source = read(tmp_path, NODES, *ways)
    lines = pyogrio.read_dataframe(tmp_path / "map.osm", layer="lines")
    if tool == "overpass turbo":
        tags = {"junction": ["roundabout", None, None, None], "oneway": [None, None, "-1", None]}
        lines = lines[["highway", "geometry"]].assign(**{"@id": "way/" + lines["osm_id"]}, **tags)
    elif tool == "geofabrik":
        lines = lines[["osm_id", "geometry"]][:3].assign(fclass=lines["highway"], oneway=list("FBT"))
    lines.to_file(tmp_path / "roads.geojson")
    columns = ["way_id", "reference_id", "oneway", "access", "highway", "geometry"]
    found = read_source_map(tmp_path / "roads.geojson")
    pd.testing.assert_frame_equal(found.all_ways[columns], source.all_ways[columns])


def test_a_frame_says_whether_it_knows_directions_and_a_road_number_is_no_class():
    found = read_source_map(ROADS.drop(columns="ONEWAY").assign(highway="US 101"))
    assert (len(found.ways), found.states_directions) == (3, False)
    assert read_source_map(ROADS).states_directions


def test_an_osmnx_graph_gives_each_road_once():
    graph = nx.MultiDiGraph(crs="EPSG:4326")
    graph.add_nodes_from((number, {"x": 13 + number / 1000, "y": 52}) for number in (1, 2, 3))
    graph.add_edges_from([(1, 2), (2, 1)], osmid=[5, 6], oneway=False, highway=["residential", "service"])
    graph.add_edge(3, 2, osmid=7, oneway=True, highway="primary", name="Kai")
    found = read_source_map(graph).ways
    assert found[["way_id", "oneway"]].to_numpy().tolist() == [[5, False], [7, True]]
    assert found.geometry[1].coords[0] == (13.003, 52)
    with pytest.raises(InputError, match="DataFrame has no lines"):
        read_source_map(pd.DataFrame({"x": [1]}))
