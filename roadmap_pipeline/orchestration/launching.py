"""`roadmap run`: materializing datasets from the command line, into the same history as the UI's."""

import multiprocessing
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from roadmap_pipeline.engine.stages import STAGES, up_to
from roadmap_pipeline.orchestration.assets import pipeline
from roadmap_pipeline.orchestration.automation import register
from roadmap_pipeline.orchestration.config import config_of
from roadmap_pipeline.orchestration.instance import event_log_held_open, open_instance, parallel_runs
from roadmap_pipeline.orchestration.pipeline import build_definitions
from roadmap_pipeline.orchestration.processes import process_tag
from roadmap_pipeline.orchestration.resource import PUBLISHED_TAG, RESOURCE_KEY
from roadmap_pipeline.orchestration.termination import interrupted_on_request
from roadmap_pipeline.workspaces.run import RunOptions

QUIET_CONSOLE = {"console": {"config": {"log_level": "CRITICAL"}}}

Progress = Callable[[str], AbstractContextManager[None]]
"""Shows the messages of a dataset's run, each after the prefix given."""


class RunReport(NamedTuple):
    stages: dict[str, str]
    """For each stage reached: computed, reused or failed."""
    error: str | None = None
    is_published: bool = False


class Launch(NamedTuple):
    location: str
    """The module from which the UI loads the definitions."""
    home: Path
    config: dict[str, Any]
    assets: list[str]
    progress: Progress


def run_datasets(
    location: str,
    home: Path,
    names: Sequence[str],
    options: RunOptions,
    last: str | None,
    progress: Progress,
    jobs: int | None,
) -> dict[str, RunReport]:
    """One Dagster run for each dataset. Several get a process each, so that even a crash is one's alone."""
    launch = Launch(
        location,
        home,
        config_of(options, STAGES),
        [each.name for each in (up_to(last) if last else STAGES)],
        progress,
    )
    if len(names) == 1:
        return {names[0]: _materialize(launch, names[0], prefix="")}
    pool = ThreadPoolExecutor(jobs or parallel_runs())
    try:
        return dict(zip(names, pool.map(lambda name: _in_own_process(launch, name), names), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in multiprocessing.active_children():
            process.terminate()


def _in_own_process(launch: Launch, name: str) -> RunReport:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_report, args=(launch, name, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return RunReport({}, "Its process ended early. If memory ran out, pass --jobs 1.")
    finally:
        process.join()


def _send_report(launch: Launch, name: str, sender: Connection) -> None:
    with suppress(KeyboardInterrupt):  # the parent process reports that
        sender.send(_materialize(launch, name, prefix=f"{name}: "))


def _materialize(launch: Launch, name: str, prefix: str) -> RunReport:
    job = build_definitions(automated=False).resolve_job_def(pipeline.name)
    run_id = str(uuid.uuid4())
    with (
        open_instance(launch.home) as instance,
        event_log_held_open(instance, run_id),
        interrupted_on_request(instance, run_id),
        launch.progress(prefix),
    ):
        register(instance, [name])
        _give_runs_an_origin(instance, launch.location)
        result = job.execute_in_process(
            run_config={"resources": {RESOURCE_KEY: {"config": launch.config}}, "loggers": QUIET_CONSOLE},
            instance=instance,
            run_id=run_id,
            partition_key=name,
            asset_selection=[dg.AssetKey(asset) for asset in launch.assets]
            if len(launch.assets) < len(STAGES)
            else None,
            tags=process_tag(run_id),
            raise_on_error=False,
        )
        run = instance.get_run_by_id(run_id)
    return _report_of(result, run or result.dagster_run)


def _give_runs_an_origin(instance: dg.DagsterInstance, location: str) -> None:
    """The UI can re-execute only a run that names its code location. No public function lets one name it."""
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "__repository__")
    origin = RemoteJobOrigin(repository, pipeline.name)
    instance.create_run_for_job = partial(instance.create_run_for_job, remote_job_origin=origin)  # type: ignore[method-assign]


def _report_of(result: dg.ExecuteInProcessResult, run: dg.DagsterRun) -> RunReport:
    stages, errors = {}, []
    for event in result.get_asset_materialization_events():
        metadata = event.step_materialization_data.materialization.metadata
        stages[str(event.step_key)] = "reused" if metadata["reused"].value else "computed"
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        stages[str(event.step_key)] = "failed"
        errors.append(
            failure.user_failure_data.description if failure.user_failure_data else str(failure.error)
        )
    if run.status == dg.DagsterRunStatus.CANCELED:
        errors = ["The run was terminated from the UI. Earlier results are safe."]
    elif not result.success and not errors:
        errors.append("The run did not finish. `roadmap ui` shows its log.")
    ordered = {stage.name: stages[stage.name] for stage in STAGES if stage.name in stages}
    is_published = run.tags.get(PUBLISHED_TAG) == "yes"
    return RunReport(ordered, "\n".join(dict.fromkeys(map(str, errors))) or None, is_published)
