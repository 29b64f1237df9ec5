"""The map of real traces, scored by the yardstick. It guards against a fall that chance does not explain."""

import numpy as np
import pytest

from roadmap_pipeline import infer
from roadmap_pipeline_tests.benchmarks.yardstick import CRS_BY_SET, scores_of, traces_of

LEAST = {
    "chicago": (0.90, 0.81, 0.66),
    "athens_small": (0.78, 0.63, 0.37),
    "porto": (0.905, 0.70, 0.56),
}
"""GEO F at 15 m, TOPO F and ROUTES: the means in docs/benchmarks.md, less about four deviations."""


@pytest.mark.parametrize("name", LEAST)
def test_the_scores_hold(name, shared, tmp_path):
    scores = scores_of(infer(traces_of(name), crs=CRS_BY_SET[name]).edges, shared / "data" / name, tmp_path)
    found = [scores[key] for key in ("geo_f15", "topo_f", "routes")]
    assert np.greater_equal(found, LEAST[name]).all(), found
    assert scores["length_ok"]
