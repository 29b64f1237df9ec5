"""The workers that compute tiles: local processes, or a Dask cluster. A lost task is submitted again."""

import logging
import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from roadmap_pipeline.compute.kernels import thread_count
from roadmap_pipeline.errors import RoadmapError, SettingsError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SCHEDULER_VARIABLE = "ROADMAP_SCHEDULER"
CONNECT_S = 10
ATTEMPTS = 3
"""A task that has killed its worker this often will do so again."""
AHEAD = 2
"""Tasks handed out for each worker, so that none waits and few tiles are in memory."""
IDLE_S = 5
"""Local workers last from one stage to the next, and then give their memory back."""


class WorkerError(RoadmapError):
    """The workers cannot compute a tile."""


class Workers(NamedTuple):
    submit: Callable[[Callable[[], Any]], Future]
    size: int
    losses: tuple[type[BaseException], ...]
    """The exceptions that mean that the worker died."""

    def results(self, tasks: Iterable[Callable[[], Result] | Future]) -> Iterator[Result]:
        """Each task's result, in order. Tasks are consumed lazily. A future is passed through."""
        running: deque[tuple[Any, Future]] = deque()
        try:
            for task in tasks:
                running.append((task, task if isinstance(task, Future) else self.submit(task)))
                if len(running) >= AHEAD * self.size:
                    yield self._result(*running.popleft())
            while running:
                yield self._result(*running.popleft())
        finally:
            for _, future in running:
                future.cancel()

    def _result(self, task: Callable[[], Result], future: Future) -> Result:
        for attempt in range(ATTEMPTS):
            try:
                return (self.submit(task) if attempt else future).result()
            except self.losses:
                log.warning("A worker was lost before it had finished a tile.")
        raise WorkerError(
            f"A tile ended its worker {ATTEMPTS} times, most likely for lack of memory. "
            "Set split_traces.tile_m lower, or give the workers more memory."
        )


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    """The cluster at this address, or at `$ROADMAP_SCHEDULER`; with neither, a process for each core."""
    if address := scheduler or os.environ.get(SCHEDULER_VARIABLE):
        with _cluster(address) as workers:
            yield workers
    else:
        with warnings.catch_warnings():
            # loky replaces a worker that is idle or has grown, between two tasks, and nothing is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            yield Workers(_submit_locally, thread_count(), (BrokenExecutor,))


def _submit_locally(task: Callable[[], Any]) -> Future:
    """Unlike the standard pool, loky's needs no `__main__` guard in a script, and replaces itself."""
    from loky import get_reusable_executor

    one_thread = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    try:
        executor = get_reusable_executor(thread_count(), timeout=IDLE_S, env=one_thread)
        future = executor.submit(task)
        # loky watches a worker that it has just restarted only from the next submission on.
        executor.submit(int)
        return future
    except BrokenExecutor as error:
        lost: Future = Future()
        lost.set_exception(error)
        return lost


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise SettingsError(
            f"{address}: a Dask cluster needs the package distributed. Install roadmap-pipeline[dask]."
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"{address}: no Dask scheduler answers there ({error}). Check the address, such as tcp://host:8786."
        ) from None
    with client, warnings.catch_warnings():
        # A tile travels inside its task, so that the scheduler still has it when a worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        threads = sum(client.nthreads().values())
        if not threads:
            log.warning("The scheduler at %s has no workers yet. Waiting for one.", address)
        yield Workers(client.get_executor(pure=False).submit, max(threads, 1), (distributed.KilledWorker,))
