"""Whether the positions are good enough to tell lanes apart."""

import warnings

import numpy as np

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.lanes.reference.line import Passes, nearest_candidate
from roadmap_pipeline.lanes.settings import LaneSettings

TOO_FEW = "too few vehicles drive along it to show lanes"
TOO_SPARSE = "the fixes are too far apart, or have no times, to follow vehicles in their lanes"
TOO_NOISY = "the positions scatter too widely, for this many vehicles, to tell lanes apart"

VEHICLES_PER_FURTHER_LANE = 2
"""One vehicle alone would make a perfect lane wherever it drove."""
STRETCH_M = 50.0
"""A vehicle is observed once in a stretch this long, where it is most nearly parallel to the road."""
MAX_OBSERVATIONS = 2_000
"""More cost time and do not change the estimate."""


def enough_vehicles(trace: np.ndarray, centres: np.ndarray, settings: LaneSettings) -> bool:
    """Whether there are enough vehicles for the number of lanes side by side."""
    abreast = np.isfinite(centres).sum(axis=1).max()
    return len(np.unique(trace)) >= settings.min_vehicles + VEHICLES_PER_FURTHER_LANE * (abreast - 1)


def lane_spread_m(passes: Passes, centres: np.ndarray, settings: LaneSettings) -> float:
    """The standard deviation about the lanes' centres, from a Gaussian mixture of the offsets.

    Where one Gaussian explains the offsets as well as a component per lane, by BIC, it is that one's.
    The centres were fitted to these same offsets, so each counts as a parameter in every stretch.
    """
    starts = starts_run(passes.pass_id, passes.along_m // STRETCH_M)
    seen = passes[np.lexsort((np.abs(passes.azimuth_deg), np.cumsum(starts)))[starts]]
    seen = seen[np.arange(0, len(seen), 1 + len(seen) // MAX_OBSERVATIONS)]
    candidate = nearest_candidate(seen, centres)
    residual_m = seen.offset_m - centres[seen.station, candidate]
    on_road = np.abs(residual_m) < settings.max_lane_width_m
    if on_road.sum() < 2:
        return np.inf
    usual_m = np.nanmean(centres, axis=0)
    offset_m, means_m = (usual_m[candidate] + residual_m)[on_road], usual_m[np.unique(candidate[on_road])]
    one_m = max(float(offset_m.std()), 0.01)
    if len(means_m) == 1:
        return one_m
    from scipy.stats import norm
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        len(means_m),
        covariance_type="tied",
        init_params="random_from_data",
        random_state=0,
        weights_init=np.unique(candidate[on_road], return_counts=True)[1] / len(offset_m),
        means_init=means_m[:, None],
        precisions_init=[[settings.max_spread_m**-2]],
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit(offset_m[:, None])
    one_bic = 2 * np.log(len(offset_m)) - 2 * norm.logpdf(offset_m, offset_m.mean(), one_m).sum()
    local_centres = len(np.unique([candidate[on_road], seen.along_m[on_road] // STRETCH_M], axis=1).T)
    lanes_bic = mixture.bic(offset_m[:, None]) + local_centres * np.log(len(offset_m))
    return float(np.sqrt(mixture.covariances_[0, 0])) if lanes_bic < one_bic else one_m
