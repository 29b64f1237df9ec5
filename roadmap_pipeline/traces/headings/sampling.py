"""An unbiased sample of crowded places, so that a thousand passes cost no more than a few dozen."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.runs import run_bounds, starts_run


def sample_weights(xy: np.ndarray, place: np.ndarray, group: np.ndarray, passes: int) -> np.ndarray:
    """Keep or drop whole groups of consecutive rows, leaving about `passes` groups in each place.

    A group's chance is set by the quietest place that it visits. Kept rows get the number of
    groups that theirs stands for, a power of two; dropped rows get 0.
    """
    place = pd.factorize(place)[0]
    crowd = np.bincount(place[starts_run(place, group)])
    bounds = run_bounds(group)
    quietest = np.minimum.reduceat(crowd[place], bounds[:-1])
    weight = 2.0 ** np.floor(np.log2(np.maximum(quietest / passes, 1)))
    return np.repeat(np.where(position_hash(xy[bounds[:-1]]) * weight < 1, weight, 0.0), np.diff(bounds))
