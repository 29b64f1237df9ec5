"""The loop that turns strokes into a graph which explains the traces."""

import logging

import numpy as np

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.carriageways import carriageways, divided_links
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.growth import with_strokes, with_unexplained
from roadmap_pipeline.network.matching import Track, road_sigma_m
from roadmap_pipeline.network.pruning import needed_edges
from roadmap_pipeline.network.refitting import refitted
from roadmap_pipeline.network.tidying import driven_links, tidied
from roadmap_pipeline.network.traffic import Traffic

log = logging.getLogger(__name__)
PLAN = [20, 40, 0, 80, 0, 1000, 0, 0]
JOIN_SIGMAS = 1.8
HOOK = None
DIVIDE = (1, 2, 3)

def refined(strokes: Polylines, track: Track, weight: np.ndarray, noise_m: float) -> tuple[Graph, Traffic]:
    graph = Graph.from_lines(Polylines.from_arrays([]))
    graph = tidied(with_strokes(graph, strokes, JOIN_SIGMAS * road_sigma_m(noise_m)))
    traffic = None
    for number, doubt_m in enumerate(PLAN):
        traffic = Traffic.on(graph, track, weight, noise_m, traffic)
        keep = needed_edges(traffic) if number else np.ones(len(graph), bool)
        if HOOK: HOOK(number, traffic, keep)
        graph = refitted(traffic, keep)
        kept = keep[graph.lines.line[graph.lines.segments]] & driven_links(traffic)
        pairs, divided = carriageways(graph, kept & divided_links(traffic) & (number in DIVIDE))
        xy, links = graph.as_links()
        graph = with_strokes(Graph.from_links(xy, links[kept & ~divided]), pairs, 6.0)
        if doubt_m:
            graph = with_unexplained(graph, traffic, doubt_m, number)
        graph = tidied(graph)
    return graph, Traffic.on(graph, track, weight, noise_m, traffic)
