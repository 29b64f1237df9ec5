"""Points sorted by grid cell. Memory follows the points, not their bounding box."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.kernels import inner_kernel

COLUMN = 1 << 32
"""A cell's key is `column * COLUMN + row`, so a column's cells are neighbours in key order."""


class Grid(NamedTuple):
    """`order` lists the points by cell, and `keys` holds their cells' keys in that order."""

    keys: np.ndarray
    order: np.ndarray
    cell_m: float


def cell_keys(xy: np.ndarray, cell_m: float) -> np.ndarray:
    cells = np.floor(xy / cell_m).astype(np.int64)
    return cells[:, 0] * COLUMN + cells[:, 1]


def grid_of(xy: np.ndarray, cell_m: float) -> Grid:
    keys = cell_keys(xy, cell_m)
    order = np.argsort(keys, kind="stable")
    return Grid(keys[order], order, float(cell_m))


@inner_kernel
def first_at_least(keys: np.ndarray, key: int) -> int:
    """`np.searchsorted` for one key; it compiles in a fraction of the time."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


@inner_kernel
def column_span(grid: Grid, x: float, y: float, shift: int) -> tuple[int, int]:
    """The slice of `grid.order` for three cells around (x, y), `shift` columns to the east.

    Shifts -1, 0 and 1 together hold every point within `grid.cell_m`.
    """
    key = (int(np.floor(x / grid.cell_m)) + shift) * COLUMN + int(np.floor(y / grid.cell_m))
    first = stop = first_at_least(grid.keys, key - 1)
    while stop < len(grid.keys) and grid.keys[stop] < key + 2:
        stop += 1
    return first, stop
