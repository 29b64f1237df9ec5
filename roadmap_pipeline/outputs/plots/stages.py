"""Pictures of the map and of every stage, as PNG."""

from collections.abc import Callable
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.messages import counted
from roadmap_pipeline.outputs.layers import direction_classes, is_new
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.plots.canvas import Canvas, png_of
from roadmap_pipeline.outputs.privacy import publishable, shown_fixes
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MAX_FIXES = 500_000
"""About one for each pixel, so that more would not show."""

MAX_DOTS = 60_000

OUTSIDE_SHARE = 0.0005
"""The share of fixes left outside the frame on each side, so that an outlier does not shrink the rest."""


def stage_picture(stage: str, tables: Tables, settings: ExportSettings = ExportSettings()) -> bytes | None:
    """A small picture of a stage, from its tables and the earlier ones; None if it has nothing to show.

    With `min_vehicles`, the stages before the map have nothing that may be shown.
    """
    if stage not in PICTURES or (settings.min_vehicles is not None and stage not in PUBLIC_STAGES):
        return None
    return PICTURES[stage](tables, settings)


def map_picture(tables: Tables, settings: ExportSettings, zoom: int = 1) -> bytes:
    """The edges by direction, over the fixes that may be shown."""
    public = publishable(tables, settings)
    edges, nodes = public["inferred_map"], public["nodes"]
    junctions = nodes[nodes["degree"] > 2]
    counts = f"{counted(len(edges), 'edge')}, {counted(len(junctions), 'junction')}"
    facts = f"{edges['length_m'].sum() / 1000:,.1f} km in {counts}"
    canvas = _over_fixes(tables, settings, edges, "Inferred map", facts, zoom)
    canvas.areas(public["areas"].geometry, colours.AREAS, "Open areas")
    if len(new := edges.geometry[is_new(edges)]):
        canvas.classes(new, np.zeros(len(new), int), {"New roads": colours.NEW_ROADS}, 4 * canvas.line_width)
    canvas.classes(edges.geometry, direction_classes(edges), colours.DIRECTIONS, canvas.line_width)
    canvas.dots(_vertices(junctions)[:MAX_DOTS], colours.INK, 2.2 * canvas.line_width, "Junctions")
    return canvas.png()


def _raw_traces(tables: Tables, settings: ExportSettings) -> bytes:
    fixes = shown_fixes(tables, "raw_traces", settings, MAX_FIXES)
    facts = f"{counted(len(tables['raw_traces']), 'fix')} in {counted(len(tables['traces']), 'trace')}"
    canvas = _around_fixes(fixes, settings, "Raw traces", facts)
    canvas.fixes(_xy(fixes[~fixes["stopped"]]), colours.TWO_WAY, "Moving")
    if fixes["stopped"].any():
        canvas.fixes(_xy(fixes[fixes["stopped"]]), colours.ONE_WAY, "Stopped")
    return canvas.png()


def _split_traces(tables: Tables, settings: ExportSettings) -> bytes:
    piece, fixes = tables["split_traces"]["piece"], shown_fixes(tables, "split_traces", settings, MAX_FIXES)
    facts = f"{counted(len(piece), 'moving fix')} in {counted(piece.nunique(), 'piece')}"
    canvas = _around_fixes(fixes, settings, "Split traces", facts)
    canvas.fixes(_xy(fixes), colours.TWO_WAY, "Fixes")
    return canvas.png()


def _point_clusters(tables: Tables, settings: ExportSettings) -> bytes:
    points, fixes = tables["point_clusters"], shown_fixes(tables, "point_clusters", settings, MAX_FIXES)
    clusters = _keys(points, "cluster")[points["cluster"] >= 0]
    facts = (
        f"{len(clusters):,} of {counted(len(points), 'point')} in {counted(clusters.nunique(), 'cluster')}"
    )
    canvas = _around_fixes(fixes, settings, "Point clusters", facts)
    canvas.fixes(_xy(fixes[fixes["cluster"] < 0]), colours.TRACES, "In no cluster")
    clustered = fixes[fixes["cluster"] >= 0].iloc[:: 1 + len(fixes) // MAX_DOTS]
    for number, own in clustered.groupby(clustered["cluster"] % len(colours.DISTINCT)):
        canvas.dots(_xy(own), colours.DISTINCT[number], 1.6)
    return canvas.png()


def _distinct_lines(name: str, title: str, tables: Tables, settings: ExportSettings) -> bytes:
    lines = tables[name]
    facts = f"{counted(len(lines), 'line')}, {lines.length.sum() / 1000:,.1f} km"
    canvas = _over_fixes(tables, settings, lines, title, facts)
    canvas.classes(lines.geometry, np.arange(len(lines)), colours.DISTINCT, canvas.line_width)
    return canvas.png()


def _keys(table: pd.DataFrame, column: str) -> pd.MultiIndex:
    """Clusters are numbered within their tile."""
    return pd.MultiIndex.from_frame(table.filter(["tile", column]))


def _topology_graph(tables: Tables, _settings: ExportSettings) -> bytes:
    lines, steps = tables["centerlines"], tables["topology_graph"]
    clusters = _keys(lines, "cluster")
    driven = lines[clusters.isin(_keys(tables["cluster_traces"], "cluster"))]
    middle = lines.geometry.interpolate(0.5, normalized=True).to_numpy()
    ends = (clusters.get_indexer(_keys(steps, end)) for end in ("from_cluster", "to_cluster"))
    links = shapely.shortest_line(*(middle[end] for end in ends))
    facts = f"{counted(len(steps), 'link')} between {counted(len(driven), 'driven centerline')}"
    canvas = Canvas(_vertices(lines), "Topology graph", facts)
    canvas.lines(links, colours.AREAS, canvas.line_width / 2, "Driven one after the other")
    canvas.lines(lines.geometry.drop(driven.index), colours.TRACES, canvas.line_width, "Dropped")
    canvas.lines(driven.geometry, colours.TWO_WAY, canvas.line_width, "Centerlines")
    return canvas.png()


def _lane_tables(tables: Tables, settings: ExportSettings) -> bytes:
    tables = publishable(tables, settings)
    lanes, edges = tables["lane_tables"], tables["inferred_map"]
    facts = f"{counted(len(lanes), 'lane')} by section" if len(lanes) else "The traces resolve no lanes"
    canvas = Canvas(_vertices(lanes if len(lanes) else edges), "Lanes", facts)
    canvas.lines(edges.geometry, colours.TRACES, canvas.line_width / 2, "Edges")
    canvas.classes(lanes.geometry, lanes["lane"], colours.DISTINCT, canvas.line_width / 2)
    if "lane_changes" in tables:
        canvas.dots(_xy(tables["lane_changes"])[:MAX_DOTS], colours.INK, 2, "Lane changes")
    return canvas.png()


def _evaluation_metrics(tables: Tables, _settings: ExportSettings) -> bytes | None:
    from roadmap_pipeline.outputs.plots.scores import report_figures

    return next(map(png_of, report_figures(tables).values()), None)


def _changes(tables: Tables, settings: ExportSettings) -> bytes:
    tables = publishable(tables, settings)
    findings, edges = tables["changes"], tables["inferred_map"]
    canvas = Canvas(
        np.concatenate([_vertices(edges), _vertices(findings)]), "Findings", f"{len(findings):,} in all"
    )
    canvas.lines(edges.geometry, colours.TRACES, canvas.line_width / 2)
    number, kinds = pd.factorize(findings["kind"], sort=True)
    named = {kind.replace("_", " "): colour for kind, colour in zip(kinds, colours.DISTINCT, strict=False)}
    canvas.classes(findings.geometry, number, named, 2.5)
    return canvas.png()


PICTURES: dict[str, Callable[[Tables, ExportSettings], bytes | None]] = {
    "raw_traces": _raw_traces,
    "split_traces": _split_traces,
    "point_clusters": _point_clusters,
    "centerlines": partial(_distinct_lines, "centerlines", "Centerlines"),
    "topology_graph": _topology_graph,
    "grouped_strokes": partial(_distinct_lines, "grouped_strokes", "Grouped strokes"),
    "inferred_map": map_picture,
    "lane_tables": _lane_tables,
    "evaluation_metrics": _evaluation_metrics,
    "changes": _changes,
}

PUBLIC_STAGES = ("inferred_map", "lane_tables", "evaluation_metrics", "changes")


def _over_fixes(
    tables: Tables, settings: ExportSettings, lines: gpd.GeoDataFrame, title: str, facts: str, zoom: int = 1
) -> Canvas:
    xy = _xy(shown_fixes(tables, "split_traces", settings, MAX_FIXES))
    canvas = Canvas(_vertices(lines) if len(lines) else _frame(xy), title, facts, zoom)
    if len(xy):
        canvas.fixes(xy, colours.TRACES, "Fixes")
    return canvas


def _around_fixes(fixes: pd.DataFrame, settings: ExportSettings, title: str, facts: str) -> Canvas:
    if not settings.shows_traces:
        facts += ". Drawn where vehicles share a road; exports.include_traces draws all"
    return Canvas(_frame(_xy(fixes)), title, facts)


def _xy(fixes: pd.DataFrame) -> np.ndarray:
    return fixes[["x", "y"]].to_numpy(float)


def _vertices(table: gpd.GeoDataFrame) -> np.ndarray:
    return shapely.get_coordinates(table.geometry.to_numpy())


def _frame(xy: np.ndarray) -> np.ndarray:
    return np.quantile(xy, [OUTSIDE_SHARE, 1 - OUTSIDE_SHARE], axis=0) if len(xy) else xy
