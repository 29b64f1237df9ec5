"""Position outliers: jumps, spikes and stale positions."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.cleaning.timestamps import ticks_s
from roadmap_pipeline.traces.reasons import Reason

NOISE_M = 100.0
"""Poor reception can put simultaneous fixes this far apart, so a shorter step is never a jump."""

UNTIMED_REACH_M = 20_000.0
"""Without times, only a step longer than this is a jump."""

MIN_SUBTRACE_FIXES = 10
"""A subtrace with fewer fixes is a receiver's fault. A longer one is a vehicle's path."""

MAX_OPEN_SUBTRACES = 8
"""A fix may continue one of this many recent subtraces, which keeps the work linear."""

INTERLEAVED_SHARE = 0.1
"""A trace with more jumps than this may be several vehicles that pass each other, and is linked fix by fix.
"""

STALE_VISITS = 3
EXCURSION_RATIO = 2.0
"""An excursion is this many times further from both its neighbours than they are from each other."""


def drop_stale(fixes: Fixes) -> None:
    """Drop a position that a receiver keeps repeating while the vehicle moves on.

    At long intervals the steps to and from it are slow enough to pass the speed test.
    """
    steps_m, trace = fixes.steps_m(), fixes["trace"]
    arrives = starts_run(trace) | (steps_m > 0)
    visit = np.flatnonzero(arrives)
    x, y, legs_m = fixes["x"][visit], fixes["y"][visit], steps_m[visit]
    out = _excursions(x, y, legs_m)
    if len(out) < STALE_VISITS:
        return
    place = ["trace", "x", "y"]
    excursions = pd.DataFrame({"trace": trace[visit[out]], "x": x[out], "y": y[out], "leg_m": legs_m[out]})
    legs = excursions.groupby(place)["leg_m"].agg(["size", "min", "max"])
    stale = legs.index[(legs["size"] >= STALE_VISITS) & (legs["max"] - legs["min"] > NOISE_M)]
    if len(stale):
        rows = np.flatnonzero(np.isin(x, stale.get_level_values("x")))
        visits = pd.MultiIndex.from_arrays([trace[visit[rows]], x[rows], y[rows]])
        # The first visit may be the real one, from which the receiver kept the position.
        rows = rows[visits.isin(stale) & (visits.duplicated() | np.isin(rows, out))]
        fixes.drop(np.isin(np.cumsum(arrives) - 1, rows), Reason.STALE_POSITION)


def drop_spikes(fixes: Fixes, max_speed_mps: float) -> None:
    """Drop single fixes that could only be visited, there and back, at over half the maximum speed."""
    steps_m, time_s = fixes.steps_m(), fixes["time_s"]
    out = _excursions(fixes["x"], fixes["y"], steps_m)
    if len(out):
        seconds = time_s[out + 1] - time_s[out - 1] + ticks_s(fixes)[fixes["trace"][out]]
        unwanted = np.zeros(len(fixes), bool)
        unwanted[out] = steps_m[out] + steps_m[out + 1] > max_speed_mps / 2 * seconds
        fixes.drop(unwanted, Reason.JUMP)


def _excursions(x: np.ndarray, y: np.ndarray, steps_m: np.ndarray) -> np.ndarray:
    """The positions that are far from the one before and the one after, while those two are near."""
    shorter_m = np.minimum(steps_m[1:-1], steps_m[2:])
    far = np.flatnonzero(shorter_m > NOISE_M) + 1
    past_m = np.hypot(x[far + 1] - x[far - 1], y[far + 1] - y[far - 1])
    return far[shorter_m[far - 1] > EXCURSION_RATIO * past_m]


@dataclass(slots=True)
class _Subtrace:
    """The latest fix of a chain of runs that one vehicle can have driven."""

    number: int
    x: float
    y: float
    time_s: float


def drop_jumps(fixes: Fixes, max_speed_mps: float) -> None:
    """Split traces at impossible steps, and link the runs between them into feasible subtraces.

    A short or motionless subtrace is dropped. A long one is another vehicle with the same id, or the same one
    after a clock change, and becomes a trace of its own.
    """
    trace, steps_m = fixes["trace"], fixes.steps_m()
    far = np.flatnonzero(steps_m > NOISE_M)
    tick_s = ticks_s(fixes)
    seconds = fixes["time_s"][far] - fixes["time_s"][far - 1] + tick_s[trace[far]]
    jumps = far[steps_m[far] > np.nan_to_num(NOISE_M + max_speed_mps * seconds, nan=UNTIMED_REACH_M)]
    if not len(jumps):
        return
    jump_counts = np.bincount(trace[jumps], minlength=len(tick_s))
    starts = starts_run(trace) | (jump_counts > INTERLEAVED_SHARE * np.bincount(trace))[trace]
    starts[jumps] = True
    bounds = np.append(np.flatnonzero(starts), len(trace))
    run_trace = trace[bounds[:-1]]
    subtrace, runs = np.arange(len(run_trace)), np.flatnonzero(jump_counts[run_trace])
    subtrace[runs] = _link_runs(fixes, runs, bounds, tick_s, max_speed_mps)
    fixes["trace"] = np.repeat(subtrace, np.diff(bounds))
    reason = _reasons_to_drop(fixes, bounds[:-1], run_trace)[fixes["trace"]]
    fixes.drop(reason != Reason.KEPT, reason[reason != Reason.KEPT])
    fixes.group_by_trace()


def _reasons_to_drop(fixes: Fixes, first: np.ndarray, trace: np.ndarray) -> np.ndarray:
    """The `Reason` for each subtrace. A trace keeps its longest moving subtrace, however short."""
    subtrace, x, y = fixes["trace"], fixes["x"], fixes["y"]
    counts = np.bincount(subtrace, minlength=len(first))
    moves = np.bincount(subtrace, (x != x[first][subtrace]) | (y != y[first][subtrace]), len(first)) > 0
    merit = np.where(moves, counts, np.minimum(counts, 1))
    is_kept = merit >= MIN_SUBTRACE_FIXES
    is_kept[np.lexsort((-merit, trace))[run_bounds(trace)[:-1]]] = True
    is_stale = ~moves & (counts >= STALE_VISITS)
    return np.select([is_kept, is_stale], [Reason.KEPT, Reason.STALE_POSITION], Reason.JUMP).astype(np.int8)


def _link_runs(
    fixes: Fixes, runs: np.ndarray, bounds: np.ndarray, tick_s: np.ndarray, max_speed_mps: float
) -> list[int]:
    """Link each run to the nearest subtrace that can reach it. A subtrace is numbered by its first run."""
    first, last = bounds[runs], bounds[runs + 1] - 1
    trace = fixes["trace"][first]
    ends = (fixes[name][rows].tolist() for rows in (first, last) for name in ("x", "y", "time_s"))
    about = (each.tolist() for each in (runs, starts_run(trace), tick_s[trace]))
    subtraces: list[_Subtrace] = []
    numbers = []
    for run, starts_trace, tick, x, y, time_s, *end in zip(*about, *ends, strict=True):
        if starts_trace:
            subtraces = []
        best = None
        for subtrace in subtraces:
            seconds = time_s - subtrace.time_s + tick
            reach_m = UNTIMED_REACH_M if math.isnan(seconds) else NOISE_M + max_speed_mps * seconds
            away_m = math.hypot(x - subtrace.x, y - subtrace.y)
            if away_m <= reach_m and (best is None or away_m < best[0]):
                best = away_m, subtrace
        chosen = best[1] if best else _Subtrace(run, *end)
        chosen.x, chosen.y, chosen.time_s = end
        others = [subtrace for subtrace in subtraces if subtrace is not chosen]
        subtraces = [chosen, *others][:MAX_OPEN_SUBTRACES]
        numbers.append(chosen.number)
    return numbers
