"""The paper's lane detection: Jenks classes of the distance from the edge, between two junctions."""

from itertools import pairwise

import jenkspy
import numpy as np

from roadmap_pipeline.lanes.reference.line import Passes
from roadmap_pipeline.lanes.settings import LaneSettings

MAX_VALUES = 600
"""Jenks' optimisation is quadratic, so it runs on this many quantiles of the distances."""
EDGE_SHARE = 0.002
"""The road's edges leave out this share of samples on each side."""
MAX_LANES = 12
"""No more fit within reach of a reference line."""


def jenks_centres(passes: Passes, cuts: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """Centres as in `ridges`, with candidates of its own for each run of stations between two `cuts`."""
    columns = []
    for low, high in pairwise(cuts):
        offset_m = passes.offset_m[(passes.station >= low) & (passes.station < high)]
        if len(offset_m):
            quantiles_m = np.quantile(offset_m, np.linspace(EDGE_SHARE, 1 - EDGE_SHARE, MAX_VALUES))
            for from_edge_m in jenks_lanes(quantiles_m[-1] - quantiles_m, settings):
                columns.append(np.full(cuts[-1], np.nan))
                columns[-1][low:high] = quantiles_m[-1] - from_edge_m
    return np.reshape(columns, (-1, cuts[-1])).T


def jenks_lanes(from_edge_m: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """The mean distance from the edge in each lane.

    As published, the count starts at the road's width over a lane's and rises while a lane is too wide.
    Splitting cannot mend a lane that is too narrow, so a split that would crowd two lanes is not made.
    """
    means_m = np.array([from_edge_m.mean()])
    first = max(1, round(from_edge_m.max() / settings.lane_width_m))
    for count in range(first, min(MAX_LANES, len(np.unique(from_edge_m))) + 1):
        breaks_m = np.array(jenkspy.jenks_breaks(from_edge_m, n_classes=count))
        lane = np.unique(np.searchsorted(breaks_m[1:-1], from_edge_m), return_inverse=True)[1]
        split_m = np.bincount(lane, from_edge_m) / np.bincount(lane)
        if count > first and (np.diff(split_m) < settings.min_lane_width_m).any():
            break
        means_m = split_m
        if np.diff(breaks_m).max() <= settings.max_lane_width_m:
            break
    return means_m
