"""Move the graph onto its fixes: one smoothing spline over the whole network.

Inner vertices move sideways and nodes freely, to lie near their fixes with little total turning.
Roads bend as one line through the nodes where they go straight on, so a junction settles where
its roads' lines cross. Fixed edges stay where they are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.geometry.angles import PARALLEL_COSINE, dot, norm, right_of, unit
from roadmap_pipeline.geometry.nearest import between_ends
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.matched_graph import MatchedGraph


class RefitParameters(NamedTuple):
    turning_cost: float = 4.5
    """Per radian. Being linear, it removes zigzags and leaves a corner sharp."""
    gentle_rad: float = 0.02
    """Below this turn at a vertex the cost is quadratic, so that curves come out smooth."""
    sharp_rad: float = 0.2
    """Above this the cost levels off, which gathers a bend with few fixes into a corner."""
    busy_stiffness: float = 7.0
    """Per square radian, where fixes are plenty: a kink there is noise unless they bear it out."""
    vertex_move_m: float = 65.0
    node_move_m: float = 22.0
    """The likely size of a move, which holds in place what no fix pulls on."""
    max_observations: float = 1.8
    """Errors at one place are shared, so a vertex learns no more than from this many independent fixes."""
    round_share: float = 0.7
    """There, this share of the linear cost falls away, so that bends and rings come out round."""
    outlier_sigmas: float = 1.6
    """A fix this far from its edge pulls with half its weight."""


REFIT = RefitParameters()


def refit(matched: MatchedGraph) -> RoadGraph:
    """The graph with its driven edges fitted to their fixes, by one step of reweighted least squares."""
    graph, lines, is_driven = matched.graph, matched.graph.lines, matched.passes > 0
    if not is_driven.any():
        return graph
    observations, offset_m = _mean_offsets(matched)
    row = np.flatnonzero(is_driven[lines.line])
    weight = (observations / matched.spread_m[lines.line] ** 2)[row]
    sideways = _jacobian(graph, row[:, None], lines.normals.take(row[:, None], 0))
    is_node = np.arange(sideways.shape[1]) < 2 * len(graph.degree)
    damping = sparse.diags_array(np.where(is_node, REFIT.node_move_m, REFIT.vertex_move_m) ** -2.0)
    fit, pull = _normal_matrix(sideways, weight) + damping, sideways.T @ (weight * offset_m[row])

    triples = _triples(graph, is_driven)
    turn_rad, bending = _turning(graph, triples)
    busy = sum(observations[triples.T]) / 3 / REFIT.max_observations
    bend_rad = np.hypot(turn_rad, REFIT.gentle_rad)
    stiffness = (
        REFIT.turning_cost / bend_rad / (1 + bend_rad / REFIT.sharp_rad) * (1 - REFIT.round_share * busy)
        + REFIT.busy_stiffness * busy
    )
    move = _solve(fit + _normal_matrix(bending, stiffness), pull - bending.T @ (stiffness * turn_rad))
    return _move(graph, move)


def _mean_offsets(matched: MatchedGraph) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `lines.xy`, how many independent fixes it has, and their robust mean offset."""
    lines, (edge, along_m, offset_m) = (
        matched.graph.lines,
        map(matched.of_fixes, ("edge", "along_m", "offset_m")),
    )
    row, is_abreast = lines.vertex_at(edge, along_m), between_ends(along_m, lines.length_m[edge])
    weight = is_abreast * matched.fixes.position_weight[matched.on_road]
    weight = weight / (1 + (offset_m / (REFIT.outlier_sigmas * matched.sigma_m[edge])) ** 2)
    total = np.bincount(row, weight, len(lines.xy))
    mean_m = np.bincount(row, weight * offset_m, len(lines.xy)) / np.maximum(total, 1e-9)
    return total / (1 + total / REFIT.max_observations), mean_m


def _triples(graph: RoadGraph, among: np.ndarray) -> np.ndarray:
    """Three rows of `lines.xy` in a row, within the marked edges and straight on through their nodes."""
    line = graph.lines.line
    middle = np.flatnonzero((line[:-2] == line[2:]) & among[line[1:-1]]) + 1
    arriving, leaving, cosine = graph.turns
    is_through = (
        (cosine > PARALLEL_COSINE) & among[arriving >> 1] & among[leaving >> 1] & (arriving ^ 1 < leaving)
    )
    second_row = graph.start_row + np.tile([1, -1], len(graph))
    through = np.column_stack([second_row[arriving ^ 1], graph.start_row[leaving], second_row[leaving]])[
        is_through
    ]
    return np.vstack([middle[:, None] + [-1, 0, 1], through])


def _turning(graph: RoadGraph, triples: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """The turn at the middle of each triple, and how the unknowns change it."""
    before, after = np.diff(graph.lines.xy.take(triples.T, 0), axis=0)
    turn_rad = np.arctan2(dot(right_of(before), after), dot(before, after))
    early, late = (right_of(unit(step)) / np.maximum(norm(step), 1)[:, None] for step in (before, after))
    return turn_rad, _jacobian(graph, triples, np.stack([early, -early - late, late], 1))


def _normal_matrix(rows: sparse.csr_array, weight: np.ndarray) -> sparse.csc_array:
    """The matrix of the weighted sum of the rows' squares."""
    values = rows.data * weight.repeat(np.diff(rows.indptr))
    return rows.T @ sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)


def _solve(system: sparse.sparray, target: np.ndarray) -> np.ndarray:
    """The system is positive definite and nearly a chain, so it needs neither pivots nor supernodes."""
    options = {"diag_pivot_thresh": 0, "relax": 1, "panel_size": 1, "options": {"SymmetricMode": True}}
    return splu(system.tocsc(), "MMD_AT_PLUS_A", **options).solve(target)


def _move(graph: RoadGraph, move: np.ndarray) -> RoadGraph:
    """Inner vertices also follow their nodes along the road, so that a sliding node folds no edge."""
    lines, nodes = graph.lines, len(graph.degree)
    node_move = move[: 2 * nodes].reshape(-1, 2)
    share = (lines.along_m / lines.length_m[lines.line])[:, None]
    start, end = node_move[graph.ends.T].take(lines.line, 1)
    carried = start * (1 - share) + end * share
    sideways_m = move[graph.vertex + nodes] - dot(carried, lines.normals)
    xy = lines.xy + carried + lines.normals * sideways_m[:, None]
    xy[graph.start_row] = (graph.node_xy + node_move)[graph.start_node]
    return replace(graph, lines=Polylines(xy, lines.bounds))


def _jacobian(graph: RoadGraph, rows: np.ndarray, gradient: np.ndarray) -> sparse.csr_array:
    """Linear measures of the unknowns: two for each node, then one for each inner vertex.

    Measure `i` changes by `gradient[i, k]` for each metre that row `rows[i, k]` of `lines.xy` moves.
    """
    nodes, is_fixed = len(graph.degree), graph.segments.is_fixed_vertex
    by_row = graph.vertex, contiguous(graph.lines.normals)
    entries = _entries(contiguous(rows, np.int64), contiguous(gradient), *by_row, is_fixed, nodes)
    return sparse.csr_array(entries, shape=(len(rows), len(is_fixed) + nodes))


@kernel
def _entries(
    rows: np.ndarray,
    gradient: np.ndarray,
    vertices: np.ndarray,
    normals: np.ndarray,
    is_fixed: np.ndarray,
    nodes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, their columns, and the bounds of the measures."""
    values, columns = np.empty(gradient.size), np.empty(gradient.size, np.int32)
    bounds, size = np.zeros(len(rows) + 1, np.int32), 0
    for measure in range(len(rows)):
        for slot, row in enumerate(rows[measure]):
            vertex, east, north = vertices[row], gradient[measure, slot, 0], gradient[measure, slot, 1]
            if is_fixed[vertex]:
                continue
            if vertex < nodes:
                values[size], values[size + 1] = east, north
                columns[size], columns[size + 1] = 2 * vertex, 2 * vertex + 1
                size += 2
            else:
                values[size], columns[size] = east * normals[row, 0] + north * normals[row, 1], vertex + nodes
                size += 1
        bounds[measure + 1] = size
    return values[:size], columns[:size], bounds
