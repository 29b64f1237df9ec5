"""Chain segments into edges that run from junction to junction.

Half `2 s` of segment `s` leaves its first vertex, and half `2 s + 1` leaves its second.
"""

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.graph.segments import Attributes, Segments


def chain_segments(segments: Segments) -> tuple[np.ndarray, np.ndarray, Attributes]:
    """The vertices of all edges end to end, the bounds of each edge among them, and the edges' attributes.

    Segments between the same two vertices count once, with every direction that any of them allows.
    A fixed segment takes nothing from one that is not fixed.
    """
    way, allowed, fixed = segments.attributes
    way, allowed, fixed = contiguous(way, np.int64), np.array(allowed, bool).ravel(), contiguous(fixed, bool)
    start = contiguous(segments.ends, np.int64).ravel()
    first, degree, halves = _leaving_halves(start, len(segments.xy), allowed, fixed)
    vertices, bounds, half = _walk(start, first, degree, halves, way, allowed, fixed)
    attributes = Attributes(way, allowed.reshape(-1, 2), fixed).take(half >> 1)
    return vertices, bounds, attributes.reversed_where(half & 1 == 1)


@kernel
def _leaving_halves(
    start: np.ndarray, vertices: int, allowed: np.ndarray, fixed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertex `v` is left by `halves[first[v]:][:degree[v]]`, in the order of the vertices they lead to."""
    first, degree = np.zeros(vertices + 1, np.int64), np.zeros(vertices, np.int64)
    for vertex in start:
        first[vertex + 1] += 1
    for vertex in range(vertices):
        first[vertex + 1] += first[vertex]
    halves = np.empty(len(start), np.int64)
    for half, vertex in enumerate(start):
        other, slot, stop = start[half ^ 1], first[vertex], first[vertex] + degree[vertex]
        while slot < stop and start[halves[slot] ^ 1] < other:
            slot += 1
        if slot < stop and start[halves[slot] ^ 1] == other:
            if fixed[half >> 1] == fixed[halves[slot] >> 1]:
                allowed[halves[slot]] |= allowed[half]
            elif fixed[half >> 1]:
                halves[slot] = half
        elif other != vertex:
            for later in range(stop, slot, -1):
                halves[later] = halves[later - 1]
            halves[slot] = half
            degree[vertex] += 1
    return first, degree, halves


@kernel
def _walk(
    start: np.ndarray,
    first: np.ndarray,
    degree: np.ndarray,
    halves: np.ndarray,
    way: np.ndarray,
    allowed: np.ndarray,
    fixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk from each node to the next, then round the rings that have no node. Also gives each first half."""
    is_inner = degree == 2
    for vertex in range(len(degree)):
        if is_inner[vertex]:
            one, other = halves[first[vertex]], halves[first[vertex] + 1]
            is_inner[vertex] = (
                way[one >> 1] == way[other >> 1]
                and fixed[one >> 1] == fixed[other >> 1]
                and allowed[one] == allowed[other ^ 1]
                and allowed[other] == allowed[one ^ 1]
            )
    walked, vertices = np.zeros(len(fixed), np.int8), np.empty(len(start), np.int64)
    bounds, first_half = np.zeros(len(fixed) + 1, np.int64), np.empty(len(fixed), np.int64)
    size = count = 0
    for rings in range(2):
        for node in range(len(degree)):
            for slot in range(first[node], first[node] + degree[node]):
                half = halves[slot]
                if walked[half >> 1] or (is_inner[node] and not rings):
                    continue
                vertices[size], first_half[count] = node, half
                size += 1
                while not walked[half >> 1]:
                    walked[half >> 1], vertex = 1, start[half ^ 1]
                    vertices[size] = vertex
                    size += 1
                    if is_inner[vertex]:
                        half = halves[first[vertex] + (halves[first[vertex]] == half ^ 1)]
                count += 1
                bounds[count] = size
    return vertices[:size], bounds[: count + 1], first_half[:count]
