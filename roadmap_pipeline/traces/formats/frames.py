"""Tables in memory: a DataFrame, a GeoDataFrame, or anything that offers an Arrow stream."""

import hashlib
import io
import json
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import shapely

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.traces.formats.parquet import geometry_facts
from roadmap_pipeline.traces.table import Batch, Table, plain_column


def read_frame(frame: Any) -> Table:
    """The frame's rows, numbered from 1. The frame itself is not changed."""
    table = to_arrow(frame)
    metadata = table.schema.metadata or {}
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    batch = Batch(dict(enumerate(map(plain_column, table.columns))), np.arange(1, len(table) + 1))
    facts = geometry_facts(metadata, table.column_names) if len(table) else {}
    return Table(type(frame).__name__, table.column_names, batch, facts=facts)


def save_frame(frame: Any, folder: Path) -> Path:
    """Write a frame as Parquet, for a dataset to keep. It is named by its content, so it replaces nothing."""
    content = io.BytesIO()
    pyarrow.parquet.write_table(to_arrow(frame), content)
    path = folder / f"traces-{hashlib.sha256(content.getbuffer()).hexdigest()[:16]}.parquet"
    with atomic_write(path) as draft:
        draft.write_bytes(content.getbuffer())
    return path


def to_arrow(frame: Any) -> pa.Table:
    """The columns, and any index that holds data, as MovingPandas keeps its times there.

    A geometry becomes WKB, and is described in GeoParquet's metadata.
    """
    if not isinstance(frame, pd.DataFrame):
        table = pa.table(frame)
        if not any(map(_is_geoarrow, table.schema)):
            return table
        frame = gpd.GeoDataFrame.from_arrow(table)
    columns = list(frame.items())
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name = level.name or ("time" if isinstance(level, pd.DatetimeIndex) else None)
        columns += [(name, level.to_series())] if name is not None and name not in frame else []
    table = pa.table([_array(column) for _, column in columns], names=[str(name) for name, _ in columns])
    if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name not in frame:
        return table
    name, crs = str(frame.active_geometry_name), frame.crs and frame.crs.to_json_dict()
    about = {"encoding": "WKB", "geometry_types": [], "crs": crs}
    geo = {"version": "1.0.0", "primary_column": name, "columns": {name: about}}
    return table.replace_schema_metadata({"geo": json.dumps(geo)})


def _is_geoarrow(field: pa.Field) -> bool:
    stated = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", stated).startswith("geoarrow")


def _array(column: pd.Series) -> pa.Array:
    first = next(iter(column.dropna()), None) if column.dtype.name in ("geometry", "object") else None
    if isinstance(first, shapely.Geometry):
        shapes = column.to_numpy(object)
        return pa.array(shapely.to_wkb(np.where(shapely.is_geometry(shapes), shapes, None)), pa.binary())
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # values of several types, which are read as a CSV's would be
        return pa.array(column.astype("str"), from_pandas=True)
