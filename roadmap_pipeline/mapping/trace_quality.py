"""How clean each stretch of a dense trace is. In an urban canyon a trace wobbles, and shows no road."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import heading_of, norm, turn_deg
from roadmap_pipeline.traces.scales import coarse


class QualityParameters(NamedTuple):
    max_step_m: float = 60.0
    """Over longer steps a trace turns with the roads, not with its noise."""
    window_fixes: int = 15
    """The median wobble of this many fixes ignores the few that lie in a corner."""
    clean_ratio: float = 2.0
    """A stretch is clean up to this many times the data's usual wobble."""
    min_wobble_deg: float = 0.5
    """Smoothed traces have almost no wobble, and a ratio to that would mean nothing."""
    min_quality: float = 0.25


QUALITY = QualityParameters()


def trace_quality(xy: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """From `min_quality` to 1 for each fix. Wobble is the change in turn, which a steady curve lacks."""
    step = np.diff(xy, axis=0, prepend=xy[:1])
    dense = (norm(step) < QUALITY.max_step_m) & (np.diff(piece, prepend=-1) == 0)
    heading_deg = np.where(dense, heading_of(*step.T), np.nan)
    wobble_deg = pd.Series(turn_deg(np.roll(heading_deg, 1), heading_deg)).diff().abs()
    wobble_deg = wobble_deg.rolling(QUALITY.window_fixes, QUALITY.window_fixes // 2, center=True).median()
    if wobble_deg.isna().all():
        return np.ones(len(xy))
    usual_deg = coarse(max(wobble_deg.median(), QUALITY.min_wobble_deg))
    return (QUALITY.clean_ratio * usual_deg / wobble_deg).fillna(1).clip(QUALITY.min_quality, 1).to_numpy()
