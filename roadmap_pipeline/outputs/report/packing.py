"""A layer's features as compressed text in the page, which data.js unpacks."""

import base64
import gzip
import json
from collections.abc import Callable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.projection import WGS84, transform

MAX_FEATURES = 100_000
MAX_VERTICES = 800_000
"""What a layer may hold for the map to open in seconds and pan smoothly on a laptop."""

UNITS_PER_DEGREE = 10_000_000
METRES_PER_DEGREE = 111_319.49
"""At the equator, where a map in plain metres is drawn so that the scale bar holds."""


def pack(features: gpd.GeoDataFrame, edges: gpd.GeoDataFrame, megabytes: float) -> tuple[str, int]:
    """As many of the first features as fit, and their number. They are in the CRS of the map's `edges`."""
    to_degrees = _to_degrees(edges)
    vertices = np.cumsum(shapely.get_num_coordinates(features.geometry.to_numpy()[:MAX_FEATURES]))
    count, budget = int(np.searchsorted(vertices, MAX_VERTICES, side="right")), megabytes * 1e6
    while len(data := _encoded(features.iloc[:count], to_degrees)) > budget:
        count = int(0.95 * count * budget / len(data))
    return data, count


def _to_degrees(edges: gpd.GeoDataFrame) -> Callable[[np.ndarray], np.ndarray]:
    if edges.crs is not None:
        return lambda xy: np.column_stack(transform(xy[:, 0], xy[:, 1], edges.crs.to_wkt(), WGS84))
    origin = edges.total_bounds[:2] if len(edges) else np.zeros(2)
    return lambda xy: (xy - origin) / METRES_PER_DEGREE


def _encoded(features: gpd.GeoDataFrame, to_degrees: Callable[[np.ndarray], np.ndarray]) -> str:
    """`steps` are the differences between successive vertices, and `sizes` the vertices of each feature."""
    shapes = features.geometry.to_numpy()
    shapes = np.where(shapely.get_dimensions(shapes) == 2, shapely.get_exterior_ring(shapes), shapes)
    units = np.round(to_degrees(shapely.get_coordinates(shapes)) * UNITS_PER_DEGREE).astype(np.int64)
    evidence = pd.DataFrame(features.drop(columns="geometry"))
    content = {
        "steps": np.diff(units, axis=0, prepend=0).ravel().tolist(),
        "sizes": shapely.get_num_coordinates(shapes).tolist(),
        "columns": {
            name: json.loads(_as_shown(evidence[name]).to_json(orient="values", double_precision=2))
            for name in evidence
        },
    }
    text = json.dumps(content, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _as_shown(column: pd.Series) -> pd.Series:
    """Times as text: the day alone by default, and to the second where the privacy settings allow."""
    if not pd.api.types.is_datetime64_any_dtype(column):
        return column
    by_day = column.equals(column.dt.floor("D"))
    text = np.datetime_as_string(column.to_numpy("datetime64[ms]"), unit="D" if by_day else "s")
    return (pd.Series(text, column.index).str.replace("T", " ") + " UTC").where(column.notna())
