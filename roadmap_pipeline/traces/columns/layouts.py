"""Public layouts. One is recognised only by its whole signature, and then settles order, units and interval."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from roadmap_pipeline.geometry.projection import WGS84
from roadmap_pipeline.traces.columns.shapes import expand_shapes
from roadmap_pipeline.traces.table import Table

PORTO_INTERVAL_S = 15.0
PORTO_NAMES = "trip_id call_type origin_call origin_stand taxi_id timestamp day_type missing_data polyline"

NGSIM_NAMES = (
    "Vehicle_ID Frame_ID Total_Frames Global_Time Local_X Local_Y Global_X Global_Y v_Length v_Width v_Class "
    "v_Vel v_Acc Lane_ID Preceding Following Space_Headway Time_Headway"
)
NGSIM_SIGNATURE = {
    "vehicle_id",
    "frame_id",
    "total_frames",
    "global_time",
    "global_x",
    "global_y",
    "v_class",
    "v_vel",
}

FLOAT, EPOCH = r"-?\d+(\.\d+)?", r"\d{9,10}(\.\d+)?"


def only(**facts: Any) -> dict[str, Any]:
    """Facts that also say that the table has no other columns of use."""
    roles = ("time", "date", "vehicle", "trace", "type", "speed", "heading", "altitude")
    return {f"{role}_column": "none" for role in roles} | facts


DEGREES = {"x_column": "lon", "y_column": "lat", "crs": WGS84}

NGSIM_FACTS = only(
    x_column="Global_X", y_column="Global_Y", in_feet=True, time_column="Global_Time", time_unit="ms",
    speed_column="v_Vel", speed_unit="ft/s", vehicle_column="Vehicle_ID", type_column="v_Class",
    type_names={"1": "motorcycle", "2": "car", "3": "truck"},
    part_column="Total_Frames",  # the recordings reuse ids, and this tells the vehicles apart
)  # fmt: skip


class Layout(NamedTuple):
    """A layout of delimited text without a header."""

    name: str
    row: str
    """What every row looks like."""
    delimiter: str
    names: str
    facts: Mapping[str, Any]
    file_name: str = ""
    preamble: str = ""
    """What comes before the rows."""


TRIPS = Layout(
    "map construction trips",
    rf"{FLOAT} +{FLOAT} +{FLOAT}",
    " ",
    "x y seconds",
    only(x_column="x", y_column="y", time_column="seconds", time_unit="s", undated=True),
    file_name=r"trip_?\d+\.txt$",
)

WITHOUT_HEADER = (
    TRIPS,
    Layout(
        "GeoLife",
        rf"{FLOAT},{FLOAT},\d,.*",
        ",",
        "lat lon zero altitude days date time",
        only(**DEGREES, time_column="time", date_column="date", time_zone="UTC", altitude_column="altitude")
        | {"altitude_unit": "ft", "no_altitude": -777.0},
        preamble=r"(Geolife trajectory|OziExplorer Track Point File).*\nWGS 84.*\nAltitude is in Feet.*\n(.*\n){3}",
    ),
    Layout(
        "Cabspotting",
        rf"3\d\.\d+ -12\d\.\d+ [01] {EPOCH}",
        " ",
        "lat lon occupied time",
        only(**DEGREES, time_column="time", time_unit="s", file_is_vehicle=True),
    ),
    Layout(
        "T-Drive",
        r"\d+,2008-02-\d\d \d\d:\d\d:\d\d,11\d(\.\d+)?,[34]\d(\.\d+)?",
        ",",
        "taxi time lon lat",
        only(**DEGREES, time_column="time", vehicle_column="taxi"),
    ),
    Layout(
        "UIC shuttles",
        rf"\d+,-?\d\d?\.\d+,{FLOAT},{EPOCH},(None|\d+),(None|\d+)",
        ",",
        "id lat lon time previous next",
        only(**DEGREES, time_column="time", time_unit="s"),
    ),
    Layout("NGSIM", rf"(\d+\s+){{3}}1\d{{12}}(\s+{FLOAT}){{14}}", " ", NGSIM_NAMES, NGSIM_FACTS),
)

SIGNATURE_ROWS = 10
SIGNATURE_SHARE = 0.8
"""The public files have faulty rows too, such as fixes at 0,0."""


def recognise_text(text: str, file_name: str) -> tuple[Layout, int] | None:
    """The headerless layout that a text begins in, and the number of lines before its rows."""
    for layout in WITHOUT_HEADER:
        if re.match(layout.file_name, file_name) and (preamble := re.match(layout.preamble, text)):
            lines = text[preamble.end() : preamble.end() + 4096].split("\n", SIGNATURE_ROWS)
            rows = [row for line in lines[:SIGNATURE_ROWS] if (row := line.strip())]
            fitting = [re.fullmatch(layout.row, row) is not None for row in rows]
            is_whole = layout.preamble or (rows and sum(fitting) >= SIGNATURE_SHARE * len(rows))
            if is_whole and (fitting[:1] != [False] or not re.search("[A-Za-z]", rows[0])):
                return layout, preamble[0].count("\n")
    return None


def with_known_header(table: Table) -> Table:
    """The table, with the facts of the public layout whose column names it has."""
    names = _lower(table.names)
    if NGSIM_SIGNATURE.issubset(names):
        return replace(table, layout="NGSIM", facts={**NGSIM_FACTS, **table.facts})
    if set(PORTO_NAMES.split()).issubset(names):
        facts = {"crs": WGS84, "axis_order": "lonlat", "time_unit": "s", "type_column": "none"}
        table = replace(
            table, layout="Porto taxis", facts=facts, notes={**table.notes, "interval_s": PORTO_INTERVAL_S}
        )
        return expand_shapes(table, names.index("polyline"), names.index("timestamp"), PORTO_INTERVAL_S)
    return table


def _lower(names: Sequence[str]) -> list[str]:
    return [name.strip().lower() for name in names]
