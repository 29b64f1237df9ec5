"""The table that every format's reader returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

SAMPLE_ROWS = 5_000
"""Column roles are detected from this many rows."""

X, Y, Z, TIME, POLYLINE = "(x)", "(y)", "(z)", "(time)", "(polyline)"
"""The columns made from a geometry. Each polyline, such as a LineString or GPX segment, is one trace."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table."""

    columns: Mapping[int, pa.Array]
    line: np.ndarray
    """Each row's line in a text file, or else its row or feature number, from 1."""
    malformed: np.ndarray | None = None
    """True in rows that could not be split into their fields."""

    def take(self, rows: np.ndarray) -> "Batch":
        columns = {number: column.take(rows) for number, column in self.columns.items()}
        return Batch(columns, self.line[rows], None if self.malformed is None else self.malformed[rows])


@dataclass(frozen=True)
class Table:
    """A file's rows and column names, with whatever its format or layout says about them."""

    layout: str
    names: Sequence[str]
    first: Batch
    """The first rows, in every column."""
    read: Callable[[Sequence[int]], Iterator[Batch]] | None = None
    """Reads all rows from the start, in at least the given columns; None if `first` has them all."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Values of `Schema` fields that the format fixes. They are not guessed, and no option replaces them."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What was detected in order to split the rows, such as the delimiter."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Values of `Schema` fields that are usual for the layout, and that an option may replace."""

    @property
    def has_geometry(self) -> bool:
        """Whether the format itself gives each row a geometry, beside its attributes."""
        return "geometry_column" in self.facts or self.facts.get("x_column") == X

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return self.read(columns) if self.read else iter([self.first])

    def sample(self, column: int) -> pa.Array:
        """The first values of a column, without its empty cells."""
        values = self.first.columns[column]
        return (values.drop_null() if values.null_count else values)[:SAMPLE_ROWS]


def table_of(
    layout: str, columns: Mapping[str, Any], line: Sequence[int] | np.ndarray, **known: Any
) -> Table:
    """A table of columns that are already in memory: lists of text, or arrays."""
    arrays = [
        pa.array(values, pa.string() if isinstance(values, list) else None) for values in columns.values()
    ]
    return Table(layout, list(columns), Batch(dict(enumerate(arrays)), np.asarray(line, np.int64)), **known)


def text_batch(rows: Sequence[Sequence[str]], line: Sequence[int], width: int) -> Batch:
    """Rows of text as a batch. Short rows are padded; a row with values past `width` is malformed."""
    malformed = np.array([len(row) > width and any(map(str.strip, row[width:])) for row in rows], bool)
    columns = {
        number: pa.array([row[number] or None if number < len(row) else None for row in rows], pa.string())
        for number in range(width)
    }
    return Batch(columns, np.asarray(line, np.int64), malformed)


def plain_column(column: pa.ChunkedArray) -> pa.Array:
    """One contiguous array, with dictionary, extension, large and view types cast to the basic ones."""
    array = column.combine_chunks()
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_large_string(array.type) or pa.types.is_string_view(array.type):
        return array.cast(pa.string())
    if pa.types.is_large_binary(array.type) or pa.types.is_binary_view(array.type):
        return array.cast(pa.binary())
    return array
