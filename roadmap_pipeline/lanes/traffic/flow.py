"""Flow, density and space-mean speed by Edie's definitions, and time headways.

In a cell of road and time, flow is the distance that all vehicles drove in it over the cell's area, and
density is the time that they spent in it over that area.
"""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import expand_runs, starts_run
from roadmap_pipeline.lanes.samples import MAX_STEP_M
from roadmap_pipeline.lanes.traffic.recordings import MAX_SILENCE_S

STEP_S = 0.5
"""Trajectories are taken as straight in the time-space plane between fixes this far apart."""
MAX_BACKWARD_M = 10.0
"""A longer step backward has crossed the start of a roundabout's line."""
VIEW_EDGE_M, VIEW_QUANTILE = 12.0, 0.9
"""Where traces start this near to a section's start, it is measured from where this share are in view."""
MAX_CELLS = 2_000_000
"""Past this many cells, those without traffic get no row."""


def traffic_flow(
    fixes: pd.DataFrame, trace: np.ndarray, lanes: pd.DataFrame, intervals: pd.DataFrame, stretch_m: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measures by lane, stretch and interval; and a row for each vehicle at the middle of each stretch.

    `trace` numbers the traces of `fixes`, which are rows of `lane_allocation`.
    """
    steps = _steps(fixes, trace)
    stretches = _stretches(lanes, steps, stretch_m)
    room_m = 2 * (
        stretches["to_m"].max() + MAX_STEP_M
    )  # lanes are laid end to end, so that one search serves
    shift_m = room_m * stretches["lane_id"]
    steps[["from_m", "to_m"]] += room_m * steps[["lane_id"]].to_numpy()
    steps = _split(steps, "stretch", "m", stretches["from_m"] + shift_m, stretches["to_m"] + shift_m)
    steps = _split(steps, "interval", "s", intervals["from_s"], intervals["to_s"])
    headways = _headways(steps, (stretches["from_m"] + stretches["to_m"]) / 2 + shift_m, intervals)

    keys = ["stretch", "interval"]
    spent = steps[keys].assign(
        driven_m=steps["to_m"] - steps["from_m"], spent_s=steps["to_s"] - steps["from_s"]
    )
    cells = spent.groupby(keys).sum()
    if len(stretches) * len(intervals) <= MAX_CELLS:
        cells = cells.reindex(
            pd.MultiIndex.from_product([stretches.index, intervals.index], names=keys), fill_value=0
        )
    cells["vehicles"] = headways.groupby(keys).size()
    cells["headway_median_s"] = headways.groupby(keys)["headway_s"].median()
    cells = cells.fillna({"vehicles": 0}).join(stretches, on="stretch").join(intervals, on="interval")
    area_ms = (cells["to_m"] - cells["from_m"]) * (cells["to_s"] - cells["from_s"])
    driven_m = cells["driven_m"].clip(lower=0)
    cells = cells.assign(
        flow_veh_per_h=3600 * driven_m / area_ms,
        density_veh_per_km=1000 * cells["spent_s"] / area_ms,
        speed_mps=driven_m / cells["spent_s"],
    )
    headways = headways.join(stretches, on="stretch").assign(
        trace_id=fixes["trace_id"].array.take(headways["row"].to_numpy()),
        along_m=lambda table: (table["from_m"] + table["to_m"]) / 2,
    )
    return cells.sort_values(["section", "lane", "from_m", "from_s"]), headways


def _steps(fixes: pd.DataFrame, trace: np.ndarray) -> pd.DataFrame:
    """The segments of each vehicle's runs along one lane. A run reaches half way to the fixes beyond it."""
    lane_id = fixes["lane_id"].to_numpy(np.int32, na_value=0)
    along_m, time_s = (fixes[name].to_numpy() for name in ("along_m", "time_s"))
    starts_trace = starts_run(trace)
    starts, step_m = starts_trace | starts_run(lane_id), np.diff(along_m)
    starts[1:] |= (step_m < -MAX_BACKWARD_M) | (step_m > MAX_STEP_M) | (np.diff(time_s) > MAX_SILENCE_S)
    ends = np.roll(starts, -1)
    row = np.flatnonzero((starts | ends | starts_run(np.floor(time_s / STEP_S))) & (lane_id > 0))
    first, last = row[~ends[row]], row[~starts[row]]
    appears, vanishes = starts_trace[first], np.roll(starts_trace, -1)[last]
    steps = {"row": first, "run": np.cumsum(starts[first]), "lane_id": lane_id[first]}
    for unit, values in (("m", along_m), ("s", time_s)):
        steps[f"from_{unit}"] = (
            values[first] - (values[first + 1] - values[first]) * (starts[first] & ~appears) / 2
        )
        steps[f"to_{unit}"] = values[last] + (values[last] - values[last - 1]) * (ends[last] & ~vanishes) / 2
    return (
        pd.DataFrame(steps)
        .assign(appears=appears, vanishes=vanishes)
        .astype({"from_m": float, "to_m": float})
    )


def _stretches(lanes: pd.DataFrame, steps: pd.DataFrame, stretch_m: float) -> pd.DataFrame:
    """The part of each lane that is in view, in equal stretches; ordered by lane id and distance."""
    lanes = lanes[["section", "lane", "lane_id", "from_m", "to_m"]].astype({"lane_id": np.int64})
    reach_m = ((lanes["to_m"] - lanes["from_m"]) / 3).clip(upper=VIEW_EDGE_M)
    for end, event, way in (("from_m", "appears", 1), ("to_m", "vanishes", -1)):
        seen = lanes.assign(reach_m=reach_m).merge(steps.loc[steps[event], ["lane_id", end]], on="lane_id")
        inside_m = way * (seen[f"{end}_y"] - seen[f"{end}_x"])
        margin_m = (
            inside_m[inside_m.between(0, seen["reach_m"])].groupby(seen["section"]).quantile(VIEW_QUANTILE)
        )
        lanes[end] += way * lanes["section"].map(margin_m).fillna(0)
    lanes = lanes[lanes["to_m"] > lanes["from_m"]].sort_values(["lane_id", "from_m"])
    length_m = (lanes["to_m"] - lanes["from_m"]).to_numpy()
    count = np.maximum(np.rint(length_m / stretch_m), 1).astype(np.int64)
    lane, place = expand_runs(count)
    stretches, step_m = lanes.iloc[lane].reset_index(drop=True), (length_m / count)[lane]
    return stretches.assign(
        from_m=stretches["from_m"] + place * step_m, to_m=stretches["from_m"] + (place + 1) * step_m
    )


def _split(steps: pd.DataFrame, name: str, unit: str, low: pd.Series, high: pd.Series) -> pd.DataFrame:
    """The parts of the steps within each of the ascending ranges, whose number becomes the column `name`."""
    start, stop = steps[f"from_{unit}"].to_numpy(), steps[f"to_{unit}"].to_numpy()
    first = np.searchsorted(high, np.minimum(start, stop), side="right")
    step, place = expand_runs((np.searchsorted(low, np.maximum(start, stop), side="right") - first).clip(0))
    cell, parts, start, stop = (
        first[step] + place,
        steps.iloc[step].reset_index(drop=True),
        start[step],
        stop[step],
    )
    moves = stop != start
    shares = [
        (np.clip(end, low.to_numpy()[cell], high.to_numpy()[cell]) - start) / np.where(moves, stop - start, 1)
        for end in (start, stop)
    ]
    shares[1][~moves] = 1
    for each in "ms":
        origin, span = parts[f"from_{each}"], parts[f"to_{each}"] - parts[f"from_{each}"]
        parts[f"from_{each}"], parts[f"to_{each}"] = origin + shares[0] * span, origin + shares[1] * span
    return parts.assign(**{name: cell})


def _headways(steps: pd.DataFrame, middle_m: pd.Series, intervals: pd.DataFrame) -> pd.DataFrame:
    """Each vehicle's time and speed at the middle of each stretch, and the time since the one before it."""
    to_middle_m = middle_m.to_numpy()[steps["stretch"]] - steps["from_m"]
    passing = steps[(to_middle_m >= 0) & (to_middle_m < steps["to_m"] - steps["from_m"])]
    passing = passing.drop_duplicates(["run", "stretch"])
    speed_mps = (passing["to_m"] - passing["from_m"]) / (passing["to_s"] - passing["from_s"])
    time_s = passing["from_s"] + to_middle_m[passing.index] / speed_mps
    table = passing[["row", "stretch", "interval"]].assign(time_s=time_s, speed_mps=speed_mps)
    table = table.sort_values(["stretch", "time_s"], ignore_index=True)
    watch = intervals["watch"].to_numpy()[table["interval"]]
    return table.assign(headway_s=table.groupby(["stretch", watch])["time_s"].diff())
