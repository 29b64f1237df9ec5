"""The first step of reading: each file, on its own, to plain tables."""

import json
import logging
import re
import time
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.columns.rows import MEASURES, Rows, read_rows
from roadmap_pipeline.traces.formats.trips import read_trip
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.sources import Source
from roadmap_pipeline.traces.table import Table

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 5.0

FIX_TYPES: dict[str, Any] = {"label": np.int32, "line": np.int64, "reason": np.int8} | dict.fromkeys(
    MEASURES, float
)
LABEL_TYPES = {"file": "int64"} | dict.fromkeys(("vehicle", "trace_id", "vehicle_type", "part"), "str")
FILE_TYPES = {
    **dict.fromkeys(("source", "file", "stem", "layout", "crs", "guesses", "error"), "str"),
    **dict.fromkeys(("dated", "vehicle_guessed"), "bool"),
    **dict.fromkeys(("options_used", "header", "date_orders", "date_doubt"), "str"),
}


def parse_sources(sources: Sequence[Source], settings: ParseSettings) -> dict[str, pd.DataFrame]:
    """One *part*: the sources as three plain tables. What a source gives does not depend on the others.

    `parsed_files` has a row for each plain file, in an archive or not. `parsed_labels` has one for each
    distinct set of ids in a file, and `parsed_fixes` one for each position, in its file's order and CRS.
    `file` and `label` are row numbers in the first two.
    """
    files: list[tuple[Any, ...]] = []
    labels: list[tuple[Any, ...]] = []
    fixes: list[dict[str, np.ndarray]] = []
    last_report = time.monotonic()
    for count, source in enumerate(sources, 1):
        for member in members_of(source.path):
            inner = f"/{member.inner}" if member.inner else ""
            rows, error = _parse(member, f"{source.path}{inner}", settings)
            if rows.columns:
                fixes.append(rows.columns | {"label": rows.columns["label"] + len(labels)})
                labels += [(len(files), *label) for label in rows.labels]
            about = (
                rows.layout,
                rows.crs,
                json.dumps(rows.guesses),
                error,
                rows.dated,
                rows.vehicle_guessed,
                " ".join(rows.options_used),
            )
            files.append((source.name, source.name + inner, member.stem, *about, *_date_evidence(rows)))
            rows.columns.clear()
            if time.monotonic() > last_report + PROGRESS_EVERY_S:
                log.info("Read %d files, from %d of %d sources", len(files), count, len(sources))
                last_report = time.monotonic()
    return {
        "parsed_fixes": _fix_table(fixes),
        "parsed_labels": pd.DataFrame(labels, columns=list(LABEL_TYPES), dtype=object).astype(LABEL_TYPES),
        "parsed_files": pd.DataFrame(files, columns=list(FILE_TYPES), dtype=object).astype(FILE_TYPES),
    }


def format_of(member: Member) -> str:
    """The format that a file's first bytes show. Its name is not asked: exports are often misnamed."""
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


def _parse(member: Member, place: str, settings: ParseSettings) -> tuple[Rows, str | None]:
    try:
        if member.error:
            raise InputError(member.error)
        rows = read_trip(member, settings) or read_rows(_table_of(member, settings), settings, member.stem)
        return rows, None
    except InputError as error:
        if not settings.skip_broken:
            raise InputError(
                f"{place}: {error} To go on without this file, pass --skip-broken.",
                settings=[*error.settings, "skip_broken"],
            ) from error
        return Rows("unreadable"), str(error)


def _date_evidence(rows: Rows) -> tuple[str | None, ...]:
    """What files with the same columns need to settle the order of day and month between them."""
    fitting, doubt = rows.date_orders
    return (json.dumps(list(rows.header)), " ".join(fitting), doubt) if fitting else (None, None, None)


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
            from roadmap_pipeline.traces.formats.markup import read_gpx as read_table
        case "kml":
            from roadmap_pipeline.traces.formats.markup import read_kml as read_table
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
    """The pieces as one table. Each is released as it is copied, so that memory does not double."""
    bounds = [0, *accumulate(len(columns["line"]) for columns in pieces)]
    table = {}
    for name, dtype in FIX_TYPES.items():
        table[name] = np.empty(bounds[-1], dtype)
        for columns, start, end in zip(pieces, bounds, bounds[1:], strict=False):
            table[name][start:end] = columns.pop(name, np.nan)
    return pd.DataFrame(table, copy=False)
