"""Move the graph onto its fixes: one smoothing spline over the whole network.

Inner beads move sideways and nodes freely, to lie near their fixes with little total turning.
Roads bend as one line through the nodes where they go straight on, so a junction settles where
its roads' lines cross.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.geometry.angles import dot, norm, right_of, unit
from roadmap_pipeline.geometry.nearest import between_ends
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.traffic import Traffic

TURNING_COST = 3.5
"""Per radian. Being linear, it removes zigzags and leaves a corner sharp."""
GENTLE_RAD = 0.02
"""Below this turn at a bead, the cost is quadratic, so that curves come out smooth."""
SHARP_RAD = 0.2
"""Above this the cost levels off, which gathers a bend with few fixes into a corner."""
BUSY_STIFFNESS = 7.0
"""Per square radian, where fixes are plenty: a kink there is noise unless they bear it out."""
BEAD_MOVE_M, NODE_MOVE_M = 65.0, 30.0
"""The likely size of a move, which holds what no fix pulls on."""
FULL_VOTES = 1.8
"""Errors at one place are shared, so a bead learns no more than from this many independent fixes."""
OUTLIER_SIGMAS = 1.6
"""A fix this far from its edge pulls with half its weight."""


def refitted(traffic: Traffic) -> Graph:
    """The graph with its driven edges fitted to their fixes, by one step of reweighted least squares."""
    graph, lines, keep = traffic.graph, traffic.graph.lines, traffic.passes > 0
    if not keep.any():
        return graph
    votes, offset_m = _pull(traffic)
    vertex = np.flatnonzero(keep[lines.line])
    weight = (votes / traffic.spread_m[lines.line] ** 2)[vertex]
    sideways = _rows(graph, vertex[:, None], lines.normals.take(vertex[:, None], 0))
    is_node = np.arange(sideways.shape[1]) < 2 * len(graph.degree)
    damping = sparse.diags_array(np.where(is_node, NODE_MOVE_M, BEAD_MOVE_M) ** -2.0)
    fit, pull = _squared(sideways, weight) + damping, sideways.T @ (weight * offset_m[vertex])

    triples = _triples(graph, keep)
    turn_rad, bending = _turning(graph, triples)
    busy, bend_rad = BUSY_STIFFNESS * sum(votes[triples.T]) / 3 / FULL_VOTES, np.hypot(turn_rad, GENTLE_RAD)
    stiffness = TURNING_COST / bend_rad / (1 + bend_rad / SHARP_RAD) + busy
    move = _solved(fit + _squared(bending, stiffness), pull - bending.T @ (stiffness * turn_rad))
    return _moved(graph, move)


def _squared(rows: sparse.csr_array, weight: np.ndarray) -> sparse.csc_array:
    """The matrix of the weighted sum of the rows' squares."""
    weighted = sparse.csr_array(
        (rows.data * weight.repeat(np.diff(rows.indptr)), rows.indices, rows.indptr), rows.shape
    )
    return rows.T @ weighted


def _solved(system: sparse.sparray, target: np.ndarray) -> np.ndarray:
    """The system is positive definite and nearly a chain, so it needs neither pivots nor supernodes."""
    options = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 1, "options": {"SymmetricMode": True}}
    return splu(system.tocsc(), "MMD_AT_PLUS_A", **options).solve(target)


def _turning(graph: Graph, triples: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """The turn at the middle of each triple, and how the unknowns change it."""
    before, after = np.diff(graph.lines.xy.take(triples.T, 0), axis=0)
    turn_rad = np.arctan2(dot(right_of(before), after), dot(before, after))
    early, late = (right_of(unit(step)) / np.maximum(norm(step), 1)[:, None] for step in (before, after))
    return turn_rad, _rows(graph, triples, np.stack([early, -early - late, late], 1))


def _moved(graph: Graph, move: np.ndarray) -> Graph:
    """Inner beads also follow their nodes along the road, so that a sliding node folds no edge."""
    lines, nodes = graph.lines, len(graph.degree)
    node_move = move[: 2 * nodes].reshape(-1, 2)
    share = (lines.along_m / lines.length_m[lines.line])[:, None]
    start, end = node_move[graph.ends.T].take(lines.line, 1)
    carried = start * (1 - share) + end * share
    sideways_m = move[graph.bead + nodes] - dot(carried, lines.normals)
    xy = lines.xy + carried + lines.normals * sideways_m[:, None]
    xy[graph.tips] = (graph.node_xy + node_move)[graph.tail]
    return Graph(Polylines(xy, lines.bounds), graph.ends)


def _pull(traffic: Traffic) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, the votes of its fixes and their robust mean offset."""
    lines, edge, along_m = traffic.graph.lines, traffic.matched("edge"), traffic.matched("along_m")
    offset_m, sigma_m = traffic.matched("offset_m"), traffic.sigma_m
    vertex, beside = lines.vertex_at(edge, along_m), between_ends(along_m, lines.length_m[edge])
    vote = beside * (traffic.track.place_vote * traffic.weight)[traffic.on_road]
    vote = vote / (1 + (offset_m / (OUTLIER_SIGMAS * sigma_m[edge])) ** 2)
    votes = np.bincount(vertex, vote, len(lines.xy))
    mean_m = np.bincount(vertex, vote * offset_m, len(lines.xy)) / np.maximum(votes, 1e-9)
    return votes / (1 + votes / FULL_VOTES), mean_m


def _triples(graph: Graph, keep: np.ndarray) -> np.ndarray:
    """Three vertices in a row, within the kept edges and straight on through their nodes."""
    line = graph.lines.line
    middle = np.flatnonzero((line[:-2] == line[2:]) & keep[line[1:-1]]) + 1
    onward = graph.straight_on(keep)
    arc = np.flatnonzero(onward > np.arange(len(onward)))
    inward = graph.tips + np.tile([1, -1], len(graph))
    through = np.column_stack([inward[arc], graph.tips[arc], inward[onward[arc]]])
    return np.vstack([middle[:, None] + [-1, 0, 1], through])


def _rows(graph: Graph, vertices: np.ndarray, gradient: np.ndarray) -> sparse.csr_array:
    """Linear measures of the unknowns: two for each node, then one for each inner bead.

    Measure `i` changes by `gradient[i, k]` for each metre that vertex `vertices[i, k]` moves.
    """
    nodes = len(graph.degree)
    entries = _entries(
        contiguous(vertices, np.int64),
        contiguous(gradient),
        graph.bead,
        contiguous(graph.lines.normals),
        nodes,
    )
    return sparse.csr_array(entries, shape=(len(vertices), graph.bead.max() + 1 + nodes))


@kernel
def _entries(
    vertices: np.ndarray, gradient: np.ndarray, beads: np.ndarray, normals: np.ndarray, nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, their columns, and the bounds of the rows."""
    values, columns = np.empty(gradient.size), np.empty(gradient.size, np.int32)
    bounds, size = np.zeros(len(vertices) + 1, np.int32), 0
    for row in range(len(vertices)):
        for slot, vertex in enumerate(vertices[row]):
            bead, east, north = beads[vertex], gradient[row, slot, 0], gradient[row, slot, 1]
            if bead < nodes:
                values[size], values[size + 1] = east, north
                columns[size], columns[size + 1] = 2 * bead, 2 * bead + 1
                size += 2
            else:
                values[size], columns[size] = (
                    east * normals[vertex, 0] + north * normals[vertex, 1],
                    bead + nodes,
                )
                size += 1
        bounds[row + 1] = size
    return values[:size], columns[:size], bounds
