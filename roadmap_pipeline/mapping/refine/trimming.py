"""Trim dead ends to where the traffic goes, and drop components that hold too few fixes."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.matched_graph import MatchedGraph


class TrimmingParameters(NamedTuple):
    isolated_m: float = 35.0
    """A fix with no other this near along its edge is isolated."""
    min_dead_end_fixes: int = 3
    """Fewer could be outliers that happen to lie together."""
    min_component_fixes: int = 8
    max_m_per_fix: float = 300.0
    """A connected component with fewer fixes than these is a guess."""


TRIMMING = TrimmingParameters()


def driven_segments(matched: MatchedGraph) -> np.ndarray:
    """The segments that some pass drives on."""
    lines, edge = matched.graph.lines, matched.of_passes("edge")
    ends_m = np.sort([matched.of_passes("from_m"), matched.of_passes("to_m")], axis=0)
    first, last = (np.bincount(lines.segment_at(edge, m)[0], minlength=len(lines.xy)) for m in ends_m)
    return (np.cumsum(first - last) + last)[lines.segments] > 0


def supported_segments(matched: MatchedGraph) -> np.ndarray:
    """The driven segments, less dead ends that lead to outliers and components with too few fixes."""
    graph, component = matched.graph, matched.graph.component
    needed = np.maximum(
        TRIMMING.min_component_fixes, np.bincount(component, graph.lines.length_m) / TRIMMING.max_m_per_fix
    )
    has_enough = np.bincount(component[matched.of_fixes("edge")], minlength=len(needed)) >= needed

    edge, along_m = (matched.of_fixes(name)[~_is_outlier(matched)] for name in ("edge", "along_m"))
    several = np.bincount(edge, minlength=len(graph))[edge] >= TRIMMING.min_dead_end_fixes
    low_m, high_m = _extent(len(graph), edge[several], along_m[several], along_m[several])
    dead_start, dead_end = graph.is_dead_end.T
    is_reached = _segments_within(graph, np.where(dead_start, low_m, 0), np.where(dead_end, high_m, np.inf))
    return driven_segments(matched) & is_reached & has_enough[component[graph.segment_edge]]


def _is_outlier(matched: MatchedGraph) -> np.ndarray:
    """The matched fixes that are isolated, while the fixes before and after them in their trace are not."""
    edge, along_m, piece = (
        matched.of_fixes("edge"),
        matched.of_fixes("along_m"),
        matched.fixes.observations.piece,
    )
    order = np.argsort(edge * (along_m.max(initial=0) + 1) + along_m)
    close = (np.diff(edge[order]) == 0) & (np.diff(along_m[order]) < TRIMMING.isolated_m)
    is_isolated = np.zeros(len(piece), bool)
    is_isolated[matched.on_road[order]] = ~_either_end(close)[: len(order)]
    in_a_row = is_isolated[:-1] & is_isolated[1:] & (np.diff(piece) == 0)
    return (is_isolated & ~_either_end(in_a_row))[matched.on_road]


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


def _segments_within(graph: RoadGraph, low_m: np.ndarray, high_m: np.ndarray) -> np.ndarray:
    along_m, first, edge = graph.lines.along_m, graph.lines.segments, graph.segment_edge
    return (along_m[first + 1] > low_m[edge]) & (along_m[first] < high_m[edge])
