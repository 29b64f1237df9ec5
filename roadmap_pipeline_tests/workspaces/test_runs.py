import shutil

import pytest

import roadmap_pipeline as api
from roadmap_pipeline.engine import plan
from roadmap_pipeline.engine.stages import STAGE_BY_NAME
from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.traces import parsing, reading
from roadmap_pipeline.workspaces.plan import DatasetPlan
from roadmap_pipeline.workspaces.run import CheckFailedError
from roadmap_pipeline_tests.fleets import (
    CROSS_STREET,
    SIDE_STREET,
    STAGE_NAMES,
    computed,
    redefine,
    snapshot,
    write_day,
)

WIDER_SPAN = "[settings.centerlines]\nspan_m = 70"


def test_a_copied_workspace_reuses_every_stage_and_changes_no_output(workspace):
    before = snapshot(workspace.dataset("fleet").output)
    assert workspace.status("fleet").state == "current"
    assert workspace.run("fleet") == dict.fromkeys(STAGE_NAMES, "reused")
    assert snapshot(workspace.dataset("fleet").output) == before
    assert {path.name for path in before} == {"findings.gpkg", "map.gpkg", "report.html"}


def test_the_stored_map_is_the_one_shot_map(workspace):
    one_shot = api.infer(sorted(workspace.dataset("fleet").folder.glob("*.csv")))
    stored = workspace.tables("fleet")
    for name in ("raw_traces", "inferred_map", "nodes", "turns"):
        assert stored[name].equals(one_shot.tables[name]), name


def test_a_setting_recomputes_the_stages_it_reaches_and_going_back_reuses(workspace):
    first = workspace.dataset("fleet").read_state().published
    redefine(workspace, WIDER_SPAN)
    stages = workspace.status("fleet").stages
    assert stages["point_clusters"].state == "current"
    assert stages["centerlines"].reasons[0].endswith("to 70.0")
    assert stages["inferred_map"].reasons == ["centerlines changed"]
    assert computed(workspace.run("fleet")) == STAGE_NAMES[3:]

    spans = "SELECT settings ->> 'span_m' AS span FROM lineage WHERE stage = 'centerlines' AND published"
    assert workspace.sql("fleet", spans)["span"].tolist() == ["70.0"]
    old_edges = workspace.tables("fleet", first["centerlines"][:8])["inferred_map"]

    redefine(workspace, "")
    assert computed(workspace.run("fleet")) == []
    assert workspace.dataset("fleet").read_state().published == first
    assert workspace.tables("fleet")["inferred_map"].equals(old_edges)


def test_changed_code_recomputes_its_stage(workspace, monkeypatch):
    real = plan.stage_code_version
    monkeypatch.setattr(
        plan, "stage_code_version", lambda stage: "new" if stage is STAGE_BY_NAME["exports"] else real(stage)
    )
    assert workspace.status("fleet").reason == "exports: the code changed"
    assert computed(workspace.run("fleet")) == ["exports", "report"]


def test_an_override_makes_a_version_and_moves_nothing(workspace):
    dataset = workspace.dataset("fleet")
    published, outputs = dataset.read_state().published, snapshot(dataset.output)
    assert computed(workspace.run("fleet", settings={"exports.formats": "geojson"})) == ["exports", "report"]
    assert (dataset.read_state().published, snapshot(dataset.output)) == (published, outputs)
    assert workspace.status("fleet").state == "current"
    trial = workspace.history("fleet")[-1].version
    assert workspace.sql("fleet", "SELECT file FROM exports", trial)["file"].tolist() == ["map.geojson"]


def test_outputs_follow_the_published_version(workspace):
    output = workspace.dataset("fleet").output
    (output / "notes.txt").write_text("mine")
    redefine(workspace, '[settings.exports]\nformats = ["parquet"]')
    workspace.run("fleet")
    (output / "report.html").unlink()
    assert workspace.status("fleet").needs_run
    assert computed(workspace.run("fleet")) == []
    assert {path.name for path in output.iterdir()} == {
        "findings.gpkg",
        "map.parquet",
        "notes.txt",
        "report.html",
    }


def test_a_further_day_is_parsed_alone_and_its_new_road_is_found(workspace, monkeypatch):
    folder, parsed, parse = workspace.dataset("fleet").folder, [], parsing.parse_sources
    monkeypatch.setattr(
        parsing, "parse_sources", lambda batch, how: parsed.extend(batch) or parse(batch, how)
    )
    write_day(folder, 3, [SIDE_STREET, [(800, 400), (1300, 400)]])
    assert workspace.status("fleet").reason.endswith("day03.csv added")
    assert computed(workspace.run("fleet")) == STAGE_NAMES
    assert [source.path.name for source in parsed] == ["day03.csv"]

    tables = workspace.tables("fleet")
    assert "new_road" in tables["changes"]["kind"].tolist()
    assert computed(workspace.run("fleet")) == []
    fresh = reading.read_traces(sorted(folder.glob("*.csv")), STAGE_BY_NAME["raw_traces"].settings_class())
    assert tables["raw_traces"].equals(fresh["raw_traces"])
    files = "FROM lineage_files NATURAL JOIN lineage WHERE stage = 'inferred_map' AND published"
    assert len(workspace.sql("fleet", files)) == 3


def test_a_rolling_window_ends_at_the_newest_fix(workspace):
    redefine(workspace, "[settings.split_traces]\nwindow_days = 0.95")
    assert computed(workspace.run("fleet", to="split_traces")) == ["split_traces"]
    version = workspace.history("fleet")[-1].version
    days = workspace.sql(
        "fleet", "SELECT DISTINCT day(to_timestamp(time_s)) AS day FROM split_traces", version
    )
    assert days["day"].tolist() == [2]


def test_a_much_worse_map_is_not_published_until_it_is_accepted(workspace):
    dataset = workspace.dataset("fleet")
    outputs, edges = snapshot(dataset.output), workspace.tables("fleet")["inferred_map"]
    for day in (1, 2):
        write_day(dataset.folder, day, [CROSS_STREET])
    with pytest.raises(CheckFailedError, match=r"quality_holds failed.*--accept"):
        workspace.run("fleet")
    assert snapshot(dataset.output) == outputs
    assert workspace.tables("fleet")["inferred_map"].equals(edges)

    assert workspace.run("fleet", accept=True)["inferred_map"] == "reused"
    assert len(workspace.tables("fleet")["inferred_map"]) < len(edges)
    assert computed(workspace.run("fleet")) == []


def test_a_dismissed_finding_stays_dismissed_as_data_grows(workspace):
    folder, changes = workspace.dataset("fleet").folder, workspace.tables("fleet")["changes"]
    workspace.dismiss("fleet", changes.loc[changes["kind"] == "missing_road", "finding_id"].item())
    assert (folder / "dataset.toml").read_text().startswith("# The test fleet.")
    assert workspace.status("fleet").stages["inferred_map"].state == "current"
    write_day(folder, 3)
    workspace.run("fleet")
    assert "missing_road" not in workspace.tables("fleet")["changes"]["kind"].tolist()


def test_prune_keeps_the_current_the_published_and_what_they_rest_on(workspace):
    dataset = workspace.dataset("fleet")
    workspace.run("fleet", settings={"centerlines.span_m": 80}, to="topology_graph")
    redefine(workspace, WIDER_SPAN)
    workspace.run("fleet", to="centerlines")
    assert workspace.prune("fleet", keep=1).versions == 0
    pruned = workspace.prune("fleet")
    assert (pruned.versions, pruned.freed_bytes > 0) == (2, True)
    assert computed(workspace.run("fleet", to="centerlines")) == []
    redefine(workspace, "")
    assert computed(workspace.run("fleet")) == []

    (dataset.folder / "day01.csv").unlink()
    workspace.prune("fleet")
    assert len(workspace.history("fleet")) == len(STAGE_NAMES)
    assert not list(dataset.store.glob("parsed/*"))


def test_a_newer_store_is_refused_untouched(workspace):
    (workspace.home / "store" / "_format.json").write_text('{"format_version": 2}')
    before = snapshot(workspace.home)
    for action in (workspace.run, workspace.prune, workspace.status, workspace.tables):
        with pytest.raises(StoreError, match="Upgrade"):
            action("fleet")
    assert snapshot(workspace.home) == before


def test_sources_may_be_patterns_or_the_whole_workspace(workspace):
    def files_read(pattern):
        redefine(workspace, f'sources = ["{pattern}"]')
        return [each.path.name for each in DatasetPlan(workspace.dataset("fleet"), workspace.stages).sources]

    assert files_read("day*1.csv") == ["day01.csv"]
    assert files_read("../..") == ["day01.csv", "day02.csv"]


def test_a_workspace_can_be_moved_with_the_sources_that_it_holds(workspace, tmp_path):
    sources = write_day(workspace.home / "incoming", 5).parent
    workspace.add("other", [sources])
    workspace.run("other", to="split_traces")
    moved = api.workspace(shutil.move(workspace.home, tmp_path / "moved"))
    assert computed(moved.run("other", to="split_traces")) == []


def test_a_rebuild_computes_every_stage_and_keeps_every_id(workspace):
    before = {name: workspace.tables("fleet")[name] for name in ("inferred_map", "nodes", "changes")}
    assert computed(workspace.run("fleet", rebuild=True)) == STAGE_NAMES
    assert all(table.equals(workspace.tables("fleet")[name]) for name, table in before.items())
    assert computed(workspace.run("fleet")) == []
