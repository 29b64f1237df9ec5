"""Data frames to Arrow tables for DuckDB and back, with the same types as they had."""

import glob
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from roadmap_pipeline.settings import Tables
from roadmap_pipeline.store.database import identifier, literal, reading, write_database

if TYPE_CHECKING:
    import duckdb
    import pandas as pd
    import pyarrow as pa

READ_ROWS = 250_000
"""A column with nulls passes through Python objects, at some 50 bytes a value."""


class TableInfo(BaseModel, frozen=True):
    """What is known of a stored table without opening it."""

    rows: int
    columns: Mapping[str, str]
    """The pandas type of each column; DuckDB alone cannot tell `Int64` from `int64`."""
    crs: str | None = None
    parts: tuple[str, ...] = ()
    """Release 0.1.0 kept the float columns of a large table in these files, and the rest in the stage's."""

    @classmethod
    def of(cls, frame: "pd.DataFrame") -> "TableInfo":
        columns = {name: str(dtype) for name, dtype in frame.dtypes.items()}
        crs = frame.crs if "geometry" in columns.values() else None
        return cls(rows=len(frame), columns=columns, crs=crs and crs.to_string())

    @property
    def geometry(self) -> str | None:
        """The name of the geometry column."""
        return next((name for name, dtype in self.columns.items() if dtype == "geometry"), None)


def select_table(table: str, info: TableInfo, parts_folder: Path) -> str:
    """The query for a whole stored table, in its order. `table` is its quoted name in the stage's file."""
    if not info.parts:
        return f"FROM {table}"
    files = ", ".join(literal(glob.escape(str(parts_folder / name))) for name in info.parts)
    return f"""
        SELECT {", ".join(map(identifier, info.columns))}
        FROM {table} AS own
        JOIN (SELECT *, file_index AS _part, rowid AS _row FROM read_duckdb([{files}])) USING (_part, _row)
        ORDER BY own.rowid"""


def to_arrow(frame: "pd.DataFrame") -> Iterator["pa.Table"]:
    """One or more batches, so that a table that is mapped from disk is never in memory whole."""
    from roadmap_pipeline.compute.batches import batches_of

    return map(_to_arrow, batches_of(frame) if len(frame) else [frame])


def _to_arrow(frame: "pd.DataFrame") -> "pa.Table":
    import pyarrow as pa

    if any(str(dtype) == "geometry" for dtype in frame.dtypes):
        table = pa.table(frame.to_arrow(index=False))
    else:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    # A column with no values has no type, and DuckDB's older storage formats need one.
    fields = [
        field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in table.schema
    ]
    return table.cast(pa.schema(fields))


def to_frame(relation: "duckdb.DuckDBPyRelation", info: TableInfo) -> "pd.DataFrame":
    """A large table of numbers is read in batches, into columns that are mapped from disk."""
    from roadmap_pipeline.compute import batches

    types = {name: dtype for name, dtype in info.columns.items() if name != info.geometry}

    def convert(rows: "pa.Table | pa.RecordBatch") -> "pd.DataFrame":
        return rows.to_pandas(integer_object_nulls=True).astype(types)

    if info.rows > batches.BATCH_ROWS and batches.can_be_mapped(info.columns.values()):
        return batches.concat_batches(map(convert, relation.to_arrow_reader(READ_ROWS)))
    frame = convert(relation.to_arrow_table())
    if info.geometry is None:
        return frame
    import geopandas as gpd

    frame[info.geometry] = gpd.GeoSeries.from_wkb(frame[info.geometry], crs=info.crs)
    return gpd.GeoDataFrame(frame, geometry=info.geometry)


def write_frames(path: Path, tables: Tables, **notes: str) -> None:
    """A file of whole tables, and a row of `contents` with their types and any notes."""
    import pyarrow as pa

    infos = {name: TableInfo.of(frame).model_dump() for name, frame in tables.items()}
    contents = pa.Table.from_pylist([notes | {"tables": json.dumps(infos)}])
    write_database(path, {name: to_arrow(frame) for name, frame in tables.items()} | {"contents": [contents]})


def read_frames(path: Path) -> Tables:
    with reading(path) as connection:
        infos = json.loads(connection.execute("SELECT tables FROM contents").fetchall()[0][0])
        return {
            name: to_frame(connection.sql(f"FROM {identifier(name)}"), TableInfo(**info))
            for name, info in infos.items()
        }
