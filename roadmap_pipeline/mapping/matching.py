"""Match traces to a graph: the one route-aware matcher, for inferred and reference maps alike."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.compute.kernels import contiguous, in_chunks, inner_kernel
from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.geometry.nearest import POINTS_PER_CHUNK, LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.decoding import (
    AT_NODE,
    BY_U_TURN,
    CANDIDATES,
    FROM_OFF_ROAD,
    OFF,
    OFF_ROAD,
    Trellis,
    decode,
    new_search,
    new_trail,
    roads_of,
)
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.track import Track

ROAD_SIGMA_M = 3.5
"""Lanes and the error of a map's lines spread fixes this far even with no noise."""
LANE_SIGMA_M = 1.5
"""The same for the lanes alone."""
RADIUS_SIGMAS = 8.0
"""Edges further from a fix are no candidates."""
TAIL_FREEDOM = 4.0
"""Distances follow Student's t with these degrees of freedom: GPS errors have long tails."""
HEADING_COST, SPARSE_HEADING_COST = 2.0, 1.0
"""Of a fix that heads across its road. A sparse fix's heading is more often wrong."""
OFF_ROAD_FIX_COST, OFF_ROAD_COST_PER_M = 4.0, 0.01
"""Off the graph, a fix costs as much as one four sigmas from a road, and each metre a little more."""
LEAVE_COST = 2.8
"""Of leaving the graph, and again of rejoining it."""
ARCS_PER_FIX = 8
"""Room for the arcs of the routes; pieces that need more are decoded again."""
DETOUR_M, DETOUR_SHARE = 18.0, 0.23
"""A route exceeds its step by `DETOUR_M + DETOUR_SHARE * step` on average (Newson and Krumm's beta)."""
BATCH_FIXES = 250_000
"""Fixes are matched in batches, so that memory does not grow with their number."""


class Match(NamedTuple):
    fixes: pd.DataFrame
    """Row-aligned with the fixes: edge (-1 if none), forward, along_m, offset_m (right of the edge is
    positive) and joined (a route leads here from the fix before)."""
    passes: pd.DataFrame
    """A row per traversal, in travel order: edge, forward, from_m and to_m (along the edge), run (an
    unbroken matched stretch), and first and last (the fixes of the steps that it lies in)."""


def road_sigma_m(noise_m: float) -> float:
    return float(np.hypot(noise_m, ROAD_SIGMA_M))


class Matcher:
    """Matches tracks to one graph. `sigma_m` by edge and `toll_per_m` by arc come from an earlier match."""

    def __init__(
        self,
        graph: Graph,
        noise_m: float,
        sigma_m: np.ndarray | None = None,
        toll_per_m: np.ndarray | None = None,
    ) -> None:
        self.graph, self.usual_sigma_m = graph, road_sigma_m(noise_m)
        self.lane_sigma_m = float(np.hypot(noise_m, LANE_SIGMA_M))
        self.sigma_m = np.full(len(graph), self.usual_sigma_m) if sigma_m is None else sigma_m
        self.index = LineIndex(graph.lines, RADIUS_SIGMAS * self.usual_sigma_m)
        self.roads = roads_of(graph, np.zeros(2 * len(graph)) if toll_per_m is None else toll_per_m)

    def trellis(self, track: Track) -> tuple[Trellis, np.ndarray]:
        """Every fix's states with their costs, and its offset from each candidate edge."""
        near = self.index.nearest(track.xy, CANDIDATES)
        shape = (len(track.xy), OFF_ROAD)
        states = np.empty(shape, np.int32), np.empty(shape), np.empty((shape[0], OFF_ROAD + 1), np.float32)
        fixes = contiguous(track.direction), contiguous(track.vote * track.clarity), track.vote < 1
        edges = contiguous(self.sigma_m), np.log(self.sigma_m / self.usual_sigma_m), self.graph.lines.length_m
        in_chunks(partial(_price_states, near, *fixes, *edges, *states), shape[0], POINTS_PER_CHUNK)
        step_m = track.step_m
        detour_per_m = 1 / (DETOUR_M + DETOUR_SHARE * step_m)
        off_road_cost = OFF_ROAD_COST_PER_M * step_m
        trellis = Trellis(contiguous(track.xy), *states, step_m, detour_per_m, off_road_cost, LEAVE_COST)
        return trellis, near.offset_m

    def decode(self, track: Track, trellis: Trellis, offset_m: np.ndarray) -> Match:
        size = len(track.xy)
        state, joined = np.zeros(size, np.int64), np.zeros(size, bool)

        def decode_pieces(low: int, high: int) -> np.ndarray:
            bounds, search = track.bounds[low : high + 1], new_search(self.roads)
            needed, entered = ARCS_PER_FIX * (bounds[-1] - bounds[0]), np.zeros((0, 3), np.int64)
            while needed > len(entered):
                entered, trail = np.empty((needed, 3), np.int64), new_trail(np.diff(bounds), needed)
                needed = decode(self.roads, trellis, search, bounds, trail, state, joined, entered)
            return entered[:needed][::-1]

        entered = np.concatenate(in_chunks(decode_pieces, len(track.bounds) - 1))
        on_road, row, slot = state < OFF_ROAD, np.arange(size), state % OFF_ROAD
        fixes = {
            "edge": np.where(on_road, trellis.arc[row, slot] >> 1, OFF),
            "forward": slot % 2 == 0,
            "along_m": np.where(on_road, trellis.along_m[row, slot & ~1], np.nan),
            "offset_m": np.where(on_road, offset_m[row, slot >> 1], np.nan),
            "joined": joined,
        }
        return Match(pd.DataFrame(fixes, copy=False), self._passes(entered, fixes["along_m"], joined))

    def _passes(self, entered: np.ndarray, along_m: np.ndarray, joined: np.ndarray) -> pd.DataFrame:
        fix, arc, how = entered.T
        edge, forward, length_m = arc >> 1, arc & 1 == 0, self.roads.length_m[arc]
        starts, ends = how == FROM_OFF_ROAD, np.roll(how == FROM_OFF_ROAD, -1)
        breaks = np.append(np.flatnonzero(~joined), len(joined))
        run_end = breaks[np.searchsorted(breaks, fix, side="right")] - 1
        first = fix - ~starts
        last = np.where(ends, run_end, np.roll(fix - (how == BY_U_TURN), -1))
        return pd.DataFrame(
            {
                "edge": edge,
                "forward": forward,
                "from_m": np.where(how == AT_NODE, length_m * ~forward, along_m[first]),
                "to_m": np.where(np.roll(how, -1) == AT_NODE, length_m * forward, along_m[last]),
                "run": np.cumsum(starts) - 1,
                "first": first,
                "last": last,
            },
            copy=False,
        )

    def match(self, xy: np.ndarray, piece: np.ndarray) -> Match:
        """Match any number of fixes, with headings from their steps."""
        bounds = run_bounds(piece)
        marks = np.arange(BATCH_FIXES, len(xy), BATCH_FIXES)
        cuts = [0, *np.setdiff1d(bounds[np.searchsorted(bounds, marks)], len(xy)), len(xy)]
        fixes, passes, runs = [], [], 0
        for low, high in pairwise(cuts):
            track = Track.along_steps(xy[low:high], piece[low:high])
            found = self.decode(track, *self.trellis(track))
            found.passes[["first", "last"]] += low
            found.passes["run"] += runs
            runs += found.passes["run"].nunique()
            fixes.append(found.fixes)
            passes.append(found.passes)
        return Match(pd.concat(fixes, ignore_index=True), pd.concat(passes, ignore_index=True))


@inner_kernel
def _price_states(
    near: Nearest,
    direction: np.ndarray,
    vote: np.ndarray,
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
        trust = HEADING_COST if is_dense[fix] else SPARSE_HEADING_COST
        for slot in range(CANDIDATES):
            edge, cost, cosine = near.line[fix, slot], np.inf, 0.0
            if edge >= 0:
                tail = (near.offset_m[fix, slot] / sigma_m[edge]) ** 2 / TAIL_FREEDOM
                cost = (TAIL_FREEDOM + 1) / 2 * np.log(np.float32(1 + tail)) + spread_cost[edge]
                cosine = near.east[fix, slot] * direction[fix, 0] + near.north[fix, slot] * direction[fix, 1]
            state, from_m = 2 * slot, near.along_m[fix, slot]
            arc[fix, state], arc[fix, state + 1] = 2 * edge, 2 * edge + 1
            along_m[fix, state], along_m[fix, state + 1] = (
                from_m,
                length_m[edge] - from_m if edge >= 0 else 0.0,
            )
            emission[fix, state] = vote[fix] * (cost + trust * (1 - cosine))
            emission[fix, state + 1] = vote[fix] * (cost + trust * (1 + cosine))
        emission[fix, OFF_ROAD] = vote[fix] * OFF_ROAD_FIX_COST


def with_traces(match: Match, fixes: pd.DataFrame) -> Match:
    """Add each fix's `fix` and `trace`, and each pass's `trace`, `piece` and `time_s`."""
    first = match.passes["first"].to_numpy()
    return Match(
        match.fixes.assign(**{name: fixes[name].to_numpy() for name in ("fix", "trace") if name in fixes}),
        match.passes.assign(**{name: fixes[name].to_numpy()[first] for name in ("trace", "piece", "time_s")}),
    )


def match_traces(edges: gpd.GeoDataFrame, fixes: pd.DataFrame, noise_m: float) -> Match:
    """Match a `split_traces` table to lines that connect at equal ends, ignoring one-way flags."""
    graph = Graph.from_lines(Polylines.from_shapely(edges.geometry.to_numpy()))
    xy = np.column_stack([fixes["x"], fixes["y"]])
    return with_traces(Matcher(graph, noise_m).match(xy, fixes["piece"].to_numpy()), fixes)
