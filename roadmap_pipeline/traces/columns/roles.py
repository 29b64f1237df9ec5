"""Which columns hold the time, the ids and the device's measures: by name, and failing that by value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.columns import dates, times
from roadmap_pipeline.traces.columns.names import (
    DATE_WORDS,
    METRES_PER_UNIT,
    RANKS,
    core_name,
    names_a_vehicle,
    normalized_name,
    ranks_of,
    words_of,
)
from roadmap_pipeline.traces.columns.numbers import (
    flags,
    is_missing,
    refuse_rounded,
    to_numbers,
    to_numbers_any_mark,
)
from roadmap_pipeline.traces.columns.positions import read_positions
from roadmap_pipeline.traces.columns.schema import Schema
from roadmap_pipeline.traces.table import SAMPLE_ROWS, Batch

LEAP_RATIO = 3.0
"""A step this many times longer or faster than a vehicle's usual one leads to another vehicle's row."""

TIE_RATIO = 1.05
"""Two columns group the rows equally well if the paths through their groups are this close in length."""


def detect_time(schema: Schema) -> times.TimeFormat:
    """Fill in the time and date columns, the unit and the order of day and month."""
    table = schema.table
    if "time" not in schema.columns:
        frames = schema.named("frame") if schema.frame_rate else []
        schema.columns["time"] = frames[0] if frames else _find_time(schema)
        schema.frame_rate = schema.frame_rate if frames else None
    if (column := schema.columns["time"]) is None:
        schema.columns["sequence"] = next(iter(schema.named("sequence") + schema.named("frame")), None)
        return times.TimeFormat()
    sample = table.sample(column)
    is_frame = "frame" in ranks_of(schema.name("time"))
    layouts_times = table.facts.get("time_column"), table.defaults.get("time_column")
    is_layouts_time = schema.name("time") in layouts_times
    if schema.frame_rate and (is_frame or not is_layouts_time) and times.kind_of(sample) == "number":
        schema.undated = True
        return times.TimeFormat(numeric=True, frame_rate=schema.frame_rate)
    if is_frame and schema.time_unit is None:
        raise InputError(
            f'"{schema.name("time")}" counts frames. Pass --frame-rate.', settings=["frame_rate"]
        )
    refuse_rounded(sample, schema.name("time"))
    kind = "number" if "time_unit" in table.facts else times.kind_of(sample)
    if "date" not in schema.columns and (kind == "clock" or (kind == "number" and _is_hhmmss(sample))):
        days = [n for n in schema.named("time") or schema.free_columns() if _holds_dates(schema, n)]
        schema.columns["date"] = schema.best_match(days, "time", "date")
    if kind == "number" and schema.columns.get("date") is None:
        return _numeric_time(schema, sample)
    day_sample = sample if (day := schema.columns.get("date")) is None else table.sample(day)
    if schema.date_order is None and not times.is_iso(day_sample):
        needed = [column] if day is None else [column, day]
        texts = {
            text for batch in table.batches(needed) for text in times.date_texts(time_values(schema, batch))
        }
        schema.date_orders = dates.orders_of(texts, schema.name("time" if day is None else "date"))
        schema.date_order = next(iter(schema.date_orders.fitting), None)
    return times.TimeFormat(date_order=schema.date_order, zone=schema.time_zone)


def time_values(schema: Schema, batch: Batch) -> pa.Array:
    """A batch's time column, joined with its date column if it has one."""
    values, day = batch.columns[schema.columns["time"] or 0], schema.columns.get("date")
    return values if day is None else times.with_dates(batch.columns[day], values)


def detect_measures(schema: Schema) -> None:
    """Fill in the columns of speed, heading and altitude, and the units that their names state."""
    for role in ("speed", "heading", "altitude"):
        if role not in schema.columns:
            with_numbers = (n for n in schema.named(role) if _has_numbers(schema.table.sample(n)[:50]))
            schema.columns[role] = next(with_numbers, None)
    schema.speed_unit = schema.speed_unit or schema.stated_unit("speed", "speed")
    schema.heading_unit = schema.heading_unit or schema.stated_unit("heading", "angle")
    in_feet = (
        core_name(schema.name("altitude")) == "z" and abs(schema.z_unit_m - METRES_PER_UNIT["ft"]) < 1e-3
    )
    stated = schema.altitude_unit or schema.stated_unit("altitude", "length")
    schema.altitude_unit = stated if stated in METRES_PER_UNIT else "ft" if in_feet else "m"


def detect_ids(schema: Schema, time_format: times.TimeFormat) -> None:
    """Fill in the columns of vehicle, trace and vehicle type."""
    is_stated = "vehicle" in schema.columns
    may_search = not is_stated and "polyline" not in schema.columns
    for role in ("vehicle", "trace"):
        if role not in schema.columns:
            fitting = [number for number in schema.named(role) if _can_be_id(schema, number, role)]
            schema.columns[role] = schema.best_match(fitting, role, role)
    if "type" not in schema.columns:
        schema.columns["type"] = next(iter(schema.named("type")), None)
    if "polyline" in schema.columns and schema.columns["trace"] is None and schema.columns["vehicle"] is None:
        schema.columns["trace"] = next(iter(schema.named("id")), None)
    if may_search and schema.columns["vehicle"] is None and schema.columns["trace"] is None:
        repeating = [number for number in schema.named("id") if _repeats(schema, number)]
        schema.columns["vehicle"] = repeating[0] if repeating else _find_by_grouping(schema, time_format)
        leads_headerless_table = schema.table.names[0] == "1" and 0 in schema.free_columns()
        if schema.columns["vehicle"] is None and leads_headerless_table and _repeats(schema, 0, 0.8):
            schema.columns["vehicle"] = 0
    for role in ("vehicle", "trace"):
        if (number := schema.columns[role]) is not None:
            refuse_rounded(schema.table.sample(number), schema.name(role))
    if not is_stated and schema.columns["vehicle"] is not None:
        schema.vehicle_guessed = not names_a_vehicle(schema.name("vehicle"))


def _find_time(schema: Schema) -> int | None:
    """The best of the columns named like times, preferring dates and times of day to elapsed seconds."""
    table = schema.table
    kinds = {number: times.kind_of(table.sample(number)) for number in schema.named("time")}
    # From "date" on, a name may as well be of one part of a time, such as the day of the month.
    plainly_times = [n for n in kinds if ranks_of(table.names[n])["time"] < RANKS["time"]["date"]]
    clocks = [n for n, kind in kinds.items() if _is_clock(kind, table.sample(n))]
    counters = [
        n for n in kinds if kinds[n] == "number" and (n in plainly_times or _is_elapsed_seconds(schema, n))
    ]
    if clocks or counters:
        return schema.best_match(clocks or counters, "time", "time")
    for number in plainly_times:
        if kinds[number] is None and not is_missing(table.sample(number)).all():
            return number  # its values are refused when they are read, with an example
    unnamed = {n: table.sample(n) for n in schema.free_columns() if not ranks_of(table.names[n])}
    varying = [n for n in unnamed if not _repeats(schema, n, share=0.9)]
    return schema.best_match(
        [n for n in varying if _is_clock(times.kind_of(unnamed[n]), unnamed[n])], "time", "time"
    )


def _holds_dates(schema: Schema, number: int) -> bool:
    """Whether a column holds dates. Numbers count only under a date's name, as they could be seconds."""
    sample, words = schema.table.sample(number), words_of(schema.table.names[number]).split()
    is_named = not DATE_WORDS.isdisjoint(words)
    return times.kind_of(sample) in ("date", "instant") or (is_named and times.whole_spreadsheet_days(sample))


def _is_clock(kind: times.Kind | None, sample: pa.Array) -> bool:
    if kind == "number":
        return _is_epoch(sample) or times.spreadsheet_days(to_numbers(sample))
    return kind in ("instant", "clock")


def _is_elapsed_seconds(schema: Schema, number: int) -> bool:
    """Whether a column named `seconds` is elapsed time, and not part of hours, minutes and seconds."""
    spellings = [normalized_name(name) for name in schema.table.names]
    return spellings[number] == "seconds" and "minutes" not in spellings


def _is_epoch(sample: pa.Array) -> bool:
    seconds = times.to_seconds(sample[:50], times.TimeFormat(numeric=True), "")
    return bool(times.are_dates(seconds).mean() > 0.5)


def _is_hhmmss(sample: pa.Array) -> bool:
    text = pc.utf8_trim_whitespace(sample.cast(pa.string()))
    return bool(
        flags(pc.match_substring_regex(text, r"^([0-2]?\d)?\.?[0-5]\d\.?[0-5]\d(\.\d+)?$")).mean() > 0.95
    )


def _numeric_time(schema: Schema, sample: pa.Array) -> times.TimeFormat:
    if schema.time_unit is not None:
        return times.TimeFormat(True, schema.time_unit, zone=schema.time_zone)
    if _is_epoch(sample):
        size = np.nanmedian(to_numbers_any_mark(sample[:50]))
        fitting = (unit for unit, ticks in times.PER_SECOND.items() if size < times.MAX_EPOCH_S * ticks)
        schema.time_unit = next(fitting, "ns")
        return times.TimeFormat(True)
    are_days = times.spreadsheet_days(to_numbers_any_mark(sample))
    schema.time_unit = schema.stated_unit("time", "time") or ("days" if are_days else None)
    return times.TimeFormat(True, schema.time_unit, zone=schema.time_zone)


def _has_numbers(sample: pa.Array) -> bool:
    return bool(np.isfinite(to_numbers_any_mark(sample)).any())


def _repeats(schema: Schema, number: int, share: float = 0.5) -> bool:
    """Whether at least `share` of a column's values are repeats, which rules out a row id."""
    values = schema.table.first.columns[number]
    return not pa.types.is_nested(values.type) and len(values.unique()) <= len(values) * (1 - share)


def _can_be_id(schema: Schema, number: int, role: str) -> bool:
    """Rule out the other meanings of a name: `track` as heading, `unit` of measure, `OBJECTID` as row id."""
    if pa.types.is_nested(schema.table.first.columns[number].type):
        return False
    name = schema.table.names[number].strip().lower()
    if name == "track":
        return _repeats(schema, number, 0.8) and not (to_numbers(schema.table.sample(number)) % 1 > 0).any()
    return _repeats(schema, number) if name in ("objectid", "uid", "unit", "tid") else True


def _find_by_grouping(schema: Schema, time_format: times.TimeFormat) -> int | None:
    """The column with an unknown name that groups the rows into vehicles or trips, if one does.

    Such a column changes its value mostly where the position leaps, whether the groups are interleaved or
    follow each other. Of several, the best gives the shortest path, with a leap added for each group.
    """
    table = schema.table
    free = [n for n in schema.free_columns() if ranks_of(table.names[n]).keys() <= {"sequence", "id"}]
    free = [n for n in free if _repeats(schema, n) and len(table.first.columns[n].unique()) > 1]
    if not free:
        return None
    batch = table.first.take(np.arange(min(len(table.first.line), 4 * SAMPLE_ROWS)))
    time_s = np.full(len(batch.line), np.nan)
    if schema.columns["time"] is not None:
        time_s = times.to_seconds(time_values(schema, batch), time_format, schema.name("time"))
    xyt = np.column_stack([*read_positions(schema, batch), time_s])
    groups = {n: batch.columns[n].dictionary_encode(null_encoding="encode").indices.to_numpy() for n in free}
    lengths = {n: length for n, group in groups.items() if (length := _grouped_length(xyt, group))}
    found = sorted(
        (n for n in lengths if lengths[n] <= TIE_RATIO * min(lengths.values())), key=lengths.__getitem__
    )
    if any(not np.array_equal(groups[found[0]], groups[other]) for other in found[1:]):
        names = " or ".join(f'"{table.names[number]}"' for number in found[:4])
        raise InputError(
            f"its rows are of several vehicles, which {names} may name. Pass --vehicle-column.",
            settings=["vehicle_column"],
        )
    return found[0] if found else None


def _grouped_length(xyt: np.ndarray, group: np.ndarray) -> float | None:
    """The length of the path through the groups in turn; None unless most changes of group are leaps."""
    order = np.argsort(group, kind="stable")
    length, duration = _moves(np.diff(xyt[order], axis=0)[np.diff(group[order]) == 0])
    leap_length, leap_duration = _moves(np.diff(xyt, axis=0)[np.diff(group) != 0])
    if not len(length) or not len(leap_length):
        return None
    is_leap = leap_length > LEAP_RATIO * np.median(length)
    if (usual_duration := np.median(duration)) > 0:
        is_leap |= leap_length > LEAP_RATIO * np.median(length) / usual_duration * leap_duration
    return float(length.sum() + group.max() * np.median(leap_length)) if is_leap.mean() > 0.5 else None


def _moves(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The length and duration of those steps in x, y and time that change the position."""
    length = np.hypot(steps[:, 0], steps[:, 1])
    return length[length > 0], np.abs(steps[length > 0, 2])
