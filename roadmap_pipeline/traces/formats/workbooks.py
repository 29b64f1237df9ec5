"""Excel workbooks."""

import lzma
import re
import zipfile
from datetime import timedelta
from itertools import islice
from typing import Any

import python_calamine

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.archives import UNPACKING_ERRORS, Member, check_expansion
from roadmap_pipeline.traces.columns.names import candidates
from roadmap_pipeline.traces.formats.headers import HEAD_ROWS, Header, header_by_shape, named_header
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table, table_of, text_batch

LAYOUT = "Excel"


def read_table(member: Member, settings: ParseSettings) -> Table:
    """The rows of the sheet that has positions, or of all such sheets if their columns are the same."""
    try:
        _check_size(member)
        member.stream.seek(0)
        with python_calamine.CalamineWorkbook.from_filelike(member.stream) as book:
            if settings.layer is not None and settings.layer not in book.sheet_names:
                raise InputError(
                    f'it has no sheet "{settings.layer}", but {", ".join(book.sheet_names)}. Check --layer.',
                    settings=["layer"],
                )
            names = [settings.layer] if settings.layer else book.sheet_names
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except (python_calamine.CalamineError, lzma.LZMAError, *UNPACKING_ERRORS) as error:
        raise InputError(f"the workbook is damaged ({error}). Save it again.") from error
    if not any(sheets.values()):
        return table_of(LAYOUT, {}, [])
    headers = _headers(sheets, settings)
    rows: list[list[str]] = []
    lines: list[int] = []
    for name, header in headers.items():
        rows += [list(map(_text, row)) for row in islice(sheets[name], header.first_row, None)]
        lines += range(header.first_row + 1, len(sheets[name]) + 1)
    header = next(iter(headers.values()))
    width = len(header.names)
    notes = {"layer": ", ".join(headers), "header_line": header.first_row}
    return Table(LAYOUT, header.names, text_batch([row[:width] for row in rows], lines, width), notes=notes)


def _headers(sheets: dict[str, list[list[Any]]], settings: ParseSettings) -> dict[str, Header]:
    heads = {name: [list(map(_text, row)) for row in rows[:HEAD_ROWS]] for name, rows in sheets.items()}
    headers = {name: header for name, head in heads.items() if (header := named_header(head, settings))}
    headers = headers or {name: header for name, head in heads.items() if (header := header_by_shape(head))}
    if not headers:
        raise InputError(
            "no sheet has a table of positions. Pass --layer, --x-column and --y-column.",
            settings=["layer", "x_column", "y_column"],
        )
    columns = {tuple(header.names) for header in headers.values()}
    # Sheets continue one another only if their rows say which vehicle they are of.
    have_ids = all(candidates(names, "vehicle") or candidates(names, "trace") for names in columns)
    if len(headers) > 1 and not (len(columns) == 1 and have_ids):
        raise InputError(
            f"the sheets {', '.join(headers)} all have positions. Pass --layer to choose one.",
            settings=["layer"],
        )
    return headers


def _text(cell: Any) -> str:
    """A cell as a CSV would have it, with every digit, and dates in ISO form."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell.total_seconds() if isinstance(cell, timedelta) else cell)


def _check_size(member: Member) -> None:
    """Refuse a workbook that expands too far, or in which a stray cell makes a sheet a vast rectangle."""
    size = member.stream.seek(0, 2)
    with zipfile.ZipFile(member.stream) as archive:
        check_expansion(sum(entry.file_size for entry in archive.infolist()), size)
        for name in archive.namelist():
            letters, last_row = set(), 0
            with archive.open(name) as part:
                while name.endswith(".xml") and (block := part.read(limits.MB) + part.readline(64)):
                    if b"<!ENTITY" in block:
                        raise InputError("it declares XML entities, which are never expanded. Save it again.")
                    letters |= set(re.findall(rb' r="([A-Z]{1,7})\d+"[^>/]*>', block))
                    last_row = max([last_row, *map(int, re.findall(rb'row r="(\d{1,10})"[^>/]*>', block))])
            widths = (
                sum((letter - 64) * 26**power for power, letter in enumerate(each[::-1])) for each in letters
            )
            if max(widths, default=0) * last_row > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet spans more than {limits.MAX_SHEET_CELLS:,} cells, the limit. "
                    "Delete stray cells far from the table, or save it as CSV."
                )
