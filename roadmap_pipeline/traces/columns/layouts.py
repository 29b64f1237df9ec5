"""The layouts of public datasets. Each is recognised by its full signature, and fixes columns and units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from roadmap_pipeline.geometry.projection import WGS84
from roadmap_pipeline.traces.columns.names import SURVEY_FOOT_M, normalized_name
from roadmap_pipeline.traces.columns.shapes import expand_shapes
from roadmap_pipeline.traces.table import Table

PORTO_INTERVAL_S = 15.0
PORTO_SIGNATURE = {"tripid", "calltype", "originstand", "taxiid", "timestamp", "missingdata", "polyline"}

NGSIM_NAMES = (
    "Vehicle_ID Frame_ID Total_Frames Global_Time Local_X Local_Y Global_X Global_Y v_Length v_Width v_Class "
    "v_Vel v_Acc Lane_ID Preceding Following Space_Headway Time_Headway"
)
NGSIM_SIGNATURE = "vehicleid frameid totalframes globaltime globalx globaly vclass vvel"

FLOAT, EPOCH = r"-?\d+(\.\d+)?", r"\d{9,10}(\.\d+)?"


def only(**facts: Any) -> dict[str, Any]:
    """These facts, and `none` for every other column role."""
    roles = ("time", "date", "vehicle", "trace", "type", "speed", "heading", "altitude")
    return {f"{role}_column": "none" for role in roles} | facts


DEGREES = {"x_column": "lon", "y_column": "lat", "crs": WGS84}

NGSIM_COLUMNS = only(
    x_column="Global_X", y_column="Global_Y", xy_unit=SURVEY_FOOT_M, time_column="Global_Time",
    speed_column="v_Vel", speed_unit="ft/s", vehicle_column="Vehicle_ID", type_column="v_Class",
    type_names={"1": "motorcycle", "2": "car", "3": "truck"},
    polyline_column="Total_Frames",  # the recordings reuse ids, and this tells the vehicles apart
)  # fmt: skip


GEOLIFE_PREAMBLE = re.compile(r"(Geolife\strajectory|OziExplorer Track Point File).*\n(.*\n){5}")

SIGNATURE_ROWS = 10
SIGNATURE_SHARE = 0.8
"""The public files have faulty rows too, such as fixes at 0,0."""


class Layout(NamedTuple):
    """A layout of delimited text without a header."""

    name: str
    row: str
    """What every row looks like, with a space between its fields."""
    names: str
    facts: Mapping[str, Any]
    file_name: str = ""


TRIPS = Layout(
    "map construction trips",
    f"{FLOAT} {FLOAT} {FLOAT}",
    "x y seconds",
    only(x_column="x", y_column="y", time_column="seconds", time_unit="s", undated=True),
    file_name=r"trip_?\d+\.txt$",
)

GEOLIFE = Layout(
    "GeoLife",
    "",
    "lat lon zero altitude days date time",
    only(**DEGREES, time_column="time", date_column="date", time_zone="UTC", altitude_column="altitude")
    | {"altitude_unit": "ft", "no_altitude": -777.0},
)
"""Recognised by its preamble."""

WITHOUT_HEADER = (
    TRIPS,
    Layout(
        "Cabspotting",
        rf"3\d\.\d+ -12\d\.\d+ [01] {EPOCH}",
        "lat lon occupied time",
        only(**DEGREES, time_column="time", time_unit="s", file_is_vehicle=True),
    ),
    Layout(
        "T-Drive",
        r"\d+ 2008-02-\d\d \d\d:\d\d:\d\d 11\d(\.\d+)? [34]\d(\.\d+)?",
        "taxi time lon lat",
        only(**DEGREES, time_column="time", vehicle_column="taxi"),
    ),
    Layout(
        "UIC shuttles",
        rf"\d+ 4\d\.\d+ -8\d\.\d+ {EPOCH} (None|\d+) (None|\d+)",
        "id lat lon time previous next",
        only(**DEGREES, time_column="time", time_unit="s"),
    ),
    Layout("NGSIM", rf"(\d+ ){{3}}1\d{{12}}( {FLOAT}){{14}}", NGSIM_NAMES, NGSIM_COLUMNS),
)


def recognise_rows(rows: Sequence[Sequence[str]], file_name: str) -> Layout | None:
    """The headerless layout that the first rows are in, whatever delimiter they were saved with."""
    cells = [[cell.strip() for cell in row if cell.strip()] for row in rows[:SIGNATURE_ROWS]]
    texts = [(len(row), " ".join(row).replace(",", ".")) for row in cells if row]
    for layout in WITHOUT_HEADER:
        if texts and re.match(layout.file_name, file_name):
            width, pattern = len(layout.names.split()), re.compile(layout.row)
            fitting = sum(size == width and bool(pattern.fullmatch(text)) for size, text in texts)
            if fitting >= SIGNATURE_SHARE * len(texts):
                return layout
    return None


def with_known_header(table: Table) -> Table:
    """Add what is known about a public layout, if the table has that layout's column names."""
    names = [normalized_name(name) for name in table.names]
    if set(NGSIM_SIGNATURE.split()).issubset(names):
        return replace(table, layout="NGSIM", defaults=NGSIM_COLUMNS)
    if PORTO_SIGNATURE.issubset(names):
        facts = {"crs": WGS84, "axis_order": "lonlat", "time_unit": "s"}
        notes = {**table.notes, "interval_s": PORTO_INTERVAL_S}
        table = replace(
            table, layout="Porto taxis", facts=facts, notes=notes, defaults={"type_column": "none"}
        )
        return expand_shapes(table, names.index("polyline"), names.index("timestamp"), PORTO_INTERVAL_S)
    return table
