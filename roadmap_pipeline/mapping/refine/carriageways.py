"""Tell a dual carriageway from a two-way road, by how far apart its two directions drive."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.compute.runs import bounds_of, run_endpoints
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine.insertion import SNAP_M, insert_lines


class CarriagewayParameters(NamedTuple):
    divided_m: float = 7.5
    """Directions further apart than this have a median between them. Two lanes each way are 7 m apart."""
    sure_errors: float = 1.0
    """The gap must exceed that by this many standard errors."""
    min_share: float = 0.04
    """With less of the passes than this, the quieter direction may be mismatches."""
    stretch_m: float = 120.0
    pooled_stretches: int = 2
    """The gap is measured on stretches this long, each helped by this many before and after it."""
    min_length_m: float = 100.0
    """A shorter median is a traffic island."""
    start_offset_m: float = 7.0
    """Each new carriageway starts this far from the old line, and the next refit finds its place."""


CARRIAGEWAYS = CarriagewayParameters()


def divided_segments(matched: MatchedGraph) -> np.ndarray:
    """Which segments of the graph lie on a stretch whose directions are clearly apart."""
    graph, lines = matched.graph, matched.graph.lines
    parts = np.maximum(np.round(lines.length_m / CARRIAGEWAYS.stretch_m), 1).astype(np.int64)
    bounds = bounds_of(parts)

    def stretch_at(edge: np.ndarray, along_m: np.ndarray) -> np.ndarray:
        part = (along_m / lines.length_m[edge] * parts[edge]).astype(np.int64)
        return bounds[edge] + np.minimum(part, parts[edge] - 1)

    stretch = stretch_at(matched.of_fixes("edge"), matched.of_fixes("along_m"))
    gap_m, weight = matched.direction_gaps(stretch, bounds[-1])
    sums, pooling = np.column_stack([weight, weight * gap_m]), _pooling(graph, bounds)
    for _ in range(CARRIAGEWAYS.pooled_stretches):
        sums = pooling @ sums
    gap_m, error_m = sums[:, 1] / sums[:, 0], matched.matcher.usual_sigma_m / np.sqrt(sums[:, 0])
    least_gap_m = gap_m * (matched.driving_side or np.sign(gap_m)) - CARRIAGEWAYS.sure_errors * error_m
    is_two_way = matched.arc_passes.min(1) > CARRIAGEWAYS.min_share * matched.passes
    is_divided = (least_gap_m > CARRIAGEWAYS.divided_m * matched.fixes.zoom) & (
        is_two_way & ~graph.attributes.fixed
    ).repeat(parts)
    return is_divided[stretch_at(graph.segment_edge, lines.along_m[lines.segments])]


def _pooling(graph: RoadGraph, bounds: np.ndarray) -> csr_array:
    """Adds to each stretch half of the stretches before and after it, also straight on through nodes."""
    stretch, opposite, at_node = np.arange(bounds[-1]), graph.straight_on(), run_endpoints(bounds)
    inner = np.setdiff1d(stretch, bounds)
    rows = np.concatenate([stretch, stretch, inner, inner - 1, at_node[opposite >= 0]])
    columns = np.concatenate([stretch, stretch, inner - 1, inner, at_node[opposite[opposite >= 0]]])
    return csr_array((np.full(len(rows), 0.5), (rows, columns)), shape=(len(stretch),) * 2)


def split_carriageways(
    graph: RoadGraph, kept: np.ndarray, divided: np.ndarray, zoom: float = 1.0
) -> RoadGraph:
    """The `kept` segments, with each long run of `divided` ones made two lines.

    They meet where the road goes on undivided.
    """
    roads, divided = graph.disconnect_crossings(np.ones(len(graph.degree), bool)), divided & kept
    run = components(len(roads.xy), roads.ends[divided])[roads.ends[:, 0]]
    divided &= np.bincount(run, roads.length_m * divided)[run] > CARRIAGEWAYS.min_length_m
    chained = RoadGraph.from_segments(roads.keep(divided))
    middle = chained.lines.take(np.flatnonzero(~chained.attributes.fixed))
    is_inner = np.minimum(middle.along_m, middle.length_m[middle.line] - middle.along_m) > 0
    is_dead_end = np.isin(middle.xy @ (1, 1j), graph.node_xy[graph.degree == 1] @ (1, 1j))
    shift = middle.normals * (CARRIAGEWAYS.start_offset_m * zoom * (is_inner | is_dead_end))[:, None]
    pairs = Polylines(
        np.vstack([middle.xy + shift, middle.xy - shift]), bounds_of(np.tile(np.diff(middle.bounds), 2))
    )
    return insert_lines(RoadGraph.from_segments(graph.segments.keep(kept & ~divided)), pairs, SNAP_M)
