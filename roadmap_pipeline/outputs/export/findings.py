"""The findings as a file: for a GIS, for JOSM or for MapRoulette."""

from pathlib import Path

from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.writing import GIS_WRITERS
from roadmap_pipeline.outputs.formats import ENDINGS, Format, check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

TASKS_ENDING = ".geojsonl"


def check_findings_output(path: str | Path, *, local: bool = False, guard: Guard = Guard()) -> Format:
    """The format of a file of findings, if one can be written at `path`. Tasks count as GeoJSON."""
    name, formats = Path(path).name.lower(), (*GIS_WRITERS, "osm", "josm")
    if name.endswith(TASKS_ENDING):
        return check_output(path, "geojson", local=local, guard=guard)
    if not any(name.endswith(endings) for format, endings in ENDINGS.items() if format in formats):
        raise OutputError(
            f"{path}: findings are written as .gpkg, .geojson or .parquet, as .osm for JOSM, or as "
            f"{TASKS_ENDING} for MapRoulette. End the name so."
        )
    return check_output(path, local=local, guard=guard)


def export_findings(
    tables: Tables,
    path: str | Path,
    settings: ExportSettings = ExportSettings(),
    guard: Guard = Guard(),
    reference: Path | None = None,
) -> Path:
    """Write the table `changes`. Edits for JOSM are joined to the objects in the file `reference`."""
    path = Path(path)
    format = check_findings_output(path, local=tables["changes"].crs is None, guard=guard)
    public = publishable(tables, settings)
    with guard.write(path) as draft:
        if path.name.lower().endswith(TASKS_ENDING):
            from roadmap_pipeline.outputs.export.tasks import write_tasks

            write_tasks(public, draft)
        elif format in GIS_WRITERS:
            GIS_WRITERS[format]({"findings": public["changes"]}, draft)
        else:
            from roadmap_pipeline.outputs.export.edits import write_edits

            write_edits(public, draft, reference)
    return path
