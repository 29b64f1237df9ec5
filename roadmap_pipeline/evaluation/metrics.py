"""The stage `evaluation_metrics`: every score that the given truth allows."""

import json
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.evaluation.distances import DrivingDistances
from roadmap_pipeline.evaluation.geo import THRESHOLDS_M, geo_shares
from roadmap_pipeline.evaluation.offset import offset_message, whole_map_offset
from roadmap_pipeline.evaluation.reference import (
    check_reference_near,
    driven_part,
    ids_along,
    is_covered,
    marked_part,
    traffic_edges,
)
from roadmap_pipeline.evaluation.settings import EvaluationSettings
from roadmap_pipeline.evaluation.topology import junction_shares, reachable_share, route_agreement, topo_share
from roadmap_pipeline.evaluation.traces import fit_scores, held_out_scores
from roadmap_pipeline.evaluation.travel_times import travel_time_scores
from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.graph.reading.coverage import MARGIN_M, Coverage
from roadmap_pipeline.graph.reading.frames import has_passes
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.settings import Tables


def evaluate(
    tables: Tables,
    settings: EvaluationSettings,
    reference: MapReader | None = None,
    labels: Path | None = None,
    infer: Callable[[Tables], Tables] | None = None,
) -> dict[str, pd.DataFrame]:
    """Score `inferred_map`; the traces are used if `split_traces` is among the tables.

    `evaluation_metrics` has a row per metric, `evaluation_scope` a sentence on what was compared, and
    `reference` the roads scored against. `infer` makes a map from `split_traces`, for held-out traces.
    """
    edges = tables["inferred_map"]
    inferred = graph_of(edges)
    scores, result = {"map_km": _length_km(inferred)}, {}
    statement = "The map has no roads, so there is nothing to score."
    if len(inferred):
        scores["reachable_share"] = reachable_share(inferred)
        statement = "There is no reference map, so these scores show how well the map holds together."
    if len(inferred) and reference is not None:
        source, edges = reference.read(tables), traffic_edges(tables)
        check_reference_near(source.ways, edges)
        truth, statement = _truth(source.ways, tables)
        statement = f"{statement} {offset_message(whole_map_offset(edges, source.ways))}".rstrip()
        if len(truth):
            scores |= compare(_where_mapped(graph_of(edges), source), truth)
        result["reference"] = _as_frame(truth, source.ways)
    if "split_traces" in tables:
        scores |= fit_scores(tables)
    if "passes" in tables and "end_s" in tables["passes"]:  # release 0.1.0 stored no such column
        scores |= travel_time_scores(tables)
    if settings.held_out_share:
        if infer is None or "split_traces" not in tables:
            raise SettingsError(
                "Holding traces out needs the traces that the map was made from. Pass --traces."
            )
        scores |= held_out_scores(tables, settings.held_out_share, infer)
    metrics = pd.DataFrame({"metric": list(scores), "value": np.array(list(scores.values()), float)}).dropna()
    if labels is not None:
        from roadmap_pipeline.evaluation.lanes import evaluate_lanes

        result |= evaluate_lanes(tables, labels, sweep=settings.lane_sweep)
        metrics = pd.concat([metrics, result["evaluation_metrics"]])
    return result | {
        "evaluation_metrics": metrics.reset_index(drop=True),
        "evaluation_scope": pd.DataFrame({"statement": [statement]}),
    }


def compare(inferred: RoadGraph, truth: RoadGraph) -> dict[str, float]:
    """Scores of the part of a map that lies in the area which the truth covers."""
    segments = inferred.segments
    inferred = RoadGraph.from_segments(segments.keep(is_covered(segments.middle, truth.lines)))
    scores = {"compared_km": _length_km(inferred), "reference_km": _length_km(truth)}
    if not len(inferred):
        return scores
    for limit_m, precision, recall in zip(THRESHOLDS_M, *geo_shares(inferred, truth), strict=True):
        scores |= _with_f("geo", precision, recall, f"_{limit_m}m")
    ours, theirs = DrivingDistances(inferred), DrivingDistances(truth)
    return (
        scores
        | _with_f("topo", topo_share(ours, theirs), topo_share(theirs, ours))
        | {"route_agreement": route_agreement(ours, theirs)}
        | _with_f("junction", *junction_shares(inferred, truth))
    )


def _where_mapped(inferred: RoadGraph, reference: SourceMap) -> RoadGraph:
    """Without the roads beyond an extract's edge, but for those along the ways that run on past it."""
    if has_passes(reference.ways):
        return inferred
    graph, segments = graph_of(reference.ways), inferred.segments
    direction = unit(segments.xy[segments.ends[:, 1]] - segments.xy[segments.ends[:, 0]])
    near = LineIndex(graph.lines, MARGIN_M).nearest(segments.middle, 3)
    is_along = (near.parallel(direction) & near.abreast(graph.lines)).any(1)
    is_inside = Coverage(graph, reference.bounds, inferred.lines).contains(segments.middle)
    return RoadGraph.from_segments(segments.keep(is_along | is_inside))


def _truth(reference: gpd.GeoDataFrame, tables: Tables) -> tuple[RoadGraph, str]:
    """The roads to score against, and the words that say which they are."""
    if has_passes(reference):
        truth = marked_part(reference)
        which = "that the reference marks as driven, in the directions of its passes."
    elif "split_traces" in tables:
        truth = driven_part(reference, tables["split_traces"], tables["scales"]["noise_m"].item())
        which = "of the reference that the traces drove, in the directions driven."
    else:
        truth = graph_of(reference)
        which = (
            "of the whole reference, in their legal directions. Roads that nobody drove count as missed: "
            "give the traces to score against the driven roads alone."
        )
    if not len(truth):
        return truth, "No road of the reference was driven. Check that it shows the traces' place."
    return truth, f"Compared with the {_length_km(truth):,.1f} km of roads {which}"


def _with_f(name: str, precision: float, recall: float, suffix: str = "") -> dict[str, float]:
    f_measure = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    shares = {"precision": precision, "recall": recall, "f": f_measure}
    return {f"{name}_{part}{suffix}": float(value) for part, value in shares.items()}


def _length_km(graph: RoadGraph) -> float:
    return graph.lines.length_m.sum() / 1000


def _as_frame(truth: RoadGraph, reference: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    forward, backward = truth.attributes.allowed.T
    lines = truth.reverse_edges(~forward).lines
    way = reference.iloc[reference.sindex.nearest(shapely.points(lines.middle), return_all=False)[1]]
    columns = {
        "reference_id": ids_along(lines, reference),
        "oneway": forward != backward,
        "stated_oneway": way["oneway"].to_numpy(),
        "name": way["name"].array,
        "tags": pd.array([json.dumps(tags, ensure_ascii=False) for tags in way["tags"]], str),
    }
    return gpd.GeoDataFrame(columns, geometry=lines.to_shapely(), crs=reference.crs)
