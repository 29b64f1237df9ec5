"""Join the tiles' graphs into one.

Two tiles draw the road at their border a little differently, and may put it on different sides. So
each keeps its roads a short way past the border. In that overlap, a segment parallel to a road that is
already there is that road, and is left out. The segments that remain connect to it. Roads that only
cross are never joined, so overpasses stay unconnected.
"""

import logging
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.cleanup.topology import remove_knots, remove_stubs
from roadmap_pipeline.mapping.draft import SIMPLIFY_M, Draft
from roadmap_pipeline.mapping.refine.insertion import VERTEX_SPACING_M, insert_lines
from roadmap_pipeline.matching.matcher import road_sigma_m
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)


class StitchingParameters(NamedTuple):
    overlap_m: float = 24.0
    """How far past its border a tile keeps its roads: further than two tiles disagree on where one runs."""
    join_sigmas: float = 1.5
    """Two tiles' lines this near to each other are one road."""
    arm_m: float = 24.0
    """A junction is kept or left out together with this much of each arm."""
    loose_end_factor: float = 3.0
    """A road that was cut, and found nothing to continue it, looks this much further for a road to join."""


STITCHING = StitchingParameters()


def stitch_drafts(tables: Tables) -> Draft:
    """One draft from those of all tiles, whose tables have a column `tile`."""
    log.info("Stitching %d tiles", len(tables["tiles"]))
    edges, areas, scales = tables["draft_edges"], tables["draft_areas"], tables["scales"].iloc[0]
    corner, sigma_m = tables["tiles"][["west_m", "south_m"]].to_numpy(), road_sigma_m(scales["noise_m"])

    def within_own_tile(table: gpd.GeoDataFrame, margin_m: float) -> np.ndarray:
        boxes = shapely.box(*(corner - margin_m).T, *(corner + scales["tile_m"] + margin_m).T)
        return shapely.intersection(table.geometry.to_numpy(), boxes[table["tile"]])

    join_m = STITCHING.join_sigmas * sigma_m
    graph = stitch(edges.geometry.to_numpy(), corner[edges["tile"]], scales["tile_m"], join_m).simplify(
        SIMPLIFY_M
    )
    edges = edges.set_geometry(within_own_tile(edges, STITCHING.overlap_m)).explode()
    tiles = Draft.from_tables({"draft_edges": edges[edges.length > 0], "draft_areas": areas})
    outlines = shapely.get_parts(shapely.union_all(within_own_tile(areas, 0)))
    return tiles.carried_to(graph, STITCHING.overlap_m, sigma_m)._replace(
        areas=outlines[shapely.area(outlines) > 0]
    )


def stitch(lines: np.ndarray, corner: np.ndarray, tile_m: float, join_m: float) -> RoadGraph:
    """`lines` are the edges of all tiles' graphs, and `corner` the south-west corner of each one's tile."""
    if not len(lines):
        return RoadGraph.empty()
    # Tiles of one colour on a chessboard of four colours do not touch, so they are added together.
    colour = np.round(corner / tile_m).astype(np.int64) % 2 @ (2, 1)
    graph, cut_off = RoadGraph.empty(), []
    for each in np.unique(colour):
        layer, remainder = _clip(lines[colour == each], corner[colour == each], tile_m)
        graph = _overlay(graph, layer, join_m)
        cut_off.append(remainder.to_shapely())
    remainders, reach_m = Polylines.from_shapely(np.concatenate(cut_off)), STITCHING.loose_end_factor * join_m
    graph = _join_loose_ends(graph, remainders.xy[remainders.bounds[:-1]], reach_m)
    return remove_stubs(remove_knots(_restore_remainders(graph, remainders, join_m, reach_m)))


def _clip(lines: np.ndarray, corner: np.ndarray, tile_m: float) -> tuple[RoadGraph, Polylines]:
    """The graph of the segments in their own tile or its overlap, and the rest of each edge from its cut."""
    graph = RoadGraph.from_lines(Polylines.from_shapely(shapely.segmentize(lines, VERTEX_SPACING_M)))
    segments, from_middle_m = (
        graph.segments,
        np.abs(_anchors(graph) - corner[graph.segment_edge] - tile_m / 2).max(1),
    )
    kept = from_middle_m < tile_m / 2 + STITCHING.overlap_m
    halo = RoadGraph.from_segments(segments.keep(~kept))
    cut_xy = segments.xy[np.intersect1d(segments.ends[kept], segments.ends[~kept])]
    from_cut = np.flatnonzero(_is_among(halo.node_xy[halo.start_node], cut_xy))
    return RoadGraph.from_segments(segments.keep(kept)), halo.arc_lines(from_cut)


def _is_among(xy: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(xy @ (1, 1j), others @ (1, 1j))


def _anchors(graph: RoadGraph) -> np.ndarray:
    """The place that decides whether each segment is kept: its middle, or the junction that it lies at."""
    lines, edge, first = graph.lines, graph.segment_edge, graph.lines.segments
    along_m = (lines.along_m[first] + lines.along_m[first + 1]) / 2
    left_m = lines.length_m[edge] - along_m
    node = graph.ends[edge, (left_m < along_m).astype(int)]
    at_junction = (np.minimum(along_m, left_m) < STITCHING.arm_m) & (graph.degree[node] > 2)
    return np.where(at_junction[:, None], graph.node_xy[node], graph.segments.middle)


def _overlay(earlier: RoadGraph, later: RoadGraph, join_m: float) -> RoadGraph:
    """Add the segments of `later` that `earlier` lacks, and connect them to it."""
    if not (len(earlier) and len(later)):
        return earlier if len(earlier) else later
    xy, ends = later.segments.xy, later.segments.ends
    edge = _parallel_edge(earlier, later.segments.middle, unit(xy[ends[:, 1]] - xy[ends[:, 0]]), join_m)
    is_covered, vertex = edge >= 0, np.arange(len(xy)) + len(earlier.segments.xy)
    shared, edge = ends[is_covered].ravel(), edge[is_covered].repeat(2)
    vertex[shared] = target = _nearest_vertices(earlier, edge, xy[shared])
    # Two roads that came from two tiles know nothing of each other. This tile may have their junction.
    edge_of = np.zeros(len(xy), np.int64)
    edge_of[shared] = edge
    already_meet = (earlier.ends[edge][:, :, None] == earlier.ends[edge_of[shared]][:, None]).any((1, 2))
    added = np.vstack([vertex[ends[~is_covered]], np.column_stack([target, vertex[shared]])[~already_meet]])
    return RoadGraph.from_segments(earlier.segments.add_vertices(xy).add(added))


def _join_loose_ends(graph: RoadGraph, cut_xy: np.ndarray, reach_m: float) -> RoadGraph:
    """Where one tile has two carriageways and the next has one road, this joins the second to it."""
    start_xy = graph.node_xy[graph.start_node]
    arc = np.flatnonzero((graph.degree[graph.start_node] == 1) & _is_among(start_xy, cut_xy))
    onward = -graph.departure[arc]
    ahead = start_xy[arc] + VERTEX_SPACING_M * onward
    edge = _parallel_edge(graph, ahead, onward, reach_m, other_than=arc >> 1)
    found = edge >= 0
    joins = np.column_stack(
        [graph.start_node[arc[found]], _nearest_vertices(graph, edge[found], ahead[found])]
    )
    return RoadGraph.from_segments(graph.segments.add(joins))


def _restore_remainders(graph: RoadGraph, remainders: Polylines, join_m: float, reach_m: float) -> RoadGraph:
    """A cut road that the next tile lacks runs on as its own tile drew it, to the road that it meets."""
    is_loose = _is_among(remainders.xy[remainders.bounds[:-1]], graph.node_xy[graph.degree == 1])
    remainders = remainders.take(np.flatnonzero(is_loose))
    xy, last = remainders.xy.copy(), remainders.bounds[1:] - 1
    near = LineIndex(graph.lines, reach_m).nearest(xy[last], 2)
    is_abreast = near.abreast(graph.lines)
    found = np.flatnonzero(is_abreast.any(1))
    slot = is_abreast[found].argmax(1)
    xy[last[found]] = graph.lines.point_at(near.line[found, slot], near.along_m[found, slot])
    return insert_lines(graph, Polylines(xy, remainders.bounds), join_m)


def _parallel_edge(
    graph: RoadGraph, xy: np.ndarray, direction: np.ndarray, reach_m: float, other_than: np.ndarray | int = -1
) -> np.ndarray:
    """For each point, the nearest parallel edge among the four that a crossroads has, or -1."""
    near = LineIndex(graph.lines, reach_m).nearest(xy, 4)
    fits = near.parallel(direction) & (near.line != np.reshape(other_than, (-1, 1)))
    return np.where(fits.any(1), near.line[np.arange(len(xy)), fits.argmax(1)], -1)


def _nearest_vertices(graph: RoadGraph, edge: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The vertex of each edge that is nearest to its point."""
    along_m = shapely.line_locate_point(graph.lines.to_shapely()[edge], shapely.points(xy))
    return graph.vertex[graph.lines.vertex_at(edge, along_m)]
