"""Vehicles, speeds and turning shares by lane."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, run_ends
from roadmap_pipeline.geometry.angles import turn_deg
from roadmap_pipeline.lanes.samples import SAMPLE_M, STEADY_SWERVE_DEG, TraceSamples
from roadmap_pipeline.settings import Tables

KEYS = ["section", "lane"]
STANDING_MPS = 0.5
"""A vehicle slower than this is standing; a tracker's jitter stays below it."""
TURN_DEG, TURN_M = 35.0, 30.0
"""A vehicle turns if its heading changes this much within this distance of leaving the carriageway."""


def lane_use(
    tables: Tables, samples: TraceSamples, allocated: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measures by section and lane, and the vehicles of each type there."""
    sample = allocated.index.to_numpy()
    dwell_s = _dwell_s(tables["raw_traces"], samples)[sample]
    rows = allocated[KEYS].assign(
        speed_mps=samples.speed_mps[sample],
        dwell_s=dwell_s,
        standing_s=dwell_s * (dwell_s > SAMPLE_M / STANDING_MPS),
    )
    by_lane = rows.groupby(KEYS)
    vehicles = _vehicles(tables["traces"], samples, allocated)
    shares = _exits(samples, allocated).groupby(KEYS).mean()
    use = pd.DataFrame(
        {
            "vehicles": vehicles.groupby(KEYS).size(),
            "fitted_vehicles": vehicles.groupby(KEYS)["fitted"].sum(),
            "speed_median_mps": by_lane["speed_mps"].median(),
            "standing_share": by_lane["standing_s"].sum() / by_lane["dwell_s"].sum(),
        }
    )
    by_type = vehicles.groupby([*KEYS, "vehicle_type"], dropna=False).size().reset_index(name="vehicles")
    return use.join(shares), by_type


def _dwell_s(raw: pd.DataFrame, samples: TraceSamples) -> np.ndarray:
    """The time spent at each sample; where fixes are further apart than samples, some get all of it."""
    sample = (samples.place + 0.5).astype(np.int64)
    interval_s = np.nan_to_num(np.diff(raw["time_s"].to_numpy()[samples.fix])) * (
        np.diff(samples.piece[sample]) == 0
    )
    return np.bincount(sample[:-1], interval_s, len(samples))


def _vehicles(traces: pd.DataFrame, samples: TraceSamples, allocated: pd.DataFrame) -> pd.DataFrame:
    """One row per trace and lane that it used."""
    first = run_bounds(*(allocated[name].to_numpy() for name in ("pass_id", *KEYS)))[:-1]
    sample = allocated.index.to_numpy()[first]
    trace = samples.trace[sample]
    stays = (
        allocated[KEYS]
        .iloc[first]
        .assign(
            trace=trace, fitted=samples.fitted[sample], vehicle_type=traces["vehicle_type"].array.take(trace)
        )
    )
    return stays.drop_duplicates([*KEYS, "trace"])


def _exits(samples: TraceSamples, allocated: pd.DataFrame) -> pd.DataFrame:
    """One row each time a vehicle leaves a section, with whether it then turns."""
    sample, pass_id, reach = (
        allocated.index.to_numpy(),
        allocated["pass_id"].to_numpy(),
        round(TURN_M / SAMPLE_M),
    )
    row = run_bounds(pass_id, allocated["section"].to_numpy())[1:] - 1
    first, last = (sample[end[row]] for end in run_ends(pass_id))
    beyond = np.minimum(last + reach, run_ends(samples.piece)[1][last])
    swing_deg = turn_deg(
        samples.heading_deg[np.maximum(last - reach // 2, first)], samples.heading_deg[beyond]
    )
    swing_deg *= (
        (last - sample[row] <= reach) & (beyond > last) & (samples.swerve_deg[last] > STEADY_SWERVE_DEG)
    )
    return (
        allocated[KEYS]
        .iloc[row]
        .assign(left_turn_share=swing_deg < -TURN_DEG, right_turn_share=swing_deg > TURN_DEG)
    )
