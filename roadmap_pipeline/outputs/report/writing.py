"""The report: one HTML file that needs no network, with the map above and the run's account below."""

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
    page = render(
        settings,
        title=title or "Road map",
        has_traces=any(packed.layer.name in SINGLE_TRACE_LAYERS for packed in layers),
        on_earth=public["inferred_map"].crs is not None,
        layers=layers,
        picture=map_picture(public),
        headline=report_tables.headline(public),
        findings=report_tables.findings(public),
        accounting=report_tables.accounting(tables),
        scores=report_tables.scores(public),
        lanes=report_tables.lane_sections(public),
        plots={caption: png_of(figure) for caption, figure in figures.items()},
        stage_settings=report_tables.stage_settings(lineage, private=private),
        lineage=report_tables.lineage(lineage),
    )
    with Guard().write(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")
    return Path(path)
