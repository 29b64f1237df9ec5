"""Which links the traffic bears out: dead ends stop where it does, and loose scraps go."""

import numpy as np

from roadmap_pipeline.mapping.graph import Graph, groups
from roadmap_pipeline.mapping.traffic import Traffic

LONE_M = 35.0
"""A fix is alone with no other this near along its edge."""
MIN_SPUR_FIXES = 3
MIN_PART_FIXES, MAX_M_PER_FIX = 8, 300.0
"""A connected part of the graph with fewer fixes than these is a guess."""


def driven_links(traffic: Traffic) -> np.ndarray:
    """The links short of the furthest that any pass goes into their edge."""
    edge, from_m, to_m = (traffic.match.passes[name].to_numpy() for name in ("edge", "from_m", "to_m"))
    return _links_within(traffic.graph, *_extent(len(traffic.graph), edge, from_m, to_m))


def attested_links(traffic: Traffic) -> np.ndarray:
    """The driven links, less spurs to wild fixes and parts with too few fixes."""
    graph, nodes = traffic.graph, len(traffic.graph.degree)
    part = groups(nodes, graph.ends)[graph.ends[:, 0]]
    held = np.bincount(part[traffic.matched("edge")], minlength=nodes)
    enough = held >= np.maximum(
        MIN_PART_FIXES, np.bincount(part, graph.lines.length_m, nodes) / MAX_M_PER_FIX
    )

    sound = _sound(traffic)
    edge, along_m = traffic.matched("edge")[sound], traffic.matched("along_m")[sound]
    several = np.bincount(edge, minlength=len(graph))[edge] >= MIN_SPUR_FIXES
    low_m, high_m = _extent(len(graph), edge[several], along_m[several], along_m[several])
    dead_start, dead_end = (graph.degree[graph.ends] == 1).T
    reached = _links_within(graph, np.where(dead_start, low_m, 0), np.where(dead_end, high_m, np.inf))
    return driven_links(traffic) & reached & enough[part[graph.link_edge]]


def _sound(traffic: Traffic) -> np.ndarray:
    """The matched fixes but the wild: those that are alone while their trace's neighbours are not."""
    edge, along_m = traffic.matched("edge"), traffic.matched("along_m")
    order = np.argsort(edge * (along_m.max(initial=0) + 1) + along_m)
    close = (np.diff(edge[order]) == 0) & (np.diff(along_m[order]) < LONE_M)
    lone = np.zeros(len(traffic.track.xy), bool)
    lone[traffic.on_road[order]] = ~_either_end(close)[: len(order)]
    in_a_row = lone[:-1] & lone[1:] & (np.diff(traffic.track.piece) == 0)
    return (~lone | _either_end(in_a_row))[traffic.on_road]


def _either_end(steps: np.ndarray) -> np.ndarray:
    """The rows that a marked step starts or ends at."""
    return np.append(steps, False) | np.append(False, steps)


def _extent(
    edges: int, edge: np.ndarray, one_m: np.ndarray, other_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    low_m, high_m = np.full(edges, np.inf), np.zeros(edges)
    np.minimum.at(low_m, edge, np.minimum(one_m, other_m))
    np.maximum.at(high_m, edge, np.maximum(one_m, other_m))
    return low_m, high_m


def _links_within(graph: Graph, low_m: np.ndarray, high_m: np.ndarray) -> np.ndarray:
    along_m, first, edge = graph.lines.along_m, graph.lines.segments, graph.link_edge
    return (along_m[first + 1] > low_m[edge]) & (along_m[first] < high_m[edge])
