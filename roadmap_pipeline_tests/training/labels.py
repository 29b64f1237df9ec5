"""Which edges of an inferred graph are right, and which directions, by a benchmark's truth."""

import numpy as np
import shapely

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines, tangents
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes

NEAR_M, PROBE_M, COSINE = 15.0, 10.0, 0.7
"""A probe is on a road that runs within this distance and 45 degrees."""
FAR_M, SAME_PLACE_M = 45.0, 25.0


class Truth:
    """`roads` has the columns `forward` and `backward`. It speaks for its convex hull alone."""

    def __init__(self, roads):
        ways = Polylines.from_shapely(roads.geometry.to_numpy())
        allowed = roads[["forward", "backward"]].to_numpy() > 0
        self.graph = RoadGraph.from_ways(ways, Attributes.of(len(ways), allowed=allowed))
        self.index = LineIndex(self.graph.lines, FAR_M)
        self.covered = shapely.buffer(shapely.convex_hull(shapely.linestrings(ways.xy)), 50)
        shapely.prepare(self.covered)

    def right_share(self, lines, arc_passes, within_m):
        """The share of each line that is on a road and, if there are `arc_passes`, no duplicate there."""
        probes, near, away_m, is_allowed = self._probe(lines)
        edge, within_m = probes.line, np.full(len(lines), within_m)[probes.line, None]
        is_right = (away_m < within_m).any(1)
        if arc_passes is not None:
            rows, main = np.arange(len(edge)), arc_passes.argmax(1)[edge]
            slot = np.argmin(
                np.where(away_m < within_m, away_m + NEAR_M * ~is_allowed[rows, :, main], np.inf), axis=1
            )
            place = near.line[rows, slot] * 10**6 + near.along_m[rows, slot] // SAME_PLACE_M
            place, passes = np.unique(place, return_inverse=True)[1], arc_passes.sum(1)[edge] * is_right
            is_inner = np.minimum(probes.along_m, probes.length_m[edge] - probes.along_m) > SAME_PLACE_M / 2
            busiest = np.zeros(len(edge))
            np.maximum.at(busiest, place, passes * is_inner)
            is_right &= (passes >= busiest[place]) | ~is_inner
        return _share(edge, is_right, shapely.contains_xy(self.covered, *probes.xy.T))

    def open_share(self, lines):
        """By line and direction, the share that may be driven, of the part that is on a road."""
        probes, _, away_m, is_allowed = self._probe(lines)
        nearest_m = away_m.min(1, keepdims=True)
        is_open = (is_allowed & (away_m < nearest_m + NEAR_M)[..., None]).any(1)
        return np.column_stack([_share(probes.line, way, nearest_m[:, 0] < NEAR_M) for way in is_open.T])

    def _probe(self, lines):
        """Probes, the roads near each, how far the parallel ones are, and which ways those may be driven."""
        probes = lines.resampled(PROBE_M, min_segments=2)
        near = self.index.nearest(probes.xy, 6)
        cosine = near.cosine(tangents(probes.xy, probes.line))
        arc = 2 * near.line[..., None] + ((cosine < 0)[..., None] ^ np.arange(2))
        away_m = np.where(np.abs(cosine) > COSINE, np.abs(near.offset_m), np.inf)
        return probes, near, away_m, self.graph.attributes.allowed.ravel()[arc]


def _share(line, values, among):
    """NaN where the truth says nothing."""
    with np.errstate(invalid="ignore"):
        return np.bincount(line, values & among) / np.bincount(line, among)
