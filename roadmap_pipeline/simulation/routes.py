"""Where simulated vehicles go: the quickest routes between random or chosen places."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.noding import turn_cosine
from roadmap_pipeline.graph.search import NONE, Adjacency, reach
from roadmap_pipeline.simulation.roads import Town

MAX_TRIP_S = 400.0
"""At the speed limit. It keeps the search local in a large city."""
SHARPEST_TURN_COSINE = -0.8
RIGHT_ANGLE_COST_S = 6.0
DEAD_END_WEIGHT = 4
"""Roads that end lead out of town, so this many times more trips start and end on them."""
ORIGINS = 100
"""Routes drawn together share this many searches."""


class Routes(NamedTuple):
    """One row per arc driven, by route and in travel order."""

    route: np.ndarray
    arc: np.ndarray


class Router:
    """Finds legal routes over the arcs of a town's graph, with seconds as the cost."""

    def __init__(self, town: Town) -> None:
        self.graph = graph = town.graph
        backward, edge = np.nonzero(graph.attributes.allowed.T)
        self.arcs = 2 * edge + backward
        self.arc_s = town.arc_lines.length_m / town.by_arc("speed_mps")

        arriving, leaving, _ = graph.turns
        cosine = turn_cosine(town.arc_lines, arriving, leaving)
        is_bend = (graph.degree[graph.start_node[leaving]] == 2) & (arriving >> 1 != leaving >> 1)
        turn_s = np.where(
            (cosine > SHARPEST_TURN_COSINE) | is_bend, RIGHT_ANGLE_COST_S * (1 - cosine), np.inf
        )
        # The search charges 1 a metre before any penalty.
        penalty_per_m = np.where(graph.attributes.allowed.ravel(), 1 / town.by_arc("speed_mps") - 1, np.inf)
        self.adjacency = Adjacency.of_arcs(graph, turn_s, penalty_per_m)

    def random_routes(self, count: int, rng: np.random.Generator) -> Routes:
        """Routes from node to node; farther goals are likelier."""
        start_weight = np.where(self.graph.degree[self.graph.start_node] == 1, DEAD_END_WEIGHT, 1)
        origins = np.resize(rng.permutation(self.arcs.repeat(start_weight[self.arcs])), min(count, ORIGINS))
        time_s, previous = self._search(origins, MAX_TRIP_S)
        search, goals = np.arange(count) % len(origins), np.empty(count, np.int64)
        for row, origin in enumerate(origins):
            # Of each edge, the direction reached first: nobody rounds a block to come from the other side.
            by_edge = time_s[row].reshape(-1, 2)
            edges = np.flatnonzero(by_edge.min(1) <= MAX_TRIP_S)
            reached = 2 * edges + by_edge[edges].argmin(1)
            weight = (time_s[row, reached] + self.arc_s[origin]) * start_weight[reached ^ 1]
            goals[search == row] = rng.choice(reached, (search == row).sum(), p=weight / weight.sum())
        return _walk_back(previous, search, goals)

    def routes_between(self, places: np.ndarray, count: int) -> Routes:
        """Routes that take turns over `places`, pairs of points; each point means its nearest node."""
        previous, goals = [], []
        for origin, goal in places:
            first, last = self._arcs_nearest(origin, end=0), self._arcs_nearest(goal, end=1)
            time_s, before = self._search(first, np.inf)
            time_s = time_s[:, last] + self.arc_s[first, None]
            if not np.isfinite(time_s.min()):
                raise ValueError(f"No legal route leads from {origin} to {goal}.")
            row, column = np.unravel_index(time_s.argmin(), time_s.shape)
            previous.append(before[row])
            goals.append(last[column])
        search = np.arange(count) % len(places)
        return _walk_back(np.array(previous), search, np.array(goals)[search])

    def _search(self, origins: np.ndarray, limit_s: float) -> tuple[np.ndarray, np.ndarray]:
        """By origin and arc: the time from the end of one to the end of the other, and the arc before."""
        found = reach(self.adjacency, origins, self.adjacency.length_m[origins], limit_s)
        shape, own = (len(origins), len(self.arc_s)), (np.arange(len(origins)), origins)
        time_s, previous = np.full(shape, np.inf), np.full(shape, NONE, np.int32)
        time_s[found.start, found.arc] = found.cost + self.arc_s[found.arc]
        previous[found.start, found.arc] = np.where(found.parent == NONE, origins[found.start], found.parent)
        time_s[own], previous[own] = 0, NONE
        return time_s, previous

    def _arcs_nearest(self, point: np.ndarray, end: int) -> np.ndarray:
        """The allowed arcs whose start (0) or end (1) is nearest to a point."""
        away_m = np.hypot(*(self.graph.node_xy[self.graph.start_node[self.arcs ^ end]] - point).T)
        return self.arcs[away_m == away_m.min()]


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
