"""Convert a table's rows to arrays of positions, times and ids, and report the guesses made."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.columns import positions, roles, times
from roadmap_pipeline.traces.columns.guesses import guesses_of, options_used
from roadmap_pipeline.traces.columns.layouts import with_known_header
from roadmap_pipeline.traces.columns.names import METRES_PER_UNIT, TYPE_NAMES
from roadmap_pipeline.traces.columns.numbers import decimal_mark, is_missing, is_text, to_ids, to_numbers
from roadmap_pipeline.traces.columns.schema import Schema
from roadmap_pipeline.traces.reasons import Reason
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table

ID_ROLES = ("vehicle", "trace", "type", "polyline")
MEASURES = ("x", "y", "time_s", "speed", "heading_deg", "altitude_m", "month_first_s")
"""`month_first_s` is the other reading of the times, where the order of day and month is ambiguous."""
NUMBER_ROLES = {
    "speed": "speed",
    "speed_y": "speed_y",
    "heading": "heading_deg",
    "altitude": "altitude_m",
    "sequence": "sequence",
}

TrackIds = tuple[str | None, ...]
"""A row's vehicle, trace id, vehicle type and polyline."""
NO_IDS: TrackIds = (None,) * len(ID_ROLES)

REMEDIES = {
    "x": "is not a coordinate. Check --x-column and --decimal",
    "y": "is not a coordinate. Check --y-column and --decimal",
    "time": "is not a time in any known form. Export times as 2026-03-21 14:05:00, or pass --time-column",
    "vehicle": "names no vehicle. Fill the column in every row, or pass --vehicle-column",
    "trace": "names no trace. Fill the column in every row, or pass --trace-column",
}


@dataclass
class Rows:
    """What one plain file holds."""

    about: dict[str, Any]
    """The file's values in `parsed_files`."""
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """`line`, `reason`, `track` and those of `MEASURES` that the file has; empty if it has no rows."""
    tracks: list[TrackIds] = field(default_factory=list)


def read_rows(table: Table, settings: ParseSettings, file_stem: str) -> Rows:
    """Work out what the table's columns mean, and read them."""
    if all(column.null_count == len(column) for column in table.first.columns.values()) and not table.facts:
        return Rows({"layout": table.layout})
    if table.first.malformed is not None and table.first.malformed.sum() > len(table.first.line) / 2:
        raise InputError(
            "most rows have more fields than the header, or are damaged. If commas are both decimal marks "
            "and delimiters, export again with semicolons or quotes."
        )
    table = positions.with_positions(with_known_header(table), settings)
    if not len(table.first.line) and table.read is None:
        return Rows({"layout": table.layout})
    schema = Schema.of(table, settings)
    positions.detect_positions(schema)
    time_format = roles.detect_time(schema)
    roles.detect_measures(schema)
    roles.detect_ids(schema, time_format)

    converter = _Converter(schema, time_format)
    used = sorted(set(converter.used.values()))
    pieces = [converter.convert(batch) for batch in table.batches(used)]
    columns = {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}
    converter.refuse_if_mostly_unreadable(columns["reason"])
    columns["track"], tracks = converter.tracks(len(columns["line"]))
    if "sequence" in columns:
        columns = _in_sequence(columns)
    if schema.file_is_vehicle:
        tracks = [(file_stem, *track[1:]) for track in tracks]
    dated = not schema.undated and _is_dated(columns.get("time_s", np.empty(0)))
    guesses = guesses_of(schema, time_format, dated)
    about = {
        "layout": table.layout,
        "crs": schema.crs,
        "dated": dated,
        "location": schema.location,
        "vehicle_guessed": schema.vehicle_guessed,
        "guesses": json.dumps(guesses),
        "options_used": " ".join(options_used(schema, settings, guesses)),
    }
    if schema.date_orders.fitting:
        about["header"] = json.dumps(list(table.names))
        about["date_orders"] = " ".join(schema.date_orders.fitting)
        about["date_doubt"] = schema.date_orders.doubt
    return Rows(about, columns, tracks)


def _in_sequence(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rows without times in the order of their numbers, unless those start again within a trace."""
    sequence, track = columns.pop("sequence"), columns["track"]
    order = np.lexsort((sequence, track))
    is_usable = np.isfinite(sequence).all() and starts_run(track[order], sequence[order]).all()
    return {name: values[order] for name, values in columns.items()} if is_usable else columns


def _is_dated(time_s: np.ndarray) -> bool:
    """Whether times are dates. A tenth is enough: a receiver counts from 1970 or 1980 until it has a fix."""
    return bool(times.are_dates(time_s).sum() > np.isfinite(time_s).sum() / 10)


class _Converter:
    """Converts the batches of one table, and counts the unreadable values in each column."""

    def __init__(self, schema: Schema, time_format: times.TimeFormat) -> None:
        self.schema, self.time_format = schema, time_format
        self.used = {role: number for role, number in schema.columns.items() if number is not None}
        self.ids: dict[str, list[pa.Array]] = {role: [] for role in ID_ROLES if role in self.used}
        self.unreadable: Counter[str] = Counter()
        self.examples: dict[str, tuple[int, str]] = {}

    def convert(self, batch: Batch) -> dict[str, np.ndarray]:
        x, y = positions.read_positions(self.schema, batch)
        reason = np.zeros(len(x), np.int8)
        if not (placed := np.isfinite(x) & np.isfinite(y)).all():
            rows = np.flatnonzero(placed | ~self._is_blank_or_header(batch, ~placed))
            batch, x, y, reason = batch.take(rows), x[rows], y[rows], reason[rows]
        columns = {"line": batch.line, "x": x, "y": y, "reason": reason} | self._measures(batch)
        for role, collected in self.ids.items():
            collected.append(to_ids(batch.columns[self.used[role]]))
        if "time" in self.used:
            values = roles.time_values(self.schema, batch)
            columns["time_s"] = times.to_seconds(values, self.time_format, self.schema.name("time"))
            reason[self._unreadable("time", values, columns["time_s"], batch)] = Reason.UNREADABLE_TIME
            if self.schema.date_orders.doubt:
                month_first = self.time_format._replace(date_order="mdy")
                columns["month_first_s"] = times.to_seconds(values, month_first, self.schema.name("time"))
        if not placed.all():
            for axis in "xy":
                self._unreadable(axis, batch.columns[self.used[axis]], columns[axis], batch)
            reason[~(np.isfinite(x) & np.isfinite(y))] = Reason.NO_POSITION
        self._mark_rows_without_ids(batch, reason)
        if batch.malformed is not None:
            reason[batch.malformed] = Reason.MALFORMED_ROW
        return columns

    def refuse_if_mostly_unreadable(self, reason: np.ndarray) -> None:
        """Raise if most values of a column are unreadable, which means that it was misidentified."""
        for role, count in self.unreadable.items():
            if count > len(reason) / 2:
                line, value = self.examples[role]
                raise InputError(
                    f'line {line}: "{value[:60]}" in column "{self.schema.name(role)}" {REMEDIES[role]}.',
                    settings=[f"{role}_column", *(["decimal"] if role in ("x", "y") else [])],
                )

    def tracks(self, count: int) -> tuple[np.ndarray, list[TrackIds]]:
        """Each row's track number, and the ids of each track."""
        if not self.ids or not count:
            return np.zeros(count, np.int32), [NO_IDS]
        coded = {
            role: pa.chunked_array(ids).dictionary_encode(null_encoding="encode").combine_chunks()
            for role, ids in self.ids.items()
        }
        track = np.zeros(count, np.int64)
        for each in coded.values():
            track = pd.factorize(track * len(each.dictionary) + each.indices.to_numpy())[0]
        example = np.zeros(track.max() + 1, np.int64)
        example[track] = np.arange(count)
        texts = {
            role: pc.replace_substring(each.take(example).dictionary_decode(), "\u00a0", " ").to_pylist()
            for role, each in coded.items()
        }
        if "type" in texts:
            codes = self.schema.type_names
            names = ((codes.get(text) if codes else text) or "" for text in texts["type"])
            texts["type"] = [TYPE_NAMES.get(name, name) for name in map(str.lower, names)]
        nothing = [None] * len(example)
        by_role = ([text or None for text in texts.get(role, nothing)] for role in ID_ROLES)
        return track.astype(np.int32), list(zip(*by_role, strict=True))

    def _measures(self, batch: Batch) -> dict[str, np.ndarray]:
        found = {}
        for role, name in NUMBER_ROLES.items():
            if role in self.used:
                values = batch.columns[self.used[role]]
                found[name] = to_numbers(values, self.schema.decimal or decimal_mark(values[:1000]) or ",")
        if "speed_y" in found:  # then `speed` is the velocity along x
            found["speed"] = np.hypot(found.get("speed", np.nan), found.pop("speed_y"))
        if "altitude_m" in found:
            known = np.where(found["altitude_m"] == self.schema.no_altitude, np.nan, found["altitude_m"])
            found["altitude_m"] = known * METRES_PER_UNIT[self.schema.altitude_unit or "m"]
        return found

    def _is_blank_or_header(self, batch: Batch, unplaced: np.ndarray) -> np.ndarray:
        """True for empty rows, and for the header where it is repeated in concatenated exports."""
        rows, filler = np.flatnonzero(unplaced), np.zeros(len(unplaced), bool)
        texts = {number: values.take(rows) for number, values in batch.columns.items() if is_text(values)}
        if "delimiter" in self.schema.table.notes or "header_line" in self.schema.table.notes:
            names = self.schema.table.names
            cells = [
                np.isin(to_ids(values).fill_null("").to_numpy(zero_copy_only=False), ("", names[n]))
                for n, values in texts.items()
            ]
            filler[rows] = np.all(cells, axis=0) if cells else False
        return filler if batch.malformed is None else filler & ~batch.malformed

    def _unreadable(self, role: str, values: pa.Array, numbers: np.ndarray, batch: Batch) -> np.ndarray:
        rows = np.flatnonzero(~np.isfinite(numbers))
        if len(rows):
            rows = rows[~is_missing(values.take(rows))]
        if len(rows):
            self._note(role, len(rows), batch.line[rows[0]], str(values[rows[0]]))
        return rows

    def _mark_rows_without_ids(self, batch: Batch, reason: np.ndarray) -> None:
        """Drop rows that lack the id that other rows have, since they may be of any vehicle."""
        id_roles = [role for role in ("vehicle", "trace") if role in self.ids]
        ids = [self.ids[role][-1] for role in id_roles]
        if ids and "polyline" not in self.ids and all(each.null_count for each in ids):
            without_id = np.all(list(map(is_missing, ids)), axis=0) & (reason == Reason.KEPT)
            reason[without_id] = Reason.NO_VEHICLE_ID
            if without_id.any():
                self._note(id_roles[0], int(without_id.sum()), batch.line[np.argmax(without_id)], "")

    def _note(self, role: str, count: int, line: int, value: str) -> None:
        self.unreadable[role] += count
        self.examples.setdefault(role, (line, value))
