"""What one match of the working fixes says about each edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roadmap_pipeline.mapping.decoding import Trellis
from roadmap_pipeline.mapping.graph import STRAIGHT_ON_COSINE, Graph
from roadmap_pipeline.mapping.matching import Match, Matcher
from roadmap_pipeline.mapping.surroundings import Surroundings
from roadmap_pipeline.mapping.track import Track
from roadmap_pipeline.traces.scales import MEAN_TO_SIGMA, coarse

PRIOR_FIXES = 7.0
"""An edge's spread starts as the data's noise, with the weight of this many fixes."""
SURE_ERRORS = 3.0
"""The side that traffic keeps to must be clear by this many standard errors."""

RIVAL_TOLL_PER_M = 0.03
"""Draws traffic from an edge to the road alongside that carried more of it in the match before."""

BUSY_PASSES, QUIET_PASSES = 10, 4
SETTLED_SIGMAS, WILD_SIGMAS = 3.0, 5.0
"""A fix near a busy road is settled; one on a quiet road, or far from any, may be wild."""
WILD_SHARE_RANGE = (0.002, 0.0125)
"""The share of wild fixes is held to this range: the more edges it prunes, the more fixes seem wild."""
WILD_MARGIN = 3.0
"""An edge must carry this many times the passes that wild fixes would give it."""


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
        total_m = np.bincount(edge, vote * away_m, edges) + PRIOR_FIXES * self.matcher.lane_sigma_m
        return total_m / (np.bincount(edge, vote, edges) + PRIOR_FIXES)

    @cached_property
    def sigma_m(self) -> np.ndarray:
        """The spread to match with, which allows for the error of the line itself."""
        return np.maximum(self.spread_m, self.matcher.usual_sigma_m)

    @cached_property
    def side(self) -> int:
        """The side of a two-way road that traffic keeps to: 1 right, -1 left, 0 if the fixes do not tell."""
        gap_m, weight = self.gaps(self.matched("edge"), len(self.graph))
        error = self.matcher.usual_sigma_m * np.sqrt(weight.sum())
        return int(np.sign(gap_m @ weight)) if abs(gap_m @ weight) > SURE_ERRORS * error else 0

    def gaps(self, group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """By group of matched fixes: how far right of backward traffic forward keeps, and the weight."""
        offset_m, way = self.matched("offset_m"), 2 * group + self.matched("forward")
        vote = self.track.vote[self.on_road] * (
            np.abs(offset_m) < SETTLED_SIGMAS * self.sigma_m[self.matched("edge")]
        )
        votes = np.bincount(way, vote, 2 * count).reshape(-1, 2) + 1e-9
        mean_m = np.bincount(way, vote * offset_m, 2 * count).reshape(-1, 2) / votes
        return mean_m[:, 1] - mean_m[:, 0], 1 / (1 / votes).sum(1)

    @cached_property
    def surroundings(self) -> Surroundings:
        sparseness = coarse(np.mean(self.track.vote) ** 2)
        return Surroundings(
            self.graph, self.arc_passes, self.sigma_m, sparseness, WILD_MARGIN * self._wild_share()
        )

    def _wild_share(self) -> float:
        """Of the fixes between two on busy roads, the share that lie far from any busy road."""
        edge, piece = self.match.fixes["edge"].to_numpy(), self.track.piece
        sigmas = np.abs(self.match.fixes["offset_m"].to_numpy()) / self.matcher.usual_sigma_m
        passes = np.append(self.passes, 0)[edge]
        settled = (passes >= BUSY_PASSES) & (sigmas < SETTLED_SIGMAS)
        wild = (passes < QUIET_PASSES) | (sigmas > WILD_SIGMAS)
        between = settled[:-2] & settled[2:] & (piece[:-2] == piece[2:])
        return coarse(np.clip((wild[1:-1] & between).sum() / max(between.sum(), 1), *WILD_SHARE_RANGE))

    def carried_to(self, graph: Graph) -> tuple[np.ndarray, np.ndarray]:
        """Spread by edge and toll by arc for a later graph, from the roads that its edges lie on."""
        lines = graph.lines
        near = self.matcher.index.nearest(lines.middle)
        cosine = near.cosine(lines.direction_at(np.arange(len(graph)), lines.length_m / 2))
        same = (np.abs(near.offset_m) < self.matcher.usual_sigma_m) & (np.abs(cosine) > STRAIGHT_ON_COSINE)
        edge, way = np.where(same, near.line, -1), (cosine < 0) ^ np.arange(2)
        toll_per_m = RIVAL_TOLL_PER_M * np.vstack([self.surroundings.rivalry, [0, 0]])[edge, way]
        return np.append(self.sigma_m, self.matcher.usual_sigma_m)[edge[:, 0]], toll_per_m.ravel()
