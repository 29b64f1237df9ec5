"""Keep of the selected edges only the roads that fixes bear out and that nobody has dismissed."""

from dataclasses import replace

import numpy as np

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.identity import is_dismissed_road
from roadmap_pipeline.findings.roads import RoadFindings
from roadmap_pipeline.findings.stretches import main_lines
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

ON_LINE_M = 1.0
JOINT_M = 12.0
"""A new road's vertices this near to where it meets the base are left out, so that it makes no kink there."""
SIMPLIFY_M = 0.5


def screened(graph: RoadGraph, comparison: Comparison) -> RoadGraph:
    """What stays is what the stage `changes` then reports as missing roads, and their short links."""
    settings, new = comparison.settings, graph.lines.take(np.flatnonzero(~graph.attributes.fixed))
    roads = np.array([each.geometry for each in RoadFindings(comparison).among_added(new)], object)
    good = Polylines.from_shapely(roads[~is_dismissed_road(roads, comparison.edges.crs, settings.dismissed)])
    lines, good = main_lines(new, settings.min_length_m), replace(good, xy=good.xy + comparison.shift)
    is_main, is_good = (
        LineIndex(each, ON_LINE_M).nearest(graph.lines.middle).line[:, 0] >= 0 for each in (lines, good)
    )
    is_new = ~graph.attributes.fixed & (is_good | ~is_main)
    part = components(len(graph.degree), graph.ends[is_new])[graph.ends[:, 0]]
    graph = graph.keep_edges(is_new & np.isin(part, part[is_new & is_good]))
    return _tidied(_without_spurs(graph, settings.min_length_m))


def _without_spurs(graph: RoadGraph, min_length_m: float) -> RoadGraph:
    while True:
        is_spur = graph.is_dead_end.any(1) & (graph.lines.length_m < min_length_m)
        if not (is_spur & ~graph.attributes.fixed).any():
            return graph
        graph = graph.keep_edges(~is_spur)


def _tidied(graph: RoadGraph) -> RoadGraph:
    lines, fixed = graph.lines, graph.attributes.fixed
    meets_base = np.isin(graph.ends, graph.ends[fixed])[lines.line]
    to_end_m = np.column_stack([lines.along_m, lines.length_m[lines.line] - lines.along_m])
    is_long = lines.length_m[lines.line] > 3 * JOINT_M
    is_kink = (meets_base & (to_end_m < JOINT_M)).any(1) & is_long & ~fixed[lines.line]
    return graph.keep_rows(~is_kink).simplify(SIMPLIFY_M)
