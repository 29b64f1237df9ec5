import json
import socket
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from roadmap_pipeline.definitions import definitions
from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.orchestration import automation
from roadmap_pipeline.orchestration.config import config_of, options_of
from roadmap_pipeline.orchestration.processes import PROCESS_TAG, fail_dead_runs, process_tag
from roadmap_pipeline.workspaces.run import RunOptions
from roadmap_pipeline_tests.fleets import STAGE_NAMES, redefine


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
    assert (made.metadata["seconds"].value, made.metadata["published"].value) == (0, "yes")
    assert [column.name for column in made.metadata["dagster/column_schema"].schema.columns] == list(edges)
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * (4 + len(STAGES))


def test_a_partition_key_cannot_leave_the_workspace(workspace, instance):
    automation.register(instance, ["../fleet"])
    job = definitions.resolve_job_def("pipeline")
    with pytest.raises(dg.Failure, match="cannot name a dataset"):
        job.execute_in_process(partition_key="../fleet", instance=instance)


def test_a_killed_run_does_not_hold_its_place_in_the_queue(instance):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        tags = [{PROCESS_TAG: json.dumps([socket.gethostname(), ended.pid, 0, "one"])}, process_tag("other")]
    runs = [
        instance.add_run(dg.DagsterRun("pipeline", tags=each, status=dg.DagsterRunStatus.STARTED))
        for each in tags
    ]
    fail_dead_runs(instance)
    assert [instance.get_run_by_id(run.run_id).status.value for run in runs] == ["FAILURE", "STARTED"]


def materialize(instance, *assets, config=None):
    automation.register(instance, ["fleet"])
    result = definitions.resolve_job_def("pipeline").execute_in_process(
        config,
        instance,
        "fleet",
        asset_selection=[dg.AssetKey(each) for each in assets] or None,
        raise_on_error=False,
    )
    made = {
        event.asset_key.path[0]: {key: each.value for key, each in event.materialization.metadata.items()}
        for event in result.get_asset_materialization_events()
    }
    return result, made, instance.get_run_by_id(result.run_id).tags["published"]


@pytest.mark.parametrize(
    "config",
    [
        {"resources": {"roadmap": {"config": {"settings": {"exports": {"formats": ["geojson"]}}}}}},
        {"ops": {"exports": {"config": {"formats": ["geojson"]}}}},
    ],
)
def test_an_override_applies_in_either_place_and_is_not_called_published(workspace, instance, config):
    _, made, published = materialize(instance, "exports", config=config)
    assert made["exports"]["files"] == "map.geojson"
    assert (made["exports"]["published"], published) == ("no: the run has settings of its own", "no")
    assert "published_in" not in made["exports"]


def test_the_last_asset_alone_publishes_and_records_all_that_it_made(workspace, instance):
    redefine(workspace, "[settings.evaluation_metrics]\nlane_sweep = true")
    result, made, published = materialize(instance, "report")
    assert (list(made), published) == (STAGE_NAMES, "yes")
    assert [name for name in made if not made[name]["reused"]] == ["evaluation_metrics", "report"]
    assert {each["published"] for each in made.values()} == {"yes"}
    assert "graph_validity" in [each.check_name for each in result.get_asset_check_evaluations()]
    score = made["evaluation_metrics"]["fleet: topo_f"]
    assert 0.5 < score == round(score, 3)
    assert all(column.description for column in made["evaluation_metrics"]["dagster/column_schema"].columns)


def test_an_asset_is_called_published_only_once_it_is(workspace, instance):
    redefine(workspace, '[settings.exports]\nformats = ["parquet"]')
    result, made, _ = materialize(instance, "exports", "report")
    assert made["exports"].keys().isdisjoint({"published", "published_in"})
    (later,) = [
        event.asset_observation_data.asset_observation for event in result.get_asset_observation_events()
    ]
    assert (later.asset_key.path, later.metadata["published"].value) == (["exports"], "yes")


def test_a_failure_names_settings_and_no_option_and_is_the_status(workspace, instance):
    (workspace.dataset("fleet").folder / "drivers.csv").write_text("driver,depot\nAnn,north\n")
    result, _, published = materialize(instance)
    cause = result.failure_data_for_node("raw_traces").user_failure_data.description
    assert ("skip_broken" in cause, " --" in cause, published) == (True, False, "no")
    assert (workspace.status("fleet").state, workspace.status("fleet").reason) == ("failed", cause)
    redefine(workspace, "[settings.raw_traces]\nskip_broken = true")
    assert workspace.status("fleet").state == "stale"


def test_old_runs_are_deleted_but_for_the_last_that_published(workspace, instance):
    redefine(workspace, "[housekeeping]\nkeep_run_logs = 2")
    ids = []
    for tags in ({}, {"published": "yes"}, {"published": "yes"}, {"published": "no"}, {"published": "no"}):
        run = dg.DagsterRun(
            "pipeline", tags={"dagster/partition": "fleet"} | tags, status=dg.DagsterRunStatus.SUCCESS
        )
        ids.append(instance.add_run(run).run_id)
    materialize(instance, "raw_traces")
    assert [instance.has_run(each) for each in ids] == [True, False, True, False, True]
    assert not Path(instance.event_log_storage.path_for_shard(ids[1])).exists()
