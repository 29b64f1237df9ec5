"""How clean each stretch of a dense trace is. In an urban canyon a trace wobbles, and shows no road."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import heading_of, norm, turn_deg
from roadmap_pipeline.traces.scales import coarse

MAX_STEP_M = 60.0
"""Over longer steps a trace turns with the roads, not with its noise."""
WINDOW_FIXES = 15
CLEAN_RATIO = 2.0
"""A stretch is clean up to this many times the data's usual wobble."""
LEAST_WOBBLE_DEG = 0.5
LEAST_CLARITY = 0.25


def clarity_of(xy: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """From `LEAST_CLARITY` to 1 for each fix. Wobble is the change in turn, which a steady curve lacks."""
    step = np.diff(xy, axis=0, prepend=xy[:1])
    dense = (norm(step) < MAX_STEP_M) & (np.diff(piece, prepend=-1) == 0)
    heading_deg = np.where(dense, heading_of(*step.T), np.nan)
    wobble_deg = pd.Series(turn_deg(np.roll(heading_deg, 1), heading_deg)).diff().abs()
    wobble_deg = wobble_deg.rolling(WINDOW_FIXES, WINDOW_FIXES // 2, center=True).median()
    if wobble_deg.isna().all():
        return np.ones(len(xy))
    usual_deg = coarse(max(wobble_deg.median(), LEAST_WOBBLE_DEG))
    return (CLEAN_RATIO * usual_deg / wobble_deg).fillna(1).clip(LEAST_CLARITY, 1).to_numpy()
