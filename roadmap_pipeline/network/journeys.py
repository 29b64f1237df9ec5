"""When, how fast and how steeply each pass drove its edge, interpolated along the matched route."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.runs import starts_run
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.matching import Match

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

    def at(column: str, odometer_m: np.ndarray) -> np.ndarray:
        return (
            np.interp(odometer_m, fix_m, fixes[column].to_numpy(np.float64)[fix]) if len(fix) else odometer_m
        )

    def at_ends(column: str) -> tuple[np.ndarray, np.ndarray]:
        return at(column, entry_m), at(column, exit_m)

    (start_s, end_s), (start_z, end_z) = at_ends("time_s"), at_ends("altitude_m")
    speed_mps = np.divide(
        driven_m, end_s - start_s, out=np.mean(at_ends("speed_mps"), 0), where=end_s > start_s
    )
    start_m, stop_m = (
        entry_m - np.minimum(NODE_REACH_M, np.roll(driven_m, 1)),
        entry_m + np.minimum(NODE_REACH_M, driven_m),
    )
    node_s = at("time_s", stop_m) - at("time_s", start_m)
    first, last = (fix_m[np.searchsorted(fix, passes[name])] for name in ("first", "last"))
    return passes.assign(
        step_m=(last - first) / np.maximum(passes["last"] - passes["first"], 1),
        entry_speed_mps=(stop_m - start_m) / np.where(node_s > 0, node_s, np.nan),
        time_s=start_s,
        end_s=end_s,
        driven_m=driven_m,
        speed_mps=speed_mps,
        rise_m=(end_z - start_z) * sign,
        entry_altitude_m=start_z,
    )
