"""Drives on a map: where they can get to, and how far it is."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.roads import Roads
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.noding import directed, end_nodes, meeting_pairs, turn_cosine
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.runs import bounds_of

ON_THE_SPOT_COSINE = -0.99
"""Turning straight back is no turn that a router takes."""
BATCH_CELLS = 2_000_000
"""The most distances that one batch of searches holds."""


class Network:
    """Arcs, which are lines driven the way that they are digitised, and the turns between them."""

    def __init__(self, arcs: Polylines, turns: tuple[np.ndarray, np.ndarray] | None = None) -> None:
        """Without `turns`, any arc follows any that ends where it starts."""
        self.arcs, count = arcs, len(arcs)
        before, after = possible_turns(arcs) if turns is None else turns
        # Node `i` is the start of arc `i`, and node `count + i` is its end.
        tails = np.concatenate([np.arange(count), count + before])
        heads = np.concatenate([count + np.arange(count), after])
        length_m = np.concatenate([arcs.length_m, np.zeros(len(before))])
        self._graph = csr_array((length_m, (tails, heads)), shape=(2 * count, 2 * count))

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
        cosine = np.einsum("ij,ij->i", others.direction[pairs["i"]], self.samples.direction[pairs["j"]])
        pairs = pairs[cosine >= np.cos(np.radians(max_angle_deg))]
        return pd.DataFrame({"other": pairs["i"], "sample": pairs["j"], "away_m": pairs["v"]})

    def twins(self, others: Samples, radius_m: float, max_angle_deg: float) -> np.ndarray:
        """For each of `others` the nearest sample that heads its way, or -1."""
        pairs = self.alike(others, radius_m, max_angle_deg).sort_values(["away_m", "sample"])
        nearest = pairs.drop_duplicates("other").set_index("other")["sample"]
        return nearest.reindex(range(len(others.xy)), fill_value=-1).to_numpy()

    def reached(self, starts: np.ndarray, low_m: float, high_m: float) -> pd.DataFrame:
        """The runs of samples `first:stop` that lie `low_m` to `high_m` of driving from each start.

        `start` is the row of `starts`; a sample's distance is `offset_m` plus its `along_m`.
        """
        arc, along_m = self.samples.line[starts], self.samples.along_m[starts]
        left_m = self.arcs.length_m[arc] - along_m
        rows = [(np.arange(len(starts)), arc, -along_m)]
        for batch, entry_m in self._searches(arc, high_m):
            row, onward = np.nonzero(entry_m + left_m[batch, None] <= high_m)
            rows.append((batch[row], onward, entry_m[row, onward] + left_m[batch[row]]))
        start, onward, offset_m = (np.concatenate(column) for column in zip(*rows, strict=True))

        base, counts = self._sample_bounds[onward], np.diff(self._sample_bounds)[onward]
        steps = (np.array([[low_m], [high_m]]) - offset_m) / self.samples.length_m[base]
        first, stop = base + np.clip(np.ceil(steps - 0.5 - 1e-6), 0, counts).astype(np.int64)
        came_round = (onward == arc[start]) & (offset_m > 0)
        stop = np.where(came_round, np.minimum(stop, starts[start]), stop)
        runs = pd.DataFrame({"start": start, "first": first, "stop": stop, "offset_m": offset_m})
        return runs[stop > first].sort_values(["start", "first"], ignore_index=True)

    def distance_m(self, starts: np.ndarray, goals: np.ndarray, limit_m: float) -> np.ndarray:
        """From each start sample to its goal sample. Routes past `limit_m` may come out infinite."""
        arc, along_m = self.samples.line, self.samples.along_m
        origins, search = np.unique(arc[starts], return_inverse=True)
        between_m, order = np.empty(len(starts)), np.argsort(search, kind="stable")
        bounds = bounds_of(np.bincount(search))
        for batch, entry_m in self._searches(origins, limit_m):
            rows = order[bounds[batch[0]] : bounds[batch[-1] + 1]]
            between_m[rows] = entry_m[search[rows] - batch[0], arc[goals[rows]]]
        ahead_m = along_m[goals] - along_m[starts]
        is_ahead = (arc[starts] == arc[goals]) & (ahead_m >= 0)
        return ahead_m + np.where(is_ahead, 0, self.arcs.length_m[arc[starts]] + between_m)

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

    def _searches(self, arcs: np.ndarray, limit_m: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """In batches: rows of `arcs`, and the distances from their ends to the start of every arc."""
        count = len(self.arcs)
        size = max(1, BATCH_CELLS // max(1, 2 * count))
        for low in range(0, len(arcs), size):
            batch = np.arange(low, min(low + size, len(arcs)))
            yield batch, dijkstra(self._graph, indices=count + arcs[batch], limit=limit_m)[:, :count]


def possible_turns(arcs: Polylines) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of arcs that can be driven one after the other."""
    start, end = end_nodes(arcs)
    before, after = meeting_pairs(end, start)
    onward = turn_cosine(arcs, before, after) > ON_THE_SPOT_COSINE
    return before[onward], after[onward]
