"""Oriented points, and the principal axis of each cluster of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of, dot, unit


class Points(NamedTuple):
    """The columns of `point_clusters` as arrays, in travel order."""

    trace: np.ndarray
    piece: np.ndarray
    xy: np.ndarray
    direction: np.ndarray
    """Unit vectors."""

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "Points":
        return cls(
            table["trace"].to_numpy(np.int64),
            table["piece"].to_numpy(np.int64),
            np.column_stack([table["x"], table["y"]]),
            direction_of(table["heading_deg"].to_numpy(np.float32)),
        )


class Axes(NamedTuple):
    """The line segment that PCA fits to each cluster."""

    start: np.ndarray
    direction: np.ndarray
    """Unit vectors, pointing the way that the cluster's points head."""
    length_m: np.ndarray
    mean_direction: np.ndarray
    """The circular mean of the points' headings, as unit vectors."""
    along_m: np.ndarray
    """For each point: its distance along its cluster's axis."""
    across_m: np.ndarray
    """For each point: its distance to the right of that axis."""


def sums_by(label: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """The sum of the (east, north) vectors under each label."""
    return np.column_stack([np.bincount(label, column, count) for column in vectors.T])


def principal_axes(xy: np.ndarray, direction: np.ndarray, cluster: np.ndarray) -> Axes:
    """The axes of clusters that are numbered from 0 with none empty."""
    size = np.bincount(cluster)
    centre = sums_by(cluster, xy, len(size)) / size[:, None]
    dx, dy = (xy[:, side] - centre[cluster, side] for side in range(2))
    angle = np.arctan2(np.bincount(cluster, 2 * dx * dy), np.bincount(cluster, dx * dx - dy * dy)) / 2
    axis = np.column_stack([np.cos(angle), np.sin(angle)])
    mean_direction = unit(sums_by(cluster, direction, len(size)))
    axis[dot(axis, mean_direction) < 0] *= -1
    along_m = dx * axis[cluster, 0] + dy * axis[cluster, 1]
    across_m = dx * axis[cluster, 1] - dy * axis[cluster, 0]
    first_m, last_m = np.zeros(len(size)), np.zeros(len(size))
    np.minimum.at(first_m, cluster, along_m)
    np.maximum.at(last_m, cluster, along_m)
    along_m -= first_m[cluster]
    return Axes(centre + axis * first_m[:, None], axis, last_m - first_m, mean_direction, along_m, across_m)


def renumbered(label: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`label` with the kept labels numbered from 0 in their order, and -1 for the rest."""
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)[label]
