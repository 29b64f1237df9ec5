"""Missing, rounded and wrongly scaled timestamps."""

import numpy as np

from roadmap_pipeline.compute.runs import expand_runs, run_bounds
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.reasons import Reason

TICKS_S = (60.0, 1.0)
"""What exports round times to: spreadsheets to minutes, and many loggers to seconds."""

FRACTIONAL_TICK_S = 0.1
"""Equal times that have fractions of a second are spread over no more than this."""

MIN_SLOW_STEPS = 10
MAX_SLOW_MPS = 0.1
MIN_SLOW_M = 30.0
"""If traces go this far but never faster than `MAX_SLOW_MPS`, their times are not in seconds."""


def drop_untimed_fixes(fixes: Fixes) -> None:
    """Drop the untimed fixes of a mostly timed trace. A mostly untimed trace loses its times instead."""
    missing = np.isnan(fixes["time_s"])
    if missing.any() and not missing.all():
        trace = fixes["trace"]
        mostly_missing = (2 * np.bincount(trace, missing) > np.bincount(trace))[trace]
        fixes["time_s"][mostly_missing] = np.nan
        fixes.drop(missing & ~mostly_missing, Reason.NO_TIME)


def ticks_s(fixes: Fixes) -> np.ndarray:
    """The resolution of each trace's times: 60, 1, or 0 if they have fractions of seconds."""
    starts, time_s = run_bounds(fixes["trace"])[:-1], fixes["time_s"]
    whole = [np.logical_and.reduceat(np.rint(time_s / tick) * tick == time_s, starts) for tick in TICKS_S]
    return np.select(whole, TICKS_S, 0.0)


def spread_ties(fixes: Fixes) -> None:
    """Spread fixes with equal timestamps evenly over the timestamps' resolution."""
    steps_s = fixes.steps_s()
    if not (steps_s == 0).any():
        return
    bounds = np.append(np.flatnonzero(steps_s != 0), len(fixes))
    counts, trace = np.diff(bounds), fixes["trace"][bounds[:-1]]
    until_next_s = np.append(steps_s, np.nan)[bounds[1:]]
    tick_s = ticks_s(fixes)[trace]
    width_s = np.fmin(np.where(tick_s > 0, tick_s, FRACTIONAL_TICK_S), until_next_s)
    tie, place = expand_runs(counts)
    fixes["time_s"] = fixes["time_s"] + place * (width_s / counts)[tie]


def refuse_wrong_unit(fixes: Fixes, unit_assumed: np.ndarray) -> None:
    """Raise if relative times that were assumed to be seconds make every vehicle implausibly slow."""
    if not unit_assumed.any():
        return
    steps_m, steps_s = fixes.steps_m(), fixes.steps_s()
    moves = unit_assumed & (steps_m > 0) & (steps_s > 0)
    if moves.sum() < MIN_SLOW_STEPS or np.quantile(steps_m[moves] / steps_s[moves], 0.9) > MAX_SLOW_MPS:
        return
    bounds = run_bounds(fixes["trace"])
    first, last = bounds[:-1], bounds[1:] - 1
    net_m = np.hypot(fixes["x"][last] - fixes["x"][first], fixes["y"][last] - fixes["y"][first])
    if np.median(net_m[unit_assumed[first]]) > MIN_SLOW_M:
        raise InputError(
            f"{fixes.file_name(int(np.argmax(moves)))}: if its times are seconds, nothing moves faster than "
            f"{MAX_SLOW_MPS} m/s. Pass --time-unit ms, or s if they are.",
            settings=["time_unit"],
        )
