"""Sample points along lines, and the nearest point on other lines that has a like heading."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines

STEP_M = 5.0
HEADING_BIN_DEG = 7.5
"""Samples whose headings round to the same bin share one search."""


class Samples(NamedTuple):
    """Places on lines, each standing for `length_m` of road."""

    line: np.ndarray
    along_m: np.ndarray
    length_m: np.ndarray
    xy: np.ndarray
    direction: np.ndarray

    @classmethod
    def of(cls, lines: Polylines, step_m: float = STEP_M) -> "Samples":
        """The middles of even pieces of all lines, by line and distance along it."""
        counts = np.maximum(1, np.round(lines.length_m / step_m)).astype(np.int64)
        line, place = expand_runs(counts)
        length_m = (lines.length_m / counts)[line]
        return cls.at(lines, line, (place + 0.5) * length_m)._replace(length_m=length_m)

    @classmethod
    def at(cls, lines: Polylines, line: np.ndarray, along_m: np.ndarray) -> "Samples":
        xy, direction = lines.point_at(line, along_m), lines.direction_at(line, along_m)
        return cls(line, along_m, np.zeros(len(line)), xy, direction)

    def take(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))

    def reversed(self) -> "Samples":
        return self._replace(direction=-self.direction)


class Counterparts(NamedTuple):
    """For each sample a place on other lines. Where there is none, `line` is -1 and `away_m` infinite."""

    line: np.ndarray
    along_m: np.ndarray
    away_m: np.ndarray


def counterparts(
    samples: Samples, lines: Polylines, radius_m: float, max_angle_deg: float, *, either_way: bool = False
) -> Counterparts:
    """The nearest place on `lines` that heads within `max_angle_deg` of each sample."""
    count, first, folds = len(samples.xy), lines.segments, 2 if either_way else 1
    found = Counterparts(np.full(count, -1), np.zeros(count), np.full(count, np.inf))
    segments = Polylines(lines.xy[np.add.outer(first, [0, 1]).ravel()], 2 * np.arange(len(first) + 1))
    their_deg = heading_of(*(lines.xy[first + 1] - lines.xy[first]).T)
    our_deg = np.round(heading_of(*samples.direction.T) / HEADING_BIN_DEG) * HEADING_BIN_DEG % (360 / folds)
    for heading_deg in np.unique(our_deg):
        rows = np.flatnonzero(our_deg == heading_deg)
        alike = np.flatnonzero(
            np.abs(turn_deg(folds * heading_deg, folds * their_deg)) <= folds * max_angle_deg
        )
        nearest = LineIndex(segments.take(alike), radius_m).nearest(samples.xy[rows])
        hit = nearest.line[:, 0] >= 0
        rows, vertex = rows[hit], first[alike[nearest.line[hit, 0]]]
        found.line[rows] = lines.line[vertex]
        found.along_m[rows] = lines.along_m[vertex] + nearest.along_m[hit, 0]
        found.away_m[rows] = np.abs(nearest.offset_m[hit, 0])
    return found
