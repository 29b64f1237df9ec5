"""The loop that turns strokes into a graph which explains the traces."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import in_parallel
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.cleanup.areas import keep_ways_through, open_areas
from roadmap_pipeline.mapping.cleanup.overpasses import overpass_nodes, separate_levels
from roadmap_pipeline.mapping.cleanup.topology import (
    clean_topology,
    collapse_turnarounds,
    join_merging_roads,
    remove_knots,
    remove_stubs,
)
from roadmap_pipeline.mapping.matched_graph import MatchedGraph, WorkingFixes
from roadmap_pipeline.mapping.refine.carriageways import CARRIAGEWAYS, divided_segments, split_carriageways
from roadmap_pipeline.mapping.refine.growing import unmatched_subtraces
from roadmap_pipeline.mapping.refine.insertion import insert_lines
from roadmap_pipeline.mapping.refine.pruning import needed_edges
from roadmap_pipeline.mapping.refine.refitting import refit
from roadmap_pipeline.mapping.refine.trimming import driven_segments, supported_segments
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.matching.matcher import road_sigma_m

log = logging.getLogger(__name__)


class LoopParameters(NamedTuple):
    stroke_join_sigmas: float = 1.3
    """A stroke this near to an earlier one is the same road, as is any nearer than a median is wide."""
    min_growth: float = 0.01
    """Growing ends early with a round that adds less than this share of the length."""
    carriageway_rounds: range = range(1, 4)
    """Carriageways are split once the roads connect, and early enough for their junctions to grow again."""


LOOP = LoopParameters()


class Refined(NamedTuple):
    graph: RoadGraph
    areas: np.ndarray
    last_match: MatchedGraph


def refine(strokes: Polylines, fixes: WorkingFixes, settings: MapSettings) -> Refined:
    """Grow a graph from the strokes, the busiest first.

    Two last rounds only prune and refit, so that no untested edge remains.
    """
    join_m = max(LOOP.stroke_join_sigmas * road_sigma_m(fixes.noise_m), CARRIAGEWAYS.divided_m * fixes.zoom)
    matched = MatchedGraph.of(
        clean_topology(insert_lines(RoadGraph.empty(), strokes, join_m), fixes.zoom), fixes
    )
    for number in range(settings.rounds):
        log.info("Growing the map: round %d of at most %d", number + 1, settings.rounds)
        pruned, subtraces = in_parallel(
            partial(_revise, matched, number, settings.caution), partial(unmatched_subtraces, matched, number)
        )
        grown = insert_lines(pruned, *subtraces)
        matched = MatchedGraph.of(clean_topology(grown, fixes.zoom), fixes, matched)
        has_grown = grown.lines.length_m.sum() > (1 + LOOP.min_growth) * pruned.lines.length_m.sum()
        if not has_grown and number >= LOOP.carriageway_rounds[-1]:
            break
    log.info("Settling the map")
    graph, kept = _refit_and_prune(matched, settings.caution)
    graph = RoadGraph.from_segments(graph.segments.keep(kept & supported_segments(matched)))
    return _finish(MatchedGraph.of(clean_topology(graph, fixes.zoom), fixes, matched), settings.caution)


def _refit_and_prune(matched: MatchedGraph, caution: float) -> tuple[RoadGraph, np.ndarray]:
    """The graph moved onto its fixes, and which of its segments are needed."""
    needed, graph = in_parallel(partial(needed_edges, matched, caution), partial(refit, matched))
    return graph, needed[graph.segment_edge]


def _revise(matched: MatchedGraph, round_number: int, caution: float) -> RoadGraph:
    """Refit, prune, trim and split carriageways. The first round cannot prune, as nothing connects yet."""
    graph, needed = _refit_and_prune(matched, caution) if round_number else (refit(matched), True)
    kept = needed & driven_segments(matched)
    if round_number in LOOP.carriageway_rounds:
        return split_carriageways(graph, kept, divided_segments(matched), matched.fixes.zoom)
    return RoadGraph.from_segments(graph.segments.keep(kept))


def _finish(matched: MatchedGraph, caution: float) -> Refined:
    """Refit and prune once more, separate the overpasses and clear the open areas."""
    (graph, needed), overpasses, areas = in_parallel(
        partial(_refit_and_prune, matched, caution),
        partial(overpass_nodes, matched.graph, matched.match, matched.fixes.table),
        partial(open_areas, matched.fixes.observations, matched.fixes.weight, matched.fixes.zoom),
    )
    segments = separate_levels(graph, overpasses).keep(needed & supported_segments(matched))
    graph = RoadGraph.from_segments(keep_ways_through(areas, segments))
    return Refined(
        join_merging_roads(remove_stubs(remove_knots(collapse_turnarounds(graph)))), areas, matched
    )
