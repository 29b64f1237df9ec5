"""The `topology_graph` stage: traces matched to centerlines by an HMM (Qiu and Wang, section 3.2.2)."""

import logging

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.compute.viterbi import Transitions, decode, transitions_of
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.strokes.points import Points
from roadmap_pipeline.strokes.settings import TopologySettings

log = logging.getLogger(__name__)

BLOCK_POINTS = 200_000
"""Candidates are sought for this many points at a time, which bounds the memory that the search takes."""


def build_topology(tables: Tables, settings: TopologySettings) -> dict[str, pd.DataFrame]:
    """Find which centerlines the traces drive, and which they drive one after the other.

    `topology_graph` has a row for each `from_cluster` and `to_cluster`, with the `passes` between them.
    `cluster_traces` has a row for each `cluster` and `trace` matched to it; a cluster with none is noise.
    `matching` records the settings, for matching to the strokes.
    """
    table, lines = tables["point_clusters"], tables["centerlines"]
    points = Points.from_table(table)
    line = match_points(points, table["cluster"].to_numpy(), lines, settings)
    source, target, passes = _changes(line, points.piece)
    cluster, trace, _ = count_pairs(line[line >= 0], points.trace[line >= 0])
    log.info(f"Traces match {len(np.unique(cluster)):,} of {counted(len(lines), 'centerline')}")
    return {
        "topology_graph": pd.DataFrame({"from_cluster": source, "to_cluster": target, "passes": passes}),
        "cluster_traces": pd.DataFrame({"cluster": cluster, "trace": trace}),
        "matching": pd.DataFrame([settings.model_dump()]),
    }


def match_points(
    points: Points, cluster: np.ndarray, lines: pd.DataFrame, settings: TopologySettings
) -> np.ndarray:
    """The line of each point on its piece's most probable route, or -1. Line `i` is of cluster `i`."""
    if lines.empty:
        return np.full(len(cluster), -1)
    sigma_m = float(np.quantile(lines["sigma_m"], settings.sigma_quantile))
    index = LineIndex(Polylines.from_shapely(lines["geometry"].to_numpy()), settings.reach_sigmas * sigma_m)
    states = np.empty((len(cluster), settings.candidates), np.int32)
    costs = np.empty(states.shape, np.float32)
    for first in range(0, len(cluster), BLOCK_POINTS):
        rows = slice(first, first + BLOCK_POINTS)
        near = index.nearest(points.xy[rows], settings.candidates)
        cosine = near.cosine(points.direction[rows])
        states[rows] = np.where(
            cosine.clip(min=-1) >= np.cos(np.radians(settings.max_turn_deg)), near.line, -1
        )
        costs[rows] = (near.offset_m / sigma_m) ** 2 / 2  # Equation 2, less a constant that decides nothing
    transitions = reweighted_transitions(cluster, points.piece, len(lines), settings.unseen_probability)
    return decode(states, costs, run_bounds(points.piece), transitions).state


def reweighted_transitions(
    cluster: np.ndarray, piece: np.ndarray, count: int, unseen_probability: float
) -> Transitions:
    """Steps 1 to 8 of section 3.2.2. The weights do not sum to one, so a cost may be negative."""
    source, target, passes = _changes(cluster, piece)
    degree = np.bincount(source, minlength=count)
    weight = degree[source] / degree[source].min(initial=count)
    leave = weight * passes / np.bincount(source, passes)[source]
    stay = np.ones(count)
    np.maximum.at(stay, source, leave)
    every = np.arange(count)
    unseen_cost = -np.log(unseen_probability) if unseen_probability else np.inf
    return transitions_of(
        np.r_[source, every], np.r_[target, every], -np.log(np.r_[leave, stay]), count, unseen_cost
    )


def _changes(label: np.ndarray, piece: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How often a piece goes from one label to another, passing over points that have none."""
    label, piece = label[label >= 0], piece[label >= 0]
    changes = (label[:-1] != label[1:]) & (piece[:-1] == piece[1:])
    return count_pairs(label[:-1][changes], label[1:][changes])


def count_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of two columns of numbers from 0, sorted, and how often each occurs."""
    base = int(second.max(initial=0)) + 1
    keys, counts = np.unique(first.astype(np.int64) * base + second, return_counts=True)
    return keys // base, keys % base, counts
