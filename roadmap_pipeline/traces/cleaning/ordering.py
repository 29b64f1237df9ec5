"""Which rows make one trace, and in which order."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.traces.cleaning.clocks import ticks_s
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.reasons import Reason

REUSE_DETOUR = 1.5
REUSE_SLACK_M = 200.0
"""If a key's path is this much longer in order of time than as written, several vehicles share its id."""


def assign_keys(fixes: Fixes) -> None:
    """Rows with the same ids share a key. Ids reach across files only where dates can put them in order."""
    labels = fixes.labels
    has_id = labels["vehicle"].notna() | labels["trace_id"].notna()
    dated = fixes.files["dated"].to_numpy()[labels["file"]]
    scope = np.where(dated & has_id & labels["part"].isna(), -1, labels["file"])
    fixes["key"] = _groups(labels[["vehicle", "trace_id", "part"]].assign(scope=scope))[fixes["label"]]
    fixes.group_by_key()


def drop_duplicates(fixes: Fixes) -> None:
    """Drop a row if one before it has the same time and position, and can be of the same vehicle.

    That takes the same key or vehicle, or else another file with the same trace id, or with none.
    """
    suspects = _may_repeat(fixes["time_s"], fixes["x"], fixes["y"])
    if not len(suspects):
        return
    rows = pd.DataFrame({name: fixes[name][suspects] for name in ("time_s", "x", "y", "key")})
    labels = fixes.labels.iloc[fixes["label"][suspects]].reset_index(drop=True)
    dated = fixes.files["dated"].to_numpy()[labels["file"]]
    has_vehicle = labels["vehicle"].notna().to_numpy()
    owner = labels["vehicle"].fillna(labels["trace_id"].where(labels["part"].isna() | ~dated))
    copies = rows[["time_s", "x", "y"]].assign(owner=pd.factorize(owner)[0])
    first_file = labels["file"].groupby(_groups(copies)).transform("first")
    may_share = (has_vehicle & dated) | ((labels["file"] != first_file) & (dated | owner.notna()))
    unwanted = np.zeros(len(fixes), bool)
    unwanted[suspects] = rows.duplicated() | (copies.duplicated() & may_share)
    fixes.drop(unwanted, Reason.DUPLICATE)


def sort_by_time(fixes: Fixes) -> None:
    """Sort by key and time. A key whose rows are of several vehicles, one after another, is cut up first."""
    fixes.cut()
    steps_s = fixes.steps_s()
    if (steps_s < 0).any():
        key, time_s = fixes["key"], fixes["time_s"]
        direction = np.where(np.bincount(key, steps_s < 0) > np.bincount(key, steps_s > 0), -1, 1)[key]
        order = _by_time(key, time_s, direction)
        in_time_m = np.hypot(np.diff(fixes["x"][order], prepend=0), np.diff(fixes["y"][order], prepend=0))
        in_time_m[starts_run(key)] = 0.0
        is_reused = (
            np.bincount(key, in_time_m) > REUSE_DETOUR * np.bincount(key, fixes.steps_m()) + REUSE_SLACK_M
        )
        if is_reused.any():
            fixes.cut(is_reused[key] & (steps_s * direction < 0))
            order = _by_time(fixes["key"], time_s, direction)
        fixes.take(order)


def order_ties(fixes: Fixes) -> None:
    """Put the fixes within one second in the direction of travel, so that the rows' order plays no part.

    Within a whole minute a vehicle turns, and the order of the rows is all there is.
    """
    tied = fixes.steps_s() == 0
    if not tied.any():
        return
    starts, tie = np.flatnonzero(~tied), np.cumsum(~tied) - 1
    counts, key = np.bincount(tie), fixes["key"][starts]
    number = np.arange(len(starts))
    before, after = number - ~starts_run(key), number + np.append(key[1:] == key[:-1], False)
    rows = np.flatnonzero(((counts > 1) & (ticks_s(fixes)[key] <= 1) & (before != after))[tie])
    progress = np.zeros(len(rows))
    for axis in "xy":
        means = np.add.reduceat(np.rint(fixes[axis] * 1000).astype(np.int64), starts) / counts
        progress += fixes[axis][rows] * (means[after] - means[before])[tie[rows]]
    order = np.arange(len(fixes))
    order[rows] = rows[np.lexsort((fixes["y"][rows], fixes["x"][rows], progress, tie[rows]))]
    fixes.take(order)


def order_by(*keys: np.ndarray) -> np.ndarray:
    """A stable order, by the first key first. Unlike `np.lexsort`, it reads a later key only in a tie."""
    table = pa.table({str(number): key for number, key in enumerate(keys)})
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return order.to_numpy().astype(np.int64)


def sort_traces(fixes: Fixes) -> None:
    """Number the traces by where and when they are, so that file names and ids cannot change a map."""
    bounds = run_bounds(fixes["key"])
    first, counts = bounds[:-1], np.diff(bounds)
    name = pd.factorize(fixes.labels["name"], sort=True)[0][fixes["label"][first]]
    places = trace_places(bounds, fixes["x"], fixes["y"], fixes["time_s"])
    twins = (name, fixes.labels["file"].to_numpy()[fixes["label"][first]], fixes["line"][first])
    order = order_by(*places, *twins)
    counts = counts[order]
    fixes.take(np.repeat(first[order] - (np.cumsum(counts) - counts), counts) + np.arange(len(fixes)))
    fixes["key"] = np.repeat(np.arange(len(counts)), counts)


def trace_places(bounds: np.ndarray, x: np.ndarray, y: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """The keys by which traces are ordered: a row for each key, the weightiest first."""
    first, last, counts = bounds[:-1], bounds[1:] - 1, np.diff(bounds)
    middle = first + counts // 2
    return np.array([x[first], y[first], x[last], y[last], counts, x[middle], y[middle], time_s[first]])


def _groups(table: pd.DataFrame) -> np.ndarray:
    return table.groupby(list(table.columns), dropna=False, sort=False).ngroup().to_numpy()


def _may_repeat(*columns: np.ndarray) -> np.ndarray:
    """The rows with a time whose values may all recur in another: a hash finds them faster than a sort."""
    digest = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digest = (digest ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(32)
    timed = ~np.isnan(columns[0])
    ordered = np.sort(digest[timed])
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return (
        np.flatnonzero(pd.Series(digest).isin(repeated).to_numpy() & timed)
        if len(repeated)
        else np.empty(0, int)
    )


def _by_time(key: np.ndarray, time_s: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The order that sorts each key by time. Equal times stay as written, read from the oldest end."""
    bounds, rows = run_bounds(key), np.arange(len(key))
    rows = np.where(direction < 0, (bounds[:-1] + bounds[1:] - 1)[key] - rows, rows)
    by_time = rows[np.argsort(time_s[rows], kind="stable")]
    return by_time[np.argsort(key[by_time].astype(np.min_scalar_type(key[-1])), kind="stable")]
