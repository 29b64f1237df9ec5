"""Delimited text. Arrow splits the blocks that are regular, and the csv module those that are not."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import (
    GEOLIFE,
    GEOLIFE_PREAMBLE,
    SIGNATURE_ROWS,
    Layout,
    recognise_rows,
)
from roadmap_pipeline.traces.formats import pneuma
from roadmap_pipeline.traces.formats.headers import HEAD_ROWS, MEASURED, Header, header_by_shape, named_header
from roadmap_pipeline.traces.formats.text import BLOCK_CHARS, MAX_CELL_LINES, encoding_note, text_blocks
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table, table_of, text_batch

LAYOUT = "delimited text"
DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
"""In the order tried: a file with semicolons may have commas in its numbers, and any may have spaces."""

HEAD_CHARS = limits.MB
SMALL_CHARS = 4096
"""For smaller blocks the csv module is faster than Arrow."""

COMMENT = "#"

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARS))


def read_table(member: Member, settings: ParseSettings) -> Table:
    """The rows below the header, which may follow a title, or be missing."""
    _, text = next(text_blocks(member, settings.encoding), (1, ""))
    if not text or text.isspace():
        return table_of(LAYOUT, {}, [])
    if pneuma.HEADER.search(text[:4096]):
        return pneuma.read_table(member, settings)
    delimiter, header, layout = _find_table(text[:HEAD_CHARS], member.name, settings)
    if layout is not None:
        header = header._replace(names=layout.names.split())
    name, facts = (layout.name, layout.facts) if layout else (LAYOUT, {})
    width = len(header.names)

    def split(line: int, block: str) -> Batch:
        if line == 1 and header.first_row:
            line += header.first_row
            block = "".join(block.split("\n", header.first_row)[header.first_row :])
        return _split(block, line, delimiter, width)

    def read(_columns: Sequence[int]) -> Iterator[Batch]:
        return (split(line, block) for line, block in text_blocks(member, settings.encoding))

    notes: dict[str, object] = {"delimiter": {"\t": "tab", " ": "space"}.get(delimiter, delimiter)}
    notes |= encoding_note(settings) | ({"header_line": header.first_row} if header.is_named else {})
    is_whole = len(text) < BLOCK_CHARS - 1
    return Table(name, header.names, split(1, text), None if is_whole else read, facts, notes)


def _find_table(text: str, file_name: str, settings: ParseSettings) -> tuple[str, Header, Layout | None]:
    """The delimiter, the header, and the public layout if the rows have no header and are in one."""
    if preamble := GEOLIFE_PREAMBLE.match(text):
        return ",", Header([], preamble[0].count("\n"), is_named=False), GEOLIFE
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    given = settings.delimiter and DELIMITERS.get(settings.delimiter, settings.delimiter)
    delimiters = [given] if given else [each for each in DELIMITERS.values() if each in text[:65536]] or [","]
    if all(MEASURED.search(line) for line in lines[:SIGNATURE_ROWS] if line):
        lines = lines[: 2 * SIGNATURE_ROWS]  # data from the first line on
    elif found := _find_names(lines, delimiters, settings):
        return *found, None
    heads = {each: _head_rows(lines, each) for each in delimiters}
    shaped = [(each, header) for each, rows in heads.items() if (header := header_by_shape(rows))]
    if not shaped:
        shown = next((line.strip()[:60] for line in lines if line.strip()), "")
        raise InputError(
            f"it starts with {shown!r} and has no table of positions. "
            "If it does hold traces, pass --delimiter, --x-column and --y-column.",
            settings=["delimiter", "x_column", "y_column"],
        )
    delimiter, header = max(shaped, key=lambda pair: pair[1].is_named and pair[0] != " ")
    rows = heads[delimiter][header.first_row :]
    return delimiter, header, None if header.is_named or not rows[0][0] else recognise_rows(rows, file_name)


def _find_names(
    lines: list[str], delimiters: list[str], settings: ParseSettings
) -> tuple[str, Header] | None:
    """The delimiter that gives the widest header over data. Spaces come last: they split names too."""
    first, second = (*lines, "")[:2]
    is_plain = any(first.count(each) == second.count(each) > 1 for each in delimiters if each != " ")
    # Most files start with a header and a row of data, and then two lines are enough.
    for head in (lines[:2], lines) if is_plain and MEASURED.search(second) else (lines,):
        headers = {each: named_header(_head_rows(head, each), settings) for each in delimiters}
        if found := [(each, header) for each, header in headers.items() if header]:
            return max(found, key=lambda pair: (len(pair[1].names) > 1, pair[0] != " ", len(pair[1].names)))
    return None


def _head_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """A row for each line. A cell with line breaks is in the row of its last line, after empty ones."""
    lines = [_single_spaced(line) if delimiter == " " else line for line in lines]
    reader = csv.reader(
        (line.lstrip(COMMENT) + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True
    )
    rows: list[list[str]] = []
    for row in reader:
        rows += [[]] * (reader.line_num - len(rows) - 1) + [row]
    return rows


def _single_spaced(text: str) -> str:
    if "  " in text or "\t" in text or " \n" in text or "\n " in text or text[:1] == " " or text[-1:] == " ":
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    return text


def _split(block: str, first_line: int, delimiter: str, width: int) -> Batch:
    if delimiter == " ":
        block = _single_spaced(block)
    is_irregular = (
        block.startswith(COMMENT)
        or (COMMENT in block and f"\n{COMMENT}" in block)
        or ('"' in block and f'{delimiter} "' in block)
    )
    arguments = block, first_line, delimiter, width
    batch = None if is_irregular or len(block) < SMALL_CHARS else _split_regular(*arguments)
    return batch or _split_irregular(*arguments)


def _split_regular(block: str, first_line: int, delimiter: str, width: int) -> Batch | None:
    """The block's rows, if each takes one line and all have as many fields as the first."""
    data = block.encode(errors="backslashreplace")
    first_row = data[: max(data.find(b"\n"), 0)]
    spare = min(
        first_row.count(delimiter.encode()) + 1 - width,
        len(first_row) - len(first_row.rstrip(delimiter.encode())),
    )
    names = [str(number) for number in range(width + min(max(spare, 0), limits.MAX_COLUMNS))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table.columns]
    count = table.num_rows
    line_count = data.count(b"\n") + (not data.endswith(b"\n"))
    if count != line_count or any(extra.null_count < count for extra in columns[width:]):
        return None
    return Batch(dict(enumerate(columns[:width])), np.arange(first_line, first_line + count))


def _split_irregular(block: str, first_line: int, delimiter: str, width: int) -> Batch:
    reader = csv.reader(io.StringIO(block), delimiter=delimiter, skipinitialspace=True)
    rows, lines, line = [], [], first_line
    for row in reader:
        next_line = first_line + reader.line_num
        if next_line - line > 1 and _swallows_rows(row, delimiter, width):
            raise InputError(f"line {line} opens a quote that is not closed in its row. Close or remove it.")
        if row and not (row[0].startswith(COMMENT) and len(row) < width):
            rows.append(row)
            lines.append(line)
        line = next_line
    batch = text_batch(rows, lines, width)
    if rows and len(rows[-1]) < width and not block.endswith("\n") and batch.malformed is not None:
        batch.malformed[-1] = True  # the file was cut short, perhaps within a number
    return batch


def _swallows_rows(row: list[str], delimiter: str, width: int) -> bool:
    """Whether a cell with line breaks holds what look like further rows."""
    inner = [line for cell in row for line in cell.split("\n")[1:]]
    return len(inner) >= MAX_CELL_LINES or any(
        line.count(delimiter) >= max(width - 1, 2) and re.search(r"\d[.,]\d", line) for line in inner
    )
