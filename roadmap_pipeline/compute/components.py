"""Connected components of anything that comes in pairs."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def components(count: int, pairs: np.ndarray, connection: str = "weak") -> np.ndarray:
    """The connected component of each of `count` items, given the pairs that lead one to the other."""
    matrix = coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(matrix, connection=connection)[1]
