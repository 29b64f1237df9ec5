"""Move the graph onto its fixes: one smoothing spline over the whole network.

Inner beads move sideways and nodes freely, to lie near their fixes with little total turning.
Roads bend as one line through the nodes where they go straight on, so a junction settles where
its roads' lines cross.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from roadmap_pipeline.geometry.angles import right_of, unit
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.traffic import Traffic

TURNING_COST = 5.0
"""Per radian. Being linear, it removes zigzags and leaves a corner sharp."""
GENTLE_RAD = 0.02
"""Below this turn at a bead, the cost is quadratic, so that curves come out smooth."""
MOVE_SIGMA_M = 40.0
NODE_MOVE_SIGMA_M = 30.0
FULL_VOTES = 1.5
OUTLIER_SIGMAS = 1.6
DENSE_STIFFNESS = 10.0
SHARP_RAD = 0.2


def refitted(traffic: Traffic, keep: np.ndarray, solves: int = 1) -> Graph:
    """The graph with the edges marked in `keep` fitted to their fixes."""
    graph, lines = traffic.graph, traffic.graph.lines
    if not keep.any():
        return graph
    normal = lines.normals
    weight, offset_m = _pull(traffic)
    vertex = np.flatnonzero(keep[lines.line])
    data = _rows(graph, normal, vertex[:, None], normal[vertex, None])
    triples = _triples(graph, keep)
    before, after = (lines.xy[triples[:, k + 1]] - lines.xy[triples[:, k]] for k in (0, 1))
    before_m, after_m = (np.maximum(np.hypot(*step.T), 1)[:, None] for step in (before, after))
    turn_rad = np.arctan2(before[:, 1] * after[:, 0] - before[:, 0] * after[:, 1], (before * after).sum(1))
    early, late = right_of(unit(before)) / before_m, right_of(unit(after)) / after_m
    bending = _rows(graph, normal, triples, np.stack([early, -early - late, late], 1))

    nodes = len(graph.degree)
    damping = np.full(data.shape[1], MOVE_SIGMA_M**-2.0)
    damping[: 2 * nodes] = NODE_MOVE_SIGMA_M**-2.0
    fit = data.T @ sparse.diags_array(weight[vertex]) @ data + sparse.diags_array(damping)
    dense = DENSE_STIFFNESS * (weight * traffic.spread_m[lines.line] ** 2 / FULL_VOTES)[triples].mean(1)
    move = np.zeros(data.shape[1])
    for _ in range(solves):
        bend_rad = np.hypot(turn_rad + bending @ move, GENTLE_RAD)
        stiffness = TURNING_COST / bend_rad / (1 + bend_rad / SHARP_RAD) + dense
        system = (fit + bending.T @ sparse.diags_array(stiffness) @ bending).tocsc()
        target = data.T @ (weight * offset_m)[vertex] - bending.T @ (stiffness * turn_rad)
        move = splu(
            system,
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": True},
        ).solve(target)

    # Inner beads follow their nodes along the road, so that a sliding node folds no edge.
    node_move = move[: 2 * nodes].reshape(-1, 2)[graph.ends[lines.line]]
    share = (lines.along_m / lines.length_m[lines.line])[:, None]
    carried = node_move[:, 0] * (1 - share) + node_move[:, 1] * share
    sideways_m = move[graph.bead + nodes] - (carried * normal).sum(1)
    xy = lines.xy + carried + normal * sideways_m[:, None]
    xy[graph.tips] = (graph.node_xy + move[: 2 * nodes].reshape(-1, 2))[graph.tail]
    return Graph(Polylines(xy, lines.bounds), graph.ends)


def _pull(traffic: Traffic) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, the weight of its fixes and their robust mean offset."""
    lines, edge, along_m = traffic.graph.lines, traffic.matched("edge"), traffic.matched("along_m")
    offset_m, sigma_m = traffic.matched("offset_m"), traffic.sigma_m
    segment, share = lines.segment_at(edge, along_m)
    vertex, beside = segment + (share > 0.5), (along_m > 0) & (along_m < lines.length_m[edge] - 0.01)
    vote = beside * (traffic.track.say * traffic.weight)[traffic.on_road]
    vote = vote / (1 + (offset_m / (OUTLIER_SIGMAS * sigma_m[edge])) ** 2)
    votes = np.bincount(vertex, vote, len(lines.xy))
    mean_m = np.bincount(vertex, vote * offset_m, len(lines.xy)) / np.maximum(votes, 1e-9)
    return votes / (1 + votes / FULL_VOTES) / traffic.spread_m[lines.line] ** 2, mean_m


def _triples(graph: Graph, keep: np.ndarray) -> np.ndarray:
    """Three vertices in a row, within the kept edges and straight on through their nodes."""
    line = graph.lines.line
    middle = np.flatnonzero((line[:-2] == line[2:]) & keep[line[1:-1]]) + 1
    onward = graph.straight_on(keep)
    arc = np.flatnonzero(onward > np.arange(len(onward)))
    inward = graph.tips + np.tile([1, -1], len(graph))
    through = np.column_stack([inward[arc], graph.tips[arc], inward[onward[arc]]])
    return np.vstack([middle[:, None] + [-1, 0, 1], through])


def _rows(graph: Graph, normal: np.ndarray, vertices: np.ndarray, gradient: np.ndarray) -> sparse.csr_array:
    """Linear measures of the unknowns: two for each node, then one for each inner bead.

    Measure `i` changes by `gradient[i, k]` for each metre that vertex `vertices[i, k]` moves.
    """
    nodes, row = len(graph.degree), np.indices(vertices.shape)[0]
    bead = graph.bead[vertices]
    node = bead < nodes
    values = [gradient[node][:, 0], gradient[node][:, 1], (gradient * normal[vertices]).sum(2)[~node]]
    columns = [2 * bead[node], 2 * bead[node] + 1, bead[~node] + nodes]
    cells = (np.concatenate([row[node], row[node], row[~node]]), np.concatenate(columns))
    return sparse.csr_array(
        (np.concatenate(values), cells), shape=(len(vertices), graph.bead.max() + 1 + nodes)
    )
