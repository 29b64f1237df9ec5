"""Times that receivers and exports get wrong."""

import numpy as np

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.reasons import Reason

TICKS_S = (60.0, 1.0)
"""What exports round times to: spreadsheets to minutes, and many loggers to seconds."""

FRACTIONAL_TICK_S = 0.1
"""Equal times that have fractions of a second are spread over no more than this."""

MIN_CRAWL_STEPS = 10
MAX_CRAWL_MPS = 0.1
MIN_CRAWL_M = 30.0
"""Traces that all go this far and never faster have a clock in a smaller unit than seconds."""


def settle_missing_times(fixes: Fixes) -> None:
    """A trace has a time for every fix or for none. If most have one, the others cannot be put in order."""
    missing = np.isnan(fixes["time_s"])
    if missing.any() and not missing.all():
        mostly_missing = (2 * np.bincount(fixes["key"], missing) > np.bincount(fixes["key"]))[fixes["key"]]
        fixes["time_s"][mostly_missing] = np.nan
        fixes.drop(missing & ~mostly_missing, Reason.NO_TIME)


def ticks_s(fixes: Fixes) -> np.ndarray:
    """For each key, what its times are rounded to; zero if they have fractions of seconds."""
    starts, time_s = run_bounds(fixes["key"])[:-1], fixes["time_s"]
    whole = [np.logical_and.reduceat(np.rint(time_s / tick) * tick == time_s, starts) for tick in TICKS_S]
    return np.select(whole, TICKS_S, 0.0)


def spread_ties(fixes: Fixes) -> None:
    """Give fixes that share a rounded time their own instants, evenly within the tick."""
    steps_s = fixes.steps_s()
    if not (steps_s == 0).any():
        return
    bounds = np.append(np.flatnonzero(steps_s != 0), len(fixes))
    counts, key = np.diff(bounds), fixes["key"][bounds[:-1]]
    until_next_s = np.append(steps_s, np.nan)[bounds[1:]]
    tick_s = ticks_s(fixes)[key]
    width_s = np.fmin(np.where(tick_s > 0, tick_s, FRACTIONAL_TICK_S), until_next_s)
    tie, place = expand_runs(counts)
    fixes["time_s"] = fixes["time_s"] + place * (width_s / counts)[tie]


def refuse_wrong_unit(fixes: Fixes, unit_assumed: np.ndarray) -> None:
    """Stop if a stopwatch column that was taken for seconds would have everything crawl."""
    if not unit_assumed.any():
        return
    steps_m, steps_s = fixes.steps_m(), fixes.steps_s()
    moves = unit_assumed & (steps_m > 0) & (steps_s > 0)
    if moves.sum() < MIN_CRAWL_STEPS or np.quantile(steps_m[moves] / steps_s[moves], 0.9) > MAX_CRAWL_MPS:
        return
    first = np.flatnonzero(starts_run(fixes["key"]))
    last = np.append(first[1:], len(fixes)) - 1
    net_m = np.hypot(fixes["x"][last] - fixes["x"][first], fixes["y"][last] - fixes["y"][first])
    if np.median(net_m[unit_assumed[first]]) > MIN_CRAWL_M:
        raise InputError(
            f"{fixes.file_name(int(np.argmax(moves)))}: if its times are seconds, nothing moves faster than "
            f"{MAX_CRAWL_MPS} m/s. Pass --time-unit ms, or s if they are.",
            settings=["time_unit"],
        )
