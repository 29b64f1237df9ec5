"""Scores of how a map connects: TOPO, routes, junctions and reachability."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.evaluation.distances import DrivingDistances
from roadmap_pipeline.evaluation.geo import MAX_ANGLE_DEG
from roadmap_pipeline.evaluation.pairing import one_to_one
from roadmap_pipeline.graph.road_graph import RoadGraph

SEEDS = 2000
"""The start points of each score. Their sampling error is under 0.01."""
TOPO_DRIVE_M, TOPO_MATCH_M = 300.0, 15.0
ROUTE_M, ROUTE_SNAP_M, ROUTE_TOLERANCE = (500.0, 3000.0), 25.0, 0.10
GOALS_PER_SEED = 5
BATCH_SEEDS = 50
"""Routes are drawn for this many seeds at a time, since each reaches thousands of roads in a city."""
JUNCTION_M = 30.0
"""Nodes joined by a line shorter than this are one junction, and junctions match within it."""


def topo_share(source: DrivingDistances, target: DrivingDistances) -> float:
    """Directed TOPO (Biagioni and Eriksson): drive both maps from the same seeds, and match one to one.

    It is precision if `source` is the inferred map, and recall if it is the truth.
    """
    seeds = source.spaced_samples(SEEDS)
    snapped = target.snap(source.samples.take(seeds), TOPO_MATCH_M, MAX_ANGLE_DEG)
    drive, here = _driven_samples(source, seeds[snapped >= 0], TOPO_DRIVE_M)
    their_drive, there = _driven_samples(target, snapped[snapped >= 0], TOPO_DRIVE_M + TOPO_MATCH_M)
    if not len(here):
        return 0.0

    visited, visit = np.unique(here, return_inverse=True)
    pairs = target.samples_near(source.samples.take(visited), TOPO_MATCH_M, MAX_ANGLE_DEG)
    other, sample, size = pairs["other"].to_numpy(), pairs["sample"].to_numpy(), len(target.samples.xy)
    alike = csr_array((np.ones(len(pairs), bool), (other, sample)), shape=(len(visited), size))
    row, wanted = alike[visit].tocoo().coords
    wanted, offered = drive[row] * size + wanted, their_drive * size + there
    column = np.minimum(np.searchsorted(offered, wanted), len(offered) - 1)
    is_offered = offered[column] == wanted
    matched = one_to_one(row[is_offered], column[is_offered], (len(here), len(there)))

    length_m = source.samples.length_m[here]
    return float((np.bincount(drive, length_m * matched) / np.bincount(drive, length_m)).sum() / SEEDS)


def route_agreement(inferred: DrivingDistances, truth: DrivingDistances) -> float:
    """The share of the truth's shortest routes that the map drives at nearly the same length.

    NaN if the truth is too small to hold such a route.
    """
    rng, ratios = np.random.default_rng(0), []
    for seeds in np.split(truth.spaced_samples(SEEDS), SEEDS // BATCH_SEEDS):
        *ends, true_m = _routes(truth, seeds, rng)
        start, goal = (inferred.snap(truth.samples.take(end), ROUTE_SNAP_M, MAX_ANGLE_DEG) for end in ends)
        found, map_m = (start >= 0) & (goal >= 0), np.full(len(true_m), np.inf)
        map_m[found] = inferred.distance_m(start[found], goal[found], ROUTE_M[1] * (1 + ROUTE_TOLERANCE))
        ratios += (map_m / true_m).tolist()
    return float(np.mean(np.abs(np.array(ratios) - 1) <= ROUTE_TOLERANCE)) if ratios else np.nan


def junction_shares(inferred: RoadGraph, truth: RoadGraph) -> tuple[float, float]:
    """Precision and recall of junctions, matched one to one. NaN if neither map has any."""
    ours, theirs = _junctions(inferred), _junctions(truth)
    if not len(ours) + len(theirs):
        return np.nan, np.nan
    pairs = KDTree(ours).sparse_distance_matrix(KDTree(theirs), JUNCTION_M, output_type="ndarray")
    matched = one_to_one(pairs["i"], pairs["j"], (len(ours), len(theirs))).sum()
    return matched / max(1, len(ours)), matched / max(1, len(theirs))


def reachable_share(graph: RoadGraph) -> float:
    """The share of the length that is in the largest strongly connected component."""
    arcs = np.flatnonzero(graph.attributes.allowed)
    node_pairs = np.column_stack([graph.start_node[arcs], graph.start_node[arcs ^ 1]])
    start, end = components(len(graph.degree), node_pairs, "strong")[graph.ends].T
    return float(np.bincount(start, graph.lines.length_m * (start == end)).max() / graph.lines.length_m.sum())


def _routes(
    distances: DrivingDistances, seeds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Origins, goals drawn evenly from the samples `ROUTE_M` away, and the distances between them."""
    start, _, first, stop, offset_m = (
        column.to_numpy() for _, column in distances.reached(seeds, *ROUTE_M).items()
    )
    before = bounds_of(stop - first)
    choices = before[run_bounds(start)]
    drawn = rng.integers(choices[:-1], choices[1:], (GOALS_PER_SEED, len(choices) - 1)).ravel()
    run = np.searchsorted(before, drawn, side="right") - 1
    goals = first[run] + drawn - before[run]
    return seeds[start[run]], goals, offset_m[run] + distances.samples.along_m[goals]


def _driven_samples(
    distances: DrivingDistances, seeds: np.ndarray, limit_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a row of `seeds` and a sample within `limit_m` of driving from it, in order."""
    runs = distances.reached(seeds, 0, limit_m).sort_values(["start", "first"])
    run, place = expand_runs((runs["stop"] - runs["first"]).to_numpy())
    return runs["start"].to_numpy()[run], runs["first"].to_numpy()[run] + place


def _junctions(graph: RoadGraph) -> np.ndarray:
    """The middle of each group of nodes at which three roads or more meet."""
    is_junction = graph.degree >= 3
    joins = is_junction[graph.ends].all(1) & (graph.lines.length_m < JUNCTION_M)
    group = np.unique(components(len(is_junction), graph.ends[joins])[is_junction], return_inverse=True)[1]
    sums = np.column_stack([np.bincount(group, axis) for axis in graph.node_xy[is_junction].T])
    return sums / np.bincount(group)[:, None]
