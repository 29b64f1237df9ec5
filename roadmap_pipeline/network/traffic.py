"""What one match of the working fixes says about each edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.decoding import Trellis
from roadmap_pipeline.network.graph import Graph, groups
from roadmap_pipeline.network.matching import Match, Matcher, Track, road_sigma_m
from roadmap_pipeline.traces.scales import MEAN_TO_SIGMA, coarse

PRIOR_FIXES = 4.0
"""An edge's spread starts as the usual one, with the weight of this many fixes."""
RARE_TOLL_PER_M = 0.002
CONTRAFLOW_TOLL_PER_M = 0.004
SCATTER_SIGMAS = 4.0
DRIFT_SIGMAS = 9.0
DRIFT_SHARE = 0.8
SPARSE_DRIFT = 0.1
DRIFT_GROWTH = 0.63
BUSY_REACH_M = 150.0
SCATTER_SHARE = 4.0
DRIFT_POWER = 2.0
RIVAL_TOLL_PER_M = 0.02
RIVAL_M = 40.0
KINK_TOLL = 0.7
ALIKE_RATIO = 2.5
PROBE_M = 30.0


def _kinks(lines: Polylines) -> np.ndarray:
    """How much each line turns, in right angles; gentle curves count for little."""
    coarse = lines.resampled(16.0)
    first = coarse.segments
    direction = unit(coarse.xy[first + 1] - coarse.xy[first])
    turn = (1 - (direction[1:] * direction[:-1]).sum(1)) * (np.diff(first) == 1)
    return np.bincount(coarse.line[first[1:]], turn, len(lines))


@dataclass(frozen=True)
class Traffic:
    """A track matched to a graph. `weight` is the number of passes that each fix stands for."""

    matcher: Matcher
    track: Track
    weight: np.ndarray
    trellis: Trellis
    match: Match

    @classmethod
    def on(
        cls, graph: Graph, track: Track, weight: np.ndarray, noise_m: float, earlier: "Traffic | None" = None
    ) -> "Traffic":
        """Match the track; the edges take their spread and tolls from the same roads in `earlier`."""
        matcher = Matcher(graph, noise_m, *(earlier.carried_to(graph) if earlier else ()))
        trellis, offset_m = matcher.trellis(track)
        return cls(matcher, track, weight, trellis, matcher.decode(track, trellis, offset_m))

    @property
    def graph(self) -> Graph:
        return self.matcher.graph

    @cached_property
    def on_road(self) -> np.ndarray:
        """The matched fixes."""
        return np.flatnonzero(self.match.fixes["edge"].to_numpy() >= 0)

    def matched(self, column: str) -> np.ndarray:
        return self.match.fixes[column].to_numpy()[self.on_road]

    @cached_property
    def arc_passes(self) -> np.ndarray:
        """Passes by edge and direction, each counted by the share of the edge that it drives."""
        passes = self.match.passes
        edge = passes["edge"].to_numpy()
        share = (passes["to_m"] - passes["from_m"]).abs().to_numpy() / self.graph.lines.length_m[edge]
        arc = 2 * edge + ~passes["forward"].to_numpy()
        return np.bincount(arc, share * self.weight[passes["first"]], 2 * len(self.graph)).reshape(-1, 2)

    @cached_property
    def passes(self) -> np.ndarray:
        return self.arc_passes.sum(1)

    @cached_property
    def spread_m(self) -> np.ndarray:
        """How far fixes spread across each edge: wide in an urban canyon."""
        edge, vote, edges = self.matched("edge"), self.track.vote[self.on_road], len(self.graph)
        away_m = np.abs(self.matched("offset_m")) * MEAN_TO_SIGMA
        total_m = np.bincount(edge, vote * away_m, edges) + PRIOR_FIXES * self.matcher.fit_sigma_m
        return total_m / (np.bincount(edge, vote, edges) + PRIOR_FIXES)

    @cached_property
    def sigma_m(self) -> np.ndarray:
        return np.maximum(self.spread_m, self.matcher.usual_sigma_m)

    def carried_to(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Spread by edge and toll by arc for a later graph, from the roads that its edges lie on."""
        lines = graph.lines
        edge = np.arange(len(graph))
        near = self.matcher.index.nearest(lines.middle)
        direction = lines.direction_at(edge, lines.length_m / 2)
        cosine = near.east[:, 0] * direction[:, 0] + near.north[:, 0] * direction[:, 1]
        same = (np.abs(near.offset_m[:, 0]) < self.matcher.usual_sigma_m) & (np.abs(cosine) > 0.8)
        twin = np.where(same, near.line[:, 0], -1)
        passes = np.vstack([self.arc_passes, [0, 0]])[twin]
        passes = np.where((cosine < 0)[:, None], passes[:, ::-1], passes)
        share = (passes + 1) / (passes.sum(1, keepdims=True) + 2)
        toll_per_m = RARE_TOLL_PER_M / (1 + passes / 2) + CONTRAFLOW_TOLL_PER_M * np.maximum(1 - 2 * share, 0)
        rivalry = np.vstack([self.rivalry, [0, 0]])[twin]
        toll_per_m += RIVAL_TOLL_PER_M * np.where((cosine < 0)[:, None], rivalry[:, ::-1], rivalry)
        toll_per_m += (KINK_TOLL * _kinks(lines) / lines.length_m)[:, None]
        return np.append(self.sigma_m, self.matcher.usual_sigma_m)[twin], toll_per_m.ravel()

    @cached_property
    def _coarse(self) -> Polylines:
        return self.graph.lines.resampled(PROBE_M)

    @cached_property
    def _surroundings(self) -> LineIndex:
        return LineIndex(self._coarse, BUSY_REACH_M)

    @cached_property
    def _beside(self) -> tuple[np.ndarray, Nearest, np.ndarray]:
        """For probes along each edge: the edge, the other edges near, and the cosines between them."""
        lines = self._coarse
        start, end, edge = lines.xy[lines.segments], lines.xy[lines.segments + 1], lines.line[lines.segments]
        near, cosine = self._around((start + end) / 2, unit(end - start))
        near.line[near.line == edge[:, None]] = -1
        return edge, near, cosine

    def _around(self, xy: np.ndarray, direction: np.ndarray) -> tuple[Nearest, np.ndarray]:
        near = self._surroundings.nearest(xy, 8)
        return near, near.east * direction[:, :1] + near.north * direction[:, 1:]

    @cached_property
    def _stray_rate(self) -> float:
        """Of the fixes between two on busy roads, the share that lie far from any busy road."""
        edge, piece = self.match.fixes["edge"].to_numpy(), self.track.piece
        sigmas = np.abs(self.match.fixes["offset_m"].to_numpy()) / self.matcher.usual_sigma_m
        passes = np.append(self.passes, 0)[edge]
        settled, astray = (passes >= 10) & (sigmas < 3), (passes < 4) | (sigmas > 5)
        between = settled[:-2] & settled[2:] & (piece[:-2] == piece[2:])
        return coarse(np.clip((astray[1:-1] & between).sum() / (between.sum() + 100), 0.002, 0.0125))

    def _abreast(self, near: Nearest) -> np.ndarray:
        """Where the nearest place on an edge is beside the point, not the edge's end ahead of it."""
        return (near.along_m > 0) & (near.along_m < np.append(self._coarse.length_m, 0)[near.line] - 0.01)

    def _bustle(
        self, near: Nearest, cosine: np.ndarray, forward_share: np.ndarray | float = 1.0
    ) -> np.ndarray:
        sigma_m = np.append(self.sigma_m, 1)[near.line]
        passes = np.vstack([self.arc_passes, [0, 0]])[near.line]
        share = np.where(cosine > 0, forward_share, 1 - forward_share)
        same_way = passes[..., 0] * share + passes[..., 1] * (1 - share)
        sparse = np.mean(self.track.vote) ** 2
        scatter = (
            SCATTER_SHARE * sparse * self._stray_rate * passes.sum(2) / (1 + (near.offset_m / (SCATTER_SIGMAS * sigma_m)) ** 2)
        )
        drift = (
            (DRIFT_SHARE * (1 - sparse) + SPARSE_DRIFT * sparse)
            * same_way**DRIFT_GROWTH
            * np.abs(cosine) ** DRIFT_POWER
            * self._abreast(near)
        )
        return (scatter + drift / (1 + np.abs(near.offset_m / (DRIFT_SIGMAS * sigma_m)) ** 6)).max(1)

    def bustle_at(self, xy: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The passes of the busiest road near each point, fading with distance: what strays come from."""
        return self._bustle(*self._around(xy, direction))

    @cached_property
    def bustle(self) -> np.ndarray:
        """The same along each edge, of the other edges."""
        edge, near, cosine = self._beside
        bustle = self._bustle(
            near, cosine, (self.arc_passes[:, :1] / np.maximum(self.passes, 1e-9)[:, None])[edge]
        )
        onward = self.graph.straight_on()
        pairs = np.column_stack([np.arange(len(onward)), onward])[onward >= 0] >> 1
        alike = self.passes[pairs].max(1) < ALIKE_RATIO * self.passes[pairs].min(1)
        strand = groups(len(self.graph), pairs[alike])
        own = np.bincount(edge, bustle) / np.bincount(edge)
        return np.minimum(own, (np.bincount(strand[edge], bustle) / np.bincount(strand[edge]))[strand])

    @cached_property
    def rivalry(self) -> np.ndarray:
        """By edge and direction, from 0 to 1: how far traffic that way prefers a road alongside."""
        edge, near, cosine = self._beside
        lines = self.graph.lines
        alongside = (np.abs(near.offset_m) < RIVAL_M) & (np.abs(cosine) > 0.85)
        alongside &= self._abreast(near)
        passes = np.vstack([self.arc_passes, [0, 0]])
        columns = []
        for backward in (0, 1):
            rival = (passes[near.line, (cosine < 0) ^ backward] * alongside).max(1)
            own = passes[edge, backward]
            columns.append(
                np.bincount(edge, np.maximum(rival - own, 0) / (rival + own + 2)) / np.bincount(edge)
            )
        return np.column_stack(columns)
