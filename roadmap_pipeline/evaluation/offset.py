"""Whether a whole reference lies beside the map, as a wrong datum leaves it."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.angles import dot, heading_of, norm
from roadmap_pipeline.geometry.polylines import Polylines

PROBES = 200
"""The places on the map that vote for a shift."""
REACH_M, CELL_M = 800.0, 4.0
"""Datums, and China's GCJ-02, differ by less than the first. Shifts are tried in steps of the second."""
PROBE_STEP_M, IN_PLACE_M = 25.0, 8.0
SAME_HEADING_COSINE = 0.95
LEAST_GAIN, LEAST_VOTES = 0.3, 20
"""A shift is told of if it lays this much more of the map on the reference, of at least this many probes."""
MIN_ACROSS_SHARE = 0.1
"""A map with less of its length across its main direction is one road, which fits any parallel one."""
TIE_SHARE = 0.05
"""Shifts this close to the best are as good, and the shortest is taken: a grid also fits a block further."""
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


def whole_map_offset(edges: gpd.GeoDataFrame, reference: gpd.GeoDataFrame) -> np.ndarray:
    """The metres east and north from the map to where the reference fits it far better, or else zeros."""
    places = Samples.of(Polylines.from_shapely(edges.geometry), PROBE_STEP_M)
    probes = places.take(np.arange(0, len(places.xy), 1 + len(places.xy) // PROBES))
    points = shapely.points(probes.xy)
    in_place = np.unique(reference.sindex.query(points, "dwithin", distance=IN_PLACE_M)[0])
    rows = np.unique(reference.sindex.query(points, "dwithin", distance=REACH_M)[1])
    is_straight = np.linalg.eigvalsh(probes.direction.T @ probes.direction)[0] < MIN_ACROSS_SHARE * len(
        points
    )
    if not len(rows) or is_straight or len(in_place) > (1 - LEAST_GAIN / 2) * len(points):
        return np.zeros(2)
    fit = _fit_by_shift(probes, Samples.of(Polylines.from_shapely(reference.geometry.iloc[rows]), CELL_M))
    middle = len(fit) // 2
    if fit.max() - fit[middle, middle] < LEAST_GAIN:
        return np.zeros(2)
    shifts = (np.argwhere(fit >= fit.max() - TIE_SHARE) - middle) * CELL_M
    return shifts[norm(shifts - shifts[norm(shifts).argmin()]) <= 3 * CELL_M].mean(axis=0)


def offset_message(offset: np.ndarray, name: str = "reference") -> str:
    """Two sentences on a `whole_map_offset`; none if it is zero."""
    side = COMPASS[round(float(heading_of(*offset)) / 45) % len(COMPASS)]
    return bool(offset.any()) * (
        f"The whole {name} seems to lie about {norm(offset):.0f} m {side} of the map. "
        f"Check the CRS and the datum of the {name} and of the traces."
    )


def _fit_by_shift(probes: Samples, others: Samples) -> np.ndarray:
    """By shift east and north, the share of the probes that land within a cell of a parallel road.

    Probes with no such road in reach are outside the reference, and do not count.
    """
    tree, middle = KDTree(others.xy, balanced_tree=False), int(np.ceil(REACH_M / CELL_M)) + 1
    votes, voters = np.zeros((2 * middle + 1, 2 * middle + 1), np.int32), 0
    for xy, direction in zip(probes.xy, probes.direction, strict=True):
        rows = np.array(tree.query_ball_point(xy, REACH_M), np.int64)
        rows = rows[np.abs(dot(direction, others.direction[rows])) >= SAME_HEADING_COSINE]
        east, north = np.rint((others.xy[rows] - xy) / CELL_M).astype(np.int64).T + middle
        # An index that repeats adds once, so a probe has one vote for each shift.
        votes[east[:, None, None] + [[-1], [0], [1]], north[:, None, None] + [-1, 0, 1]] += 1
        voters += len(rows) > 0
    return votes / max(LEAST_VOTES, voters)
