"""The lane of every input fix."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline.settings import Tables

BETWEEN_WIDTHS = 1 / 3
"""A vehicle further than this share of a lane's width from its centre rides the marking."""


def allocate_fixes(
    tables: Tables, samples: TraceSamples, allocated: pd.DataFrame, settings: LaneSettings
) -> pd.DataFrame:
    """A row for each row of `raw_traces`, in order, then one without a lane for each dropped fix."""
    raw, dropped = tables["raw_traces"], _dropped_fixes(tables)
    count = len(raw) + len(dropped)
    row_of_sample = np.full(len(samples), -1, np.int32)
    row_of_sample[allocated.index] = np.arange(len(allocated))
    row = np.full(count, -1, np.int32)
    row[samples.fix] = row_of_sample[(samples.place + 0.5).astype(np.int64)]
    absent = row < 0

    names = pd.concat([tables["traces"]["trace_id"], dropped["trace_id"]]).astype(str).array
    name = np.append(raw["trace"], len(tables["traces"]) + np.arange(len(dropped)))
    between = (allocated["residual_m"].abs() > BETWEEN_WIDTHS * settings.lane_width_m).to_numpy()
    columns = {"trace_id": names.take(name), "time_s": np.append(raw["time_s"], dropped["time_s"])}
    for column in ("section", "lane", "lane_id"):
        columns[column] = pd.arrays.IntegerArray(allocated[column].to_numpy(np.int32)[row], absent.copy())
    columns["between_lanes"] = between[row] & ~absent
    columns["along_m"], columns["offset_m"] = _places(raw, samples, allocated, row)
    return pd.DataFrame(columns, copy=False)


def _places(raw: pd.DataFrame, samples: TraceSamples, allocated: pd.DataFrame, row: np.ndarray) -> np.ndarray:
    """Distance along and offset of each fix: its sample's, plus the short way from there."""
    places = np.full((2, len(row)), np.nan, np.float32)
    fix = np.flatnonzero(row >= 0)
    row, sample = row[fix], allocated.index.to_numpy()
    road = direction_of(samples.heading_deg[sample] - allocated["azimuth_deg"].to_numpy())
    dx, dy = (
        (raw[name].to_numpy()[fix] - samples.xy[sample, axis][row]).astype(np.float32)
        for axis, name in enumerate("xy")
    )
    places[0, fix] = allocated["along_m"].to_numpy()[row] + dx * road[row, 0] + dy * road[row, 1]
    places[1, fix] = allocated["offset_m"].to_numpy()[row] + dx * road[row, 1] - dy * road[row, 0]
    return places


def _dropped_fixes(tables: Tables) -> pd.DataFrame:
    """The dropped fixes that have an id and a time, unless they only repeat a fix that was kept."""
    keys = ["trace_id", "time_s"]
    dropped = tables["dropped"][keys].dropna().drop_duplicates()
    raw = tables["raw_traces"][["trace", "time_s"]]
    kept = raw[raw["time_s"].isin(dropped["time_s"])].merge(tables["traces"][["trace", "trace_id"]])
    return dropped[~pd.MultiIndex.from_frame(dropped).isin(pd.MultiIndex.from_frame(kept[keys]))]
