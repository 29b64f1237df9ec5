"""Fixes as the matcher sees them, and how much each one counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.polylines import tangents

INDEPENDENT_M = 100.0
"""The errors of fixes closer together than this are correlated, so such fixes share one observation."""


@dataclass(frozen=True)
class Observations:
    """Fixes sorted by piece and time, with the unit direction in which each is heading."""

    xy: np.ndarray
    piece: np.ndarray
    direction: np.ndarray
    quality: np.ndarray | float = 1.0
    """Below 1 where a trace wobbles, so that it says less about which road it is on."""

    @classmethod
    def from_table(cls, fixes: pd.DataFrame) -> "Observations":
        """From `x`, `y` and `piece`, with each fix heading from the fix before it to the fix after."""
        xy, piece = np.column_stack([fixes["x"], fixes["y"]]), fixes["piece"].to_numpy()
        return cls(xy, piece, tangents(xy, piece))

    @cached_property
    def bounds(self) -> np.ndarray:
        """Of the pieces."""
        return run_bounds(self.piece)

    @cached_property
    def step_m(self) -> np.ndarray:
        """The length of the step to each fix; 0 for a piece's first."""
        return norm(np.diff(self.xy, axis=0, prepend=self.xy[:1])) * ~starts_run(self.piece)

    @cached_property
    def odometer_m(self) -> np.ndarray:
        return np.cumsum(self.step_m)

    @cached_property
    def span_m(self) -> np.ndarray:
        """The length of road that each fix stands for."""
        return np.maximum(self.step_m, np.roll(self.step_m, -1))

    @cached_property
    def independence(self) -> np.ndarray:
        """Each fix's share of an independent observation."""
        return np.clip(self.span_m, 1, INDEPENDENT_M) / INDEPENDENT_M
