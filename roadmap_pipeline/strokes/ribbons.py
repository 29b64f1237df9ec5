"""Cut clusters into ribbons, which are one road wide and nearly straight, by following density ridges.

With good headings, DBSCAN follows a road round every bend and into both arms of every fork, and one
centerline cannot stand for such a cluster. Tracing starts where the points are densest and follows their
ridge both ways, taking the points beside it. What it leaves is traced next. A ribbon suppresses weaker
ridges beside it, as in non-maximum suppression, so that its outliers do not become a second road.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.kernels import inner_kernel
from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.grid import Grid, cell_keys, column_span, grid_of
from roadmap_pipeline.strokes.points import Points

STEP_WIDTHS = 1.5
"""The step along a ridge, in half-widths. Tracing looks one step ahead and one behind."""
TAKEN_STEPS = 0.6
"""It takes points this far ahead and behind: over half a step, so that none is missed on a bend."""
FRINGE_WIDTHS, SUPPRESSION_WIDTHS = 2.0, 6.0
"""No other ribbon runs within the first of these half-widths; within the second, only a busy one."""
SUPPRESSION_SHARE = 0.5
"""How busy: this share of the first ribbon's points at the fringe, and less with the distance."""
ALIKE_COSINE = float(np.cos(np.radians(25.0)))
"""Points that head further than this from the ridge are on another road."""
MIN_POINTS = 2
"""A ribbon ends where fewer points than this lie ahead."""
SETTLING_STEPS = 3
"""The mean-shift steps from a seed onto its ridge."""
SECTORS = 16
"""Density is judged apart for this many directions."""

Pose = tuple[float, float, float, float]
"""A place on a ridge: x and y, and the direction's east and north."""


class _Cloud(NamedTuple):
    grid: Grid
    xy: np.ndarray
    direction: np.ndarray
    clustered: np.ndarray
    ribbon: np.ndarray
    suppression: np.ndarray
    """For each point: how many points a ribbon needs there, beyond `MIN_POINTS`."""
    half_width_m: float


class RibbonCutter:
    """Cuts the clusters of one round after another; suppression lasts from round to round."""

    def __init__(self, points: Points, half_width_m: float, bend_deg: float) -> None:
        self._grid = grid_of(
            points.xy, half_width_m * np.hypot(SUPPRESSION_WIDTHS, TAKEN_STEPS * STEP_WIDTHS)
        )
        self._points, self._suppression = points, np.zeros(len(points.xy), np.float32)
        self._half_width_m, self._bend_cosine = float(half_width_m), float(np.cos(np.radians(bend_deg)))

    def ribbons(self, cluster: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Each point's ribbon, or -1. Ribbons follow clustered points, and take any free one."""
        wanted = (free & np.isfinite(self._suppression))[self._grid.order]
        grid = Grid(self._grid.keys[wanted], self._grid.order[wanted], self._grid.cell_m)
        rows, points = grid.order, self._points
        columns = (
            points.xy.take(rows, 0),
            points.direction.take(rows, 0),
            cluster[rows] >= 0,
            np.full(len(rows), -1, np.int32),
        )
        cloud = _Cloud(grid, *columns, self._suppression[rows], self._half_width_m)
        _trace_ridges(cloud, _seeds(cloud), self._bend_cosine)
        ribbon = np.full(len(cluster), -1, np.int32)
        ribbon[rows], self._suppression[rows] = cloud.ribbon, cloud.suppression
        return ribbon


def _seeds(cloud: _Cloud) -> np.ndarray:
    """A clustered point for each place and direction, the most crowded first."""
    rows = np.flatnonzero(cloud.clustered)
    sector = (
        np.round(np.arctan2(*cloud.direction.take(rows, 0).T) * SECTORS / (2 * np.pi)).astype(np.int64)
        % SECTORS
    )
    place = cell_keys(cloud.xy.take(rows, 0), cloud.half_width_m) * SECTORS + sector
    place = pd.factorize(place)[0]  # numbered as they first appear, so a running maximum finds the firsts
    first, crowd = np.flatnonzero(starts_run(np.maximum.accumulate(place))), np.bincount(place)
    return rows[first[np.argsort(-crowd, kind="stable")]]


@inner_kernel
def _onto_ridge(cloud: _Cloud, pose: Pose, own: int) -> tuple[int, Pose]:
    """The pose moved sideways and turned to the mean of the points around it, and their number.

    The number is 0 where there are too few new points, or too few to overcome the suppression there.
    """
    grid, xy, direction, clustered, ribbon, suppression, half_width_m = cloud
    x, y, east, north = pose
    count, new, needed, total, right_m, sum_east, sum_north = 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for shift in range(-1, 2):
        first, stop = column_span(grid, x, y, shift)
        for point in range(first, stop):
            dx, dy = xy[point, 0] - x, xy[point, 1] - y
            across_m, along_m = dx * north - dy * east, dx * east + dy * north
            if abs(along_m) > STEP_WIDTHS * half_width_m or abs(across_m) > half_width_m:
                continue
            alike = direction[point, 0] * east + direction[point, 1] * north - ALIKE_COSINE
            is_new = ribbon[point] < 0 and suppression[point] < np.inf
            if alike > 0 and clustered[point] and (is_new or ribbon[point] == own):
                count += 1
                new += is_new
                needed += suppression[point] if is_new else 0.0
                total += alike
                right_m += alike * across_m
                sum_east += alike * direction[point, 0]
                sum_north += alike * direction[point, 1]
    if new < MIN_POINTS or count < MIN_POINTS + needed / new:
        return 0, pose
    norm = np.sqrt(sum_east**2 + sum_north**2)
    return count, (x + north * right_m / total, y - east * right_m / total, sum_east / norm, sum_north / norm)


@inner_kernel
def _take(cloud: _Cloud, pose: Pose, own: int, count: int) -> None:
    """Give the points beside a pose to the ribbon, and suppress those further out."""
    grid, xy, direction, _, ribbon, suppression, half_width_m = cloud
    x, y, east, north = pose
    for shift in range(-1, 2):
        first, stop = column_span(grid, x, y, shift)
        for point in range(first, stop):
            dx, dy = xy[point, 0] - x, xy[point, 1] - y
            if abs(dx * east + dy * north) > TAKEN_STEPS * STEP_WIDTHS * half_width_m or ribbon[point] >= 0:
                continue
            if direction[point, 0] * east + direction[point, 1] * north <= ALIKE_COSINE:
                continue
            widths = abs(dx * north - dy * east) / half_width_m
            if widths <= 1:
                ribbon[point] = own
            elif widths <= FRINGE_WIDTHS:
                suppression[point] = np.inf
            elif widths <= SUPPRESSION_WIDTHS:
                suppression[point] = max(
                    suppression[point], count * SUPPRESSION_SHARE * FRINGE_WIDTHS / widths
                )


@inner_kernel
def _trace_ridges(cloud: _Cloud, seeds: np.ndarray, bend_cosine: float) -> None:
    for own in range(len(seeds)):
        seed = seeds[own]
        if cloud.ribbon[seed] >= 0 or cloud.suppression[seed] == np.inf:
            continue
        start = (cloud.xy[seed, 0], cloud.xy[seed, 1], cloud.direction[seed, 0], cloud.direction[seed, 1])
        for _ in range(SETTLING_STEPS):
            count, start = _onto_ridge(cloud, start, own)
            if not count:
                break
        if not count:
            continue
        _take(cloud, start, own, count)
        for way in range(-1, 2, 2):
            pose, step_m = start, way * STEP_WIDTHS * cloud.half_width_m
            while True:
                x, y, east, north = pose
                count, pose = _onto_ridge(cloud, (x + step_m * east, y + step_m * north, east, north), own)
                if not count or pose[2] * start[2] + pose[3] * start[3] < bend_cosine:
                    break
                _take(cloud, pose, own, count)
