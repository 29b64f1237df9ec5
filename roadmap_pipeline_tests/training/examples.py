"""Run the mapping on a case, and label every graph that it has to judge on the way."""

from unittest.mock import patch

import numpy as np
import pandas as pd

from roadmap_pipeline.mapping.directions import direction_features
from roadmap_pipeline.mapping.draft import draft_map
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine import pruning
from roadmap_pipeline.mapping.refine.edge_features import edge_features, is_oncoming_lane
from roadmap_pipeline.mapping.refine.refitting import refit
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline_tests.training.labels import FAR_M, NEAR_M, Truth

WEIGHT_RANGE_M = (40, 300)
"""An edge counts by its length, as in the scores, but a short one can still break a route."""
RIGHT_SHARE = 0.7
"""For its confidence, an edge is right if this share of it is."""


def examples_of(case):
    """For each model, a table of features with `label` and `weight`."""
    matches, match = [], MatchedGraph.of
    with patch.object(MatchedGraph, "of", lambda *given: matches.append(match(*given)) or matches[-1]):
        draft_map(case.tables, MapSettings())
    zoom = case.tables["scales"]["zoom"].item()
    truth = Truth(case.truth.set_geometry(case.truth.scale(zoom, zoom, origin=(0, 0))))
    found = {
        "pruning": pd.concat(
            _for_pruning(matched, truth, case) for matched in matches[1:-1:2] + matches[-2:-1]
        ),
        "directions": pd.concat(_for_directions(matches[number], truth) for number in (2, -1)),
        "confidence": _for_confidence(matches[-1], truth, case),
    }
    # A large case counts for more than a small one, but not in proportion.
    for name, table in found.items():
        table = table.dropna(subset="label").query("weight > 0")
        found[name] = table.assign(
            city=case.city, weight=table["weight"] / table["weight"].sum() * len(table) ** 0.25
        )
    return found


def _weight(matched, case=None):
    graph = matched.graph
    is_unknown = graph.is_dead_end.any(1) & bool(case and case.lacks_dead_ends)
    return graph.lines.length_m.clip(*WEIGHT_RANGE_M) * (matched.passes > 0) * np.where(is_unknown, 0.2, 1)


def _for_pruning(matched, truth, case):
    """A rarely driven edge cannot be placed well, and still serves routes, so it may lie further off."""
    features, lines = edge_features(matched), refit(matched).lines
    gain = pruning.edge_gains(matched, pruning.required_gain(features, 1.0), exact=True)
    tolerance_m = np.interp(features["fixes"] / features["length_m"] * 100, [1.5, 6], [FAR_M, NEAR_M])
    label = np.mean(
        [truth.right_share(lines, matched.arc_passes, m) for m in (NEAR_M, tolerance_m, tolerance_m)], axis=0
    )
    weight = _weight(matched, case) * ~is_oncoming_lane(matched)
    return features.assign(
        log_gain=np.log(gain.clip(0) + pruning.PRUNING.min_gain), label=label, weight=weight
    )


def _for_directions(matched, truth):
    features = direction_features(matched.graph, matched.flows, matched.neighbours)
    return features.assign(
        label=truth.open_share(matched.graph.lines).ravel(), weight=_weight(matched).repeat(2)
    )


def _for_confidence(matched, truth, case):
    share = truth.right_share(matched.graph.lines, None, NEAR_M)
    label = np.where(np.isnan(share), np.nan, share > RIGHT_SHARE)
    return edge_features(matched).assign(
        label=label, weight=_weight(matched, case).clip(max=WEIGHT_RANGE_M[0])
    )
