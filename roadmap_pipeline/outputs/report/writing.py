"""The report: one HTML file that needs no network, with the map above and the run's figures below."""

from pathlib import Path

import pandas as pd

from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.plots import lanes as lane_plots
from roadmap_pipeline.outputs.plots import scores as score_plots
from roadmap_pipeline.outputs.plots.canvas import png_of
from roadmap_pipeline.outputs.plots.stages import map_picture
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.report import tables as report_tables
from roadmap_pipeline.outputs.report.layers import packed_layers
from roadmap_pipeline.outputs.report.page.rendering import render
from roadmap_pipeline.outputs.report.summary import headline, summary
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables


def write_report(
    tables: Tables,
    path: str | Path,
    settings: ExportSettings = ExportSettings(),
    lineage: pd.DataFrame | None = None,
    *,
    title: str = "",
) -> Path:
    """Write the report of the map and of whichever other stages `tables` holds.

    `lineage` has a row per stage; its column `settings` holds each stage's settings as JSON.
    """
    public = publishable(tables, settings)
    layers = packed_layers(tables, public, settings)
    figures = score_plots.report_figures(public)
    if settings.min_vehicles is None:
        figures |= lane_plots.report_figures(tables, single_vehicles=settings.shows_traces)
    files = report_tables.files(tables, private=not settings.shows_traces)
    dismissed = len(tables.get("dismissed_findings", ()))
    page = render(
        settings,
        title=title or "Road map",
        on_earth=public["inferred_map"].crs is not None,
        headline=headline(public, len(tables.get("traces", ())), dismissed),
        summary=summary(public, files.get("skipped", 0)),
        layers=layers,
        picture=map_picture(tables, settings),
        reference_credit=_reference_credit(public),
        kinds=public["changes"]["kind"].value_counts().to_dict() if "changes" in public else {},
        dismissed=dismissed,
        accounting=report_tables.accounting(tables),
        files=files,
        scores=report_tables.scores(public),
        lanes=report_tables.lane_coverage(public),
        plots={caption: png_of(figure) for caption, figure in figures.items()},
        stage_settings=report_tables.stage_settings(lineage, private=not settings.shows_traces),
        lineage=report_tables.lineage(lineage),
    )
    with Guard().write(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")
    return Path(path)


def _reference_credit(tables: Tables) -> str:
    """A reference without OpenStreetMap's tags may still have been made from it."""
    shown = [tables[name] for name in ("reference", "finding_ways") if len(tables.get(name, ()))]
    if not shown or tables["inferred_map"].crs is None:
        return ""
    has_tags = any("highway" in table and table["highway"].notna().any() for table in shown)
    return f"Reference{'' if has_tags else ', if from OSM,'} © OpenStreetMap contributors"
