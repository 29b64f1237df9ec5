"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry.projection import WGS84
from roadmap_pipeline.traces.archives import Member, check_expansion
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import SAMPLE_ROWS, Batch, Table, plain_column

BATCH_ROWS = 250_000
MIN_ROW_BYTES = 16
"""What a row takes once read, at the least: its two coordinates."""

ERRORS = (pa.ArrowException, OSError, UnicodeError)


def read_table(member: Member, settings: ParseSettings) -> Table:
    """The file's columns, with those of a struct under names such as `position.latitude`."""
    try:
        file = pyarrow.parquet.ParquetFile(member.stream)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        expanded = sum(max(group.total_byte_size, group.num_rows * MIN_ROW_BYTES) for group in groups)
        check_expansion(expanded, member.stream.seek(0, 2))
        schema = file.schema_arrow
        names = schema.empty_table().flatten().column_names
    except ERRORS as error:
        raise _damaged(error) from error
    owners = [
        field.name for field in schema for _ in (field.type if pa.types.is_struct(field.type) else [field])
    ]

    def read(columns: Sequence[int], size: int = BATCH_ROWS) -> Iterator[Batch]:
        line, fields = 1, list(dict.fromkeys(owners[number] for number in columns))
        try:
            for records in file.iter_batches(size, columns=fields):
                records.validate(full=True)
                flat = pa.Table.from_batches([records]).flatten()
                arrays = {n: plain_column(flat[flat.column_names.index(names[n])]) for n in columns}
                yield Batch(arrays, np.arange(line, line + len(flat)))
                line += len(flat)
        except (*ERRORS, ValueError) as error:
            raise _damaged(error) from error

    first = next(read(range(len(names)), 4 * SAMPLE_ROWS), Batch({}, np.empty(0, np.int64)))
    facts = geometry_facts(schema.metadata or {}, names)
    is_whole = len(first.line) in (0, file.metadata.num_rows)
    layout = "GeoParquet" if facts else "Parquet"
    return Table(layout, names, first, None if is_whole else read, facts if len(first.line) else {})


def geometry_facts(metadata: dict[bytes, bytes], names: list[str]) -> dict[str, Any]:
    """The geometry column and CRS that GeoParquet metadata states."""
    if b"geo" not in metadata:
        return {}
    try:
        geo = json.loads(metadata[b"geo"])
        name = str(geo["primary_column"])
        crs = geo["columns"][name].get("crs", WGS84)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(error) from error
    is_struct = f"{name}.x" in names
    facts = {"x_column": f"{name}.x", "y_column": f"{name}.y"} if is_struct else {"geometry_column": name}
    return facts | ({"crs": crs if isinstance(crs, str) else json.dumps(crs)} if crs else {})


def _damaged(error: Exception) -> InputError:
    return InputError(
        f"the Parquet file is damaged or cut short ({str(error).strip()[:200]}). Export it again."
    )
