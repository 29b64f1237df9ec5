"""A table of what one match says about each edge, from which the pruning rule decides."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.geometry.angles import dot, norm
from roadmap_pipeline.graph.parallel import COMPETING_M, carry
from roadmap_pipeline.mapping.matched_graph import MatchedGraph
from roadmap_pipeline.mapping.refine.carriageways import CARRIAGEWAYS
from roadmap_pipeline.mapping.refine.false_passes import false_passes_by_probe


class FeatureParameters(NamedTuple):
    middle_share: float = 0.6
    """A shortcut's ends hold the fixes of the road that it leaves, so this share of it is also
    judged alone."""
    duplicate_sigmas: float = 3.0
    """Two parallel edges this close may be the two flanks of one road's noise."""
    same_road_ratio: float = 2.5
    """Edges that run straight on, with passes within this ratio, are one road."""
    wrong_side_width_m: float = 16.0
    """Opposite directions this close, but on the wrong sides of each other, are one road and GPS bias."""


FEATURES = FeatureParameters()


def edge_features(matched: MatchedGraph) -> pd.DataFrame:
    """A row for each edge. Counts of passes and fixes stand for all data, not only the working sample."""
    features = _traffic(matched) | _fit(matched) | _shape(matched) | _surroundings(matched)
    road, length_m = _roads(matched), features["length_m"]
    road_m = np.bincount(road, length_m)[road]
    for name in ("outlier_passes", "drift_passes", "fix_ratio", "heading_error", "wobble"):
        features[f"road_{name}"] = np.bincount(road, length_m * features[name])[road] / road_m
    neighbours = matched.neighbours
    for name in ("spread", "wobble", "off_road_share"):
        features[f"nearby_{name}"] = _mean_nearby(matched, carry(features[name], neighbours.near.line, 0))
    for kind in ("outlier", "drift"):
        false_passes = np.minimum(features[f"{kind}_passes"], features[f"road_{kind}_passes"])
        features[f"{kind}_share"] = false_passes / (false_passes + matched.passes + 0.1)
    return pd.DataFrame(features | {"road_length_m": road_m}, copy=False)


def _roads(matched: MatchedGraph) -> np.ndarray:
    """A number for each edge, shared by those that continue each other with similar traffic."""
    passes, opposite = matched.passes, matched.graph.straight_on()
    pairs = np.column_stack([np.arange(len(opposite)), opposite])[opposite >= 0] >> 1
    return components(
        len(passes), pairs[passes[pairs].max(1) < FEATURES.same_road_ratio * passes[pairs].min(1)]
    )


def _traffic(matched: MatchedGraph) -> dict[str, np.ndarray]:
    """How many passes the edge has, and whether they leave as many fixes on it as their steps should."""
    odometer_m, first, last = (
        matched.fixes.observations.odometer_m,
        *map(matched.of_passes, ("first", "last")),
    )
    step_m = np.maximum(odometer_m[last] - odometer_m[first], 1) / np.maximum(last - first, 1)
    driven_m, sampled = matched.of_passes("driven_m"), matched.sum_over_passes()
    expected, fixes = matched.sum_over_passes(driven_m / step_m), matched.sum_over_fixes()
    place = matched.of_fixes("along_m") / matched.graph.lines.length_m[matched.of_fixes("edge")]
    in_middle = matched.sum_over_fixes(np.abs(place - 0.5) < FEATURES.middle_share / 2)
    return {
        "passes": matched.passes,
        "sampled_passes": sampled,
        "contraflow_share": matched.arc_passes.min(1) / (matched.passes + 0.1),
        "seen_share": matched.sum_over_passes(matched.of_passes("seen_m"))
        / (matched.sum_over_passes(driven_m) + 1),
        "step_m": matched.sum_over_passes(step_m) / np.maximum(sampled, 1),
        "fixes": fixes,
        "fix_ratio": (fixes + 1) / (expected + 1),
        "middle_fix_ratio": (in_middle + 1) / (FEATURES.middle_share * expected + 1),
    }


def _fit(matched: MatchedGraph) -> dict[str, np.ndarray]:
    """How closely the fixes follow the edge."""
    fixes, lines, rows = matched.fixes.observations, matched.graph.lines, matched.on_road
    edge, count, usual_m = matched.of_fixes("edge"), matched.sum_over_fixes(), matched.matcher.usual_sigma_m
    cosine = dot(fixes.direction[rows], lines.direction_at(edge, matched.of_fixes("along_m")))
    nearest_edge = matched.trellis.arc[matched.match.fixes["edge"].to_numpy() < 0, 0] >> 1
    off_road = np.bincount(nearest_edge + 1, minlength=len(lines) + 1)[1:]
    return {
        "spread": matched.spread_m / usual_m,
        "core_share": (matched.sum_over_fixes(np.abs(matched.of_fixes("offset_m")) < usual_m) + 0.7)
        / (count + 1),
        "heading_error": (matched.sum_over_fixes(1 - cosine**2) + 0.1) / (count + 1),
        "wobble": matched.sum_over_fixes(1 - (fixes.quality + np.zeros(len(fixes.xy)))[rows]) / (count + 1),
        "off_road_share": off_road / (off_road + count + 1),
    }


def _shape(matched: MatchedGraph) -> dict[str, np.ndarray]:
    """Whether the edge looks like a road, and how it meets the others."""
    graph, edge, direction = matched.graph, matched.neighbours.edge, matched.neighbours.direction
    bend = norm(np.diff(direction, axis=0)) * (np.diff(edge) == 0)
    onward_passes = carry(matched.passes, graph.straight_on() >> 1, 0).reshape(-1, 2)
    at_nodes = np.bincount(graph.start_node, matched.passes.repeat(2))[graph.ends] - matched.passes[:, None]
    return {
        "length_m": graph.lines.length_m,
        "straightness": norm(np.diff(graph.node_xy[graph.ends], axis=1)[:, 0]) / graph.lines.length_m,
        "bend_per_m": np.bincount(edge[1:], bend, len(graph)) / graph.lines.length_m,
        "dead_ends": graph.is_dead_end.sum(1),
        "most_onward_passes": onward_passes.max(1),
        "least_onward_passes": onward_passes.min(1),
        "most_adjoining_passes": at_nodes.max(1),
        "least_adjoining_passes": at_nodes.min(1),
    }


def _surroundings(matched: MatchedGraph) -> dict[str, np.ndarray]:
    """The edges nearby, whose noise could have drawn this one."""
    neighbours, near = matched.neighbours, matched.neighbours.near
    beside = neighbours.parallel_within(COMPETING_M) & _is_busier(matched)
    outlier_passes, drift_passes = false_passes_by_probe(matched).T
    return {
        "outlier_passes": neighbours.mean_by_edge(outlier_passes),
        "drift_passes": neighbours.mean_by_edge(drift_passes),
        "duplicate_share": _duplicate_share(matched),
        "to_parallel_m": neighbours.mean_by_edge(np.where(beside, np.abs(near.offset_m), COMPETING_M).min(1)),
        "to_neighbours_m": neighbours.mean_by_edge(
            np.minimum(np.abs(near.offset_m), neighbours.radius_m).mean(1)
        ),
        "askew_to_grid": _mean_nearby(matched, 4 * neighbours.cosine**2 * (1 - neighbours.cosine**2)),
    }


def _mean_nearby(matched: MatchedGraph, values: np.ndarray) -> np.ndarray:
    """By edge, the mean of a value for each of its neighbours, in which the busier ones count more."""
    weight = carry(np.sqrt(matched.passes), matched.neighbours.near.line, 0)
    return matched.neighbours.mean_by_edge((weight * values).sum(1) / (weight.sum(1) + 0.1))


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


def is_oncoming_lane(matched: MatchedGraph) -> np.ndarray:
    """Edges that are only the other direction of a busier edge's road."""
    neighbours, edge = matched.neighbours, matched.neighbours.edge[:, None]
    backward = matched.arc_passes.argmax(1)[edge]
    oncoming = neighbours.heading_alike(matched.arc_passes, 1 - backward)
    side = np.sign(neighbours.near.offset_m) * np.sign(neighbours.cosine) * (2 * backward - 1)
    width_m = (
        CARRIAGEWAYS.divided_m * matched.fixes.zoom + (matched.sigma_m / np.sqrt(matched.passes + 1))[edge]
    )
    close = neighbours.parallel_within(
        np.where(side == matched.driving_side, FEATURES.wrong_side_width_m * matched.fixes.zoom, width_m)
    )
    return (
        neighbours.mean_by_edge((close & _is_busier(matched) & (2 * oncoming > matched.passes[edge])).any(1))
        > 0.5
    )
