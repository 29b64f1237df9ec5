"""Prune the edges that the traces can do without, by matching again (after Biagioni and Eriksson 2012).

An edge stays if closing it makes its passes less likely by more than `required_gain`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.kernels import contiguous, inner_kernel
from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.graph.search import Adjacency, Search
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine.edge_features import FEATURES, edge_features
from roadmap_pipeline.matching.viterbi import Lattice, Trellis, forward


class PruningParameters(NamedTuple):
    tested_passes: int = 6
    """This many passes of each edge are matched again, and stand for all."""
    margin_m: float = 140.0
    """Each from this far before the edge to this far after, so that it can go round a block."""
    base_passes: float = 0.3
    """With no road near, an edge needs this share of what one pass gains by it: a clean trace makes
    a road."""
    node_m: float = 60.0
    """An edge counts as this much longer for the nodes that it adds."""
    dead_end_m: float = 70.0
    """And as this much longer again for each end that leads nowhere."""
    count_tolerance: float = 1.0
    """The tolerance for a Poisson count of fixes, in square-root units: two standard deviations."""
    empty_middle_cost: float = 10.0
    """Of the squared shortfall of fixes past that tolerance, which exposes a shortcut across a bend."""
    duplicate_cost: float = 4.0
    """Of each fix on a duplicate edge, since two lines fit any noise better than one."""


PRUNING = PruningParameters()


def required_gain(features: pd.DataFrame) -> pd.Series:
    """The pruning rule: the log likelihood that the traces must gain by each edge."""
    length_m = features["length_m"] + PRUNING.node_m + PRUNING.dead_end_m * features["dead_ends"]
    for_noise = length_m * features["off_road_cost_per_m"] * (PRUNING.base_passes + features["false_passes"])
    shortfall = np.sqrt(features["expected_fixes"]) - np.sqrt(features["fixes"])
    middle_shortfall = np.sqrt(FEATURES.middle_share * features["expected_fixes"]) - np.sqrt(
        features["middle_fixes"]
    )
    for_missing_fixes = np.maximum(shortfall, 0) ** 2
    for_missing_fixes += (
        PRUNING.empty_middle_cost * np.maximum(middle_shortfall - PRUNING.count_tolerance, 0) ** 2
    )
    for_duplication = PRUNING.duplicate_cost * features["duplicate_share"] * features["independent_fixes"]
    return for_noise + for_missing_fixes + for_duplication


def needed_edges(matched: MatchedGraph, caution: float) -> np.ndarray:
    """Which edges gain `caution` times what the rule requires. The least driven go first, and stay closed."""
    graph, features, fixed = matched.graph, edge_features(matched), matched.graph.attributes.fixed
    per_pass = caution * required_gain(features) / np.maximum(features["passes"], 1)
    adjacency = matched.matcher.adjacency
    is_closed = (features["is_oncoming_lane"].to_numpy() & ~fixed).repeat(2)
    adjacency = adjacency._replace(penalty_per_m=np.where(is_closed, np.inf, adjacency.penalty_per_m))
    order = np.lexsort((-graph.lines.length_m, matched.passes))
    bounds, low, high = _tested_passes(matched)
    state = Search.over(2 * len(graph)), Lattice.for_pieces(high - low)
    _close_edges(
        adjacency, matched.trellis, *state, order[~fixed[order]], bounds, low, high, contiguous(per_pass)
    )
    return np.isfinite(adjacency.penalty_per_m[::2])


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
    required_per_pass: np.ndarray,
) -> None:
    """Close each edge in `order` whose tested passes gain less by it than is required."""
    penalty = adjacency.penalty_per_m
    for edge in order:
        open_forward, open_backward = penalty[2 * edge], penalty[2 * edge + 1]
        gain, required = 0.0, required_per_pass[edge] * (bounds[edge + 1] - bounds[edge])
        for test in range(bounds[edge], bounds[edge + 1]):
            gain -= forward(adjacency, trellis, search, lattice, low[test], high[test])[0]
            penalty[2 * edge] = penalty[2 * edge + 1] = np.inf
            gain += forward(adjacency, trellis, search, lattice, low[test], high[test])[0]
            penalty[2 * edge], penalty[2 * edge + 1] = open_forward, open_backward
            if gain > required:
                break
        if gain <= required:
            penalty[2 * edge] = penalty[2 * edge + 1] = np.inf
