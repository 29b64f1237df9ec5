"""Tables in memory: a DataFrame, a GeoDataFrame, or anything that offers an Arrow stream."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from roadmap_pipeline.traces.formats.parquet import geometry_facts
from roadmap_pipeline.traces.table import Batch, Table, plain_column


def read_frame(frame: Any) -> Table:
    """The frame's rows, numbered from 1. The frame itself is not changed."""
    table = to_arrow(frame)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    batch = Batch(dict(enumerate(map(plain_column, table.columns))), np.arange(1, len(table) + 1))
    found = Table(type(frame).__name__, table.column_names, batch)
    if isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame:
        crs = {"crs": frame.crs.to_wkt()} if frame.crs else {}
        return replace(found, facts={"geometry_column": str(frame.active_geometry_name), **crs})
    return replace(found, facts=geometry_facts(table.schema.metadata or {}, table.column_names))


def as_frame(source: Any) -> Any:
    """An Arrow table with GeoArrow geometry as a GeoDataFrame; any other table as a DataFrame or in Arrow."""
    if isinstance(source, pd.DataFrame):
        return source
    table = pa.table(source)
    kinds = ((field.metadata or {}).get(b"ARROW:extension:name", b"") for field in table.schema)
    return (
        gpd.GeoDataFrame.from_arrow(table) if any(kind.startswith(b"geoarrow") for kind in kinds) else table
    )


def to_arrow(frame: pd.DataFrame | pa.Table) -> pa.Table:
    """The columns, and any index that holds data, as MovingPandas keeps its times. Geometry becomes WKB."""
    if isinstance(frame, pa.Table):
        return frame
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    columns = [(name, column) for name, column in frame.items()] + [
        (level.name or "time", level.to_series())
        for level in levels
        if (level.name or isinstance(level, pd.DatetimeIndex)) and (level.name or "time") not in frame
    ]
    return pa.table([_array(column) for _, column in columns], names=[str(name) for name, _ in columns])


def _array(column: pd.Series) -> pa.Array:
    if column.dtype.name in ("geometry", "object") and isinstance(
        next(iter(column.dropna()), None), shapely.Geometry
    ):
        shapes = column.to_numpy(object)
        return pa.array(shapely.to_wkb(np.where(shapely.is_geometry(shapes), shapes, None)), pa.binary())
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # values of several types, which are read as a CSV's would be
        return pa.array(column.astype("str"), from_pandas=True)
