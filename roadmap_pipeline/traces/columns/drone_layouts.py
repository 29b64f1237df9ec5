"""The layouts of published drone datasets: the levelX family, INTERACTION, SinD and CitySim.

Each is recognised by its column names. What it says is a default, which an option may replace.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.columns.layouts import only
from roadmap_pipeline.traces.columns.names import normalized_name
from roadmap_pipeline.traces.columns.numbers import to_numbers_any_mark
from roadmap_pipeline.traces.columns.schema import find_column
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table

log = logging.getLogger(__name__)

ReadSidecar = Callable[[str], pd.DataFrame | None]
"""Reads a meta file such as `tracksMeta` as text columns; None if it is not beside the tracks."""

LEVELX_FRAME_RATE = 25.0
"""That of every published levelX recording, for tracks that come without their meta file."""
LEVELX_LONGITUDE = 8.0
"""The public levelX sites are all in western Germany."""
CITYSIM_FRAME_RATE = 30.0
FEET_A_SECOND_PER_MPH = 5280 / 3600
MIN_SPEED_MPH = 10.0
"""Slower vehicles move too few pixels in a frame to show the frame rate."""

SITE = only(crs=projection.LOCAL, undated=True)
LEVELX = SITE | {
    "time_column": "frame", "frame_rate": LEVELX_FRAME_RATE,
    "speed_column": "xVelocity", "speed_y_column": "yVelocity", "speed_unit": "m/s",
}  # fmt: skip
HIGHD = LEVELX | {
    "vehicle_column": "id", "x_column": "x", "y_column": "y", "y_down": True, "box_size": ("width", "height"),
}  # fmt: skip
IND = LEVELX | {
    "vehicle_column": "trackId", "x_column": "xCenter", "y_column": "yCenter",
    "heading_column": "heading", "heading_unit": "deg", "heading_from": "east",
}  # fmt: skip
INTERACTION = SITE | {
    "vehicle_column": "track_id", "type_column": "agent_type", "x_column": "x", "y_column": "y",
    "time_column": "timestamp_ms", "speed_column": "vx", "speed_y_column": "vy", "speed_unit": "m/s",
    "heading_column": "psi_rad", "heading_from": "east",
    "polyline_column": "case_id",  # the prediction challenge's files restart ids and times in each case
}  # fmt: skip
SIND = INTERACTION | {"heading_column": "heading_rad"}
CITYSIM = SITE | {
    "vehicle_column": "carId", "x_column": "carCenterXft", "y_column": "carCenterYft", "y_down": True,
    "time_column": "frameNum", "frame_rate": CITYSIM_FRAME_RATE,
    "speed_column": "speed", "speed_unit": "mph",
}  # fmt: skip

LAYOUTS = (
    ("highD", "frame id x y width height xvelocity yvelocity", HIGHD),
    ("levelX", "recordingid trackid frame xcenter ycenter", IND),
    ("SinD", "trackid frameid timestampms agenttype x y ax ay", SIND),
    ("INTERACTION", "trackid frameid timestampms agenttype x y", INTERACTION),
    ("CitySim", "framenum carid carcenterxft carcenteryft", CITYSIM),
)
"""Each layout's name, the columns that identify it, and its defaults. Other columns are optional."""


def with_drone_layout(table: Table, settings: ParseSettings, read_sidecar: ReadSidecar) -> Table:
    """Add what is known about a drone dataset's layout, if the table has that layout's columns."""
    names = set(map(normalized_name, table.names))
    for layout, signature, known in LAYOUTS:
        if names.issuperset(signature.split()) and not table.has_geometry:
            defaults = {
                name: value
                for name, value in known.items()
                if not name.endswith("_column") or value == "none" or normalized_name(str(value)) in names
            }
            if known is CITYSIM and "speed_column" in defaults:
                defaults["frame_rate"] = _citysim_frame_rate(table)
            table = replace(table, layout=layout, defaults=defaults)
            return _with_meta_files(table, settings, read_sidecar) if known in (HIGHD, IND) else table
    return table


def _citysim_frame_rate(table: Table) -> float:
    """The published rate, unless the speeds clearly show another, as in a file that was resampled."""
    names = ("carId", "frameNum", "carCenterXft", "carCenterYft", "speed")
    columns = (table.first.columns[find_column(table, name, "frame_rate") or 0] for name in names)
    rows = pd.DataFrame(dict(zip(names, map(to_numbers_any_mark, columns), strict=True)))
    steps = rows.sort_values("frameNum").groupby("carId").diff()
    step_ft = np.hypot(steps["carCenterXft"], steps["carCenterYft"]) / steps["frameNum"]
    rates = (rows["speed"] * FEET_A_SECOND_PER_MPH / step_ft)[rows["speed"] > MIN_SPEED_MPH]
    rate = np.rint(rates.median())
    is_other = 1 <= rate < np.inf and abs(rate / CITYSIM_FRAME_RATE - 1) > 0.25
    return float(rate) if is_other else CITYSIM_FRAME_RATE


def _with_meta_files(table: Table, settings: ParseSettings, read_sidecar: ReadSidecar) -> Table:
    """Add a levelX recording's classes, frame rate, location and UTM origin from its two meta files."""
    defaults, facts = dict(table.defaults), dict(table.facts)
    ids = defaults["vehicle_column"]
    tracks, recording = read_sidecar("tracksMeta"), read_sidecar("recordingMeta")
    if tracks is not None and {ids, "class"} <= set(tracks):
        defaults |= {"type_column": ids, "type_names": tracks.set_index(ids)["class"].dropna().to_dict()}
    else:
        log.warning(
            "%s tracks have no classes without their tracksMeta.csv, so all count as vehicles.", table.layout
        )
    if recording is not None and len(recording):
        meta = pd.to_numeric(recording.iloc[0].str.replace(",", "."), errors="coerce").dropna().to_dict()
        if not meta.get("frameRate", 0) > 0:
            raise InputError("its recordingMeta.csv has no frameRate above 0. Use the published file.")
        defaults["frame_rate"] = meta["frameRate"]
        is_local = settings.crs is not None and projection.crs_name(settings.crs) == projection.LOCAL
        if meta.get("xUtmOrigin") and meta.get("yUtmOrigin") and not is_local:
            facts |= {"origin": (meta["xUtmOrigin"], meta["yUtmOrigin"]), "crs": _utm_zone(meta)}
        elif "locationId" in meta:
            facts["location"] = f"{table.layout} location {meta['locationId']:g}"
    return replace(table, defaults=defaults, facts=facts)


def _utm_zone(meta: dict[str, Any]) -> str:
    """The zone that puts the origin nearest to the stated longitude, which is rough and may be in another."""
    lon, lat = meta.get("lonLocation", LEVELX_LONGITUDE), meta.get("latLocation", 0.0)
    origin = np.array([meta["xUtmOrigin"]]), np.array([meta["yUtmOrigin"]])
    zones = [projection.choose_metric_crs(lon + shift, lat) for shift in (0, -6, 6)]
    return min(zones, key=lambda zone: abs(projection.transform(*origin, zone, projection.WGS84)[0][0] - lon))
