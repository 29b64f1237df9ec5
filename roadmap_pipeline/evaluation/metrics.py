"""The stage `evaluation_metrics`: every score that the given truth allows."""

from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.evaluation.driving import Network
from roadmap_pipeline.evaluation.geo import THRESHOLDS_M, geo_shares
from roadmap_pipeline.evaluation.offset import offset_hint
from roadmap_pipeline.evaluation.reference import aligned, driven_part, ids_along, is_covered
from roadmap_pipeline.evaluation.roads import Roads, has_passes
from roadmap_pipeline.evaluation.settings import EvaluationSettings
from roadmap_pipeline.evaluation.topology import junction_shares, reachable_share, route_agreement, topo_share
from roadmap_pipeline.evaluation.traces import fit_scores, held_out_scores
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.settings import Tables


def evaluate(
    tables: Tables,
    settings: EvaluationSettings,
    reference: gpd.GeoDataFrame | None = None,
    labels: Path | None = None,
    infer: Callable[[Tables], Tables] | None = None,
) -> dict[str, pd.DataFrame]:
    """Score `inferred_map`; the traces are used if `split_traces` is among the tables.

    `evaluation_metrics` has a row per metric, `evaluation_scope` a sentence on what was compared, and
    `reference` the roads scored against. `infer` makes a map from `split_traces`, for held-out traces.
    """
    edges = tables["inferred_map"]
    inferred = Roads.from_frame(edges[["oneway", "geometry"]])
    if not len(inferred):
        raise InputError("The map has no roads, so there is nothing to score. Infer it from more traces.")
    scores = {"map_km": inferred.length_m / 1000, "reachable_share": reachable_share(inferred)}
    result = {}
    statement = "There is no reference map, so these scores show how well the map holds together."
    if reference is not None:
        reference = aligned(reference, edges)
        truth, statement = _truth(reference, tables, offset_hint(edges, reference))
        scores |= compare(inferred, truth)
        result["reference"] = _as_frame(truth, reference)
    if "split_traces" in tables:
        scores |= fit_scores(tables)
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


def compare(inferred: Roads, truth: Roads) -> dict[str, float]:
    """Scores of the part of a map that lies in the area which the truth covers."""
    segments = inferred.segments
    inferred = Roads.from_segments(segments.take(is_covered(segments.middle, truth.lines)))
    if not len(inferred):
        raise InputError(
            "The map has no road in the area that the reference covers. "
            "Check that both show the same place, and the CRS of each."
        )
    scores = {"compared_km": inferred.length_m / 1000, "reference_km": truth.length_m / 1000}
    for limit_m, precision, recall in zip(THRESHOLDS_M, *geo_shares(inferred, truth), strict=True):
        scores |= _with_f("geo", precision, recall, f"_{limit_m}m")
    ours, theirs = Network.of(inferred), Network.of(truth)
    return (
        scores
        | _with_f("topo", topo_share(ours, theirs), topo_share(theirs, ours))
        | {"route_agreement": route_agreement(ours, theirs)}
        | _with_f("junction", *junction_shares(inferred, truth))
    )


def _truth(reference: gpd.GeoDataFrame, tables: Tables, hint: str) -> tuple[Roads, str]:
    """The roads to score against, and the words that say which they are, ending in any `hint`."""
    if has_passes(reference):
        truth = Roads.from_frame(reference)
        which = "that the reference marks as driven, in the directions of its passes."
    elif "split_traces" in tables:
        truth = driven_part(reference, tables["split_traces"], tables["scales"]["noise_m"].item())
        which = "of the reference that the traces drove, in the directions driven."
    else:
        truth = Roads.from_frame(reference)
        which = (
            "of the whole reference, in their legal directions. Roads that nobody drove count as missed: "
            "give the traces to score against the driven roads alone."
        )
    if not len(truth):
        raise InputError(
            "No road of the reference was driven. "
            + (hint or "Check that it shows the traces' place, and its CRS.")
        )
    return truth, f"Compared with the {truth.length_m / 1000:,.1f} km of roads {which} {hint}".rstrip()


def _with_f(name: str, precision: float, recall: float, suffix: str = "") -> dict[str, float]:
    f_measure = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    shares = {"precision": precision, "recall": recall, "f": f_measure}
    return {f"{name}_{part}{suffix}": float(value) for part, value in shares.items()}


def _as_frame(truth: Roads, reference: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    lines = directed(truth.lines, np.arange(len(truth)), truth.forward)
    columns = {"reference_id": ids_along(lines, reference), "oneway": truth.forward != truth.backward}
    return gpd.GeoDataFrame(columns, geometry=lines.to_shapely(), crs=reference.crs)
