"""Each vehicle's most likely sequence of lanes (Viterbi), which gives both allocation and lane changes."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.runs import run_bounds, run_ends, starts_run
from roadmap_pipeline.compute.viterbi import decode, transitions_of
from roadmap_pipeline.lanes.reference.line import TURNING_M, Passes
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings

OFF_ROAD_WIDTHS = 0.8
"""A vehicle this many lane widths from every centre is in no lane."""
SETTLED_M, SETTLED_DEG = 1.1, 15.0
"""A vehicle this near to a lane's centre and this parallel to it is driving in that lane."""
PARALLEL_DEG = 3.0
"""A vehicle this parallel to the road is not turning, even if it rides on a marking."""
CENTRED_M = 0.2
"""A maneuver starts and ends this near to a centre, or where a settled vehicle stops moving sideways."""


class Maneuvers(NamedTuple):
    """Lane changes, as rows of a `Passes`. `crossing` is the first in the new lane; `side` 1 is right."""

    start: np.ndarray
    crossing: np.ndarray
    end: np.ndarray
    side: np.ndarray


def decode_lanes(
    passes: Passes, centres: np.ndarray, samples: TraceSamples, settings: LaneSettings
) -> np.ndarray:
    """Each sample's candidate lane, or -1. A metre driven on a lane's border costs 1, on its centre 0."""
    candidates = centres.shape[1]
    costs = np.full((len(passes), candidates + 1), (2 * OFF_ROAD_WIDTHS) ** 2, np.float32)
    residual_m = passes.offset_m[:, None] - centres.astype(np.float32)[passes.station]
    costs[:, :candidates] = np.nan_to_num((2 * residual_m / settings.lane_width_m) ** 2, nan=np.inf)

    state = np.arange(candidates + 1)
    transitions = transitions_of(state, state, np.zeros(len(state)), len(state), settings.switch_cost_m)
    candidate = decode(
        np.broadcast_to(state, costs.shape), costs, run_bounds(passes.pass_id), transitions
    ).state
    candidate = _without_turns(passes, np.where(candidate < candidates, candidate, -1), centres, samples)
    return _without_swerves(passes, candidate, centres)


def _without_turns(
    passes: Passes, candidate: np.ndarray, centres: np.ndarray, samples: TraceSamples
) -> np.ndarray:
    """Clear the lanes that a vehicle only cuts across as it turns onto or off the road."""
    residual_m = np.abs(passes.offset_m - centres[passes.station, candidate])
    first, last = run_ends(passes.pass_id, candidate >= 0)
    within_m = np.minimum(passes.along_m - passes.along_m[first], passes.along_m[last] - passes.along_m)
    settled = ((residual_m < SETTLED_M) & (np.abs(passes.azimuth_deg) < SETTLED_DEG)) | (within_m > TURNING_M)
    count = np.append(0, np.cumsum(settled | (np.abs(passes.azimuth_deg) < PARALLEL_DEG)))
    lane_first, lane_last = run_ends(passes.pass_id, candidate)
    appears = starts_run(samples.piece)
    before = (count[lane_last + 1] > count[first]) | appears[passes.sample[first]]
    after = (count[last + 1] > count[lane_first]) | appears[(passes.sample[last] + 1) % len(samples)]
    return np.where(before & after & (count[last + 1] > count[first]), candidate, -1)


def _without_swerves(passes: Passes, candidate: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Keep a vehicle in its lane while it only rides over the marking, and never nears the next centre."""
    bounds = run_bounds(passes.pass_id, candidate)
    first, sizes = bounds[:-1], np.diff(bounds)
    nearest_m = np.fmin.reduceat(np.abs(passes.offset_m - centres[passes.station, candidate]), first)
    enters = starts_run(passes.pass_id, candidate >= 0)[first]
    stands = enters | (nearest_m < SETTLED_M)
    kept = np.repeat(candidate[first][stands][np.cumsum(stands) - 1], sizes)
    return np.where(np.isfinite(centres[passes.station, kept]), kept, candidate)


def decoded_maneuvers(passes: Passes, candidate: np.ndarray, centres: np.ndarray) -> Maneuvers:
    """One maneuver for each switch of lane within a pass."""
    crossing = np.flatnonzero(starts_run(candidate) & ~starts_run(passes.pass_id))
    before_m, after_m = (centres[passes.station[row], candidate[row]] for row in (crossing - 1, crossing))
    side = np.where(after_m > before_m, 1, -1)
    residual_m = passes.offset_m - centres[passes.station, candidate]
    first, last = run_ends(passes.pass_id, candidate)
    start, end = first[crossing - 1], last[crossing]
    for way in (1, -1):
        mine, centred_m = side == way, np.where(way * passes.azimuth_deg <= 0, SETTLED_M, CENTRED_M)
        not_begun = np.flatnonzero(way * residual_m < centred_m)
        done = np.flatnonzero(-way * residual_m < centred_m)
        start[mine] = np.maximum(
            start[mine], np.append(0, not_begun)[np.searchsorted(not_begun, crossing[mine])]
        )
        end[mine] = np.minimum(
            end[mine], np.append(done, len(candidate))[np.searchsorted(done, crossing[mine])]
        )
    return Maneuvers(start, crossing, end, side)
