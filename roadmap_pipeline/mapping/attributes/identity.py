"""Ids that follow from where things are, so that they outlast new data elsewhere."""

import numpy as np
import pandas as pd

PLACE_M = 50.0
"""Places are rounded this coarsely, so that a refit by a metre rarely changes an id."""
ID_RANGE = 2**52
"""Ids stay exact as JavaScript numbers and positive in every format."""


def ids_at(*places: np.ndarray) -> np.ndarray:
    """An id for each row of the given points, whichever order the arguments come in.

    Rows that share their rounded places are numbered from west to east.
    """
    cells = [pd.DataFrame(np.floor(xy / PLACE_M).astype(np.int64)) for xy in places]
    key = np.sum([pd.util.hash_pandas_object(cell, index=False).to_numpy() for cell in cells], axis=0)
    rank = pd.Series(np.sum(places, axis=(0, 2))).groupby(key).rank(method="first").to_numpy(np.uint64)
    return (pd.util.hash_array(key + rank) % (ID_RANGE - 1) + 1).astype(np.int64)
