"""The tables of lane changes, and of how far the two detectors and the lanes agree."""

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.inventory import LaneInventory
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.settings import Tables


def change_table(tables: Tables, samples: TraceSamples, inventory: LaneInventory) -> pd.DataFrame:
    """One row per change. Its time is that of the first fix allocated to the new lane."""
    raw, changes = tables["raw_traces"], inventory.changes.sort_values("crossing", ignore_index=True)
    start, crossing, end = (changes[name].to_numpy() for name in ("start", "crossing", "end"))
    vehicles = tables["traces"][["trace_id", "vehicle_type"]].iloc[samples.trace[crossing]]
    table = vehicles.reset_index(drop=True)
    for prefix, place in (("", crossing - 0.5), ("start_", start - 0.5), ("end_", end - 0.5)):
        for name in ("time_s", "x", "y"):
            table[prefix + name] = raw[name].to_numpy()[samples.fix_at(place)]
    at = inventory.allocated.loc
    before = inventory.allocated.index[inventory.allocated.index.searchsorted(crossing) - 1]
    duration_s = (samples.time_s[end] - samples.time_s[start]).clip(1e-3)
    return table.join(changes[["section", "from_lane", "to_lane"]]).assign(
        side=np.where(changes["side"] > 0, "right", "left"),
        from_lane_id=at[before, "lane_id"].to_numpy(),
        to_lane_id=at[crossing, "lane_id"].to_numpy(),
        along_m=at[crossing, "along_m"].to_numpy(),
        deviation_m=np.abs(at[end, "offset_m"].to_numpy() - at[start, "offset_m"].to_numpy()),
        speed_mps=samples.speed_mps[crossing],
        acceleration_mps2=(samples.speed_mps[end] - samples.speed_mps[start]) / duration_s,
    )


def movement_table(inventory: LaneInventory) -> pd.DataFrame:
    """The paper's Table 5 by section: `changes` as reported, and `peaks` as the peak detector has them."""
    keys = ["section", "from_lane", "to_lane"]
    counts = {"changes": inventory.changes.value_counts(keys), "peaks": inventory.peaks.value_counts(keys)}
    table = pd.DataFrame(counts).fillna(0).astype(np.int64).sort_index().reset_index()
    return table[(table["from_lane"] > 0) & (table["to_lane"] > 0)].reset_index(drop=True)


def agreement_table(inventory: LaneInventory) -> pd.DataFrame:
    """How often a peak of azimuth stays in one lane, and how often a reported change has no peak."""
    changes, peaks = inventory.changes, inventory.peaks
    without_peak = 0
    for side in (1, -1):
        crossing, same_way = changes["crossing"][changes["side"] == side], peaks[peaks["side"] == side]
        begun = np.searchsorted(np.sort(same_way["start"]), crossing, side="right")
        without_peak += int(np.sum(begun == np.searchsorted(np.sort(same_way["end"]), crossing)))
    in_one_lane = np.count_nonzero(peaks["from_lane"] == peaks["to_lane"])
    counts = {
        "changes": len(changes),
        "changes_without_peak": without_peak,
        "peaks": len(peaks),
        "peaks_in_one_lane": in_one_lane,
        "disagreement": in_one_lane / max(len(peaks), 1),
    }
    return pd.DataFrame([counts])


def step_table(samples: TraceSamples, inventory: LaneInventory, step_m: float) -> pd.DataFrame:
    """What the peak detector sees, so that it can be plotted and run again with other values."""
    steps = inventory.steps
    sample = steps["sample"].to_numpy()
    places = {"trace": samples.trace[sample], "time_s": samples.time_s[sample], "step_m": np.float32(step_m)}
    return steps.drop(columns="sample").assign(**places)
