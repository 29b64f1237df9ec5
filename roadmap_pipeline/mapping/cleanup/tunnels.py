"""Join the two ends of each tunnel by an edge, which meets none of the roads above it."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import dot, norm, unit
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes
from roadmap_pipeline.traces.tunnels import PORTAL_COLUMNS, TUNNELS

TUNNEL_WAY = 0
"""The way id that marks a tunnel's edge, and so ends it at the portals. No map has a way 0."""


def join_tunnels(graph: RoadGraph, tunnels: pd.DataFrame) -> RoadGraph:
    """Add a straight edge wherever both portals are dead ends that face each other.

    Where the road goes on, other traces have fixes there, and those without only had a dropout.
    """
    arc = np.flatnonzero(graph.degree[graph.start_node] == 1)
    node, ahead = graph.start_node[arc], -graph.departure[arc]

    def dead_end_at(portal: np.ndarray, other: np.ndarray) -> int:
        faces = dot(ahead, unit(other - portal)) > TUNNELS.heading_cosine
        away_m = np.append(TUNNELS.portal_m, np.where(faces, norm(graph.node_xy[node] - portal), np.inf))
        return int(np.append(-1, node)[away_m.argmin()])

    portals = tunnels[PORTAL_COLUMNS].to_numpy().reshape(-1, 2, 2)
    ends = np.array([(dead_end_at(start, end), dead_end_at(end, start)) for start, end in portals])
    ends = ends[(ends >= 0).all(1)]
    return RoadGraph.from_segments(graph.segments.add(ends, Attributes.of(len(ends), way=TUNNEL_WAY)))
