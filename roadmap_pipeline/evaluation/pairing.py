"""Pairing what was found with what is true, so that neither earns credit twice."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching


def one_to_one(row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Which rows get a column of their own in a largest matching of the given pairs."""
    options = csr_array((np.ones(len(row), bool), (row, column)), shape=shape)
    return maximum_bipartite_matching(options, perm_type="column") >= 0
