"""How well travel times predict the durations of trips that they were not fitted to."""

import numpy as np

from roadmap_pipeline.evaluation.traces import is_held_out
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.travel_times.model import PACE
from roadmap_pipeline.travel_times.passes import trip_ratios
from roadmap_pipeline.travel_times.tables import fit_to, sample_of_passes

HELD_OUT_SHARE = 0.2


def travel_time_scores(tables: Tables) -> dict[str, float]:
    """Fit without a share of the traces, and time those along their matched routes. Empty if too few."""
    passes = sample_of_passes(tables)
    is_test = is_held_out(tables["traces"], HELD_OUT_SHARE)[passes["trace"]]
    if is_test.all() or not is_test.any():
        return {}
    test = passes[is_test]
    ratios = trip_ratios(test, fit_to(tables, passes[~is_test]).predict_s(test))
    if len(ratios) < PACE.min_trips:
        return {}
    return {
        "travel_time_mape": np.abs(ratios - 1).mean(),
        "travel_time_median_ratio": float(np.median(ratios)),
        "travel_time_trips": len(ratios),
    }
