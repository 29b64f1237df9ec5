"""Where a map really has its roads. An extract's ways run on past the box that it was cut to."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.spatial import Delaunay, QhullError

from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

MARGIN_M = 50.0
MIN_SPAN_M, SPAN_EDGES = 1000.0, 2.0
"""Junctions enclose covered ground if they are no farther apart than this, or so many of the long edges."""
LONG_QUANTILE = 0.9
FRINGE_M, CUT_SHARE = 200.0, 0.05
"""Ways that leave an extract still meet each other this far out. So where more than this share of the
traffic's roads lie beyond a map, it is taken for an extract, and its fringe does not count."""
CELL_M = 100.0
"""One junction stands for all in a cell of this size."""


class Coverage:
    """The alpha shape of a graph's junctions.

    A way that runs out of an extract meets no other there, so it ends in a dead end and covers nothing.
    """

    def __init__(self, graph: RoadGraph, bounds: gpd.GeoSeries | None, driven: Polylines) -> None:
        """`bounds` is the box that the extract states, and `driven` are the lines of the traffic."""
        inner = graph.lines.take(np.flatnonzero((graph.degree[graph.ends] > 1).all(1)))
        by_length = np.sort(np.append(inner.length_m, 0))
        long_m = by_length[np.searchsorted(np.cumsum(by_length), LONG_QUANTILE * by_length.sum())]
        area = _alpha_shape(graph.node_xy[graph.degree > 2], max(MIN_SPAN_M, SPAN_EDGES * long_m))
        self.is_cut = False
        if area.is_empty:
            area = shapely.convex_hull(shapely.multipoints(graph.lines.xy))
        else:
            is_off = LineIndex(graph.lines, MARGIN_M).nearest(driven.middle).line[:, 0] < 0
            is_beyond = is_off & ~shapely.contains_xy(area, *driven.middle.T)
            self.is_cut = driven.length_m[is_beyond].sum() > CUT_SHARE * driven.length_m.sum()
        self._area = shapely.buffer(area, -FRINGE_M if self.is_cut else MARGIN_M)
        self._box = None if bounds is None else bounds.union_all()
        shapely.prepare(self._area)

    def contains(self, xy: np.ndarray) -> np.ndarray:
        return shapely.contains_xy(self._area, *xy.T) & self.is_in_box(xy)

    def is_in_box(self, xy: np.ndarray) -> np.ndarray | bool:
        return self._box is None or shapely.contains_xy(self._box, *xy.T)


def _alpha_shape(xy: np.ndarray, max_side_m: float) -> shapely.Geometry:
    """The union of the Delaunay triangles with no longer side, and all that they enclose."""
    outline = shapely.get_coordinates(shapely.convex_hull(shapely.multipoints(xy)))
    xy = np.vstack([xy[np.unique(cell_keys(xy, CELL_M), return_index=True)[1]], outline])
    try:
        triangles = xy[Delaunay(xy - xy[:1]).simplices]
    except (QhullError, ValueError):  # fewer than three junctions, or all in a line
        return shapely.Polygon()
    triangles = triangles[norm(triangles - np.roll(triangles, 1, axis=1)).max(1) <= max_side_m]
    parts = shapely.get_parts(shapely.coverage_union_all(shapely.polygons(triangles)))
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts)))
