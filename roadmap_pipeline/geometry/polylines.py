"""Many polylines in two arrays, and the measures along them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, starts_run
from roadmap_pipeline.compute.search import first_at_least
from roadmap_pipeline.geometry.angles import right_of, unit


def tangents(xy: np.ndarray, line: np.ndarray) -> np.ndarray:
    """At each vertex, the unit vector from the vertex before it to the one after, within its line."""
    here, first = np.arange(len(xy)), starts_run(line)
    return unit(xy.take(here + ~np.roll(first, -1), 0) - xy.take(here - ~first, 0))


@dataclass(frozen=True)
class Polylines:
    """Line `i` is the vertices `xy[bounds[i]:bounds[i + 1]]`, at least two, in metres."""

    xy: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_arrays(cls, lines: Sequence[np.ndarray]) -> "Polylines":
        counts = np.array([len(line) for line in lines], np.int64)
        return cls(np.concatenate([np.empty((0, 2)), *lines]), bounds_of(counts))

    @classmethod
    def from_shapely(cls, lines: ArrayLike) -> "Polylines":
        """From LineStrings."""
        return cls(shapely.get_coordinates(lines), bounds_of(shapely.get_num_coordinates(np.asarray(lines))))

    def to_shapely(self) -> np.ndarray:
        return shapely.linestrings(self.xy, indices=self.line) if len(self) else np.empty(0, object)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def vertices(self, line: int) -> np.ndarray:
        return self.xy[self.bounds[line] : self.bounds[line + 1]]

    @cached_property
    def line(self) -> np.ndarray:
        """The line of each vertex."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @cached_property
    def segments(self) -> np.ndarray:
        """The vertices at which a segment starts: all but each line's last."""
        return np.flatnonzero(self.line[:-1] == self.line[1:])

    @cached_property
    def _odometer_m(self) -> np.ndarray:
        """Distance to each vertex with the lines laid end to end."""
        return _odometer_m(contiguous(self.xy), self.line)

    @cached_property
    def along_m(self) -> np.ndarray:
        """Distance to each vertex from the start of its line."""
        return self._odometer_m - self._odometer_m[self.bounds[:-1]][self.line]

    @cached_property
    def length_m(self) -> np.ndarray:
        return self._odometer_m[self.bounds[1:] - 1] - self._odometer_m[self.bounds[:-1]]

    @cached_property
    def normals(self) -> np.ndarray:
        """At each vertex, the unit vector to the right of its line."""
        return right_of(tangents(self.xy, self.line))

    @cached_property
    def middle(self) -> np.ndarray:
        """The point half way along each line."""
        return self.point_at(np.arange(len(self)), self.length_m / 2)

    def take(self, lines: np.ndarray) -> "Polylines":
        """The lines with these numbers, in this order."""
        counts = np.diff(self.bounds)[lines]
        run, place = expand_runs(counts)
        return Polylines(self.xy[self.bounds[lines][run] + place], bounds_of(counts))

    def scaled(self, factor: float) -> "Polylines":
        return Polylines(self.xy * factor, self.bounds)

    def segment_at(self, line: np.ndarray, along_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The segment that holds each place, and the share of it that lies before the place."""
        return _segments_at(
            self._odometer_m,
            contiguous(self.bounds, np.int64),
            contiguous(line, np.int64),
            contiguous(along_m),
        )

    def vertex_at(self, line: np.ndarray, along_m: np.ndarray) -> np.ndarray:
        """The vertex nearest to each place."""
        segment, share = self.segment_at(line, along_m)
        return segment + (share > 0.5)

    def point_at(self, line: np.ndarray, along_m: np.ndarray) -> np.ndarray:
        """Points at distances along lines, clamped to their ends."""
        segment, share = self.segment_at(line, along_m)
        return _points_at(contiguous(self.xy), segment, share)

    def direction_at(self, line: np.ndarray, along_m: np.ndarray) -> np.ndarray:
        """Unit vectors in the direction of digitising."""
        segment, _ = self.segment_at(line, along_m)
        return unit(self.xy.take(segment + 1, 0) - self.xy.take(segment, 0))

    def resampled(self, step_m: float, min_segments: int = 1) -> "Polylines":
        """The same lines with evenly spaced vertices about `step_m` apart; the ends stay exactly."""
        count = np.maximum(min_segments, np.round(self.length_m / step_m)).astype(np.int64)
        line, place = expand_runs(count + 1)
        xy, bounds = self.point_at(line, self.length_m[line] * place / count[line]), bounds_of(count + 1)
        xy[bounds[:-1]], xy[bounds[1:] - 1] = self.xy[self.bounds[:-1]], self.xy[self.bounds[1:] - 1]
        return Polylines(xy, bounds)


@kernel
def _odometer_m(xy: np.ndarray, line: np.ndarray) -> np.ndarray:
    odometer_m = np.zeros(len(xy))
    for vertex in range(1, len(xy)):
        step_m = np.sqrt((xy[vertex, 0] - xy[vertex - 1, 0]) ** 2 + (xy[vertex, 1] - xy[vertex - 1, 1]) ** 2)
        odometer_m[vertex] = odometer_m[vertex - 1] + (step_m if line[vertex] == line[vertex - 1] else 0.0)
    return odometer_m


@kernel
def _segments_at(
    odometer_m: np.ndarray, bounds: np.ndarray, line: np.ndarray, along_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    segments, shares = np.empty(len(line), np.int64), np.empty(len(line))
    for place in range(len(line)):
        first, last = bounds[line[place]], bounds[line[place] + 1] - 1
        target_m = odometer_m[first] + min(max(along_m[place], 0.0), odometer_m[last] - odometer_m[first])
        segment = first + first_at_least(odometer_m[first + 1 : last], target_m)
        while segment + 1 < last and odometer_m[segment + 1] == target_m:
            segment += 1
        step_m = odometer_m[segment + 1] - odometer_m[segment]
        segments[place], shares[place] = segment, (target_m - odometer_m[segment]) / max(step_m, 1e-12)
    return segments, shares


@kernel
def _points_at(xy: np.ndarray, segments: np.ndarray, shares: np.ndarray) -> np.ndarray:
    points = np.empty((len(segments), 2))
    for place, segment in enumerate(segments):
        for axis in range(2):
            points[place, axis] = xy[segment, axis] + shares[place] * (
                xy[segment + 1, axis] - xy[segment, axis]
            )
    return points


@kernel
def thinned(xy: np.ndarray, starts_trace: np.ndarray, wanted: np.ndarray, min_step_m: float) -> np.ndarray:
    """Thin by distance: keep the wanted fixes that are at least `min_step_m` from the last one kept."""
    keep = wanted.copy()
    last = -1
    for fix in range(len(xy)):
        if starts_trace[fix]:
            last = -1
        if keep[fix] and last >= 0:
            keep[fix] = np.hypot(xy[fix, 0] - xy[last, 0], xy[fix, 1] - xy[last, 1]) >= min_step_m
        if keep[fix]:
            last = fix
    return keep
