"""The two stages whose results are files. Each is stored as a table of names and one of contents."""

import hashlib
import tempfile
from pathlib import Path

import pandas as pd

from roadmap_pipeline.outputs.export.findings import export_findings
from roadmap_pipeline.outputs.export.lanes import write_lanes
from roadmap_pipeline.outputs.export.writing import export_formats
from roadmap_pipeline.outputs.layers import with_base_at
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Settings, Tables


def make_exports(
    tables: Tables, settings: ExportSettings, base_path: Path | None = None
) -> dict[str, pd.DataFrame]:
    """The map in each format, and the lane files unless privacy is on: they follow single vehicles."""
    with tempfile.TemporaryDirectory() as folder:
        export_formats(with_base_at(tables, base_path), Path(folder), settings)
        if len(tables["lane_tables"]) and settings.min_vehicles is None:
            write_lanes(tables, Path(folder) / "lanes")
        return _as_tables("exports", Path(folder))


def make_report(
    tables: Tables, _settings: Settings, export_settings: ExportSettings, lineage: pd.DataFrame, title: str
) -> dict[str, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        write_report(tables, Path(folder) / "report.html", export_settings, lineage, title=title)
        if len(tables["changes"]):
            export_findings(tables, Path(folder) / "findings.gpkg", export_settings)
        return _as_tables("report", Path(folder))


def _as_tables(stage: str, folder: Path) -> dict[str, pd.DataFrame]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    contents = [path.read_bytes() for path in paths]
    files = pd.DataFrame({"file": [path.relative_to(folder).as_posix() for path in paths]})
    digests = [hashlib.sha256(content).hexdigest() for content in contents]
    return {
        stage: files.assign(size_bytes=list(map(len, contents)), sha256=digests),
        f"{stage}_contents": files.assign(content=contents),
    }
