"""Headings. Throughout the product they are degrees clockwise from grid north, in [0, 360)."""

import numpy as np
from numpy.typing import ArrayLike

PARALLEL_COSINE = 0.8
"""Two roads are parallel, and one goes straight on from another, within 37 degrees."""


def heading_of(dx: ArrayLike, dy: ArrayLike) -> np.ndarray:
    """The heading of a step of `dx` east and `dy` north."""
    return (np.degrees(np.arctan2(dx, dy)) + 360.0) % 360.0


def direction_of(heading_deg: ArrayLike) -> np.ndarray:
    """Unit vectors (east, north), in a new last axis."""
    radians = np.radians(heading_deg)
    return np.stack([np.sin(radians), np.cos(radians)], axis=-1)


def turn_deg(from_deg: ArrayLike, to_deg: ArrayLike) -> np.ndarray:
    """The shorter turn from one heading to another, in [-180, 180); positive to the right."""
    return (np.subtract(to_deg, from_deg) + 180.0) % 360.0 - 180.0


def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of vectors in the last axis; numpy is slow to sum along so short a one."""
    return one[..., 0] * other[..., 0] + one[..., 1] * other[..., 1]


def norm(vectors: np.ndarray) -> np.ndarray:
    """Their lengths; `np.hypot` takes several times as long, to guard against an overflow."""
    return np.sqrt(dot(vectors, vectors))


def right_of(direction: np.ndarray) -> np.ndarray:
    """Vectors turned a quarter turn clockwise."""
    return np.stack([direction[..., 1], -direction[..., 0]], axis=-1)


def sag_share(chord: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How far a road may lie from a step, as a share of its length, given unit directions at its ends."""
    return (norm(start - chord) + norm(end - chord)) / 4


def unit(vectors: np.ndarray) -> np.ndarray:
    """`vectors` scaled to length one; a zero vector stays zero."""
    return vectors / np.maximum(norm(vectors), 1e-12)[..., None]
