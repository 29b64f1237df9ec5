"""Whether the positions are good enough to tell lanes apart."""

import numpy as np

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.lanes.changes.decoding import OFF_ROAD_WIDTHS
from roadmap_pipeline.lanes.reference.line import STATION_M, Passes, nearest_candidate
from roadmap_pipeline.lanes.settings import LaneSettings

TOO_FEW = "too few vehicles drive along it to show lanes"
TOO_SPARSE = "the fixes are too far apart, or have no times, to follow vehicles in their lanes"
TOO_NOISY = "the positions scatter too widely, for this many vehicles, to tell lanes apart"

VEHICLES_PER_FURTHER_LANE = 2
"""One vehicle alone would make a perfect lane wherever it drove."""
STRETCH_M = 50.0
"""A vehicle is observed once in a stretch this long, where it is most nearly parallel to the road."""
JUDGED_M = 25.0
"""Where a whole line scatters, stretches this long are judged alone: traffic fans out over about as much."""
EM_ROUNDS, MIN_SPREAD_M = 15, 0.01
"""Started at the lanes' centres, the fit settles in a few rounds. The floor keeps it finite on exact data."""
MAX_OBSERVATIONS = 2_000
"""More cost time and do not change the estimate."""


def enough_vehicles(vehicles: int, centres: np.ndarray, settings: LaneSettings) -> bool:
    """Whether there are enough vehicles for the number of lanes side by side."""
    abreast = np.isfinite(centres).sum(axis=1).max()
    return vehicles >= settings.min_vehicles + VEHICLES_PER_FURTHER_LANE * (abreast - 1)


def resolved_stations(passes: Passes, centres: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """Whether each station lies in a stretch whose traffic, taken alone, shows lanes.

    None does unless half of them do: here and there, scattered traces fall into lanes by chance.
    """
    stretch = np.arange(len(centres)) * max(1, round(len(centres) * STATION_M / JUDGED_M)) // len(centres)
    spreads_m = [
        lane_spread_m(passes[stretch[passes.station] == n], centres, settings) for n in np.unique(stretch)
    ]
    resolved = np.array(spreads_m) <= settings.max_spread_m
    return resolved[stretch] & (resolved.mean() >= 0.5)


def lane_spread_m(
    passes: Passes, centres: np.ndarray, settings: LaneSettings, trusted: bool = False
) -> float:
    """The standard deviation about the lanes' centres, from a Gaussian mixture of the offsets.

    Unless the lanes are `trusted`, they must explain the offsets better than one Gaussian does, by BIC, or it
    is that one's. The centres were fitted to these offsets, so each counts as a parameter in every stretch.
    """
    starts = starts_run(passes.pass_id, passes.along_m // STRETCH_M)
    angle_deg, run = np.abs(passes.azimuth_deg), np.cumsum(starts) - 1
    least = np.flatnonzero(angle_deg == np.minimum.reduceat(angle_deg, np.flatnonzero(starts))[run])
    seen = passes[least[starts_run(run[least])]]
    seen = seen[np.arange(0, len(seen), 1 + len(seen) // MAX_OBSERVATIONS)]
    candidate = nearest_candidate(seen, centres)
    residual_m = seen.offset_m - centres[seen.station, candidate]
    on_road = np.abs(residual_m) < OFF_ROAD_WIDTHS * settings.lane_width_m
    if on_road.sum() < 2:
        return np.inf
    usual_m = np.nanmean(centres, axis=0)
    offset_m, means_m = (usual_m[candidate] + residual_m)[on_road], usual_m[np.unique(candidate[on_road])]
    one_m = max(float(offset_m.std()), MIN_SPREAD_M)
    if len(means_m) == 1:
        return one_m
    spread_m, likelihood = _mixture(offset_m, means_m, settings.max_spread_m)
    local_centres = len(np.unique([candidate[on_road], seen.along_m[on_road] // STRETCH_M], axis=1).T)
    parameters = local_centres + len(means_m) - 2  # more than one Gaussian has
    gain = likelihood - _mixture(offset_m, offset_m.mean(keepdims=True), one_m)[1]
    return spread_m if trusted or 2 * gain > parameters * np.log(len(offset_m)) else one_m


def _mixture(values_m: np.ndarray, means_m: np.ndarray, spread_m: float) -> tuple[float, float]:
    """The common standard deviation and the log likelihood of a Gaussian mixture, fitted by EM."""
    shares = np.full(len(means_m), 1 / len(means_m))
    for _ in range(EM_ROUNDS):
        density = shares / spread_m * np.exp(-0.5 * ((values_m[:, None] - means_m) / spread_m) ** 2) + 1e-300
        member = density / density.sum(axis=1, keepdims=True)
        shares, means_m = member.mean(axis=0), values_m @ member / member.sum(axis=0)
        spread_m = max(
            np.sqrt((member * (values_m[:, None] - means_m) ** 2).sum() / len(values_m)), MIN_SPREAD_M
        )
    return float(spread_m), float(np.log(density.sum(axis=1)).sum())
