"""Drives on a map: where they can get to, and how far it is."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from roadmap_pipeline.compute.kernels import contiguous, inner_kernel, kernel
from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.evaluation.roads import Roads
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.angles import dot
from roadmap_pipeline.geometry.noding import directed, end_nodes, meeting_pairs, turn_cosine
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.heap import new_heap, pop, push

ON_THE_SPOT_COSINE = -0.99
"""Turning straight back is no turn that a router takes."""


class _Search(NamedTuple):
    """The turns of a network, and room for one search at a time."""

    bounds: np.ndarray
    """Arc `i` leads to `onward[bounds[i]:bounds[i + 1]]`."""
    onward: np.ndarray
    length_m: np.ndarray
    entry_m: np.ndarray
    """By arc, the distance to its start; infinite between searches."""
    found: np.ndarray
    keys: np.ndarray
    items: np.ndarray


class Network:
    """Arcs, which are lines driven the way that they are digitised, and the turns between them."""

    def __init__(self, arcs: Polylines, turns: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """Without `turns`, any arc follows any that ends where it starts."""
        self.arcs, count = arcs, len(arcs)
        before, after = possible_turns(arcs) if turns is None else turns
        self._search = _Search(
            bounds_of(np.bincount(before, minlength=count)),
            contiguous(after[np.argsort(before, kind="stable")], np.int64),
            contiguous(arcs.length_m),
            np.full(count, np.inf),
            np.empty(count, np.int64),
            *new_heap(),
        )

    @classmethod
    def of(cls, roads: Roads) -> "Network":
        line = np.concatenate([np.flatnonzero(roads.forward), np.flatnonzero(roads.backward)])
        return cls(directed(roads.lines, line, np.arange(len(line)) < roads.forward.sum()))

    @cached_property
    def samples(self) -> Samples:
        return Samples.of(self.arcs)

    @cached_property
    def _sample_bounds(self) -> np.ndarray:
        return bounds_of(np.bincount(self.samples.line))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.samples.xy, balanced_tree=False)

    def spaced_samples(self, count: int) -> np.ndarray:
        """Samples at even distances over all arcs: a fair draw that needs no random numbers."""
        odometer_m = np.cumsum(self.samples.length_m)
        return np.searchsorted(odometer_m, (np.arange(count) + 0.5) / count * odometer_m[-1])

    def alike(self, others: Samples, radius_m: float, max_angle_deg: float) -> pd.DataFrame:
        """All pairs of a row of `others` and a sample near it that heads its way: other, sample, away_m."""
        tree = KDTree(others.xy, balanced_tree=False)
        pairs = tree.sparse_distance_matrix(self._tree, radius_m, output_type="ndarray")
        cosine = dot(others.direction.take(pairs["i"], 0), self.samples.direction.take(pairs["j"], 0))
        pairs = pairs[cosine >= np.cos(np.radians(max_angle_deg))]
        return pd.DataFrame({"other": pairs["i"], "sample": pairs["j"], "away_m": pairs["v"]})

    def twins(self, others: Samples, radius_m: float, max_angle_deg: float) -> np.ndarray:
        """For each of `others` the nearest sample that heads its way, or -1."""
        pairs = self.alike(others, radius_m, max_angle_deg).sort_values(["away_m", "sample"])
        nearest = pairs.drop_duplicates("other").set_index("other")["sample"]
        return nearest.reindex(range(len(others.xy)), fill_value=-1).to_numpy()

    def reached(self, starts: np.ndarray, low_m: float, high_m: float) -> pd.DataFrame:
        """The runs of samples `first:stop` that lie `low_m` to `high_m` of driving from each start.

        `start` is the row of `starts`, in order; a sample's distance is `offset_m` plus its `along_m`.
        """
        arc, along_m = self.samples.line[starts], self.samples.along_m[starts]
        start, onward, offset_m = _arcs_within(
            self._search, contiguous(arc, np.int64), contiguous(along_m), float(high_m)
        )

        base, counts = self._sample_bounds[onward], np.diff(self._sample_bounds)[onward]
        steps = (np.array([[low_m], [high_m]]) - offset_m) / self.samples.length_m[base]
        first, stop = base + np.clip(np.ceil(steps - 0.5 - 1e-6), 0, counts).astype(np.int64)
        came_round = (onward == arc[start]) & (offset_m > 0)
        stop = np.where(came_round, np.minimum(stop, starts[start]), stop)
        runs = {"start": start, "first": first, "stop": stop, "offset_m": offset_m}
        return pd.DataFrame(runs, copy=False)[stop > first]

    def distance_m(self, starts: np.ndarray, goals: np.ndarray, limit_m: float) -> np.ndarray:
        """From each start sample to its goal sample. Routes past `limit_m` may come out infinite."""
        arc, along_m = self.samples.line, self.samples.along_m
        origin, goal = contiguous(arc[starts], np.int64), contiguous(arc[goals], np.int64)
        between_m = _between_m(self._search, origin, goal, np.argsort(origin), float(limit_m))
        ahead_m = along_m[goals] - along_m[starts]
        is_ahead = (origin == goal) & (ahead_m >= 0)
        return ahead_m + np.where(is_ahead, 0, self.arcs.length_m[origin] + between_m)

    def shortest_m(
        self, start: Samples, end: Samples, radius_m: float, max_angle_deg: float, limit_m: float
    ) -> np.ndarray:
        """The best route from any arc near each start to any near its end; NaN if either has none."""
        options = []
        for places in (start, end):
            pairs = self.alike(places, radius_m, max_angle_deg).sort_values(["away_m", "sample"])
            options.append(
                pairs.assign(arc=self.samples.line[pairs["sample"]]).drop_duplicates(["other", "arc"])
            )
        routes = options[0].merge(options[1], on="other")
        route_m = self.distance_m(routes["sample_x"].to_numpy(), routes["sample_y"].to_numpy(), limit_m)
        return pd.Series(route_m).groupby(routes["other"]).min().reindex(range(len(start.xy))).to_numpy()


def possible_turns(arcs: Polylines) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of arcs that can be driven one after the other."""
    start, end = end_nodes(arcs)
    before, after = meeting_pairs(end, start)
    onward = turn_cosine(arcs, before, after) > ON_THE_SPOT_COSINE
    return before[onward], after[onward]


@inner_kernel
def _explore(search: _Search, arc: int, exit_m: float, limit_m: float) -> int:
    """Dijkstra's search from the end of `arc`, at `exit_m`. Returns how many arcs it put in `found`.

    Arcs are left in order of distance, so the first way into an arc is the shortest.
    """
    bounds, onward, length_m, entry_m, found, keys, items = search
    count, size = 0, push(keys, items, 0, exit_m, arc)
    while size and keys[0] <= limit_m:
        exit_m, arc = keys[0], items[0]
        size = pop(keys, items, size)
        for turn in range(bounds[arc], bounds[arc + 1]):
            entered = onward[turn]
            if entry_m[entered] == np.inf:
                entry_m[entered], found[count] = exit_m, entered
                count += 1
                size = push(keys, items, size, exit_m + length_m[entered], entered)
    return count


@kernel
def _arcs_within(
    search: _Search, arcs: np.ndarray, along_m: np.ndarray, limit_m: float
) -> tuple[np.ndarray, ...]:
    """For places on arcs: the place's row, each arc within reach (its own first), and how far that starts."""
    rows, reached, offset_m = [], [], []
    for row, arc in enumerate(arcs):
        rows.append(row)
        reached.append(arc)
        offset_m.append(-along_m[row])
        for entered in search.found[: _explore(search, arc, search.length_m[arc] - along_m[row], limit_m)]:
            rows.append(row)
            reached.append(entered)
            offset_m.append(search.entry_m[entered])
            search.entry_m[entered] = np.inf
    return np.array(rows), np.array(reached), np.array(offset_m)


@kernel
def _between_m(
    search: _Search, origin: np.ndarray, goal: np.ndarray, order: np.ndarray, limit_m: float
) -> np.ndarray:
    """From the end of each origin to the start of its goal. In `order`, equal origins share a search."""
    between_m, count = np.empty(len(origin)), 0
    for place, row in enumerate(order):
        if place == 0 or origin[row] != origin[order[place - 1]]:
            count = _explore(search, origin[row], 0.0, limit_m)
        between_m[row] = search.entry_m[goal[row]]
        if place + 1 == len(order) or origin[row] != origin[order[place + 1]]:
            for entered in search.found[:count]:
                search.entry_m[entered] = np.inf
    return between_m
