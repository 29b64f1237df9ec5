"""Make one node of a tangle and one road of two that coincide."""

import numpy as np

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.geometry.angles import dot, unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import STRAIGHT_ON_COSINE, Graph, groups

ZIP_M = 4.0
"""Edges this close are one."""
JUNCTION_M = 12.0
"""Junctions closer together than this are one."""
RUNG_M, RUNG_COSINE = 8.0, 0.7
"""Except across a median: at least this wide, and crossed at 45 degrees or more."""
MERGE_M, MERGE_PROBES_M = 20.0, (25.0, 60.0)
"""A road this near to both of these places ahead of a dead end takes its traffic, at the first."""
JUNCTION_ARMS = 4
"""The second place may lie at a junction, nearer to a side road; this many edges are tried there."""
STUB_M, LOOP_M = 15.0, 45.0
"""Shorter dead ends and loops are left over from joining lines."""
FOLD_COSINE = -0.7
"""No road turns by over 135 degrees from one bead to the next: that is a knot in the line."""


def tidied(graph: Graph) -> Graph:
    """The graph with its near misses merged, its stubs gone and its beads evenly spaced."""
    graph = graph.rebeaded()
    graph = _merged(graph, _coinciding(graph))
    graph = without_stubs(graph)
    graph = _merged(graph, _within_junctions(graph))
    return merging_on(without_stubs(graph)).rebeaded()


def without_stubs(graph: Graph) -> Graph:
    dead_end, loop = (graph.degree[graph.ends] == 1).any(1), graph.ends[:, 0] == graph.ends[:, 1]
    return graph.keeping(graph.lines.length_m >= np.select([dead_end, loop], [STUB_M, LOOP_M], 0))


def unfolded(graph: Graph) -> Graph:
    """Without the beads at which an edge doubles back."""
    xy, line = graph.lines.xy, graph.lines.line
    while True:
        step = unit(np.diff(xy, axis=0))
        folds = np.flatnonzero((line[:-2] == line[2:]) & (dot(step[:-1], step[1:]) < FOLD_COSINE)) + 1
        if not len(folds):
            return Graph(Polylines(xy, run_bounds(line)), graph.ends)
        xy, line = np.delete(xy, folds, 0), np.delete(line, folds)


def merging_on(graph: Graph) -> Graph:
    """With each dead end that runs beside a road that goes on, as a carriageway or ramp does, led into it."""
    lines, arc = graph.lines, np.flatnonzero(graph.degree[graph.tail] == 1)
    index, ahead = LineIndex(lines, MERGE_M), -graph.departure[arc]
    first, second = (lines.xy[graph.tips[arc]] + ahead * reach_m for reach_m in MERGE_PROBES_M)
    near, far = index.nearest(first), index.nearest(second, JUNCTION_ARMS)
    beside = [
        found.abreast(lines) & (np.abs(found.cosine(ahead)) > STRAIGHT_ON_COSINE) for found in (near, far)
    ]
    merges = np.flatnonzero(beside[0][:, 0] & beside[1].any(1))
    if not len(merges):
        return graph
    into = lines.vertex_at(near.line[merges, 0], near.along_m[merges, 0])
    xy, links = graph.as_links()
    return Graph.from_links(
        xy, np.vstack([links, np.column_stack([graph.tail[arc[merges]], graph.bead[into]])])
    )


def _coinciding(graph: Graph) -> np.ndarray:
    """Pairs of beads on different edges that lie on one another."""
    lines = graph.lines
    near = LineIndex(lines, ZIP_M).nearest(lines.xy, 2)
    vertex = np.flatnonzero((near.line[:, 1] >= 0) & (graph.bead >= len(graph.degree)))

    return np.column_stack(
        [graph.bead[vertex], graph.bead[lines.vertex_at(near.line[vertex, 1], near.along_m[vertex, 1])]]
    )


def _within_junctions(graph: Graph) -> np.ndarray:
    """The links of the short edges between junctions."""
    short = (graph.lines.length_m < JUNCTION_M) & (graph.degree[graph.ends] > 2).all(1)
    return graph.as_links()[1][(short & ~_rungs(graph))[graph.link_edge]]


def _rungs(graph: Graph) -> np.ndarray:
    """Edges that lead across from one carriageway to another running beside it."""
    onward = graph.straight_on()
    arc, other = graph.arc_pairs
    across = np.abs(graph.pair_cosine) < RUNG_COSINE
    crossed = np.bincount(arc, across & (onward[other] >= 0), 2 * len(graph)) > 0
    return crossed.reshape(-1, 2).all(1) & (graph.lines.length_m > RUNG_M)


def _merged(graph: Graph, pairs: np.ndarray) -> Graph:
    """With each group of paired beads made one, at their mean."""
    xy, links = graph.as_links()
    group = groups(len(xy), pairs)
    mean = np.column_stack([np.bincount(group, column) for column in xy.T]) / np.bincount(group)[:, None]
    return Graph.from_links(mean, group.take(links))
