"""Merge nearby junctions into one node and duplicate edges into one edge, and remove stubs and knots."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.angles import PARALLEL_COSINE, dot, right_of, unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.refine.insertion import VERTEX_SPACING_M


class CleanupParameters(NamedTuple):
    duplicate_m: float = 4.0
    """Edges closer than a lane's width are one."""
    junction_m: float = 12.0
    """Junctions closer together than a street's width are one."""
    min_median_m: float = 8.0
    """Except at the ends of a median crossover of this length or more."""
    merge_m: float = 20.0
    merge_ahead_m: tuple[float, float] = (25.0, 60.0)
    """A parallel road within `merge_m` of both these places ahead of a dead end takes its traffic."""
    stub_m: float = 15.0
    loop_m: float = 45.0
    """Shorter dead ends and loops are left over from joining lines."""
    turnaround_m: float = 22.0
    max_turnaround_length_m: float = 200.0
    """A loop that is narrower than this on average, and no longer, is a vehicle turning round in a
    dead end."""
    knot_cosine: float = -0.7
    """No road turns by over 135 degrees from one vertex to the next."""


CLEANUP = CleanupParameters()


def clean_topology(graph: RoadGraph, zoom: float) -> RoadGraph:
    """All the steps that a round ends with. The vertices come out evenly spaced."""
    graph = merge_duplicate_edges(graph.resample(VERTEX_SPACING_M), zoom)
    graph = remove_stubs(collapse_turnarounds(graph))
    return join_merging_roads(remove_stubs(merge_junctions(graph))).resample(VERTEX_SPACING_M)


def merge_duplicate_edges(graph: RoadGraph, zoom: float = 1.0) -> RoadGraph:
    """Merge each inner vertex with the nearest vertex of another edge that it lies on."""
    lines = graph.lines
    near = LineIndex(lines, CLEANUP.duplicate_m * zoom).nearest(lines.xy, 2)
    row = np.flatnonzero((near.line[:, 1] >= 0) & (graph.vertex >= len(graph.degree)))
    other = lines.vertex_at(near.line[row, 1], near.along_m[row, 1])
    return RoadGraph.from_segments(graph.segments.merge_vertices(graph.vertex[np.column_stack([row, other])]))


def merge_junctions(graph: RoadGraph) -> RoadGraph:
    """Contract the short edges between junctions, but for those that cross a median."""
    arriving, leaving, cosine = graph.turns
    meets_through_road = (np.abs(cosine) < PARALLEL_COSINE) & (graph.straight_on()[leaving] >= 0)
    is_crossover = (np.bincount(arriving, meets_through_road, 2 * len(graph)) > 0).reshape(-1, 2).all(1)
    is_short = graph.lines.length_m < np.where(is_crossover, CLEANUP.min_median_m, CLEANUP.junction_m)
    contracted = is_short & (graph.degree[graph.ends] > 2).all(1)
    return RoadGraph.from_segments(
        graph.segments.merge_vertices(graph.segments.ends[contracted[graph.segment_edge]])
    )


def remove_stubs(graph: RoadGraph) -> RoadGraph:
    is_dead_end, is_loop = graph.is_dead_end.any(1), graph.ends[:, 0] == graph.ends[:, 1]
    return graph.keep_edges(
        graph.lines.length_m >= np.select([is_dead_end, is_loop], [CLEANUP.stub_m, CLEANUP.loop_m], 0)
    )


def collapse_turnarounds(graph: RoadGraph) -> RoadGraph:
    """Make a dead end of each narrow loop, by merging its way out with its way back."""
    lines, first = graph.lines, graph.lines.segments
    xy = lines.xy - graph.node_xy[graph.ends[lines.line, 0]]
    area_m2 = np.abs(np.bincount(graph.segment_edge, dot(xy[first], right_of(xy[first + 1])), len(graph))) / 2
    is_narrow = (graph.ends[:, 0] == graph.ends[:, 1]) & (4 * area_m2 < CLEANUP.turnaround_m * lines.length_m)
    row = np.flatnonzero((is_narrow & (lines.length_m < CLEANUP.max_turnaround_length_m))[lines.line])
    if not len(row):
        return graph
    mirrored = (lines.bounds[:-1] + lines.bounds[1:] - 1)[lines.line[row]] - row
    return RoadGraph.from_segments(
        graph.segments.merge_vertices(graph.vertex[np.column_stack([row, mirrored])])
    )


def remove_knots(graph: RoadGraph) -> RoadGraph:
    """Remove the vertices at which an edge doubles back, until there are none."""
    while True:
        line, step = graph.lines.line, unit(np.diff(graph.lines.xy, axis=0))
        is_knot = np.zeros(len(line), bool)
        is_knot[1:-1] = (line[:-2] == line[2:]) & (dot(step[:-1], step[1:]) < CLEANUP.knot_cosine)
        graph = graph.keep_rows(~is_knot | graph.attributes.fixed[line])
        if len(graph.lines.line) == len(line):
            return graph


def join_merging_roads(graph: RoadGraph) -> RoadGraph:
    """Lead each dead end that runs beside a continuing road, as a ramp does, into that road."""
    lines = graph.lines
    arc = np.flatnonzero((graph.degree[graph.start_node] == 1) & ~graph.attributes.fixed.repeat(2))
    index, ahead = LineIndex(lines, CLEANUP.merge_m), -graph.departure[arc]
    first, second = (lines.xy[graph.start_row[arc]] + ahead * reach_m for reach_m in CLEANUP.merge_ahead_m)
    # The second place may lie at a crossroads, so all four of its edges are tried.
    near, far = index.nearest(first), index.nearest(second, 4)
    is_beside = [(found.abreast(lines) & found.parallel(ahead)).any(1) for found in (near, far)]
    merges = np.flatnonzero(is_beside[0] & is_beside[1])
    if not len(merges):
        return graph
    into = graph.vertex[lines.vertex_at(near.line[merges, 0], near.along_m[merges, 0])]
    return RoadGraph.from_segments(graph.segments.add(np.column_stack([graph.start_node[arc[merges]], into])))
