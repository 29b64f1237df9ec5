"""What the API's functions return. Each method loads only the libraries that its own work needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

if TYPE_CHECKING:
    import folium
    import geopandas as gpd
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes

    from roadmap_pipeline.graph.reading.maps import MapReader


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The tables that a run made, and the settings under which they are exported."""

    tables: Tables
    export_settings: ExportSettings = field(default_factory=ExportSettings)
    reference: "MapReader | None" = None
    """Reads its dataset's reference map, or the base that it extends."""
    change_settings: ChangeSettings = field(default_factory=ChangeSettings)
    """That dataset's settings for findings, the dismissed ones among them."""
    inputs: Sequence[Path] = ()
    """The files, folders and patterns that it was made from. No export replaces them."""

    def __repr__(self) -> str:
        from roadmap_pipeline.outputs.notebook import describe

        return describe(self.tables)

    @property
    def edges(self) -> "gpd.GeoDataFrame":
        """One line per road between two nodes, with the evidence for it."""
        return self.tables["inferred_map"]

    @property
    def nodes(self) -> "gpd.GeoDataFrame":
        """One point per junction or dead end."""
        return self.tables["nodes"]

    @property
    def turns(self) -> "pd.DataFrame":
        """One row per movement seen from one edge to the next."""
        return self.tables["turns"]

    @property
    def metrics(self) -> dict[str, float]:
        """The scores by name, if the run had an evaluation."""
        table = self.tables.get("evaluation_metrics")
        return {} if table is None else dict(zip(table["metric"], table["value"].tolist(), strict=True))

    @property
    def lane_summary(self) -> dict[str, Any]:
        """Counts of lanes, paths and junctions, the share of the fixes on them, and where the rest are."""
        from roadmap_pipeline.lanes.summary import summarize_lanes

        return summarize_lanes(self.tables)

    def export(self, path: str | Path, format: str | None = None, *, overwrite: bool = False) -> list[Path]:
        """Write the map in the format named, or the one that `path` ends in, and return the files.

        An earlier output is replaced. Any other file is replaced only with `overwrite`, and an input never.
        """
        from roadmap_pipeline.outputs.export.writing import export_map

        return export_map(self.tables, path, format, self.export_settings, Guard(self.inputs, overwrite))

    def plot(self, column: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the map over its fixes with Matplotlib, coloured by direction or by a column of `edges`."""
        from roadmap_pipeline.outputs.notebook import plot

        return plot(self.tables, self.export_settings, ax, column)

    def explore(self, m: "folium.Map | None" = None, *, tiles: str | None = "OpenStreetMap") -> "folium.Map":
        """Show the map with Folium, or add it to the map `m`. With `tiles=None` there is no basemap."""
        from roadmap_pipeline.outputs.notebook import explore

        return explore(self.tables, self.export_settings, m, tiles)

    def to_networkx(self) -> "nx.MultiDiGraph":
        """The map as a graph that osmnx routes on."""
        from roadmap_pipeline.outputs.export.graphs import to_networkx

        return to_networkx(self.tables, self.export_settings)


@dataclass(frozen=True, repr=False, eq=False)
class Match:
    """Traces matched to a map. [matching.md](matching.md) gives the columns."""

    tables: Tables
    inputs: Sequence[Path] = ()
    """The files, folders and patterns that it was made from. No export replaces them."""

    def __repr__(self) -> str:
        from roadmap_pipeline.matching.summary import describe, summarize

        return describe(summarize(self.tables))

    @property
    def routes(self) -> "gpd.GeoDataFrame":
        """One line along the map for each unbroken part of a trace."""
        return self.tables["routes"]

    @property
    def matches(self) -> "gpd.GeoDataFrame":
        """One point per fix: its way and its place on it, or that it is off the map."""
        return self.tables["matches"]

    @property
    def passes(self) -> "pd.DataFrame":
        """One row per drive from a junction to the next, with its entry and exit time."""
        return self.tables["passes"]

    def export(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write all three tables to a `.gpkg`, or the routes to a `.geojson` or `.parquet`."""
        from roadmap_pipeline.outputs.export.matches import export_matches

        return export_matches(self.tables, path, Guard(self.inputs, overwrite))
