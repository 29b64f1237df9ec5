"""The loop that turns strokes into a graph which explains the traces."""

import logging
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.kernels import in_parallel
from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.areas import links_through, open_areas
from roadmap_pipeline.mapping.carriageways import DIVIDED_M, divided_links, with_carriageways
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.growth import unexplained, with_strokes
from roadmap_pipeline.mapping.journeys import timed_passes
from roadmap_pipeline.mapping.laying import with_courses
from roadmap_pipeline.mapping.matching import road_sigma_m
from roadmap_pipeline.mapping.overpasses import links_over, overpass_nodes
from roadmap_pipeline.mapping.pruning import needed_edges
from roadmap_pipeline.mapping.refitting import refitted
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.mapping.tidying import merging_on, tidied, unfolded, without_stubs
from roadmap_pipeline.mapping.track import Track
from roadmap_pipeline.mapping.traffic import Traffic
from roadmap_pipeline.mapping.trimming import attested_links, driven_links
from roadmap_pipeline.strokes.clarity import clarity_of

log = logging.getLogger(__name__)

STROKE_JOIN_SIGMAS = 1.3
"""A stroke this near to an earlier one is the same road, as is any nearer than a median is wide."""
FIRST_DOUBT_M = 30.0
"""The first round lays only steps that lie about this near to their road; each round doubles it."""
LEAST_GROWTH = 0.01
"""Growing ends early with a round that adds less than this share of the length."""
DIVIDING_ROUNDS = range(1, 4)
"""Carriageways are parted once the roads connect, and early enough for their junctions to grow again."""


class Shape(NamedTuple):
    """A finished graph, before it has evidence."""

    graph: Graph
    areas: np.ndarray
    traffic: Traffic | None
    """The last match, from which the next takes each road's spread and tolls."""


def refined(strokes: Polylines, working: pd.DataFrame, noise_m: float, settings: MapSettings) -> Shape:
    """Match, prune, refit and grow for some rounds, then settle. `working` is fixes with their `headings`."""
    xy, weight = np.column_stack([working["x"], working["y"]]), working["weight"].to_numpy()
    piece, direction = working["piece"].to_numpy(), direction_of(working["heading_deg"].to_numpy())
    track = Track(xy, piece, direction, clarity_of(xy, piece))
    nothing = Graph.from_lines(Polylines.from_arrays([]))
    graph = tidied(with_strokes(nothing, strokes, max(STROKE_JOIN_SIGMAS * road_sigma_m(noise_m), DIVIDED_M)))
    traffic = Traffic.on(graph, track, weight, noise_m)
    for number in range(settings.rounds):
        log.info("Growing the map: round %d of at most %d", number + 1, settings.rounds)
        # Strokes are not yet connected in the first round, so their worth cannot be told.
        caution, divide = settings.caution if number else None, number in DIVIDING_ROUNDS
        before, courses = in_parallel(
            partial(_revised, traffic, driven_links(traffic), caution, divide),
            partial(unexplained, traffic, FIRST_DOUBT_M * 2**number, salt=number),
        )
        graph = with_courses(before, *courses)
        traffic = Traffic.on(tidied(graph), track, weight, noise_m, traffic)
        grown = graph.lines.length_m.sum() > (1 + LEAST_GROWTH) * before.lines.length_m.sum()
        if not grown and number >= DIVIDING_ROUNDS[-1]:
            break
    log.info("Settling the map")
    graph = _revised(traffic, attested_links(traffic), settings.caution)
    return _finished(Traffic.on(tidied(graph), track, weight, noise_m, traffic), working, settings.caution)


def _pruned_and_refitted(traffic: Traffic, caution: float | None) -> tuple[np.ndarray, Graph]:
    """Which links are needed, all if `caution` is None, and the graph moved onto its fixes."""
    needed, graph = in_parallel(
        lambda: needed_edges(traffic, caution) if caution else np.ones(len(traffic.graph), bool),
        lambda: refitted(traffic),
    )
    return needed[graph.link_edge], graph


def _revised(traffic: Traffic, kept: np.ndarray, caution: float | None, divide: bool = False) -> Graph:
    """The `kept` links, pruned and refitted, and with their carriageways parted if `divide`."""
    needed, graph = _pruned_and_refitted(traffic, caution)
    divided = divided_links(traffic) if divide else np.zeros_like(kept)
    return with_carriageways(graph, traffic.arc_passes, kept & needed, divided)


def _finished(traffic: Traffic, working: pd.DataFrame, caution: float) -> Shape:
    """Prune and refit once more, lift the overpasses and clear the open areas."""
    (needed, graph), overpasses, areas = in_parallel(
        lambda: _pruned_and_refitted(traffic, caution),
        lambda: overpass_nodes(traffic.graph, timed_passes(traffic.match, working)),
        lambda: open_areas(traffic.track, traffic.weight),
    )
    xy, links = links_over(graph, overpasses)
    links = links_through(areas, xy, links[needed & attested_links(traffic)])
    return Shape(merging_on(without_stubs(unfolded(Graph.from_links(xy, links)))), areas, traffic)
