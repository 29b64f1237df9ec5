"""Each vehicle's most likely sequence of lanes, from which both allocation and changes are read."""

import numpy as np

from roadmap_pipeline.compute.runs import run_bounds, run_ends, starts_run
from roadmap_pipeline.compute.viterbi import decode, transitions_of
from roadmap_pipeline.lanes.frame import TURNING_M, Maneuvers, Visits
from roadmap_pipeline.lanes.samples import Samples
from roadmap_pipeline.lanes.settings import LaneSettings

OFF_ROAD_WIDTHS = 0.8
"""A vehicle this many lane widths from every centre is in no lane."""
SETTLED_M, SETTLED_DEG = 1.1, 15.0
"""A vehicle this near to a lane's centre and this parallel to it is driving in that lane."""
CENTRED_M = 0.2
"""A maneuver starts and ends this near to a centre, or where a settled vehicle stops moving sideways."""


def decode_tracks(
    visits: Visits, centres: np.ndarray, samples: Samples, settings: LaneSettings
) -> np.ndarray:
    """The track of each sample, or -1. A metre driven on a lane's border costs 1, and on its centre 0."""
    tracks = centres.shape[1]
    costs = np.full((len(visits), tracks + 1), (2 * OFF_ROAD_WIDTHS) ** 2, np.float32)
    miss_m = visits.offset_m[:, None] - centres.astype(np.float32)[visits.station]
    costs[:, :tracks] = np.nan_to_num((2 * miss_m / settings.lane_width_m) ** 2, nan=np.inf)

    state = np.arange(tracks + 1)
    transitions = transitions_of(state, state, np.zeros(len(state)), len(state), settings.switch_cost_m)
    track = decode(np.broadcast_to(state, costs.shape), costs, run_bounds(visits.visit), transitions).state
    track = _without_turns(visits, np.where(track < tracks, track, -1), centres, samples)
    return _without_swerves(visits, track, centres)


def _without_turns(visits: Visits, track: np.ndarray, centres: np.ndarray, samples: Samples) -> np.ndarray:
    """Clear the lanes that a vehicle only cuts across as it turns onto or off the road."""
    miss_m = np.abs(visits.offset_m - centres[visits.station, track])
    first, last = run_ends(visits.visit, track >= 0)
    within_m = np.minimum(visits.along_m - visits.along_m[first], visits.along_m[last] - visits.along_m)
    settled = ((miss_m < SETTLED_M) & (np.abs(visits.azimuth_deg) < SETTLED_DEG)) | (within_m > TURNING_M)
    count = np.append(0, np.cumsum(settled))
    lane_first, lane_last = run_ends(visits.visit, track)
    appears = starts_run(samples.piece)
    before = (count[lane_last + 1] > count[first]) | appears[visits.sample[first]]
    after = (count[last + 1] > count[lane_first]) | appears[(visits.sample[last] + 1) % len(samples)]
    return np.where(before & after & (count[last + 1] > count[first]), track, -1)


def _without_swerves(visits: Visits, track: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Keep a vehicle in its lane while it only rides over the marking, and never nears the next centre."""
    bounds = run_bounds(visits.visit, track)
    first, sizes = bounds[:-1], np.diff(bounds)
    nearest_m = np.fmin.reduceat(np.abs(visits.offset_m - centres[visits.station, track]), first)
    enters = starts_run(visits.visit, track >= 0)[first]
    stands = enters | (nearest_m < SETTLED_M)
    kept = np.repeat(track[first][stands][np.cumsum(stands) - 1], sizes)
    return np.where(np.isfinite(centres[visits.station, kept]), kept, track)


def decoded_maneuvers(visits: Visits, track: np.ndarray, centres: np.ndarray) -> Maneuvers:
    """One maneuver for each step from a track to another within a visit."""
    crossing = np.flatnonzero(starts_run(track) & ~starts_run(visits.visit))
    side = np.where(
        centres[visits.station[crossing], track[crossing]]
        > centres[visits.station[crossing - 1], track[crossing - 1]],
        1,
        -1,
    )
    miss_m = visits.offset_m - centres[visits.station, track]
    first, last = run_ends(visits.visit, track)
    start, end = first[crossing - 1], last[crossing]
    for way in (1, -1):
        calm, mine = way * visits.azimuth_deg <= 0, side == way
        not_begun = np.flatnonzero(way * miss_m < np.where(calm, SETTLED_M, CENTRED_M))
        done = np.flatnonzero(-way * miss_m < np.where(calm, SETTLED_M, CENTRED_M))
        start[mine] = np.maximum(
            start[mine], np.append(0, not_begun)[np.searchsorted(not_begun, crossing[mine])]
        )
        end[mine] = np.minimum(end[mine], np.append(done, len(track))[np.searchsorted(done, crossing[mine])])
    return Maneuvers(start, crossing, end, side)
