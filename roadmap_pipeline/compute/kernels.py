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
"""In a kernel, makes a 64-bit integer of a literal or a narrow one; each would compile its callees again."""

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
    """A kernel that allocates nothing, and so counts no references. It is inlined into those that call it.

    Counting references to arrays, and passing them, cost more than a small function's work.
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
    """The array in the one layout that kernels are given; any other would compile them again."""
    return np.require(values, dtype, ["C", "W"])


def thread_count() -> int:
    """The cores that this process may use; `NUMBA_NUM_THREADS` lowers it."""
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]  # set at run time
    return int(os.environ.get("NUMBA_NUM_THREADS", cores))


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Kept, as starting threads takes longer than many a job."""
    return ThreadPoolExecutor(count)


def in_parallel(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of jobs that do not depend on each other, run in threads.

    Helpers work from the last job back, and the caller runs each that they have not begun. So it never
    waits for a busy helper, and a job may itself call this.
    """
    if thread_count() == 1:
        return [job() for job in jobs]
    offered = [_helpers(thread_count() - 1).submit(job) for job in jobs[:0:-1]][::-1]
    try:
        first = jobs[0]()
        return [
            first,
            *(job() if o.cancel() else o.result() for job, o in zip(jobs[1:], offered, strict=True)),
        ]
    finally:
        for offer in offered:
            offer.cancel()


def in_chunks(work: Callable[[int, int], Result], count: int, least: int = 1) -> list[Result]:
    """Call `work(low, high)` on ranges that cover `range(count)`, in threads; results come in order.

    What `work` computes for an item must not depend on where the ranges are cut. Fewer items than
    `least` are not worth handing to another thread.
    """
    chunks = max(1, min(count // least, thread_count() * CHUNKS_PER_THREAD))
    cuts = [count * chunk // chunks for chunk in range(chunks + 1)]
    return in_parallel(*(partial(work, low, high) for low, high in pairwise(cuts)))
