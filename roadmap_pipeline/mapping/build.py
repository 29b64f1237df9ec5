"""The `inferred_map` stage: strokes and traces to a routable graph with its evidence."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import LOCAL
from roadmap_pipeline.mapping.areas import within
from roadmap_pipeline.mapping.evidence import edge_evidence
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.matching import Matcher, road_sigma_m
from roadmap_pipeline.mapping.refinement import Shape, refined
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.mapping.tables import area_table, map_tables
from roadmap_pipeline.mapping.tallying import Matches
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

SIMPLIFY_M = 0.5
"""Vertices that move a line by less than this are left out."""
MIN_MATCHED_FIXES = 12
"""Fewer fixes than this show no road, however well they line up."""


def build_map(tables: Tables, settings: MapSettings, draft: Tables | None = None) -> dict[str, pd.DataFrame]:
    """Draft the graph from the working fixes, unless tiles have, then match all fixes for the evidence."""
    fixes, site, noise_m = tables["split_traces"], tables["site"].iloc[0], tables["scales"]["noise_m"].iloc[0]
    keeps_strokes = not settings.rounds and "tiles" not in tables
    draft = draft or draft_map(tables, settings)
    matcher, areas = _matcher_of(draft["draft_edges"], noise_m), draft["draft_areas"].geometry.to_numpy()
    _require_enough(len(fixes) if len(matcher.graph) else 0, len(fixes))
    log.info("Matching %s to %s", counted(len(fixes), "fix"), counted(len(matcher.graph), "edge"))
    with Matches(matcher, fixes) as matches:
        _require_enough(matches.fixes_by_edge.sum(), len(fixes))
        vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
        tally = matches.tally(vehicle, areas, with_the_traffic=not keeps_strokes)
    lines = tally.graph.lines
    evidence = edge_evidence(lines, tally.edges, within(areas, lines.middle) >= 0, site["dated"], noise_m)
    crs = None if site["crs"] == LOCAL else site["crs"]
    return map_tables(tally, evidence, crs) | {"areas": area_table(areas, tally.area_traces, crs)}


def shape_map(tables: Tables, settings: MapSettings) -> Shape:
    """The graph's geometry and connections."""
    strokes = tables["grouped_strokes"].sort_values("fixes", ascending=False, kind="stable")
    lines = Polylines.from_shapely(strokes.geometry.to_numpy())
    shape = Shape(Graph.from_lines(lines), np.empty(0, object), None)
    if settings.rounds:
        headings = tables["headings"]
        working = tables["split_traces"].iloc[headings["row"]].reset_index(drop=True).assign(**headings)
        shape = refined(lines, working, tables["scales"]["noise_m"].iloc[0], settings)
    return shape._replace(graph=simplified(shape.graph))


def simplified(graph: Graph) -> Graph:
    return Graph(Polylines.from_shapely(shapely.simplify(graph.lines.to_shapely(), SIMPLIFY_M)), graph.ends)


def draft_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    """The shape as tables, in which form a tile can be sent and stored."""
    graph, areas, traffic = shape_map(tables, settings)
    if traffic and len(graph):
        return draft_tables(graph, *traffic.carried_to(graph), areas)
    sigma_m = np.full(len(graph), road_sigma_m(tables["scales"]["noise_m"].iloc[0]))
    return draft_tables(graph, sigma_m, np.zeros(2 * len(graph)), areas)


def draft_tables(
    graph: Graph, sigma_m: np.ndarray, toll_per_m: np.ndarray, areas: np.ndarray
) -> dict[str, pd.DataFrame]:
    """`sigma_m` by edge and `toll_per_m` by arc are what the final match takes from the earlier ones."""
    columns = {"sigma_m": sigma_m, "toll_forward": toll_per_m[0::2], "toll_backward": toll_per_m[1::2]}
    return {
        "draft_edges": gpd.GeoDataFrame(columns, geometry=graph.lines.to_shapely()),
        "draft_areas": gpd.GeoDataFrame(geometry=areas),
    }


def _matcher_of(edges: gpd.GeoDataFrame, noise_m: float) -> Matcher:
    graph = Graph.from_lines(Polylines.from_shapely(edges.geometry.to_numpy()))
    tolls = edges[["toll_forward", "toll_backward"]].to_numpy().flatten()
    return Matcher(graph, noise_m, edges["sigma_m"].to_numpy(), tolls)


def _require_enough(matched: int, fixes: int) -> None:
    if matched < MIN_MATCHED_FIXES:
        raise TooLittleDataError(
            f"The {fixes:,} moving fixes are too few or too scattered to show a road. "
            "Give more traces of the same area, or fixes closer together."
        )
