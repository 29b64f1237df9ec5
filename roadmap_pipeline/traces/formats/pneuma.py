"""pNEUMA's drone data: a vehicle a line, with four fields of its own and then a group of fields a fix."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import DEGREES, only
from roadmap_pipeline.traces.columns.numbers import to_numbers
from roadmap_pipeline.traces.formats.text import encoding_note, text_blocks
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table

HEADER = re.compile(
    r'(?im)^[ "]*track_id[ "]*([;,\t])[ "]*type\W+traveled_d\w*\W+avg_speed'
    r"\W+lat\W+lon\W+speed\W+\w+\W+\w+\W+time\b.*$"
)
VEHICLE_FIELDS = 4
FIELDS = {"track_id": 0, "type": 1, "lat": 4, "lon": 5, "speed": 6, "time": 9}
FACTS = only(
    **DEGREES, time_column="time", undated=True, vehicle_column="track_id", type_column="type",
    speed_column="speed", speed_unit="km/h",
)  # fmt: skip

MIN_STEP_MS = 20.0
"""Frames are 0.04 apart in the files that count seconds, and 40 in those that count milliseconds."""


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each fix."""
    _, text = next(text_blocks(member, settings.encoding))
    header = HEADER.search(text)
    assert header is not None
    delimiter, header_line = header[1], text.count("\n", 0, header.end()) + 1
    group = len(re.findall(r"\w+", header[0])) - VEHICLE_FIELDS

    def split(line: int, block: str) -> Batch:
        if line == 1:
            line, block = header_line, block[header.end() :]
        return _split(block, line, delimiter, group)

    def read(_columns: Sequence[int]) -> Iterator[Batch]:
        return (split(line, block) for line, block in text_blocks(member, settings.encoding))

    first = split(1, text)
    steps = np.diff(to_numbers(first.columns[len(FIELDS) - 1][:1000]))
    in_ms = (steps >= MIN_STEP_MS).sum() > len(steps) / 2
    notes = {"header_line": header_line, "delimiter": delimiter.replace("\t", "tab")}
    notes |= encoding_note(settings)
    return Table("pNEUMA", list(FIELDS), first, read, FACTS, notes, {"time_unit": "ms" if in_ms else "s"})


def _split(block: str, first_line: int, delimiter: str, group: int) -> Batch:
    lines = pc.utf8_rtrim(pa.array(block.replace('"', "").split("\n"), pa.string()), f"{delimiter} ")
    fields = pc.split_pattern(lines, delimiter)
    sizes, starts = pc.list_value_length(fields).to_numpy(), fields.offsets.to_numpy()[:-1]
    has_text = pc.binary_length(lines).to_numpy() > 0
    counts = np.maximum(-((VEHICLE_FIELDS - sizes) // group), has_text & (sizes < VEHICLE_FIELDS))
    row, place = expand_runs(counts)
    cut_short = VEHICLE_FIELDS + (place + 1) * group > sizes[row]
    columns = {}
    for number, offset in enumerate(FIELDS.values()):
        at = offset + (place * group if offset >= VEHICLE_FIELDS else 0)
        columns[number] = pc.ascii_trim_whitespace(
            fields.values.take(pa.array(starts[row] + at, mask=at >= sizes[row]))
        )
    return Batch(columns, first_line + row, cut_short)
