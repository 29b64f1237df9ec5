"""Terminating a run of `roadmap run` from the UI. Dagster can signal only the runs that it launched."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

POLL_S = 1.0
STOPPED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


class RunLauncher(dg.DefaultRunLauncher):
    """Counts a run as terminated once it is marked so, since `roadmap run` watches for that mark."""

    def terminate(self, run_id: str) -> bool:
        return super().terminate(run_id) or _is_stopped(self._instance, run_id)


@contextmanager
def interrupted_on_request(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Interrupt this process, as Ctrl-C does, once the run is marked to be stopped."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(POLL_S):
            if _is_stopped(instance, run_id):
                signal.raise_signal(signal.SIGINT)
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _is_stopped(instance: dg.DagsterInstance, run_id: str) -> bool:
    run = instance.get_run_by_id(run_id)
    return run is not None and run.status in STOPPED
