"""GeoPackage, GeoParquet and GeoJSON: tables with geometry, written and read back."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

DEGREE_DECIMALS = 7
"""About a centimetre, and the precision of OpenStreetMap."""

GEOMETRY_TYPES = {"edges": "LineString", "nodes": "Point", "areas": "Polygon"}
"""Declared, since an empty layer has no geometry to tell its type by."""


def write_geopackage(layers: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write every layer. Version 1.2 is the newest that all QGIS and ArcGIS in use open without a warning."""
    for name, table in layers.items():
        declared = None if len(table) else GEOMETRY_TYPES.get(name)
        _write(table, path, "GPKG", layer=name, geometry_type=declared, dataset_options={"VERSION": "1.2"})


def write_geoparquet(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    """Write the first layer; the format holds one."""
    next(iter(layers.values())).to_parquet(path, index=False)


def write_geojson(layers: Mapping[str, gpd.GeoDataFrame], path: Path) -> None:
    """Write the first layer, in WGS 84; the format holds one."""
    name, table = next(iter(layers.items()))
    options = {"RFC7946": "YES", "COORDINATE_PRECISION": DEGREE_DECIMALS}
    _write(table.to_crs(4326), path, "GeoJSON", layer=name, layer_options=options)


def _write(table: pd.DataFrame, path: Path, driver: str, **options: object) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")  # plain metres have none
        warnings.filterwarnings("ignore", ".*extension")  # --format may overrule the ending
        try:
            pyogrio.write_dataframe(table, path, driver=driver, promote_to_multi=False, **options)
        except (DataLayerError, DataSourceError) as error:
            raise OSError(str(error)) from error
