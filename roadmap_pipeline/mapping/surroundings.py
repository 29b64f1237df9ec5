"""What lies beside each edge: busier roads whose strays could have drawn it, and rivals for its fixes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import Graph, groups

REACH_M, NEIGHBOURS, PROBE_M = 150.0, 8, 30.0
"""Each edge looks this far for this many others, at probes this far apart."""
SCATTER_M = 30.0
"""Single wild fixes land anywhere around a road, thinning out with the square of the distance past this."""
DRIFT_SIGMAS = 8.2
"""A whole trace drifts, keeping parallel to its road, up to about this far."""
DENSE_DRIFT, SPARSE_DRIFT, DRIFT_GROWTH = 1.2, 0.1, 0.63
"""Of `n` passes, about `DRIFT * n ** DRIFT_GROWTH` drift to one place. Sparse traces seldom show a drift."""
ALIKE_RATIO = 2.5
"""Edges that run straight on with passes within this ratio are one road."""
RIVAL_M, PARALLEL_COSINE = 50.0, 0.85
"""Edges this near and parallel compete for the same fixes."""
DOUBLE_SIGMAS = 3.0
"""Two lines this close may be the two flanks of one road's noise."""
LANES_M, TWIN_M = 6.5, 16.0
"""Two directions this close are one road; so are those that GPS bias put on the wrong sides."""


@dataclass(frozen=True)
class Surroundings:
    """`sparseness` is 0 for dense fixes and 1 for independent ones; `scatter` is the share of wild fixes."""

    graph: Graph
    arc_passes: np.ndarray
    sigma_m: np.ndarray
    sparseness: float
    scatter: float

    def strays_at(self, xy: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """How many passes the noise of the roads nearby would seem to put at each point, heading that way."""
        return self._strays(*self._around(xy, direction), np.ones(len(xy)))

    @cached_property
    def strays(self) -> np.ndarray:
        """The same along each edge. An edge is excused if the rest of its road lies in quieter parts."""
        edge, near, cosine = self._beside
        passes, onward = self.arc_passes.sum(1), self.graph.straight_on()
        strays = self._strays(near, cosine, (self.arc_passes[:, 0] / np.maximum(passes, 1e-9))[edge])
        pairs = np.column_stack([np.arange(len(onward)), onward])[onward >= 0] >> 1
        road = groups(len(self.graph), pairs[passes[pairs].max(1) < ALIKE_RATIO * passes[pairs].min(1)])
        return np.minimum(_mean_by(edge, strays), _mean_by(road[edge], strays)[road])

    @cached_property
    def rivalry(self) -> np.ndarray:
        """By edge and direction, from 0 to 1: how far traffic that way prefers a road alongside."""
        edge, columns = self._beside[0], []
        for backward in (0, 1):
            rival = (self._passes_beside(backward) * self._alongside(RIVAL_M)).max(1)
            own = self.arc_passes[edge, backward]
            columns.append(_mean_by(edge, np.maximum(rival - own, 0) / (rival + own + 2)))
        return np.column_stack(columns)

    @property
    def doubling(self) -> np.ndarray:
        """The share of each edge's traffic that a busier edge, just beside it, carries the same way."""
        edge = self._beside[0]
        alike = sum(
            np.minimum(self._passes_beside(backward), self.arc_passes[edge, backward, None])
            for backward in (0, 1)
        )
        beside = self._busier & self._alongside(DOUBLE_SIGMAS * self.sigma_m[edge, None])
        return _mean_by(edge, (alike * beside).max(1)) / np.maximum(self.arc_passes.sum(1), 1e-9)

    def twins(self, side: int) -> np.ndarray:
        """Edges that are one direction of a busier edge's road. Traffic keeps to `side`: 1 right, -1 left."""
        edge, near, cosine = self._beside
        backward = self.arc_passes.argmax(1)[edge, None]
        oncoming = self._passes[near.line, (cosine > 0) ^ backward]
        lies_right = np.sign(near.offset_m) * np.sign(cosine) * (2 * backward - 1)
        error_m = self.sigma_m / np.sqrt(self.arc_passes.sum(1) + 1)
        twin = self._alongside(np.where(lies_right == side, TWIN_M, LANES_M + error_m[edge, None]))
        twin &= self._busier & (2 * oncoming > self.arc_passes.sum(1)[edge, None])
        return _mean_by(edge, twin.max(1)) > 0.5

    @cached_property
    def _coarse(self) -> Polylines:
        return self.graph.lines.resampled(PROBE_M)

    @cached_property
    def _index(self) -> LineIndex:
        return LineIndex(self._coarse, REACH_M)

    @cached_property
    def _passes(self) -> np.ndarray:
        """With a last row of none, for line -1."""
        return np.vstack([self.arc_passes, [0, 0]])

    @cached_property
    def _beside(self) -> tuple[np.ndarray, Nearest, np.ndarray]:
        """For probes along each edge: the edge, the other edges near, and the cosines between them."""
        lines = self._coarse
        start, end, edge = lines.xy[lines.segments], lines.xy[lines.segments + 1], lines.line[lines.segments]
        near, cosine = self._around((start + end) / 2, unit(end - start))
        near.line[near.line == edge[:, None]] = -1
        return edge, near, cosine

    @cached_property
    def _busier(self) -> np.ndarray:
        """Which of the edges near each probe are busier than its own. Of two, exactly one is."""
        edge, near, _ = self._beside
        rank = np.append(np.argsort(np.argsort(self.arc_passes.sum(1), kind="stable")), -1)
        return rank[near.line] > rank[edge, None]

    def _passes_beside(self, backward: int) -> np.ndarray:
        """On each edge near each probe, the passes that go the way of the probe's own edge, or `backward`."""
        _, near, cosine = self._beside
        return self._passes[near.line, (cosine < 0) ^ backward]

    def _around(self, xy: np.ndarray, direction: np.ndarray) -> tuple[Nearest, np.ndarray]:
        near = self._index.nearest(xy, NEIGHBOURS)
        return near, near.cosine(direction)

    def _alongside(self, within_m: np.ndarray | float) -> np.ndarray:
        _, near, cosine = self._beside
        return (
            (np.abs(near.offset_m) < within_m)
            & (np.abs(cosine) > PARALLEL_COSINE)
            & near.abreast(self._coarse)
        )

    def _strays(self, near: Nearest, cosine: np.ndarray, forward_share: np.ndarray) -> np.ndarray:
        scatter = self.scatter * self.sparseness
        drift = DENSE_DRIFT + (SPARSE_DRIFT - DENSE_DRIFT) * self.sparseness
        roads = contiguous(self.arc_passes), contiguous(self.sigma_m)
        return _most_strays(near, cosine, near.abreast(self._coarse), forward_share, *roads, scatter, drift)


@kernel
def _most_strays(
    near: Nearest,
    cosine: np.ndarray,
    abreast: np.ndarray,
    forward_share: np.ndarray,
    arc_passes: np.ndarray,
    sigma_m: np.ndarray,
    scatter: float,
    drift: float,
) -> np.ndarray:
    """For each point, the most passes that one edge near it scatters or drifts there."""
    most = np.zeros(len(cosine))
    for point in range(len(most)):
        for slot, edge in enumerate(near.line[point]):
            if edge < 0:
                continue
            away_m, forward, backward = near.offset_m[point, slot], arc_passes[edge, 0], arc_passes[edge, 1]
            strays = scatter * (forward + backward) / (1 + (away_m / SCATTER_M) ** 2)
            if abreast[point, slot]:
                share = forward_share[point] if cosine[point, slot] > 0 else 1 - forward_share[point]
                drifting = drift * (forward * share + backward * (1 - share)) ** DRIFT_GROWTH
                far = (away_m / sigma_m[edge] / DRIFT_SIGMAS) ** 6
                strays += drifting * cosine[point, slot] ** 2 / (1 + far)
            most[point] = max(most[point], strays)
    return most


def _mean_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(group, values) / np.bincount(group)
