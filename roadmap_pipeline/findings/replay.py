"""Traces made from a map's own counts, to stand in for the real ones where only the map is at hand."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.table import MIN_CONFIDENCE
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

STEP_M, NOISE_M = 15.0, 3.0
"""Between the fixes, and how far an inferred line lies from its traffic."""


def replay(edges: gpd.GeoDataFrame, turns: pd.DataFrame) -> pd.DataFrame:
    """Fixes along every trusted edge and through every turn made, each way that they were driven.

    Besides `x`, `y`, `piece` and `trace`, a fix has the row of its `edge`, and a `weight`: the passes that
    it stands for. An arc is driven once for each turn into it or out of it, whichever are more.
    """
    passes = edges[["passes_forward", "passes_backward"]].to_numpy()
    is_trusted = ((edges["confidence"] >= MIN_CONFIDENCE) & ~edges["in_area"]).to_numpy(bool)
    passes = (passes * is_trusted[:, None]).ravel()
    turns = _between_arcs(edges, turns, passes > 0)

    leaving, entering = (np.bincount(turns[end], minlength=len(passes)) for end in ("from", "to"))
    drives = np.maximum(np.maximum(leaving, entering), passes > 0)
    arc, first = expand_runs(drives)[0], bounds_of(drives)
    before, after = (first[turns[end]] + turns.groupby(end).cumcount().to_numpy() for end in ("from", "to"))
    weight, onward = np.zeros(len(arc)), np.full(len(arc), -1)
    weight[before], onward[before] = turns["passes"], after
    driven = np.flatnonzero(drives)
    weight[first[driven + 1] - 1] += np.maximum(passes - np.bincount(arc, weight, len(passes)), 0)[driven]

    order, piece = _chains(onward)
    graph = RoadGraph.from_lines(Polylines.from_shapely(edges.geometry))
    places = Samples.of(graph.arc_lines(arc[order]), STEP_M)
    drive, piece = order[places.line], piece[places.line]
    columns = {"piece": piece, "trace": piece, "edge": arc[drive] >> 1, "weight": weight[drive]}
    return pd.DataFrame(places.xy, columns=["x", "y"]).assign(**columns)


def _between_arcs(edges: gpd.GeoDataFrame, turns: pd.DataFrame, is_driven: np.ndarray) -> pd.DataFrame:
    """The turns between driven arcs, busiest first, so that a trace keeps to the main stream."""
    edge_ids, arcs = pd.Index(edges["edge_id"]), {}
    for end in ("from", "to"):
        arcs[end] = 2 * edge_ids.get_indexer(turns[f"{end}_edge"]) + ~turns[f"{end}_forward"].to_numpy(bool)
    table = pd.DataFrame(arcs).assign(passes=turns["passes"].to_numpy(np.float64))
    table = table[table[["from", "to"]].isin(np.flatnonzero(is_driven)).all(axis=1)]
    return table[table["from"] != table["to"] ^ 1].sort_values("passes", ascending=False, kind="stable")


def _chains(onward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All items in the order in which they follow each other, and the number of each one's chain."""
    chain_of: dict[int, int] = {}
    heads = np.setdiff1d(np.arange(len(onward)), onward)
    for chain, item in enumerate([*heads, *range(len(onward))]):  # what is left after the heads are rings
        while item >= 0 and item not in chain_of:
            chain_of[item], item = chain, onward[item]
    return np.array(list(chain_of), np.int64), np.array(list(chain_of.values()), np.int64)
