"""GEO: how much of each map lies near a parallel road of the other (Qiu and Wang, section 5)."""

import numpy as np

from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

THRESHOLDS_M = (5, 10, 15, 20, 50)
MAX_ANGLE_DEG = 60.0
STEP_M, MAX_SAMPLES = 1.0, 1_000_000
"""The paper's sample a metre; a map too long for that gets its samples farther apart."""
MIN_COMPONENT_M = 30.0
"""A shorter connected component earns no recall: it would cover far more road than its own length."""


def geo_shares(inferred: RoadGraph, truth: RoadGraph) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall at each of `THRESHOLDS_M`."""
    component_m = np.bincount(inferred.component, inferred.lines.length_m)[inferred.component]
    counted = inferred.lines.take(np.flatnonzero(component_m >= MIN_COMPONENT_M))
    return _covered_share(inferred.lines, truth.lines), _covered_share(truth.lines, counted)


def _covered_share(source: Polylines, target: Polylines) -> np.ndarray:
    """The share of `source`'s length within each threshold of a parallel line of `target`."""
    samples = Samples.of(source, max(STEP_M, source.length_m.sum() / MAX_SAMPLES))
    away_m = counterparts(samples, target, max(THRESHOLDS_M), MAX_ANGLE_DEG, either_way=True).away_m
    return np.array([np.average(away_m <= limit_m, weights=samples.length_m) for limit_m in THRESHOLDS_M])
