import json
import socket
import subprocess
import sys

import dagster as dg
import pytest

from roadmap_pipeline.definitions import definitions
from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.orchestration import automation
from roadmap_pipeline.orchestration.config import config_of, options_of
from roadmap_pipeline.orchestration.processes import PROCESS_TAG, fail_dead_runs, process_tag
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline.workspaces.run import RunOptions
from roadmap_pipeline_tests.fleets import STAGE_NAMES, write_day


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def test_every_stage_is_a_described_and_versioned_asset():
    dg.Definitions.validate_loadable(definitions)
    specs = definitions.resolve_all_asset_specs()
    assert {spec.key.to_user_string() for spec in specs} == set(STAGE_NAMES)
    assert all(spec.description and spec.code_version and spec.partitions_def for spec in specs)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_launchpad_takes_every_setting(preset):
    chosen = configure(STAGES, preset, {})
    overrides = {f"{stage}.{name}": value for stage in chosen for name, value in chosen[stage]}
    config = config_of(RunOptions(overrides | {"split_traces.since": "2025-03-01"}), STAGES)
    job = definitions.resolve_job_def("pipeline")
    checked = dg.validate_run_config(job, {"resources": {"roadmap": {"config": config}}})
    options = options_of(checked["resources"]["roadmap"]["config"])
    assert configure(STAGES, "default", {**options.settings, "split_traces.since": None}) == chosen


def test_a_reused_stage_still_reports_its_version_counts_and_checks(workspace, instance):
    automation.register(instance, ["fleet"])
    result = definitions.resolve_job_def("pipeline").execute_in_process(
        partition_key="fleet", instance=instance
    )
    (made,) = result.asset_materializations_for_node("inferred_map")
    edges = workspace.tables("fleet")["inferred_map"]
    assert made.tags["dagster/data_version"] == workspace.status("fleet").stages["inferred_map"].version
    assert (made.metadata["reused"].value, made.metadata["dagster/partition_row_count"].value) == (
        True,
        len(edges),
    )
    assert [column.name for column in made.metadata["dagster/column_schema"].schema.columns] == list(edges)
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * 4


def test_a_partition_key_cannot_leave_the_workspace(workspace, instance):
    automation.register(instance, ["../fleet"])
    job = definitions.resolve_job_def("pipeline")
    with pytest.raises(dg.Failure, match="cannot name a dataset"):
        job.execute_in_process(partition_key="../fleet", instance=instance)


def test_the_sensor_waits_until_files_lie_still_and_passes_downloads_by(workspace, instance, monkeypatch):
    cursor = None

    def tick(at_s):
        nonlocal cursor
        monkeypatch.setattr(automation, "time", lambda: at_s)
        result = automation.new_dataset_sensor()(dg.build_sensor_context(instance=instance, cursor=cursor))
        cursor = result.cursor
        return [request.partition_key for request in result.run_requests]

    Definition(sources=("traces.csv",), sample="town").write(workspace.home / "data" / "waiting")
    write_day(workspace.home / "data" / "new", 1)
    assert tick(0) == tick(20) == []
    write_day(workspace.home / "data" / "new", 2)
    assert tick(40) == tick(60) == []
    assert tick(80) == ["new"]
    assert sorted(instance.get_dynamic_partitions("datasets")) == ["fleet", "new", "waiting"]
    skipped_or_run = automation.nightly_schedule()(dg.build_schedule_context(instance=instance))
    assert [request.partition_key for request in skipped_or_run] == ["new"]


def test_a_killed_run_does_not_hold_its_place_in_the_queue(instance):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        tags = [{PROCESS_TAG: json.dumps([socket.gethostname(), ended.pid, 0])}, process_tag()]
    runs = [
        instance.add_run(dg.DagsterRun("pipeline", tags=each, status=dg.DagsterRunStatus.STARTED))
        for each in tags
    ]
    fail_dead_runs(instance)
    assert [instance.get_run_by_id(run.run_id).status.value for run in runs] == ["FAILURE", "STARTED"]
