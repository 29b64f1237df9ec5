"""Data frames to Arrow tables for DuckDB and back, with the same types as they had."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from roadmap_pipeline.settings import Tables
from roadmap_pipeline.store.database import identifier, reading, write_database

if TYPE_CHECKING:
    import duckdb
    import pandas as pd
    import pyarrow as pa


class TableInfo(BaseModel, frozen=True):
    """What is known of a stored table without opening it."""

    rows: int
    columns: Mapping[str, str]
    """The pandas type of each column; DuckDB alone cannot tell `Int64` from `int64`."""
    crs: str | None = None
    parts: tuple[str, ...] = ()
    """The files that hold its measurements, if it is large."""

    @classmethod
    def of(cls, frame: "pd.DataFrame") -> "TableInfo":
        columns = {name: str(dtype) for name, dtype in frame.dtypes.items()}
        crs = frame.crs if "geometry" in columns.values() else None
        return cls(rows=len(frame), columns=columns, crs=crs and crs.to_string())

    @property
    def geometry(self) -> str | None:
        """The name of the geometry column."""
        return next((name for name, dtype in self.columns.items() if dtype == "geometry"), None)


def to_arrow(frame: "pd.DataFrame") -> "pa.Table":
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
    types = {name: dtype for name, dtype in info.columns.items() if name != info.geometry}
    frame = relation.to_arrow_table().to_pandas(integer_object_nulls=True).astype(types)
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
    write_database(path, {name: to_arrow(frame) for name, frame in tables.items()} | {"contents": contents})


def read_frames(path: Path) -> Tables:
    with reading(path) as connection:
        infos = json.loads(connection.execute("SELECT tables FROM contents").fetchall()[0][0])
        return {
            name: to_frame(connection.sql(f"FROM {identifier(name)}"), TableInfo(**info))
            for name, info in infos.items()
        }
