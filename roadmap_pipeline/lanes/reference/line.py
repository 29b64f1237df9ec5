"""Frenet coordinates: distance along a reference line, and lateral offset from it."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import find_objects, label

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.geometry.angles import heading_of, right_of, turn_deg, unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.samples import PARKED_M, REACH_M, TraceSamples

STATION_M = 2.0
"""The distance between the vertices of a reference line, at which everything along it is estimated."""
MIN_LINE_M = 10.0
"""A shorter line has too few stations to smooth."""
MAX_AZIMUTH_DEG = 30.0
"""The direction filter: a vehicle at a wider angle to the road is not driving along it."""
TURNING_M = 20.0
"""A vehicle this near to where it joins or leaves the road may be turning."""
MAX_DETOUR_M = 12.0
"""A vehicle that is parallel again within this distance only pulled out of a queue."""


@dataclass(frozen=True)
class ReferenceLine:
    """A line in the direction of travel, with a vertex (a station) about every `STATION_M`."""

    xy: np.ndarray

    @classmethod
    def through(cls, xy: np.ndarray) -> "ReferenceLine":
        return cls(Polylines.from_arrays([xy]).resampled(STATION_M, min_segments=4).xy)

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def polyline(self) -> Polylines:
        return Polylines.from_arrays([self.xy])

    @property
    def along_m(self) -> np.ndarray:
        return self.polyline.along_m

    @cached_property
    def tangent(self) -> np.ndarray:
        return unit(np.gradient(self.xy, axis=0, edge_order=2))

    def parts(self, wanted: np.ndarray) -> list["ReferenceLine"]:
        """The runs of `wanted` stations that are long enough to be lines, longest first."""
        parts = [ReferenceLine(self.xy[span]) for span in find_objects(label(wanted)[0])]
        return sorted((part for part in parts if len(part) * STATION_M >= MIN_LINE_M), key=len, reverse=True)

    def beside(self, offset_m: np.ndarray) -> np.ndarray:
        """The stations moved to the right by an offset each."""
        return self.xy + offset_m[:, None] * right_of(self.tangent)

    def station_at(self, along_m: np.ndarray) -> np.ndarray:
        return np.rint(along_m * ((len(self) - 1) / self.along_m[-1])).astype(np.int64)

    def locate(self, xy: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distance along, and offset to the right; the offset is infinite out of reach and past the ends.

        Where the line doubles back, a point takes the nearest part that is not against its `direction`.
        """
        turned_deg = np.cumsum(np.abs(np.diff(self.heading_at(self.along_m))))
        cuts = run_bounds(turned_deg // 90)
        parts = Polylines.from_arrays([self.xy[low : high + 1] for low, high in pairwise(cuts)])
        found = LineIndex(parts, REACH_M).nearest(xy, min(len(parts), 3))
        usable = found.abreast(parts)
        usable[:, 0] = True
        usable &= found.cosine(direction) >= 0
        best = np.arange(len(xy)), usable.argmax(axis=1)
        along_m = found.along_m[best] + self.along_m[cuts[found.line[best]]].astype(np.float32)
        inside = (along_m > 0) & (along_m < self.along_m[-1] - 0.01)
        return along_m, np.where(inside, found.offset_m[best], np.inf)

    def heading_at(self, along_m: np.ndarray) -> np.ndarray:
        return np.interp(along_m, self.along_m, np.unwrap(heading_of(*self.tangent.T), period=360))


@dataclass(frozen=True)
class Passes:
    """The samples that follow a reference line, in its coordinates. A pass is one vehicle's unbroken run."""

    sample: np.ndarray
    pass_id: np.ndarray
    station: np.ndarray
    along_m: np.ndarray
    offset_m: np.ndarray
    azimuth_deg: np.ndarray
    """The vehicle's heading minus the line's; positive to the right."""

    def __len__(self) -> int:
        return len(self.sample)

    def __getitem__(self, rows: np.ndarray) -> "Passes":
        return Passes(*(getattr(self, field.name)[rows] for field in fields(self)))


def passes_along(line: ReferenceLine, samples: TraceSamples, sample: np.ndarray) -> Passes:
    """Select, from samples given in order, those that travel along the line or stand beside it."""
    taken_deg = np.unique(heading_of(*line.tangent.T).round())
    not_oncoming = (np.abs(turn_deg(taken_deg[:, None], np.arange(361))) < 90).any(axis=0)  # by whole degree
    sample = sample[not_oncoming[samples.heading_deg[sample].astype(np.int16)] | samples.parked[sample]]
    along_m, offset_m = line.locate(samples.xy.take(sample, 0), samples.direction(sample))
    near = np.isfinite(offset_m)
    sample, along_m, offset_m = sample[near], along_m[near], offset_m[near]
    parked = samples.parked[sample]
    azimuth_deg = np.where(parked, 0, turn_deg(line.heading_at(along_m), samples.heading_deg[sample]))
    breaks = starts_run(samples.piece[sample], sample - np.arange(len(sample)))

    parallel = np.flatnonzero(np.abs(azimuth_deg) < MAX_AZIMUTH_DEG)
    starts = starts_run(np.cumsum(breaks)[parallel])
    starts[1:] |= np.hypot(np.diff(along_m[parallel]), np.diff(offset_m[parallel])) > MAX_DETOUR_M
    first, last = parallel[starts], parallel[np.roll(starts, -1)]
    long = (along_m[last] - along_m[first] >= PARKED_M - 1) | parked[first]
    pass_id, place = expand_runs((last - first + 1)[long])
    rows = first[long][pass_id] + place
    along_m = along_m[rows]
    return Passes(sample[rows], pass_id, line.station_at(along_m), along_m, offset_m[rows], azimuth_deg[rows])


def nearest_candidate(passes: Passes, centres: np.ndarray) -> np.ndarray:
    """The column of `centres` (a row per station) that is nearest to each sample."""
    away_m = np.abs(passes.offset_m[:, None] - centres[passes.station])
    return np.nan_to_num(away_m, nan=np.inf).argmin(axis=1)
