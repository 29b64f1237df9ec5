"""A table of what one match says about each edge, from which the pruning rule decides."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine.false_passes import false_passes_by_edge
from roadmap_pipeline.matching.matcher import MATCHING
from roadmap_pipeline.matching.observations import INDEPENDENT_M


class FeatureParameters(NamedTuple):
    middle_share: float = 0.6
    """A shortcut's ends hold the fixes of the road that it leaves, so this share of it is also
    judged alone."""
    duplicate_sigmas: float = 3.0
    """Two parallel edges this close may be the two flanks of one road's noise."""
    two_way_width_m: float = 6.5
    """Opposite directions this close are one two-way road."""
    wrong_side_width_m: float = 16.0
    """So are those this close that GPS bias has put on the wrong sides of each other."""


FEATURES = FeatureParameters()


def edge_features(matched: MatchedGraph) -> pd.DataFrame:
    """A row for each edge. Counts of passes and fixes stand for all data, not only the working sample."""
    graph, fixes = matched.graph, matched.fixes.observations
    first, last = matched.of_passes("first"), matched.of_passes("last")
    step_m = np.maximum(fixes.odometer_m[last] - fixes.odometer_m[first], 1) / np.maximum(last - first, 1)
    sampled, passes = matched.sum_over_passes(), matched.sum_over_passes(matched.pass_weight)
    independent_per_m = matched.sum_over_passes(1 / np.maximum(step_m, INDEPENDENT_M)) / np.maximum(
        sampled, 1
    )
    weight = matched.fixes.weight[matched.on_road]
    place = matched.of_fixes("along_m") / graph.lines.length_m[matched.of_fixes("edge")]
    columns = {
        "length_m": graph.lines.length_m,
        "dead_ends": (graph.degree[graph.ends] == 1).sum(1),
        # A sampled pass stands for several, but may be there by chance: take off one standard error.
        "passes": passes - (passes - sampled) / np.sqrt(np.maximum(sampled, 1)),
        "false_passes": false_passes_by_edge(matched),
        "off_road_cost_per_m": MATCHING.off_road_cost_per_m + MATCHING.off_road_fix_cost * independent_per_m,
        "fixes": matched.sum_over_fixes(weight),
        "middle_fixes": matched.sum_over_fixes(weight * (np.abs(place - 0.5) < FEATURES.middle_share / 2)),
        "independent_fixes": matched.sum_over_fixes(weight * fixes.independence[matched.on_road]),
        "expected_fixes": matched.sum_over_passes(
            matched.of_passes("driven_m") / step_m * matched.pass_weight
        ),
        "duplicate_share": _duplicate_share(matched),
        "is_oncoming_lane": _is_oncoming_lane(matched),
    }
    return pd.DataFrame(columns, copy=False)


def _is_busier(matched: MatchedGraph) -> np.ndarray:
    """Which of the edges near each probe are busier than its own. Of two edges, exactly one is."""
    rank = np.append(np.argsort(np.argsort(matched.passes, kind="stable")), -1)
    return rank[matched.neighbours.near.line] > rank[matched.neighbours.edge, None]


def _duplicate_share(matched: MatchedGraph) -> np.ndarray:
    """The share of each edge's traffic that a busier edge just beside it also carries, the same way."""
    neighbours, passes = matched.neighbours, matched.arc_passes
    shared = sum(
        np.minimum(neighbours.heading_alike(passes, backward), passes[neighbours.edge, backward, None])
        for backward in (0, 1)
    )
    close = neighbours.parallel_within(FEATURES.duplicate_sigmas * matched.sigma_m[neighbours.edge, None])
    return neighbours.mean_by_edge((shared * close * _is_busier(matched)).max(1)) / np.maximum(
        matched.passes, 1e-9
    )


def _is_oncoming_lane(matched: MatchedGraph) -> np.ndarray:
    """Edges that are only the other direction of a busier edge's road."""
    neighbours, edge = matched.neighbours, matched.neighbours.edge[:, None]
    backward = matched.arc_passes.argmax(1)[edge]
    oncoming = neighbours.heading_alike(matched.arc_passes, 1 - backward)
    side = np.sign(neighbours.near.offset_m) * np.sign(neighbours.cosine) * (2 * backward - 1)
    width_m = FEATURES.two_way_width_m + (matched.sigma_m / np.sqrt(matched.passes + 1))[edge]
    close = neighbours.parallel_within(
        np.where(side == matched.driving_side, FEATURES.wrong_side_width_m, width_m)
    )
    return (
        neighbours.mean_by_edge((close & _is_busier(matched) & (2 * oncoming > matched.passes[edge])).any(1))
        > 0.5
    )
