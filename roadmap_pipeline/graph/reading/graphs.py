"""A table of lines as a road graph."""

import geopandas as gpd
import numpy as np

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import NO_ID, Attributes


def graph_of(lines: gpd.GeoDataFrame, way: np.ndarray | int = NO_ID, fixed: bool = False) -> RoadGraph:
    """The graph of lines in metres, open in the directions that `oneway` allows.

    Lines join where they share one of their `node_ids` or, without that column, a vertex. Edges run from
    junction to junction however the lines were cut, unless `way` gives each line a number for its edges.
    """
    allowed = np.column_stack([np.ones(len(lines), bool), ~lines["oneway"].to_numpy(bool)])
    nodes = np.concatenate([np.empty(0, np.int64), *lines["node_ids"]]) if "node_ids" in lines else None
    attributes = Attributes.of(len(lines), way, allowed, fixed)
    return RoadGraph.from_ways(Polylines.from_shapely(lines.geometry), attributes, nodes)
