"""Edges that run beside each other: within one graph, and between a graph and its changed self."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines

PROBE_SPACING_M, NEIGHBOURS = 30.0, 8
"""Each edge looks for this many others, at probes this far apart."""
COMPETING_M = 50.0
"""Parallel edges this near compete for the same fixes."""
PARALLEL_PENALTY_PER_M = 0.03
"""The matcher's extra cost on an edge whose parallel neighbour carries all of the traffic."""


@dataclass(frozen=True)
class Neighbours:
    """The other edges within `radius_m` of probes along each edge: a row a probe, and a column an edge."""

    lines: Polylines
    radius_m: float

    @cached_property
    def coarse(self) -> Polylines:
        """The lines, with a probe in the middle of each segment."""
        return self.lines.resampled(PROBE_SPACING_M)

    @cached_property
    def index(self) -> LineIndex:
        return LineIndex(self.coarse, self.radius_m)

    @cached_property
    def edge(self) -> np.ndarray:
        """The edge of each probe."""
        return self.coarse.line[self.coarse.segments]

    @cached_property
    def direction(self) -> np.ndarray:
        return unit(np.diff(self.coarse.xy, axis=0)[self.coarse.segments])

    @cached_property
    def near(self) -> Nearest:
        xy, first = self.coarse.xy, self.coarse.segments
        near = self.index.nearest((xy[first] + xy[first + 1]) / 2, NEIGHBOURS)
        near.line[near.line == self.edge[:, None]] = -1
        return near

    @cached_property
    def cosine(self) -> np.ndarray:
        return self.near.cosine(self.direction)

    @cached_property
    def _is_parallel(self) -> np.ndarray:
        return self.near.parallel(self.direction) & self.near.abreast(self.coarse)

    def parallel_within(self, distance_m: np.ndarray | float) -> np.ndarray:
        return self._is_parallel & (np.abs(self.near.offset_m) < distance_m)

    def heading_alike(self, by_direction: np.ndarray, backward: np.ndarray | int) -> np.ndarray:
        """From two columns by edge: each neighbour's value along the probe's edge, or `backward`."""
        return np.vstack([by_direction, [0, 0]])[self.near.line, (self.cosine < 0) ^ backward]

    def mean_by_edge(self, by_probe: np.ndarray) -> np.ndarray:
        return np.bincount(self.edge, by_probe, len(self.lines)) / (np.diff(self.coarse.bounds) - 1)

    def parallel_penalty_per_m(self, passes: np.ndarray) -> np.ndarray:
        """By arc, a cost that draws traffic to a busier parallel edge. `passes` has a column a direction.

        Without it, noise would spread one road's traffic over every line that lies beside it.
        """
        competing, shares = self.parallel_within(COMPETING_M), []
        for backward in (0, 1):
            theirs, own = (
                (self.heading_alike(passes, backward) * competing).max(1),
                passes[self.edge, backward],
            )
            shares.append(self.mean_by_edge(np.maximum(theirs - own, 0) / (theirs + own + 2)))
        return PARALLEL_PENALTY_PER_M * np.column_stack(shares).ravel()


def corresponding_arcs(earlier: LineIndex, lines: Polylines, within_m: float) -> np.ndarray:
    """For each arc of `lines`, the arc of an earlier graph that its middle lies on, or -1.

    This is the one way to carry a measurement to a changed graph: see `carry`.
    """
    near = earlier.nearest(lines.middle)
    direction = lines.direction_at(np.arange(len(lines)), lines.length_m / 2)
    same = near.parallel(direction) & (np.abs(near.offset_m) < within_m)
    return np.where(same, 2 * near.line + ((near.cosine(direction) < 0) ^ np.arange(2)), -1).ravel()


def carry(values: np.ndarray, source: np.ndarray, default: float) -> np.ndarray:
    """The `values` in the rows `source`, and `default` where that is -1."""
    return np.append(values, default)[source]
