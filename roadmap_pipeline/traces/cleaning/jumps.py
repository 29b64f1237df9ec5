"""Positions at which the vehicle cannot have been."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.traces.cleaning.clocks import ticks_s
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.reasons import Reason

NOISE_M = 100.0
"""Two fixes may be this far apart in no time at all: poor reception, and no jump."""

UNTIMED_REACH_M = 20_000.0
"""Without times, only a step this long is surely not driven."""

MIN_STRAND_FIXES = 10
"""Fewer fixes than this, off on their own, are a receiver's fault. More are a vehicle's path."""

MAX_OPEN_STRANDS = 8
"""How many of the latest strands a fix may continue; this keeps the work linear."""

TANGLED_SHARE = 0.1
"""With more jumps than this, a trace is followed fix by fix: its vehicles may also pass near each other."""

STALE_VISITS = 3
EXCURSION_RATIO = 2.0
"""An excursion is this many times further from both its neighbours than they are from each other."""


def drop_stale(fixes: Fixes) -> None:
    """Drop one exact position that a trace keeps leaping back to while the vehicle moves on.

    At long intervals such leaps are slow enough to have been driven, so speed does not show them.
    """
    steps_m, key = fixes.steps_m(), fixes["key"]
    arrives = starts_run(key) | (steps_m > 0)
    visit = np.flatnonzero(arrives)
    x, y, legs_m = fixes["x"][visit], fixes["y"][visit], steps_m[visit]
    out = _excursions(x, y, legs_m)
    if len(out) < STALE_VISITS:
        return
    place = ["key", "x", "y"]
    leaps = pd.DataFrame({"key": key[visit[out]], "x": x[out], "y": y[out], "leg_m": legs_m[out]})
    legs = leaps.groupby(place)["leg_m"].agg(["size", "min", "max"])
    stale = legs.index[(legs["size"] >= STALE_VISITS) & (legs["max"] - legs["min"] > NOISE_M)]
    if len(stale):
        rows = np.flatnonzero(np.isin(x, stale.get_level_values("x")))
        visits = pd.MultiIndex.from_arrays([key[visit[rows]], x[rows], y[rows]])
        # The first visit may be the real one, from which the receiver kept the position.
        rows = rows[visits.isin(stale) & (visits.duplicated() | np.isin(rows, out))]
        fixes.drop(np.isin(np.cumsum(arrives) - 1, rows), Reason.STALE_POSITION)


def drop_spikes(fixes: Fixes, max_speed_mps: float) -> None:
    """Drop single fixes far off the path. To go there and straight back, half the top speed is too fast."""
    steps_m, time_s = fixes.steps_m(), fixes["time_s"]
    out = _excursions(fixes["x"], fixes["y"], steps_m)
    if len(out):
        seconds = time_s[out + 1] - time_s[out - 1] + ticks_s(fixes)[fixes["key"][out]]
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
class _Strand:
    """Runs of fixes that one vehicle can have driven."""

    number: int
    x: float
    y: float
    time_s: float


def drop_jumps(fixes: Fixes, max_speed_mps: float) -> None:
    """Sort each trace with impossible steps into strands that are possible.

    A short or motionless strand is dropped. A long one is another vehicle under the same id, or the
    same one after its clock leapt, and becomes a trace of its own.
    """
    key, steps_m = fixes["key"], fixes.steps_m()
    far = np.flatnonzero(steps_m > NOISE_M)
    tick_s = ticks_s(fixes)
    seconds = fixes["time_s"][far] - fixes["time_s"][far - 1] + tick_s[key[far]]
    jumps = far[steps_m[far] > np.nan_to_num(NOISE_M + max_speed_mps * seconds, nan=UNTIMED_REACH_M)]
    if not len(jumps):
        return
    jump_counts = np.bincount(key[jumps], minlength=len(tick_s))
    starts = starts_run(key) | (jump_counts > TANGLED_SHARE * np.bincount(key))[key]
    starts[jumps] = True
    bounds = np.append(np.flatnonzero(starts), len(key))
    run_key = key[bounds[:-1]]
    strand, runs = np.arange(len(run_key)), np.flatnonzero(jump_counts[run_key])
    strand[runs] = _follow(fixes, runs, bounds, tick_s, max_speed_mps)
    fixes["key"] = np.repeat(strand, np.diff(bounds))
    reason = _judge_strands(fixes, bounds[:-1], run_key)[fixes["key"]]
    fixes.drop(reason != Reason.KEPT, reason[reason != Reason.KEPT])
    fixes.group_by_key()


def _judge_strands(fixes: Fixes, first: np.ndarray, trace: np.ndarray) -> np.ndarray:
    """The reason for which each strand is dropped. A trace keeps its best strand, however short."""
    strand, x, y = fixes["key"], fixes["x"], fixes["y"]
    counts = np.bincount(strand, minlength=len(first))
    moves = np.bincount(strand, (x != x[first][strand]) | (y != y[first][strand]), len(first)) > 0
    merit = np.where(moves, counts, np.minimum(counts, 1))
    is_kept = merit >= MIN_STRAND_FIXES
    is_kept[np.lexsort((-merit, trace))[run_bounds(trace)[:-1]]] = True
    is_stale = ~moves & (counts >= STALE_VISITS)
    return np.select([is_kept, is_stale], [Reason.KEPT, Reason.STALE_POSITION], Reason.JUMP).astype(np.int8)


def _follow(
    fixes: Fixes, runs: np.ndarray, bounds: np.ndarray, tick_s: np.ndarray, max_speed_mps: float
) -> list[int]:
    """For each run between jumps, the first run of its strand: the nearest strand that can reach it."""
    first, last = bounds[runs], bounds[runs + 1] - 1
    key = fixes["key"][first]
    ends = (fixes[name][rows].tolist() for rows in (first, last) for name in ("x", "y", "time_s"))
    about = (each.tolist() for each in (runs, starts_run(key), tick_s[key]))
    strands: list[_Strand] = []
    numbers = []
    for run, starts_key, tick, x, y, time_s, *end in zip(*about, *ends, strict=True):
        if starts_key:
            strands = []
        best = None
        for strand in strands:
            reach_m = (
                NOISE_M + max_speed_mps * (time_s - strand.time_s + tick)
                if not math.isnan(time_s)
                else UNTIMED_REACH_M
            )
            away_m = math.hypot(x - strand.x, y - strand.y)
            if away_m <= reach_m and (best is None or away_m < best[0]):
                best = away_m, strand
        chosen = best[1] if best else _Strand(run, *end)
        chosen.x, chosen.y, chosen.time_s = end
        strands = [chosen, *(strand for strand in strands if strand is not chosen)][:MAX_OPEN_STRANDS]
        numbers.append(chosen.number)
    return numbers
