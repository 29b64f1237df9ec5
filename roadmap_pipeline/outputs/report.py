"""The report: one HTML file that needs no network, with the map above and the run's account below."""

import base64
import hashlib
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jinja2
import pandas as pd

from roadmap_pipeline.outputs import colours, lane_plots, report_tables, score_plots
from roadmap_pipeline.outputs.aside import written_aside
from roadmap_pipeline.outputs.canvas import png_of
from roadmap_pipeline.outputs.plots import map_picture
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.report_layers import UNITS_PER_DEGREE, packed_layers
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

SINGLE_TRACE_LAYERS = {"traces", "clusters", "lane_changes"}


def write_report(
    tables: Tables,
    path: str | Path,
    settings: ExportSettings | None = None,
    lineage: pd.DataFrame | None = None,
    *,
    title: str = "",
) -> Path:
    """Write the report of the map and of whichever other stages `tables` holds.

    `lineage` has a row per stage; its column `settings` holds each stage's settings as JSON.
    """
    settings = settings or ExportSettings()
    private = settings.min_vehicles is not None
    public = publishable(tables, settings)
    layers = packed_layers(public)
    figures = score_plots.report_figures(public) | ({} if private else lane_plots.report_figures(tables))
    page = _template().render(
        title=title or "Road map",
        version=metadata.version("roadmap-pipeline"),
        settings=settings,
        has_traces=any(packed.layer.name in SINGLE_TRACE_LAYERS for packed in layers),
        on_earth=public["inferred_map"].crs is not None,
        layers=layers,
        config=_config(settings),
        picture=_data_url(map_picture(public)),
        headline=report_tables.headline(public),
        findings=report_tables.findings(public),
        accounting=report_tables.accounting(tables),
        scores=report_tables.scores(public),
        lanes=report_tables.lane_sections(public),
        plots={caption: _data_url(png_of(figure)) for caption, figure in figures.items()},
        stage_settings=report_tables.stage_settings(lineage, private=private),
        lineage=report_tables.lineage(lineage),
        **_assets(settings),
    )
    with written_aside(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")
    return Path(path)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["shown"] = report_tables.shown
    return environment.from_string(_page_file("report.html"))


def _config(settings: ExportSettings) -> dict[str, Any]:
    return {
        "unitsPerDegree": UNITS_PER_DEGREE,
        "basemapUrl": settings.basemap_url,
        "paper": colours.PAPER,
        "directions": list(colours.DIRECTIONS.items()),
        "distinct": colours.DISTINCT,
        "ramp": colours.RAMP,
    }


def _assets(settings: ExportSettings) -> dict[str, str]:
    """The style and script, and a policy under which no other script runs and only the basemap is fetched."""
    library = Path(str(metadata.distribution("maplibre").locate_file("maplibre/srcjs")))
    scripts = [_page_file(name) for name in ("data.js", "styles.js", "evidence.js", "map.js")]
    script = "\n".join([(library / "maplibre-gl.js").read_text(encoding="utf-8"), *scripts])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    tiles = urlsplit(settings.basemap_url)._replace(path="", query="", fragment="").geturl()
    return {
        "script": script,
        "style": (library / "maplibre-gl.css").read_text(encoding="utf-8") + _page_file("report.css"),
        "policy": f"default-src 'none'; script-src 'sha256-{digest}'; worker-src blob:; "
        f"style-src 'unsafe-inline'; img-src data: blob: {tiles}; connect-src {tiles}",
    }


def _page_file(name: str) -> str:
    return (resources.files("roadmap_pipeline.outputs") / "page" / name).read_text(encoding="utf-8")


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
