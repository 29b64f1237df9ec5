"""The road graph while it is being built: lines, and the nodes at their ends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roadmap_pipeline.compute.kernels import contiguous, kernel
from roadmap_pipeline.compute.runs import bounds_of, run_endpoints
from roadmap_pipeline.geometry.angles import dot, unit
from roadmap_pipeline.geometry.noding import meeting_pairs
from roadmap_pipeline.geometry.polylines import Polylines

BEAD_M = 8.0
"""Spacing of the vertices, or beads, by which edges are joined and moved."""
STRAIGHT_ON_COSINE = 0.8
"""A road goes straight on through a node if it turns by less than 37 degrees."""
BEARING_M = 20.0
"""An edge's direction at a node is measured over this length."""


@dataclass(frozen=True)
class Graph:
    """Edge `e` runs from node `ends[e, 0]` to `ends[e, 1]`. Arc `2 e` drives it that way, `2 e + 1` back."""

    lines: Polylines
    ends: np.ndarray

    @classmethod
    def from_lines(cls, lines: Polylines) -> "Graph":
        """Lines meet where their ends are equal."""
        tips = lines.xy[run_endpoints(lines.bounds)]
        return cls(lines, np.unique(tips[:, 0] + 1j * tips[:, 1], return_inverse=True)[1].reshape(-1, 2))

    @classmethod
    def from_links(cls, xy: np.ndarray, links: np.ndarray) -> "Graph":
        """Chain links between beads into edges from junction to junction, dropping repeats."""
        beads, bounds = _chains(*_neighbours(contiguous(links, np.int64), len(xy)))
        tips = beads[run_endpoints(bounds)]
        return cls(
            Polylines(xy.take(beads, 0), bounds), np.unique(tips, return_inverse=True)[1].reshape(-1, 2)
        )

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def tail(self) -> np.ndarray:
        """The node at which each arc starts."""
        return self.ends.ravel()

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.tail)

    @cached_property
    def tips(self) -> np.ndarray:
        """The vertex at which each arc starts."""
        return run_endpoints(self.lines.bounds)

    @cached_property
    def node_xy(self) -> np.ndarray:
        xy = np.zeros((len(self.degree), 2))
        xy[self.tail] = self.lines.xy[self.tips]
        return xy

    @cached_property
    def leaving(self) -> tuple[np.ndarray, np.ndarray]:
        """Offsets by node into the list of arcs that leave it, and that list."""
        return bounds_of(self.degree), np.argsort(self.tail, kind="stable")

    @cached_property
    def departure(self) -> np.ndarray:
        """The unit direction in which each arc leaves its node."""
        return unit(self.along_arcs(BEARING_M) - self.lines.xy[self.tips])

    def along_arcs(self, distance_m: float) -> np.ndarray:
        """The point this far along each arc, or its end."""
        along_m = np.column_stack([np.full(len(self), distance_m), self.lines.length_m - distance_m])
        return self.lines.point_at(np.arange(len(self)).repeat(2), along_m.ravel())

    @cached_property
    def bead(self) -> np.ndarray:
        """A number for each vertex, shared by those at one node. Nodes keep their own numbers."""
        inner = np.ones(len(self.lines.xy), bool)
        inner[self.tips] = False
        bead = np.cumsum(inner) - 1 + len(self.degree)
        bead[self.tips] = self.tail
        return bead

    @cached_property
    def link_edge(self) -> np.ndarray:
        """The edge of each link."""
        return self.lines.line[self.lines.segments]

    def as_links(self) -> tuple[np.ndarray, np.ndarray]:
        """The beads' places, and a pair of beads for each of `lines.segments`."""
        vertex = np.zeros(self.bead.max(initial=-1) + 1, np.int64)
        vertex[self.bead] = np.arange(len(self.bead))
        return self.lines.xy.take(vertex, 0), np.column_stack(
            [self.bead[self.lines.segments], self.bead[self.lines.segments + 1]]
        )

    @cached_property
    def arc_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every ordered pair of arcs that leave one node."""
        return meeting_pairs(self.tail, self.tail)

    @cached_property
    def pair_cosine(self) -> np.ndarray:
        """Between the directions in which each of those pairs leaves."""
        return dot(*self.departure.take(self.arc_pairs, 0))

    def straight_on(self, keep: np.ndarray | None = None) -> np.ndarray:
        """For each arc, the arc that leaves its node the opposite way, or -1; the choice is mutual."""
        arc, other = self.arc_pairs
        cosine = -self.pair_cosine
        kept = True if keep is None else keep[arc >> 1] & keep[other >> 1]
        fits = np.flatnonzero((cosine > STRAIGHT_ON_COSINE) & kept)
        fits = fits[np.argsort(cosine[fits], kind="stable")]
        onward = np.full(2 * len(self), -1)
        onward[arc[fits]] = other[fits]
        return np.where(onward[onward] == np.arange(len(onward)), onward, -1)

    def as_strands(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `as_links`, but at the nodes marked true a road connects only to the one straight on.

        Their beads there are new ones, from a spare for each arc that follows the old beads.
        """
        xy, _ = self.as_links()
        arc, onward, bead = np.arange(2 * len(self)), self.straight_on(), self.bead.copy()
        cut = nodes[self.tail]
        bead[self.tips[cut]] = len(xy) + np.maximum(arc, onward)[cut]
        links = np.column_stack([bead[self.lines.segments], bead[self.lines.segments + 1]])
        return np.vstack([xy, self.node_xy[self.tail]]), links

    def keeping(self, edges: np.ndarray) -> "Graph":
        """Only the edges marked true, joined up where a junction has gone."""
        if edges.all():
            return self
        xy, links = self.as_links()
        return Graph.from_links(xy, links[edges[self.link_edge]])

    def rebeaded(self) -> "Graph":
        """With evenly spaced beads; each edge has an inner one, so that parallel edges stay distinct."""
        return Graph(self.lines.resampled(BEAD_M, min_segments=2), self.ends)


def groups(count: int, pairs: np.ndarray) -> np.ndarray:
    """A dense number for each of `count` items, shared by those that `pairs` connect."""
    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count)))[1]


@kernel
def _neighbours(links: np.ndarray, beads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bead `b` has the distinct neighbours `neighbours[first[b]:][:degree[b]]`, in rising order."""
    first, degree = np.zeros(beads + 1, np.int64), np.zeros(beads, np.int64)
    for link in range(len(links)):
        first[links[link, 0] + 1] += 1
        first[links[link, 1] + 1] += 1
    for bead in range(beads):
        first[bead + 1] += first[bead]
    neighbours = np.empty(2 * len(links), np.int64)
    for link in range(len(links)):
        for side in range(2):
            bead, other = links[link, side], links[link, 1 - side]
            slot, stop = first[bead], first[bead] + degree[bead]
            while slot < stop and neighbours[slot] < other:
                slot += 1
            if other != bead and (slot == stop or neighbours[slot] != other):
                for later in range(stop, slot, -1):
                    neighbours[later] = neighbours[later - 1]
                neighbours[slot] = other
                degree[bead] += 1
    return first, degree, neighbours


@kernel
def _chains(first: np.ndarray, degree: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walk from each junction through beads of degree two, then round the rings that have no junction."""
    walked = np.zeros(len(neighbours), np.int8)
    beads, bounds = np.empty(len(neighbours), np.int64), np.zeros(len(neighbours) // 2 + 1, np.int64)
    size = count = 0
    for rings in range(2):
        for start in range(len(degree)):
            for way in range(first[start], first[start] + degree[start]):
                if walked[way] or (degree[start] == 2 and not rings):
                    continue
                beads[size], slot = start, way
                size += 1
                while not walked[slot]:
                    bead, back = neighbours[slot], first[neighbours[slot]]
                    while neighbours[back] != beads[size - 1]:
                        back += 1
                    walked[slot], walked[back], beads[size] = 1, 1, bead
                    size += 1
                    if degree[bead] == 2:
                        slot = 2 * first[bead] + 1 - back
                count += 1
                bounds[count] = size
    return beads[:size], bounds[: count + 1]
