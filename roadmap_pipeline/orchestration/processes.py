"""Runs whose process was killed. Dagster counts them as running for ever, until its queue is full of them."""

import json
import socket

import dagster as dg
import psutil

PROCESS_TAG = ".dagster/roadmap_process"
"""The leading dot hides a tag in the UI."""
CLOCK_SLACK_S = 60.0
"""The start of a process is reckoned from the boot time, which moves when the clock is set."""


def process_tag(run_id: str) -> dict[str, str]:
    """Names this process as the run's. Its start time tells it from a later process with the same id."""
    process = psutil.Process()
    return {PROCESS_TAG: json.dumps([socket.gethostname(), process.pid, process.create_time(), run_id])}


def fail_dead_runs(instance: dg.DagsterInstance) -> None:
    unfinished = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING])
    for run in instance.get_runs(unfinished):
        process = json.loads(run.tags.get(PROCESS_TAG, "[]"))
        is_inherited = process[3:] == [run.parent_run_id]  # a re-execution starts with its parent's tags
        if process and not is_inherited and _has_ended(*process[:3]):
            latest = instance.get_run_by_id(run.run_id)
            if latest and not latest.is_finished:
                instance.report_run_failed(latest, "The run's process was killed. Earlier results are safe.")


def _has_ended(host: str, pid: int, started_s: float) -> bool:
    if host != socket.gethostname():
        return False
    try:
        process = psutil.Process(pid)
        return (
            process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - started_s) > CLOCK_SLACK_S
        )
    except psutil.NoSuchProcess:
        return True
