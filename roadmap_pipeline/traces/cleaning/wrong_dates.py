"""Dates that cannot be right, judged against the bulk of the data."""

import logging
import time
from datetime import date, timedelta

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_ends, starts_run
from roadmap_pipeline.messages import counted, first_of
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.cleaning.jumps import NOISE_M
from roadmap_pipeline.traces.columns.dates import DAY_S
from roadmap_pipeline.traces.columns.times import LATEST_S, are_dates
from roadmap_pipeline.traces.reasons import Reason

log = logging.getLogger(__name__)

YEAR_DAYS = 366
PERIOD_GAP_DAYS = 30
"""Days with fixes form one period until this many pass without any. A period is right or wrong as a whole."""

MIN_BULK_SHARE = 0.1
"""The bulk is the latest period that has begun and holds this share of the fixes, or else the largest."""

ROLLOVER_DAYS = 1024 * 7
"""GPS counts weeks in ten bits, and old receivers start again at zero."""
GPS_EPOCH = date(1980, 1, 6)

MAX_INTERVALS = 10
"""A row continues the one before if it is within reach, and its time of day within so many usual steps."""

MAX_LEAP_SHARE = 0.25
"""Where more of a vehicle's rows leap to another day, the file is not in the order of recording."""


def fix_dates(fixes: Fixes, max_speed_mps: float) -> None:
    """Correct the wrong dates that the rest of the data can correct, and drop the fixes with the others.

    The rows must be grouped by `trace`, and otherwise in the order of their files.
    """
    dated = fixes.of_file(fixes.files["dated"])
    time_s = np.where(dated, fixes["time_s"], np.nan)
    shift_days, is_wrong = _check_periods(time_s)
    leap_days = _days_to_neighbours(fixes, time_s + shift_days * DAY_S, is_wrong, max_speed_mps)
    shift_days, is_wrong = shift_days + leap_days, is_wrong & (leap_days == 0)
    if (is_moved := shift_days != 0).any():
        _warn(fixes, is_moved, "moved to the date of the other fixes")
        moved_files = fixes.of_track("file")[is_moved]
        fixes.files["dates_mended"] += np.bincount(moved_files, minlength=len(fixes.files))
        fixes["time_s"] = fixes["time_s"] + shift_days * DAY_S
    if is_wrong.any():
        _warn(fixes, is_wrong, "dropped")
    fixes.drop(is_wrong | (np.abs(fixes["time_s"]) > LATEST_S), Reason.IMPOSSIBLE_TIME)


def _check_periods(time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each fix, the days by which a GPS week rollover set it back, and whether its date is wrong.

    A period is wrong if it lies in the future, or if it is over a year from the bulk and starts on a date
    that clocks are reset to. Other periods are kept: a survey may be repeated after years.
    """
    possible = are_dates(time_s)
    shift_days, is_wrong = np.zeros(len(time_s), np.int32), ~possible & ~np.isnan(time_s)
    day = (time_s[possible] / DAY_S).astype(np.int32)
    counts = np.bincount(day)
    days = np.flatnonzero(counts)
    starts = np.flatnonzero(np.diff(days, prepend=-np.inf) > PERIOD_GAP_DAYS)
    if len(starts) < 2:
        return shift_days, is_wrong
    first, last = days[starts], np.maximum.reduceat(days, starts)
    size, tomorrow = np.add.reduceat(counts[days], starts), time.time() / DAY_S + 1
    candidates = np.flatnonzero((first <= tomorrow) & (size >= MIN_BULK_SHARE * len(day)))
    bulk = candidates[-1] if len(candidates) else np.argmax(size)

    def is_near_bulk(shift: int) -> np.ndarray:
        return (first + shift <= last[bulk] + YEAR_DAYS) & (last + shift >= first[bulk] - YEAR_DAYS)

    is_future = (first > tomorrow) & ~(is_near_bulk(0) & (first[bulk] > tomorrow))
    is_reset = np.array([_is_reset_date(int(each)) for each in first]) & ~is_near_bulk(0)
    rolled_over = is_near_bulk(ROLLOVER_DAYS) & ~is_near_bulk(0) & ~is_reset
    period = np.searchsorted(first, day, side="right") - 1
    shift_days[possible] = (rolled_over * ROLLOVER_DAYS)[period]
    is_wrong[possible] = ((is_future | (is_reset & (size < size[bulk]))) & ~rolled_over)[period]
    return shift_days, is_wrong


def _is_reset_date(day: int) -> bool:
    """Whether a day is New Year's Day or the first of a GPS era, in some time zone."""
    nearby = (date(1970, 1, 1) + timedelta(day + offset) for offset in (0, 1))
    return any(
        (each.month, each.day) == (1, 1) or (each - GPS_EPOCH).days % ROLLOVER_DAYS == 0 for each in nearby
    )


def _days_to_neighbours(
    fixes: Fixes, time_s: np.ndarray, is_wrong: np.ndarray, max_speed_mps: float
) -> np.ndarray:
    """For each row, the whole days to add so that it continues the rows around it.

    Consecutive rows that continue each other in time of day and position are one trip, whatever their dates.
    Rows take the trip's usual date if theirs is known to be wrong, if the usual one comes both before and
    after them, or if they last under a day and are over a year from it. Any other leap may be a vehicle
    that stood for just so many days.
    """
    trace, shift_days = fixes["trace"], np.zeros(len(time_s), np.int32)
    step_s = np.where(starts_run(trace), np.nan, np.diff(time_s, prepend=np.nan))
    leap_days = np.nan_to_num(np.rint(step_s / DAY_S))
    if not leap_days.any():
        return shift_days
    clock_step_s = step_s - leap_days * DAY_S
    usual_step_s = (
        pd.Series(np.where(clock_step_s == 0, np.nan, clock_step_s)).groupby(trace).transform("median")
    )
    continues = (clock_step_s / usual_step_s.replace(0, np.nan)).between(0, MAX_INTERVALS).to_numpy()
    continues = continues & (fixes.steps_m() <= NOISE_M + max_speed_mps * np.abs(clock_step_s))
    trip = np.cumsum(~continues)
    rows = np.flatnonzero(np.isin(trip, trip[continues & (leap_days != 0)]))
    if not len(rows):
        return shift_days
    trip, offset_days = trip[rows], np.cumsum(leap_days[rows] * continues[rows])
    votes = pd.Series(~is_wrong[rows]).groupby([trip, offset_days]).transform("sum")
    usual = votes.groupby(trip).transform("idxmax").to_numpy()
    away_days = offset_days[usual] - offset_days
    places = pd.Series(rows).where(away_days == 0).groupby(trip)
    is_enclosed = places.ffill().notna() & places.bfill().notna()
    first, last = run_ends(trip, offset_days)
    is_brief = np.abs(time_s[rows[last]] - time_s[rows[first]]) < DAY_S
    is_placeholder = is_brief & (np.abs(away_days) > YEAR_DAYS)
    in_order = (np.bincount(trace, leap_days != 0) <= MAX_LEAP_SHARE * np.bincount(trace))[trace[rows]]
    is_suspect = is_wrong[rows] | (in_order & (is_enclosed.to_numpy() | is_placeholder))
    shift_days[rows] = away_days * (is_suspect & ~is_wrong[rows[usual]])
    return shift_days


def _warn(fixes: Fixes, rows: np.ndarray, outcome: str) -> None:
    files = fixes.files["file"].iloc[pd.unique(fixes.of_track("file")[rows])].tolist()
    day = np.datetime64(int(np.clip(fixes["time_s"][rows][0] // DAY_S, -1e9, 1e9)), "D")
    count = counted(int(rows.sum()), "fix")
    log.warning(
        "%s: %s with a date that cannot be right, such as %s, %s.", first_of(files), count, day, outcome
    )
