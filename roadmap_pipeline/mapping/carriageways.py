"""Tell a dual carriageway from a two-way road, by how far apart its two directions drive."""

import numpy as np
from scipy.sparse import csr_array

from roadmap_pipeline.compute.runs import bounds_of, run_endpoints
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import Graph, groups
from roadmap_pipeline.mapping.growth import with_strokes
from roadmap_pipeline.mapping.laying import SNAP_M
from roadmap_pipeline.mapping.pinches import unpinched
from roadmap_pipeline.mapping.traffic import Traffic

DIVIDED_M = 7.5
"""Directions further apart than this have a median between them; two lanes each way are 7 m apart."""
SURE_ERRORS = 1.0
"""The gap must exceed that by this many standard errors."""
MIN_SHARE = 0.04
"""Of the passes, in the quieter direction."""
STRETCH_M, POOLING_ROUNDS = 120.0, 2
"""The gap is measured on stretches this long, each helped by this many before and after it."""
MIN_DIVIDED_M = 100.0
"""A shorter median is a traffic island."""
START_OFFSET_M = 7.0
"""Each new carriageway starts this far from the old line; the next refit finds its place."""


def divided_links(traffic: Traffic) -> np.ndarray:
    """Which links of the graph lie on a stretch whose directions are clearly apart."""
    lines, edge = traffic.graph.lines, traffic.matched("edge")
    parts = np.maximum(np.round(lines.length_m / STRETCH_M), 1).astype(np.int64)
    bounds = bounds_of(parts)

    def stretch_at(edge: np.ndarray, along_m: np.ndarray) -> np.ndarray:
        return bounds[edge] + np.minimum(
            (along_m / lines.length_m[edge] * parts[edge]).astype(np.int64), parts[edge] - 1
        )

    gap_m, weight = traffic.gaps(stretch_at(edge, traffic.matched("along_m")), bounds[-1])
    sums = np.column_stack([weight, weight * gap_m])
    pooling = _pooling(traffic.graph, bounds)
    for _ in range(POOLING_ROUNDS):
        sums = pooling @ sums
    gap_m = sums[:, 1] / sums[:, 0]
    error_m = traffic.matcher.usual_sigma_m / np.sqrt(sums[:, 0])
    divided = gap_m * (traffic.side or np.sign(gap_m)) - SURE_ERRORS * error_m > DIVIDED_M
    divided &= (traffic.arc_passes.min(1) > MIN_SHARE * traffic.passes).repeat(parts)
    return divided[stretch_at(lines.line[lines.segments], lines.along_m[lines.segments])]


def _pooling(graph: Graph, bounds: np.ndarray) -> csr_array:
    """Adds to each stretch half of the stretches before and after it, also straight on through nodes."""
    stretch, onward = np.arange(bounds[-1]), graph.straight_on()
    inner = np.setdiff1d(stretch, bounds)
    tips = run_endpoints(bounds)
    rows = np.concatenate([stretch, stretch, inner, inner - 1, tips[onward >= 0]])
    columns = np.concatenate([stretch, stretch, inner - 1, inner, tips[onward[onward >= 0]]])
    return csr_array((np.full(len(rows), 0.5), (rows, columns)), shape=(len(stretch),) * 2)


def with_carriageways(graph: Graph, arc_passes: np.ndarray, kept: np.ndarray, divided: np.ndarray) -> Graph:
    """The `kept` links, with each long run of `divided` ones laid as two lines that meet at its ends."""
    divided = divided & kept
    xy, links = graph.as_strands(np.ones(len(graph.degree), bool))
    strand = groups(len(xy), links[divided])[links[:, 0]]
    link_m = np.diff(graph.lines.along_m)[graph.lines.segments]
    divided = divided & (np.bincount(strand, link_m * divided)[strand] > MIN_DIVIDED_M)
    middle = Graph.from_links(xy, links[divided]).lines
    taper = np.minimum(middle.along_m, middle.length_m[middle.line] - middle.along_m) > 0
    shift = middle.normals * (START_OFFSET_M * taper)[:, None]
    bounds = bounds_of(np.tile(np.diff(middle.bounds), 2))
    pairs = Polylines(np.vstack([middle.xy + shift, middle.xy - shift]), bounds)
    xy, links, kept = unpinched(graph, arc_passes, kept & ~divided)
    return with_strokes(Graph.from_links(xy, links[kept]), pairs, SNAP_M)
