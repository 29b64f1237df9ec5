"""Part two carriageways where they were drawn touching."""

from itertools import combinations

import numpy as np

from roadmap_pipeline.geometry.angles import right_of, unit
from roadmap_pipeline.mapping.evidence import PAIRED_CONTRAFLOW_SHARE
from roadmap_pipeline.mapping.graph import Graph

MAX_WAIST_M = 120.0
"""Two carriageways that share a shorter stretch than this do not really meet."""
ALONG_COSINE = 0.7
ARM_M = 40.0
"""Which carriageway lies on which side is read this far from the pinch."""
MIN_APART_M, HALF_MEDIAN_M = 5.0, 5.5


def unpinched(
    graph: Graph, arc_passes: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graph's beads, its links and which of them are `kept`, with each pinch made two nodes.

    Side roads go to the carriageway on their side, and a new link at the end lets them cross.
    """
    xy, links = graph.as_links()
    kept, new_xy, rungs = kept.copy(), [xy], []
    passes = arc_passes.ravel() * (np.bincount(graph.link_edge, kept, len(graph)) > 0).repeat(2)
    arc = np.arange(len(passes))
    outbound = passes[arc ^ 1] < PAIRED_CONTRAFLOW_SHARE * passes
    arm_xy = graph.along_arcs(ARM_M)
    way = unit(arm_xy - graph.node_xy[graph.tail])
    tip_link = graph.tips - (arc >> 1) - (arc & 1)
    for arms, waist in _candidates(graph, passes + passes[arc ^ 1] > 0, outbound):
        flows = _opposite_flows(way, arms[outbound[arms ^ 1]], arms[outbound[arms]])
        if flows is None:
            continue
        centre = graph.node_xy[graph.tail[flows]].mean((0, 1))
        across = right_of(
            unit(arm_xy[flows[0, 1]] + arm_xy[flows[1, 0]] - arm_xy[flows[0, 0]] - arm_xy[flows[1, 1]])
        )
        apart_m = (arm_xy[flows[0]] - arm_xy[flows[1, ::-1]]) @ across
        if apart_m.prod() <= 0 or np.abs(apart_m).min() < MIN_APART_M:
            continue
        across *= np.sign(apart_m[0])
        first = len(xy) + 2 * (len(new_xy) - 1)
        new_xy.append(centre + np.outer([HALF_MEDIAN_M, -HALF_MEDIAN_M], across))
        links[tip_link[arms], arms & 1] = first + (graph.departure[arms] @ across < 0)
        links[tip_link[flows], flows & 1] = first + np.array([[0], [1]])
        if waist >= 0:
            kept[tip_link[2 * waist] : tip_link[2 * waist + 1] + 1] = False
        if len(arms) > flows.size:
            rungs.append([first, first + 1])
    rung_links = np.array(rungs, np.int64).reshape(-1, 2)
    return np.vstack(new_xy), np.vstack([links, rung_links]), np.append(kept, np.ones(len(rungs), bool))


def _candidates(graph: Graph, used: np.ndarray, outbound: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Places with two carriageways in and two out: the arcs that leave each, and its shared edge or -1."""
    bounds, leaving = graph.leaving
    inbound = outbound[np.arange(len(outbound)) ^ 1]
    degree, ins, outs = (
        np.bincount(graph.tail, flag, len(graph.degree)) for flag in (used, inbound, outbound)
    )

    def arms_at(node: int) -> np.ndarray:
        arms = leaving[bounds[node] : bounds[node + 1]]
        return arms[used[arms]]

    found = [(arms_at(node), -1) for node in np.flatnonzero((ins >= 2) & (outs >= 2)).tolist()]
    fork = (degree == 3) & (ins == 1) & (outs == 1)
    two_way = (used & ~outbound & ~inbound)[::2]
    for edge in np.flatnonzero(
        two_way & fork[graph.ends].all(1) & (graph.lines.length_m < MAX_WAIST_M)
    ).tolist():
        arms = np.concatenate([arms_at(node) for node in graph.ends[edge]])
        found.append((arms[arms >> 1 != edge], edge))
    return found


def _opposite_flows(way: np.ndarray, ins: np.ndarray, outs: np.ndarray) -> np.ndarray | None:
    """Two rows of (arm in, arm out) that run through against each other, if just one pair does."""
    flows = [(i, o) for i in ins for o in outs if -way[i] @ way[o] > ALONG_COSINE]
    pairs = [
        (one, other)
        for one, other in combinations(flows, 2)
        if min(way[one[0]] @ way[other[1]], way[one[1]] @ way[other[0]]) > 0 and len({*one, *other}) == 4
    ]
    return np.array(pairs[0]) if len(pairs) == 1 else None
