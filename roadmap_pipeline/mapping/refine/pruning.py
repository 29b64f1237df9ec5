"""Prune the edges that the traces can do without, by matching again (after Biagioni and Eriksson 2012).

An edge's gain is the log likelihood that one of its passes loses when the edge is closed. The log odds that
the edge is a road are `gain_weight * log(gain + min_gain) + f(features)`, where `f` is a learned model. The
edge stays if they are above a threshold that is zero for an ordinary edge.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.kernels import contiguous, inner_kernel
from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.graph.search import Adjacency, Search
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.models import load_model
from roadmap_pipeline.mapping.refine.edge_features import edge_features, is_oncoming_lane
from roadmap_pipeline.matching.observations import INDEPENDENT_M
from roadmap_pipeline.matching.viterbi import Lattice, Trellis, forward


class PruningParameters(NamedTuple):
    tested_passes: int = 6
    """This many passes of each edge are matched again, and stand for all."""
    margin_m: float = 140.0
    """Each from this far before the edge to this far after, so that it can go round a block."""
    min_gain: float = 0.1
    """Smaller gains are the noise of the matcher's beam."""
    gap_weight: float = 1.0
    usual_gain: float = 0.7
    """A gap in a route is worse than an edge a little out of place. So an edge needs even odds at the usual
    gain, and less by this power of a higher gain."""
    sparse_step_m: float = 150.0
    short_m: float = 60.0
    outlier_share: float = 0.2
    """That holds in full from steps this long or for an edge this short, and where fixes do not scatter.
    It is down to a quarter where outliers could give `outlier_share` of the passes.
    A doubtful edge that dense or scattered fixes drew is not out of place but false."""
    duplicate_cost: float = 4.0
    """Two lines fit any noise better than one, so each fix on a duplicate must gain at least this."""


PRUNING = PruningParameters()


def needed_edges(matched: MatchedGraph, caution: float) -> np.ndarray:
    """Which edges gain enough for `caution` times the odds that they need."""
    required = required_gain(edge_features(matched), caution)
    return edge_gains(matched, required) > required


def required_gain(features: pd.DataFrame, caution: float) -> np.ndarray:
    model = load_model("pruning")
    lengths = np.maximum(features["step_m"] / PRUNING.sparse_step_m, PRUNING.short_m / features["length_m"])
    scatter = np.maximum(features["nearby_spread"], 1) + features["outlier_share"] / PRUNING.outlier_share
    gap_weight = PRUNING.gap_weight * (np.minimum(lengths, 1) / scatter).to_numpy() ** 2
    shortfall = gap_weight * np.log(PRUNING.usual_gain) + np.log(caution) - model.log_odds(features)
    required = np.exp(shortfall / (model.gain_weight + gap_weight)) - PRUNING.min_gain
    independent_fixes = features["length_m"] / np.maximum(features["step_m"], INDEPENDENT_M)
    for_duplicate = PRUNING.duplicate_cost * features["duplicate_share"] * independent_fixes
    return np.maximum(required, for_duplicate.to_numpy()).clip(min=PRUNING.min_gain)


def edge_gains(matched: MatchedGraph, required: np.ndarray, exact: bool = False) -> np.ndarray:
    """Each edge's gain. The least driven are tested first, and stay closed if they gain less than required.

    Unless `exact`, an edge's test ends as soon as it has gained enough. A fixed edge's gain is infinite.
    """
    graph, adjacency, fixed = matched.graph, matched.matcher.adjacency, matched.graph.attributes.fixed
    is_closed = is_oncoming_lane(matched) & ~fixed
    adjacency = adjacency._replace(
        penalty_per_m=np.where(is_closed.repeat(2), np.inf, adjacency.penalty_per_m)
    )
    order, gain = np.lexsort((-graph.lines.length_m, matched.passes)), np.where(fixed, np.inf, 0.0)
    bounds, low, high = _tested_passes(matched)
    state = Search.over(2 * len(graph)), Lattice.for_pieces(high - low)
    order = order[~(fixed | is_closed)[order]]
    _close_edges(
        adjacency, matched.trellis, *state, order, bounds, low, high, contiguous(required), exact, gain
    )
    return gain


def _tested_passes(matched: MatchedGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample of each edge's passes: its bounds by edge, and the fixes `low:high` around each pass."""
    fixes, count = matched.fixes.observations, matched.sum_over_passes()
    first, last = matched.of_passes("first"), matched.of_passes("last")
    shuffled = np.argsort(matched.of_passes("edge") + position_hash(fixes.xy[first]))
    tested = shuffled[expand_runs(count)[1] < PRUNING.tested_passes]
    piece = np.searchsorted(fixes.bounds, first[tested], side="right")
    low = np.searchsorted(fixes.odometer_m, fixes.odometer_m[first[tested]] - PRUNING.margin_m) - 1
    high = np.searchsorted(fixes.odometer_m, fixes.odometer_m[last[tested]] + PRUNING.margin_m) + 1
    bounds = bounds_of(np.minimum(count, PRUNING.tested_passes))
    return bounds, np.maximum(low, fixes.bounds[piece - 1]), np.minimum(high, fixes.bounds[piece])


@inner_kernel
def _close_edges(
    adjacency: Adjacency,
    trellis: Trellis,
    search: Search,
    lattice: Lattice,
    order: np.ndarray,
    bounds: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    required: np.ndarray,
    exact: bool,
    gain: np.ndarray,
) -> None:
    penalty = adjacency.penalty_per_m
    for edge in order:
        open_forward, open_backward = penalty[2 * edge], penalty[2 * edge + 1]
        for test in range(bounds[edge], bounds[edge + 1]):
            with_edge = forward(adjacency, trellis, search, lattice, low[test], high[test])[0]
            penalty[2 * edge] = penalty[2 * edge + 1] = np.inf
            without = forward(adjacency, trellis, search, lattice, low[test], high[test])[0]
            penalty[2 * edge], penalty[2 * edge + 1] = open_forward, open_backward
            gain[edge] += (without - with_edge) / (bounds[edge + 1] - bounds[edge])
            if gain[edge] > required[edge] and not exact:
                break
        if gain[edge] <= required[edge]:
            penalty[2 * edge] = penalty[2 * edge + 1] = np.inf
