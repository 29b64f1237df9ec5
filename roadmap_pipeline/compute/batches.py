"""Tables of any size, worked on in batches so that memory is set by the batch.

A large table is an ordinary data frame whose columns are memory-mapped from temporary files. Any code can
read it. Reading it through this module also frees each batch's pages.
"""

import mmap
import pickle
import re
import tempfile
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.grouping import group_by_size
from roadmap_pipeline.compute.kernels import thread_count
from roadmap_pipeline.compute.runs import run_bounds

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_ROWS = 2_000_000
"""The rows that are worked on at once: about 150 MB of fixes, and several times that in passing."""
MAX_BATCHES_AT_ONCE = 4
"""So that memory does not grow with the number of cores."""
BUCKET_BYTES_PER_ROW = 50
"""Buckets stay in memory until they hold about a batch."""
BLOCK_ROWS = 1_000
"""A sample keeps this many rows together, so that it has steps as well as fixes."""

_mappings: "weakref.WeakSet[mmap.mmap]" = weakref.WeakSet()


def release_pages() -> None:
    """Drop the memory-mapped tables' pages from memory. They are read from disk again when next used."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapping in list(_mappings):
            mapping.madvise(mmap.MADV_DONTNEED)


def batches_of(
    table: pd.DataFrame, key_column: str | None = None, rows: int | None = None
) -> Iterator[pd.DataFrame]:
    """Consecutive slices, indexed by row number. Equal values of the sorted `key_column` stay together."""
    low, size = 0, min(rows or BATCH_ROWS, BATCH_ROWS)
    while low < len(table):
        high = min(low + size, len(table))
        if key_column:
            key = table[key_column].to_numpy()
            high = int(np.searchsorted(key, key[high - 1], side="right"))
        yield table.iloc[low:high].set_axis(pd.RangeIndex(low, high))
        release_pages()
        low = high


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with a few batches worked on at once. Items are consumed lazily, in this thread."""
    threads = min(thread_count(), MAX_BATCHES_AT_ONCE)
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def rows_of(table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """A copy of some rows of a table of numbers, numbered from 0."""
    columns = {}
    for name, column in table.items():
        columns[name] = column.to_numpy()[rows]
        release_pages()
    return pd.DataFrame(columns, copy=False)


def sample_rows(count: int) -> np.ndarray:
    """All of `count` rows, or a batch of them in evenly spread blocks."""
    stride = max(-(-count // BATCH_ROWS), 1) * BLOCK_ROWS
    rows = (np.arange(0, count, stride)[:, None] + np.arange(BLOCK_ROWS)).ravel()
    return rows[rows < count]


def can_be_mapped(dtypes: Iterable[Any]) -> bool:
    """Whether columns of these types can be mapped from disk. Text and geometry cannot."""
    return all(re.fullmatch(r"bool|(u?int|float)\d+|Int64", str(dtype)) for dtype in dtypes)


class TableBuilder:
    """Concatenates batches with equal columns: in memory up to a batch of rows, and past that on disk."""

    def __init__(self) -> None:
        self.rows = 0
        self._waiting: list[pd.DataFrame] = []
        self._types: dict[Any, Any] = {}
        self._files: dict[Any, IO[bytes]] = defaultdict(tempfile.TemporaryFile)
        self._finalizer = weakref.finalize(self, _close, self._files)

    def add(self, batch: pd.DataFrame) -> None:
        """The first batch sets the types."""
        if not self.rows:
            self._waiting, self._types = [], dict(batch.dtypes)
        elif batch.empty:
            return
        self._waiting.append(batch)
        self.rows += len(batch)
        if self.rows > BATCH_ROWS and can_be_mapped(self._types.values()):
            while self._waiting:
                self._write(self._waiting.pop(0))

    def table(self) -> pd.DataFrame:
        if self._waiting:
            return pd.concat(self._waiting, ignore_index=True)
        columns: dict[Any, Any] = {}
        for name, dtype in self._types.items():
            if dtype == "Int64":
                columns[name] = pd.arrays.IntegerArray(self._map(name, np.int64), self._map((name,), bool))
            else:
                columns[name] = self._map(name, dtype)
        self._finalizer()
        return pd.DataFrame(columns, copy=False)

    def _write(self, batch: pd.DataFrame) -> None:
        for name, dtype in self._types.items():
            if dtype == "Int64":
                self._files[name,].write(batch[name].isna().to_numpy().data)
                values = batch[name].to_numpy(np.int64, na_value=0)
            else:
                values = batch[name].to_numpy(dtype)
            self._files[name].write(np.ascontiguousarray(values).data)

    def _map(self, name: Any, dtype: Any) -> np.ndarray:
        self._files[name].flush()
        mapping = mmap.mmap(self._files[name].fileno(), 0)
        _mappings.add(mapping)
        return np.frombuffer(mapping, dtype)


def _close(files: dict[Any, IO[bytes]]) -> None:
    for file in files.values():
        file.close()


def concat_batches(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One or more batches as one table, numbered from 0."""
    builder = TableBuilder()
    for batch in batches:
        builder.add(batch)
    return builder.table()


class Buckets(ExitStack):
    """Rows partitioned by a number, in a temporary file that spills to disk."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[int, int] = defaultdict(int)
        self._places: dict[int, list[int]] = defaultdict(list)
        self._file = self.enter_context(tempfile.SpooledTemporaryFile(BATCH_ROWS * BUCKET_BYTES_PER_ROW))  # noqa: SIM115

    def put(self, bucket: int, table: pd.DataFrame) -> None:
        self.rows[bucket] += len(table)
        self._places[bucket].append(self._file.seek(0, 2))
        pickle.dump(table, self._file, pickle.HIGHEST_PROTOCOL)

    def scatter(self, bucket: np.ndarray, table: pd.DataFrame) -> None:
        """Append each row to the bucket given for it. Rows keep their order."""
        order = np.argsort(bucket, kind="stable")
        table = table.take(order)
        for low, high in pairwise(run_bounds(bucket[order])):
            self.put(int(bucket[order[low]]), table.iloc[low:high].reset_index(drop=True))

    def take(self, *buckets: int) -> pd.DataFrame:
        """The rows of these buckets, one bucket after another."""
        tables = []
        for place in chain.from_iterable(self._places[bucket] for bucket in buckets):
            self._file.seek(place)
            tables.append(pickle.load(self._file))
        return pd.concat(tables, ignore_index=True)

    def batches(self) -> Iterator[list[int]]:
        """The buckets in order, in groups that hold a batch of rows at most, or else one bucket."""
        return group_by_size(sorted(self.rows.items()), BATCH_ROWS)
