"""A graph with the working fixes matched to it, and what that match says about each edge."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.graph.parallel import Neighbours, carry, corresponding_arcs
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.directions import Flows, contraflow_penalty_per_m
from roadmap_pipeline.mapping.trace_quality import trace_quality
from roadmap_pipeline.matching.matcher import Matcher
from roadmap_pipeline.matching.observations import Observations
from roadmap_pipeline.matching.result import MatchResult
from roadmap_pipeline.matching.viterbi import Trellis
from roadmap_pipeline.traces.scales import MEAN_TO_SIGMA


class SpreadParameters(NamedTuple):
    lane_sigma_m: float = 1.5
    """Lanes alone spread fixes this far, even with no noise."""
    zoomed_lane_sigma_m: float = 1.0
    """Lanes are as wide on a small site as anywhere, so this much of their spread is zoomed with
    the noise."""
    prior_fixes: float = 7.0
    """An edge's spread starts as the data's noise, with the weight of this many fixes."""
    inlier_sigmas: float = 3.0
    """Only fixes this near to their edge tell where each direction drives."""
    side_errors: float = 3.0
    """The side that traffic keeps to must be clear by this many standard errors."""
    neighbour_radius_m: float = 150.0
    """The noise of a road further away than this draws no false edge."""


SPREAD = SpreadParameters()


def zoomed_noise_m(noise_m: float, zoom: float) -> float:
    return float(np.sqrt((zoom * noise_m) ** 2 + (zoom**2 - 1) * SPREAD.zoomed_lane_sigma_m**2))


@dataclass(frozen=True)
class WorkingFixes:
    """The sample of the fixes that shapes the map."""

    observations: Observations
    weight: np.ndarray
    """The number of passes that each fix stands for."""
    table: pd.DataFrame
    """Their rows of `split_traces`."""
    noise_m: float
    zoom: float = 1.0
    """Their coordinates and noise are this many times the real ones, so that a small site has a
    city's scale."""

    @classmethod
    def from_tables(
        cls, fixes: pd.DataFrame, headings: pd.DataFrame, noise_m: float, zoom: float = 1.0
    ) -> "WorkingFixes":
        table = fixes.iloc[headings["row"]].reset_index(drop=True)
        xy, piece = zoom * np.column_stack([table["x"], table["y"]]), headings["piece"].to_numpy()
        direction = direction_of(headings["heading_deg"].to_numpy())
        observations = Observations(xy, piece, direction, trace_quality(xy, piece))
        return cls(observations, headings["weight"].to_numpy(), table, zoomed_noise_m(noise_m, zoom), zoom)

    @cached_property
    def position_weight(self) -> np.ndarray:
        """Each fix's say in where its road lies. Rounded or stale fixes at one place share one."""
        place = pd.factorize(self.observations.xy @ [1, 1j])[0]
        return self.weight * self.observations.independence / np.bincount(place)[place]


@dataclass(frozen=True)
class MatchedGraph:
    matcher: Matcher
    fixes: WorkingFixes
    trellis: Trellis
    match: MatchResult

    @classmethod
    def of(
        cls, graph: RoadGraph, fixes: WorkingFixes, earlier: "MatchedGraph | None" = None
    ) -> "MatchedGraph":
        """Match the fixes. Each edge takes its spread and penalties from the same road in `earlier`."""
        matcher = Matcher(graph, fixes.noise_m, *(earlier.carry_to(graph) if earlier else ()))
        trellis, offset_m = matcher.trellis(fixes.observations)
        return cls(matcher, fixes, trellis, matcher.decode(fixes.observations, trellis, offset_m))

    @property
    def graph(self) -> RoadGraph:
        return self.matcher.graph

    @cached_property
    def on_road(self) -> np.ndarray:
        """The rows of the fixes that are matched to an edge."""
        return np.flatnonzero(self.match.fixes["edge"].to_numpy() >= 0)

    def of_fixes(self, column: str) -> np.ndarray:
        """A column of the match, for the fixes `on_road`."""
        return self.match.fixes[column].to_numpy()[self.on_road]

    def of_passes(self, column: str) -> np.ndarray:
        return self.match.passes[column].to_numpy()

    def sum_over_fixes(self, values: np.ndarray | None = None) -> np.ndarray:
        """By edge, from a value for each fix `on_road`. Without values, it counts them."""
        return np.bincount(self.of_fixes("edge"), values, len(self.graph))

    def sum_over_passes(self, values: np.ndarray | None = None) -> np.ndarray:
        """By edge, from a value for each pass. Without values, it counts them."""
        return np.bincount(self.of_passes("edge"), values, len(self.graph))

    @cached_property
    def flows(self) -> Flows:
        weight = self.fixes.weight[self.of_passes("first")]
        return Flows.of(self.match, self.graph, weight)

    @property
    def arc_passes(self) -> np.ndarray:
        return self.flows.passes

    @cached_property
    def passes(self) -> np.ndarray:
        return self.arc_passes.sum(1)

    @cached_property
    def spread_m(self) -> np.ndarray:
        """How far fixes spread across each edge: widely in an urban canyon."""
        weight = self.fixes.observations.independence[self.on_road]
        total_m = self.sum_over_fixes(weight * np.abs(self.of_fixes("offset_m")) * MEAN_TO_SIGMA)
        prior_m = SPREAD.prior_fixes * np.hypot(self.fixes.noise_m, SPREAD.lane_sigma_m)
        return (total_m + prior_m) / (self.sum_over_fixes(weight) + SPREAD.prior_fixes)

    @cached_property
    def sigma_m(self) -> np.ndarray:
        """The spread to match with, which allows for the error of the line itself."""
        return np.maximum(self.spread_m, self.matcher.usual_sigma_m)

    @cached_property
    def driving_side(self) -> int:
        """The side of a two-way road that traffic keeps to: 1 right, -1 left, 0 if the fixes do not tell."""
        gap_m, weight = self.direction_gaps(self.of_fixes("edge"), len(self.graph))
        error = self.matcher.usual_sigma_m * np.sqrt(weight.sum())
        return int(np.sign(gap_m @ weight)) if abs(gap_m @ weight) > SPREAD.side_errors * error else 0

    def direction_gaps(self, group: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """By group of matched fixes: how far right of backward traffic forward keeps, and the weight."""
        offset_m, flow = self.of_fixes("offset_m"), 2 * group + self.of_fixes("forward")
        is_inlier = np.abs(offset_m) < SPREAD.inlier_sigmas * self.sigma_m[self.of_fixes("edge")]
        weight = self.fixes.observations.independence[self.on_road] * is_inlier
        total = np.bincount(flow, weight, 2 * count).reshape(-1, 2) + 1e-9
        mean_m = np.bincount(flow, weight * offset_m, 2 * count).reshape(-1, 2) / total
        return mean_m[:, 1] - mean_m[:, 0], 1 / (1 / total).sum(1)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.graph.lines, SPREAD.neighbour_radius_m)

    def carry_to(self, graph: RoadGraph) -> tuple[np.ndarray, np.ndarray]:
        """The matcher's spread by edge and penalty by arc for a later graph."""
        usual_m = self.matcher.usual_sigma_m
        arc = corresponding_arcs(self.matcher.index, graph.lines, usual_m)
        penalty_per_m = self.neighbours.parallel_penalty_per_m(self.arc_passes)
        penalty_per_m += contraflow_penalty_per_m(self.graph, self.flows, self.neighbours)
        return carry(self.sigma_m, arc[::2] >> 1, usual_m), carry(penalty_per_m, arc, 0.0)
