"""Drive the inferred map's roads on another map.

The nearest line is often a footpath or the other carriageway. So each road is matched as a whole, by
Viterbi: at every step it is on a line, legally or against a one-way, or on none. Costs are in units of one
step on no line.
"""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.compute.viterbi import Transitions, decode, transitions_of
from roadmap_pipeline.evaluation.distances import U_TURN_COSINE
from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.geometry.angles import unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.noding import end_nodes, meeting_pairs, turn_cosine
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph

STEP_M = 10.0
FAR_M = 45.0
"""Lines farther apart than this are different roads, however badly either is drawn."""
CANDIDATES = 8
CONTEXT_M, CONTEXT_ARCS = 120.0, 4
"""Each arc is matched with this much of the road before and after it, which tells what line it is on."""
LEGAL_COSTS, WRONG_WAY_COSTS = (0.0, 1.05), (0.75, 1.2)
"""On a line and far from it; at the tolerance, half way between.

A distant line costs more than none, so only its connections can favour it."""
CHORD_M = 20.0
"""An arc's direction is taken from this far back to this far ahead, so that its wiggles do not count."""
ACROSS_COST = 1.0
"""Of a line at right angles."""
PAST_END_M = 10.0
"""A line that ended this far back costs as much as none."""
RIGHT_ANGLE_COST, LEAVE_COST = 2.0, 2.5
"""Four turns, over to a parallel road and back, cost more than leaving the map and returning."""
BATCH_ARCS = 2000


def conflate(
    arcs: Polylines, passes: np.ndarray, roads: RoadGraph, tolerance_m: float, shift: np.ndarray
) -> pd.DataFrame:
    """A row per step along `arcs`, which are moved by `shift` first.

    The columns are arc, along_m, length_m, and of the match: road (-1 for none), forward, wrong_way,
    road_m (along it) and offset_m (of the arc, to the right of its travel).
    """
    samples, index = Samples.of(arcs, STEP_M), LineIndex(roads.lines, FAR_M)
    behind, ahead = (arcs.point_at(samples.line, samples.along_m + step_m) for step_m in (-CHORD_M, CHORD_M))
    samples = samples._replace(xy=samples.xy + shift, direction=unit(ahead - behind))
    is_illegal = ~roads.attributes.allowed.ravel()
    transitions, visits = _transitions(roads), _with_context(arcs, passes, samples)
    bounds = run_bounds(visits["arc"].to_numpy())
    tables = []
    for low in range(0, max(1, len(arcs)), BATCH_ARCS):
        cuts = bounds[low : low + BATCH_ARCS + 1]
        batch = visits.iloc[cuts[0] : cuts[-1]]
        needed, row = np.unique(batch["sample"], return_inverse=True)
        steps = samples.take(needed)
        state, cost, road_m, offset_m = _candidates(steps, index, roads, is_illegal, tolerance_m)
        own = batch["is_own"].to_numpy()
        chosen = row[own], decode(state[row], cost[row], cuts - cuts[0], transitions).column[own]
        tables.append(
            pd.DataFrame({"state": state[chosen], "road_m": road_m[chosen], "offset_m": offset_m[chosen]})
        )
    fits = pd.concat(tables, ignore_index=True)
    chosen_state = fits.pop("state").to_numpy()
    return fits.assign(
        arc=samples.line,
        along_m=samples.along_m,
        length_m=samples.length_m,
        road=np.where(chosen_state < len(is_illegal), chosen_state // 2, -1),
        forward=chosen_state % 2 == 0,
        wrong_way=np.append(is_illegal, False)[chosen_state],
    )


def _candidates(
    steps: Samples, index: LineIndex, roads: RoadGraph, is_illegal: np.ndarray, tolerance_m: float
) -> tuple[np.ndarray, ...]:
    """Each step's states, with their costs, distances along their roads and offsets.

    State `2 r` is road `r` as digitised, `2 r + 1` the other way, and the last is no road.
    """
    near = index.nearest(steps.xy, CANDIDATES)
    cosine = near.cosine(steps.direction)
    state = np.where(near.line < 0, -1, 2 * near.line + (cosine < 0))
    place = roads.lines.point_at(np.maximum(near.line, 0).ravel(), near.along_m.ravel().astype(float))
    east, north = (steps.xy[:, None] - place.reshape(-1, CANDIDATES, 2)).transpose(2, 0, 1)
    past_end_m = np.abs(east * near.east + north * near.north)
    away_m2 = east**2 + north**2
    least, most = np.array([LEGAL_COSTS, WRONG_WAY_COSTS]).T[:, is_illegal[state].astype(int)]
    cost = least + (most - least) * away_m2 / (away_m2 + tolerance_m**2)
    cost += ACROSS_COST * (1 - np.abs(cosine)) + np.minimum(past_end_m / PAST_END_M, 1)
    columns = (state, cost, near.along_m, near.offset_m * np.sign(cosine + 1e-9))
    no_road = (len(is_illegal), 1.0, np.nan, np.nan)
    return tuple(
        np.insert(column, CANDIDATES, last, axis=1) for column, last in zip(columns, no_road, strict=True)
    )


def _transitions(roads: RoadGraph) -> Transitions:
    """Staying is free, and a turn costs by its angle. A jump costs as much as leaving and returning."""
    state, no_road = np.arange(2 * len(roads)), 2 * len(roads)
    ways = roads.arc_lines(state)
    before, after = possible_turns(ways)
    before, after = before[before != after], after[before != after]
    right_angles = np.arccos(turn_cosine(ways, before, after).clip(-1, 1)) / (np.pi / 2)
    turn_cost = RIGHT_ANGLE_COST * np.minimum(right_angles, 1)
    outside = np.full(no_road, no_road)
    return transitions_of(
        np.concatenate([before, state, outside, state, [no_road]]),
        np.concatenate([after, outside, state, state, [no_road]]),
        np.concatenate([turn_cost, np.full(2 * no_road, LEAVE_COST), np.zeros(no_road + 1)]),
        no_road + 1,
        default_cost=2 * LEAVE_COST,
    )


def possible_turns(arcs: Polylines) -> tuple[np.ndarray, np.ndarray]:
    start, end = end_nodes(arcs)
    before, after = meeting_pairs(end, start)
    onward = turn_cosine(arcs, before, after) > U_TURN_COSINE
    return before[onward], after[onward]


def _with_context(arcs: Polylines, passes: np.ndarray, samples: Samples) -> pd.DataFrame:
    """For each arc, in travel order: the samples of the road before it, its own, and those after it."""
    before, after = possible_turns(arcs)
    straightness = 1 + turn_cosine(arcs, before, after).clip(-1, 1)
    likelihood = np.sqrt(np.minimum(passes[before], passes[after])) * straightness**2
    turns = pd.DataFrame({"before": before, "after": after}).iloc[np.argsort(-likelihood, kind="stable")]
    own = pd.DataFrame({"arc": np.arange(len(arcs)), "via": np.arange(len(arcs)), "start_m": 0.0})
    legs = [own.assign(is_own=True)]
    for here, there in (("before", "after"), ("after", "before")):
        onward, leg = turns.drop_duplicates(here).set_index(here)[there], own
        for _ in range(CONTEXT_ARCS):
            leg = leg[leg["via"].isin(onward.index)]
            via = onward[leg["via"]].to_numpy()
            step_m = arcs.length_m[leg["via"]] if here == "before" else -arcs.length_m[via]
            leg = leg.assign(via=via, start_m=leg["start_m"] + step_m)
            legs.append(leg.assign(is_own=False))
    places = pd.DataFrame({"via": samples.line, "at_m": samples.along_m}).reset_index(names="sample")
    visits = pd.concat(legs).merge(places)
    visits["at_m"] += visits["start_m"]
    in_reach = visits["at_m"].between(-CONTEXT_M, arcs.length_m[visits["arc"]] + CONTEXT_M)
    return visits[in_reach].sort_values(["arc", "at_m"])
