"""A table's rows as plain arrays of positions, times and labels, with the guesses that were made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.columns import positions, roles, times
from roadmap_pipeline.traces.columns.dates import DateOrders
from roadmap_pipeline.traces.columns.layouts import with_known_header
from roadmap_pipeline.traces.columns.names import METRES_PER_UNIT, spelling_of
from roadmap_pipeline.traces.columns.numbers import decimal_mark, is_missing, is_text, to_ids, to_numbers
from roadmap_pipeline.traces.columns.reading import ROLES, Reading
from roadmap_pipeline.traces.reasons import Reason
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table

LABEL_ROLES = ("vehicle", "trace", "type", "part")
MEASURES = ("x", "y", "time_s", "speed", "heading_deg", "altitude_m", "month_first_s")
"""Where a file leaves the order of day and month in doubt, its times are read in both."""
NUMBER_ROLES = {"speed": "speed", "heading": "heading_deg", "altitude": "altitude_m", "sequence": "sequence"}

ASSUMED_SECONDS = "s (assumed)"

Label = tuple[str | None, ...]
"""A row's vehicle, trace id, vehicle type and part."""
NO_LABEL: Label = (None,) * len(LABEL_ROLES)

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

    layout: str
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    """`line`, `reason`, `label` and those of `MEASURES` that the file has; empty if it has no rows."""
    labels: list[Label] = field(default_factory=list)
    crs: str | None = None
    dated: bool = False
    guesses: dict[str, Any] = field(default_factory=dict)
    header: Sequence[str] = ()
    date_orders: DateOrders = field(default_factory=DateOrders)
    vehicle_guessed: bool = False
    options_used: Sequence[str] = ()


def read_rows(table: Table, settings: ParseSettings, file_stem: str) -> Rows:
    """Work out what the table's columns mean, and read them."""
    if all(column.null_count == len(column) for column in table.first.columns.values()) and not table.facts:
        return Rows(table.layout)
    if table.first.malformed is not None and table.first.malformed.sum() > len(table.first.line) / 2:
        raise InputError(
            "most rows have more fields than the header, or are damaged. If commas are both decimal marks "
            "and delimiters, export again with semicolons or quotes."
        )
    table = positions.with_positions(with_known_header(table), settings)
    if not len(table.first.line) and table.read is None:
        return Rows(table.layout)
    reading = Reading.of(table, settings)
    positions.settle_positions(reading)
    clock = roles.settle_time(reading)
    roles.settle_measures(reading)
    roles.settle_ids(reading, clock)

    converter = _Converter(reading, clock)
    used = sorted({number for number in reading.columns.values() if number is not None})
    pieces = [converter.convert(batch) for batch in table.batches(used)]
    columns = {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}
    converter.refuse_if_mostly_unreadable(columns["reason"])
    columns["label"], labels = converter.labels(len(columns["line"]))
    if "sequence" in columns:
        columns = _in_sequence(columns)
    if reading.file_is_vehicle:
        labels = [(file_stem, *label[1:]) for label in labels]
    dated = not reading.undated and _is_dated(columns.get("time_s", np.empty(0)))
    guesses = _guesses(reading, clock, dated)
    return Rows(
        table.layout,
        columns,
        labels,
        reading.crs,
        dated,
        guesses,
        table.names,
        reading.date_orders,
        reading.vehicle_guessed,
        _options_used(reading, settings, guesses),
    )


def _in_sequence(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rows without times in the order of their numbers, unless those start again within a trace."""
    sequence, label = columns.pop("sequence"), columns["label"]
    order = np.lexsort((sequence, label))
    is_usable = np.isfinite(sequence).all() and starts_run(label[order], sequence[order]).all()
    return {name: values[order] for name, values in columns.items()} if is_usable else columns


def _is_dated(time_s: np.ndarray) -> bool:
    """A receiver may count from 1970 or 1980 for most of a short file, so a tenth of real dates is enough."""
    return bool(
        ((time_s > times.EARLIEST_S) & (time_s < times.LATEST_S)).sum() > np.isfinite(time_s).sum() / 10
    )


def _guesses(reading: Reading, clock: times.TimeReading, dated: bool) -> dict[str, Any]:
    """How the table was read, under the names of the settings that would say so."""
    has = {role for role in ROLES if reading.columns.get(role) is not None} - {"part"}
    guesses = {**reading.table.notes, "crs": reading.crs}
    guesses |= {
        f"{role}_column": reading.name(role)
        for role in ROLES
        if role in has and reading.name(role)[:1] != "("
    }
    guesses |= {f"{role}_column": "none" for role in ("time", "vehicle") if role not in has}
    guesses |= {
        "axis_order": reading.axis_order if reading.unnamed_axes else None,
        "decimal": reading.decimal
        if any(
            is_text(reading.table.sample(reading.columns[role] or 0))
            for role in has & {"x", "y", *NUMBER_ROLES}
        )
        else None,
        "date_order": reading.date_order if dated and not clock.numeric else None,
        "time_unit": reading.time_unit or ASSUMED_SECONDS if clock.numeric else None,
        "time_zone": reading.time_zone or "UTC" if dated and reading.time_unit in (None, "days") else None,
        "speed_unit": reading.speed_unit if "speed" in has else None,
        "heading_unit": reading.heading_unit if "heading" in has else None,
        "heading_from": reading.heading_from if "heading" in has else None,
        "altitude_unit": reading.altitude_unit if "altitude" in has else None,
    }
    return {name: value for name, value in guesses.items() if value is not None}


def _options_used(reading: Reading, settings: ParseSettings, guesses: dict[str, Any]) -> list[str]:
    """The options that agree with how the table was read. The others were overruled or did not apply."""
    x, y = (reading.columns[axis] or 0 for axis in "xy")
    actual = {"axis_order": "latlon" if y < x else "lonlat"} | guesses

    def is_used(name: str, value: str) -> bool:
        if value == "none":
            return True
        if name.endswith("_column") and name in actual:
            return name not in reading.table.facts or spelling_of(value) == spelling_of(actual[name])
        return value == actual.get(name)

    return [name for name, value in settings.options().items() if is_used(name, value)]


class _Converter:
    """Converts the batches of one table, and keeps what is needed to judge the table as a whole."""

    def __init__(self, reading: Reading, clock: times.TimeReading) -> None:
        self.reading, self.clock = reading, clock
        self.used = {role: number for role, number in reading.columns.items() if number is not None}
        self.ids: dict[str, list[pa.Array]] = {role: [] for role in LABEL_ROLES if role in self.used}
        self.unreadable: Counter[str] = Counter()
        self.examples: dict[str, tuple[int, str]] = {}

    def convert(self, batch: Batch) -> dict[str, np.ndarray]:
        x, y = positions.read_positions(self.reading, batch)
        reason = np.zeros(len(x), np.int8)
        if not (placed := np.isfinite(x) & np.isfinite(y)).all():
            rows = np.flatnonzero(placed | ~self._is_filler(batch, ~placed))
            batch, x, y, reason = batch.take(rows), x[rows], y[rows], reason[rows]
        columns = {"line": batch.line, "x": x, "y": y, "reason": reason} | self._measures(batch)
        for role, collected in self.ids.items():
            collected.append(to_ids(batch.columns[self.used[role]]))
        if "time" in self.used:
            values = roles.time_values(self.reading, batch)
            columns["time_s"] = times.to_seconds(values, self.clock, self.reading.name("time"))
            reason[self._unreadable("time", values, columns["time_s"], batch)] = Reason.UNREADABLE_TIME
            if self.reading.date_orders.doubt:
                month_first = self.clock._replace(date_order="mdy")
                columns["month_first_s"] = times.to_seconds(values, month_first, self.reading.name("time"))
        if not placed.all():
            for axis in "xy":
                self._unreadable(axis, batch.columns[self.used[axis]], columns[axis], batch)
            reason[~(np.isfinite(x) & np.isfinite(y))] = Reason.NO_POSITION
        self._mark_nameless(batch, reason)
        if batch.malformed is not None:
            reason[batch.malformed] = Reason.MALFORMED_ROW
        return columns

    def refuse_if_mostly_unreadable(self, reason: np.ndarray) -> None:
        """A few bad rows are dropped; a majority means that the file is misunderstood."""
        for role, count in self.unreadable.items():
            if count > len(reason) / 2:
                line, value = self.examples[role]
                raise InputError(
                    f'line {line}: "{value[:60]}" in column "{self.reading.name(role)}" {REMEDIES[role]}.',
                    settings=[f"{role}_column", *(["decimal"] if role in ("x", "y") else [])],
                )

    def labels(self, count: int) -> tuple[np.ndarray, list[Label]]:
        """Each row's number in a list of the distinct labels, and that list."""
        if not self.ids or not count:
            return np.zeros(count, np.int32), [NO_LABEL]
        coded = {
            role: pa.chunked_array(ids).dictionary_encode(null_encoding="encode").combine_chunks()
            for role, ids in self.ids.items()
        }
        label = np.zeros(count, np.int64)
        for each in coded.values():
            label = (
                pa.array(label * len(each.dictionary) + each.indices.to_numpy())
                .dictionary_encode()
                .indices.to_numpy()
                .astype(np.int64)
            )
        example = np.zeros(label.max() + 1, np.int64)
        example[label] = np.arange(count)
        texts = {
            role: pc.replace_substring(each.take(example).dictionary_decode(), "\u00a0", " ").to_pylist()
            for role, each in coded.items()
        }
        if "type" in texts:
            texts["type"] = [
                name and self.reading.type_names.get(name, name.lower()) for name in texts["type"]
            ]
        nothing = [None] * len(example)
        by_role = ([text or None for text in texts.get(role, nothing)] for role in LABEL_ROLES)
        return label.astype(np.int32), list(zip(*by_role, strict=True))

    def _measures(self, batch: Batch) -> dict[str, np.ndarray]:
        found = {}
        for role, name in NUMBER_ROLES.items():
            if role in self.used:
                values = batch.columns[self.used[role]]
                found[name] = to_numbers(values, self.reading.decimal or decimal_mark(values[:1000]) or ",")
        if "altitude_m" in found:
            known = np.where(found["altitude_m"] == self.reading.no_altitude, np.nan, found["altitude_m"])
            found["altitude_m"] = known * METRES_PER_UNIT[self.reading.altitude_unit or "m"]
        return found

    def _is_filler(self, batch: Batch, unplaced: np.ndarray) -> np.ndarray:
        """Empty rows, and the header again where exports were joined, are no rows of data."""
        rows, filler = np.flatnonzero(unplaced), np.zeros(len(unplaced), bool)
        texts = {number: values.take(rows) for number, values in batch.columns.items() if is_text(values)}
        if "delimiter" in self.reading.table.notes or "header_line" in self.reading.table.notes:
            names = self.reading.table.names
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

    def _mark_nameless(self, batch: Batch, reason: np.ndarray) -> None:
        """Rows without an id among rows with one may be of any vehicle, so they make no trace."""
        id_roles = [role for role in ("vehicle", "trace") if role in self.ids]
        if id_roles and "part" not in self.ids and all(self.ids[role][-1].null_count for role in id_roles):
            nameless = np.all([is_missing(self.ids[role][-1]) for role in id_roles], axis=0) & (reason == 0)
            reason[nameless] = Reason.NO_VEHICLE_ID
            if nameless.any():
                self._note(id_roles[0], int(nameless.sum()), batch.line[np.argmax(nameless)], "")

    def _note(self, role: str, count: int, line: int, value: str) -> None:
        self.unreadable[role] += count
        self.examples.setdefault(role, (line, value))
