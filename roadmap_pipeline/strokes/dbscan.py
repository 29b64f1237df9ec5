"""DBSCAN with an orientation constraint (Qiu and Wang, Definitions 3 and 4; Algorithm 1, lines 1 to 15).

Points are sorted by grid cell and heading, so a neighbourhood is a few binary searches and no list of
neighbours is ever stored. A point that has joined a cluster is never looked at again as a candidate.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import in_chunks, inner_kernel, kernel
from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.compute.search import first_at_least
from roadmap_pipeline.geometry.grid import COLUMN, cell_keys

TURN = 360_000_000
"""Headings are compared in whole millionths of a degree, so being neighbours is exactly mutual."""
AROUND = np.array([column * COLUMN + row for column in (0, -1, 1) for row in (0, -1, 1)])
"""From a cell's key to its own and its neighbours'. Its own comes first: most searches end there."""


class _Cloud(NamedTuple):
    xy: np.ndarray
    trace: np.ndarray
    heading: np.ndarray
    cell: np.ndarray
    cell_bounds: np.ndarray
    around: np.ndarray
    """For each cell: those of the nine cells around it that hold points, and -1 for the others."""
    radius_m: float
    angle: int


class OrientedDbscan:
    """Sorts the points once, and then clusters any subset of them at any angle."""

    def __init__(self, xy: np.ndarray, heading_deg: np.ndarray, trace: np.ndarray, radius_m: float) -> None:
        heading = np.round(heading_deg * (TURN / 360)).astype(np.int64) % TURN
        keys, cell = np.unique(cell_keys(xy, radius_m), return_inverse=True)
        self._order = np.argsort(cell * TURN + heading, kind="stable")
        self._columns = (xy, trace, heading.astype(np.int32), cell.astype(np.int32))
        self._around = np.empty((len(keys), len(AROUND)), np.int32)
        for side, shift in enumerate(AROUND):
            found = np.searchsorted(keys, keys + shift) % max(len(keys), 1)
            self._around[:, side] = np.where(keys[found] == keys + shift, found, -1)
        self._radius_m = float(radius_m)

    def clusters(self, free: np.ndarray, angle_deg: float, min_traces: int) -> np.ndarray:
        """Each point's cluster, numbered from 0; -1 for noise and for points that are not `free`."""
        rows = self._order[free[self._order]]
        xy, trace, heading, cell = (column.take(rows, 0) for column in self._columns)
        bounds = bounds_of(np.bincount(cell, minlength=len(self._around)))
        cloud = _Cloud(
            xy, trace, heading, cell, bounds, self._around, self._radius_m, round(angle_deg / 360 * TURN)
        )
        core = np.zeros(len(rows), bool)
        in_chunks(lambda low, high: _mark_cores(cloud, min_traces, low, high, core), len(rows))
        found = np.full(len(rows), -1, np.int32)
        _grow(cloud, core, np.arange(len(rows) + 1), np.empty(len(rows), np.int64), found)
        cluster = np.full(len(free), -1, np.int32)
        cluster[rows] = found
        return cluster


@kernel
def _mark_cores(cloud: _Cloud, min_traces: int, low: int, high: int, core: np.ndarray) -> None:
    """Definition 4. The search stops at the first `min_traces` traces, however many more there are."""
    xy, trace, heading, cell, cell_bounds, around, radius_m, angle = cloud
    seen = np.empty(min_traces, np.int64)
    for point in range(low, high):
        seen[0], count, side = trace[point], 1, 0
        least = (heading[point] - angle) % TURN
        while side < 9 and count < min_traces:
            near = around[cell[point], side]
            side += 1
            if near < 0:
                continue
            first, stop = cell_bounds[near], cell_bounds[near + 1]
            start = first + first_at_least(heading[first:stop], least)
            for place in range(start, start + stop - first):
                other = place if place < stop else place - stop + first
                if count == min_traces or (heading[other] - least) % TURN > 2 * angle:
                    break
                if (xy[other, 0] - xy[point, 0]) ** 2 + (xy[other, 1] - xy[point, 1]) ** 2 <= radius_m**2:
                    seen[count], slot = trace[other], 0
                    while seen[slot] != trace[other]:
                        slot += 1
                    count += slot == count
        core[point] = count == min_traces


@inner_kernel
def _grow(cloud: _Cloud, core: np.ndarray, skip: np.ndarray, stack: np.ndarray, cluster: np.ndarray) -> None:
    """Spread clusters from core points. `skip` leads from any point towards the next unclustered one."""
    xy, _, heading, cell, cell_bounds, around, radius_m, angle = cloud
    count = 0
    for seed in range(len(core)):
        if cluster[seed] >= 0 or not core[seed]:
            continue
        cluster[seed], skip[seed], stack[0], height = count, seed + 1, seed, 1
        while height:
            height -= 1
            point = stack[height]
            least = (heading[point] - angle) % TURN
            for side in range(9):
                near = around[cell[point], side]
                if near < 0 or skip[cell_bounds[near]] >= cell_bounds[near + 1]:
                    continue
                first, stop = cell_bounds[near], cell_bounds[near + 1]
                for lowest in range(least, -2 * angle - 1, -TURN):  # twice if the angle spans north
                    other = first + first_at_least(heading[first:stop], lowest)
                    while other < stop and heading[other] <= lowest + 2 * angle:
                        dx, dy = xy[other, 0] - xy[point, 0], xy[other, 1] - xy[point, 1]
                        if skip[other] != other:
                            skip[other] = skip[skip[other]]
                        elif dx * dx + dy * dy <= radius_m**2:
                            cluster[other], skip[other], stack[height] = count, other + 1, other
                            height += core[other]
                        other = max(other + 1, skip[other])
        count += 1
