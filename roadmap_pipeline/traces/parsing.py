"""The first step of reading: parse each file on its own into plain tables."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.columns.drone_layouts import with_drone_layout
from roadmap_pipeline.traces.columns.rows import MEASURES, Rows, read_rows
from roadmap_pipeline.traces.formats.detection import read_member
from roadmap_pipeline.traces.formats.meta_files import read_meta_file
from roadmap_pipeline.traces.formats.trips import read_trip
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.sources import Source

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 5.0

FIX_TYPES = {"track": "int32", "line": "int64", "reason": "int8"} | dict.fromkeys(MEASURES, "float64")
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
    return _part_of(_parsed_files(sources, settings))


def parse_frames(frames: Sequence[Any], settings: ParseSettings) -> dict[str, pd.DataFrame]:
    """Parse tables in memory into a part. Each counts as a file, named by its type and its place."""
    from roadmap_pipeline.traces.formats.frames import read_frame

    def parsed(number: int, frame: Any) -> Rows:
        name = type(frame).__name__ + (f" {number}" if len(frames) > 1 else "")
        try:
            rows = read_rows(with_drone_layout(read_frame(frame), settings, lambda _: None), settings, name)
        except InputError as error:
            raise InputError(f"{name}: {error}", settings=error.settings) from error
        rows.about |= {"source": name, "file": name, "stem": name}
        return rows

    return _part_of(parsed(number, frame) for number, frame in enumerate(frames, 1))


def _parsed_files(sources: Sequence[Source], settings: ParseSettings) -> Iterator[Rows]:
    last_report, files = time.monotonic(), 0
    for count, source in enumerate(sources, 1):
        for member in (each for each in members_of(source.path) if not each.is_packed_output()):
            inner = f"/{member.inner}" if member.inner else ""
            rows = _parse(member, f"{source.path}{inner}", settings)
            rows.about |= {"source": source.name, "file": source.name + inner, "stem": member.stem}
            yield rows
            files += 1
            if time.monotonic() > last_report + PROGRESS_EVERY_S:
                log.info("Read %d files, from %d of %d sources", files, count, len(sources))
                last_report = time.monotonic()


def _part_of(parsed: Iterable[Rows]) -> dict[str, pd.DataFrame]:
    files: list[dict[str, Any]] = []
    tracks: list[tuple[Any, ...]] = []
    fixes: list[dict[str, np.ndarray]] = []
    for rows in parsed:
        if rows.columns:
            fixes.append(rows.columns | {"track": rows.columns["track"] + len(tracks)})
            tracks += [(len(files), *track) for track in rows.tracks]
        files.append(UNREAD | rows.about)
        rows.columns.clear()
    return {
        "parsed_fixes": _fix_table(fixes),
        "parsed_tracks": pd.DataFrame(tracks, columns=list(TRACK_TYPES), dtype=object).astype(TRACK_TYPES),
        "parsed_files": pd.DataFrame(files, columns=list(FILE_TYPES), dtype=object).astype(FILE_TYPES),
    }


def _parse(member: Member, place: str, settings: ParseSettings) -> Rows:
    try:
        if member.error:
            raise InputError(member.error)
        if rows := read_trip(member, settings):
            return rows
        table = with_drone_layout(read_member(member, settings), settings, partial(read_meta_file, member))
        return read_rows(table, settings, member.stem)
    except InputError as error:
        if not settings.skip_broken:
            raise InputError(
                f"{place}: {error} To go on without this file, pass --skip-broken.",
                settings=[*error.settings, "skip_broken"],
            ) from error
        return Rows({"layout": "unreadable", "error": str(error)})


def _fix_table(pieces: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    """Concatenate the pieces, releasing each column as it is copied so that memory does not double."""
    bounds = [0, *accumulate(len(columns["line"]) for columns in pieces)]
    table = {}
    for name, dtype in FIX_TYPES.items():
        table[name] = np.empty(bounds[-1], dtype)
        for columns, start, end in zip(pieces, bounds, bounds[1:], strict=False):
            table[name][start:end] = columns.pop(name, np.nan)
    return pd.DataFrame(table, copy=False)
