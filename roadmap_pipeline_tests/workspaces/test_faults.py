import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from roadmap_pipeline.errors import InputError, RoadmapError
from roadmap_pipeline.traces import parsing
from roadmap_pipeline_tests.fleets import STAGE_NAMES, computed, redefine, snapshot, write_day
from roadmap_pipeline_tests.workspaces.kills import kill_runs, results

OTHER_FORMAT = '[settings.exports]\nformats = ["parquet"]'


def stage_file(workspace, stage):
    dataset = workspace.dataset("fleet")
    return dataset.versions.path(stage, dataset.read_state().published[stage])


def test_kills_lose_nothing(tmp_path):
    assert max(kill_runs(tmp_path, count=3)) > 0


def test_a_full_disk_leaves_the_last_results(workspace):
    resource = pytest.importorskip(
        "resource", reason="needs a limit on file size to stand in for a full disk"
    )
    dataset, before = workspace.dataset("fleet"), results(workspace)
    outputs = snapshot(dataset.output)
    write_day(dataset.folder, 3)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(RoadmapError, match="cannot be written"):
            workspace.run("fleet")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (results(workspace), snapshot(dataset.output)) == (before, outputs)
    assert not list(workspace.home.rglob(".writing-*"))
    assert computed(workspace.run("fleet", to="split_traces")) == STAGE_NAMES[:2]


def test_a_source_that_changes_during_the_read_is_not_kept(workspace, monkeypatch):
    path, parse = write_day(workspace.dataset("fleet").folder, 3), parsing.parse_sources
    whole = path.read_bytes()

    def parse_while_it_is_rewritten(batch, settings):
        path.write_bytes(b"".join(whole.splitlines(keepends=True)[:20]))
        tables = parse(batch, settings)
        path.write_bytes(whole)
        return tables

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"day03\.csv: the file changed"):
        patch.setattr(parsing, "parse_sources", parse_while_it_is_rewritten)
        workspace.run("fleet")
    workspace.run("fleet", to="raw_traces")
    sources = workspace.tables("fleet", workspace.history("fleet")[-1].version)["sources"]
    assert sources["rows_read"].iloc[-1] == len(whole.splitlines()) - 1


def test_an_edit_that_keeps_the_size_and_time_is_seen(workspace, monkeypatch):
    monkeypatch.setattr("roadmap_pipeline.engine.digests.SETTLED_NS", 0)
    workspace.run("fleet")
    path = workspace.dataset("fleet").folder / "day01.csv"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"2025-03-01", b"2025-02-01"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert workspace.status("fleet").reason.endswith("day01.csv changed")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:20_000],
        lambda content: content[:13_000] + b"?" + content[13_001:],
    ],
    ids=["emptied", "cut", "one byte"],
)
def test_a_damaged_stage_stops_no_other_and_is_made_again(workspace, tmp_path, damage):
    before, path = results(workspace), stage_file(workspace, "centerlines")
    path.write_bytes(damage(path.read_bytes()))
    assert len(workspace.sql("fleet", "FROM edges")) > 0
    assert workspace.export("fleet", tmp_path / "map.gpkg")[0].exists()
    with pytest.raises(RoadmapError, match=r"damaged|orrupt|IO Error"):
        workspace.sql("fleet", "FROM centerlines")
    assert computed(workspace.run("fleet")) == ["centerlines"]
    assert results(workspace) == before


def test_a_store_that_lost_its_small_files_finds_its_versions_again(workspace):
    store, before = workspace.dataset("fleet").store, results(workspace)
    for path in [store / "state.json", store / "digests.json", *store.glob("parsed/*")]:
        path.write_text("{ cut sho")
    assert computed(workspace.run("fleet")) == []
    assert results(workspace) == before


def test_of_two_runs_one_computes_and_the_other_reuses(workspace):
    redefine(workspace, OTHER_FORMAT)
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(workspace.run, ["fleet", "fleet"]))
    assert sorted(map(computed, outcomes)) == [[], ["exports", "report"]]


@pytest.mark.parametrize("read_only", [True, False])
def test_a_notebook_that_holds_a_stage_open_stops_no_run(workspace, read_only):
    notebook = (
        f"import duckdb, sys; held = duckdb.connect(sys.argv[1], {read_only}); print(flush=True); input()"
    )
    command = [sys.executable, "-c", notebook, stage_file(workspace, "inferred_map")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert len(workspace.sql("fleet", "FROM edges")) > 0
        redefine(workspace, OTHER_FORMAT)
        assert computed(workspace.run("fleet")) == ["exports", "report"]
        holder.communicate(b"\n")
