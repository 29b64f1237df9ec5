"""Stay point detection: a vehicle stands if it stays long enough within a small enough circle."""

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel
from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.traces.cleaning.fixes import Fixes

STAYS = (
    (0.3, 4.0, 1),  # drones, survey receivers, and receivers that hold their position at rest
    (12.0, 90.0, 3),  # ordinary reception
    (60.0, 480.0, 4),  # poor reception, among buildings or under a roof
)
"""Radius in metres, minimum duration in seconds and minimum number of steps. Crossing a circle in its
duration takes about 0.25 m/s, a fifth of walking speed.
"""

EXACT_M = STAYS[0][0]
MAX_OUTLIERS = 2
OUTLIER_RADII = 3.0
"""This many fixes in a row may lie outside the circle, by up to this many radii, without ending a stay."""

TRAVEL_MPS = 0.4
TRAVEL_COSINE = 0.7
"""A fix is travelling if it goes on at this speed with a turn of under 45 degrees. Jitter seldom does."""

STRAIGHTNESS = 0.5
"""A path that ends this share of its length from where it began is creeping, not jitter."""

TRIM_RATIO = 2.0
"""Fixes at a stay's ends that are this many mean distances from its centre are arriving or leaving."""

DRIFT_RATIO = 6.0
"""Two stays are merged if all fixes between them are within this many mean distances of the centre."""

Point = tuple[float, float]
Scale = tuple[float, float, float]
"""A stay's radius and minimum duration, and the most that one step counts towards the duration."""


def find_stops(fixes: Fixes) -> np.ndarray:
    """True where the vehicle stands. Without times, fixes are taken to be a second apart."""
    x, y, trace, steps_m, steps_s = fixes["x"], fixes["y"], fixes["trace"], fixes.steps_m(), fixes.steps_s()
    starts = starts_run(trace)
    untimed = np.isnan(steps_s) & ~starts
    steps_s[untimed] = 1.0
    stopped = untimed & (steps_m == 0)
    for radius_m, duration_s, least_steps in STAYS:
        # Untimed fixes may be far less than a second apart, and then would all pass for an exact stay.
        breaks = starts | untimed if radius_m == EXACT_M else starts
        _mark_stays(x, y, breaks, steps_m, steps_s, (radius_m, duration_s, duration_s / least_steps), stopped)
    return stopped


def resumes(fixes: Fixes, stopped: np.ndarray, gap_s: float) -> np.ndarray:
    """True where a vehicle moves again after more than `gap_s` of silence or standing."""
    moving = np.flatnonzero(~stopped)
    found = np.zeros(len(fixes), bool)
    found[moving[1:]] = (np.diff(fixes["time_s"][moving]) > gap_s) & (np.diff(fixes["trace"][moving]) == 0)
    return found


@inner_kernel
def _mark_stays(
    x: np.ndarray,
    y: np.ndarray,
    breaks: np.ndarray,
    steps_m: np.ndarray,
    steps_s: np.ndarray,
    scale: Scale,
    stopped: np.ndarray,
) -> None:
    radius_m, duration_s, _ = scale
    first, previous_end = 0, -1
    while first < len(x):
        last, middle, stay_s = _grow(x, y, breaks, steps_s, scale, first)
        if stay_s < duration_s or (radius_m > EXACT_M and _is_moving(x, y, steps_m, steps_s, first, last)):
            first += (last - first) // 4 + 1  # skipping ahead keeps the work linear
            continue
        mean_m = 0.0
        for fix in range(first, last + 1):
            mean_m += _away_m(x, y, fix, middle) / (last - first + 1)
        start, end = first, last
        while start < last and _away_m(x, y, start, middle) > TRIM_RATIO * mean_m + 1e-3:
            start += 1
        while end > start and _away_m(x, y, end, middle) > TRIM_RATIO * mean_m + 1e-3:
            end -= 1
        fix = start
        while fix > previous_end and not breaks[fix] and _away_m(x, y, fix, middle) < DRIFT_RATIO * mean_m:
            fix -= 1
        for each in range(fix if fix == previous_end else start, end + 1):
            stopped[each] = True
        first, previous_end = last + 1, end


@inner_kernel
def _grow(
    x: np.ndarray, y: np.ndarray, breaks: np.ndarray, steps_s: np.ndarray, scale: Scale, first: int
) -> tuple[int, Point, float]:
    """Extend a stay from fix `first`. Returns its last fix, its centre and its duration."""
    radius_m, _, longest_step_s = scale
    last, count, middle, stay_s, waited_s = first, 1, (x[first], y[first]), 0.0, 0.0
    for fix in range(first + 1, len(x)):
        away_m = _away_m(x, y, fix, middle)
        if breaks[fix] or fix - last > MAX_OUTLIERS + 1 or away_m > OUTLIER_RADII * radius_m:
            break
        waited_s += min(steps_s[fix], longest_step_s)
        if away_m <= radius_m:
            last, count, stay_s = fix, count + 1, waited_s
            middle = middle[0] + (x[fix] - middle[0]) / count, middle[1] + (y[fix] - middle[1]) / count
    return last, middle, stay_s


@inner_kernel
def _away_m(x: np.ndarray, y: np.ndarray, fix: int, point: Point) -> float:
    return np.sqrt((x[fix] - point[0]) ** 2 + (y[fix] - point[1]) ** 2)


@inner_kernel
def _is_moving(
    x: np.ndarray, y: np.ndarray, steps_m: np.ndarray, steps_s: np.ndarray, first: int, last: int
) -> bool:
    """Whether fixes that stay within a circle are nonetheless creeping along or going round."""
    path_m, travelling = steps_m[last], 0
    for fix in range(first + 1, last):
        path_m += steps_m[fix]
        onward = (x[fix] - x[fix - 1]) * (x[fix + 1] - x[fix]) + (y[fix] - y[fix - 1]) * (y[fix + 1] - y[fix])
        if (
            steps_m[fix] > TRAVEL_MPS * steps_s[fix]
            and onward > TRAVEL_COSINE * steps_m[fix] * steps_m[fix + 1]
        ):
            travelling += 1
    net_m = _away_m(x, y, last, (x[first], y[first]))
    return 2 * travelling > last - first or net_m > STRAIGHTNESS * path_m
