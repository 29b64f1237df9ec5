"""How per-fix loops are compiled, and spread over the cores."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import ArrayLike

from roadmap_pipeline.compute.kernel_cache import KernelCache

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

int64 = cast(Callable[[Any], int], np.int64)
"""Casts an argument inside a kernel. numba compiles a callee again for each literal and integer width."""

CHUNKS_PER_THREAD = 8
"""Chunks differ in cost; a few per thread keep every core busy to the end."""


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            log.info("Compiling kernels. This happens once after an install and takes about half a minute.")

    def on_end(self, _: event.Event) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompileNotice())


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it. It releases the GIL, so threads run it in parallel."""
    return _compiled(function)


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates no memory and is inlined into its callers.

    Counting references to its arrays would cost more than its work. Only the private `_nrt` turns that off.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        dispatcher._cache = KernelCache(function)
    except RuntimeError:  # numba found no folder to write to
        _warn_of_no_cache()
    return cast(Function, dispatcher)


@cache
def _warn_of_no_cache() -> None:
    log.warning("Kernels are compiled on every run. Set NUMBA_CACHE_DIR to a writable folder to keep them.")


def contiguous(values: ArrayLike, dtype: type = np.float64) -> np.ndarray:
    """The values as a writable C-ordered array. numba compiles a kernel again for each other layout."""
    return np.require(values, dtype, ["C", "W"])


def thread_count() -> int:
    """The cores that this process may use; `NUMBA_NUM_THREADS` lowers it."""
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]  # set at run time
    return int(os.environ.get("NUMBA_NUM_THREADS", cores))


@cache
def _thread_pool(count: int) -> ThreadPoolExecutor:
    """The pool is reused, because starting threads takes longer than many jobs do."""
    return ThreadPoolExecutor(count)


def in_parallel(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of jobs that do not depend on each other, run in threads.

    The pool starts from the last job, and the calling thread runs those that the pool has not started.
    A job may therefore call this function itself without a deadlock.
    """
    if thread_count() == 1:
        return [job() for job in jobs]
    futures = [_thread_pool(thread_count() - 1).submit(job) for job in jobs[:0:-1]][::-1]
    try:
        first = jobs[0]()
        return [
            first,
            *(job() if each.cancel() else each.result() for job, each in zip(jobs[1:], futures, strict=True)),
        ]
    finally:
        for future in futures:
            future.cancel()


def in_chunks(work: Callable[[int, int], Result], count: int, least: int = 1) -> list[Result]:
    """Call `work(low, high)` on ranges that cover `range(count)`, in threads; results come in order.

    What `work` computes for an item must not depend on where the ranges are cut. Fewer items than
    `least` are not worth handing to another thread.
    """
    chunks = max(1, min(count // least, thread_count() * CHUNKS_PER_THREAD))
    cuts = [count * chunk // chunks for chunk in range(chunks + 1)]
    return in_parallel(*(partial(work, low, high) for low, high in pairwise(cuts)))
