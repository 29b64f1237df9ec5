"""The `inferred_map` stage: strokes and traces to a routable graph with its evidence."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.evidence import counted, edge_evidence, passes_by_direction
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.journeys import timed_passes
from roadmap_pipeline.network.matching import Match, Matcher, Track, with_traces
from roadmap_pipeline.network.refinement import refined
from roadmap_pipeline.network.settings import MapSettings
from roadmap_pipeline.network.tables import map_tables
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

SIMPLIFY_M = 0.5


def build_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    fixes, headings, site = tables["split_traces"], tables["headings"], tables["site"].iloc[0]
    noise_m, xy = tables["scales"]["noise_m"].iloc[0], np.column_stack([fixes["x"], fixes["y"]])
    strokes = tables["grouped_strokes"].sort_values("fixes", ascending=False, kind="stable")
    graph, traffic = Graph.from_lines(Polylines.from_shapely(strokes.geometry.to_numpy())), None
    if settings.rounds:
        track = Track(xy[headings["row"]], headings["piece"].to_numpy(), direction_of(headings["heading_deg"].to_numpy()))
        graph, traffic = refined(graph.lines, track, headings["weight"].to_numpy(), noise_m)
    if not len(graph):
        raise TooLittleDataError(
            f"The {len(fixes):,} moving fixes are too few or too scattered to show a road. "
            "Give more traces of the same area, or fixes closer together."
        )
    lines = Polylines.from_shapely(shapely.simplify(graph.lines.to_shapely(), SIMPLIFY_M))
    graph = Graph(lines, graph.ends)
    log.info("Matching %s fixes to %s edges", f"{len(fixes):,}", f"{len(graph):,}")
    matcher = Matcher(graph, noise_m, *(traffic.carried_to(graph) if traffic else ()))
    match = with_traces(matcher.match(xy, fixes["piece"].to_numpy()), fixes)
    if settings.rounds:
        graph, match = _with_the_traffic(graph, match)
    match = Match(match.fixes, timed_passes(match, fixes))
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
    passes = counted(match.passes, graph.lines.length_m)
    evidence = edge_evidence(graph.lines, passes, match.fixes, vehicle, site["dated"], matcher.usual_sigma_m)
    crs = None if site["crs"] == "local" else site["crs"]
    areas = gpd.GeoDataFrame({"area_id": np.zeros(0, np.int64), "traces": np.zeros(0, np.int64), "area_m2": np.zeros(0)}, geometry=[], crs=crs)
    return map_tables(graph, evidence.assign(in_area=False), match, crs) | {"areas": areas}


def _with_the_traffic(graph: Graph, match: Match) -> tuple[Graph, Match]:
    """Digitise each edge the way that most of its passes go."""
    lines, (fixes, passes) = graph.lines, match
    driven = counted(passes.assign(driven_m=(passes["to_m"] - passes["from_m"]).abs()), lines.length_m)
    forward, backward = passes_by_direction(driven, len(graph)).T
    flip = backward > forward
    vertex = np.arange(len(lines.xy))
    mirrored = np.where(flip[lines.line], (lines.bounds[:-1] + lines.bounds[1:] - 1)[lines.line] - vertex, vertex)
    turned = Graph(Polylines(lines.xy[mirrored], lines.bounds), np.where(flip[:, None], graph.ends[:, ::-1], graph.ends))

    def follow(table: pd.DataFrame, *distances: str) -> pd.DataFrame:
        edge = table["edge"].to_numpy()
        share = {name: table[name] / lines.length_m[edge] for name in distances}
        along = {name: s.mask(flip[edge], 1 - s) * turned.lines.length_m[edge] for name, s in share.items()}
        return table.assign(forward=table["forward"] ^ flip[edge], **along)

    fixes = follow(fixes, "along_m").assign(offset_m=fixes["offset_m"] * np.where(flip, -1, 1)[fixes["edge"]])
    return turned, Match(fixes, follow(passes, "from_m", "to_m"))
