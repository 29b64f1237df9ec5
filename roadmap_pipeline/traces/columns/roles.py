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
    key_of,
    names_a_vehicle,
    ranks_of,
    spelling_of,
    unit_in,
    words_of,
)
from roadmap_pipeline.traces.columns.numbers import (
    decimal_mark,
    flags,
    is_missing,
    is_text,
    refuse_rounded,
    to_numbers,
)
from roadmap_pipeline.traces.columns.positions import read_positions
from roadmap_pipeline.traces.columns.reading import Reading
from roadmap_pipeline.traces.table import SAMPLE_ROWS, Batch

LEAP_RATIO = 3.0
"""A step this many times longer or faster than a vehicle's usual one leads to another vehicle's row."""

TIE_RATIO = 1.05
"""Two columns group the rows equally well if the paths through their groups are this close in length."""


def settle_time(reading: Reading) -> times.TimeReading:
    """Fill in the time and date columns, the unit and the order of day and month."""
    table = reading.table
    if "time" not in reading.columns:
        reading.columns["time"] = _find_time(reading)
    if (column := reading.columns["time"]) is None:
        reading.columns["sequence"] = next(iter(reading.named("sequence")), None)
        return times.TimeReading()
    sample = table.sample(column)
    refuse_rounded(sample, reading.name("time"))
    kind = "number" if "time_unit" in table.facts else times.kind_of(sample)
    if "date" not in reading.columns and (kind == "clock" or (kind == "number" and _is_hhmmss(sample))):
        days = [n for n in reading.named("time") or reading.free_columns() if _holds_dates(reading, n)]
        reading.columns["date"] = reading.surest(days, "time", "date")
    if kind == "number" and reading.columns.get("date") is None:
        return _numeric_time(reading, sample)
    day_sample = sample if (day := reading.columns.get("date")) is None else table.sample(day)
    if reading.date_order is None and not times.is_iso(day_sample):
        needed = [column] if day is None else [column, day]
        texts = {
            text for batch in table.batches(needed) for text in times.date_texts(time_values(reading, batch))
        }
        reading.date_orders = dates.orders_of(texts, reading.name("time" if day is None else "date"))
        reading.date_order = next(iter(reading.date_orders.fitting), None)
    return times.TimeReading(date_order=reading.date_order, zone=reading.time_zone)


def time_values(reading: Reading, batch: Batch) -> pa.Array:
    """A batch's time column, joined with its date column if it has one."""
    values, day = batch.columns[reading.columns["time"] or 0], reading.columns.get("date")
    return values if day is None else times.with_dates(batch.columns[day], values)


def settle_measures(reading: Reading) -> None:
    """Fill in the columns of speed, heading and altitude, and the units that their names state."""
    for role in ("speed", "heading", "altitude"):
        if role not in reading.columns:
            with_numbers = (n for n in reading.named(role) if _has_numbers(reading.table.sample(n)[:50]))
            reading.columns[role] = next(with_numbers, None)
    reading.speed_unit = reading.speed_unit or _unit(reading, "speed", "speed")
    reading.heading_unit = reading.heading_unit or _unit(reading, "heading", "angle")
    in_feet = key_of(reading.name("altitude")) == "z" and abs(reading.z_unit_m - METRES_PER_UNIT["ft"]) < 1e-3
    reading.altitude_unit = (
        reading.altitude_unit or _unit(reading, "altitude", "length") or ("ft" if in_feet else "m")
    )


def settle_ids(reading: Reading, clock: times.TimeReading) -> None:
    """Fill in the columns of vehicle, trace and vehicle type."""
    is_stated = "vehicle" in reading.columns
    may_search = not is_stated and "part" not in reading.columns
    for role in ("vehicle", "trace"):
        if role not in reading.columns:
            fitting = [number for number in reading.named(role) if _can_be_id(reading, number, role)]
            reading.columns[role] = reading.surest(fitting, role, role)
    if "type" not in reading.columns:
        reading.columns["type"] = next(iter(reading.named("type")), None)
    if "part" in reading.columns and reading.columns["trace"] is None and reading.columns["vehicle"] is None:
        reading.columns["trace"] = next(iter(reading.named("id")), None)
    if may_search and reading.columns["vehicle"] is None and reading.columns["trace"] is None:
        repeating = [number for number in reading.named("id") if _repeats(reading, number)]
        reading.columns["vehicle"] = repeating[0] if repeating else _find_by_grouping(reading, clock)
        leads_nameless_table = reading.table.names[0] == "1" and 0 in reading.free_columns()
        if reading.columns["vehicle"] is None and leads_nameless_table and _repeats(reading, 0, 0.8):
            reading.columns["vehicle"] = 0
    for role in ("vehicle", "trace"):
        if (number := reading.columns[role]) is not None:
            refuse_rounded(reading.table.sample(number), reading.name(role))
    if not is_stated and reading.columns["vehicle"] is not None:
        reading.vehicle_guessed = not names_a_vehicle(reading.name("vehicle"))


def _find_time(reading: Reading) -> int | None:
    """The best of the columns named like times: a date or a clock comes before a counter of seconds."""
    table = reading.table
    kinds = {number: times.kind_of(table.sample(number)) for number in reading.named("time")}
    # From "date" on, a name may as well be of one part of a time, such as the day of the month.
    surely_times = [n for n in kinds if ranks_of(table.names[n])["time"] < RANKS["time"]["date"]]
    clocks = [n for n, kind in kinds.items() if _is_clock(kind, table.sample(n))]
    counters = [n for n in kinds if kinds[n] == "number" and (n in surely_times or _is_stopwatch(reading, n))]
    if clocks or counters:
        return reading.surest(clocks or counters, "time", "time")
    for number in surely_times:
        if kinds[number] is None and not is_missing(table.sample(number)).all():
            return number  # its values are refused when they are read, with an example
    unnamed = {n: table.sample(n) for n in reading.free_columns() if not ranks_of(table.names[n])}
    varying = [n for n in unnamed if not _repeats(reading, n, share=0.9)]
    return reading.surest(
        [n for n in varying if _is_clock(times.kind_of(unnamed[n]), unnamed[n])], "time", "time"
    )


def _holds_dates(reading: Reading, number: int) -> bool:
    """Numbers are dates only under such a name: they may as well be the seconds of the day."""
    sample, words = reading.table.sample(number), words_of(reading.table.names[number]).split()
    is_named = not DATE_WORDS.isdisjoint(words)
    return times.kind_of(sample) in ("date", "instant") or (is_named and times.whole_spreadsheet_days(sample))


def _is_clock(kind: times.Kind | None, sample: pa.Array) -> bool:
    if kind == "number":
        return _is_epoch(sample) or times.spreadsheet_days(to_numbers(sample))
    return kind in ("instant", "clock")


def _is_stopwatch(reading: Reading, number: int) -> bool:
    """Seconds that count on, where those beside hours and minutes start again."""
    spellings = [spelling_of(name) for name in reading.table.names]
    return spellings[number] == "seconds" and "minutes" not in spellings


def _is_epoch(sample: pa.Array) -> bool:
    seconds = times.to_seconds(sample[:50], times.TimeReading(numeric=True), "")
    return bool(((seconds > times.EARLIEST_S) & (seconds < times.LATEST_S)).mean() > 0.5)


def _is_hhmmss(sample: pa.Array) -> bool:
    text = pc.utf8_trim_whitespace(sample.cast(pa.string()))
    return bool(
        flags(pc.match_substring_regex(text, r"^([0-2]?\d)?\.?[0-5]\d\.?[0-5]\d(\.\d+)?$")).mean() > 0.95
    )


def _numeric_time(reading: Reading, sample: pa.Array) -> times.TimeReading:
    if reading.time_unit is not None:
        return times.TimeReading(True, reading.time_unit, zone=reading.time_zone)
    if _is_epoch(sample):
        size = np.nanmedian(times.to_seconds(sample[:50], times.TimeReading(True, "s"), ""))
        reading.time_unit = next(
            unit
            for unit, ticks in times.PER_SECOND.items()
            if size < times.MAX_EPOCH_S * ticks or unit == "ns"
        )
        return times.TimeReading(True)
    are_days = times.spreadsheet_days(times.to_seconds(sample, times.TimeReading(True, "s"), ""))
    reading.time_unit = unit_in(reading.name("time"), "time") or ("days" if are_days else None)
    return times.TimeReading(True, reading.time_unit, zone=reading.time_zone)


def _has_numbers(sample: pa.Array) -> bool:
    return bool(np.isfinite(to_numbers(sample, decimal_mark(sample) or ",")).any())


def _unit(reading: Reading, role: str, quantity: str) -> str | None:
    """The unit in a column's name, or after its first value."""
    if (number := reading.columns[role]) is None:
        return None
    sample = reading.table.sample(number)
    after_value = sample[0].as_py().lstrip("+-0123456789., ") if is_text(sample) and len(sample) else ""
    return unit_in(reading.name(role), quantity) or unit_in(after_value, quantity)


def _repeats(reading: Reading, number: int, share: float = 0.5) -> bool:
    """Whether at least `share` of a column's values have come before. A row's own id never has."""
    values = reading.table.first.columns[number]
    return not pa.types.is_nested(values.type) and len(values.unique()) <= len(values) * (1 - share)


def _can_be_id(reading: Reading, number: int, role: str) -> bool:
    """`track` is also a heading, `unit` a unit of measure, and `OBJECTID` a GIS table's row number."""
    if pa.types.is_nested(reading.table.first.columns[number].type):
        return False
    name = reading.table.names[number].strip().lower()
    if name == "track":
        return _repeats(reading, number, 0.8) and not (to_numbers(reading.table.sample(number)) % 1 > 0).any()
    return _repeats(reading, number) if name in ("objectid", "uid", "unit", "tid") else True


def _find_by_grouping(reading: Reading, clock: times.TimeReading) -> int | None:
    """The column with an unknown name that groups the rows into vehicles or trips, if one does.

    Such a column changes its value mostly where the position leaps, whether the groups are interleaved or
    follow each other. Of several, the best gives the shortest path, with a leap added for each group.
    """
    table = reading.table
    free = [n for n in reading.free_columns() if ranks_of(table.names[n]).keys() <= {"sequence", "id"}]
    free = [n for n in free if _repeats(reading, n) and len(table.first.columns[n].unique()) > 1]
    if not free:
        return None
    batch = table.first.take(np.arange(min(len(table.first.line), 4 * SAMPLE_ROWS)))
    time_s = np.full(len(batch.line), np.nan)
    if reading.columns["time"] is not None:
        time_s = times.to_seconds(time_values(reading, batch), clock, reading.name("time"))
    xyt = np.column_stack([*read_positions(reading, batch), time_s])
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
