"""Clusters cut into ribbons: one road wide, and nearly straight.

With good headings, DBSCAN follows a road round every bend and into both arms of every fork, and one
centerline cannot stand for such a cluster. A walker starts where the points are densest and follows
their ridge both ways, taking the points beside it; what it leaves is walked next.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.grid import Grid, column_span, grid_of
from roadmap_pipeline.geometry.kernels import kernel
from roadmap_pipeline.inference.points import Points

FREE, FRINGE = -1, -2
FRINGE_WIDTHS = 2.0
"""Out to this many half-widths, points are the ribbon's own noise and must not start a second one."""
ALIKE_COSINE = float(np.cos(np.radians(25.0)))
"""Points that head further than this from the walker are on another road."""
MIN_POINTS = 2
"""A walk ends where fewer points than this lie ahead."""


class _Cloud(NamedTuple):
    grid: Grid
    xy: np.ndarray
    direction: np.ndarray
    cluster: np.ndarray
    ribbon: np.ndarray
    half_width_m: float


def cut_into_ribbons(
    points: Points, cluster: np.ndarray, free: np.ndarray, half_width_m: float, bend_deg: float
) -> np.ndarray:
    """Each point's ribbon, numbered from 0, or FREE, or FRINGE."""
    rows = np.flatnonzero(free)
    grid = grid_of(points.xy[rows], half_width_m * np.hypot(FRINGE_WIDTHS, 1.5))
    rows = rows[grid.order]
    cloud = _Cloud(
        grid,
        points.xy[rows],
        points.direction[rows],
        cluster[rows],
        np.full(len(rows), FREE),
        float(half_width_m),
    )
    _walk_all(cloud, _densest_first(cloud), float(np.cos(np.radians(bend_deg))))
    ribbon = np.full(len(cluster), FREE)
    ribbon[rows] = cloud.ribbon
    return ribbon


def _densest_first(cloud):
    from roadmap_pipeline.geometry.grid import cell_keys
    import pandas as pd

    seeds = np.flatnonzero(cloud.cluster >= 0)
    cell = pd.factorize(cell_keys(cloud.xy[seeds], cloud.half_width_m))[0]
    sector = np.round(np.arctan2(*cloud.direction[seeds].T) * 8 / np.pi).astype(np.int64) % 16
    _, first, crowd = np.unique(cell * 16 + sector, return_index=True, return_counts=True)
    return seeds[first[np.argsort(-crowd, kind="stable")]]


@kernel
def _ridge(
    cloud: _Cloud, x: float, y: float, east: float, north: float, own: int
) -> tuple[int, float, float, float, float]:
    """How many points of a ribbon lie around a place, and the place and direction moved to their mean."""
    grid, xy, direction, cluster, ribbon, half_width_m = cloud
    count, total, right_m, sum_east, sum_north = 0, 1e-9, 0.0, 1e-9 * east, 1e-9 * north
    for shift in range(-1, 2):
        first, stop = column_span(grid, x, y, shift)
        for point in range(first, stop):
            alike = direction[point, 0] * east + direction[point, 1] * north - ALIKE_COSINE
            if alike <= 0 or cluster[point] < 0 or (ribbon[point] != FREE and ribbon[point] != own):
                continue
            dx, dy = xy[point, 0] - x, xy[point, 1] - y
            across_m = dx * north - dy * east
            if abs(across_m) < half_width_m and abs(dx * east + dy * north) < 1.5 * half_width_m:
                count += ribbon[point] == FREE
                total += alike
                right_m += alike * across_m
                sum_east += alike * direction[point, 0]
                sum_north += alike * direction[point, 1]
    norm = np.sqrt(sum_east**2 + sum_north**2)
    return count, x + north * right_m / total, y - east * right_m / total, sum_east / norm, sum_north / norm


@kernel
def _take(cloud: _Cloud, x: float, y: float, east: float, north: float, own: int) -> None:
    grid, xy, direction, cluster, ribbon, half_width_m = cloud
    for shift in range(-1, 2):
        first, stop = column_span(grid, x, y, shift)
        for point in range(first, stop):
            if ribbon[point] >= 0 or direction[point, 0] * east + direction[point, 1] * north <= ALIKE_COSINE:
                continue
            dx, dy = xy[point, 0] - x, xy[point, 1] - y
            away_m = abs(dx * north - dy * east)
            if abs(dx * east + dy * north) < 0.85 * half_width_m and away_m < FRINGE_WIDTHS * half_width_m:
                ribbon[point] = own if away_m < half_width_m else FRINGE


@kernel
def _walk_all(cloud: _Cloud, seeds: np.ndarray, bend_cosine: float) -> None:
    own = np.int64(0)
    for seed in seeds:
        if cloud.ribbon[seed] != FREE:
            continue
        x0, y0, east0, north0 = (
            cloud.xy[seed, 0],
            cloud.xy[seed, 1],
            cloud.direction[seed, 0],
            cloud.direction[seed, 1],
        )
        for _ in range(3):
            count, x0, y0, east0, north0 = _ridge(cloud, x0, y0, east0, north0, own)
        if count < MIN_POINTS:
            continue
        _take(cloud, x0, y0, east0, north0, own)
        for way in range(-1, 2, 2):
            x, y, east, north = x0, y0, east0, north0
            step_m = way * 1.5 * cloud.half_width_m
            while True:
                count, x, y, east, north = _ridge(
                    cloud, x + step_m * east, y + step_m * north, east, north, own
                )
                if count < MIN_POINTS or east * east0 + north * north0 < bend_cosine:
                    break
                _take(cloud, x, y, east, north, own)
        own += 1
