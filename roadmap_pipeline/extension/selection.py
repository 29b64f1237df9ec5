"""Choose which roads of the traffic's own map a base needs, and where they join it.

The traces are matched to the base and the candidates together, with a penalty on the candidates. They
then use one only where the base cannot explain their fixes, and the connectors they take show the joints.
"""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.extension.candidates import CONNECTOR, candidate_graph
from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.stretches import SAME_LINE_M
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.tags import NARROW
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import NO_ID
from roadmap_pipeline.matching.matcher import Matcher, MatchParameters


class SelectionParameters(NamedTuple):
    """Costs are the matcher's. They were set on Porto, with ways taken out of its map."""

    min_passes: tuple[int, ...] = (1, 2, 3)
    """What an edge needs after each round. Traffic that was spread over several joints gathers on one."""
    penalty_per_m: float = 0.005
    connector_penalty_per_m: float = 0.03
    overlap_penalty_per_m: float = 0.05
    overlap_m: float = 8.0
    """Of a candidate where the base has a road this near and open that way, so traces join it at once."""
    rarity_weight: float = 0.7
    rival_m: float = 30.0
    """A connector costs this times the log of how much busier another within this distance was."""
    side_street_m: float = 12.0
    """A dead end of the base this near to a new road is joined to it, driven or not."""
    matching: MatchParameters = MatchParameters(
        road_sigma_m=6.0, leave_cost=6.0, off_road_fix_cost=7.0, wrong_way_penalty_per_m=0.06
    )
    """Leaving the graph must cost more than a connector with its two turns."""


SELECTION = SelectionParameters()


def select_edges(comparison: Comparison) -> RoadGraph:
    """The base, fixed, with the edges that enough traces need. A base edge's `way` is its row in the ways."""
    is_unexplained = ~comparison.is_explained | (~comparison.matched("joined") & (comparison.step_m > 0))
    xy = comparison.xy + comparison.shift
    graph = candidate_graph(comparison, xy[is_unexplained])
    fixes = pd.DataFrame(xy, columns=["x", "y"]).assign(piece=comparison.piece)
    fixes = fixes[np.isin(comparison.piece, comparison.piece[is_unexplained])]

    is_fixed, is_connector = graph.attributes.fixed, graph.attributes.way == CONNECTOR
    penalty_per_m = SELECTION.penalty_per_m * ~is_fixed + SELECTION.connector_penalty_per_m * is_connector
    by_arc = penalty_per_m[:, None] + SELECTION.overlap_penalty_per_m * _overlap(
        graph, ~is_fixed & ~is_connector
    )
    passes, kept = np.ones(len(graph)), np.ones(len(graph), bool)
    for min_passes in SELECTION.min_passes:
        offered = _subgraph(graph, kept)
        costs = by_arc[kept] + _rarity_per_m(offered, passes[kept])[:, None]
        matcher = Matcher(
            offered, comparison.noise_m, penalty_per_m=costs.ravel(), parameters=SELECTION.matching
        )
        found = matcher.match(fixes).passes
        is_through = found["driven_m"] >= offered.lines.length_m[found["edge"]] / 2
        passes[kept] = np.bincount(found["edge"], is_through, len(offered))
        kept &= is_fixed | (passes >= min_passes)

    roads, closed = np.flatnonzero(kept & ~is_fixed & ~is_connector), comparison.reference.closed_ways
    lines, streets = graph.lines.take(roads), closed[~closed["highway"].isin(NARROW)]
    kept[roads] = ~_lies_on(lines, comparison.ways, SAME_LINE_M) & ~_lies_on(
        lines, streets, comparison.tolerance_m
    )
    segments = graph.segments.keep(_with_loose_ends_joined(graph, kept)[graph.segment_edge])
    way = np.where(segments.attributes.fixed, segments.attributes.way, NO_ID)
    return RoadGraph.from_segments(segments._replace(attributes=segments.attributes._replace(way=way)))


def _subgraph(graph: RoadGraph, kept: np.ndarray) -> RoadGraph:
    """The marked edges, not joined up, so that they keep their order."""
    rows = np.flatnonzero(kept)
    ends = np.unique(graph.ends[rows], return_inverse=True)[1].reshape(-1, 2)
    source_node = graph.source_node[kept[graph.lines.line]]
    return RoadGraph(graph.lines.take(rows), ends, graph.attributes.take(rows), source_node)


def _overlap(graph: RoadGraph, among: np.ndarray) -> np.ndarray:
    """By edge and direction, the share of each marked edge along which the base is open that way."""
    fixed, arcs = np.flatnonzero(graph.attributes.fixed), np.flatnonzero(among.repeat(2))
    base, samples = graph.lines.take(fixed), Samples.of(graph.arc_lines(arcs))
    near = LineIndex(base, SELECTION.overlap_m).nearest(samples.xy, 3)
    is_open = graph.attributes.allowed[fixed[near.line], (near.cosine(samples.direction) < 0).astype(int)]
    is_along = (near.parallel(samples.direction) & near.abreast(base) & is_open).any(1)
    return np.bincount(
        arcs[samples.line], is_along / np.bincount(samples.line)[samples.line], 2 * len(graph)
    ).reshape(-1, 2)


def _rarity_per_m(graph: RoadGraph, passes: np.ndarray) -> np.ndarray:
    rows, per_m = np.flatnonzero(graph.attributes.way == CONNECTOR), np.zeros(len(graph))
    connectors = graph.lines.take(rows)
    busiest = np.append(passes[rows], 1)[
        LineIndex(connectors, SELECTION.rival_m).nearest(connectors.middle, 8).line
    ]
    odds = np.maximum(busiest.max(1) / passes[rows], 1)
    per_m[rows] = SELECTION.rarity_weight * np.log(odds) / connectors.length_m.clip(min=0.01)
    return per_m


def _lies_on(lines: Polylines, ways: gpd.GeoDataFrame, within_m: float) -> np.ndarray:
    """Whether most of each line does. The base's directions and access may be wrong, but the way is there."""
    samples, others = Samples.of(lines), Polylines.from_shapely(ways.geometry)
    near = LineIndex(others, within_m).nearest(samples.xy, 3)
    is_on = (near.parallel(samples.direction) & near.abreast(others)).any(1)
    return np.bincount(samples.line, samples.length_m * is_on, len(lines)) > lines.length_m / 2


def _with_loose_ends_joined(graph: RoadGraph, kept: np.ndarray) -> np.ndarray:
    """Add the shortest connector at each dead end of the base beside a new road, and at that road's own ends.

    Few traces may take a side street, or show just where a road ends, but the two meet all the same.
    """
    is_fixed, is_connector = graph.attributes.fixed, graph.attributes.way == CONNECTOR
    base_degree, road_degree = (
        np.bincount(graph.ends[edges].ravel(), minlength=len(graph.degree))
        for edges in (is_fixed, kept & ~is_fixed & ~is_connector)
    )
    meets_road = is_connector & (road_degree[graph.ends] > 0).any(1)
    kept, connector = kept & (meets_road | ~is_connector), np.flatnonzero(meets_road)
    connector = connector[np.argsort(graph.lines.length_m[connector], kind="stable")]
    ends = graph.ends[connector]
    on_base, on_road = np.where(base_degree[ends[:, :1]] > 0, ends, ends[:, ::-1]).T
    is_side_street = (base_degree[on_base] == 1) & (
        graph.lines.length_m[connector] <= SELECTION.side_street_m
    )
    for node, is_loose in ((on_base, is_side_street), (on_road, road_degree[on_road] == 1)):
        is_loose &= ~np.isin(node, node[kept[connector]])
        kept[connector[is_loose][np.unique(node[is_loose], return_index=True)[1]]] = True
    return kept
