"""NMEA 0183 logs. Sentences with the same time describe one fix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, time

import numpy as np
import pandas as pd
import pynmea2

from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.dates import DAY_S
from roadmap_pipeline.traces.columns.layouts import DEGREES, only
from roadmap_pipeline.traces.formats.text import encoding_note, text_blocks
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table, table_of

SENTENCE = re.compile(r"\$(?!P)[A-Z]{2}(RMC|GGA|GNS|GLL|ZDA),[^*$]*(\*[0-9A-Fa-f]{2})?")
FACTS = only(
    **DEGREES, time_column="time", time_unit="s", speed_column="speed", speed_unit="knots",
    heading_column="course", heading_unit="deg", heading_from="north",
    altitude_column="altitude", altitude_unit="m",
)  # fmt: skip


@dataclass(slots=True)
class Fix:
    line: int
    lon: float = np.nan
    lat: float = np.nan
    clock_s: float = np.nan
    day_s: float = np.nan
    speed: float = np.nan
    course: float = np.nan
    altitude: float = np.nan
    has_position_sentence: bool = False
    is_damaged: bool = False


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each time that has an RMC, GGA, GNS or GLL sentence."""
    fixes = list(_fixes(member, settings))
    columns = {name: np.array([getattr(fix, name) for fix in fixes]) for name in Fix.__dataclass_fields__}
    rows = np.flatnonzero(columns["has_position_sentence"])
    if not len(rows):
        return table_of("NMEA", {}, [])
    columns["time"] = _times(columns["clock_s"], columns["day_s"])
    wanted = {name: columns[name] for name in ("lon", "lat", "time", "speed", "course", "altitude")}
    table = table_of("NMEA", wanted, columns["line"], facts=FACTS, notes=encoding_note(settings))
    batch = replace(table.first, malformed=columns["is_damaged"] & np.isnan(columns["lat"]))
    return replace(table, first=batch.take(rows))


def _fixes(member: Member, settings: ParseSettings) -> Iterator[Fix]:
    fix, instant = None, None
    kinds: set[str] = set()
    for first_line, block in text_blocks(member, settings.encoding):
        for line, text in enumerate(block.split("\n"), first_line):
            for match in SENTENCE.finditer(text):
                fields = match[0].partition("*")[0].split(",")
                clock = "".join(fields[5:6] if match[1] == "GLL" else fields[1:2])
                clock = clock.rstrip("0").rstrip(".") if "." in clock else clock
                if fix is None or clock != instant or match[1] in kinds:
                    if fix is not None:
                        yield fix
                    fix, instant, kinds = Fix(line), clock, set()
                kinds.add(match[1])
                fix.has_position_sentence |= match[1] != "ZDA"
                try:
                    _add(fix, pynmea2.parse(match[0]), match[1])
                except (ValueError, TypeError, AttributeError, OverflowError):
                    fix.is_damaged = True
    if fix is not None:
        yield fix


def _add(fix: Fix, sentence: pynmea2.NMEASentence, kind: str) -> None:
    if isinstance(clock := sentence.timestamp, time):
        fix.clock_s = clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6
    if kind != "ZDA" and not (_has_fix(sentence, kind) and sentence.lat and sentence.lon):
        return
    if kind == "ZDA" and not sentence.year:
        return
    if kind in ("RMC", "ZDA") and isinstance(day := sentence.datestamp, date):
        fix.day_s = (day - date(1970, 1, 1)).days * DAY_S
    if kind == "RMC":
        fix.speed, fix.course = _number(sentence.spd_over_grnd), _number(sentence.true_course)
    if kind in ("GGA", "GNS"):
        fix.altitude = _number(sentence.altitude)
    if kind != "ZDA":
        if sentence.lat_dir not in ("N", "S") or sentence.lon_dir not in ("E", "W"):
            raise ValueError("no hemisphere")
        fix.lon, fix.lat = sentence.longitude, sentence.latitude


def _has_fix(sentence: pynmea2.NMEASentence, kind: str) -> bool:
    """Whether the receiver had a position. Mode N means that it had none.

    pynmea2's `is_valid` also rejects the navigational status V that NMEA 4.10 added to RMC, which says only
    that the receiver does not monitor its integrity.
    """
    if kind == "RMC":
        return sentence.status == "A" and sentence.mode_indicator != "N"
    return bool(sentence.mode_indicator.strip("N") if kind == "GNS" else sentence.is_valid)


def _number(value: object) -> float:
    """pynmea2 leaves a field as text if it has no type for it, or if it cannot be converted."""
    return float(text) if re.fullmatch(r"-?\d+\.?\d*", text := str(value)) else np.nan


def _times(clock_s: np.ndarray, day_s: np.ndarray) -> np.ndarray:
    """Date each fix from the nearest sentence that has a date, advancing the day at midnight."""
    known_s = pd.Series(clock_s).ffill().to_numpy()
    elapsed_s = DAY_S * np.cumsum(np.diff(known_s, prepend=np.nan) < -DAY_S / 2)
    return clock_s + elapsed_s + pd.Series(day_s - elapsed_s).ffill().bfill().fillna(0).to_numpy()
