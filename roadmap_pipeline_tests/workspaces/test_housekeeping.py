import shutil
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline_tests.fleets import STAGE_NAMES, computed, redefine, snapshot, write_day
from roadmap_pipeline_tests.store.fixture import FIXTURES


def whole(workspace):
    return [each.stage for each in workspace.history("fleet") if not each.archived]


def read_more(workspace, *days):
    """Add a file a night, and run just the first stage."""
    for day in days:
        write_day(workspace.dataset("fleet").folder, day)
        workspace.run("fleet", to="raw_traces")


def test_an_old_map_keeps_its_findings_and_lineage_and_loses_its_bulk(workspace, tmp_path):
    dataset, tables = workspace.dataset("fleet"), workspace.tables("fleet")
    old, edges, changes = (
        dataset.read_state().published["inferred_map"],
        tables["inferred_map"],
        tables["changes"],
    )
    write_day(dataset.folder, 3)
    workspace.run("fleet")
    assert whole(workspace) == STAGE_NAMES
    for _ in ("before pruning", "after"):
        kept = workspace.tables("fleet", old)
        assert kept["inferred_map"].equals(edges)
        assert kept["changes"].equals(changes)
        files = f"FROM lineage_files WHERE version = '{old}' AND role = 'sources'"
        assert sorted(workspace.sql("fleet", files)["file"]) == ["day01.csv", "day02.csv"]
        workspace.prune("fleet")
    assert len(
        gpd.read_file(*workspace.export("fleet", tmp_path / "old.gpkg", version=old), layer="edges")
    ) == len(edges)
    for ending in ("osm", "graphml", "netccfg", "geojson"):
        assert workspace.export("fleet", tmp_path / f"old.{ending}", version=old)[0].stat().st_size > 0
    assert workspace.export("fleet", tmp_path / "speeds.csv", "osrm", version=old)[0].stat().st_size > 0
    assert api.evaluate(api.load("fleet", old)).metrics["geo_precision_15m"] > 0.7
    with pytest.raises(RoadmapError, match="table passes of this version was freed"):
        workspace.sql("fleet", "FROM passes", old)
    private = {"exports.min_vehicles": 3, "exports.count_traces": True}
    with pytest.raises(RoadmapError, match="min_vehicles needs the passes"):
        workspace.export("fleet", tmp_path / "private.gpkg", version=old, settings=private)
    assert computed(workspace.run("fleet")) == []


def test_the_fixes_of_a_removed_or_overwritten_file_stay_until_they_are_pruned(workspace):
    folder = workspace.dataset("fleet").folder
    read_more(workspace, 3)
    third = workspace.history("fleet")[-1]
    write_day(folder, 3, trips=5)
    read_more(workspace, 4, 5)
    fifth = workspace.history("fleet")[-1]
    (folder / "day05.csv").unlink()
    read_more(workspace, 6)
    for version in (third, fifth):
        assert (
            len(workspace.tables("fleet", version.version)["raw_traces"]) == version.tables["raw_traces"].rows
        )
    assert whole(workspace).count("raw_traces") == 4  # these two, the published and the current
    workspace.prune("fleet")
    assert whole(workspace).count("raw_traces") == 2


@pytest.mark.parametrize("keep", [1, 2])
def test_a_log_that_only_grows_leaves_no_copies_behind(workspace, tmp_path, keep):
    redefine(workspace, f"[housekeeping]\nkeep_whole = {keep}")
    dataset = workspace.dataset("fleet")
    for day in (3, 4, 5):
        with (dataset.folder / "day02.csv").open("a") as log:
            log.write(write_day(tmp_path, day).read_text().partition("\n")[2])
        workspace.run("fleet", to="raw_traces")
    assert whole(workspace).count("raw_traces") == len(list(dataset.store.glob("parsed/*"))) == 1 + keep


@pytest.mark.parametrize("method", ["replace", "unlink"])
def test_archiving_that_is_cut_short_at_any_step_loses_nothing(workspace, monkeypatch, method):
    read_more(workspace, 3)
    third, real = workspace.history("fleet")[-1].version, getattr(Path, method)

    def cut_short(path, *arguments, **options):
        if third in path.name:
            raise KeyboardInterrupt
        return real(path, *arguments, **options)

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Path, method, cut_short)
        read_more(workspace, 4)
    assert len(workspace.tables("fleet", third)["raw_traces"]) > 0
    workspace.run("fleet", to="raw_traces")
    assert "raw_traces" not in workspace.tables("fleet", third)
    assert len(workspace.tables("fleet", third)["sources"]) == 3


def test_nothing_that_the_first_release_stored_is_freed_unasked(tmp_path):
    shutil.unpack_archive(FIXTURES / "workspace-0.1.0.zip", tmp_path)
    workspace = api.workspace(tmp_path)
    dataset = workspace.dataset("fleet")
    stored = {path: content for path, content in snapshot(dataset.store).items() if path.suffix == ".duckdb"}
    write_day(dataset.folder, 3)
    workspace.run("fleet")
    read_more(workspace, 4, 5)
    assert stored.items() <= snapshot(dataset.store).items()
