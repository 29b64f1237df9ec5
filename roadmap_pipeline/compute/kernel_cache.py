"""numba's cache of compiled kernels, keyed by everything that is compiled into a kernel.

`cache=True` watches only the kernel's own file, so it serves old code after a callee or a constant in another
file changes. numba has no public way to set one function's cache key. This module therefore uses its
internals, and `pyproject.toml` allows one minor release of numba.
"""

import hashlib
import pickle
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import is_jitted


class KernelCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel, or None. numba always asks this before it saves one."""
        name = f"{self._impl.filename_base}.{_digest(self._py_func)}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, self._impl.locator.get_source_stamp())
        # numba would set up its whole compiler here. Running a kernel needs only the allocator.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _digest(function: Any) -> str:
    return hashlib.sha256(b"".join(_ingredients(function))).hexdigest()[:12]


def _ingredients(function: Any) -> Iterator[bytes]:
    """A kernel's source file, and the kernels, constants and named tuples that it names."""
    yield Path(function.__code__.co_filename).read_bytes()
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    for value in [*named, *function.__annotations__.values()]:
        if is_jitted(value) and value.py_func is not function:
            yield f"{_digest(value.py_func)} {value.targetoptions}".encode()
        elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
            yield pickle.dumps(value)
        elif hasattr(value, "_fields"):
            yield repr(value._fields).encode()
