"""Whether a whole reference lies beside the map, as a wrong datum leaves it."""

import geopandas as gpd
import numpy as np
import shapely
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.angles import dot, heading_of, norm
from roadmap_pipeline.geometry.polylines import Polylines

PROBES = 200
"""The places on the map that vote for a shift."""
REACH_M, CELL_M = 250.0, 4.0
"""Most datums differ by less than the first; shifts are tried in steps of the second."""
PARALLEL_COSINE = 0.95
LEAST_GAIN, LEAST_VOTES = 0.3, 20
"""A shift is told of if it lays this much more of the map on the reference, of at least this many probes."""
TIE_SHARE = 0.05
"""Shifts this close to the best are as good, and the shortest is taken: a grid also fits a block further."""
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


def offset_hint(edges: gpd.GeoDataFrame, reference: gpd.GeoDataFrame) -> str:
    """Two sentences if the reference would fit far better when shifted, and otherwise none."""
    places = Samples.of(Polylines.from_shapely(edges.geometry), REACH_M / 10)
    probes = places.take(np.arange(0, len(places.xy), 1 + len(places.xy) // PROBES))
    rows = np.unique(reference.sindex.query(shapely.points(probes.xy), "dwithin", distance=REACH_M)[1])
    if not len(rows):
        return ""
    fit = _fit_by_shift(probes, Samples.of(Polylines.from_shapely(reference.geometry.iloc[rows]), CELL_M))
    middle = len(fit) // 2
    if fit.max() - fit[middle, middle] < LEAST_GAIN:
        return ""
    shifts = (np.argwhere(fit >= fit.max() - TIE_SHARE) - middle) * CELL_M
    shift = shifts[norm(shifts) <= norm(shifts).min() + 2 * CELL_M].mean(axis=0)
    side = COMPASS[round(float(heading_of(*shift)) / 45) % len(COMPASS)]
    return (
        f"The whole reference seems to lie about {norm(shift):.0f} m {side} of the map. "
        "Check the CRS and the datum of the reference and of the traces."
    )


def _fit_by_shift(probes: Samples, others: Samples) -> np.ndarray:
    """By shift east and north, the share of the probes that land within a cell of a parallel road.

    Probes with no such road in reach are outside the reference, and do not count.
    """
    tree = KDTree(others.xy, balanced_tree=False)
    pairs = KDTree(probes.xy).sparse_distance_matrix(tree, REACH_M, output_type="ndarray")
    pairs = pairs[np.abs(dot(probes.direction[pairs["i"]], others.direction[pairs["j"]])) >= PARALLEL_COSINE]
    middle = int(np.ceil(REACH_M / CELL_M))
    east, north = (
        np.rint((others.xy[pairs["j"]] - probes.xy[pairs["i"]]) / CELL_M).astype(np.int64).T + middle
    )
    lands = np.zeros((len(probes.xy), 2 * middle + 1, 2 * middle + 1), bool)
    lands[pairs["i"], east, north] = True
    return maximum_filter(lands, (1, 3, 3)).sum(axis=0) / max(LEAST_VOTES, len(np.unique(pairs["i"])))
