"""The map's tables as the layers of an export."""

from collections import ChainMap
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.settings import Tables, mode_of

KMH_PER_MPS = 3.6
LANE_COUNTS = ["lanes_forward", "lanes_backward"]


def map_layers(tables: Tables) -> dict[str, pd.DataFrame]:
    """The edges, which come first, the nodes, the turns and the areas."""
    return {"edges": edges_of(tables), **{name: tables[name] for name in ("nodes", "turns", "areas")}}


def edges_of(tables: Tables) -> gpd.GeoDataFrame:
    """The edges, with their lane counts if lanes were found anywhere."""
    edges = tables["inferred_map"]
    if mode_of(tables) == "walk":  # a trail that was walked one way only is no one-way
        is_stated = edges["oneway"] & edges.get("in_base", False)
        edges = edges.assign(oneway=is_stated, oneway_sure=is_stated)
    if "edge_lanes" not in tables or tables["edge_lanes"].empty:
        return edges
    counts = tables["edge_lanes"].set_index("edge_id")[LANE_COUNTS].astype("Int64")
    return edges.drop(columns=LANE_COUNTS, errors="ignore").join(counts.where(counts > 0), on="edge_id")


def with_base_at(tables: Tables, path: Path | None) -> Tables:
    """The tables, naming their base's file where it lies now: a workspace may have moved since the run."""
    if path is None or "base_file" not in tables:
        return tables
    return ChainMap({"base_file": tables["base_file"].assign(path=str(path))}, tables)  # type: ignore[arg-type]


def nodes_of(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The nodes at which these edges end, in order of id."""
    lines = edges.geometry.to_numpy()
    ends = pd.DataFrame(
        {
            "node_id": [*edges["from_node"], *edges["to_node"]],
            "geometry": [*shapely.get_point(lines, 0), *shapely.get_point(lines, -1)],
        }
    ).astype({"node_id": "int64"})
    nodes = ends.groupby("node_id", as_index=False)["geometry"].agg(degree="size", geometry="first")
    return gpd.GeoDataFrame(nodes, geometry="geometry", crs=edges.crs)


def is_new(edges: pd.DataFrame) -> pd.Series:
    """Whether each edge was added to a base. Without one, none was."""
    return ~edges["in_base"] if "in_base" in edges else pd.Series(False, edges.index)


def direction_classes(edges: pd.DataFrame) -> np.ndarray:
    """0 for a two-way edge, 1 for a sure one-way, and 2 for one that was only seen one way."""
    return np.select([~edges["oneway"], edges["oneway_sure"]], [0, 1], 2)
