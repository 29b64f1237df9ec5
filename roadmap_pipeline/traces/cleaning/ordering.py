"""Group rows into traces, drop duplicates, and sort."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.cleaning.timestamps import ticks_s
from roadmap_pipeline.traces.reasons import Reason

REUSE_DETOUR = 1.5
REUSE_SLACK_M = 200.0
"""If a path is this much longer in time order than in file order, several vehicles share its id."""


def group_by_ids(fixes: Fixes) -> None:
    """Rows with the same ids make one trace. A trace spans files only if its times are dates."""
    tracks = fixes.tracks
    has_id = tracks["vehicle"].notna() | tracks["trace_id"].notna()
    dated = fixes.files["dated"].to_numpy()[tracks["file"]]
    scope = np.where(dated & has_id & tracks["polyline"].isna(), -1, tracks["file"])
    fixes["trace"] = _groups(tracks[["vehicle", "trace_id", "polyline"]].assign(scope=scope))[fixes["track"]]
    fixes.group_by_trace()


def drop_duplicates(fixes: Fixes) -> None:
    """Drop a row that repeats the time and position of an earlier row of the same vehicle.

    Rows are of the same vehicle if they share a trace or vehicle id, or are in different files and have the
    same trace id or none.
    """
    suspects = _may_repeat(fixes["time_s"], fixes["x"], fixes["y"])
    if not len(suspects):
        return
    rows = pd.DataFrame({name: fixes[name][suspects] for name in ("time_s", "x", "y", "trace")})
    tracks = fixes.tracks.iloc[fixes["track"][suspects]].reset_index(drop=True)
    dated = fixes.files["dated"].to_numpy()[tracks["file"]]
    has_vehicle = tracks["vehicle"].notna().to_numpy()
    owner = tracks["vehicle"].fillna(tracks["trace_id"].where(tracks["polyline"].isna() | ~dated))
    copies = rows[["time_s", "x", "y"]].assign(owner=pd.factorize(owner)[0])
    first_file = tracks["file"].groupby(_groups(copies)).transform("first")
    may_share = (has_vehicle & dated) | ((tracks["file"] != first_file) & (dated | owner.notna()))
    unwanted = np.zeros(len(fixes), bool)
    unwanted[suspects] = rows.duplicated() | (copies.duplicated() & may_share)
    fixes.drop(unwanted, Reason.DUPLICATE)


def sort_by_time(fixes: Fixes) -> None:
    """Sort each trace by time, after splitting any whose id several vehicles use in turn."""
    fixes.cut()
    steps_s = fixes.steps_s()
    if (steps_s < 0).any():
        trace, time_s = fixes["trace"], fixes["time_s"]
        direction = np.where(np.bincount(trace, steps_s < 0) > np.bincount(trace, steps_s > 0), -1, 1)[trace]
        order = _by_time(trace, time_s, direction)
        in_time_m = np.hypot(np.diff(fixes["x"][order], prepend=0), np.diff(fixes["y"][order], prepend=0))
        in_time_m[starts_run(trace)] = 0.0
        is_reused = (
            np.bincount(trace, in_time_m) > REUSE_DETOUR * np.bincount(trace, fixes.steps_m()) + REUSE_SLACK_M
        )
        if is_reused.any():
            fixes.cut(is_reused[trace] & (steps_s * direction < 0))
            order = _by_time(fixes["trace"], time_s, direction)
        fixes.take(order)


def order_ties(fixes: Fixes) -> None:
    """Order fixes with the same whole second along the direction of travel.

    Fixes with the same whole minute keep their file order, since a vehicle can turn within a minute.
    """
    tied = fixes.steps_s() == 0
    if not tied.any():
        return
    starts, tie = np.flatnonzero(~tied), np.cumsum(~tied) - 1
    counts, trace = np.bincount(tie), fixes["trace"][starts]
    number = np.arange(len(starts))
    before, after = number - ~starts_run(trace), number + np.append(trace[1:] == trace[:-1], False)
    rows = np.flatnonzero(((counts > 1) & (ticks_s(fixes)[trace] <= 1) & (before != after))[tie])
    progress = np.zeros(len(rows))
    for axis in "xy":
        means = np.add.reduceat(np.rint(fixes[axis] * 1000).astype(np.int64), starts) / counts
        progress += fixes[axis][rows] * (means[after] - means[before])[tie[rows]]
    order = np.arange(len(fixes))
    order[rows] = rows[np.lexsort((fixes["y"][rows], fixes["x"][rows], progress, tie[rows]))]
    fixes.take(order)


def order_by(*keys: np.ndarray) -> np.ndarray:
    """A stable argsort by several keys. Faster than `np.lexsort`, as it reads a later key only in a tie."""
    table = pa.table({str(number): each for number, each in enumerate(keys)})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return order.to_numpy().astype(np.int64)


def sort_traces(fixes: Fixes) -> None:
    """Number the traces by where and when they are, so that file names and ids cannot change a map."""
    bounds = run_bounds(fixes["trace"])
    first, counts = bounds[:-1], np.diff(bounds)
    name = pd.factorize(fixes.tracks["name"], sort=True)[0][fixes["track"][first]]
    sort_keys = trace_sort_keys(bounds, fixes["x"], fixes["y"], fixes["time_s"])
    tie_breakers = (name, fixes.tracks["file"].to_numpy()[fixes["track"][first]], fixes["line"][first])
    order = order_by(*sort_keys, *tie_breakers)
    counts = counts[order]
    fixes.take(np.repeat(first[order] - (np.cumsum(counts) - counts), counts) + np.arange(len(fixes)))
    fixes["trace"] = np.repeat(np.arange(len(counts)), counts)


def trace_sort_keys(bounds: np.ndarray, x: np.ndarray, y: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """The keys by which traces are sorted, one in each row, the most significant first."""
    first, last, counts = bounds[:-1], bounds[1:] - 1, np.diff(bounds)
    middle = first + counts // 2
    return np.array([x[first], y[first], x[last], y[last], counts, x[middle], y[middle], time_s[first]])


def _groups(table: pd.DataFrame) -> np.ndarray:
    return table.groupby(list(table.columns), dropna=False, sort=False).ngroup().to_numpy()


def _may_repeat(*columns: np.ndarray) -> np.ndarray:
    """The timed rows whose hash occurs more than once: the candidates for duplicates."""
    digest = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digest = (digest ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(32)
    timed = ~np.isnan(columns[0])
    ordered = np.sort(digest[timed])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(pd.Series(digest).isin(repeated).to_numpy() & timed)


def _by_time(trace: np.ndarray, time_s: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The order that sorts each trace by time. Ties keep file order, reversed if the newest come first."""
    bounds, rows = run_bounds(trace), np.arange(len(trace))
    rows = np.where(direction < 0, (bounds[:-1] + bounds[1:] - 1)[trace] - rows, rows)
    by_time = rows[np.argsort(time_s[rows], kind="stable")]
    return by_time[np.argsort(trace[by_time].astype(np.min_scalar_type(trace[-1])), kind="stable")]
