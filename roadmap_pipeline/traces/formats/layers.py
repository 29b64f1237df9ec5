"""GeoPackage and Shapefile, through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table, plain_column

GDAL_ERRORS = (DataSourceError, DataLayerError, pa.ArrowException, OSError, ValueError)


@contextmanager
def opened(member: Member) -> Iterator[tuple[str, Path]]:
    """The member's format and a path at which GDAL can read it; GDAL's errors become input errors."""
    layout, ending = ("GeoPackage", ".gpkg") if member.head.startswith(b"SQLite") else ("Shapefile", ".shp")
    try:
        with member.on_disk(ending) as path, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks on the file's conformance
            yield layout, path
    except GDAL_ERRORS as error:
        remedy = "Keep its .shx, .dbf and .prj files beside it" if ending == ".shp" else "Export it again"
        raise InputError(f"the {layout} is damaged or incomplete ({str(error)[:200]}). {remedy}.") from error


def read_table(member: Member, settings: ParseSettings) -> Table:
    """The features of the one layer of points or lines."""
    with opened(member) as (layout, path):
        layer = encoding = None
        if layout == "GeoPackage":
            layer = _choose_layer(dict(pyogrio.list_layers(path).tolist()), settings.layer)
        else:
            encoding = _shapefile_encoding(path, settings)
        # As timestamps, GDAL would give times that state no zone as UTC.
        about, features = pyogrio.read_arrow(path, layer=layer, encoding=encoding, datetime_as_string=True)
        features.validate(full=True)
    columns = dict(enumerate(map(plain_column, features.columns)))
    facts = {"geometry_column": about["geometry_name"] or "wkb_geometry"} if about["geometry_type"] else {}
    facts |= {"crs": about["crs"]} if about["crs"] and "undefined" not in about["crs"][:60].lower() else {}
    batch = Batch(columns, np.arange(1, len(features) + 1))
    notes = {name: value for name, value in (("layer", layer), ("encoding", encoding)) if value}
    return Table(layout, features.column_names, batch, None, facts, notes)


def _shapefile_encoding(path: Path, settings: ParseSettings) -> str | None:
    """None if the file states its encoding, in which case GDAL recodes it to UTF-8 by itself."""
    return settings.encoding or (None if pyogrio.read_info(path)["encoding"] == "UTF-8" else "cp1252")


def _choose_layer(kinds: dict[str, str | None], wanted: str | None) -> str:
    if wanted is not None and wanted in kinds:
        return wanted
    fitting = [name for name, kind in kinds.items() if kind and "Polygon" not in kind] or list(kinds)
    if wanted is not None or len(fitting) != 1:
        raise InputError(
            f"its layers are {', '.join(kinds) or 'none'}. Pass --layer with the one that has the traces.",
            settings=["layer"],
        )
    return fitting[0]
