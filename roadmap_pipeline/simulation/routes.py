"""Where simulated vehicles go: quick routes between random or chosen places."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from roadmap_pipeline.geometry.noding import directed, end_nodes, meeting_pairs, turn_cosine
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.simulation.roads import Town

MAX_TRIP_S = 400.0
"""At the speed limit. It keeps the search local in a large city."""
SHARPEST_TURN_COSINE = -0.8
RIGHT_ANGLE_COST_S = 6.0
DEAD_END_APPEAL = 4.0
"""Roads that end lead out of town, so more trips start and end on them."""
ORIGINS = 100
"""Routes drawn together share this many searches."""


class Routes(NamedTuple):
    """One row per arc driven, by route and in travel order."""

    route: np.ndarray
    arc: np.ndarray


class Arcs:
    """Each legal direction of each edge of a town, and the turns between them."""

    def __init__(self, town: Town) -> None:
        edges = town.edges
        self.edge = np.concatenate([np.arange(len(edges)), np.flatnonzero(~edges["oneway"])])
        self.forward = np.arange(len(self.edge)) < len(edges)
        self.lines = directed(Polylines.from_shapely(edges.geometry), self.edge, self.forward)
        self.fields = {name: edges[name].to_numpy()[self.edge] for name in edges.columns.drop("geometry")}
        start, end = end_nodes(self.lines)
        degree = np.bincount(np.concatenate([start[self.forward], end[self.forward]]))
        self.start_degree, self.end_degree = degree[start], degree[end]

        before, after = meeting_pairs(end, start)
        cosine = turn_cosine(self.lines, before, after)
        hairpin = (self.end_degree[before] == 2) & (self.edge[before] != self.edge[after])
        legal = (cosine > SHARPEST_TURN_COSINE) | hairpin
        self._time_s = self.lines.length_m / self.fields["speed_mps"]
        cost_s = self._time_s[after] + RIGHT_ANGLE_COST_S * (1 - cosine)
        self._turns = csr_array((cost_s[legal], (before[legal], after[legal])), shape=(len(start),) * 2)

    def random_routes(self, count: int, rng: np.random.Generator) -> Routes:
        """Routes from node to node; farther goals are likelier."""
        appeal = np.where(self.start_degree == 1, DEAD_END_APPEAL, 1.0)
        origins = np.resize(_weighted_shuffle(appeal, rng), min(count, ORIGINS))
        time_s, previous = dijkstra(self._turns, indices=origins, limit=MAX_TRIP_S, return_predecessors=True)
        search, goals = np.arange(count) % len(origins), np.empty(count, np.int64)
        for row, origin in enumerate(origins):
            reached = np.flatnonzero(np.isfinite(time_s[row]))
            reached = self._without_detours(reached, time_s[row, reached])
            weight = time_s[row, reached] + self._time_s[origin]
            weight *= np.where(self.end_degree[reached] == 1, DEAD_END_APPEAL, 1.0)
            goals[search == row] = rng.choice(reached, (search == row).sum(), p=weight / weight.sum())
        return _walk_back(previous, search, goals)

    def routes_between(self, places: np.ndarray, count: int) -> Routes:
        """Routes that take turns over `places`, pairs of points; each point means its nearest node."""
        starts, ends = self.lines.xy[self.lines.bounds[:-1]], self.lines.xy[self.lines.bounds[1:] - 1]
        previous, goals = [], []
        for origin, goal in places:
            first, last = _nearest_rows(starts, origin), _nearest_rows(ends, goal)
            time_s, before = dijkstra(self._turns, indices=first, return_predecessors=True)
            time_s = time_s[:, last] + self._time_s[first, None]
            if not np.isfinite(time_s.min()):
                raise ValueError(f"No legal route leads from {origin} to {goal}.")
            row, column = np.unravel_index(time_s.argmin(), time_s.shape)
            previous.append(before[row])
            goals.append(last[column])
        search = np.arange(count) % len(places)
        return _walk_back(np.array(previous), search, np.array(goals)[search])

    def _without_detours(self, arcs: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        """Of each edge, the direction reached first: nobody rounds a block to come from the other side."""
        by_time = arcs[np.argsort(time_s, kind="stable")]
        return by_time[np.unique(self.edge[by_time], return_index=True)[1]]


def _weighted_shuffle(weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Row numbers in random order, each as many times as its weight."""
    return rng.permutation(np.repeat(np.arange(len(weight)), weight.astype(int)))


def _nearest_rows(xy: np.ndarray, point: np.ndarray) -> np.ndarray:
    away_m = np.hypot(*(xy - point).T)
    return np.flatnonzero(away_m == away_m.min())


def _walk_back(previous: np.ndarray, search: np.ndarray, goals: np.ndarray) -> Routes:
    """Follow all routes at once from their goals to their origins."""
    route, arc = np.arange(len(goals)), goals
    steps = []
    while len(route):
        steps.append((route, arc))
        arc = previous[search[route], arc]
        route, arc = route[arc >= 0], arc[arc >= 0]
    route, arc = np.concatenate(steps[::-1], axis=1)
    order = np.argsort(route, kind="stable")
    return Routes(route[order], arc[order])
