"""Pseudo-random numbers hashed from a point's position, so that adding other points changes none."""

import numpy as np
import pandas as pd


def position_hash(xy: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each point."""
    centimetres = np.round(xy * 100).astype(np.int64)
    return pd.util.hash_array(centimetres[:, 0] * 1_000_003 + centimetres[:, 1]) / 2.0**64
