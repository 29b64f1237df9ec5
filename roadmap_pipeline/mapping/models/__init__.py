"""Small learned models, shipped as plain numbers. `roadmap_pipeline_tests.training` fits them."""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pandas as pd


class Model(NamedTuple):
    """Log odds from a table of features, by a neural network with one hidden layer.

    Each feature is first clipped to the range that the fit saw, so unusual data is not extrapolated to.
    """

    features: list[str]
    unit: np.ndarray
    """Below its unit a feature counts linearly, and above it logarithmically."""
    low: np.ndarray
    high: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray
    gain_weight: np.ndarray
    """Of the logarithm of an edge's gain, which pruning adds to the log odds."""

    def inputs(self, table: pd.DataFrame) -> np.ndarray:
        """From -1 to 1."""
        values = np.arcsinh(table[self.features].to_numpy(np.float64) / self.unit).clip(self.low, self.high)
        return (2 * values - self.low - self.high) / (self.high - self.low)

    def log_odds(self, table: pd.DataFrame) -> np.ndarray:
        hidden = np.tanh(self.inputs(table) @ self.hidden_weights + self.hidden_bias)
        return hidden @ self.output_weights + self.output_bias


def load_model(name: str) -> Model:
    """The shipped model. The training puts its candidates in place of `_read`."""
    return _read(name)


@cache
def _read(name: str) -> Model:
    numbers = json.loads((files(__name__) / f"{name}.json").read_text())
    return Model(numbers.pop("features"), **{key: np.array(value) for key, value in numbers.items()})
