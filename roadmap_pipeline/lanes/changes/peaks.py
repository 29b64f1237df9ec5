"""The paper's lane-change detector: peaks of a vehicle's smoothed azimuth against the road's."""

import numpy as np
import pandas as pd
import scipy  # loads `scipy.signal` when it is used

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, run_ends
from roadmap_pipeline.lanes.changes.decoding import Maneuvers
from roadmap_pipeline.lanes.reference.line import Passes, nearest_candidate
from roadmap_pipeline.lanes.samples import SAMPLE_M
from roadmap_pipeline.lanes.settings import LaneSettings

POINTS_PER_STEP = 10
"""Cubic interpolation every 0.3 m of a 3 m step."""
SEPARATOR_DEG = 1e3
"""A value above any azimuth, put between two passes so that no peak's prominence spans both."""
LEAST_PROMINENCE_DEG = 0.01
"""Lower peaks are rounding errors."""


def steps_of(passes: Passes, step_m: float) -> pd.DataFrame:
    """Azimuth and lateral deviation (Equations 1 to 3) over steps of `step_m`; `row` is a step's middle."""
    stride = max(1, round(step_m / SAMPLE_M))
    first, last = run_ends(passes.pass_id)
    rows = np.arange(len(passes))
    start = rows[((rows - first) % stride == 0) & (rows + stride <= last)]
    dx_m, dy_m = (values[start + stride] - values[start] for values in (passes.along_m, passes.offset_m))
    return pd.DataFrame(
        {
            "row": start + (stride + 1) // 2,
            "pass_id": passes.pass_id[start],
            "azimuth_deg": np.degrees(np.arctan2(dy_m, dx_m)),
            "deviation_m": dy_m,
        }
    )


def loess(values: np.ndarray, run: np.ndarray, span: float) -> np.ndarray:
    """Second-degree LOESS, with tricube weights over `span` rows, of evenly spaced values within runs."""
    lags = np.arange(-int(span / 2), int(span / 2) + 1)
    root = np.sqrt((1 - np.abs(lags / (span / 2)) ** 3) ** 3)
    kernel = np.linalg.pinv(root[:, None] * np.vander(lags, 3))[-1] * root
    first, last = run_ends(run)
    rows = np.arange(len(values))
    return kernel @ values[np.clip(rows + lags[:, None], first, last)]


def azimuth_peaks(steps: pd.DataFrame, span: float) -> pd.DataFrame:
    """Every peak, smoothed over `span` steps: its start, peak and end step, side, prominence and deviation.

    A turn has none, since its azimuth does not come back before the pass ends.
    """
    pass_id = steps["pass_id"].to_numpy()
    bounds = run_bounds(pass_id)
    run, point = expand_runs((np.diff(bounds) - 1) * POINTS_PER_STEP + 2)
    step = bounds[run] + (point - 1).clip(0) / POINTS_PER_STEP
    smooth_deg, smooth_m = (
        loess(steps[name].to_numpy(), pass_id, span) for name in ("azimuth_deg", "deviation_m")
    )
    azimuth_deg = scipy.ndimage.map_coordinates(smooth_deg, [step], order=3, mode="nearest")
    deviation_m = np.cumsum(smooth_m) - smooth_m / 2
    found = []
    for side in (1, -1):
        signal = np.where(point == 0, SEPARATOR_DEG, side * azimuth_deg)
        peak, shape = scipy.signal.find_peaks(
            signal, height=(0, SEPARATOR_DEG / 2), prominence=LEAST_PROMINENCE_DEG
        )
        low = (signal <= 0) | ((signal <= np.roll(signal, 1)) & (signal <= np.roll(signal, -1)))
        troughs = np.append(np.flatnonzero(low), len(signal) - 1)
        start, end = (step[troughs[np.searchsorted(troughs, peak) + shift]] for shift in (-1, 0))
        moved_m = np.diff(np.interp([start, end], np.arange(len(pass_id)), deviation_m), axis=0)[0]
        places = {"start": start, "peak": step[peak], "end": end}
        measures = {"side": side, "prominence_deg": shape["prominences"], "deviation_m": side * moved_m}
        found.append(pd.DataFrame({k: np.rint(v).astype(np.int64) for k, v in places.items()} | measures))
    return pd.concat(found).sort_values("peak", kind="stable")


def significant(peaks: pd.DataFrame, min_prominence_deg: float, min_deviation_m: float) -> pd.DataFrame:
    return peaks[(peaks["prominence_deg"] >= min_prominence_deg) & (peaks["deviation_m"] >= min_deviation_m)]


def peak_maneuvers(steps: pd.DataFrame, settings: LaneSettings) -> Maneuvers:
    """The peaks that count as lane changes."""
    peaks = azimuth_peaks(steps, settings.smoothing_m / settings.azimuth_step_m)
    peaks = significant(peaks, settings.min_prominence_deg, settings.min_deviation_m)
    row = steps["row"].to_numpy()
    return Maneuvers(row[peaks["start"]], row[peaks["peak"]], row[peaks["end"]], peaks["side"].to_numpy())


def lanes_by_maneuvers(passes: Passes, centres: np.ndarray, maneuvers: Maneuvers) -> np.ndarray:
    """The paper's allocation: the lane at the start of a pass, moved by one at each detected change."""
    exists = np.isfinite(centres)
    first, _ = run_ends(passes.pass_id)
    lane = (np.cumsum(exists, axis=1) - 1)[passes.station, nearest_candidate(passes, centres)][first]
    to_right = np.cumsum(np.bincount(maneuvers.crossing, maneuvers.side, len(passes))).astype(np.int64)
    lane = np.clip(lane - (to_right - to_right[first]), 0, exists.sum(axis=1)[passes.station] - 1)
    return np.argsort(~exists, axis=1, kind="stable")[passes.station, lane]
