"""No file of the user's is replaced unasked, and no output is read back as traces."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import geopandas as gpd
import networkx as nx
import pandas as pd
import pytest
from PIL import Image

import roadmap_pipeline as api
from roadmap_pipeline.compute.authorship import Authorship, authorship_of
from roadmap_pipeline.errors import InputError, OutputError, SettingsError
from roadmap_pipeline.outputs.export.findings import export_findings
from roadmap_pipeline.outputs.export.lanes import write_lanes
from roadmap_pipeline.outputs.export.writing import export_formats, export_map
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.traces.sources import list_sources
from roadmap_pipeline_tests.fleets import redefine, snapshot, write_day
from roadmap_pipeline_tests.lanes.scenes import lane_keepers, tables_of, with_lanes
from roadmap_pipeline_tests.outputs.tiny_map import tiny_map, with_findings, with_travel_times


@pytest.fixture(scope="module", params=["today", "0.1.0"])
def earlier_outputs(request, tmp_path_factory):
    """A folder with every kind of file that this release, or the first, writes."""
    folder = tmp_path_factory.mktemp("outputs")
    if request.param == "0.1.0":
        shutil.unpack_archive(Path(__file__).with_name("fixtures") / "outputs-0.1.0.zip", folder)
        return folder
    tables = with_travel_times(with_findings(tiny_map()))
    export_formats(tables, folder, ExportSettings(formats=tuple(ENDINGS)))
    for ending in ("gpkg", "parquet", "geojson"):
        export_findings(tables, folder / f"findings.{ending}")
    write_report(tables, folder / "report.html")
    write_lanes(with_lanes(tables_of(lane_keepers())), folder / "lanes")
    return folder


@pytest.fixture
def outputs(earlier_outputs, tmp_path):
    return shutil.copytree(earlier_outputs, tmp_path / "it's #1? 100%")


def refused(folder, message, write, *arguments, **options):
    before = snapshot(folder)
    with pytest.raises(OutputError, match=message):
        write(*arguments, **options)
    assert snapshot(folder) == before


def test_every_earlier_output_may_be_replaced(outputs):
    assert [name for name in snapshot(outputs) if authorship_of(outputs / name) is not Authorship.OURS] == []


def test_no_output_is_taken_for_traces_however_it_is_named(outputs):
    day = write_day(outputs, 1, trips=2)
    shutil.copy(outputs / "map.geojson", outputs / "renamed.txt")
    for given in ([outputs], [outputs / "**/*"], list(outputs.rglob("*.*"))):
        assert [source.path for source in list_sources(given)] == [day]
    with pytest.raises(InputError, match="an output of roadmap"):
        list_sources([outputs / "map.gpkg"])


def test_no_output_is_taken_for_traces_in_an_archive(outputs, tmp_path):
    with pytest.raises(InputError, match="only outputs of roadmap"):
        api.inspect(shutil.make_archive(tmp_path / "ours", "zip", outputs))
    rows = len(pd.read_csv(write_day(outputs, 1, trips=2)))
    assert api.inspect(shutil.make_archive(tmp_path / "all", "zip", outputs))["rows_read"] == rows


def test_a_layer_added_to_our_geopackage_is_kept(outputs, tiny):
    tiny["nodes"][["geometry"]].to_file(outputs / "map.gpkg", layer="depots")
    refused(outputs, "edited or added to.*--overwrite", export_map, tiny, outputs / "map.gpkg")
    assert list_sources([outputs / "map.gpkg"])
    export_map(tiny, outputs / "map.gpkg", guard=Guard(overwrite=True))
    assert "depots" not in gpd.list_layers(outputs / "map.gpkg")["name"].tolist()


@pytest.mark.parametrize("name", ["findings.gpkg", "map.geojson", "map.parquet"])
def test_a_column_added_to_our_table_is_kept(outputs, tiny, name):
    path = outputs / name
    if path.suffix == ".parquet":
        gpd.read_parquet(path).assign(note="checked").to_parquet(path)
    else:
        gpd.read_file(path).assign(note="checked").to_file(path)
    refused(outputs, "edited or added to", export_map, tiny, path)


def test_an_edited_value_is_kept_but_opening_a_file_is_no_edit(tiny, tmp_path):
    (path,) = export_map(tiny, tmp_path / "m.gpkg")
    with closing(sqlite3.connect(path)) as gis:
        gis.executescript("PRAGMA journal_mode=WAL; VACUUM")
    export_map(tiny, path)
    with closing(sqlite3.connect(path)) as gis, gis:
        gis.execute("UPDATE turns SET passes = 0 WHERE fid = 1")
    refused(tmp_path, "edited", export_map, tiny, path)

    edges = export_map(tiny, tmp_path / "m.netccfg")[1]
    edges.write_text(edges.read_text().replace('numLanes="1"', 'numLanes="2"'))
    refused(tmp_path, "m.edg.xml.*edited", export_map, tiny, tmp_path / "m.netccfg")


@pytest.mark.parametrize("name", ["m.osm", "m.edg.xml", "m.graphml"])
def test_xml_that_a_script_has_saved_again_is_kept(tiny, tmp_path, name):
    path = tmp_path / name
    export_map(tiny, path)
    if name == "m.graphml":
        graph = nx.read_graphml(path, force_multigraph=True)
        graph.remove_node("5")
        nx.write_graphml(graph, path)
    else:
        tree = ElementTree.parse(path)
        tree.getroot().remove(tree.getroot()[-1])
        tree.write(path, encoding="UTF-8", xml_declaration=True)
    refused(tmp_path, "edited", export_map, tiny, path)


@pytest.mark.parametrize("name", ["m.geojson", "m.parquet", "m.osm", "m.graphml", "m.nod.xml"])
def test_no_changed_byte_of_a_sealed_file_goes_unnoticed(tiny, tmp_path, name):
    export_map(tiny, path := tmp_path / name)
    content, random = path.read_bytes(), Random(0)
    for place in random.sample(range(len(content)), 40):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        assert authorship_of(path) is not Authorship.OURS


def test_the_users_own_file_of_each_format_is_kept(tiny, tmp_path):
    roads = tiny["inferred_map"][["edge_id", "oneway", "geometry"]]
    roads.to_file(tmp_path / "a.gpkg", layer="edges")
    roads.to_file(tmp_path / "a.geojson", layer="edges")
    roads.to_parquet(tmp_path / "a.parquet")
    Image.new("P", (20, 20)).save(tmp_path / "a.png")
    for name, root in {"a.osm": "osm", "a.graphml": "graphml", "a.nod.xml": "nodes", "a.pbf": "x"}.items():
        (tmp_path / name).write_text(f"<?xml version='1.0' encoding='UTF-8'?>\n<{root}></{root}>")
    for path in [*tmp_path.iterdir(), tmp_path / "a.netccfg"]:
        refused(tmp_path, "no output of roadmap", export_map, tiny, path)


def test_an_empty_file_is_replaced_and_a_pipe_never(tiny, tmp_path):
    (tmp_path / "m.gpkg").touch()
    assert export_map(tiny, tmp_path / "m.gpkg")[0].stat().st_size
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.gpkg")
        refused(tmp_path, "a pipe", export_map, tiny, tmp_path / "pipe.gpkg", guard=Guard(overwrite=True))


def test_a_source_is_never_replaced_under_any_name(tiny, tmp_path):
    folder = tmp_path / "b"
    source = write_day(folder, 1, trips=2).rename(folder / "lanes.csv")
    pd.read_csv(source).to_parquet(folder / "day1.parquet")
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "soft.parquet").symlink_to(folder / "day1.parquet")
    (tmp_path / "hard.parquet").hardlink_to(folder / "day1.parquet")
    refused(tmp_path, "one of the inputs", api.find_lanes, source, folder, overwrite=True)
    for name in ("b/day1.parquet", "link/day1.parquet", "soft.parquet", "hard.parquet"):
        for sources in (folder, folder / "*.parquet"):
            refused(tmp_path, "one of the inputs", api.infer, sources, tmp_path / name, overwrite=True)


def test_our_own_map_is_kept_while_it_is_an_input(tiny, tmp_path):
    (path,), (other,) = export_map(tiny, tmp_path / "a.gpkg"), export_map(tiny, tmp_path / "b.gpkg")
    refused(tmp_path, "one of the inputs", api.diff, path, other, other)
    refused(tmp_path, "one of the inputs", api.evaluate(path, other).export, other)


def test_a_stale_name_in_the_lanes_folder_is_removed_only_if_it_is_ours(tmp_path):
    for name in ("evaluation_metrics.csv", "roc.png"):
        (tmp_path / name).write_text("metric,value\nfuel,3\n")
    write_lanes(with_lanes(tables_of(lane_keepers((1,), each=2))), tmp_path)
    assert (tmp_path / "evaluation_metrics.csv").exists() and (tmp_path / "roc.png").exists()


def test_a_map_written_among_its_traces_is_the_same_the_second_time(tmp_path):
    write_day(tmp_path, 1)
    first, second = (api.infer(tmp_path, tmp_path / "map.geojson") for _ in range(2))
    assert len(first.tables["raw_traces"]) == len(second.tables["raw_traces"])
    refused(tmp_path, "one of the inputs", second.export, tmp_path / "day01.csv", "geojson", overwrite=True)


def test_a_datasets_export_spares_its_inputs(workspace):
    folder = workspace.dataset("fleet").folder
    for name in ("reference.geojson", "day01.csv"):
        refused(folder, "of the inputs", workspace.export, "fleet", folder / name, "geojson", overwrite=True)
        refused(folder, "of the inputs", api.load("fleet").export, folder / name, "geojson")


def test_publishing_neither_replaces_nor_removes_the_users_work(workspace, tiny):
    output = workspace.dataset("fleet").output
    tiny["nodes"][["geometry"]].to_file(output / "map.gpkg", layer="depots")
    refused(output, "map.gpkg.*Move it away", workspace.run, "fleet")
    redefine(workspace, '[settings.exports]\nformats = ["geojson"]')
    workspace.run("fleet")
    assert "depots" in gpd.list_layers(output / "map.gpkg")["name"].tolist()


def test_replacing_a_definition_keeps_its_privacy_unless_told_otherwise(tmp_path):
    workspace, day = api.workspace(tmp_path), write_day(tmp_path / "in", 1, trips=2)
    definition = workspace.add("vans", [day], settings={"exports.min_vehicles": 5})
    workspace.add("vans", [day.parent], replace=True)
    assert workspace.export_settings("vans").min_vehicles == 5
    workspace.add("vans", [day], settings={"exports.min_vehicles": "none"}, replace=True)
    assert workspace.export_settings("vans").min_vehicles is None
    definition.write_text("[settings.exports\nmin_vehicles = 5")
    with pytest.raises(SettingsError, match="cannot be read"):
        workspace.add("vans", [day], replace=True)
