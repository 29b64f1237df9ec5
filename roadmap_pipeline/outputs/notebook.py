"""A result in a notebook: a few lines of text, a Matplotlib plot and a Folium map.

Notebooks are passed on, so the two pictures show only what an export with the same settings would.
"""

from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np

from roadmap_pipeline.messages import counted
from roadmap_pipeline.outputs.layers import KMH_PER_MPS, direction_classes
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.privacy import publishable, shown_fixes
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

if TYPE_CHECKING:
    import folium
    from matplotlib.axes import Axes

MAX_FIXES = 100_000
"""More would slow the plot down without changing how it looks."""
MAIN_SCORES, MAX_SCORES = r"^precision|^recall|(?:^|_)f(?:_|$)", 6
TOOLTIP_COLUMNS = ("edge_id", "lane_id", "lane", "length_m", "traces", "vehicles", "speed_kmh", "confidence")
"""Only numbers are shown, since Folium puts a tooltip's values into the page as HTML."""


def describe(tables: Tables) -> str:
    """What was read, what was made of it and how it scored, a line each."""
    lines = {}
    if "inferred_map" in tables:
        edges = tables["inferred_map"]
        place = (edges.crs.name or "a projected CRS") if edges.crs else "local metres"
        lines["map"] = f"{edges.length.sum() / 1000:,.1f} km in {counted(len(edges), 'edge')}, in {place}"
    if "sources" in tables:
        read, kept = tables["sources"][["rows_read", "fixes_kept"]].sum()
        lines["input"] = (
            f"{kept:,} of {counted(read, 'row')} kept, in {counted(len(tables['traces']), 'trace')}"
        )
    if "dropped" in tables and len(reasons := tables["dropped"]["reason"].value_counts()):
        lines["dropped"] = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    if "lane_changes" in tables and len(lanes := tables["lane_tables"]):
        lines["lanes"] = (
            f"{counted(len(lanes), 'lane')}, {counted(len(tables['lane_changes']), 'lane change')}"
        )
    if "changes" in tables and len(tables["changes"]):
        lines["findings"] = f"{len(tables['changes']):,}"
    if "evaluation_metrics" in tables and len(scores := tables["evaluation_metrics"]):
        is_main = scores["metric"].str.contains(MAIN_SCORES)
        shown = scores[is_main] if is_main.any() else scores
        lines["scores"] = ", ".join(
            f"{row.metric} {row.value:.3g}" for row in shown[:MAX_SCORES].itertuples()
        )
    return "\n".join(["Result", *(f"  {name:<9}{line}" for name, line in lines.items())])


def plot(tables: Tables, settings: ExportSettings, ax: "Axes | None", column: str | None) -> "Axes":
    """Draw the map over its fixes, in the map's own coordinates."""
    import matplotlib.pyplot as plt

    public = publishable(tables, settings)
    if ax is None:
        ax = plt.subplots(figsize=(9, 9), layout="constrained")[1]
        ax.set_axis_off()
    if column is None:
        for name, colour, lines in _layers(public):
            lines.plot(ax=ax, color=colour, linewidth=1.4, label=name)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=4, frameon=False)
    else:
        public["inferred_map"].plot(column, ax=ax, legend=True)
    fixes = shown_fixes(tables, "split_traces", settings, MAX_FIXES)
    # Outliers among the fixes do not widen the view.
    ax.plot(
        fixes["x"], fixes["y"], ".", color=colours.TRACES, ms=1.5, mew=0, zorder=0, scalex=False, scaley=False
    )
    return ax


def explore(
    tables: Tables, settings: ExportSettings, m: "folium.Map | None", tiles: str | None
) -> "folium.Map":
    """An interactive map with a layer for each class of edge, and their evidence in tooltips."""
    import folium

    public = publishable(tables, settings)
    is_local = public["inferred_map"].crs is None
    if is_new := m is None:
        m = folium.Map(crs="Simple", tiles=None, minZoom=-10) if is_local else folium.Map(tiles=tiles)
    assert m is not None
    for name, colour, lines in _layers(public):
        if "speed_median_mps" in lines:
            lines = lines.assign(speed_kmh=lines["speed_median_mps"] * KMH_PER_MPS)
        numbers = lines.filter(TOOLTIP_COLUMNS).select_dtypes("number").dropna(axis=1, how="all").round(2)
        features = gpd.GeoDataFrame(
            numbers, geometry=lines.geometry if is_local else lines.geometry.to_crs(4326)
        )
        tooltip = folium.GeoJsonTooltip(list(numbers)) if len(numbers.columns) else None
        folium.GeoJson(
            features.to_json(drop_id=True), name=name, color=colour, weight=3, tooltip=tooltip
        ).add_to(m)
    if is_new:
        folium.LayerControl(collapsed=False).add_to(m)
        if len(public["inferred_map"]):
            m.fit_bounds(m.get_bounds())  # type: ignore[arg-type]
    return m


def _layers(tables: Tables) -> list[tuple[str, str, gpd.GeoDataFrame]]:
    """The name, colour and lines of each class of edge, and of the lanes, where there are any."""
    edges = tables["inferred_map"]
    classes = direction_classes(edges) if "oneway_sure" in edges else np.array(edges["oneway"], int)
    layers = [
        (name, colour, edges[classes == n]) for n, (name, colour) in enumerate(colours.DIRECTIONS.items())
    ]
    if "lane_tables" in tables:
        layers.append(("Lanes", colours.LANE_CHANGES, tables["lane_tables"]))
    return [layer for layer in layers if len(layer[2])]
