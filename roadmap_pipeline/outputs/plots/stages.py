"""Pictures of the map and of every stage, as PNG."""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.messages import counted
from roadmap_pipeline.outputs.layers import direction_classes
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.plots.canvas import Canvas, png_of
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MAX_FIXES = 500_000
"""About one for each pixel; more change nothing that can be seen."""

MAX_DOTS = 60_000

OUTSIDE_SHARE = 0.0005
"""The share of fixes left outside the frame on each side, so that a stray one does not shrink the rest."""


def stage_picture(stage: str, tables: Tables, settings: ExportSettings | None = None) -> bytes | None:
    """A small picture of a stage, from its tables and the earlier ones; None if it has nothing to show.

    With the privacy setting, the stages before the map have nothing that may be shown.
    """
    settings = settings or ExportSettings()
    if stage not in PICTURES or (settings.min_vehicles is not None and stage not in PUBLIC_STAGES):
        return None
    return PICTURES[stage](publishable(tables, settings))


def map_picture(tables: Tables, zoom: int = 1) -> bytes:
    """The edges by direction, over the traces if `tables` has them."""
    edges, nodes = tables["inferred_map"], tables["nodes"]
    junctions = nodes[nodes["degree"] > 2]
    counts = f"{counted(len(edges), 'edge')}, {counted(len(junctions), 'junction')}"
    facts = f"{edges['length_m'].sum() / 1000:,.1f} km in {counts}"
    canvas = _over_traces(tables, edges, "Inferred map", facts, zoom)
    canvas.areas(tables["areas"].geometry, colours.AREAS, "Open areas")
    canvas.classes(edges.geometry, direction_classes(edges), colours.DIRECTIONS, canvas.line_width)
    canvas.dots(_vertices(junctions)[:MAX_DOTS], colours.INK, 2.2 * canvas.line_width, "Junctions")
    return canvas.png()


def _raw_traces(tables: Tables) -> bytes:
    fixes = tables["raw_traces"]
    xy, stopped = _places(fixes), fixes["stopped"].to_numpy()[:: _stride(fixes, MAX_FIXES)]
    canvas = Canvas(
        _frame(xy), "Raw traces", f"{counted(len(fixes), 'fix')} in {counted(len(tables['traces']), 'trace')}"
    )
    canvas.fixes(xy[~stopped], colours.TWO_WAY, "Moving")
    if stopped.any():
        canvas.fixes(xy[stopped], colours.ONE_WAY, "Stopped")
    return canvas.png()


def _split_traces(tables: Tables) -> bytes:
    fixes = tables["split_traces"]
    xy, facts = (
        _places(fixes),
        f"{counted(len(fixes), 'moving fix')} in {counted(fixes['piece'].nunique(), 'piece')}",
    )
    canvas = Canvas(_frame(xy), "Split traces", facts)
    canvas.fixes(xy, colours.TWO_WAY, "Fixes")
    return canvas.png()


def _point_clusters(tables: Tables) -> bytes:
    fixes = tables["point_clusters"]
    clustered = fixes.filter(["x", "y", "tile", "cluster"])[fixes["cluster"] >= 0]
    clusters = _keys(clustered, "cluster").nunique()
    facts = f"{len(clustered):,} of {counted(len(fixes), 'point')} in {counted(clusters, 'cluster')}"
    loose = _places(fixes.loc[fixes["cluster"] < 0, ["x", "y"]])
    canvas = Canvas(_frame(_places(clustered if len(clustered) else fixes)), "Point clusters", facts)
    canvas.fixes(loose, colours.TRACES, "In no cluster")
    shown = clustered.iloc[:: _stride(clustered, MAX_DOTS)]
    for place, colour in enumerate(colours.DISTINCT):
        canvas.dots(_places(shown[shown["cluster"] % len(colours.DISTINCT) == place]), colour, 1.6)
    return canvas.png()


def _distinct_lines(tables: Tables, name: str, title: str) -> bytes:
    lines = tables[name]
    canvas = _over_traces(
        tables, lines, title, f"{counted(len(lines), 'line')}, {lines.length.sum() / 1000:,.1f} km"
    )
    canvas.classes(lines.geometry, np.arange(len(lines)), colours.DISTINCT, canvas.line_width)
    return canvas.png()


def _keys(table: pd.DataFrame, column: str) -> pd.MultiIndex:
    """Clusters are numbered within their tile."""
    return pd.MultiIndex.from_frame(table.filter(["tile", column]))


def _topology_graph(tables: Tables) -> bytes:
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


def _lane_tables(tables: Tables) -> bytes:
    lanes, edges = tables["lane_tables"], tables["inferred_map"]
    facts = f"{counted(len(lanes), 'lane')} by section" if len(lanes) else "The traces resolve no lanes"
    canvas = Canvas(_vertices(lanes if len(lanes) else edges), "Lanes", facts)
    canvas.lines(edges.geometry, colours.TRACES, canvas.line_width / 2, "Edges")
    canvas.classes(lanes.geometry, lanes["lane"], colours.DISTINCT, canvas.line_width / 2)
    if "lane_changes" in tables:
        canvas.dots(_places(tables["lane_changes"])[:MAX_DOTS], colours.INK, 2, "Lane changes")
    return canvas.png()


def _evaluation_metrics(tables: Tables) -> bytes | None:
    from roadmap_pipeline.outputs.plots.scores import report_figures

    return next(map(png_of, report_figures(tables).values()), None)


def _changes(tables: Tables) -> bytes:
    findings, edges = tables["changes"], tables["inferred_map"]
    canvas = Canvas(
        np.concatenate([_vertices(edges), _vertices(findings)]), "Findings", f"{len(findings):,} in all"
    )
    canvas.lines(edges.geometry, colours.TRACES, canvas.line_width / 2)
    number, kinds = pd.factorize(findings["kind"], sort=True)
    named = {kind.replace("_", " "): colour for kind, colour in zip(kinds, colours.DISTINCT, strict=False)}
    canvas.classes(findings.geometry, number, named, 2.5)
    return canvas.png()


PICTURES: dict[str, Callable[[Tables], bytes | None]] = {
    "raw_traces": _raw_traces,
    "split_traces": _split_traces,
    "point_clusters": _point_clusters,
    "centerlines": lambda tables: _distinct_lines(tables, "centerlines", "Centerlines"),
    "topology_graph": _topology_graph,
    "grouped_strokes": lambda tables: _distinct_lines(tables, "grouped_strokes", "Grouped strokes"),
    "inferred_map": map_picture,
    "lane_tables": _lane_tables,
    "evaluation_metrics": _evaluation_metrics,
    "changes": _changes,
}

PUBLIC_STAGES = ("inferred_map", "lane_tables", "evaluation_metrics", "changes")


def _over_traces(tables: Tables, lines: gpd.GeoDataFrame, title: str, facts: str, zoom: int = 1) -> Canvas:
    xy = _places(tables["split_traces"]) if "split_traces" in tables else np.empty((0, 2))
    canvas = Canvas(_vertices(lines) if len(lines) else _frame(xy), title, facts, zoom)
    if len(xy):
        canvas.fixes(xy, colours.TRACES, "Fixes")
    return canvas


def _stride(table: pd.DataFrame, max_rows: int) -> int:
    return 1 + len(table) // max_rows


def _places(fixes: pd.DataFrame) -> np.ndarray:
    return fixes.iloc[:: _stride(fixes, MAX_FIXES)][["x", "y"]].to_numpy(float)


def _vertices(table: gpd.GeoDataFrame) -> np.ndarray:
    return shapely.get_coordinates(table.geometry.to_numpy())


def _frame(xy: np.ndarray) -> np.ndarray:
    return np.quantile(xy, [OUTSIDE_SHARE, 1 - OUTSIDE_SHARE], axis=0) if len(xy) else xy
