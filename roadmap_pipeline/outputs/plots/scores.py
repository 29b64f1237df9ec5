"""Plots of the scores."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roadmap_pipeline.evaluation.geo import THRESHOLDS_M
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.plots.canvas import plain
from roadmap_pipeline.settings import Tables

SIZE_INCHES = (6.4, 4.0)
CURVES = {
    "precision": ("Precision", "#4c9ed9"),
    "recall": ("Recall", "#e08a2e"),
    "f": ("F-measure", colours.TWO_WAY),
}
BARS = {
    "topo_precision": "TOPO precision",
    "topo_recall": "TOPO recall",
    "topo_f": "TOPO F-measure",
    "route_agreement": "Routes of the right length",
    "junction_f": "Junction F-measure",
    "reachable_share": "Length mutually reachable",
    "fixes_matched_share": "Fixes matched",
    "traces_unbroken_share": "Traces without a break",
    "held_out_traces_unbroken_share": "Held-out traces without a break",
}


def report_figures(tables: Tables) -> dict[str, Figure]:
    """By caption, the plots that the scores in `evaluation_metrics` allow."""
    if "evaluation_metrics" not in tables:
        return {}
    scores = tables["evaluation_metrics"].set_index("metric")["value"]
    figures = {}
    if f"geo_f_{THRESHOLDS_M[0]}m" in scores:
        figures["Position: agreement with the reference, by matching distance"] = _geo_figure(scores)
    if scores.index.isin(BARS).any():
        figures["Connections: how well the map can be driven"] = _connection_figure(scores)
    return figures


def _geo_figure(scores: pd.Series) -> Figure:
    """Qiu and Wang's figure 8, in one panel."""
    figure, axes = _figure()
    for part, (label, colour) in CURVES.items():
        values = [scores[f"geo_{part}_{limit_m}m"] for limit_m in THRESHOLDS_M]
        axes.plot(THRESHOLDS_M, values, marker="o", color=colour, label=label, clip_on=False)
    axes.set(xlabel="Matching distance (m)", ylabel="Share of length", xticks=THRESHOLDS_M, ylim=(0, 1))
    axes.grid(axis="y", color="0.9")
    axes.legend(loc="best", frameon=False)
    return figure


def _connection_figure(scores: pd.Series) -> Figure:
    figure, axes = _figure()
    shown = [metric for metric in reversed(BARS) if metric in scores]
    bars = axes.barh([BARS[metric] for metric in shown], scores[shown], height=0.6, color=colours.TWO_WAY)
    axes.bar_label(bars, fmt="%.2f", padding=4)
    axes.set_xlim(0, 1)
    return figure


def _figure() -> tuple[Figure, Axes]:
    figure = Figure(figsize=SIZE_INCHES, layout="constrained")
    return figure, plain(figure.subplots())
