"""The first step of reading: parse each file on its own into plain tables."""

import logging
import re
import time
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.columns.drone_layouts import with_drone_layout
from roadmap_pipeline.traces.columns.rows import MEASURES, Rows, read_rows
from roadmap_pipeline.traces.formats.meta_files import read_meta_file
from roadmap_pipeline.traces.formats.trips import read_trip
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.sources import Source
from roadmap_pipeline.traces.table import Table

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 5.0

FIX_TYPES: dict[str, Any] = {"track": np.int32, "line": np.int64, "reason": np.int8} | dict.fromkeys(
    MEASURES, float
)
TRACK_TYPES = {"file": "int64"} | dict.fromkeys(("vehicle", "trace_id", "vehicle_type", "polyline"), "str")
TEXT_COLUMNS = "source file stem layout error crs location options_used header date_orders date_doubt"
UNREAD: dict[str, Any] = {"dated": False, "vehicle_guessed": False, "guesses": "{}"} | dict.fromkeys(
    TEXT_COLUMNS.split()
)
"""The columns of `parsed_files`, with their values for a file that has no rows."""
FILE_TYPES = {name: "bool" if value is False else "str" for name, value in UNREAD.items()}


def parse_sources(sources: Sequence[Source], settings: ParseSettings) -> dict[str, pd.DataFrame]:
    """Parse sources into a *part*: three tables that can be cached, as no source depends on another.

    `parsed_files` has a row for each plain file, and `parsed_fixes` one for each position, in its file's
    order and CRS. `parsed_tracks` has one for each *track*: the rows of a file that share all their ids. The
    columns `file` and `track` hold row numbers in those tables.
    """
    files: list[dict[str, Any]] = []
    tracks: list[tuple[Any, ...]] = []
    fixes: list[dict[str, np.ndarray]] = []
    last_report = time.monotonic()
    for count, source in enumerate(sources, 1):
        for member in members_of(source.path):
            inner = f"/{member.inner}" if member.inner else ""
            rows = _parse(member, f"{source.path}{inner}", settings)
            if rows.columns:
                fixes.append(rows.columns | {"track": rows.columns["track"] + len(tracks)})
                tracks += [(len(files), *track) for track in rows.tracks]
            files.append(
                UNREAD
                | rows.about
                | {"source": source.name, "file": source.name + inner, "stem": member.stem}
            )
            rows.columns.clear()
            if time.monotonic() > last_report + PROGRESS_EVERY_S:
                log.info("Read %d files, from %d of %d sources", len(files), count, len(sources))
                last_report = time.monotonic()
    return {
        "parsed_fixes": _fix_table(fixes),
        "parsed_tracks": pd.DataFrame(tracks, columns=list(TRACK_TYPES), dtype=object).astype(TRACK_TYPES),
        "parsed_files": pd.DataFrame(files, columns=list(FILE_TYPES), dtype=object).astype(FILE_TYPES),
    }


def format_of(member: Member) -> str:
    """Detect the format from a file's first bytes, since exports are often misnamed."""
    head = member.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for magic, name in (
        (b"PAR1", "parquet"),
        (b"PK", "workbook"),
        (b"SQLite format 3", "layers"),
        (b"\0\0\x27\x0a", "layers"),
    ):
        if member.head.startswith(magic) and (name != "workbook" or member.head[2:3] < b"\x08"):
            return name
    if is_pbf(member):
        return "osm"
    if member.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel workbook. Save it as .xlsx or CSV.")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "replace").encode()
    if head.startswith(b"<"):
        root = re.search(rb"<(?:\w+:)?(gpx|kml|osm)\b", head)
        ending = member.name.lower().rpartition(".")[2]
        return root[1].decode() if root else ending if ending in ("gpx", "kml", "osm") else "xml"
    if re.match(rb'\{\s*["}]|\[\s*[\[{\]]', head) or (head and member.name.lower().endswith("json")):
        return "json"
    return (
        "nmea" if b"$" in head and len(re.findall(rb"\$[A-Z]{5},", head)) > head.count(b"\n") / 4 else "text"
    )


def is_pbf(member: Member) -> bool:
    return b"OSMHeader" in member.head[:32]


def _parse(member: Member, place: str, settings: ParseSettings) -> Rows:
    try:
        if member.error:
            raise InputError(member.error)
        if rows := read_trip(member, settings):
            return rows
        table = with_drone_layout(_table_of(member, settings), settings, partial(read_meta_file, member))
        return read_rows(table, settings, member.stem)
    except InputError as error:
        if not settings.skip_broken:
            raise InputError(
                f"{place}: {error} To go on without this file, pass --skip-broken.",
                settings=[*error.settings, "skip_broken"],
            ) from error
        return Rows({"layout": "unreadable", "error": str(error)})


def _table_of(member: Member, settings: ParseSettings) -> Table:
    """Each format's library is imported only when a file needs it."""
    match format_of(member):
        case "text":
            from roadmap_pipeline.traces.formats.delimited import read_table
        case "parquet":
            from roadmap_pipeline.traces.formats.parquet import read_table
        case "workbook":
            from roadmap_pipeline.traces.formats.workbooks import read_table
        case "layers":
            from roadmap_pipeline.traces.formats.layers import read_table
        case "json":
            from roadmap_pipeline.traces.formats.geojson import read_table
        case "nmea":
            from roadmap_pipeline.traces.formats.nmea import read_table
        case "gpx":
            from roadmap_pipeline.traces.formats.gpx_kml import read_gpx as read_table
        case "kml":
            from roadmap_pipeline.traces.formats.gpx_kml import read_kml as read_table
        case "osm":
            raise InputError(
                "it is an OpenStreetMap file, which holds a map and no traces. Give it as a reference."
            )
        case _:
            raise InputError(
                "it is XML or HTML, but neither GPX nor KML. Export the traces as one of those, or as CSV."
            )
    return read_table(member, settings)


def _fix_table(pieces: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    """Concatenate the pieces, releasing each column as it is copied so that memory does not double."""
    bounds = [0, *accumulate(len(columns["line"]) for columns in pieces)]
    table = {}
    for name, dtype in FIX_TYPES.items():
        table[name] = np.empty(bounds[-1], dtype)
        for columns, start, end in zip(pieces, bounds, bounds[1:], strict=False):
            table[name][start:end] = columns.pop(name, np.nan)
    return pd.DataFrame(table, copy=False)
