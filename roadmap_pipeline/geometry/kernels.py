"""How per-fix loops are compiled, and spread over the cores."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from roadmap_pipeline.geometry.kernel_cache import KernelCache

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

whole = cast(Callable[[Any], int], np.int64)
"""In a kernel, makes a 64-bit integer of a literal or a narrow one; each would compile its callees again."""

CHUNKS_PER_THREAD = 4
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
    """A kernel that allocates nothing, and so need not count references to the arrays it passes on.

    Counting is atomic, and costs more than the work in a small function called once a fix.
    """
    return _compiled(function, _nrt=False)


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


def thread_count() -> int:
    """The cores that this process may use; `NUMBA_NUM_THREADS` lowers it."""
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]  # set at run time
    return int(os.environ.get("NUMBA_NUM_THREADS", cores))


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of jobs that do not depend on each other, run in threads."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(lambda job: job(), jobs))


def in_chunks(work: Callable[[int, int], Result], count: int) -> list[Result]:
    """Call `work(low, high)` on ranges that cover `range(count)`, in threads; results come in order.

    What `work` computes for an item must not depend on where the ranges are cut.
    """
    threads = thread_count()
    cuts = np.linspace(0, count, max(1, min(count, threads * CHUNKS_PER_THREAD)) + 1).astype(int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, cuts[:-1], cuts[1:]))
