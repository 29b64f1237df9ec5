"""Scores that need no reference: how well the traces fit the map."""

import zlib
from collections import ChainMap
from collections.abc import Callable

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.matching.matcher import Matcher
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

MIN_MATCHED_SHARE = 0.9
"""An unbroken trace may start or end off the map, in a yard or a car park, with the rest of its fixes."""


def fit_scores(tables: Tables) -> dict[str, float]:
    """Of all traces, from their stored match or, for a map read from a file, from a new one."""
    fixes = tables["split_traces"]
    if "matches" in tables:
        return _fit(fixes, tables["matches"]["edge_id"].notna().to_numpy(), tables["passes"])
    return _matched_fit(tables, fixes)


def is_held_out(traces: pd.DataFrame, share: float) -> np.ndarray:
    """A trace's own id decides, so the choice holds as data grows."""
    return np.array([zlib.crc32(name.encode()) / 2**32 for name in traces["trace_id"]]) < share


def held_out_scores(tables: Tables, share: float, infer: Callable[[Tables], Tables]) -> dict[str, float]:
    """Infer a second map without a share of the traces, and match those to it."""
    fixes = tables["split_traces"]
    is_test = is_held_out(tables["traces"], share)[fixes["trace"]]
    if is_test.all() or not is_test.any():
        raise TooLittleDataError(
            f"Too few to hold out a share of {share}: {counted(fixes['trace'].nunique(), 'trace')}. "
            "Add traces, or set evaluation_metrics.held_out_share=0."
        )
    kept, held_out = (fixes[rows].reset_index(drop=True) for rows in (~is_test, is_test))
    given = {
        name: tables[name]
        for name in ("raw_traces", "traces", "site", "scales", "tunnels", "period")
        if name in tables
    }
    second = ChainMap(dict(infer(given | {"split_traces": kept})), given)
    scores = _matched_fit(second, held_out) | {"traces": held_out["trace"].nunique()}
    return {f"held_out_{name}": value for name, value in scores.items()}


def _matched_fit(tables: Tables, fixes: pd.DataFrame) -> dict[str, float]:
    graph = graph_of(tables["inferred_map"].assign(oneway=False))
    match = Matcher(graph, tables["scales"]["noise_m"].item()).match(fixes)
    passes = fixes[["trace", "piece"]].iloc[match.passes["first"]].assign(run=match.passes["run"].to_numpy())
    return _fit(fixes, match.fixes["edge"].to_numpy() >= 0, passes)


def _fit(fixes: pd.DataFrame, is_matched: np.ndarray, passes: pd.DataFrame) -> dict[str, float]:
    matched_share = pd.Series(is_matched).groupby(fixes["trace"].to_numpy()).mean()
    runs = passes.groupby(["trace", "piece"])["run"].nunique().groupby("trace").max()
    is_unbroken = (matched_share >= MIN_MATCHED_SHARE) & (runs.reindex(matched_share.index) == 1)
    return {"fixes_matched_share": is_matched.mean(), "traces_unbroken_share": is_unbroken.mean()}
