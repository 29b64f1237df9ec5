"""Join the two ends of each tunnel by an edge, which meets none of the roads above it."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import norm, unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.search import Adjacency, reach
from roadmap_pipeline.graph.segments import Attributes
from roadmap_pipeline.mapping.refine.insertion import VERTEX_SPACING_M
from roadmap_pipeline.traces.tunnels import PORTAL_COLUMNS, TUNNELS

TUNNEL_WAY = 0
"""The way id that marks a tunnel's edge, and so ends it at the portals. No map has a way 0."""
MAX_DETOUR = 1.3
"""If the graph has a route at most this many times as long, the traces lost their fixes on that road."""


def join_tunnels(graph: RoadGraph, tunnels: pd.DataFrame) -> RoadGraph:
    """Add a straight edge from the road at one portal to the road at the other."""
    graph = graph.resample(VERTEX_SPACING_M)
    portals = tunnels[PORTAL_COLUMNS].to_numpy().reshape(-1, 2)
    axis = unit(portals[1::2] - portals[::2]).repeat(2, axis=0)
    near = LineIndex(graph.lines, TUNNELS.portal_m).nearest(portals, 4)
    fits = np.abs(near.cosine(axis)) > TUNNELS.heading_cosine
    found = np.flatnonzero(fits.any(1).reshape(-1, 2).all(1).repeat(2))
    edge, along_m = (column[found, fits[found].argmax(1)] for column in (near.line, near.along_m))

    # A road that ends just past the portal ends at the portal.
    for end, end_m in enumerate((0, graph.lines.length_m[edge])):
        is_near_dead_end = (graph.degree[graph.ends[edge, end]] == 1) & (
            np.abs(along_m - end_m) < TUNNELS.portal_m
        )
        along_m = np.where(is_near_dead_end, end_m, along_m)
    ends = graph.vertex[graph.lines.vertex_at(edge, along_m)].reshape(-1, 2)
    ends = ends[~_is_connected(graph, edge.reshape(-1, 2), norm(portals[found[1::2]] - portals[found[::2]]))]
    return RoadGraph.from_segments(graph.segments.add(ends, Attributes.of(len(ends), way=TUNNEL_WAY)))


def _is_connected(graph: RoadGraph, edges: np.ndarray, apart_m: np.ndarray) -> np.ndarray:
    """Whether a road already leads nearly straight from the first of each pair of edges to the second."""
    adjacency = Adjacency.of_arcs(graph, np.zeros(len(graph.turns[0])), np.zeros(2 * len(graph)))
    arcs, limit_m = (2 * edges[:, :1] + (0, 1)).ravel(), MAX_DETOUR * apart_m
    found = reach(adjacency, arcs, adjacency.length_m[arcs], limit_m.max(initial=0))
    pair = found.start >> 1
    arrives = (found.arc >> 1 == edges[pair, 1]) & (found.cost < limit_m[pair])
    return (edges[:, 0] == edges[:, 1]) | (np.bincount(pair, arrives, len(edges)) > 0)
