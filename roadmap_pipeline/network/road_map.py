"""A map as its users see it: edges, nodes, turns and open areas."""

from dataclasses import dataclass

import geopandas as gpd
import pandas as pd

from roadmap_pipeline.settings import Tables


@dataclass(frozen=True)
class RoadMap:
    """A routable road map in a metric CRS, or with no CRS for `--crs local`."""

    edges: gpd.GeoDataFrame
    """One LineString per road between two nodes, with the evidence for it."""
    nodes: gpd.GeoDataFrame
    """One Point per junction or dead end."""
    turns: pd.DataFrame
    """One row per movement seen from one edge to the next."""
    areas: gpd.GeoDataFrame
    """One Polygon per open area that vehicles cross freely."""

    @classmethod
    def from_tables(cls, tables: Tables) -> "RoadMap":
        return cls(tables["inferred_map"], tables["nodes"], tables["turns"], tables["areas"])
