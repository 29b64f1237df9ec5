"""The edges cut into ways that OpenStreetMap and SUMO accept: none closed, none too long."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.runs import bounds_of, expand_runs

MAX_POINTS = 2000
"""OpenStreetMap's limit for a way."""


@dataclass(frozen=True)
class Ways:
    """Way `i` runs through the points `point[first[i]:last[i] + 1]`. Ways share points only at nodes."""

    table: pd.DataFrame
    """A row per way: its edge's columns, and `part`, `parts`, `first` and `last`."""
    point: np.ndarray
    """The point, numbered from 0, at each vertex of the edges."""
    xy: np.ndarray
    """Where each point is."""

    def points_of(self, first: int, last: int) -> np.ndarray:
        return self.point[first : last + 1]

    def at_end(self, edge_id: pd.Series, at_to_node: pd.Series) -> np.ndarray:
        """The way with which each edge ends, at its to-node or else at its from-node."""
        first_ways = np.flatnonzero(self.table["part"] == 0)
        way = first_ways[pd.Index(self.table["edge_id"].iloc[first_ways]).get_indexer(edge_id)]
        return way + np.where(at_to_node, self.table["parts"].to_numpy()[way] - 1, 0)


def ways_of(edges: gpd.GeoDataFrame) -> Ways:
    """Cut at vertices. A loop is cut in two: a turn on to a closed way does not tell which way round."""
    lines = edges.geometry.to_numpy()
    segments = shapely.get_num_coordinates(lines) - 1
    bounds = bounds_of(segments + 1)
    identity = -1 - np.arange(bounds[-1])
    identity[bounds[:-1]], identity[bounds[1:] - 1] = edges["from_node"], edges["to_node"]
    _, vertex, point = np.unique(-identity, return_index=True, return_inverse=True)

    is_loop = (edges["from_node"] == edges["to_node"]).to_numpy()
    parts = np.maximum(np.ceil(segments / (MAX_POINTS - 1)).astype(int), 1 + is_loop)
    row, part = expand_runs(parts)
    first, last = (bounds[row] + segments[row] * cut // parts[row] for cut in (part, part + 1))
    table = pd.DataFrame(edges.drop(columns="geometry")).iloc[row].reset_index(drop=True)
    table = table.assign(part=part, parts=parts[row], first=first, last=last)
    return Ways(table, point, shapely.get_coordinates(lines)[vertex])
