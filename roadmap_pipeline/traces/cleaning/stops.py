"""Standing still: long enough within a small enough circle, and not merely moving slowly or going round."""

import numpy as np

from roadmap_pipeline.geometry.kernels import inner_kernel
from roadmap_pipeline.geometry.runs import starts_run
from roadmap_pipeline.traces.cleaning.fixes import Fixes

STAYS = (
    (0.3, 4.0, 1),  # drones, survey receivers, and receivers that hold their position at rest
    (12.0, 90.0, 3),  # ordinary reception
    (60.0, 480.0, 4),  # poor reception, among buildings or under a roof
)
"""Radius in metres, least duration in seconds and least number of steps. To cross a circle in its time
is to go at about a quarter of a metre a second, a fifth of a walk."""

EXACT_M = STAYS[0][0]
STRAY_FIXES = 2
STRAY_RATIO = 3.0
"""This many fixes in a row may lie outside the circle, by up to this many radii, without ending a stay."""

TRAVEL_MPS = 0.4
TRAVEL_COSINE = 0.7
"""A fix is travelling if it goes on at this speed with a turn of under 45 degrees. Jitter seldom does."""

STRAIGHTNESS = 0.5
"""A path that ends this share of its length from where it began is creeping, not jitter."""

TRIM_RATIO = 2.0
"""Fixes at a stay's ends, this many times further from its middle than the mean, are arriving or leaving."""


def find_stops(fixes: Fixes) -> np.ndarray:
    """True where the vehicle stands. Without times, fixes are taken to be a second apart."""
    x, y, key, steps_m = fixes["x"], fixes["y"], fixes["key"], fixes.steps_m()
    steps_s = fixes.steps_s()
    untimed = np.isnan(steps_s)
    steps_s[untimed] = 1.0
    stopped = (steps_m == 0) & untimed & ~starts_run(key)
    for radius_m, duration_s, least_steps in STAYS:
        scale = (radius_m, duration_s, duration_s / least_steps)
        _mark_stays(
            x,
            y,
            key,
            steps_m,
            steps_s,
            ~untimed if radius_m == EXACT_M else np.ones_like(untimed),
            scale,
            stopped,
        )
    return stopped


def cut_into_trips(fixes: Fixes, gap_s: float) -> None:
    """Start a new trace where a vehicle with a dated clock moves again after `gap_s` of silence or standing."""
    key, time_s = fixes["key"], fixes["time_s"]
    moving = np.flatnonzero(~fixes["stopped"] & fixes.of_file(fixes.files["dated"]))
    resumes = moving[1:][(np.diff(time_s[moving]) > gap_s) & (np.diff(key[moving]) == 0)]
    starts = np.zeros(len(key), bool)
    starts[resumes] = True
    fixes.cut(starts)


@inner_kernel
def _mark_stays(
    x: np.ndarray,
    y: np.ndarray,
    key: np.ndarray,
    steps_m: np.ndarray,
    steps_s: np.ndarray,
    may_start: np.ndarray,
    scale: tuple[float, float, float],
    stopped: np.ndarray,
) -> None:
    radius_m, duration_s, longest_step_s = scale
    first, previous_last = 0, -1
    while first < len(x):
        last, count, mean_x, mean_y, stay_s, waited_s = first, 1, x[first], y[first], 0.0, 0.0
        fix = first + 1
        while fix < len(x) and key[fix] == key[first] and fix - last <= STRAY_FIXES + 1 and may_start[fix]:
            east, north = x[fix] - mean_x, y[fix] - mean_y
            if east**2 + north**2 > (STRAY_RATIO * radius_m) ** 2:
                break
            waited_s += min(steps_s[fix], longest_step_s)
            if east**2 + north**2 <= radius_m**2:
                last, count, stay_s = fix, count + 1, waited_s
                mean_x, mean_y = mean_x + east / count, mean_y + north / count
            fix += 1
        if stay_s < duration_s or (radius_m > EXACT_M and _is_progress(x, y, steps_m, steps_s, first, last)):
            first += (last - first) // 4 + 1  # skipping ahead keeps the work linear
            continue
        mean_m = 0.0
        for fix in range(first, last + 1):
            mean_m += np.sqrt((x[fix] - mean_x) ** 2 + (y[fix] - mean_y) ** 2) / (last - first + 1)
        low, high, near_m2 = first, last, (TRIM_RATIO * mean_m) ** 2 + 1e-6
        while (x[low] - mean_x) ** 2 + (y[low] - mean_y) ** 2 > near_m2:
            low += 1
        while (x[high] - mean_x) ** 2 + (y[high] - mean_y) ** 2 > near_m2:
            high -= 1
        if radius_m > EXACT_M and previous_last >= 0 and key[previous_last] == key[low]:
            fix = low  # drift that left the circle for a moment, and no further, belongs to the stay
            while (
                fix > previous_last
                and (x[fix] - mean_x) ** 2 + (y[fix] - mean_y) ** 2 < (STRAY_RATIO * mean_m) ** 2 * 4
            ):
                fix -= 1
            low = fix + 1 if fix == previous_last else low
        for fix in range(low, high + 1):
            stopped[fix] = True
        first, previous_last = last + 1, high


@inner_kernel
def _is_progress(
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
    net_m = np.sqrt((x[last] - x[first]) ** 2 + (y[last] - y[first]) ** 2)
    return 2 * travelling > last - first or net_m > STRAIGHTNESS * path_m
