"""The top of the report: the main figures, how good the map is, and which roads to distrust."""

from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.messages import counted, noun_for
from roadmap_pipeline.outputs.layers import direction_classes, is_new
from roadmap_pipeline.settings import Tables

MIN_CONFIDENCE = 0.7
"""Chosen on Porto, where 13% of the length below it is off the reference, and 2% of the rest."""

GRADES = {0.9: "good", 0.75: "fair", 0.0: "rough"}
"""The word for a share that is right: under one fault in ten is good, and over one in four rough."""

POSITION_SCORES = {
    "geo_precision_15m": "{:.0%} of its length lies within 15 m of a driven road of the reference.",
    "geo_recall_15m": "It has {:.0%} of those roads.",
}
ROUTING_SCORES = {
    "route_agreement": "{:.0%} of routes come out within 10% of their true length.",
    "held_out_traces_unbroken_share": "{:.0%} of the traces that it was not made from can be driven on it.",
    "traces_unbroken_share": "{:.0%} of its own traces can be driven on it without a break.",
}
"""The scores that grade a map, each with the sentence that states it. For routing, the first found counts."""


def headline(tables: Tables, traces: int, dismissed: int) -> dict[str, Any]:
    """The main figures of the result, by their captions."""
    edges = tables["inferred_map"]
    counts = {
        "junction": int((tables["nodes"]["degree"] > 2).sum()),
        "trace": traces,
        "lane change": len(tables.get("lane_changes", ())),
        "finding": len(tables.get("changes", ())),
    }
    figures = {"km of road": round(edges["length_m"].sum() / 1000, 1)}
    if "in_base" in edges:
        figures["km of new road"] = round(edges["length_m"][is_new(edges)].sum() / 1000, 1)
    figures |= {noun_for(count, noun): count for noun, count in counts.items() if count}
    figures |= {"dismissed": dismissed} if dismissed else {}
    if edges["first_seen"].notna().any():
        days = (edges["first_seen"].min(), edges["last_seen"].max())
        figures["driven"] = " to ".join(dict.fromkeys(f"{day:%Y-%m-%d}" for day in days))
    return figures


def is_doubtful(edges: pd.DataFrame) -> pd.Series:
    return (edges["driven_once"] | (edges["confidence"] < MIN_CONFIDENCE)) & ~edges.get("in_base", np.False_)


def summary(tables: Tables, skipped_files: int) -> dict[str, Any]:
    """A `verdict` with its `reasons`, and what to `distrust` with further `cautions`."""
    edges = tables["inferred_map"]
    length_km = edges["length_m"] / 1000
    doubtful_km = length_km[is_doubtful(edges)].sum()
    unsure_km = length_km[direction_classes(edges) == 2].sum()
    doubtful_share = doubtful_km / (length_km.sum() or 1)
    distrust = "No road is weakly supported."
    if doubtful_km:
        amount = f"{_in_words(doubtful_km)} ({doubtful_share:.0%})"
        distrust = f"Distrust the {amount} driven once, or with few or scattered fixes."
    cautions = [f"{_in_words(unsure_km)} were seen one way only, and may be two-way."] if unsure_km else []
    if skipped_files:
        cautions.append(f"{counted(skipped_files, 'input file')} could not be read.")
    verdict, reasons = (
        _quality(tables, 1 - doubtful_share) if len(edges) else ("This map has no road to show.", [])
    )
    return {
        "verdict": verdict,
        "reasons": reasons,
        "distrust": distrust,
        "cautions": cautions,
        "has_doubtful_roads": doubtful_km > 0,
    }


def _quality(tables: Tables, supported_share: float) -> tuple[str, list[str]]:
    metrics = tables.get("evaluation_metrics", pd.DataFrame(columns=["metric", "value"]))
    scores = dict(zip(metrics["metric"], metrics["value"], strict=True))
    position, routing = (
        [(scores[name], sentence) for name, sentence in sentences.items() if name in scores]
        for sentences in (POSITION_SCORES, ROUTING_SCORES)
    )
    basis = (
        "Against the reference, this map is"
        if position
        else "With no reference to check it by, this map looks"
    )
    position = position or [(supported_share, "{:.0%} of its length is well supported.")]
    verdict = f"{basis} {_grade(min(position)[0])} for where the roads lie"
    verdict += f", and {_grade(routing[0][0])} for routing." if routing else "."
    return verdict, [sentence.format(share) for share, sentence in position + routing[:1]]


def _grade(share: float) -> str:
    return next(word for least, word in GRADES.items() if share >= least)


def _in_words(length_km: float) -> str:
    return f"{length_km:,.1f} km" if length_km >= 1 else f"{1000 * length_km:.0f} m"
