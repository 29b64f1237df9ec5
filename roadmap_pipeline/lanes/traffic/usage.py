"""Vehicles, speeds and turning shares by lanelet."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.lanes.samples import SAMPLE_M, TraceSamples
from roadmap_pipeline.lanes.traffic.queues import STANDING_MPS
from roadmap_pipeline.settings import Tables

KEYS = ["section", "lane"]


def lanelet_use(
    tables: Tables,
    samples: TraceSamples,
    lanelet: np.ndarray,
    lanelets: pd.DataFrame,
    movements: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measures by lanelet, and the vehicles of each type in each lane. `lanelet` is each sample's, or 0."""
    first = run_bounds(samples.piece, lanelet)[:-1]
    stays = pd.DataFrame({"lanelet": lanelet[first], "trace": samples.trace[first]})
    stays = stays.assign(fitted=samples.weight[first] > 0).join(lanelets[KEYS], on="lanelet")
    changes_lane = stays[["trace", "section"]].eq(stays[["trace", "section"]].shift(-1)).all(axis=1)
    exits = stays[~changes_lane].value_counts("lanelet")
    vehicles = stays.drop_duplicates(["lanelet", "trace"])
    dwell_s = _dwell_s(tables["raw_traces"], samples)
    standing_s = dwell_s * (dwell_s > SAMPLE_M / STANDING_MPS)
    time_s = pd.Series(np.bincount(lanelet, dwell_s))
    speeds_mps = pd.Series(samples.speed_mps).groupby(lanelet).quantile([0.5, 0.85]).unstack()
    use = pd.DataFrame(
        {
            "vehicles": vehicles.value_counts("lanelet"),
            "fitted_vehicles": vehicles.groupby("lanelet")["fitted"].sum(),
            "speed_median_mps": speeds_mps[0.5],
            "speed_p85_mps": speeds_mps[0.85],
            "standing_share": np.bincount(lanelet, standing_s) / time_s,
        },
        index=lanelets.index,
    )
    lanes = pd.MultiIndex.from_frame(lanelets[KEYS])
    for side in ("left", "right"):
        turns = movements[movements["turn"] == side].value_counts(["from_section", "from_lane"])
        use[f"{side}_turn_share"] = turns.reindex(lanes, fill_value=0).to_numpy() / exits.reindex(use.index)
    vehicles = vehicles.dropna(subset="section")
    kind = tables["traces"]["vehicle_type"].array.take(vehicles["trace"].to_numpy())
    by_type = vehicles.assign(vehicle_type=kind).groupby([*KEYS, "vehicle_type"], dropna=False).size()
    return use.fillna({"vehicles": 0}), by_type.reset_index(name="vehicles")


def _dwell_s(raw: pd.DataFrame, samples: TraceSamples) -> np.ndarray:
    """The time spent at each sample; where fixes are further apart than samples, some get all of it."""
    sample = samples.sample_of_fix
    interval_s = np.diff(raw["time_s"].to_numpy()[samples.fix]) * (np.diff(samples.piece[sample]) == 0)
    return np.bincount(sample[:-1], interval_s, len(samples))
