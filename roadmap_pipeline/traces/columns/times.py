"""Parse times to seconds: since 1970 in UTC if they have a date, and otherwise from their own origin."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.columns import dates
from roadmap_pipeline.traces.columns.numbers import (
    NUMBER_LIKE,
    flags,
    is_numeric,
    is_text,
    to_numbers,
    to_numbers_any_mark,
)
from roadmap_pipeline.traces.settings import OFFSET

Kind = Literal["instant", "date", "clock", "number"]

EARLIEST_S = 631_152_000.0
LATEST_S = 4_102_444_800.0
"""1990 and 2100. An earlier time is relative, or from a receiver with no date yet; a later one is wrong."""

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
MAX_EPOCH_S = 1e11
"""The year 5138. A larger number counts a smaller unit: in milliseconds, this is 1973."""
SPREADSHEET_EPOCH_DAYS = 25_569.0
"""1 January 1970, as spreadsheets count."""

ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?$", re.ASCII)
COMPACT = r"^((?:19|20)\d\d[01]\d[0-3]\d)[T _-]?([0-2]\d)([0-5]\d)([0-5]\d)"
DOTTED_CLOCK = r"([ T])(\d\d?)[.-](\d\d)[.-](\d\d)$"
DATE_ALONE = r"^(\d+[-/.]\d+[-/.]\d+|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4})$"
AROUND_CLOCK = (
    r"^(?P<before>|.*?[ T_,@-])(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[AaPp]\.? ?[Mm]\.?)?\s*(?P<zone>(?:UTC|GMT)? ?[+-]\d\d?:?\d?\d?|[A-Z]{1,5})?"
    r"(?: ?\(.*\)| UTC)?(?P<after>| .*)$"
)


class TimeFormat(NamedTuple):
    """What is needed, beyond the values, to read a time column."""

    numeric: bool = False
    unit: str | None = None
    """None reads each number as epoch seconds, milliseconds and so on, by its size."""
    date_order: str | None = None
    zone: str | None = None
    frame_rate: float | None = None


def are_dates(time_s: np.ndarray) -> np.ndarray:
    """True where seconds since 1970 give a plausible date."""
    return (time_s > EARLIEST_S) & (time_s < LATEST_S)


def kind_of(sample: pa.Array) -> Kind | None:
    """What most of a column's values are, if they can be times at all."""
    if not len(sample):
        return None
    if is_numeric(sample) and not pa.types.is_integer(sample.type):
        return "number"
    if pa.types.is_duration(sample.type):
        return "clock"
    if pa.types.is_timestamp(sample.type):
        at_midnight = pc.all(pc.equal(sample, pc.floor_temporal(sample, unit="day"))).as_py()
        return "date" if at_midnight and len(sample) > 1 else "instant"
    if not (is_text(sample) or is_numeric(sample) or pa.types.is_temporal(sample.type)):
        return None
    values = sample[:: max(1, len(sample) // 5)] if len(sample) > 200 else sample[:5]
    kinds = [kind for value in _as_text(values).to_pylist() if (kind := _kind_of_text(value))]
    return max(kinds, key=kinds.count) if kinds else None


def spreadsheet_days(numbers: np.ndarray) -> bool:
    """Whether numbers are a spreadsheet's dates: as seconds they would be over 100 fixes a second."""
    values = np.unique(numbers[np.isfinite(numbers)])
    return len(values) > 1 and _is_spreadsheet_day(np.median(values)) and np.median(np.diff(values)) < 0.009


def whole_spreadsheet_days(sample: pa.Array) -> bool:
    """Whether a column may be a spreadsheet's dates without a time of day, such as 46096."""
    numbers = to_numbers(sample)
    days = numbers[np.isfinite(numbers)]
    return len(days) > len(numbers) / 2 and not (days % 1).any() and _is_spreadsheet_day(np.median(days))


def with_dates(days: pa.Array, clocks: pa.Array) -> pa.Array:
    """Join a column of dates and one of times of day into one of text."""
    day = pc.replace_substring_regex(_as_text(days), r"[T ]0?0:00(:00(\.0*)?)?Z?$", "")
    if (is_serial := flags(pc.match_substring_regex(day, r"^\d{5}$"))).any():
        since_1970 = pa.array(to_numbers(day) - SPREADSHEET_EPOCH_DAYS, mask=~is_serial).cast(pa.int32())
        day = pc.coalesce(_as_text(since_1970.cast(pa.date32())), day)
    clock = pc.replace_substring_regex(_as_text(clocks), r"^(1899|1900|1970)-\d\d-\d\d[T ]", "")
    clock = pc.replace_substring_regex(pc.utf8_lpad(clock, 4, "0"), r"^(\d{4,5})$", r"00\1")
    clock = pc.replace_substring_regex(clock, r"^0?(\d\d)\.?(\d\d)\.?(\d\d)(\.\d+)?$", r"\1:\2:\3\4")
    return pc.binary_join_element_wise(day, clock, " ")


def date_texts(values: pa.Array) -> set[str]:
    """The distinct dates, as written, in a column of times."""
    return set(_split(values.unique())[0].unique().drop_null().to_pylist()) if is_text(values) else set()


def is_iso(sample: pa.Array) -> bool:
    return not is_text(sample) or (len(sample) > 0 and ISO.match(sample[0].as_py()) is not None)


def to_seconds(values: pa.Array, time_format: TimeFormat, column: str) -> np.ndarray:
    """A time column in seconds, NaN where it is empty or cannot be read."""
    if time_format.numeric:
        return _from_numbers(values, time_format)
    if is_text(values) and len(values) and (match := ISO.match(values[0].as_py() or "")):
        try:
            values = values.cast(pa.timestamp("ns" if match[2] else "s", "UTC" if match[3] else None))
        except pa.ArrowInvalid:
            return _from_text(values, time_format, column)
    if pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
        seconds = _scaled(values.cast(pa.int64()), PER_SECOND[values.type.unit])
        is_local = pa.types.is_timestamp(values.type) and values.type.tz is None
        return _to_utc(seconds, time_format.zone) if is_local else seconds
    return _from_text(_as_text(values), time_format, column)


def _is_spreadsheet_day(number: float) -> bool:
    return bool(EARLIEST_S < (number - SPREADSHEET_EPOCH_DAYS) * dates.DAY_S < LATEST_S)


def _as_text(values: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(values.cast(pa.string()))


def _kind_of_text(text: str) -> Kind | None:
    if ISO.match(text) or re.match(COMPACT + r"(\D|$)", text):
        return "instant"
    day = re.sub(
        r"\d\d?:\d\d\S*( ?[AaPp]\.? ?[Mm]\.?)?( ?[A-Z]{1,5}\b)?( ?[+-][\d:]+)?( ?\(.*| UTC)?",
        "",
        re.sub(DOTTED_CLOCK, r"\1\2:\3:\4", text[:80]),
        count=1,
    )
    if day == text:
        return "date" if dates.possible_dates(text) else "number" if NUMBER_LIKE.match(text) else None
    return "clock" if not day.strip() else "instant" if dates.possible_dates(" ".join(day.split())) else None


def _scaled(numbers: pa.Array, per_second: float) -> np.ndarray:
    """Integer ticks as seconds. Nanoseconds are first cut to microseconds, which fit a float."""
    if per_second > 1e6:
        numbers, per_second = pc.divide(numbers, 1000), per_second / 1000
    return to_numbers(numbers) / per_second


def _from_numbers(values: pa.Array, time_format: TimeFormat) -> np.ndarray:
    numbers = to_numbers_any_mark(values)
    if time_format.frame_rate:
        return numbers / time_format.frame_rate
    if time_format.unit == "days":
        return _to_utc(np.round((numbers - SPREADSHEET_EPOCH_DAYS) * dates.DAY_S, 3), time_format.zone)
    if time_format.unit:
        return numbers / PER_SECOND[time_format.unit]
    if not (numbers > MAX_EPOCH_S).any():
        return numbers
    return numbers / np.select(
        [numbers > MAX_EPOCH_S * ticks for ticks in (1e6, 1e3, 1)], [1e9, 1e6, 1e3], 1.0
    )


def _split(text: pa.Array) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """Each time's date as text, its seconds since midnight, and its zone as text."""
    text = pc.utf8_trim_whitespace(text)
    if not flags(pc.match_substring(text, ":")).all():
        text = pc.replace_substring_regex(text, COMPACT, r"\1 \2:\3:\4")
        text = pc.replace_substring_regex(text, DOTTED_CLOCK, r"\1\2:\3:\4")
        # Spreadsheets leave out the time of day at midnight.
        text = pc.replace_substring_regex(text, DATE_ALONE, r"\1 0:00")
    text = pc.replace_substring(pc.replace_substring(text, "\u202f", " "), "\u00a0", " ")
    before, hour, minute, second, half, zone, after = pc.extract_regex(text, AROUND_CLOCK).flatten()
    hours = to_numbers(hour)
    half_day = _each(half, lambda text: {"a": 0, "p": 12}.get(text[:1].lower(), np.nan))
    hours = np.where(np.isnan(half_day), hours, hours % 12 + half_day)
    seconds = _each(second, lambda text: float(text.replace(",", ".") or 0))
    clock_s = np.where(hours <= 24, hours, np.nan) * 3600 + to_numbers(minute) * 60 + seconds
    return pc.utf8_trim_whitespace(pc.binary_join_element_wise(before, after, "")), clock_s, zone


def _each(text: pa.Array, read: Callable[[str], float]) -> np.ndarray:
    """`read` applied to a column of few distinct values; NaN where it is null."""
    coded = text.dictionary_encode()
    values = np.array([*map(read, coded.dictionary.to_pylist()), np.nan])
    return values[coded.indices.fill_null(-1).to_numpy()]


def _from_text(values: pa.Array, time_format: TimeFormat, column: str) -> np.ndarray:
    coded = values.dictionary_encode()
    day, clock_s, zone = _split(coded.dictionary)
    has_dates = flags(pc.not_equal(day, "")).sum() > len(day) / 2
    seconds = clock_s + _each(
        day, lambda text: dates.midnight_s(text, time_format.date_order) if text or has_dates else 0
    )
    offsets = _each(zone, lambda text: np.nan if (offset := dates.offset_s(text)) is None else offset)
    local = np.isfinite(seconds) & np.isnan(offsets)
    if has_dates and local.any() and time_format.zone is None:
        _refuse_ambiguous_zones(coded.dictionary, local, flags(pc.not_equal(zone, "")), column)
    seconds = np.where(local, _to_utc(seconds, time_format.zone if has_dates else None), seconds - offsets)
    return np.append(seconds, np.nan)[coded.indices.fill_null(-1).to_numpy()]


def _refuse_ambiguous_zones(texts: pa.Array, local: np.ndarray, names_zone: np.ndarray, column: str) -> None:
    if names_zone.any():
        example = texts[int(np.argmax(local))].as_py()
        cause = (
            "names a zone that has several meanings"
            if names_zone[np.argmax(local)]
            else "states no zone, though other rows do"
        )
        raise InputError(
            f'"{example}" in column "{column}" {cause}. Pass --time-zone, such as America/Chicago.',
            settings=["time_zone"],
        )


def _to_utc(local_s: np.ndarray, zone: str | None) -> np.ndarray:
    """Local times as UTC. The hour that repeats when summer time ends is read as its first occurrence."""
    if zone is None:
        return local_s
    if re.fullmatch(OFFSET, zone):
        return local_s - (dates.offset_s(zone) or 0.0)
    dated = are_dates(local_s)
    minutes, minute = np.unique(local_s[dated] // 60, return_inverse=True)
    wall = pd.to_datetime(minutes.astype(np.int64) * 60, unit="s")
    utc = wall.tz_localize(zone, ambiguous=np.ones(len(wall), bool), nonexistent=pd.Timedelta(hours=1))
    seconds = local_s.copy()
    seconds[dated] += (utc.as_unit("s").asi8 - minutes * 60)[minute]
    return seconds
