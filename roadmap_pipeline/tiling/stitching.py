"""Join the tiles' graphs into one.

Two tiles draw the road at their border a little differently, and may put it on different sides. So
each keeps its roads a short way past the border. In that overlap a link that runs along a road already
laid is that road, and is left out; the links that remain connect to it. Roads that only cross are never
joined, so overpasses stay unconnected.
"""

import numpy as np
import shapely

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import BEAD_M, Graph
from roadmap_pipeline.mapping.growth import with_strokes
from roadmap_pipeline.mapping.tidying import without_stubs

OVERLAP_M = 24.0
"""How far past its border a tile keeps its roads: further than two tiles disagree on where one runs."""
ARM_M = 24.0
"""A junction is kept or left out together with this much of each arm."""
ALONG_COSINE = 0.8
CANDIDATES = 4
LOOSE_END_FACTOR = 3.0
"""A road that was cut, and found nothing to continue it, looks this much further for a road to join."""


def stitched(lines: np.ndarray, corner: np.ndarray, tile_m: float, join_m: float) -> Graph:
    """`lines` are the edges of all tiles' graphs, and `corner` the south-west corner of each one's tile.

    Roads of different tiles that run within `join_m` of each other are one.
    """
    # Tiles of one colour on a chessboard of four colours do not touch, so they are laid together.
    colour = np.round(corner / tile_m).astype(np.int64) % 2 @ (2, 1)
    graph, rests = Graph.from_lines(Polylines.from_arrays([])), []
    for each in np.unique(colour):
        layer, rest = _clipped(lines[colour == each], corner[colour == each], tile_m)
        graph = _laid_over(graph, layer, join_m)
        rests.append(rest.to_shapely())
    if not len(graph):
        return graph
    rest, reach_m = Polylines.from_shapely(np.concatenate(rests)), LOOSE_END_FACTOR * join_m
    graph = _with_ends_tied(graph, rest.xy[rest.bounds[:-1]], reach_m)
    return without_stubs(_with_rests(graph, rest, join_m, reach_m))


def _clipped(lines: np.ndarray, corner: np.ndarray, tile_m: float) -> tuple[Graph, Polylines]:
    """The graph of the links in their own tile or its overlap, and the rest of each edge from its cut."""
    beaded = Polylines.from_shapely(shapely.segmentize(lines, BEAD_M))
    graph = Graph.from_lines(beaded)
    xy, links = graph.as_links()
    from_middle_m = np.abs(_anchors(graph) - corner[graph.link_edge] - tile_m / 2).max(1)
    kept = from_middle_m < tile_m / 2 + OVERLAP_M
    halo, cut_xy = Graph.from_links(xy, links[~kept]), xy[np.intersect1d(links[kept], links[~kept])]
    arc = np.flatnonzero(_among(halo.node_xy[halo.tail], cut_xy))
    return Graph.from_links(xy, links[kept]), directed(halo.lines, arc >> 1, arc & 1 == 0)


def _among(xy: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(xy @ (1, 1j), others @ (1, 1j))


def _anchors(graph: Graph) -> np.ndarray:
    """The place that decides whether each link is kept: its middle, or the junction that it lies at."""
    lines, edge, first = graph.lines, graph.link_edge, graph.lines.segments
    along_m = (lines.along_m[first] + lines.along_m[first + 1]) / 2
    left_m = lines.length_m[edge] - along_m
    node = graph.ends[edge, (left_m < along_m).astype(int)]
    at_junction = (np.minimum(along_m, left_m) < ARM_M) & (graph.degree[node] > 2)
    return np.where(at_junction[:, None], graph.node_xy[node], (lines.xy[first] + lines.xy[first + 1]) / 2)


def _laid_over(earlier: Graph, later: Graph, join_m: float) -> Graph:
    if not (len(earlier) and len(later)):
        return earlier if len(earlier) else later
    (old_xy, old_links), (xy, links) = earlier.as_links(), later.as_links()
    start, end = xy[links[:, 0]], xy[links[:, 1]]
    road = _road_along(earlier, (start + end) / 2, unit(end - start), join_m)
    covered = road >= 0
    bead = np.arange(len(xy)) + len(old_xy)
    joint, road = links[covered].ravel(), road[covered].repeat(2)
    target = _nearest_beads(earlier, road, xy[joint])
    bead[joint] = target
    # Two roads that came from two tiles know nothing of each other. This tile may have their junction.
    road_of = np.zeros(len(xy), np.int64)
    road_of[joint] = road
    meet = (earlier.ends[road][:, :, None] == earlier.ends[road_of[joint]][:, None]).any((1, 2))
    ties = np.column_stack([target, bead[joint]])[~meet]
    return Graph.from_links(np.vstack([old_xy, xy]), np.vstack([old_links, bead[links[~covered]], ties]))


def _with_ends_tied(graph: Graph, cut_xy: np.ndarray, reach_m: float) -> Graph:
    """Where one tile has two carriageways and the next has one road, this joins the second to it."""
    tip = graph.node_xy[graph.tail]
    arc = np.flatnonzero((graph.degree[graph.tail] == 1) & _among(tip, cut_xy))
    onward = -graph.departure[arc]
    ahead = tip[arc] + BEAD_M * onward
    road = _road_along(graph, ahead, onward, reach_m, unless=arc >> 1)
    found = road >= 0
    ties = np.column_stack([graph.tail[arc[found]], _nearest_beads(graph, road[found], ahead[found])])
    xy, links = graph.as_links()
    return Graph.from_links(xy, np.vstack([links, ties]))


def _with_rests(graph: Graph, rest: Polylines, join_m: float, reach_m: float) -> Graph:
    """A cut road that the next tile lacks runs on as its own tile drew it, to the road that it meets."""
    loose = np.flatnonzero(_among(rest.xy[rest.bounds[:-1]], graph.node_xy[graph.degree == 1]))
    rest = rest.take(loose)
    xy, last = rest.xy.copy(), rest.bounds[1:] - 1
    near = LineIndex(graph.lines, reach_m).nearest(xy[last], 2)
    beside = near.abreast(graph.lines)
    found = np.flatnonzero(beside.any(1))
    slot = beside[found].argmax(1)
    xy[last[found]] = graph.lines.point_at(near.line[found, slot], near.along_m[found, slot])
    return with_strokes(graph, Polylines(xy, rest.bounds), join_m)


def _road_along(
    graph: Graph, xy: np.ndarray, direction: np.ndarray, reach_m: float, unless: np.ndarray | int = -1
) -> np.ndarray:
    """For each point, the nearest edge that runs its way or the opposite way; -1 if there is none."""
    near = LineIndex(graph.lines, reach_m).nearest(xy, CANDIDATES)
    fits = (np.abs(near.cosine(direction)) > ALONG_COSINE) & (near.line != np.reshape(unless, (-1, 1)))
    return np.where(fits.any(1), near.line[np.arange(len(xy)), fits.argmax(1)], -1)


def _nearest_beads(graph: Graph, edge: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The bead of each edge that is nearest to its point."""
    along_m = shapely.line_locate_point(graph.lines.to_shapely()[edge], shapely.points(xy))
    return graph.bead[graph.lines.vertex_at(edge, along_m)]
