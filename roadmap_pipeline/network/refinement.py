"""The loop that turns strokes into a graph which explains the traces."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.inference import clarity
from roadmap_pipeline.network.areas import links_through, open_areas
from roadmap_pipeline.network.carriageways import divided_links, with_carriageways
from roadmap_pipeline.network.graph import Graph, groups
from roadmap_pipeline.network.growth import with_strokes, with_unexplained
from roadmap_pipeline.network.journeys import timed_passes
from roadmap_pipeline.network.matching import Track, road_sigma_m
from roadmap_pipeline.network.overpasses import links_over, overpass_nodes
from roadmap_pipeline.network.pruning import needed_edges
from roadmap_pipeline.network.refitting import refitted
from roadmap_pipeline.network.settings import MapSettings
from roadmap_pipeline.network.tidying import driven_links, tidied, without_stubs
from roadmap_pipeline.network.traffic import Traffic

log = logging.getLogger(__name__)

JOIN_SIGMAS = 1.1
"""A stroke this near to an earlier one is the same road."""
FIRST_DOUBT_M = 30.0
"""The first round lays only steps that lie about this near to their road; each round doubles it."""
MIN_PART_FIXES, MAX_M_PER_FIX = 8, 300.0
SETTLING_ROUNDS = 2
DIVIDING_ROUNDS = range(1, 4)


class Shape(NamedTuple):
    """A finished graph, before it has evidence."""

    graph: Graph
    areas: np.ndarray
    traffic: Traffic | None
    """The last match, from which the next takes each road's spread and tolls."""


def refined(strokes: Polylines, working: pd.DataFrame, noise_m: float, settings: MapSettings) -> Shape:
    """Match, prune, refit and grow for some rounds, then settle. `working` is fixes with their `headings`."""
    xy, weight = np.column_stack([working["x"], working["y"]]), working["weight"].to_numpy()
    track = Track(
        xy,
        working["piece"].to_numpy(),
        direction_of(working["heading_deg"].to_numpy()),
        clarity.clarity_of(xy, working["piece"].to_numpy()),
    )
    nothing = Graph.from_lines(Polylines.from_arrays([]))
    graph = tidied(with_strokes(nothing, strokes, JOIN_SIGMAS * road_sigma_m(noise_m)))
    traffic = Traffic.on(graph, track, weight, noise_m)
    rounds = settings.rounds + SETTLING_ROUNDS
    for number in range(rounds):
        log.info("Refining the map: round %d of %d", number + 1, rounds)
        # Strokes are not yet connected in the first round, so their worth cannot be told.
        keep = needed_edges(traffic) if number else np.ones(len(graph), bool)
        graph = refitted(traffic, keep)
        kept = keep[graph.link_edge] & driven_links(traffic)
        graph = with_carriageways(
            graph, traffic.arc_passes, kept, divided_links(traffic) & (number in DIVIDING_ROUNDS)
        )
        if number < settings.rounds:
            graph = with_unexplained(graph, traffic, FIRST_DOUBT_M * 2**number, salt=number)
        graph = tidied(graph)
        traffic = Traffic.on(graph, track, weight, noise_m, traffic)
    return _finished(traffic, working)


def _attested(traffic: Traffic) -> np.ndarray:
    """The edges of those connected parts of the graph that hold enough fixes to be more than a guess."""
    graph = traffic.graph
    part = groups(len(graph.degree), graph.ends)[graph.ends[:, 0]]
    held = np.bincount(part[traffic.matched("edge")], minlength=len(graph.degree))
    return (
        held >= np.maximum(MIN_PART_FIXES, np.bincount(part, graph.lines.length_m, len(held)) / MAX_M_PER_FIX)
    )[part]


def _finished(traffic: Traffic, working: pd.DataFrame) -> Shape:
    """Refit once more, lift the overpasses and clear the open areas."""
    graph = refitted(traffic, traffic.passes > 0, solves=3)
    xy, links = links_over(graph, overpass_nodes(traffic.graph, timed_passes(traffic.match, working)))
    areas = open_areas(traffic.track, traffic.weight)
    links = links_through(areas, xy, links[driven_links(traffic) & _attested(traffic)[graph.link_edge]])
    return Shape(without_stubs(Graph.from_links(xy, links)), areas, traffic)
