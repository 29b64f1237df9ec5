"""What one match of the working fixes says about each edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadmap_pipeline.network.decoding import Trellis
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.matching import Match, Matcher, Track, road_sigma_m

PRIOR_FIXES = 10.0
"""An edge's spread starts as the usual one, with the weight of this many fixes."""
MEAN_TO_SIGMA = 1.25
RARE_TOLL_PER_M = 0.003
CONTRAFLOW_TOLL_PER_M = 0.004
BUSY_SIGMAS = 5.0


@dataclass(frozen=True)
class Traffic:
    """A track matched to a graph. `weight` is the number of passes that each fix stands for."""

    matcher: Matcher
    track: Track
    weight: np.ndarray
    trellis: Trellis
    match: Match

    @classmethod
    def on(cls, graph: Graph, track: Track, weight: np.ndarray, noise_m: float, earlier: "Traffic | None") -> "Traffic":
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
    def sigma_m(self) -> np.ndarray:
        """How far fixes spread across each edge: wide in an urban canyon."""
        usual_m, edge, vote = self.matcher.usual_sigma_m, self.matched("edge"), self.track.vote[self.on_road]
        total_m = np.bincount(edge, vote * np.abs(self.matched("offset_m")), len(self.graph)) * MEAN_TO_SIGMA
        sigma_m = (total_m + PRIOR_FIXES * usual_m) / (np.bincount(edge, vote, len(self.graph)) + PRIOR_FIXES)
        return np.maximum(sigma_m, usual_m)

    def carried_to(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Spread by edge and toll by arc for a later graph, from the roads that its edges lie on."""
        lines = graph.lines
        edge = np.arange(len(graph))
        near = self.matcher.index.nearest(lines.point_at(edge, lines.length_m / 2))
        direction = lines.direction_at(edge, lines.length_m / 2)
        cosine = near.east[:, 0] * direction[:, 0] + near.north[:, 0] * direction[:, 1]
        same = (np.abs(near.offset_m[:, 0]) < self.matcher.usual_sigma_m) & (np.abs(cosine) > 0.8)
        twin = np.where(same, near.line[:, 0], -1)
        passes = np.vstack([self.arc_passes, [0, 0]])[twin]
        passes = np.where((cosine < 0)[:, None], passes[:, ::-1], passes)
        share = (passes + 1) / (passes.sum(1, keepdims=True) + 2)
        toll_per_m = RARE_TOLL_PER_M / (1 + passes / 2) + CONTRAFLOW_TOLL_PER_M * np.maximum(1 - 2 * share, 0)
        return np.append(self.sigma_m, self.matcher.usual_sigma_m)[twin], toll_per_m.ravel()

    def bustle(self, xy: np.ndarray, apart_from: np.ndarray | None = None) -> np.ndarray:
        """The passes of the busiest road near each point, fading with distance: what strays come from."""
        near = self.matcher.index.nearest(xy, 4)
        fading = 1 / (1 + (near.offset_m / (BUSY_SIGMAS * np.append(self.sigma_m, 1)[near.line])) ** 4)
        passes = np.append(self.passes, 0)[near.line] * fading
        if apart_from is not None:
            passes[near.line == apart_from[:, None]] = 0
        return passes.max(1, initial=0)
