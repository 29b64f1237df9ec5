"""The `split_traces` stage: select the moving fixes of a period, and split traces at gaps."""

import logging
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.batches import BATCH_ROWS, batches_of, concat_batches, rows_of, sample_rows
from roadmap_pipeline.compute.runs import run_ends, starts_run
from roadmap_pipeline.errors import SettingsError, TooLittleDataError
from roadmap_pipeline.geometry.angles import dot, norm, unit
from roadmap_pipeline.geometry.polylines import thinned
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.columns.dates import DAY_S
from roadmap_pipeline.traces.scales import choose_tile_m, choose_zoom, coarse, measure_noise_m, measure_step_m
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.tunnels import PORTAL_COLUMNS, TUNNELS, find_tunnels

log = logging.getLogger(__name__)

SAME_PLACE_M = 50.0
"""A recording that resumes this near to where it paused continues the same piece."""
SPIKE_RATIO, MIN_SPIKE_M, MAX_AROUND_SPIKE_M = 1.5, 25.0, 60.0
"""Both steps of a spike are this many times as fast as their short neighbours, and longer than noise."""
IN_LINE_COSINE = 0.97
"""Two steps are in line within 14 degrees."""
MIN_GAP_S, GAP_INTERVALS = 180.0, 2.5
"""A pause is a gap past three minutes or, where fixes are rarer, once more than one in a row is missing."""
MIN_DAY_SHARE = 0.1
"""The newest fixes move a date window only once they are this share of a usual day's."""
COLUMNS = ("trace", "x", "y", "time_s", "speed_mps", "heading_deg", "altitude_m")


def split_traces(tables: Tables, settings: SplitSettings) -> dict[str, pd.DataFrame]:
    """Thin the traces by distance, cut them at jumps and gaps, and measure their scales."""
    raw = tables["raw_traces"]
    if raw.empty:
        raise TooLittleDataError("There are no fixes. Give traces of moving vehicles.")
    period = _period(raw["time_s"].to_numpy(np.float64), bool(tables["site"]["dated"].iloc[0]), settings)
    skipped = _rounded_traces(tables["traces"]) if settings.drop_rounded else np.empty(0, int)
    max_gap_s = _auto_gap_s(raw) if settings.max_gap_s == "auto" else settings.max_gap_s

    def usable(batch: pd.DataFrame) -> np.ndarray:
        wanted = ~np.isin(batch["trace"], skipped) & ~(batch["stopped"].to_numpy() & settings.drop_stopped)
        return wanted if np.isnan(period[0]) else wanted & batch["time_s"].between(*period).to_numpy()

    zoom = settings.zoom or _auto_zoom(raw)
    fixes = concat_batches(
        _moving(batch, usable(batch), max_gap_s, zoom, settings) for batch in batches_of(raw, "trace")
    )
    rows = sample_rows(len(fixes))
    sample = rows_of(fixes[["x", "y", "last_step_m"]], rows)
    if not (sample["last_step_m"] > 0).any():
        count = sum(usable(batch).sum() for batch in batches_of(raw))
        raise TooLittleDataError(
            f"No vehicle moves in the {count:,} usable fixes of {len(raw):,}, so they show no road. "
            "Give traces of moving vehicles, and check the vehicle column and any date range."
        )
    step_m = settings.step_m or measure_step_m(sample["last_step_m"].to_numpy())
    max_step_m = max(settings.max_step_m, settings.max_step_ratio * step_m)
    tunnels, through = find_tunnels(
        _long_steps(fixes, max_step_m if settings.join_tunnels else np.inf), step_m
    )
    pieces = concat_batches(_pieces(fixes, max_step_m, settings.max_straight_step_m, through))
    xy, piece = np.column_stack([sample["x"], sample["y"]]), rows_of(pieces, rows)["piece"].to_numpy()
    scales = {
        "noise_m": settings.noise_m
        or measure_noise_m(xy * zoom, np.cumsum(starts_run(piece, rows - sample.index)) - 1) / zoom,
        "zoom": zoom,
        "step_m": step_m,
        "tile_m": choose_tile_m(xy, len(fixes)) if settings.tile_m is None else settings.tile_m,
    }
    columns = {"fix": fixes["fix"], "piece": pieces["piece"]} | {name: fixes[name] for name in COLUMNS}
    columns["after_tunnel"] = pieces["after_tunnel"]
    return {
        "split_traces": pd.DataFrame(columns, copy=False),
        "scales": pd.DataFrame([scales], dtype=float),
        "tunnels": tunnels,
        "period": pd.DataFrame([period], columns=["start_s", "end_s"]),
    }


def _rounded_traces(traces: pd.DataFrame) -> np.ndarray:
    """The traces whose coordinates are too coarse for a map. Raises if that is all of them."""
    rounded = traces[traces["rounded"]] if "rounded" in traces else traces[:0]  # 0.1.0 stored no such column
    if len(rounded):
        cause = (
            f"{rounded['file'].iloc[0]}: the coordinates are rounded to three decimals or fewer, about 100 m"
        )
        if len(rounded) == len(traces):
            raise TooLittleDataError(
                f"{cause}, which is too coarse to show roads. Export them again with five decimals or more.",
                settings=["drop_rounded"],
            )
        log.warning("%s, so the map leaves out %s.", cause, counted(len(rounded), "trace"))
    return rounded["trace"].to_numpy()


def _auto_gap_s(raw: pd.DataFrame) -> float:
    """The longest pause that is no gap, from the median interval between the fixes of a moving vehicle."""
    sample = rows_of(raw[["trace", "time_s", "stopped"]], sample_rows(len(raw)))
    steps = sample[["trace", "time_s"]].diff()[~sample["stopped"]]
    interval_s = steps["time_s"][(steps["trace"] == 0) & (steps["time_s"] > 0)].median()
    return max(MIN_GAP_S, GAP_INTERVALS * coarse(interval_s)) if interval_s > 0 else MIN_GAP_S


def _auto_zoom(raw: pd.DataFrame) -> float:
    sample = rows_of(raw[["trace", "x", "y", "stopped"]], sample_rows(len(raw)))
    sample = sample[~sample["stopped"]]
    return choose_zoom(np.column_stack([sample["x"], sample["y"]]), sample["trace"].to_numpy())


def _moving(
    raw: pd.DataFrame, usable: np.ndarray, max_gap_s: float | None, zoom: float, settings: SplitSettings
) -> pd.DataFrame:
    """Thin whole traces, and add `after_gap` and `last_step_m` (NaN for a trace's first fix)."""
    trace, time_s = raw["trace"].to_numpy(), raw["time_s"].to_numpy(np.float64)
    xy = np.column_stack([raw["x"], raw["y"]])
    fix = np.flatnonzero(thinned(xy, starts_run(trace), usable, settings.min_step_m / zoom))
    if settings.drop_spikes:
        fix = fix[~_spikes(xy[fix], time_s[fix], trace[fix])]
    step_m = norm(np.diff(xy.take(fix, 0), axis=0, prepend=np.nan))
    columns = {
        "fix": fix + raw.index[0],
        "after_gap": np.diff(np.cumsum(_follows_gap(xy, time_s, max_gap_s))[fix], prepend=0) > 0,
        "runs_straight_on": _runs_straight_on(xy[fix], trace[fix]),
        "last_step_m": np.where(starts_run(trace[fix]), np.nan, step_m),
    }
    return pd.DataFrame(columns | {name: raw[name].to_numpy()[fix] for name in COLUMNS}, copy=False)


def _long_steps(fixes: pd.DataFrame, max_step_m: float) -> pd.DataFrame:
    """The steps longer than this, and much longer than those around them, as `find_tunnels` takes them."""
    step_m = fixes["last_step_m"].to_numpy()
    row = np.flatnonzero(step_m[2:-1] > max_step_m) + 2
    row = row[step_m[row] > TUNNELS.step_ratio * np.maximum(step_m[row - 1], step_m[row + 1])]
    x, y, time_s = (fixes[name].to_numpy()[row + np.arange(-2, 2)[:, None]] for name in ("x", "y", "time_s"))
    entering, _, leaving = np.sign(np.diff(x + 1j * y, axis=0))
    steps = pd.DataFrame(dict(zip(PORTAL_COLUMNS, (x[1], y[1], x[2], y[2]), strict=True)), row)
    trace = fixes["trace"].to_numpy()[row]
    return steps.assign(trace=trace, duration_s=time_s[2] - time_s[1], entering=entering, leaving=leaving)


def _pieces(
    fixes: pd.DataFrame, max_step_m: float, max_straight_step_m: float, through: np.ndarray
) -> Iterator[pd.DataFrame]:
    last = -1
    for batch in batches_of(fixes):
        limit_m = np.maximum(max_step_m, max_straight_step_m * batch["runs_straight_on"])
        after_tunnel = batch.index.isin(through)
        is_cut = (batch["after_gap"] | ~(batch["last_step_m"] <= limit_m)).to_numpy() & ~after_tunnel
        piece = last + is_cut.cumsum()
        last = piece[-1]
        yield pd.DataFrame({"piece": piece, "after_tunnel": after_tunnel}, copy=False)


def _period(time_s: np.ndarray, dated: bool, settings: SplitSettings) -> tuple[float, float]:
    """The first and last instant to keep, both included; NaN where no dates are asked for."""
    if not (settings.since or settings.until or settings.window_days):
        return np.nan, np.nan
    if not dated:
        raise SettingsError("The traces have no dates. Remove split_traces.since, until and window_days.")
    start_s = _epoch_s(settings.since, time.min) if settings.since else np.nanmin(time_s)
    end_s = _epoch_s(settings.until, time.max) if settings.until else np.inf
    end_s = np.max(time_s, where=time_s <= end_s, initial=-np.inf)
    if settings.window_days and start_s <= end_s:
        start_s = max(start_s, _end_of_traffic_s(time_s, end_s) - settings.window_days * DAY_S)
    if start_s > end_s:
        first, last = (datetime.fromtimestamp(s, UTC).date() for s in (np.nanmin(time_s), np.nanmax(time_s)))
        raise TooLittleDataError(
            f"No fix lies in the dates asked for; the traces run from {first} to {last}. "
            "Change split_traces.since or until."
        )
    return start_s, end_s


def _end_of_traffic_s(time_s: np.ndarray, end_s: float) -> float:
    """The newest time up to `end_s`, passing over later days that have too few fixes to trust their dates."""
    time_s = time_s[:: len(time_s) // BATCH_ROWS + 1]
    time_s = np.sort(time_s[time_s <= end_s])
    if not len(time_s):
        return end_s
    day = time_s // DAY_S
    first, last = run_ends(day)
    usual_fixes = np.median(last - first + 1)
    return time_s[last[-1 - int(MIN_DAY_SHARE * usual_fixes)]]


def _epoch_s(day: date, clock: time) -> float:
    return datetime.combine(day, clock, UTC).timestamp()


def _spikes(xy: np.ndarray, time_s: np.ndarray, trace: np.ndarray) -> np.ndarray:
    """Fixes that leap out and straight back, much faster than the short steps around them.

    Without times, or between long steps, that cannot be told from a drive into a dead end.
    """
    step, interval_s = np.diff(xy, axis=0), np.diff(time_s)
    step_m = np.where((np.diff(trace) == 0) & (interval_s > 0), norm(step), np.nan)
    both = np.stack([step_m, step_m / interval_s])
    padded = np.pad(both, ((0, 0), (1, 1)), constant_values=np.nan)
    around_m, around_mps = np.fmax(padded[:, :-3], padded[:, 3:])
    leap_m, leap_mps = np.minimum(both[:, :-1], both[:, 1:])
    leaps = (leap_mps > SPIKE_RATIO * around_mps) & (leap_m > MIN_SPIKE_M) & (around_m < MAX_AROUND_SPIKE_M)
    spikes = np.zeros(len(xy), bool)
    spikes[1:-1] = leaps & (dot(step[:-1], step[1:]) < 0)
    return spikes


def _runs_straight_on(xy: np.ndarray, trace: np.ndarray) -> np.ndarray:
    """True where the step to a fix is in line with the step before it or the step after it."""
    step = unit(np.diff(xy, axis=0, prepend=xy[:1])) * ~starts_run(trace)[:, None]
    in_line = dot(step, np.roll(step, 1, axis=0)) > IN_LINE_COSINE
    return in_line | np.roll(in_line, -1)


def _follows_gap(xy: np.ndarray, time_s: np.ndarray, max_gap_s: float | None) -> np.ndarray:
    """True where a fix comes after a pause in the recording and the vehicle has moved on."""
    late = np.flatnonzero(np.diff(time_s) > (max_gap_s or np.inf)) + 1
    follows = np.zeros(len(xy), bool)
    follows[late] = norm(xy[late] - xy[late - 1]) > SAME_PLACE_M
    return follows
