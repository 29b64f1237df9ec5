"""Fixes as the matcher sees them, and how much each one counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.polylines import tangents

INDEPENDENT_M = 100.0
"""Errors of fixes closer together than this are correlated, and such fixes share one vote."""


@dataclass(frozen=True)
class Track:
    """Fixes sorted by piece and time, with their unit directions."""

    xy: np.ndarray
    piece: np.ndarray
    direction: np.ndarray
    clarity: np.ndarray | float = 1.0
    """Below 1 where a trace wobbles, so that it says less about which road it is on."""

    @classmethod
    def along_steps(cls, xy: np.ndarray, piece: np.ndarray) -> "Track":
        """With each fix heading from the fix before it to the fix after."""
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
    def draws(self) -> np.ndarray:
        return position_hash(self.xy)

    @cached_property
    def odometer_m(self) -> np.ndarray:
        return np.cumsum(self.step_m)

    @cached_property
    def span_m(self) -> np.ndarray:
        """The length of road that each fix stands for."""
        return np.maximum(self.step_m, np.roll(self.step_m, -1))

    @cached_property
    def vote(self) -> np.ndarray:
        """Each fix's share of an independent observation."""
        return np.clip(self.span_m, 1, INDEPENDENT_M) / INDEPENDENT_M

    @cached_property
    def place_vote(self) -> np.ndarray:
        """Its vote on where the road lies. Fixes at one identical place, rounded or stale, share one."""
        place = pd.factorize(self.xy @ [1, 1j])[0]
        return self.vote / np.bincount(place)[place]
