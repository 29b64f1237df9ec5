"""The base's ways together with the new ones, under ids that the base does not use."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.graph.reading.tags import NEW_WAY_HIGHWAY
from roadmap_pipeline.graph.reading.ways import SourceMap, way_table
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import NO_ID

SAME_PLACE_M = 0.02


class FreeIds(NamedTuple):
    """The first ids for new objects. The defaults are beyond OpenStreetMap's own, and routers take them."""

    node: int = 30_000_000_000
    way: int = 4_000_000_000


def extended_map(base: SourceMap, graph: RoadGraph, free: FreeIds) -> tuple[SourceMap, pd.DataFrame]:
    """The base's usable ways, then a two-way way for each new edge; and the nodes put into the base's ways.

    A fixed edge of `graph` has as its `way` a row of `base.ways`. Each node that is put in has its `node_id`,
    its `way_id`, and the nodes `before` and `after` it once those of the rows above it are in.
    """
    new = np.flatnonzero(~graph.attributes.fixed)
    rows = np.flatnonzero(~graph.attributes.fixed[graph.lines.line])
    node_id = graph.segments.source_node.copy()
    unnamed = np.unique(graph.vertex[rows][node_id[graph.vertex[rows]] == NO_ID])
    node_id[unnamed] = free.node + np.arange(len(unnamed))

    fixed_arcs = np.flatnonzero(graph.attributes.fixed.repeat(2))
    at_base = pd.DataFrame(
        {"node": graph.start_node[fixed_arcs], "way": graph.attributes.way[fixed_arcs >> 1]}
    )
    at_base = at_base[at_base["node"].isin(unnamed)].drop_duplicates()
    ways, joints = _with_nodes(
        base.ways, at_base["way"], graph.node_xy[at_base["node"]], node_id[at_base["node"]]
    )
    if not len(new):
        return base.with_ways(ways), joints
    way_id = free.way + np.arange(len(new))
    columns = {
        "way_id": way_id,
        "reference_id": way_id.astype(str),
        "tags": [{"highway": NEW_WAY_HIGHWAY[base.mode]}] * len(new),
        "node_ids": [node_id[graph.vertex[slice(*graph.lines.bounds[edge : edge + 2])]] for edge in new],
    }
    added = gpd.GeoDataFrame(columns, geometry=graph.lines.take(new).to_shapely(), crs=ways.crs)
    return base.with_ways(pd.concat([ways, way_table(added, base.mode).filter(ways.columns)])), joints


def _with_nodes(
    ways: gpd.GeoDataFrame, rows: pd.Series, xy: np.ndarray, node_ids: np.ndarray
) -> tuple[gpd.GeoDataFrame, pd.DataFrame]:
    """Put a vertex at each place on the way in its row, unless it has one there."""
    lines, joints = ways.geometry.to_numpy().copy(), []
    has_nodes = "node_ids" in ways
    nodes = ways["node_ids"].to_numpy().copy() if has_nodes else np.empty(0)
    for row, place, node_id in zip(rows, xy, node_ids, strict=True):
        vertices = shapely.get_coordinates(lines[row])
        if not has_nodes and norm(vertices - place).min() < SAME_PLACE_M:
            continue
        segments = shapely.linestrings(np.stack([vertices[:-1], vertices[1:]], axis=1))
        after = 1 + shapely.distance(segments, shapely.Point(place)).argmin()
        lines[row] = shapely.LineString(np.insert(vertices, after, place, axis=0))
        if has_nodes:
            joints.append((ways["way_id"][row], node_id, *nodes[row][after - 1 : after + 1]))
            nodes[row] = np.insert(nodes[row], after, node_id)
    ways = ways.assign(
        geometry=gpd.GeoSeries(lines, crs=ways.crs), **({"node_ids": nodes} if has_nodes else {})
    )
    return ways, pd.DataFrame(joints, columns=["way_id", "node_id", "before", "after"], dtype=np.int64)
