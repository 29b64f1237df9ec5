"""What a match says: where each fix is, which edges were driven, and how much of that the fixes show."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.matching.viterbi import AT_NODE, BY_U_TURN, FROM_OFF_ROAD

SEEN_LEEWAY_M = 40.0
"""A step shows its route if no route of that length could lie further than this, half a small block, from
the straight line between its fixes. Any other route is filled in: it is only the likeliest of several."""
RUN_GAP_M = 1.0
"""Runs are laid end to end this far apart, so that nothing is interpolated from one into the next."""


class MatchResult(NamedTuple):
    """Both tables place their rows on one odometer, which runs along all matched routes end to end."""

    fixes: pd.DataFrame
    """A row for each fix: `edge` (-1 off the graph), `forward`, `along_m`, `offset_m` (positive to the right
    of the edge), `odometer_m`, `joined` (a route leads here from the fix before) and `seen` (the two fixes
    show that route)."""
    passes: pd.DataFrame
    """A row for each traversal of an edge, in travel order: `edge`, `forward`, `from_m` and `to_m` (along
    the edge), `driven_m`, `seen_m` (the part that fixes show), `odometer_m` (at its start), `run` (an
    unbroken matched stretch), and `first` and `last` (the fixes around the steps that it lies in)."""

    @property
    def pass_arc(self) -> np.ndarray:
        return 2 * self.passes["edge"].to_numpy(np.int64) + ~self.passes["forward"].to_numpy()

    @property
    def pass_step_m(self) -> np.ndarray:
        """The mean length along the route of the steps that each pass lies in."""
        fix_m = self.fixes["odometer_m"].to_numpy()
        first, last = self.passes["first"].to_numpy(), self.passes["last"].to_numpy()
        return (fix_m[last] - fix_m[first]) / np.maximum(last - first, 1)

    def turns(self, graph: RoadGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each drive through a node: the row of the pass that leaves it, and the arcs in and out."""
        arc = self.pass_arc
        from_node = self.passes["from_m"].to_numpy() == graph.lines.length_m[arc >> 1] * (arc & 1)
        row = np.flatnonzero(~starts_run(self.passes["run"].to_numpy()) & from_node)
        return row, arc[row - 1], arc[row]

    def interpolate(self, values: np.ndarray | pd.Series, odometer_m: np.ndarray) -> np.ndarray:
        """A quantity of the fixes, such as their time, at places along the matched routes."""
        fix_m = self.fixes["odometer_m"].to_numpy()
        placed = ~np.isnan(fix_m)
        if not placed.any():
            return np.full(np.shape(odometer_m), np.nan)
        return np.interp(odometer_m, fix_m[placed], np.asarray(values, np.float64)[placed])


def match_result(graph: RoadGraph, fixes: dict[str, np.ndarray], entered: np.ndarray) -> MatchResult:
    """Complete the columns of the fixes, and make passes of the arcs that `viterbi.decode` found entered."""
    passes = _passes(graph, entered, fixes["along_m"], fixes["joined"])
    sign, run = np.where(passes["forward"], 1, -1), passes["run"]
    driven_m = np.maximum((passes["to_m"] - passes["from_m"]) * sign, 0)
    entry_m = np.cumsum(driven_m) + run * RUN_GAP_M - driven_m

    fix = np.flatnonzero(fixes["edge"] >= 0)
    along_m, own = (
        fixes["along_m"][fix],
        np.searchsorted(passes["first"] + ~starts_run(run), fix, "right") - 1,
    )
    into_m = np.clip((along_m - passes["from_m"][own]) * sign[own], 0, driven_m[own])
    fix_m = np.maximum.accumulate(entry_m[own] + into_m)

    route_m = np.diff(fix_m, prepend=0)
    place = graph.lines.point_at(fixes["edge"][fix], along_m)
    chord_m = norm(np.diff(place, axis=0, prepend=place[:1]))
    is_seen = fixes["joined"][fix] & (route_m**2 - chord_m**2 < (2 * SEEN_LEEWAY_M) ** 2)
    seen_so_far_m = np.append(0, np.cumsum(route_m * is_seen))
    start_m, end_m = np.interp([entry_m, entry_m + driven_m], np.append(-1, fix_m), seen_so_far_m)

    odometer_m, seen = np.full(len(fixes["edge"]), np.nan), np.zeros(len(fixes["edge"]), bool)
    odometer_m[fix], seen[fix] = fix_m, is_seen
    measures = {"driven_m": driven_m, "seen_m": end_m - start_m, "odometer_m": entry_m}
    return MatchResult(
        pd.DataFrame(fixes | {"odometer_m": odometer_m, "seen": seen}, copy=False),
        pd.DataFrame(passes | measures, copy=False),
    )


def _passes(
    graph: RoadGraph, entered: np.ndarray, along_m: np.ndarray, joined: np.ndarray
) -> dict[str, np.ndarray]:
    fix, arc, how = entered.T
    forward, length_m = arc & 1 == 0, graph.lines.length_m[arc >> 1]
    starts_a_run = how == FROM_OFF_ROAD
    breaks = np.append(np.flatnonzero(~joined), len(joined))
    run_end = breaks[np.searchsorted(breaks, fix, side="right")] - 1
    first = fix - ~starts_a_run
    last = np.where(np.roll(starts_a_run, -1), run_end, np.roll(fix - (how == BY_U_TURN), -1))
    return {
        "edge": arc >> 1,
        "forward": forward,
        "from_m": np.where(how == AT_NODE, length_m * ~forward, along_m[first]),
        "to_m": np.where(np.roll(how, -1) == AT_NODE, length_m * forward, along_m[last]),
        "run": np.cumsum(starts_a_run) - 1,
        "first": first,
        "last": last,
    }


def concatenate(results: list[MatchResult]) -> MatchResult:
    """The matches of consecutive batches of fixes, as one."""
    fixes, passes, rows, runs, odometer_m = [], [], 0, 0, 0.0
    for own_fixes, own in results:
        fixes.append(own_fixes.assign(odometer_m=own_fixes["odometer_m"] + odometer_m))
        starts = {"first": rows, "last": rows, "run": runs, "odometer_m": odometer_m}
        passes.append(own.assign(**{name: own[name] + start for name, start in starts.items()}))
        own_runs = own["run"].nunique()
        rows, runs = rows + len(own_fixes), runs + own_runs
        odometer_m += own["driven_m"].sum() + own_runs * RUN_GAP_M
    return MatchResult(pd.concat(fixes, ignore_index=True), pd.concat(passes, ignore_index=True))
