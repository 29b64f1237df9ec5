"""GEO: how much of each map lies near a parallel road of the other (Qiu and Wang, section 5)."""

import numpy as np

from roadmap_pipeline.evaluation.roads import Roads
from roadmap_pipeline.evaluation.samples import Samples, counterparts

THRESHOLDS_M = (5, 10, 15, 20, 50)
MAX_ANGLE_DEG = 60.0
STEP_M, MAX_SAMPLES = 1.0, 1_000_000
"""The paper's sample a metre; a map too long for that gets its samples farther apart."""
CRUMB_M = 30.0
"""Loose pieces shorter than this earn no recall: each would cover far more road than its own length."""


def geo_shares(inferred: Roads, truth: Roads) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall at each of `THRESHOLDS_M`."""
    solid = np.flatnonzero(inferred.piece_length_m >= CRUMB_M)
    return _covered_share(inferred, truth), _covered_share(truth, inferred.take(solid))


def _covered_share(source: Roads, target: Roads) -> np.ndarray:
    """The share of `source`'s length within each threshold of a parallel road of `target`."""
    samples = Samples.of(source.lines, max(STEP_M, source.length_m / MAX_SAMPLES))
    away_m = counterparts(samples, target.lines, max(THRESHOLDS_M), MAX_ANGLE_DEG, either_way=True).away_m
    return np.array([np.average(away_m <= limit_m, weights=samples.length_m) for limit_m in THRESHOLDS_M])
