"""The base together with every road and joint that might be added to it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes

CONNECTOR = -1
"""The `way` of a link between a candidate road and the base. The base's edges have the rows of their ways."""
SPACING_M = 10.0
"""Between the vertices at which lines can be joined."""
NEAR_UNEXPLAINED_M = 200.0
"""Only so near to a fix that the base does not explain can it lack a road."""
CONNECTOR_TOLERANCES = 2.0
"""A connector is at most so many times the distance within which the two maps agree."""


def candidate_graph(comparison: Comparison, unexplained_xy: np.ndarray) -> RoadGraph:
    """The fixed base, the inferred edges near these places, and connectors between the two."""
    ways = comparison.open_ways
    base = graph_of(ways, np.arange(len(ways)), fixed=True).resample(SPACING_M)
    lines = comparison.inferred_lines.take(np.flatnonzero(~comparison.edges["in_area"].to_numpy(bool)))
    inferred = RoadGraph.from_lines(replace(lines, xy=lines.xy + comparison.shift)).resample(SPACING_M)
    joints = _possible_joints(comparison, base, inferred)
    away_m = KDTree(unexplained_xy).query(inferred.segments.middle, distance_upper_bound=NEAR_UNEXPLAINED_M)[
        0
    ]
    roads = RoadGraph.from_segments(inferred.segments.keep(np.isfinite(away_m)))

    old, new = base.segments, roads.segments
    near = LineIndex(roads.lines, CONNECTOR_TOLERANCES * comparison.tolerance_m).nearest(old.xy[joints], 2)
    is_close = near.line >= 0
    feet = len(old.xy) + roads.vertex[roads.lines.vertex_at(near.line[is_close], near.along_m[is_close])]
    connectors = np.column_stack([joints[np.nonzero(is_close)[0]], feet])
    segments = old.add_vertices(new.xy).add(len(old.xy) + new.ends)
    return RoadGraph.from_segments(segments.add(connectors, Attributes.of(len(connectors), way=CONNECTOR)))


def _possible_joints(comparison: Comparison, base: RoadGraph, inferred: RoadGraph) -> np.ndarray:
    """The vertices at which the base may be joined: its nodes, and where traffic has a junction or turns off.

    Between its nodes, a bridge or a tunnel is never joined.
    """
    index, steps = LineIndex(base.lines, comparison.tolerance_m), Samples.of(inferred.lines, SPACING_M)
    is_off = index.nearest(steps.xy, 3).parallel(steps.direction).sum(1) == 0
    changes = np.flatnonzero((np.diff(steps.line) == 0) & np.diff(is_off))
    turn_off_xy = steps.xy[changes + is_off[changes + 1]]
    xy = np.vstack([inferred.node_xy[inferred.degree > 2], turn_off_xy])
    reach_m = CONNECTOR_TOLERANCES * comparison.tolerance_m
    near = LineIndex(base.lines, reach_m).nearest(xy[KDTree(base.node_xy).query(xy)[0] > reach_m], 2)
    is_at_grade = (near.line >= 0) & (
        comparison.ways["layer"].to_numpy()[base.attributes.way[near.line]] == 0
    )
    between = base.vertex[base.lines.vertex_at(near.line[is_at_grade], near.along_m[is_at_grade])]
    return np.union1d(np.arange(len(base.degree)), between)
