"""A quick look at the busiest roads, so that ordinary GPS is turned down before every fix is resampled."""

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.carriageways import find_carriageways
from roadmap_pipeline.lanes.chains import Chain
from roadmap_pipeline.lanes.resolution import TOO_FEW, TOO_NOISY, TOO_SPARSE
from roadmap_pipeline.lanes.samples import REACH_M, sample_traces
from roadmap_pipeline.lanes.settings import LaneSettings

MAX_INTERVAL_S = 2.0
"""A lane change takes about twice as long."""
PROBES = 5
PROBE_M = 400.0
"""The length of road that a probe looks at."""
PROBE_TRACES, PROBE_FIXES = 150, 200_000


def why_no_lanes(
    raw: pd.DataFrame,
    fix: np.ndarray,
    fitted_trace: np.ndarray,
    roads: np.ndarray,
    settings: LaneSettings,
) -> str | None:
    """The reason why the rows `fix` cannot show lanes anywhere, or None if they may.

    `roads` are lines in the direction of travel, the busiest first.
    """
    some = fix[:-1][:: 1 + len(fix) // PROBE_FIXES]
    trace, time_s = raw["trace"].to_numpy(), raw["time_s"].to_numpy()
    interval_s = (time_s[some + 1] - time_s[some])[trace[some + 1] == trace[some]]
    if np.count_nonzero(interval_s <= MAX_INTERVAL_S) * 2 <= len(interval_s):
        return TOO_SPARSE
    reasons = set()
    for line in roads[:PROBES]:
        if (reason := _probe(raw, fix, fitted_trace, line, settings)) is None:
            return None
        reasons.add(reason)
    return TOO_NOISY if TOO_NOISY in reasons else None


def _probe(
    raw: pd.DataFrame,
    fix: np.ndarray,
    fitted_trace: np.ndarray,
    line: shapely.LineString,
    settings: LaneSettings,
) -> str | None:
    """Why some of the traffic on the middle of a line shows no lanes, or None if it does."""
    along_m = np.linspace(max(line.length - PROBE_M, 0) / 2, min(line.length + PROBE_M, 2 * line.length) / 2)
    xy = shapely.get_coordinates(shapely.line_interpolate_point(line, along_m))
    inside = np.ones(len(raw), bool)
    for name, low, high in zip("xy", xy.min(axis=0) - REACH_M, xy.max(axis=0) + REACH_M, strict=True):
        inside &= raw[name].between(low, high).to_numpy()
    fix = fix[inside[fix]][: 5 * PROBE_FIXES]
    near = LineIndex(Polylines.from_arrays([xy]), REACH_M).nearest(
        np.column_stack([raw[n].to_numpy()[fix] for n in "xy"])
    )
    fix = fix[near.line[:, 0] >= 0][:PROBE_FIXES]
    fix = fix[np.cumsum(np.diff(fix, prepend=-2) > 1) <= 2 * PROBE_TRACES]
    if not len(fix):
        return TOO_FEW
    samples = sample_traces(raw, fix, fitted_trace)
    parts = find_carriageways([Chain(xy)], samples, np.empty((0, 2)), settings)
    found = next((found for _, found in parts), TOO_FEW)
    return found if isinstance(found, str) else None
