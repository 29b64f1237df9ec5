"""The lane or path of every input fix, and where fixes have neither."""

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.kernels import kernel
from roadmap_pipeline.compute.runs import run_ends
from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.lanes.network import LaneNetwork
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline.settings import Tables

BETWEEN_WIDTHS = 1 / 3
"""A vehicle further than this share of a lane's width from its centre rides the marking."""
SPEED_SPAN_S = 1.0
"""Where the input has no speeds, they are measured over this time, which evens out a tracker's jitter."""
COVERAGE_CELL_M = 25.0
"""Fixes without a lane are reported in squares that hold about one junction."""
DROPPED = "dropped, or outside the dates"


def allocate_fixes(
    tables: Tables, samples: TraceSamples, network: LaneNetwork, settings: LaneSettings
) -> pd.DataFrame:
    """A row for each row of `raw_traces`, in order, then one without a lane for each dropped fix."""
    raw, dropped = tables["raw_traces"], _dropped_fixes(tables)
    allocated, lanelet, lanelets = network.inventory.allocated, network.lanelet, network.lanelets

    sample = np.full(len(raw) + len(dropped), len(samples))
    sample[samples.fix] = samples.sample_of_fix

    def by_fix(of_samples: np.ndarray, absent: float) -> np.ndarray:
        return np.append(of_samples, of_samples.dtype.type(absent)).take(sample)

    def padded(values: np.ndarray) -> np.ndarray:
        return np.pad(values, (0, len(dropped)), constant_values=np.nan) if len(dropped) else values

    names = pd.concat([tables["traces"]["trace_id"], dropped["trace_id"]]).astype(str).array
    name = np.append(raw["trace"], len(tables["traces"]) + np.arange(len(dropped)))
    columns = {"trace_id": names.take(name), "time_s": np.append(raw["time_s"], dropped["time_s"])}
    own = by_fix(lanelet, 0)
    for column, values in lanelets[["section", "lane", "lane_id"]].reset_index().items():
        values = np.append(0, values.fillna(0)).astype(np.int32)[own]
        columns[column] = pd.arrays.IntegerArray(values, values == 0)
    between = np.zeros(len(samples), bool)
    between[allocated.index] = allocated["residual_m"].abs() > BETWEEN_WIDTHS * settings.lane_width_m
    columns["between_lanes"] = by_fix(between, False)
    x, y = (padded(raw[axis].to_numpy()) for axis in "xy")
    places = _fix_places(x, y, sample, samples.xy, _frenet(samples, allocated, lanelet, lanelets))
    columns |= {"along_m": places[0], "offset_m": places[1]}
    return pd.DataFrame(columns | {"x": x, "y": y, "speed_mps": padded(_speeds_mps(raw))}, copy=False)


def coverage_table(
    allocation: pd.DataFrame, samples: TraceSamples, reason: np.ndarray, reasons: list[str]
) -> pd.DataFrame:
    """The fixes with no lane or path, by reason and place, most first. `reason` numbers each sample's."""
    why = np.full(len(allocation), len(reasons), np.int8)
    why[samples.fix] = reason[samples.sample_of_fix]
    missing = allocation["lanelet"].isna().to_numpy()
    fixes = allocation.loc[missing, ["x", "y"]]
    keys = [why[missing], *((fixes[axis] // COVERAGE_CELL_M).rename(None) for axis in "xy")]
    places = fixes.groupby(keys, dropna=False)
    table = places.mean().assign(fixes=places.size(), share=places.size() / len(allocation))
    table["reason"] = np.array([*reasons, DROPPED])[table.index.get_level_values(0)]
    return table.sort_values("fixes", ascending=False, kind="stable")


def _frenet(
    samples: TraceSamples, allocated: pd.DataFrame, lanelet: np.ndarray, lanelets: pd.DataFrame
) -> np.ndarray:
    """Four rows by sample: distance along, offset, and the east and north of the road's direction.

    On a path, the distance runs on from the end of the lane before it, and there is no offset.
    """
    frenet = np.full((4, len(samples)), np.nan, np.float32)
    heading_deg = samples.heading_deg.copy()
    heading_deg[allocated.index] -= allocated["azimuth_deg"].to_numpy()
    frenet[2:] = direction_of(heading_deg).T
    frenet[:2, allocated.index] = allocated[["along_m", "offset_m"]].to_numpy().T
    on_path = np.flatnonzero((lanelet > 0) & np.isnan(frenet[0]))
    start_m = lanelets["from_lanelet"].map(lanelets["to_m"]).fillna(0).to_numpy()
    lines, row = lanelets["geometry"].to_numpy(), lanelet[on_path] - 1
    frenet[0, on_path] = start_m[row] + shapely.line_locate_point(
        lines[row], shapely.points(samples.xy[on_path])
    )
    return frenet


@kernel
def _fix_places(
    x: np.ndarray, y: np.ndarray, sample: np.ndarray, xy: np.ndarray, frenet: np.ndarray
) -> np.ndarray:
    """Two rows, each fix's distance along and offset: its sample's, plus the short way from there."""
    places = np.full((2, len(x)), np.nan, np.float32)
    for fix, own in enumerate(sample):
        if own < len(xy):
            dx, dy, east, north = x[fix] - xy[own, 0], y[fix] - xy[own, 1], frenet[2, own], frenet[3, own]
            places[0, fix] = frenet[0, own] + dx * east + dy * north
            places[1, fix] = frenet[1, own] + dx * north - dy * east
    return places


def _speeds_mps(raw: pd.DataFrame) -> np.ndarray:
    """The input's speeds, or else the distance covered in `SPEED_SPAN_S` around each fix."""
    speed_mps, time_s = raw["speed_mps"].to_numpy(np.float32, copy=True), raw["time_s"].to_numpy()
    fix = np.flatnonzero(np.isnan(speed_mps))
    if len(fix):
        reach = max(1, round(SPEED_SPAN_S / 2 / max(np.nanmedian(np.diff(time_s)), 1e-3)))
        first, last = (end[fix] for end in run_ends(raw["trace"].to_numpy()))
        before, after = np.maximum(fix - reach, first), np.minimum(fix + reach, last)
        dx, dy, dt = (
            values[after] - values[before] for values in (raw["x"].to_numpy(), raw["y"].to_numpy(), time_s)
        )
        speed_mps[fix] = np.sqrt(dx * dx + dy * dy) / np.where(dt > 0, dt, np.nan)
    return speed_mps


def _dropped_fixes(tables: Tables) -> pd.DataFrame:
    """The dropped fixes that have an id and a time, unless they only repeat a fix that was kept."""
    keys = ["trace_id", "time_s"]
    dropped = tables["dropped"][keys].dropna().drop_duplicates()
    raw = tables["raw_traces"][["trace", "time_s"]]
    kept = raw[raw["time_s"].isin(dropped["time_s"])].merge(tables["traces"][["trace", "trace_id"]])
    return dropped[~pd.MultiIndex.from_frame(dropped).isin(pd.MultiIndex.from_frame(kept[keys]))]
