"""Points sorted by grid cell. Memory follows the points, not their bounding box."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, inner_kernel, kernel
from roadmap_pipeline.compute.search import first_at_least

COLUMN = 1 << 32
"""A cell's key is `column * COLUMN + row`, so a column's cells are neighbours in key order."""


class Grid(NamedTuple):
    """`order` lists the points by cell, and `keys` holds their cells' keys in that order."""

    keys: np.ndarray
    order: np.ndarray
    cell_m: float


def cell_keys(xy: np.ndarray, cell_m: float) -> np.ndarray:
    return _cell_keys(contiguous(xy), float(cell_m))


def cell_corners(keys: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The west and south sides of the cells."""
    column, row = np.divmod(keys + COLUMN // 2, COLUMN)
    return column * cell_m, (row - COLUMN // 2) * cell_m


def grid_of(xy: np.ndarray, cell_m: float) -> Grid:
    keys = cell_keys(xy, cell_m)
    order = np.argsort(keys, kind="stable")
    return Grid(keys[order], order, float(cell_m))


@inner_kernel
def cell_key(x: float, y: float, cell_m: float) -> int:
    return int(np.floor(x / cell_m)) * COLUMN + int(np.floor(y / cell_m))


@kernel
def _cell_keys(xy: np.ndarray, cell_m: float) -> np.ndarray:
    keys = np.empty(len(xy), np.int64)
    for point in range(len(xy)):
        keys[point] = cell_key(xy[point, 0], xy[point, 1], cell_m)
    return keys


@inner_kernel
def column_span(grid: Grid, x: float, y: float, shift: int) -> tuple[int, int]:
    """The slice of `grid.order` for three cells around (x, y), `shift` columns to the east.

    Shifts -1, 0 and 1 together hold every point within `grid.cell_m`.
    """
    key = cell_key(x, y, grid.cell_m) + shift * COLUMN
    first = stop = first_at_least(grid.keys, key - 1)
    while stop < len(grid.keys) and grid.keys[stop] < key + 2:
        stop += 1
    return first, stop
