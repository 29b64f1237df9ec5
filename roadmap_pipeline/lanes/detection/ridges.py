"""Lanes as ridges in the density of traffic along and across the reference line.

The result, here and in `jenks`, is a table of centres: a row per station and a column per candidate lane from
right to left, each an offset or NaN. A candidate becomes a lane where vehicles are allocated to it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from roadmap_pipeline.lanes.reference.line import STATION_M, Passes
from roadmap_pipeline.lanes.samples import REACH_M, SAMPLE_M
from roadmap_pipeline.lanes.settings import LaneSettings

BIN_M = 0.1
"""The resolution of offsets: about a drone's accuracy."""
BLUR_ALONG_M, BLUR_ACROSS_M = 1.5, 0.45
"""The kernel of the density; across, about as wide as drivers scatter in a lane."""
PERSISTENCE_M = 16.0
"""The density is averaged over this distance: a lane persists, and a stream of lane changes does not."""
STEADY_DEG = 3.0
"""Vehicles at a wider angle are changing lanes, and say little about where lanes are."""
MAX_SLANT = 0.022
"""A ridge that moves further sideways in a metre is not parallel to the road."""
MIN_HEIGHT = 0.3
"""The lowest ridge, in vehicles: one that keeps its lane still shows after smoothing."""
MIN_CANDIDATE_M, MIN_CANDIDATE_VEHICLE_M = 10.0, 40.0
"""A ridge must be this long, and have this much distance driven on it, to be more than one swerve."""
SAME_CANDIDATE_M = 1.2
"""A ridge this near to the line of a candidate continues it."""
TRUSTED_HEIGHT, LONG_BLUR_M = 3.0, 40.0
"""Where fewer vehicles than this show a centre, it is shrunk toward its average over this distance."""
OVERHANG_M = 40.0
"""A candidate reaches this far past its ridges, since vehicles enter and leave a lane at an angle."""
COMPARED_STATIONS = 200
"""A ridge and a candidate are compared at about this many stations each, as the cost is their product."""
MIN_SPACING_SHARE = 0.9
"""Measured centres are noisy, so they may come this share of the narrowest lane close."""


class Ridge(NamedTuple):
    station: np.ndarray
    offset_m: np.ndarray
    height: np.ndarray


def ridge_centres(passes: Passes, weight: np.ndarray, stations: int, settings: LaneSettings) -> np.ndarray:
    """The centres of the candidates of the carriageway that carries most of the passes."""
    gap_m = MIN_SPACING_SHARE * settings.min_lane_width_m
    steady = weight / (1 + (passes.azimuth_deg / STEADY_DEG) ** 2)
    persistent = ndimage.gaussian_filter1d(
        log_density(passes, steady, stations), PERSISTENCE_M / STATION_M, axis=0
    )
    candidates = _candidates(_ridges(np.expm1(persistent), gap_m))
    if not candidates:
        return np.empty((stations, 0))
    centres = np.column_stack([_centre(candidate, stations) for candidate in candidates])
    traffic = [candidate.height.sum() for candidate in candidates]
    centres = centres[:, _main_carriageway(centres, traffic, 2 * settings.max_lane_width_m)]
    centres = np.column_stack([centres, *_outer_lanes(passes, steady, centres, settings)])
    return _with_empty_lanes(_right_to_left(centres), settings)


def log_density(passes: Passes, weight: np.ndarray, stations: int) -> np.ndarray:
    """log(1 + vehicles) by station and offset, so that a quiet lane counts nearly as a busy one."""
    bins = 2 * round(REACH_M / BIN_M) + 1
    cell = passes.station * bins + np.rint((passes.offset_m + REACH_M) / BIN_M).astype(np.int64)
    density = np.bincount(cell, weight, stations * bins).reshape(stations, bins)
    density = ndimage.gaussian_filter(density, (BLUR_ALONG_M / STATION_M, BLUR_ACROSS_M / BIN_M))
    return np.log1p(density * (SAMPLE_M / STATION_M * np.sqrt(2 * np.pi) * BLUR_ACROSS_M / BIN_M))


def _ridges(density: np.ndarray, gap_m: float) -> list[Ridge]:
    """Connected local maxima, after non-maximum suppression within `gap_m`; the most travelled first."""
    is_peak = (density == ndimage.maximum_filter1d(density, 3)) & (density > MIN_HEIGHT)
    peaks, kept = np.where(is_peak, density, 0), np.zeros_like(is_peak)
    window = 2 * int(gap_m / BIN_M) + 1
    while peaks.any():
        kept |= (peaks > 0) & (peaks == ndimage.maximum_filter1d(peaks, window))
        peaks[ndimage.maximum_filter1d(kept, window)] = 0
    labels, _ = ndimage.label(ndimage.maximum_filter1d(kept, 5))
    ridges = [
        Ridge(station, column * BIN_M - REACH_M, density[station, column])
        for station, column in ndimage.value_indices(labels * kept, ignore_value=0).values()
    ]
    return sorted(
        (part for ridge in ridges for part in _parallel_parts(ridge)), key=lambda part: -part.height.sum()
    )


def _parallel_parts(ridge: Ridge) -> list[Ridge]:
    """The ridge without its slanting stretches, which are streams of vehicles merging or leaving."""
    before_m, after_m = (
        np.interp(ridge.station + way * PERSISTENCE_M / STATION_M / 2, ridge.station, ridge.offset_m)
        for way in (-1, 1)
    )
    runs, _ = ndimage.label(np.abs(after_m - before_m) < MAX_SLANT * PERSISTENCE_M)
    return [Ridge(*(column[span] for column in ridge)) for span in ndimage.find_objects(runs)]


def _candidates(ridges: list[Ridge]) -> list[Ridge]:
    """Join ridges that continue one another."""
    candidates: list[Ridge] = []
    for ridge in ridges:
        separation_m = [_separation_m(ridge, candidate) for candidate in candidates]
        if min(separation_m, default=np.inf) < SAME_CANDIDATE_M:
            nearest = int(np.argmin(separation_m))
            joined = [np.append(*pair) for pair in zip(candidates[nearest], ridge, strict=True)]
            _, order = np.unique(joined[0], return_index=True)
            candidates[nearest] = Ridge(*(column[order] for column in joined))
        elif (
            len(ridge.station) * STATION_M >= MIN_CANDIDATE_M
            and ridge.height.sum() * STATION_M >= MIN_CANDIDATE_VEHICLE_M
        ):
            candidates.append(ridge)
    return candidates


def _separation_m(ridge: Ridge, other: Ridge) -> float:
    """How far a ridge lies beside another, judged mostly where the two are nearest along the road."""
    one, other = (Ridge(*(c[:: 1 + len(c) // COMPARED_STATIONS] for c in own)) for own in (ridge, other))
    apart_m = np.abs(one.station[:, None] - other.station) * STATION_M
    weight = one.height[:, None] * other.height / (apart_m + OVERHANG_M) ** 4
    return abs(np.average(one.offset_m[:, None] - other.offset_m, weights=weight))


def _centre(ridge: Ridge, stations: int) -> np.ndarray:
    """A smooth centre at every station within `OVERHANG_M` of the ridge."""
    height, moment = np.zeros(stations), np.zeros(stations)
    height[ridge.station], moment[ridge.station] = ridge.height, ridge.height * ridge.offset_m

    def blurred(values: np.ndarray, span_m: float) -> np.ndarray:
        return ndimage.gaussian_filter1d(values, span_m / STATION_M, mode="constant")

    near = ndimage.maximum_filter1d(height, 2 * int(OVERHANG_M / STATION_M) + 1) > 0
    usual_m = blurred(moment, LONG_BLUR_M) / (blurred(height, LONG_BLUR_M) + 1e-12)
    centre_m = blurred(moment, STATION_M) + TRUSTED_HEIGHT * usual_m
    return np.where(near, centre_m / (blurred(height, STATION_M) + TRUSTED_HEIGHT), np.nan)


def _main_carriageway(centres: np.ndarray, traffic: list[float], max_gap_m: float) -> np.ndarray:
    """The busiest group of candidates that lie side by side or end to end; the others are another road's."""
    beside = (np.abs(centres[:, :, None] - centres[:, None, :]) < max_gap_m).any(axis=0)
    _, group = connected_components(beside, directed=False)
    return group == np.bincount(group, traffic).argmax()


def _right_to_left(centres: np.ndarray) -> np.ndarray:
    return centres[:, np.argsort(-np.nanmean(centres, axis=0))]


def _outer_lanes(
    passes: Passes, weight: np.ndarray, centres: np.ndarray, settings: LaneSettings
) -> Iterator[np.ndarray]:
    """A candidate beyond the outermost on either side, if vehicles drive there at one of the line's ends.

    Those that come out of a junction in a lane and soon leave it make no ridge that is parallel to the road.
    """
    ends = round(MIN_CANDIDATE_M / STATION_M)
    for outermost, side in ((np.fmax, 1), (np.fmin, -1)):
        centre_m = outermost.reduce(centres, axis=1) + side * settings.lane_width_m
        there = np.abs(passes.offset_m - centre_m[passes.station]) < SAME_CANDIDATE_M
        vehicles = np.bincount(passes.station, weight * there, len(centres)) * SAMPLE_M / STATION_M
        used = np.zeros(len(centres), bool)
        used[[0, -1]] = np.array([vehicles[:ends].mean(), vehicles[-ends:].mean()]) >= settings.min_vehicles
        if used.any():
            yield np.where(
                ndimage.maximum_filter1d(used, 2 * int(OVERHANG_M / STATION_M) + 1), centre_m, np.nan
            )


def _with_empty_lanes(centres: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """Add a candidate in each gap as wide as a lane: vehicles may cross a lane that nobody keeps to."""
    added = []
    for right, left in zip(centres.T[:-1], centres.T[1:], strict=True):
        middle_m, width_m = (right + left) / 2, (right - left) / 2
        vacant = ~(np.abs(centres - middle_m[:, None]) < settings.min_lane_width_m).any(axis=1)
        fits = vacant & (width_m <= settings.max_lane_width_m)
        if fits.sum() * STATION_M >= MIN_CANDIDATE_M:
            added.append(np.where(fits, middle_m, np.nan))
    return _right_to_left(np.column_stack([centres, *added]))
