import gzip
import zipfile

import geopandas as gpd
import osmium
import pytest
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.graph.reading.files import read_reference

LINES = [[(13.0, 52.0), (13.1, 52.0)], [(13.1, 52.0), (13.1, 52.1)], [(13.2, 52.0), (13.3, 52.0)]]
ROADS = gpd.GeoDataFrame(
    {"osm_id": [7, 8, 9], "ONEWAY": ["no", "-1", "yes"]},
    geometry=[shapely.LineString(LINES[0]), shapely.MultiLineString(LINES[1:]), None],
    crs=4326,
)


def way(number, nodes, **tags):
    refs = "".join(f'<nd ref="{node}"/>' for node in nodes)
    return (
        f'<way id="{number}">{refs}' + "".join(f'<tag k="{k}" v="{v}"/>' for k, v in tags.items()) + "</way>"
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
    lines = read_reference(path, crs="EPSG:32633")
    assert lines.crs.to_epsg() == 4326
    assert lines[["reference_id", "oneway"]].to_numpy().tolist() == [["7", False], ["8", True], ["8", True]]
    assert [list(line.coords) for line in lines.geometry] == [LINES[0], LINES[1][::-1], LINES[2][::-1]]


def test_the_edges_layer_is_preferred(tmp_path):
    ROADS.to_file(tmp_path / "map.gpkg", layer="centerlines")
    ROADS[:1].to_file(tmp_path / "map.gpkg", layer="edges")
    assert len(read_reference(tmp_path / "map.gpkg")) == 1


@pytest.mark.parametrize("name", ["map.osm", "map.osm.gz", "map.osm.pbf"])
def test_osm_gives_drivable_ways_cut_at_missing_nodes(tmp_path, name):
    (tmp_path / "map.osm").write_text(OSM)
    (tmp_path / "map.osm.gz").write_bytes(gzip.compress(OSM.encode()))
    with osmium.SimpleWriter(str(tmp_path / "map.osm.pbf")) as writer:
        for each in osmium.FileProcessor(str(tmp_path / "map.osm")):
            writer.add(each)
    lines = read_reference(tmp_path / name)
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
    lines = read_reference(tmp_path / "map.zip", "EPSG:2100")
    assert (
        lines["oneway"].tolist() == oneway
        and lines.length.tolist() == [100, 50]
        and lines.crs.to_epsg() == 2100
    )
    assert read_reference(tmp_path / "map.zip", "local").crs is None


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
        read_reference(tmp_path / "map")


@pytest.mark.parametrize(
    ("flags", "oneway", "starts"), [("tf", [True, False], [0, 0]), ("TF", [True, True], [1, 0])]
)
def test_postgres_booleans_are_not_geofabriks_directions(tmp_path, flags, oneway, starts):
    lines = [shapely.LineString([(0, y), (1, y)]) for y in (0, 1)]
    gpd.GeoDataFrame({"oneway": list(flags)}, geometry=lines, crs=4326).to_file(tmp_path / "roads.gpkg")
    read = read_reference(tmp_path / "roads.gpkg")
    assert read["oneway"].tolist() == oneway
    assert [line.coords[0][0] for line in read.geometry] == starts
