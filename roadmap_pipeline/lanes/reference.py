"""A direction's reference line, refitted to run parallel to its traffic from end to end.

The line follows the vehicles' headings, not their positions, so it does not drift sideways where traffic
shifts between lanes or a lane is added.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import savgol_filter

from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.lanes.frame import (
    MAX_AZIMUTH_DEG,
    STATION_M,
    ReferenceLine,
    Visits,
    run_ends,
    visits_to,
)
from roadmap_pipeline.lanes.samples import SAMPLE_M, Samples

SEED_SMOOTHING_M = 40.0
"""Irons out the kinks of a map's line, which would put traffic outside the direction filter."""
SMOOTHING_M = 14.0
"""Short enough to keep the sideways jog of a road through a junction."""
MODE_WIDTHS_DEG = (12.0, 6.0, 3.0, 2.0, 1.5, 1.5)
"""Narrowing kernels that home in on the commonest azimuth: that of the vehicles keeping their lanes."""
TURNING_M = 20.0
"""Vehicles this near to where they join or leave the road are turning, and count for little."""
NEAR_M = 8.0
"""The scale beyond which traffic may belong to a neighbouring road."""
MAX_GROWTH_M = 200.0
MAX_GROWTH_TURN_DEG, GROWTH_TURN_M = 35.0, 16.0
"""Growth stops at a corner: this turn within this distance."""
MAX_FIT_SAMPLES = 60_000
"""Beyond this, further vehicles cost time and do not move the line."""


def fit_reference_line(
    seed_xy: np.ndarray, samples: Samples, free: np.ndarray, min_vehicles: int, grow: bool
) -> ReferenceLine | None:
    """Refit a rough line to the `free` samples; None if fewer than `min_vehicles` drive along it."""
    line = _smoothed(seed_xy, SEED_SMOOTHING_M)
    for round_ in range(4):
        sample = samples.around(line.xy)
        sample = sample[free[sample] & samples.fitted[sample]]
        every = 1 + len(sample) // (2 * MAX_FIT_SAMPLES)
        if every > 1:
            sample = sample[np.cumsum(np.diff(samples.piece[sample], prepend=-1) > 0) % every == 0]
        visits = visits_to(line, samples, sample)
        if len(np.unique(samples.trace[visits.sample])) < min_vehicles:
            return None
        line = _parallel_to(line, visits, samples)
        if grow and round_ == 1:
            visits = visits_to(line, samples, sample)
            ahead, behind = (_growth(line, visits, samples, free, way) for way in (1, -1))
            line = ReferenceLine.through(np.concatenate([behind[::-1], line.xy, ahead]))
            line = _without_overlap(line)
    return _lengthened(line) if grow else line


def _smoothed(xy: np.ndarray, span_m: float) -> ReferenceLine:
    xy = ReferenceLine.through(xy).xy
    window = min(int(span_m / STATION_M), len(xy) - 1) | 1
    return ReferenceLine.through(xy[0] + savgol_filter(xy - xy[0], window, 2, axis=0))


def _parallel_to(line: ReferenceLine, visits: Visits, samples: Samples) -> ReferenceLine:
    """Bend the line to the commonest azimuth at each station, and centre it on the traffic."""
    weight = _through_share(line, visits, samples) * np.exp(-0.5 * (visits.offset_m / NEAR_M) ** 2)
    azimuth_deg = np.zeros(len(line))
    for width_deg in MODE_WIDTHS_DEG:
        miss_deg = visits.azimuth_deg - azimuth_deg[visits.station]
        vote = weight / (1 + (miss_deg / width_deg) ** 2) ** 2
        pull, total = (np.bincount(visits.station, v, len(line)) for v in (vote * miss_deg, vote))
        azimuth_deg += gaussian_filter1d(pull, 0.7) / (gaussian_filter1d(total, 0.7) + 1e-9)
    slope = np.tan(np.radians(np.clip(azimuth_deg, -MAX_AZIMUTH_DEG, MAX_AZIMUTH_DEG)))
    shift_m = (np.cumsum(slope) - slope / 2) * line.along_m[1]
    shift_m += np.average(visits.offset_m - shift_m[visits.station], weights=weight)
    driven = slice(max(visits.station.min() - 1, 0), visits.station.max() + 2)
    return _smoothed(line.beside(shift_m)[driven], SMOOTHING_M)


def _through_share(line: ReferenceLine, visits: Visits, samples: Samples) -> np.ndarray:
    """Near 0 where a vehicle turns onto or off the road, rising to 1 over `TURNING_M`."""
    share = np.ones(len(visits))
    for end, way in zip(run_ends(visits.visit), (-1, 1), strict=True):
        beyond = np.clip(visits.sample[end] + way * int(TURNING_M / SAMPLE_M), 0, len(samples) - 1)
        goes_on = samples.piece[beyond] == samples.piece[visits.sample]
        turns = goes_on & (visits.station[end] > 1) & (visits.station[end] < len(line) - 2)
        away_m = np.abs(visits.along_m - visits.along_m[end])
        share = np.where(turns, np.minimum(share, away_m / TURNING_M), share)
    return share**3 + 0.01


def _growth(line: ReferenceLine, visits: Visits, samples: Samples, free: np.ndarray, way: int) -> np.ndarray:
    """Points that continue the line's end (`way` 1) or start (-1), after the vehicles that go straight on."""
    end = len(line) - 1 if way > 0 else 0
    at_end = visits[(np.abs(visits.station - end) <= 2) & (np.abs(visits.offset_m) < NEAR_M * 1.5)]
    sample = at_end.sample[np.unique(run_ends(at_end.visit)[way > 0])]
    stride, lag = round(STATION_M / SAMPLE_M), round(GROWTH_TURN_M / STATION_M)
    directions = [line.tangent[end]] * lag
    while len(directions) < MAX_GROWTH_M / STATION_M:
        ahead = np.clip(sample + way * stride, 0, len(samples) - 1)
        sample = ahead[(samples.piece[ahead] == samples.piece[sample]) & (ahead != sample) & free[ahead]]
        heading = samples.direction(sample)
        straight = heading @ directions[-lag] > np.cos(np.radians(MAX_GROWTH_TURN_DEG))
        if not straight.any():
            break
        sample = sample[straight]
        directions.append(unit(np.median(heading[straight], axis=0)))
    return line.xy[end] + way * STATION_M * np.cumsum(np.reshape(directions[lag:], (-1, 2)), axis=0)


def _without_overlap(line: ReferenceLine) -> ReferenceLine:
    """Cut a ring's line where it comes round to its own start."""
    ahead_m = (line.xy - line.xy[0]) @ line.tangent[0]
    back = (np.hypot(*(line.xy - line.xy[0]).T) < NEAR_M) & (line.along_m > 4 * NEAR_M)
    again = np.flatnonzero(back & (ahead_m > -STATION_M) & (line.tangent @ line.tangent[0] > 0.5))
    return ReferenceLine(line.xy[: again[0] + 1]) if len(again) else line


def _lengthened(line: ReferenceLine) -> ReferenceLine:
    """The line with a straight station more at each end, so that the very first and last fixes are beside it."""
    ends = line.xy[[0, -1]] + line.tangent[[0, -1]] * [[-STATION_M], [STATION_M]]
    return ReferenceLine.through(np.concatenate([ends[:1], line.xy, ends[1:]]))
