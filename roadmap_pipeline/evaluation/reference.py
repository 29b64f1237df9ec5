"""Bring a reference to where the map is, and cut it down to the roads that the traces drove."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import WGS84, choose_metric_crs, crs_name, middle_of, transform
from roadmap_pipeline.graph.parallel import COMPETING_M, Neighbours
from roadmap_pipeline.graph.reading.coverage import MARGIN_M
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.reading.nearby import NEARBY_M
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes
from roadmap_pipeline.matching.matcher import Matcher
from roadmap_pipeline.matching.result import MatchResult
from roadmap_pipeline.settings import Tables

SITE_VERTICES = 1000
"""About this many of a map's vertices tell where it is."""
REFERENCE_SIGMA_M = 6.0
"""How far a reference's lines are from the traffic, on top of the traces' noise."""
CROSSOVER_WEIGHT = 0.5
"""A quiet link between busy roads costs this share of the log odds against it. One that noise opened would
shorten every route nearby."""
MIN_RUN_M = 200.0
"""A shorter unbroken match is mostly noise that happened to fall on a side road."""
CROP_STEP_M = 25.0
"""The reference is cropped in pieces of about this length."""


def in_metres(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A map from a file, in the CRS that traces at its site would get. One without a CRS stays as it is."""
    if edges.crs is None or edges.empty:
        return edges
    crs = crs_name(edges.crs.to_wkt())
    x, y = shapely.get_coordinates(edges.geometry).T
    stride = 1 + len(x) // SITE_VERTICES
    lon, lat = middle_of(*transform(x[::stride], y[::stride], crs, WGS84))
    return edges.to_crs(choose_metric_crs(lon, lat, crs))


def traffic_edges(tables: Tables) -> gpd.GeoDataFrame:
    """The edges to compare with a reference. Of an extended map, those that the traces alone gave."""
    return tables["traffic_map" if "traffic_map" in tables else "inferred_map"]


def check_reference_near(reference: gpd.GeoDataFrame, edges: gpd.GeoDataFrame) -> None:
    """It is an error if a map and its reference lie apart."""
    if near(reference, edges.total_bounds).empty:
        raise InputError(
            f"The reference has no road within {NEARBY_M:.0f} m of the map. "
            "Check that both show the same place, and the CRS of each."
        )


def check_traces_near(edges: gpd.GeoDataFrame, fixes: pd.DataFrame) -> None:
    """It is an error if a map and the traces given with it lie apart."""
    if len(edges) and near(edges, _box_of(fixes)).empty:
        raise InputError(
            f"The map has no road within {NEARBY_M:.0f} m of the traces. "
            "Check that both show the same place, and the CRS of each."
        )


def _box_of(fixes: pd.DataFrame) -> np.ndarray:
    return np.concatenate([fixes[["x", "y"]].min(), fixes[["x", "y"]].max()])


def near(lines: gpd.GeoDataFrame, bounds: np.ndarray) -> gpd.GeoDataFrame:
    """The lines within `NEARBY_M` of a box."""
    return lines[lines.intersects(shapely.box(*(bounds + NEARBY_M * np.array([-1, -1, 1, 1]))))]


def is_covered(xy: np.ndarray, lines: Polylines) -> np.ndarray:
    """Whether each point lies in the area that `lines` cover."""
    area = shapely.buffer(shapely.convex_hull(shapely.linestrings(lines.xy)), MARGIN_M)
    shapely.prepare(area)
    return shapely.contains_xy(area, *xy.T)


def ids_along(lines: Polylines, reference: gpd.GeoDataFrame) -> pd.Series:
    """The reference's own ids for each of `lines`, which lie on it, separated by semicolons."""
    first = lines.segments
    return ids_at((lines.xy[first] + lines.xy[first + 1]) / 2, lines.line[first], len(lines), reference)


def ids_at(xy: np.ndarray, owner: np.ndarray, owners: int, reference: gpd.GeoDataFrame) -> pd.Series:
    """For each owner of points, the ids of the reference's lines that are nearest to them."""
    point, row = reference.sindex.nearest(shapely.points(xy), return_all=False)
    names = reference.get("reference_id", reference.index.to_series()).astype(str).to_numpy()
    pairs = pd.DataFrame({"owner": owner[point], "name": names[row]}, dtype=object).drop_duplicates()
    return (
        (pairs["name"] + ";")
        .groupby(pairs["owner"])
        .sum()
        .reindex(range(owners), fill_value="")
        .astype(str)
        .str[:-1]
    )


def marked_part(reference: gpd.GeoDataFrame) -> RoadGraph:
    """The lines that have passes, each in the directions of those."""
    is_driven = reference[["forward", "backward"]].to_numpy() > 0
    rows = is_driven.any(1)
    lines = Polylines.from_shapely(reference.geometry[rows])
    return RoadGraph.from_ways(lines, Attributes.of(len(lines), allowed=is_driven[rows]))


def driven_part(reference: gpd.GeoDataFrame, fixes: pd.DataFrame, noise_m: float) -> RoadGraph:
    """The stretches of the reference that the fixes match to, each in the directions driven."""
    graph = graph_of(near(reference, _box_of(fixes)), fixed=True).resample(CROP_STEP_M)
    passes = match_to_reference(graph, fixes, noise_m).passes
    run_m = passes["driven_m"].groupby(passes["run"]).transform("sum")
    passes = passes[run_m >= min(MIN_RUN_M, run_m.median() / 2)]

    # With the edges laid end to end, a pass drives the segments whose middles lie between its two ends.
    lines, segments = graph.lines, graph.segments
    edge_start_m = np.cumsum(lines.length_m) - lines.length_m
    middle_m = np.cumsum(segments.length_m) - segments.length_m / 2
    span_m = np.sort(passes[["from_m", "to_m"]].to_numpy(), axis=1) + edge_start_m[passes["edge"], None]
    entered, left = np.searchsorted(middle_m, span_m).T
    change, direction = np.zeros((len(middle_m) + 1, 2)), 1 - passes["forward"].to_numpy(np.int64)
    np.add.at(change, (entered, direction), 1)
    np.add.at(change, (left, direction), -1)
    is_driven = np.cumsum(change, axis=0)[:-1] > 0
    segments = segments._replace(attributes=Attributes.of(len(is_driven), allowed=is_driven))
    return RoadGraph.from_segments(segments.keep(is_driven[:, 0] | is_driven[:, 1]))


def match_to_reference(graph: RoadGraph, fixes: pd.DataFrame, noise_m: float) -> MatchResult:
    """Match twice, the second time with penalties from the first, so that noise drives no side road."""
    noise_m, neighbours = float(np.hypot(noise_m, REFERENCE_SIGMA_M)), Neighbours(graph.lines, COMPETING_M)
    passes = np.bincount(Matcher(graph, noise_m).match(fixes).pass_arc, minlength=2 * len(graph)).reshape(
        -1, 2
    )
    penalty_per_m = neighbours.parallel_penalty_per_m(passes) + _crossover_penalty_per_m(neighbours, passes)
    return Matcher(graph, noise_m, penalty_per_m=penalty_per_m).match(fixes)


def _crossover_penalty_per_m(neighbours: Neighbours, passes: np.ndarray) -> np.ndarray:
    """By arc, for a short link that lies across busier roads, such as a gap in a median."""
    crossing = ~neighbours.parallel_within(COMPETING_M)
    busiest = (np.append(passes.max(1), 0)[neighbours.near.line] * crossing).max(1)
    odds = (1 + pd.Series(busiest).groupby(neighbours.edge).min().to_numpy()[:, None]) / (1 + passes)
    return (CROSSOVER_WEIGHT * np.log(np.maximum(odds, 1)) / neighbours.lines.length_m[:, None]).ravel()
