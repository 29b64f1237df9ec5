"""How many passes the noise of the busy roads nearby would seem to put where there is no road.

Noise has two kinds. Single outliers land anywhere around a road, and make steps where fixes are sparse.
A whole trace drifts and keeps parallel to its road, which shows where fixes are dense.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.geometry.nearest import Nearest
from roadmap_pipeline.graph.parallel import NEIGHBOURS, carry
from roadmap_pipeline.mapping.matched_graph import SPREAD, MatchedGraph
from roadmap_pipeline.traces.scales import coarse


class NoiseParameters(NamedTuple):
    outlier_reach_m: float = 30.0
    """Past this distance from their road, outliers thin out with its square."""
    outlier_sigmas: float = 5.0
    busy_passes: float = 10.0
    quiet_passes: float = 4.0
    """Between two fixes on busy roads, one that is on a quiet road or this far from any is an outlier."""
    min_outlier_share: float = 0.002
    max_outlier_share: float = 0.0125
    """The share is held to this range, since the more edges it prunes, the more fixes seem to be outliers."""
    outlier_margin: float = 3.0
    """An edge must carry this many times the passes that outliers would give it."""
    drift_sigmas: float = 8.2
    """A trace drifts up to about this far."""
    dense_drift: float = 1.2
    sparse_drift: float = 0.1
    drift_exponent: float = 0.63
    """Of `n` passes, about `drift * n ** drift_exponent` drift to one place."""


NOISE = NoiseParameters()


def false_passes_at(matched: MatchedGraph, xy: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """At each point, heading that way."""
    near = matched.neighbours.index.nearest(xy, NEIGHBOURS)
    return _false_passes(matched, near, near.cosine(direction), np.ones(len(xy))).sum(1)


def false_passes_by_probe(matched: MatchedGraph) -> np.ndarray:
    """At the probes of `matched.neighbours`: a column for outliers, and one for drift."""
    neighbours, forward_share = (
        matched.neighbours,
        matched.arc_passes[:, 0] / np.maximum(matched.passes, 1e-9),
    )
    return _false_passes(matched, neighbours.near, neighbours.cosine, forward_share[neighbours.edge])


def _false_passes(
    matched: MatchedGraph, near: Nearest, cosine: np.ndarray, forward_share: np.ndarray
) -> np.ndarray:
    sparseness = coarse(np.mean(matched.fixes.observations.independence) ** 2)
    scatter = NOISE.outlier_margin * _outlier_share(matched) * sparseness
    drift = NOISE.dense_drift + (NOISE.sparse_drift - NOISE.dense_drift) * sparseness
    roads = contiguous(matched.arc_passes), contiguous(matched.sigma_m)
    abreast = near.abreast(matched.neighbours.coarse)
    return _from_nearby_edges(near, cosine, abreast, forward_share, *roads, scatter, drift, NOISE)


def _outlier_share(matched: MatchedGraph) -> float:
    """Of the fixes between two on busy roads, the share that lie far from any busy road."""
    fixes, piece = matched.match.fixes, matched.fixes.observations.piece
    sigmas = np.abs(fixes["offset_m"].to_numpy()) / matched.matcher.usual_sigma_m
    passes = carry(matched.passes, fixes["edge"].to_numpy(), 0)
    is_inlier = (passes >= NOISE.busy_passes) & (sigmas < SPREAD.inlier_sigmas)
    is_outlier = (passes < NOISE.quiet_passes) | (sigmas > NOISE.outlier_sigmas)
    between = is_inlier[:-2] & is_inlier[2:] & (piece[:-2] == piece[2:])
    share = (is_outlier[1:-1] & between).sum() / max(between.sum(), 1)
    return coarse(np.clip(share, NOISE.min_outlier_share, NOISE.max_outlier_share))


@kernel
def _from_nearby_edges(
    near: Nearest,
    cosine: np.ndarray,
    abreast: np.ndarray,
    forward_share: np.ndarray,
    arc_passes: np.ndarray,
    sigma_m: np.ndarray,
    scatter: float,
    drift: float,
    parameters: NoiseParameters,
) -> np.ndarray:
    """For each point, the most passes that one edge near it scatters there, and the most that drift there."""
    most = np.zeros((len(cosine), 2))
    for point in range(len(most)):
        for slot, edge in enumerate(near.line[point]):
            if edge < 0:
                continue
            away_m, forward, backward = near.offset_m[point, slot], arc_passes[edge, 0], arc_passes[edge, 1]
            passes = scatter * (forward + backward) / (1 + (away_m / parameters.outlier_reach_m) ** 2)
            most[point, 0] = max(most[point, 0], passes)
            if abreast[point, slot]:
                share = forward_share[point] if cosine[point, slot] > 0 else 1 - forward_share[point]
                drifting = drift * (forward * share + backward * (1 - share)) ** parameters.drift_exponent
                far = (away_m / sigma_m[edge] / parameters.drift_sigmas) ** 6
                most[point, 1] = max(most[point, 1], drifting * cosine[point, slot] ** 2 / (1 + far))
    return most
