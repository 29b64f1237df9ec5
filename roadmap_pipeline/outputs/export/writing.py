"""The map as a file. Each format's libraries are loaded only when it is written."""

from collections.abc import Callable
from pathlib import Path

from roadmap_pipeline.outputs.export.gis import write_geojson, write_geopackage, write_geoparquet
from roadmap_pipeline.outputs.formats import ENDINGS, Format, check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.layers import map_layers
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

GIS_WRITERS: dict[Format, Callable[[Tables, Path], None]] = {
    "gpkg": write_geopackage,
    "parquet": write_geoparquet,
    "geojson": write_geojson,
}


def export_map(
    tables: Tables,
    path: str | Path,
    format: str | None = None,
    settings: ExportSettings = ExportSettings(),
    guard: Guard = Guard(),
) -> list[Path]:
    """Write the map in the format named, or the one that `path` ends in, and return the files written."""
    path = Path(path)
    chosen = check_output(path, format, local=tables["inferred_map"].crs is None, guard=guard)
    with guard.write(path) as draft:
        _write(tables, draft, chosen, settings)
        return [path.with_name(file.name) for file in sorted(draft.parent.iterdir())]


def export_formats(tables: Tables, folder: Path, settings: ExportSettings) -> list[Path]:
    """Write `map.<ending>` into `folder` in each of the settings' formats: all of them, or none."""
    paths = {format: folder / f"map{ENDINGS[format][0]}" for format in settings.formats}
    for format, path in paths.items():
        check_output(path, format, local=tables["inferred_map"].crs is None)
    with Guard().write(folder / "map") as draft:
        for format, path in paths.items():
            _write(tables, draft.with_name(path.name), format, settings)
        return [folder / file.name for file in sorted(draft.parent.iterdir())]


def _write(tables: Tables, path: Path, format: Format, settings: ExportSettings) -> None:
    if format == "png":
        from roadmap_pipeline.outputs.plots.stages import map_picture

        path.write_bytes(map_picture(tables, settings, zoom=2))
        return
    tables = publishable(tables, settings)
    if format in GIS_WRITERS:
        GIS_WRITERS[format](map_layers(tables), path)
    elif format == "graphml":
        from roadmap_pipeline.outputs.export.graphs import write_graphml

        write_graphml(tables, path, settings)
    elif format == "osrm":
        from roadmap_pipeline.outputs.export.osrm import write_osrm

        write_osrm(tables, path, settings)
    elif format == "sumo":
        from roadmap_pipeline.outputs.export.sumo import write_sumo

        write_sumo(tables, path, settings)
    else:
        from roadmap_pipeline.outputs.export.osm import write_josm, write_osm, write_pbf

        {"osm": write_osm, "pbf": write_pbf, "josm": write_josm}[format](tables, path, settings)
