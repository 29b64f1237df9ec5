"""Tunnels: where many traces lose their fixes at one place and regain them at another."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.geometry.angles import dot, norm, unit


class TunnelParameters(NamedTuple):
    min_traces: int = 5
    """Fewer can be one receiver's dropouts."""
    step_ratio: float = 3.0
    """A step through a tunnel is this many times those before and after it. One on a motorway is not."""
    portal_m: float = 60.0
    """Steps through one tunnel start and end within this distance, or one usual step, of another's."""
    heading_cosine: float = 0.5
    min_speed_mps: float = 5.0
    """Traffic enters and leaves within 60 degrees of the straight line, and keeps moving. A logger that is
    switched off at one site and on at another does neither."""
    max_steps: int = 20_000
    """Only the first so many long steps are searched, which bounds the number of pairs among them."""


TUNNELS = TunnelParameters()
PORTAL_COLUMNS = ["from_x", "from_y", "to_x", "to_y"]


def find_tunnels(steps: pd.DataFrame, usual_step_m: float) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each tunnel and direction with its portals and `traces`, and the index of the steps through.

    `steps` are too long to follow a road. Each has the `PORTAL_COLUMNS`, `trace`, `duration_s`, and the
    complex unit directions `entering` and `leaving`.
    """
    start, end = np.split(steps[PORTAL_COLUMNS].to_numpy(), 2, axis=1)
    chord = unit(end - start) @ (1, 1j)
    cosine = np.minimum(*((steps[name] / chord).to_numpy().real for name in ("entering", "leaving")))
    is_slow = norm(end - start) < TUNNELS.min_speed_mps * steps["duration_s"]
    steps = steps[(cosine > TUNNELS.heading_cosine) & ~is_slow][: TUNNELS.max_steps]
    ends = steps[PORTAL_COLUMNS].to_numpy()
    pairs = KDTree(ends).query_pairs(max(TUNNELS.portal_m, usual_step_m), p=np.inf, output_type="ndarray")
    tunnel = components(len(ends), pairs)
    steps = steps.assign(tunnel=tunnel, traces=steps["trace"].groupby(tunnel).transform("nunique"))
    steps = steps[steps["traces"] >= TUNNELS.min_traces]
    rows = [
        (*_portals(own[PORTAL_COLUMNS].to_numpy()), own["traces"].iloc[0])
        for _, own in steps.groupby("tunnel")
    ]
    return pd.DataFrame(rows, columns=[*PORTAL_COLUMNS, "traces"], dtype=float), steps.index.to_numpy()


def _portals(ends: np.ndarray) -> np.ndarray:
    """The last fixes before a portal lie up to a step short of it, so the nearest quarter place it."""
    start, end = ends[:, :2], ends[:, 2:]
    axis, count = unit((end - start).mean(0)), -(-len(ends) // 4)
    nearest = start[np.argsort(-dot(start, axis))[:count]], end[np.argsort(dot(end, axis))[:count]]
    return np.concatenate([np.median(xy, axis=0) for xy in nearest])
