"""GeoPackage, GeoParquet and GeoJSON: tables with geometry."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from roadmap_pipeline.compute.atomic import written_in_scratch
from roadmap_pipeline.compute.authorship import BLANK_SEAL

DEGREE_DECIMALS = 7
"""About a centimetre, and the precision of OpenStreetMap."""

GEOMETRY_TYPES = {
    "edges": "LineString",
    "nodes": "Point",
    "areas": "Polygon",
    "findings": "LineString",
    "routes": "LineString",
}
"""Declared, since an empty layer has no geometry to tell its type by."""


def write_geopackage(layers: Mapping[str, pd.DataFrame], path: Path, *, use_arrow: bool = False) -> None:
    """Write every layer. As version 1.2, since older GDAL, and QGIS on it, warn of 1.4.

    Arrow is several times faster on long tables, but needs a type for every column.
    """
    with written_in_scratch(path, "layers.gpkg") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # plain metres have none
        try:
            for name, table in layers.items():
                declared = None if len(table) else GEOMETRY_TYPES.get(name)
                pyogrio.write_dataframe(
                    table, scratch, name, geometry_type=declared, use_arrow=use_arrow, VERSION="1.2"
                )
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error)) from error


def write_geoparquet(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    """Write the first layer; the format holds one."""
    table = next(iter(layers.values())).copy(deep=False)
    table.attrs = {"generator": BLANK_SEAL}
    with path.open("wb") as file:
        table.to_parquet(file, index=False)


def write_geojson(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    """Write the first layer, in WGS 84; the format holds one."""
    name, table = next(iter(layers.items()))
    text = io.BytesIO()
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": DEGREE_DECIMALS, "DESCRIPTION": BLANK_SEAL}
    pyogrio.write_dataframe(table.to_crs(4326), text, name, driver="GeoJSON", layer_options=options)
    path.write_bytes(text.getbuffer())
