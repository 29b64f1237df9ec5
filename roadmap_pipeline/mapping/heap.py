"""A binary min-heap in two arrays, for the shortest-path searches inside kernels."""

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel

CAPACITY = 1 << 14
"""A search is local; one whose frontier outgrows this stops widening."""


def new_heap() -> tuple[np.ndarray, np.ndarray]:
    """Keys and items."""
    return np.empty(CAPACITY), np.empty(CAPACITY, np.uint32)


@inner_kernel
def push(keys: np.ndarray, items: np.ndarray, size: int, key: float, item: int) -> int:
    """Add an item; returns the new size."""
    if size == len(keys):
        return size
    slot = size
    while slot > 0 and keys[(slot - 1) >> 1] > key:
        keys[slot], items[slot] = keys[(slot - 1) >> 1], items[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    keys[slot], items[slot] = key, item
    return size + 1


@inner_kernel
def pop(keys: np.ndarray, items: np.ndarray, size: int) -> int:
    """Remove the least item, which is `items[0]`; returns the new size."""
    size -= 1
    key, item, slot = keys[size], items[size], 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        child += (child + 1 < size) & (keys[child + 1] < keys[child])
        if keys[child] >= key:
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = key, item
    return size
