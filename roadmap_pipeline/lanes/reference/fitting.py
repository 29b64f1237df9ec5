"""Fit a reference line so that it runs parallel to its traffic from end to end.

The line follows the vehicles' headings, not their positions, so it does not drift sideways where traffic
shifts between lanes or a lane is added.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy  # loads `scipy.signal` when it is used, which ordinary GPS never gets to
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from roadmap_pipeline.compute.runs import run_ends, starts_run
from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.lanes.detection.ridges import BIN_M, log_density
from roadmap_pipeline.lanes.reference.line import (
    MAX_AZIMUTH_DEG,
    STATION_M,
    TURNING_M,
    Passes,
    ReferenceLine,
    passes_along,
)
from roadmap_pipeline.lanes.samples import REACH_M, SAMPLE_M, TURN_SWERVE_DEG, TraceSamples

SEED_SMOOTHING_M = 40.0
"""Smooths a seed's own lane changes, which would put other traffic outside the direction filter."""
SMOOTHING_M = 14.0
"""Short enough to keep the sideways jog of a road through a junction."""
MODE_WIDTHS_DEG = (12.0, 6.0, 3.0, 2.0, 1.5, 1.5)
"""Shrinking mean-shift kernels that find the modal azimuth: that of the vehicles keeping their lanes."""
LANE_KEEPING_DEG = 0.8
"""Vehicles that swerve more count for less, so the line holds even where most of them change lanes."""
DIVERGING_M = 100.0
"""Vehicles that take a ramp start to head away from the road this long before they are off it."""
NEAR_M = 8.0
"""The scale beyond which traffic may belong to a neighbouring road."""
ON_ROAD_M = 1.5 * NEAR_M
"""A vehicle or a junction further from the line is not on its road."""
SWERVING_WEIGHT, TURNING_WEIGHT = 0.03, 0.01
"""The least that such vehicles count for, so that a line is still fitted where there are no others."""
MODE_BLUR_STATIONS, SHIFT_BLUR_STATIONS = 0.7, 2
"""Gaussian smoothing of azimuth and alignment, which steadies stations with few vehicles."""
TAPER_DEG, TAPER_M = 4.0, 8.0
"""In a taper, most vehicles head this far to one side of their headings this far before and after."""
MAX_GROWTH_M = 1000.0
"""Errors of heading add up, and further on the line would leave its road."""
MAX_GROWTH_TURN_DEG, GROWTH_TURN_M = 35.0, 16.0
"""Growth stops at a corner: this turn within this distance."""
MEMORY_M = 40.0
"""A cross-section is aligned with about this much of the road before it."""
MAX_SLIP_BINS, SLIP_COST = 3, 0.002
"""How far it may slide from one station to the next, and the share of its fit that one bin costs."""
MAX_FIT_VEHICLES = 50
"""More vehicles than this at a station cost time and do not move the line."""


def fit_reference_lines(
    seed_xy: np.ndarray,
    samples: TraceSamples,
    free: np.ndarray,
    junction: np.ndarray,
    min_vehicles: int,
    grow: bool,
) -> Iterator[ReferenceLine]:
    """Fit a line to the `free` samples along each part of a seed that lies between junctions and tapers.

    With `grow`, the seed is first extended as far as its traffic goes straight on.
    """

    def refitted(line: ReferenceLine, *steps: Callable[..., ReferenceLine]) -> ReferenceLine | None:
        for step in steps:
            passes = passes_along(line, samples, _fitted_near(line.xy, samples, free))
            if len(np.unique(samples.trace[passes.sample])) < min_vehicles:
                return None
            line = step(line, passes, samples)
        return line

    rough = refitted(_smoothed(seed_xy, SEED_SMOOTHING_M), _parallel_to, _parallel_to)
    if rough is None:
        return
    for way in (1, -1) if grow else ():
        while len(grown := _grown(rough, samples, free, junction, way)) > len(rough) + 1:
            rough = refitted(grown, _parallel_to) or grown
            if len(rough) < len(grown) - 1:
                break
    for part in rough.parts(_between_junctions(rough, samples, free, junction)):
        if line := refitted(part, _parallel_to, _aligned):
            yield _lengthened(line)


def fit_ring(ring_xy: np.ndarray, samples: TraceSamples, free: np.ndarray) -> ReferenceLine:
    """Fit a roundabout's line, which ends where it starts."""
    line = ReferenceLine.through(ring_xy)
    xy = _aligned(line, passes_along(line, samples, _fitted_near(line.xy, samples, free)), samples).xy
    return ReferenceLine.through(xy + np.linspace(0, 1, len(xy))[:, None] * (xy[0] - xy[-1]))


def _between_junctions(
    line: ReferenceLine, samples: TraceSamples, free: np.ndarray, junction: np.ndarray
) -> np.ndarray:
    """The stations that are driven, and where most of the traffic is neither in a junction nor in a taper."""
    passes = passes_along(line, samples, _fitted_near(line.xy, samples, free))
    passes = passes[np.abs(passes.offset_m) < ON_ROAD_M]
    out_deg, back_deg = (samples.turned_deg(passes.sample, *span) for span in ((-TAPER_M, 0), (0, TAPER_M)))
    taper = (out_deg * back_deg < 0) & (np.minimum(np.abs(out_deg), np.abs(back_deg)) > TAPER_DEG)
    vote = np.where(junction[passes.sample] | taper, -1, 1)
    total = np.bincount(passes.station, minlength=len(line))
    irregular = maximum_filter1d(np.bincount(passes.station, vote, len(line)) < 0, 3)
    return (maximum_filter1d(total, 3) > 0) & ~irregular


def _fitted_near(xy: np.ndarray, samples: TraceSamples, free: np.ndarray) -> np.ndarray:
    sample = samples.around(xy)
    sample = sample[free[sample] & samples.fitted[sample]]
    stride = 1 + int(
        len(sample) * SAMPLE_M / (len(xy) * STATION_M + 2 * REACH_M) / MAX_FIT_VEHICLES / 2
    )  # both directions
    return sample[np.cumsum(starts_run(samples.piece[sample])) % stride == 0]


def _smoothed(xy: np.ndarray, span_m: float) -> ReferenceLine:
    xy = ReferenceLine.through(xy).xy
    window = min(int(span_m / STATION_M), len(xy) - 1) | 1
    return ReferenceLine.through(xy[0] + scipy.signal.savgol_filter(xy - xy[0], window, 2, axis=0))


def _parallel_to(line: ReferenceLine, passes: Passes, samples: TraceSamples) -> ReferenceLine:
    """Bend the line to the modal azimuth at each station, and centre it on the traffic."""
    weight = _through_weight(line, passes, samples) * np.exp(-0.5 * (passes.offset_m / NEAR_M) ** 2)
    swerve_deg = samples.swerve_deg[passes.sample]
    weight *= (SWERVING_WEIGHT + 1 / (1 + (swerve_deg / LANE_KEEPING_DEG) ** 3)) / (
        1 + (swerve_deg / TURN_SWERVE_DEG) ** 8
    )
    azimuth_deg = np.zeros(len(line))
    for width_deg in MODE_WIDTHS_DEG:
        miss_deg = passes.azimuth_deg - azimuth_deg[passes.station]
        vote = weight / (1 + (miss_deg / width_deg) ** 2) ** 2
        pull, total = (np.bincount(passes.station, v, len(line)) for v in (vote * miss_deg, vote))
        pull, total = (gaussian_filter1d(v, MODE_BLUR_STATIONS) for v in (pull, total))
        azimuth_deg += pull / (total + 1e-9)
    slope = np.tan(np.radians(np.clip(azimuth_deg, -MAX_AZIMUTH_DEG, MAX_AZIMUTH_DEG)))
    shift_m = (np.cumsum(slope) - slope / 2) * line.along_m[1]
    shift_m += np.average(passes.offset_m - shift_m[passes.station], weights=weight)
    driven = slice(max(passes.station.min() - 1, 0), passes.station.max() + 2)
    return _smoothed(line.beside(shift_m)[driven], SMOOTHING_M)


def _aligned(line: ReferenceLine, passes: Passes, samples: TraceSamples) -> ReferenceLine:
    """Shift each station sideways to where its histogram of offsets best correlates with those before it.

    This corrects the line where most vehicles change lanes, so that their modal azimuth is not the road's.
    """
    profiles = log_density(passes, _through_weight(line, passes, samples), len(line))
    slips = np.arange(-MAX_SLIP_BINS, MAX_SLIP_BINS + 1)
    columns, shift = np.arange(profiles.shape[1]), np.zeros(len(line), np.int64)
    memory = profiles[0].copy()
    for station in range(1, len(line)):
        moved = profiles[station].take(columns + (shift[station - 1] + slips)[:, None], mode="clip")
        best = np.argmax((moved @ memory + 1e-9) * (1 - SLIP_COST * slips**2))
        shift[station] = shift[station - 1] + slips[best]
        memory += (moved[best] - memory) * STATION_M / MEMORY_M
    return _smoothed(line.beside(gaussian_filter1d(shift * BIN_M, SHIFT_BLUR_STATIONS)), SMOOTHING_M)


def _through_weight(line: ReferenceLine, passes: Passes, samples: TraceSamples) -> np.ndarray:
    """Near 0 where a vehicle turns onto or off the road, rising to 1 over `DIVERGING_M`."""
    share = np.ones(len(passes))
    for end, way in zip(run_ends(passes.pass_id), (-1, 1), strict=True):
        beyond = np.clip(passes.sample[end] + way * int(TURNING_M / SAMPLE_M), 0, len(samples) - 1)
        stays = np.isin(beyond, passes.sample, kind="table")  # as it does across the start of a ring
        goes_on = (samples.piece[beyond] == samples.piece[passes.sample]) & ~stays
        turns = goes_on & (passes.station[end] > 1) & (passes.station[end] < len(line) - 2)
        away_m = np.abs(passes.along_m - passes.along_m[end])
        share = np.where(turns, np.minimum(share, away_m / DIVERGING_M), share)
    return share**3 + TURNING_WEIGHT


def _grown(
    line: ReferenceLine, samples: TraceSamples, free: np.ndarray, junction: np.ndarray, way: int
) -> ReferenceLine:
    """Extend the end (`way` 1) or start (-1) along the vehicles that go straight on, but not over itself."""
    end = len(line) - 1 if way > 0 else 0
    passes = passes_along(line, samples, _fitted_near(line.xy[[end]], samples, free))
    at_end = passes[(np.abs(passes.station - end) <= 2) & (np.abs(passes.offset_m) < ON_ROAD_M)]
    sample = at_end.sample[np.unique(run_ends(at_end.pass_id)[way > 0])]
    sample = sample[samples.swerve_deg[sample] < TURN_SWERVE_DEG]
    stride, lag = round(STATION_M / SAMPLE_M), round(GROWTH_TURN_M / STATION_M)
    directions = [line.tangent[end]] * lag
    while len(directions) < MAX_GROWTH_M / STATION_M:
        ahead = np.clip(sample + way * stride, 0, len(samples) - 1)
        sample = ahead[(samples.piece[ahead] == samples.piece[sample]) & (ahead != sample) & free[ahead]]
        heading = samples.direction(sample)
        straight = heading @ directions[-lag] > np.cos(np.radians(MAX_GROWTH_TURN_DEG))
        if not straight.any() or junction[sample].mean() > 0.5:
            break
        sample = sample[straight]
        directions.append(unit(np.median(heading[straight], axis=0)))
    steps = np.reshape(directions[lag:], (-1, 2))
    xy = line.xy[end] + way * STATION_M * np.cumsum(steps, axis=0)
    xy = xy[np.cumsum(np.abs(line.locate(xy, steps)[1]) < NEAR_M) == 0]
    return ReferenceLine.through(np.concatenate([line.xy[::way], xy])[::way])


def _lengthened(line: ReferenceLine) -> ReferenceLine:
    """Add a station at each end, so that the very first and last fixes are beside the line."""
    ends = line.xy[[0, -1]] + line.tangent[[0, -1]] * [[-STATION_M], [STATION_M]]
    return ReferenceLine.through(np.concatenate([ends[:1], line.xy, ends[1:]]))
