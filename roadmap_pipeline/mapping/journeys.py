"""When, how fast and how steeply each pass drove its edge, interpolated along the matched route."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.matching import Match

NODE_REACH_M = 20.0
"""The speed through a node is measured from this far before it to this far after."""
RUN_GAP_M = 1.0
"""Runs are laid end to end this far apart, so that nothing is interpolated from one into the next."""


def movements(graph: Graph, passes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each drive through a node: the row of the pass that leaves it, and the arcs arriving and leaving."""
    arc = (2 * passes["edge"] + ~passes["forward"]).to_numpy(np.int64)
    from_node = passes["from_m"].to_numpy() == graph.lines.length_m[arc >> 1] * (arc & 1)
    row = np.flatnonzero(~starts_run(passes["run"].to_numpy()) & from_node)
    return row, arc[row - 1], arc[row]


class Odometer(NamedTuple):
    """Distances along the matched routes, all laid end to end."""

    entry_m: np.ndarray
    driven_m: np.ndarray
    """By pass, as is `entry_m`."""
    fix_m: np.ndarray
    """By fix; NaN off the graph."""

    @classmethod
    def of(cls, match: Match) -> "Odometer":
        passes, fix = match.passes, np.flatnonzero(match.fixes["edge"].to_numpy() >= 0)
        sign, from_m, run = (
            np.where(passes["forward"], 1, -1),
            passes["from_m"].to_numpy(),
            passes["run"].to_numpy(),
        )
        driven_m = np.maximum((passes["to_m"].to_numpy() - from_m) * sign, 0)
        entry_m = np.cumsum(driven_m) + run * RUN_GAP_M - driven_m
        own = np.searchsorted(passes["first"].to_numpy() + ~starts_run(run), fix, side="right") - 1
        into_m = np.clip((match.fixes["along_m"].to_numpy()[fix] - from_m[own]) * sign[own], 0, driven_m[own])
        fix_m = np.full(len(match.fixes), np.nan)
        fix_m[fix] = np.maximum.accumulate(entry_m[own] + into_m)
        return cls(entry_m, driven_m, fix_m)


def timed_passes(match: Match, fixes: pd.DataFrame) -> pd.DataFrame:
    """The passes, with their times, speeds, mean `step_m` and `rise_m` in the edge's direction."""
    passes, (entry_m, driven_m, fix_m) = match.passes, Odometer.of(match)
    placed, ends_m = ~np.isnan(fix_m), np.stack([entry_m, entry_m + driven_m])

    def at(column: str, odometer_m: np.ndarray) -> np.ndarray:
        values = fixes[column].to_numpy(np.float64)[placed]
        return np.interp(odometer_m, fix_m[placed], values) if len(values) else odometer_m

    (start_s, end_s), (start_z, end_z) = at("time_s", ends_m), at("altitude_m", ends_m)
    device_mps = at("speed_mps", ends_m).mean(0)
    around_m = entry_m + np.minimum(NODE_REACH_M, [np.roll(driven_m, 1), driven_m]) * [[-1], [1]]
    node_m, node_s = np.diff(around_m, axis=0)[0], np.diff(at("time_s", around_m), axis=0)[0]
    first, last = passes["first"].to_numpy(), passes["last"].to_numpy()
    return passes.assign(
        time_s=start_s,
        end_s=end_s,
        driven_m=driven_m,
        step_m=(fix_m[last] - fix_m[first]) / np.maximum(last - first, 1),
        speed_mps=np.divide(driven_m, end_s - start_s, out=device_mps, where=end_s > start_s),
        entry_speed_mps=node_m / np.where(node_s > 0, node_s, np.nan),
        rise_m=np.where(passes["forward"], end_z - start_z, start_z - end_z),
        entry_altitude_m=start_z,
    )
