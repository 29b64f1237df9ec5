"""When, how fast and how steeply each pass drove its edge, interpolated along the matched route."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.runs import starts_run
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.matching import Match

RUN_GAP_M = 1.0
"""Runs are laid end to end this far apart, so that nothing is interpolated from one into the next."""


def movements(graph: Graph, passes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each drive through a node: the row of the pass that leaves it, and the arcs arriving and leaving."""
    arc = (2 * passes["edge"] + ~passes["forward"]).to_numpy(np.int64)
    from_node = passes["from_m"].to_numpy() == graph.lines.length_m[arc >> 1] * (arc & 1)
    row = np.flatnonzero(~starts_run(passes["run"].to_numpy()) & from_node)
    return row, arc[row - 1], arc[row]


def timed_passes(match: Match, fixes: pd.DataFrame) -> pd.DataFrame:
    """The passes, with `time_s` and `end_s`, `driven_m`, `speed_mps`, and `rise_m` in the edge's direction."""
    passes = match.passes
    sign, from_m = np.where(passes["forward"], 1.0, -1.0), passes["from_m"].to_numpy()
    driven_m = np.maximum((passes["to_m"].to_numpy() - from_m) * sign, 0)
    run = passes["run"].to_numpy()
    exit_m = np.cumsum(driven_m) + run * RUN_GAP_M
    entry_m = exit_m - driven_m
    fix = np.flatnonzero(match.fixes["edge"].to_numpy() >= 0)
    own = np.searchsorted(passes["first"].to_numpy() + ~starts_run(run), fix, side="right") - 1
    into_m = np.clip((match.fixes["along_m"].to_numpy()[fix] - from_m[own]) * sign[own], 0, driven_m[own])
    fix_m = np.maximum.accumulate(entry_m[own] + into_m)

    def at_ends(column: str) -> tuple[np.ndarray, np.ndarray]:
        values = fixes[column].to_numpy(np.float64)[fix]
        if not len(fix):
            return values, values
        return np.interp(entry_m, fix_m, values), np.interp(exit_m, fix_m, values)

    (start_s, end_s), (start_z, end_z) = at_ends("time_s"), at_ends("altitude_m")
    speed_mps = np.divide(driven_m, end_s - start_s, out=np.mean(at_ends("speed_mps"), 0), where=end_s > start_s)
    return passes.assign(
        time_s=start_s, end_s=end_s, driven_m=driven_m, speed_mps=speed_mps,
        rise_m=(end_z - start_z) * sign, entry_altitude_m=start_z,
    )
