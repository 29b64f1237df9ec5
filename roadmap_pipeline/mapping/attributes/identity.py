"""Ids that outlast new data: from where things are, or taken over from the published map."""

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.settings import Tables

PLACE_M = 50.0
"""Places are rounded this coarsely, so that a refit by a metre rarely changes an id."""
ID_RANGE = 2**52
"""Ids stay exact as JavaScript numbers and positive in every format."""
SAME_PLACE_M = 30.0
"""From one build to the next a road or a junction moves less than this, even between towers."""
SAMPLE_M = 10.0
MIN_OVERLAP = 0.5
"""An edge can continue another if this share of the shorter one runs along the longer."""


def ids_at(*places: np.ndarray) -> np.ndarray:
    """An id for each row of the given points, whichever order the arguments come in.

    Rows that share their rounded places are numbered from west to east.
    """
    cells = [pd.DataFrame(np.floor(xy / PLACE_M).astype(np.int64)) for xy in places]
    key = np.sum([pd.util.hash_pandas_object(cell, index=False).to_numpy() for cell in cells], axis=0)
    rank = pd.Series(np.sum(places, axis=(0, 2))).groupby(key).rank(method="first").to_numpy(np.uint64)
    return (pd.util.hash_array(key + rank) % (ID_RANGE - 1) + 1).astype(np.int64)


def graph_ids(
    graph: RoadGraph, crs: str | None, published: Tables | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the nodes and of the edges. Those that continue the published map's take over their ids."""
    start_xy, end_xy = graph.node_xy[graph.ends.T]
    node_id, edge_id = ids_at(graph.node_xy), ids_at(start_xy, graph.lines.middle, end_xy)
    if not published or (published["nodes"].crs is None) != (crs is None):
        return node_id, edge_id
    nodes, edges = (
        published[name].to_crs(crs) if crs else published[name] for name in ("nodes", "inferred_map")
    )
    points, old_points = shapely.points(graph.node_xy), nodes.geometry.to_numpy()
    own, old = shapely.STRtree(old_points).query(points, "dwithin", SAME_PLACE_M)
    nearest_first = np.argsort(shapely.distance(points[own], old_points[old]), kind="stable")
    node_id = _take_over(node_id, nodes["node_id"].to_numpy(), np.column_stack([own, old])[nearest_first])
    pairs = [
        _overlapping(graph.lines, Polylines.from_shapely(edges.geometry.to_numpy())),
        _between_same_nodes(node_id[graph.ends], edges[["from_node", "to_node"]].to_numpy()),
    ]
    return node_id, _take_over(edge_id, edges["edge_id"].to_numpy(), np.vstack(pairs))


def _overlapping(lines: Polylines, old: Polylines) -> np.ndarray:
    """Pairs of a line and an old line that are one road, by falling share of their joint length.

    So the longer part of an edge that a new junction cuts keeps the id.
    """
    counts = np.ceil(np.maximum(lines.length_m / SAMPLE_M, 1)).astype(np.int64)
    line, place = expand_runs(counts)
    step_m = (lines.length_m / counts)[line]
    along_m = (place + 0.5) * step_m
    near = LineIndex(old, SAME_PLACE_M).nearest(lines.point_at(line, along_m), 3)
    fits = near.parallel(lines.direction_at(line, along_m)) & near.abreast(old)
    samples = pd.DataFrame(
        {"own": line, "old": near.line[np.arange(len(line)), fits.argmax(1)], "shared_m": step_m}
    )
    own, other, shared_m = samples[fits.any(1)].groupby(["own", "old"], as_index=False).sum().to_numpy().T
    pairs = np.column_stack([own, other]).astype(np.int64)
    lengths_m = np.array([lines.length_m[pairs[:, 0]], old.length_m[pairs[:, 1]]])
    order = np.argsort(-shared_m / lengths_m.max(axis=0), kind="stable")
    return pairs[order[(shared_m >= MIN_OVERLAP * lengths_m.min(axis=0))[order]]]


def _between_same_nodes(ends: np.ndarray, old_ends: np.ndarray) -> np.ndarray:
    """Pairs of edges that join the same two node ids. A short edge can turn until it overlaps nothing."""
    own, old = (
        pd.DataFrame(np.sort(each), columns=["low", "high"]).reset_index() for each in (ends, old_ends)
    )
    return own.merge(old, on=["low", "high"])[["index_x", "index_y"]].to_numpy()


def _take_over(ids: np.ndarray, old_ids: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Give out the old ids one to one, in the order of `pairs`. No other row may have an old id."""
    result, taken = np.zeros_like(ids), set()
    for own, old in pairs.tolist():
        if not result[own] and old not in taken:
            result[own] = old_ids[old]
            taken.add(old)
    while (clashes := (result == 0) & np.isin(ids, old_ids)).any():
        ids = np.where(clashes, (pd.util.hash_array(ids) % (ID_RANGE - 1) + 1).astype(np.int64), ids)
    return np.where(result == 0, ids, result)
