"""A trial on the busiest places, so that ordinary GPS is turned down before every fix is resampled."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.lanes.detection.links import find_links
from roadmap_pipeline.lanes.detection.resolution import TOO_NOISY, TOO_SPARSE
from roadmap_pipeline.lanes.samples import sample_traces
from roadmap_pipeline.lanes.settings import LaneSettings

MAX_INTERVAL_S = 2.0
"""A lane change takes about twice as long."""
TRIALS, TRIAL_M = 5, 300.0
"""The number of squares tried, and their side. One alone might hold a car park."""
TRIAL_PASSES, TRIAL_FIXES = 150, 50_000
"""Enough to show lanes, and a fraction of a second's work."""


def why_no_lanes(
    raw: pd.DataFrame, fix: np.ndarray, fitted_trace: np.ndarray, settings: LaneSettings
) -> str | None:
    """The reason why the rows `fix` cannot show lanes anywhere, or None if they may."""
    some = fix[:-1][:: 1 + len(fix) // TRIAL_FIXES]
    trace, time_s = raw["trace"].to_numpy(), raw["time_s"].to_numpy()
    interval_s = (time_s[some + 1] - time_s[some])[trace[some + 1] == trace[some]]
    if np.count_nonzero(interval_s <= MAX_INTERVAL_S) * 2 <= len(interval_s):
        return TOO_SPARSE
    if len(fix) <= TRIAL_FIXES:
        return None
    square, reason = cell_keys(raw[["x", "y"]].to_numpy(), TRIAL_M)[fix], None
    for busy in pd.Series(square[np.diff(square, prepend=0) != 0]).value_counts().index[:TRIALS]:
        tried = fix[square == busy]
        tried = tried[np.cumsum(np.diff(tried, prepend=-2) > 1) <= TRIAL_PASSES]
        found, noisy = find_links(sample_traces(raw, tried, fitted_trace), settings)
        if found:
            return None
        reason = TOO_NOISY if noisy.any() else reason
    return reason
