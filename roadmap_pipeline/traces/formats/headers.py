"""Where a table starts among the first rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.columns.names import names_a_position, words_of
from roadmap_pipeline.traces.columns.numbers import NUMBER_LIKE
from roadmap_pipeline.traces.columns.shapes import WKT
from roadmap_pipeline.traces.settings import ParseSettings

HEAD_ROWS = 100
"""How far down a header is looked for, below titles and remarks."""

MEASURED = re.compile(r"[0-9][.,][0-9]{2}|\( ?-?[0-9]+ ")
"""A decimal number or a WKT position, which marks a row as data and not a header."""


class Header(NamedTuple):
    names: list[str]
    """Numbers from 1 where the table has no names."""
    first_row: int
    """The index of the row after the header."""
    is_named: bool = True


def named_header(rows: Sequence[Sequence[str]], settings: ParseSettings) -> Header | None:
    """The row that names the position's columns and is followed by data. A title may use those words too."""
    given = (settings.x_column, settings.geometry_column)
    wanted = {words_of(name) for name in given if name and not name.isdecimal()}
    found = None
    for number, row in enumerate(rows):
        cells = [cell.strip() for cell in row]
        if _is_header(cells, wanted):
            found = Header(_names(cells), number + 1)
        elif found and _is_data(cells, len(found.names)):
            return found
    return found if found and not any(map(any, rows[found.first_row :])) else None


def header_by_shape(rows: Sequence[Sequence[str]]) -> Header | None:
    """Find a table with no known names: it starts at the first row of the usual width with two numbers."""
    with_numbers = [number for number, row in enumerate(rows) if _may_have_position(row)]
    if not with_numbers:
        return None
    width = Counter(len(rows[number]) for number in with_numbers).most_common(1)[0][0]
    first = next(number for number in with_numbers if len(rows[number]) == width)
    above = next((row for row in reversed(rows[:first]) if any(row)), [])
    is_mostly_filled = sum(bool(cell.strip()) for cell in above) > max(1, width / 2)
    if is_mostly_filled and len(above) <= width + 1 and not _count_numbers(above):
        return Header(_names([cell.strip() for cell in above]), first)
    return Header(_names([str(number + 1) for number in range(width)]), first, is_named=False)


def _is_data(cells: list[str], width: int) -> bool:
    return 2 * len(cells) > width and sum(any(map(str.isdigit, cell)) for cell in cells) >= min(2, width - 1)


def _may_have_position(cells: Sequence[str]) -> bool:
    return _count_numbers(cells) >= 2 or any(re.match(WKT, cell) and MEASURED.search(cell) for cell in cells)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(NUMBER_LIKE.match(cell) is not None for cell in cells[: limits.MAX_COLUMNS])


def _is_header(cells: list[str], wanted: set[str]) -> bool:
    if any(map(MEASURED.search, cells)):
        return False
    names = tuple(cells[: limits.MAX_COLUMNS])
    return names_a_position(names) or not wanted.isdisjoint(map(words_of, names))


def _names(cells: list[str]) -> list[str]:
    while not cells[-1]:
        cells = cells[:-1]
    if len(cells) > limits.MAX_COLUMNS:
        raise InputError(
            f"it has more than {limits.MAX_COLUMNS:,} columns, the limit. Export a position a row."
        )
    return [cell or str(number + 1) for number, cell in enumerate(cells)]
