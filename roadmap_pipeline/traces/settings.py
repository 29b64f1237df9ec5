"""How traces are read. Every field that is `None` by default is worked out from the files."""

import re
import zoneinfo
from typing import Any, Literal, Self

from pydantic import PositiveFloat, field_validator, model_validator

from roadmap_pipeline.settings import Mode, Settings

SpeedUnit = Literal["m/s", "km/h", "mph", "knots", "ft/s"]
TimeUnit = Literal["s", "ms", "us", "ns", "days"]
DateOrder = Literal["dmy", "mdy", "ymd"]

OFFSET = r"(?:UTC|GMT)? ?([+-])([01]?[0-9]):?([0-5][0-9])?"
"""A time zone given as its distance from UTC."""


class ParseSettings(Settings):
    """What the reading of a single file depends on."""

    crs: str | None = None
    """The CRS of coordinates in files that state none, such as EPSG:32616; `local` for plain metres."""
    x_column: str | None = None
    """The column of longitude or easting, by name or by number from 1."""
    y_column: str | None = None
    """The column of latitude or northing."""
    geometry_column: str | None = None
    """The column of WKT or WKB points or lines, or of coordinate pairs."""
    xy_unit: Literal["m", "ft"] | PositiveFloat | None = None
    """The unit of x and y, or its length in metres as a number, such as 0.05 for the pixels of a video."""
    y_down: bool = False
    """The y axis runs down, as in an image. It is turned up, so that left and right are not mirrored."""
    box_size: tuple[str, ...] = ()
    """The columns of a bounding box's width and height, where x and y are its corner nearest the origin."""
    box_corner: tuple[str, ...] = ()
    """The columns of a bounding box's opposite corner, where x and y are one of its corners."""
    time_column: str | None = None
    """The column of times, with or without their date; `none` to use no times."""
    date_column: str | None = None
    """The column of dates, where the time of day has a column of its own."""
    vehicle_column: str | None = None
    """The column that names the vehicle; `none` if no column does."""
    trace_column: str | None = None
    """The column that names the trip or track; `none` if no column does."""
    type_column: str | None = None
    """The column of vehicle types; `none` to use none."""
    speed_column: str | None = None
    """The column of the device's speed; `none` to use none."""
    heading_column: str | None = None
    """The column of the device's heading; `none` to use none."""
    altitude_column: str | None = None
    """The column of altitude; `none` to use none."""
    axis_order: Literal["lonlat", "latlon"] | None = None
    """Which coordinate comes first where neither column names nor a CRS say so, as in WKT."""
    date_order: DateOrder | None = None
    """The order of day, month and year in dates such as 03/04/2026."""
    time_zone: str | None = None
    """The zone of times that state none and of the hours of travel times, such as Europe/Berlin; else UTC."""
    time_unit: TimeUnit | None = None
    """The unit of times given as numbers; `days` are spreadsheet dates."""
    frame_rate: PositiveFloat | None = None
    """Frames a second, where times are frame numbers."""
    speed_unit: SpeedUnit | None = None
    """The unit of the speed column."""
    heading_unit: Literal["deg", "rad"] | None = None
    """The unit of the heading column."""
    heading_from: Literal["north", "east", "east-clockwise"] | None = None
    """Where a heading of 0 points: `north` turns clockwise like a compass, and `east` anticlockwise."""
    altitude_unit: Literal["m", "ft"] | None = None
    """The unit of the altitude column."""
    delimiter: str | None = None
    """The character between the fields of delimited text; `tab` and `space` name those two."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in numbers such as 1,234."""
    encoding: str | None = None
    """Such as cp1252 or utf-16. By default text is UTF-8, and a Shapefile that states none is cp1252."""
    layer: str | None = None
    """The layer of a GeoPackage, or the sheet of a workbook, that holds the traces."""
    skip_broken: bool = False
    """Leave out files that cannot be read, and list them, where the run would otherwise stop."""

    def options(self) -> dict[str, Any]:
        """The settings that say how to read a file, and differ from their defaults."""
        return self.model_dump(
            include=set(ParseSettings.model_fields) - {"skip_broken"}, exclude_defaults=True
        )

    @field_validator("box_size", "box_corner")
    @classmethod
    def _check_pair(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if len(columns) not in (0, 2):
            raise ValueError("give two columns, the one along x first")
        return columns

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, zone: str | None) -> str | None:
        if zone is not None and not re.fullmatch(OFFSET, zone):
            try:
                zoneinfo.ZoneInfo(zone)
            except (KeyError, ValueError, OSError) as error:
                raise ValueError("give a zone such as Europe/Berlin, or an offset such as +02:00") from error
        return zone

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise ValueError("give an encoding such as utf-8, cp1252 or utf-16") from error
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter is not None and not re.fullmatch(r"tab|space|\\t|[\t !#-~]", delimiter):
            raise ValueError("give one ASCII character, or tab, or space")
        return {r"\t": "tab", "\t": "tab", " ": "space"}.get(delimiter or "", delimiter)


class ReadSettings(ParseSettings):
    """How files are read, filtered, cleaned and projected."""

    mode: Mode = "drive"
    """How the traces travel. It decides which ways of your map count, and how exports are tagged."""
    metric_crs: str | None = None
    """The CRS to work in. By default the input's, if that is in metres and true to scale, or else UTM."""
    area: tuple[float, float, float, float] | None = None
    """Keep only fixes within west, south, east, north: degrees, or else the coordinates of `crs`."""
    vehicles: tuple[str, ...] = ()
    """Keep only these vehicles (or traces, where the files name no vehicles)."""
    vehicle_types: tuple[str, ...] = ()
    """Keep only vehicles of these types, in any letter case."""
    max_speed_mps: PositiveFloat = 70.0
    """A step faster than this (250 km/h) was not driven: it is a jump of the receiver."""
    trip_gap_s: PositiveFloat = 1800.0
    """A vehicle that is silent or parked for longer than this starts a new trace."""

    @model_validator(mode="after")
    def _check_area(self) -> Self:
        if self.area is not None and self.area[1] >= self.area[3]:
            raise ValueError("area is west, south, east, north, and south must be less than north")
        return self

    def for_parsing(self) -> ParseSettings:
        """The settings on which a parsed part depends; the others apply when parts are combined."""
        return ParseSettings(**self.model_dump(include=set(ParseSettings.model_fields)))
