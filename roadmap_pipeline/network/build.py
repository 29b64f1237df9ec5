"""The `inferred_map` stage: strokes and traces to a routable graph with its evidence."""

import logging

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.areas import within
from roadmap_pipeline.network.evidence import counted, edge_evidence, passes_by_direction
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.journeys import timed_passes
from roadmap_pipeline.network.matching import Match, Matcher, with_traces
from roadmap_pipeline.network.refinement import Shape, refined
from roadmap_pipeline.network.settings import MapSettings
from roadmap_pipeline.network.tables import area_table, map_tables
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

SIMPLIFY_M = 0.5
"""Vertices that move a line by less than this are left out."""
MIN_MATCHED_FIXES = 12
"""Fewer fixes than this show no road, however well they line up."""


def build_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    """Shape the graph from the working fixes, then match all fixes to it for the evidence."""
    fixes, site, noise_m = tables["split_traces"], tables["site"].iloc[0], tables["scales"]["noise_m"].iloc[0]
    graph, areas, traffic = shape_map(tables, settings)
    _require_enough(len(fixes) if len(graph) else 0, len(fixes))
    log.info("Matching %s fixes to %s edges", f"{len(fixes):,}", f"{len(graph):,}")
    matcher = Matcher(graph, noise_m, *(traffic.carried_to(graph) if traffic else ()))
    xy = np.column_stack([fixes["x"], fixes["y"]])
    match = with_traces(matcher.match(xy, fixes["piece"].to_numpy()), fixes)
    _require_enough((match.fixes["edge"] >= 0).sum(), len(fixes))
    if settings.rounds:
        graph, match = _with_the_traffic(graph, match)
    match = Match(match.fixes, timed_passes(match, fixes))
    passes = counted(match.passes, graph.lines.length_m)
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
    in_area = within(areas, graph.lines.middle) >= 0
    evidence = edge_evidence(graph.lines, passes, match.fixes, vehicle, in_area, site["dated"], noise_m)
    crs = None if site["crs"] == "local" else site["crs"]
    return map_tables(graph, evidence, match, crs) | {
        "areas": area_table(areas, xy, fixes["trace"].to_numpy(), crs)
    }


def shape_map(tables: Tables, settings: MapSettings) -> Shape:
    """The graph's geometry and connections."""
    strokes = tables["grouped_strokes"].sort_values("fixes", ascending=False, kind="stable")
    lines = Polylines.from_shapely(strokes.geometry.to_numpy())
    shape = Shape(Graph.from_lines(lines), np.empty(0, object), None)
    if settings.rounds:
        headings = tables["headings"]
        working = tables["split_traces"].iloc[headings["row"]].reset_index(drop=True).assign(**headings)
        shape = refined(lines, working, tables["scales"]["noise_m"].iloc[0], settings)
    lines = Polylines.from_shapely(shapely.simplify(shape.graph.lines.to_shapely(), SIMPLIFY_M))
    return shape._replace(graph=Graph(lines, shape.graph.ends))


def _require_enough(matched: int, fixes: int) -> None:
    if matched < MIN_MATCHED_FIXES:
        raise TooLittleDataError(
            f"The {fixes:,} moving fixes are too few or too scattered to show a road. "
            "Give more traces of the same area, or fixes closer together."
        )


def _with_the_traffic(graph: Graph, match: Match) -> tuple[Graph, Match]:
    """Digitise each edge the way that most of its passes go."""
    lines, (fixes, passes) = graph.lines, match
    driven = counted(passes.assign(driven_m=(passes["to_m"] - passes["from_m"]).abs()), lines.length_m)
    forward, backward = passes_by_direction(driven, len(graph)).T
    flip = backward > forward
    ends = np.where(flip[:, None], graph.ends[:, ::-1], graph.ends)
    turned = Graph(directed(lines, np.arange(len(graph)), ~flip), ends)

    def follow(table: pd.DataFrame, *distances: str) -> pd.DataFrame:
        edge = table["edge"].to_numpy()
        share = {name: table[name] / lines.length_m[edge] for name in distances}
        along = {name: s.mask(flip[edge], 1 - s) * turned.lines.length_m[edge] for name, s in share.items()}
        return table.assign(forward=table["forward"] ^ flip[edge], **along)

    fixes = follow(fixes, "along_m").assign(offset_m=fixes["offset_m"] * np.where(flip, -1, 1)[fixes["edge"]])
    return turned, Match(fixes, follow(passes, "from_m", "to_m"))
