"""Matched traces as a file."""

from functools import partial
from pathlib import Path

from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.gis import write_geopackage
from roadmap_pipeline.outputs.export.writing import GIS_WRITERS
from roadmap_pipeline.outputs.formats import ENDINGS, Format, check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.settings import Tables


def check_matches_output(path: str | Path, *, local: bool, guard: Guard) -> Format:
    """The format of a file of matches, if one can be written at `path`."""
    if not Path(path).name.lower().endswith(tuple(end for format in GIS_WRITERS for end in ENDINGS[format])):
        raise OutputError(f"{path}: end the name in .gpkg or, for the routes alone, in .geojson or .parquet.")
    return check_output(path, local=local, guard=guard)


def export_matches(layers: Tables, path: str | Path, guard: Guard) -> Path:
    format = check_matches_output(path, local=layers["routes"].crs is None, guard=guard)
    with guard.write(Path(path)) as draft:
        (partial(write_geopackage, use_arrow=True) if format == "gpkg" else GIS_WRITERS[format])(
            layers, draft
        )
    return Path(path)
