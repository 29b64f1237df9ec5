"""Binary search inside kernels."""

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel


@inner_kernel
def first_at_least(keys: np.ndarray, key: float) -> int:
    """`np.searchsorted` for one key. It compiles in a fraction of the time, and to no branch on the keys."""
    low, size = 0, len(keys)
    while size > 1:
        half = size >> 1
        low += half * (keys[np.uint64(low + half - 1)] < key)
        size -= half
    return low + (size > 0 and keys[low] < key)
