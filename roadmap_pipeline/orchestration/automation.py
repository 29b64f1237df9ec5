"""The nightly schedule, and the sensor that keeps the UI in step with the workspace."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from time import time
from typing import NamedTuple, TypeVar

import dagster as dg

from roadmap_pipeline import api
from roadmap_pipeline.engine.digests import stamp_of
from roadmap_pipeline.engine.plan import stage_code_version
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.orchestration.assets import DATASETS, HOW_TO_ADD, pipeline
from roadmap_pipeline.orchestration.freshness import Fault, events_of
from roadmap_pipeline.orchestration.processes import fail_dead_runs
from roadmap_pipeline.orchestration.resource import PARTITION_TAG
from roadmap_pipeline.store.layout import Dataset, unusable_entries
from roadmap_pipeline.store.versions import digest_of
from roadmap_pipeline.workspaces.plan import DatasetPlan
from roadmap_pipeline.workspaces.status import status_of

Result = TypeVar("Result")

DEFAULT_CRON = "0 2 * * *"
DEFAULT_SETTLE_S = 30
"""A copy over a slow network may stall for a while, so files must stay unchanged for this long."""
TICK_S = 30
"""Dagster ends a tick after 60 s. A dataset that has not been examined by this time is left out of it."""
TICK_THREADS = 8
TICK_HASH_BYTES = 256 * 2**20
"""A tick hashes this much of a dataset's new files, in about a second, and takes the rest as changed."""
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]
WATCHED, RUNS = "_datasets", "_runs"
"""The keys of the sensor's cursor."""


def nightly_schedule(variables: Mapping[str, str] = os.environ) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=pipeline,
        description="Runs each dataset whose files, settings or code changed, or whose last run failed.",
        cron_schedule=variables.get("ROADMAP_CRON") or DEFAULT_CRON,
        execution_timezone=variables.get("ROADMAP_TIMEZONE") or "UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        workspace, instance = api.workspace(), context.instance

        def why_due(name: str) -> str | None:
            dataset = workspace.dataset(name)
            status = status_of(dataset, STAGES, TICK_HASH_BYTES)
            if not status.needs_run or _is_running(instance, name):
                return None
            return None if status.state == "new" and _was_stopped(instance, dataset) else status.reason

        found, faults = _examine(workspace.names(), why_due)
        due = {name: reason for name, reason in (found | faults).items() if reason}
        register(instance, list(due))
        for name, reason in due.items():
            context.log.info("Running %s: %s", name, reason)
            yield dg.RunRequest(run_key=name, partition_key=name)
        if not due:
            yield dg.SkipReason("No dataset has changed." if found else f"There is no dataset. {HOW_TO_ADD}")

    return nightly


class Watch(NamedTuple):
    """What the sensor remembers of a dataset from one tick to the next."""

    files: str
    """A digest of the sizes and times of its files."""
    since_s: float
    """When its files were first seen like that."""
    store: str
    """The same of its store and outputs, and the code."""
    state: str
    fault: Fault


def new_dataset_sensor() -> dg.SensorDefinition:
    settle_s = int(os.environ.get("ROADMAP_SETTLE_SECONDS") or DEFAULT_SETTLE_S)

    @dg.sensor(
        job=pipeline,
        description="Keeps a partition for each folder under data/, marks the stale ones with the check "
        "up_to_date, and runs a new one once its files stop changing.",
        minimum_interval_seconds=max(1, settle_s // 2),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_datasets(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        workspace, instance, now_s = api.workspace(), context.instance, time()
        fail_dead_runs(instance)
        names = workspace.names()
        notes = [*_sync_partitions(instance, names), *unusable_entries(workspace.home)]
        cursor = json.loads(context.cursor or "{}")
        before = {
            name: Watch._make([*each[:-1], Fault(*each[-1])])
            for name, each in cursor.get(WATCHED, {}).items()
        }
        code = [stage_code_version(stage) for stage in STAGES]
        idle = [name for name in names if not _is_running(instance, name)]
        found, faults = _examine(
            idle, lambda name: _watch(workspace.dataset(name), before.get(name), code, now_s)
        )
        watched = {name: before[name] for name in names if name in before} | found
        requests = []
        for name, watch in found.items():
            if _is_due(instance, workspace.dataset(name), watch, now_s - settle_s):
                # Dagster runs a key once, so a broken dataset is tried again only when its files change.
                requests.append(dg.RunRequest(f"{name} {watch.files}", partition_key=name))
            elif watch.fault.message:
                notes.append(watch.fault.message)
        notes += [f"{name}: {fault}." for name, fault in faults.items()]
        notes += [f"{name} is running." for name in names if name not in idle]
        summary = " ".join(notes) or (
            "Every dataset is current." if names else f"There is no dataset. {HOW_TO_ADD}"
        )
        if requests and notes:
            context.log.info(summary)
        old, new = ({name: each.fault for name, each in watches.items()} for watches in (before, watched))
        # Each run reports the check for its own dataset, so the result for all has to follow every run.
        runs = instance.get_runs_count() - instance.get_runs_count(dg.RunsFilter(statuses=UNFINISHED))
        newest = [runs, *(run.run_id for run in instance.get_runs(limit=1))]
        events = list(events_of(old, new)) if (old, cursor.get(RUNS)) != (new, newest) else []
        return dg.SensorResult(
            requests,
            None if requests else summary,
            json.dumps({WATCHED: watched, RUNS: newest}),
            asset_events=events,
        )

    return new_datasets


def register(instance: dg.DagsterInstance, names: list[str]) -> None:
    """Make datasets partitions, if they are not yet."""
    if new := [name for name in names if not instance.has_dynamic_partition(str(DATASETS.name), name)]:
        instance.add_dynamic_partitions(str(DATASETS.name), new)


def _sync_partitions(instance: dg.DagsterInstance, names: list[str]) -> list[str]:
    """Make the partitions equal to the datasets, and say which were removed. Their history is kept."""
    register(instance, names)
    gone = sorted(set(instance.get_dynamic_partitions(str(DATASETS.name))) - set(names))
    for name in gone:
        instance.delete_dynamic_partition(str(DATASETS.name), name)
    return [f"The partition {name} was removed, as data/ has no such folder. {HOW_TO_ADD}" for name in gone]


def _examine(names: Iterable[str], look: Callable[[str], Result]) -> tuple[dict[str, Result], dict[str, str]]:
    """What `look` finds for each dataset, and why it found nothing for those that failed or took too long."""
    pool = ThreadPoolExecutor(TICK_THREADS)
    futures = {name: pool.submit(look, name) for name in names}
    done, _ = wait(futures.values(), TICK_S)
    pool.shutdown(wait=False, cancel_futures=True)
    found, faults = {}, {}
    for name, future in futures.items():
        if future not in done:
            faults[name] = f"its files could not be examined in {TICK_S} s"
        elif error := future.exception():
            faults[name] = f"it could not be examined ({error})"
        else:
            found[name] = future.result()
    return found, faults


def _watch(dataset: Dataset, last: Watch | None, code: list[str], now_s: float) -> Watch:
    """The dataset as it is now. Its status is worked out again only if something has changed."""
    files = _stamps(_files_of(dataset))
    store = digest_of(
        [
            code,
            _stamps(
                [*dataset.store.glob("*.json"), *dataset.store.glob("stages/*"), *dataset.output.glob("*")]
            ),
        ]
    )
    if last and (last.files, last.store) == (files, store):
        return last
    status = status_of(dataset, STAGES, TICK_HASH_BYTES)
    since_s = last.since_s if last and last.files == files else now_s
    return Watch(files, since_s, store, status.state, Fault.of(dataset.name, status))


def _is_due(instance: dg.DagsterInstance, dataset: Dataset, watch: Watch, settled_s: float) -> bool:
    """Whether a dataset is new, and has untried files that stopped changing by `settled_s`."""
    if watch.state not in ("new", "broken") or watch.since_s > settled_s or dataset.read_state().published:
        return False
    ended = _end_of_last_run(instance, dataset)
    return bool(_files_of(dataset)) and ended not in (
        dg.DagsterRunStatus.CANCELED,
        dg.DagsterRunStatus.FAILURE,
    )


def _was_stopped(instance: dg.DagsterInstance, dataset: Dataset) -> bool:
    return _end_of_last_run(instance, dataset) == dg.DagsterRunStatus.CANCELED


def _end_of_last_run(instance: dg.DagsterInstance, dataset: Dataset) -> dg.DagsterRunStatus | None:
    """How the dataset's last run ended, unless its files have changed since it started."""
    changed_s = max((path.stat().st_ctime for path in _files_of(dataset)), default=0)
    for record in instance.get_run_records(dg.RunsFilter(tags={PARTITION_TAG: dataset.name}), limit=1):
        if (record.start_time or record.end_time or 0) > changed_s:
            return record.dagster_run.status
    return None


def _is_running(instance: dg.DagsterInstance, name: str) -> bool:
    return instance.get_runs_count(dg.RunsFilter(statuses=UNFINISHED, tags={PARTITION_TAG: name})) > 0


def _files_of(dataset: Dataset) -> set[Path]:
    """The files in the dataset's folder, and those that it reads elsewhere."""
    files = {path for path in dataset.folder.rglob("*") if path.is_file()}
    with suppress(RoadmapError):  # the status reports the fault
        plan = DatasetPlan(dataset, STAGES)
        files.update(file for source in plan.sources for file in source.files)
        files.update(file for stage in STAGES for paths in plan.user_files(stage).values() for file in paths)
    return files


def _stamps(paths: Iterable[Path]) -> str:
    return digest_of({str(path): stamp_of(path) for path in paths})
