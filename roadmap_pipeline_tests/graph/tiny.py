"""Graphs of a few lines."""

import numpy as np

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes

ONEWAY = np.array([True, False])


def lines_of(*lines):
    return Polylines.from_arrays([np.array(line, float) for line in lines])


def graph_of(*lines, **attributes):
    """An edge for each line."""
    return RoadGraph.from_lines(lines_of(*lines), Attributes.of(len(lines), **attributes))


def grid(blocks, block_m=100):
    corners = range(0, (blocks + 1) * block_m, block_m)
    east = [[(x, y), (x + block_m, y)] for x in corners[:-1] for y in corners]
    return east + [[point[::-1] for point in line] for line in east]
