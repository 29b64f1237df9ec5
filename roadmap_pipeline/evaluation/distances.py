"""Driving distances between sample points on a road graph."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.angles import dot
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.search import Adjacency, reach

U_TURN_COSINE = -0.99
"""Routes do not turn straight back."""


class DrivingDistances:
    """Samples along every allowed arc of a graph, whose `line` is that arc, and the routes between them."""

    def __init__(self, graph: RoadGraph) -> None:
        allowed = graph.attributes.allowed.ravel()
        arcs = np.flatnonzero(allowed)
        samples = Samples.of(graph.arc_lines(arcs))
        self.graph, self.samples = graph, samples._replace(line=arcs[samples.line])
        turn_cost = np.where(graph.turns[2] > U_TURN_COSINE, 0.0, np.inf)
        self.adjacency = Adjacency.of_arcs(graph, turn_cost, np.where(allowed, 0.0, np.inf))
        self._first_sample = bounds_of(np.bincount(self.samples.line, minlength=len(allowed)))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.samples.xy, balanced_tree=False)

    def spaced_samples(self, count: int) -> np.ndarray:
        """Samples at even distances over all arcs: a fair draw that needs no random numbers."""
        odometer_m = np.cumsum(self.samples.length_m)
        return np.searchsorted(odometer_m, (np.arange(count) + 0.5) / count * odometer_m[-1])

    def samples_near(self, others: Samples, radius_m: float, max_angle_deg: float) -> pd.DataFrame:
        """All pairs of a row of `others` and a sample near it with a like heading: other, sample, away_m."""
        tree = KDTree(others.xy, balanced_tree=False)
        pairs = tree.sparse_distance_matrix(self._tree, radius_m, output_type="ndarray")
        cosine = dot(others.direction.take(pairs["i"], 0), self.samples.direction.take(pairs["j"], 0))
        pairs = pairs[cosine >= np.cos(np.radians(max_angle_deg))]
        return pd.DataFrame({"other": pairs["i"], "sample": pairs["j"], "away_m": pairs["v"]})

    def snap(self, others: Samples, radius_m: float, max_angle_deg: float) -> np.ndarray:
        """For each of `others` the nearest sample with a like heading, or -1."""
        pairs = self.samples_near(others, radius_m, max_angle_deg).sort_values(["away_m", "sample"])
        nearest = pairs.drop_duplicates("other").set_index("other")["sample"]
        return nearest.reindex(range(len(others.xy)), fill_value=-1).to_numpy()

    def reached(self, starts: np.ndarray, low_m: float, high_m: float) -> pd.DataFrame:
        """The runs of samples `first:stop` that lie `low_m` to `high_m` of driving from each start.

        `start` is the row of `starts`, in order. A sample's distance is `offset_m` plus its `along_m`.
        """
        own_arc, along_m = self.samples.line[starts], self.samples.along_m[starts]
        found = reach(self.adjacency, own_arc, along_m, high_m)
        start = np.append(np.arange(len(starts)), found.start)
        arc, offset_m = np.append(own_arc, found.arc), np.append(-along_m, found.cost)

        base, counts = self._first_sample[arc], np.diff(self._first_sample)[arc]
        steps = (np.array([[low_m], [high_m]]) - offset_m) / self.samples.length_m[base]
        first, stop = base + np.clip(np.ceil(steps - 0.5 - 1e-6), 0, counts).astype(np.int64)
        came_round = (arc == own_arc[start]) & (offset_m > 0)
        stop = np.where(came_round, np.minimum(stop, starts[start]), stop)
        runs = pd.DataFrame({"start": start, "arc": arc, "first": first, "stop": stop, "offset_m": offset_m})
        return runs[stop > first].sort_values("start", kind="stable")

    def distance_m(self, starts: np.ndarray, goals: np.ndarray, limit_m: float) -> np.ndarray:
        """From each start sample to its goal sample; infinite past `limit_m`."""
        origins, start = np.unique(starts, return_inverse=True)
        routes = pd.DataFrame({"start": start, "arc": self.samples.line[goals], "goal": goals})
        runs = self.reached(origins, 0, limit_m)
        routes = routes.reset_index().merge(runs[runs["arc"].isin(routes["arc"])])
        routes = routes[routes["goal"].between(routes["first"], routes["stop"], inclusive="left")]
        distance_m = np.full(len(starts), np.inf)
        distance_m[routes["index"]] = routes["offset_m"] + self.samples.along_m[routes["goal"]]
        return distance_m
