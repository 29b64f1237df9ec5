"""The nightly schedule, and the sensor for new datasets."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import time

import dagster as dg

from roadmap_pipeline import api
from roadmap_pipeline.engine.digests import stamp_of
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.orchestration.assets import DATASETS, pipeline
from roadmap_pipeline.orchestration.processes import fail_dead_runs
from roadmap_pipeline.store.layout import NAME, Dataset
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.workspaces.plan import DatasetPlan

DEFAULT_CRON = "0 2 * * *"
DEFAULT_SETTLE_S = 30
"""A copy over a slow network may stall for a while, so files must lie still for this long."""
PARTITION_TAG = "dagster/partition"


def nightly_schedule(variables: Mapping[str, str] = os.environ) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=pipeline,
        cron_schedule=variables.get("ROADMAP_CRON") or DEFAULT_CRON,
        execution_timezone=variables.get("ROADMAP_TIMEZONE") or "UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Runs the datasets whose sources, settings or code changed, and those whose last run failed."""
        workspace = api.workspace()
        idle = [name for name in workspace.names() if not _is_running(context.instance, name)]
        due = {name: status.reason for name in idle if (status := workspace.status(name)).needs_run}
        register(context.instance, list(due))
        for name, reason in due.items():
            context.log.info("Running %s: %s", name, reason)
            yield dg.RunRequest(run_key=name, partition_key=name)
        if not due:
            yield dg.SkipReason("No dataset has changed.")

    return nightly


def new_dataset_sensor() -> dg.SensorDefinition:
    settle_s = int(os.environ.get("ROADMAP_SETTLE_SECONDS") or DEFAULT_SETTLE_S)

    @dg.sensor(
        job=pipeline,
        minimum_interval_seconds=max(1, settle_s // 2),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_datasets(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Registers each folder under data/ as a partition, and runs a new one once its files lie still."""
        fail_dead_runs(context.instance)
        workspace, now_s = api.workspace(), time()
        register(context.instance, workspace.names())
        for folder in workspace.home.glob("data/[!._]*/"):
            if not NAME.fullmatch(folder.name):
                context.log.warning("%r is passed by: use only letters, digits, spaces and .-_", folder.name)
        earlier, watched, requests = json.loads(context.cursor or "{}"), {}, []
        for dataset in map(workspace.dataset, workspace.names(fetched=True)):
            if dataset.read_state().published or not (signature := _signature(dataset)):
                continue
            last_signature, since_s = earlier.get(dataset.name, (None, now_s))
            watched[dataset.name] = signature, since_s if signature == last_signature else now_s
            is_still = signature == last_signature and now_s - since_s >= settle_s
            if is_still and not _is_running(context.instance, dataset.name):
                # Dagster runs a key once, so a broken dataset is tried again only when its files change.
                requests.append(dg.RunRequest(f"{dataset.name} {signature}", partition_key=dataset.name))
        return dg.SensorResult(run_requests=requests, cursor=json.dumps(watched))

    return new_datasets


def register(instance: dg.DagsterInstance, names: list[str]) -> None:
    """Make datasets partitions, if they are not yet."""
    if new := [name for name in names if not instance.has_dynamic_partition(str(DATASETS.name), name)]:
        instance.add_dynamic_partitions(str(DATASETS.name), new)


def _is_running(instance: dg.DagsterInstance, name: str) -> bool:
    statuses = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
    return instance.get_runs_count(dg.RunsFilter(statuses=statuses, tags={PARTITION_TAG: name})) > 0


def _signature(dataset: Dataset) -> str | None:
    """Changes when a file in the folder, or a source elsewhere, does. None while there is no file."""
    files: set[Path] = {path for path in dataset.folder.rglob("*") if path.is_file()}
    with suppress(RoadmapError):  # a fault is for the run to report
        files.update(file for source in DatasetPlan(dataset, STAGES).sources for file in source.files)
    try:
        return digest_of({str(path): stamp_of(path) for path in files}) if files else None
    except OSError:  # a file was renamed meanwhile
        return None
