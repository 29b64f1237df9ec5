"""Match traces to a road graph with a hidden Markov model (Newson and Krumm 2009).

A fix may be off the graph, and a route may go against a one-way, where the fixes insist.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.batches import batches_of
from roadmap_pipeline.compute.kernels import contiguous, in_chunks, inner_kernel
from roadmap_pipeline.geometry.nearest import POINTS_PER_CHUNK, LineIndex, Nearest
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.search import Adjacency, Search
from roadmap_pipeline.matching.observations import Observations
from roadmap_pipeline.matching.restrictions import Ban, with_bans
from roadmap_pipeline.matching.result import MatchResult, concatenate, match_result
from roadmap_pipeline.matching.viterbi import CANDIDATES, OFF_ROAD, Lattice, Trellis, decode

ARCS_PER_FIX = 8
"""Room for the arcs of the routes. Pieces that need more are decoded again."""
BATCH_FIXES = 250_000
"""Fixes are matched in batches, so that the working memory does not grow with their number."""


class MatchParameters(NamedTuple):
    """Costs are negative log likelihoods."""

    road_sigma_m: float = 3.5
    """Lanes and the error of a map's lines spread fixes this far, even with no noise."""
    radius_sigmas: float = 8.0
    """Edges further than this from a fix are no candidates for it."""
    tail_freedom: float = 4.0
    """Distances follow Student's t with these degrees of freedom, since GPS errors have long tails."""
    heading_cost: float = 2.0
    """Of a fix that heads across its road."""
    sparse_heading_cost: float = 1.0
    """The same for a fix between long steps, whose heading is more often wrong."""
    off_road_fix_cost: float = 4.0
    """Off the graph, a fix costs as much as one that lies four sigmas from a road."""
    off_road_cost_per_m: float = 0.01
    leave_cost: float = 2.8
    """Of leaving the graph, and again of rejoining it."""
    detour_m: float = 18.0
    detour_share: float = 0.23
    """A route exceeds its step by `detour_m` and this share of the step on average: Newson and
    Krumm's beta."""
    turn_cost: float = 0.6
    """Of a right-angle turn."""
    wrong_way_penalty_per_m: float = 0.04
    """Of driving an arc that is not allowed. It is finite, since maps and drivers both make mistakes."""
    banned_turn_cost: float = 5.0
    """Of breaking a turn restriction. It is less than that of leaving the graph and rejoining it."""
    u_turn_cost: float = 4.0
    backing_penalty_per_m: float = 0.0
    """Of slipping back along an arc, on top of the detour. It keeps that from explaining a wrong way."""
    expected_penalty_per_m: float = 0.0
    """What the penalties of a usual route come to, for each metre of its step. Only the rest counts against
    the route, and the search expects as much of the way that is left."""
    beam: float = 4.0
    """States this much worse than a fix's best are given up."""


MATCHING = MatchParameters()


def road_sigma_m(noise_m: float) -> float:
    """How far fixes with this noise spread around a map's line."""
    return float(np.hypot(noise_m, MATCHING.road_sigma_m))


class Matcher:
    """Matches fixes to one graph. An earlier match may give `sigma_m` by edge and `penalty_per_m` by arc.

    A map that is known may add a `turn_penalty` for each of `graph.turns`, and the paths that it `bans`.
    """

    def __init__(
        self,
        graph: RoadGraph,
        noise_m: float,
        sigma_m: np.ndarray | None = None,
        penalty_per_m: np.ndarray | float = 0.0,
        *,
        turn_penalty: np.ndarray | float = 0.0,
        bans: Sequence[Ban] = (),
        parameters: MatchParameters = MATCHING,
    ) -> None:
        self.graph, self.noise_m, self.parameters = graph, noise_m, parameters
        self.usual_sigma_m = float(np.hypot(noise_m, parameters.road_sigma_m))
        self.sigma_m = np.full(len(graph), self.usual_sigma_m) if sigma_m is None else sigma_m
        self.index = LineIndex(graph.lines, parameters.radius_sigmas * self.usual_sigma_m)
        cosine, right_angle = graph.turns[2], parameters.turn_cost
        turning_back = (parameters.u_turn_cost - 2 * right_angle) * np.minimum(cosine, 0) ** 2
        turn_cost = right_angle * (1 - cosine) + turning_back + turn_penalty
        wrong_way = parameters.wrong_way_penalty_per_m * ~graph.attributes.allowed.ravel()
        self.adjacency, self.item_arc = with_bans(
            Adjacency.of_arcs(graph, turn_cost, penalty_per_m + wrong_way), bans, parameters.banned_turn_cost
        )

    def match(self, fixes: pd.DataFrame) -> MatchResult:
        """Match any number of fixes with `x`, `y` and a sorted column `piece`."""
        batches = map(
            Observations.from_table, batches_of(fixes, "piece", BATCH_FIXES) if len(fixes) else [fixes]
        )
        results = [self.decode(batch, *self.trellis(batch)) for batch in batches]
        return results[0] if len(results) == 1 else concatenate(results)

    def trellis(self, fixes: Observations) -> tuple[Trellis, np.ndarray]:
        """Every fix's states with their costs, and its offset from each candidate edge."""
        near = self.index.nearest(fixes.xy, CANDIDATES)
        shape = (len(fixes.xy), OFF_ROAD)
        states = np.empty(shape, np.int32), np.empty(shape), np.empty((shape[0], OFF_ROAD + 1), np.float32)
        by_fix = (
            contiguous(fixes.direction),
            contiguous(fixes.independence * fixes.quality),
            fixes.independence < 1,
        )
        by_edge = (
            contiguous(self.sigma_m),
            np.log(self.sigma_m / self.usual_sigma_m),
            self.graph.lines.length_m,
        )
        costs = self.parameters
        in_chunks(partial(_emissions, costs, near, *by_fix, *by_edge, *states), shape[0], POINTS_PER_CHUNK)
        detour_per_m = 1 / (costs.detour_m + costs.detour_share * fixes.step_m)
        by_step = fixes.step_m, detour_per_m, costs.off_road_cost_per_m * fixes.step_m
        of_moves = costs.leave_cost, costs.u_turn_cost, costs.backing_penalty_per_m
        of_search = *of_moves, costs.beam, costs.expected_penalty_per_m
        return Trellis(contiguous(fixes.xy), *states, *by_step, self.item_arc, *of_search), near.offset_m

    def decode(self, fixes: Observations, trellis: Trellis, offset_m: np.ndarray) -> MatchResult:
        size = len(fixes.xy)
        state, joined = np.zeros(size, np.int64), np.zeros(size, bool)

        def decode_pieces(low: int, high: int) -> np.ndarray:
            bounds, search = fixes.bounds[low : high + 1], Search.over(len(self.item_arc))
            needed, entered = ARCS_PER_FIX * (bounds[-1] - bounds[0]), np.zeros((0, 3), np.int64)
            while needed > len(entered):
                entered, lattice = (
                    np.empty((needed, 3), np.int64),
                    Lattice.for_pieces(np.diff(bounds), needed),
                )
                needed = decode(self.adjacency, trellis, search, lattice, bounds, state, joined, entered)
            return entered[:needed][::-1]

        entered = np.concatenate(in_chunks(decode_pieces, len(fixes.bounds) - 1))
        on_road, row, slot = state < OFF_ROAD, np.arange(size), state % OFF_ROAD
        columns = {
            "edge": np.where(on_road, trellis.arc[row, slot] >> 1, -1),
            "forward": slot % 2 == 0,
            "along_m": np.where(on_road, trellis.along_m[row, slot & ~1], np.nan),
            "offset_m": np.where(on_road, offset_m[row, slot >> 1], np.nan),
            "joined": joined,
        }
        return match_result(self.graph, columns, entered)


@inner_kernel
def _emissions(
    parameters: MatchParameters,
    near: Nearest,
    direction: np.ndarray,
    weight: np.ndarray,
    is_dense: np.ndarray,
    sigma_m: np.ndarray,
    spread_cost: np.ndarray,
    length_m: np.ndarray,
    arc: np.ndarray,
    along_m: np.ndarray,
    emission: np.ndarray,
    low: int,
    high: int,
) -> None:
    """Fill the trellis's `arc`, `along_m` and `emission` for the fixes `low:high`."""
    for fix in range(low, high):
        heading_cost = parameters.heading_cost if is_dense[fix] else parameters.sparse_heading_cost
        for slot in range(CANDIDATES):
            edge, cost, cosine = near.line[fix, slot], np.inf, 0.0
            if edge >= 0:
                tail = (near.offset_m[fix, slot] / sigma_m[edge]) ** 2 / parameters.tail_freedom
                cost = (parameters.tail_freedom + 1) / 2 * np.log(np.float32(1 + tail)) + spread_cost[edge]
                cosine = near.east[fix, slot] * direction[fix, 0] + near.north[fix, slot] * direction[fix, 1]
            state, from_m = 2 * slot, near.along_m[fix, slot]
            arc[fix, state], arc[fix, state + 1] = 2 * edge, 2 * edge + 1
            along_m[fix, state] = from_m
            along_m[fix, state + 1] = length_m[edge] - from_m if edge >= 0 else 0.0
            emission[fix, state] = weight[fix] * (cost + heading_cost * (1 - cosine))
            emission[fix, state + 1] = weight[fix] * (cost + heading_cost * (1 + cosine))
        emission[fix, OFF_ROAD] = weight[fix] * parameters.off_road_fix_cost
