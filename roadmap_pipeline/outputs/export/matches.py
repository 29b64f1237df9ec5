"""Matched traces as a file, and an inferred map in the form that the matcher reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd

from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.gis import write_geopackage
from roadmap_pipeline.outputs.export.writing import GIS_WRITERS
from roadmap_pipeline.outputs.formats import ENDINGS, Format, check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MATCHED_COLUMNS = ("edge_id", "oneway", "oneway_sure", "name", "highway", "maxspeed", "geometry")


@contextmanager
def map_to_match(tables: Tables) -> Iterator[gpd.GeoDataFrame | Path]:
    """The edges or, on an OpenStreetMap base, their export, which has its ids, tags and restrictions."""
    if "base_file" not in tables:
        yield tables["inferred_map"].filter(MATCHED_COLUMNS)
        return
    from roadmap_pipeline.outputs.export.osm import write_pbf

    with TemporaryDirectory() as folder:
        write_pbf(tables, path := Path(folder) / "map.osm.pbf", ExportSettings(open_unsure_oneways=True))
        yield path


def check_matches_output(path: str | Path, *, local: bool, guard: Guard) -> Format:
    """The format of a file of matches, if one can be written at `path`."""
    if not Path(path).name.lower().endswith(tuple(end for format in GIS_WRITERS for end in ENDINGS[format])):
        raise OutputError(f"{path}: end the name in .gpkg or, for the routes alone, in .geojson or .parquet.")
    return check_output(path, local=local, guard=guard)


def export_matches(layers: Tables, path: str | Path, guard: Guard) -> Path:
    format = check_matches_output(path, local=layers["routes"].crs is None, guard=guard)
    with guard.write(Path(path)) as draft:
        if format == "gpkg":
            write_geopackage(layers, draft, use_arrow=True)
        else:
            GIS_WRITERS[format](layers, draft)
    return Path(path)
