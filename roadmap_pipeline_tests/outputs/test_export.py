import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest

from roadmap_pipeline.errors import InputError, RoadmapError
from roadmap_pipeline.outputs.export.findings import export_findings
from roadmap_pipeline.outputs.export.reading import ForeignMapError, read_map
from roadmap_pipeline.outputs.export.writing import export_formats, export_map
from roadmap_pipeline.outputs.formats import ENDINGS, check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.tiny_map import tiny_map, with_findings, with_travel_times

EVERY_FORMAT = tuple(ENDINGS)


@pytest.mark.parametrize("name", ["m.gpkg", "m.parquet", "Straße's & 道.GeoJSON"])
@pytest.mark.parametrize("vehicle_ids", [True, False])
def test_a_map_reads_back_as_it_was_written(tmp_path, name, vehicle_ids):
    tables = tiny_map(vehicle_ids=vehicle_ids)
    edges = tables["inferred_map"]
    edges["edge_id"] += 2**53 - 100
    back = read_map(
        *export_map(tables, tmp_path / "new" / name, settings=ExportSettings(include_traces=True))
    )
    plain = edges.columns.drop("geometry")
    pd.testing.assert_frame_equal(back["inferred_map"][plain], edges[plain], check_dtype=False)
    assert back["inferred_map"].crs == edges.crs
    assert back["inferred_map"].hausdorff_distance(edges).max() < 0.02
    assert back["nodes"]["degree"].tolist() == tables["nodes"]["degree"].tolist()


@pytest.mark.parametrize("stem", ["new!/m", "a:b/m", "m!x", "m;x", "~m", "x.zip/m"])
def test_a_path_is_never_read_as_syntax(tiny, tmp_path, monkeypatch, stem):
    monkeypatch.chdir(tmp_path)
    for ending in (".gpkg", ".parquet", ".geojson"):
        assert len(read_map(*export_map(tiny, stem + ending))["inferred_map"]) == 7
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == 3


def test_a_geopackage_that_is_being_edited_is_not_replaced(tiny, tmp_path):
    (path,) = export_map(tiny, tmp_path / "m.gpkg")
    with closing(sqlite3.connect(path)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; CREATE TABLE notes (note TEXT)")
        with pytest.raises(RoadmapError, match="a program is editing it"):
            export_map(tiny, path)
    assert export_map(tiny, path, guard=Guard(overwrite=True)) == [path]


def test_a_geopackage_has_four_layers(tiny, tmp_path):
    back = read_map(*export_map(tiny, tmp_path / "m.gpkg"))
    assert set(pyogrio.list_layers(tmp_path / "m.gpkg")[:, 0]) == {"edges", "nodes", "turns", "areas"}
    pd.testing.assert_frame_equal(back["turns"], tiny["turns"])
    assert back["inferred_map"].set_index("edge_id").loc[11, "lanes_forward"] == 2


def test_geojson_is_in_longitude_and_latitude(tiny, tmp_path):
    assert gpd.read_file(*export_map(tiny, tmp_path / "m.geojson")).total_bounds[0] == pytest.approx(
        -87.64, abs=0.01
    )


@pytest.mark.parametrize("name", ["m.geojson", "m.osm", "m.osm.pbf", "m.josm.osm"])
def test_plain_metres_are_refused_where_only_degrees_fit(tmp_path, name):
    with pytest.raises(RoadmapError, match="--crs local"):
        export_map(tiny_map(crs=None), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_plain_metres_read_back_without_a_crs(tmp_path):
    assert read_map(*export_map(tiny_map(crs=None), tmp_path / "m.gpkg"))["site"]["crs"][0] == "local"


def test_the_format_comes_from_the_option_or_else_the_ending(tmp_path):
    names = ["a.b.GPKG", "m.osm", "m.osm.pbf", "m.josm.osm", "m.nod.xml"]
    assert [check_output(tmp_path / name) for name in names] == ["gpkg", "osm", "pbf", "josm", "sumo"]
    assert check_output(tmp_path / "m.osm", "JOSM") == "josm"
    assert check_output(tmp_path / "m", "GeoParquet") == "parquet"


@pytest.mark.parametrize("format", EVERY_FORMAT)
def test_a_named_format_is_written_under_any_name(tiny, tmp_path, format):
    assert all(
        path.stat().st_size for path in export_map(with_travel_times(tiny), tmp_path / "out.gz", format)
    )


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("m.shp", None, r"m\.shp.*End it in one of \.gpkg"),
        ("m.gpkg", "dxf", '"dxf" is not a format'),
        ("", None, "is a folder"),
        ("file/m.gpkg", None, "is a file, not a folder"),
        ("m" * 300 + ".gpkg", None, "cannot be written"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(tmp_path, name, format, message):
    (tmp_path / "file").touch()
    with pytest.raises(RoadmapError, match=message):
        check_output(tmp_path / name, format)


def test_every_format_is_written_the_same_each_time(tiny, tmp_path):
    settings = ExportSettings(
        formats=tuple(set(EVERY_FORMAT) - {"gpkg"})
    )  # which records when it was written
    first, second = (export_formats(with_travel_times(tiny), tmp_path / name, settings) for name in "ab")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert len(first) == 11 + 24


def test_a_map_without_roads_is_written_in_every_format(tiny, tmp_path):
    export_formats(with_travel_times(tiny), tmp_path, ExportSettings(formats=EVERY_FORMAT, min_vehicles=99))
    assert all(read_map(tmp_path / f"map.{ending}")["inferred_map"].empty for ending in ("gpkg", "parquet"))


def test_findings_are_a_layer_of_their_own_with_ids_as_text(tiny, tmp_path):
    findings = with_findings(tiny)["changes"]
    back = gpd.read_file(export_findings(tiny | {"changes": findings}, tmp_path / "c.gpkg"), layer="findings")
    assert back["reference_ids"].tolist() == findings["reference_ids"].tolist()
    assert "kind" in gpd.read_file(
        export_findings({"changes": findings[:0]}, tmp_path / "c.gpkg"), layer="findings"
    )
    with pytest.raises(RoadmapError, match="findings are written as"):
        export_findings({"changes": findings}, tmp_path / "c.osm.pbf")


def test_what_is_no_map_is_named(tiny, tmp_path):
    for name in ("cut.gpkg", "cut.parquet", "cut.geojson"):
        (path,) = export_map(tiny, tmp_path / name)
        path.write_bytes(path.read_bytes()[:900])
        with pytest.raises(InputError, match=f"{name}: cannot be read"):
            read_map(path)
    tiny["inferred_map"][["geometry"]].to_file(tmp_path / "lines.gpkg")
    with pytest.raises(ForeignMapError, match="no column edge_id"):
        read_map(tmp_path / "lines.gpkg")
    with pytest.raises(InputError, match="no such file"):
        read_map(tmp_path / "absent.gpkg")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("formats", {"pandas", "numpy"}), ("export.writing", {"matplotlib", "networkx", "osmium", "jinja2"})],
)
def test_the_quick_paths_load_nothing_that_they_do_not_need(module, unwanted):
    program = f"import sys, roadmap_pipeline.outputs.{module}; print(*sys.modules)"
    assert not unwanted & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
