"""The probability that a matched pass was really driven, by logistic regression."""

import numpy as np
import pandas as pd
from scipy.special import expit

from roadmap_pipeline.compute.runs import run_ends
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.matching.network import Network
from roadmap_pipeline.matching.result import MatchResult

WEIGHTS = {
    "constant": 4.05,
    "to_end_of_run": 0.44,
    "detour": -0.67,
    "offset": -1.15,
    "service": -1.77,
    "repeated": -1.05,
}
"""Fitted to half of the Porto trips whose routes are known, by `benchmarks/matching.py --fit`."""
LENGTH_UNIT_M = 10.0
"""Lengths enter as log(1 + length / this), so that those within the noise of a fix count for little."""


def pass_confidence(network: Network, match: MatchResult) -> np.ndarray:
    return expit(pass_features(network, match).to_numpy() @ np.array(list(WEIGHTS.values())))


def pass_features(network: Network, match: MatchResult) -> pd.DataFrame:
    """A column for each of `WEIGHTS`. A pass is judged at its middle, by the step that it lies in there."""
    fixes, passes = match.fixes[match.fixes["edge"] >= 0], match.passes
    fix_m, edge = fixes["odometer_m"].to_numpy(), passes["edge"].to_numpy()
    start_m, driven_m = passes["odometer_m"].to_numpy(), passes["driven_m"].to_numpy()
    middle_m, (first, last) = start_m + driven_m / 2, run_ends(passes["run"].to_numpy())
    after = np.minimum(np.searchsorted(fix_m, middle_m), len(fix_m) - 1)
    before = np.maximum(after - 1, 0)
    place = network.graph.lines.point_at(fixes["edge"].to_numpy(), fixes["along_m"].to_numpy())
    route_m, chord_m = fix_m[after] - fix_m[before], norm(place[after] - place[before])
    offset_m, share = np.abs(fixes["offset_m"].to_numpy()), (middle_m - fix_m[before]) / (route_m + 1)
    lengths_m = {
        "to_end_of_run": np.minimum(middle_m - start_m[first], (start_m + driven_m)[last] - middle_m),
        "detour": route_m - chord_m,
        "offset": offset_m[before] * (1 - share) + offset_m[after] * share,
    }
    features = {name: np.log1p(np.maximum(each, 0) / LENGTH_UNIT_M) for name, each in lengths_m.items()}
    is_repeated = pd.Series(passes["run"] * len(network.graph) + edge).duplicated(keep=False)
    marks = {"service": network.marked("highway", "service")[edge], "repeated": is_repeated}
    return pd.DataFrame({"constant": 1.0} | features | marks, dtype=float)
