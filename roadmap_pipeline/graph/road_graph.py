"""The road graph that inference, matching, scores, findings and the simulator share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds, run_endpoints
from roadmap_pipeline.geometry.angles import PARALLEL_COSINE, dot, unit
from roadmap_pipeline.geometry.noding import directed, meeting_pairs, place_numbers
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.chaining import chain_segments
from roadmap_pipeline.graph.segments import NO_ID, Attributes, Segments

BEARING_M = 20.0
"""An edge's direction at a node is measured over this length, which evens out the bend at the junction."""


@dataclass(frozen=True)
class RoadGraph:
    """Edge `e` is line `e`, from node `ends[e, 0]` to node `ends[e, 1]`.

    An arc is an edge in one direction: arc `2 e` drives it that way, and arc `2 e + 1` back. Both exist
    whether or not they are allowed. To edit the graph, edit its `segments` and chain them again.
    """

    lines: Polylines
    ends: np.ndarray
    attributes: Attributes
    source_node: np.ndarray
    """For each row of `lines.xy`, the id of the source map's node, or `NO_ID`."""

    @classmethod
    def from_lines(cls, lines: Polylines, attributes: Attributes | None = None) -> "RoadGraph":
        """An edge for each line, in their order. Lines meet where their ends agree to the centimetre."""
        ends = place_numbers(lines.xy[run_endpoints(lines.bounds)]).reshape(-1, 2)
        return cls(lines, ends, attributes or Attributes.of(len(lines)), np.full(len(lines.xy), NO_ID))

    @classmethod
    def from_ways(
        cls, ways: Polylines, attributes: Attributes | None = None, source_node: np.ndarray | None = None
    ) -> "RoadGraph":
        """Lines that meet at any vertex: where they share a `source_node` or, without those, a place."""
        if source_node is None:
            vertex, source_node = place_numbers(ways.xy), np.full(len(ways.xy), NO_ID)
        else:
            vertex = np.unique(source_node, return_inverse=True)[1]
        return cls.from_segments(_segments(ways, vertex, attributes or Attributes.of(len(ways)), source_node))

    @classmethod
    def from_segments(cls, segments: Segments) -> "RoadGraph":
        """Edges end at junctions, at dead ends, and where an attribute changes."""
        vertex, bounds, attributes = chain_segments(segments)
        ends = np.unique(vertex[run_endpoints(bounds)], return_inverse=True)[1].reshape(-1, 2)
        return cls(
            Polylines(segments.xy.take(vertex, 0), bounds), ends, attributes, segments.source_node[vertex]
        )

    @classmethod
    def empty(cls) -> "RoadGraph":
        return cls.from_lines(Polylines.from_arrays([]))

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def start_node(self) -> np.ndarray:
        """The node at which each arc starts. Arc `a` ends where arc `a ^ 1` starts."""
        return self.ends.ravel()

    @cached_property
    def start_row(self) -> np.ndarray:
        """The row of `lines.xy` at which each arc starts."""
        return run_endpoints(self.lines.bounds)

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.start_node)

    @cached_property
    def is_dead_end(self) -> np.ndarray:
        """For the start and the end of each edge, whether no other edge meets it there."""
        return self.degree[self.ends] == 1

    @cached_property
    def node_xy(self) -> np.ndarray:
        xy = np.zeros((len(self.degree), 2))
        xy[self.start_node] = self.lines.xy[self.start_row]
        return xy

    @cached_property
    def vertex(self) -> np.ndarray:
        """For each row of `lines.xy`, its vertex among the `segments`. A node's vertex is its own number."""
        inner = np.ones(len(self.lines.xy), bool)
        inner[self.start_row] = False
        vertex = np.cumsum(inner) - 1 + len(self.degree)
        vertex[self.start_row] = self.start_node
        return vertex

    @cached_property
    def segments(self) -> Segments:
        """In the order of `lines.segments`."""
        return _segments(self.lines, self.vertex, self.attributes, self.source_node)

    @cached_property
    def segment_edge(self) -> np.ndarray:
        return self.lines.line[self.lines.segments]

    @cached_property
    def component(self) -> np.ndarray:
        """The connected component of each edge, whatever the directions allowed."""
        return components(len(self.degree), self.ends)[self.ends[:, 0]]

    @cached_property
    def departure(self) -> np.ndarray:
        """The unit direction in which each arc leaves its node."""
        along_m = np.column_stack([np.full(len(self), BEARING_M), self.lines.length_m - BEARING_M])
        ahead = self.lines.point_at(np.arange(len(self)).repeat(2), along_m.ravel())
        return unit(ahead - self.lines.xy[self.start_row])

    @cached_property
    def turns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every arc that arrives at a node, in order, with every arc that leaves it, and the turn's cosine.

        The cosine is 1 straight on and -1 straight back.
        """
        arriving, leaving = meeting_pairs(self.ends[:, ::-1].ravel(), self.start_node)
        return arriving, leaving, -dot(self.departure.take(arriving ^ 1, 0), self.departure.take(leaving, 0))

    def straight_on(self, among: np.ndarray | None = None) -> np.ndarray:
        """For each arc, the arc that leaves its node the opposite way, or -1. The choice is mutual."""
        arriving, leaving, cosine = self.turns
        considered = True if among is None else among[arriving >> 1] & among[leaving >> 1]
        turn = np.flatnonzero((cosine > PARALLEL_COSINE) & considered)
        turn = turn[np.argsort(cosine[turn], kind="stable")]
        opposite = np.full(2 * len(self), -1)
        opposite[arriving[turn] ^ 1] = leaving[turn]
        return np.where(opposite[opposite] == np.arange(len(opposite)), opposite, -1)

    def arc_lines(self, arcs: np.ndarray) -> Polylines:
        """The lines of these arcs, each in its direction of travel."""
        return directed(self.lines, arcs >> 1, arcs & 1 == 0)

    def keep_edges(self, kept: np.ndarray) -> "RoadGraph":
        """Only the marked edges and the fixed ones, joined up where a junction has gone."""
        return self if kept.all() else RoadGraph.from_segments(self.segments.keep(kept[self.segment_edge]))

    def disconnect_crossings(self, nodes: np.ndarray) -> Segments:
        """The segments, where at the marked nodes a road connects only to the one straight on.

        Each arc gets a spare vertex after the old ones. Two arcs that go straight on share one of theirs.
        """
        arc, vertex = np.arange(2 * len(self)), self.vertex.copy()
        cut = nodes[self.start_node]
        vertex[self.start_row[cut]] = len(self.segments.xy) + np.maximum(arc, self.straight_on())[cut]
        ends = np.column_stack([vertex[self.lines.segments], vertex[self.lines.segments + 1]])
        return self.segments.add_vertices(self.node_xy[self.start_node])._replace(ends=ends)

    def reverse_edges(self, backward: np.ndarray) -> "RoadGraph":
        """The same graph with the marked edges digitised the other way."""
        line, bounds, row = self.lines.line, self.lines.bounds, np.arange(len(self.lines.xy))
        row = np.where(backward[line], (bounds[:-1] + bounds[1:] - 1)[line] - row, row)
        ends = np.where(backward[:, None], self.ends[:, ::-1], self.ends)
        lines = Polylines(self.lines.xy[row], bounds)
        return RoadGraph(lines, ends, self.attributes.reversed_where(backward), self.source_node[row])

    def keep_rows(self, kept: np.ndarray) -> "RoadGraph":
        """Only the marked rows of `lines.xy`, the nodes, and the vertices that a source map gave."""
        kept = kept | (self.source_node != NO_ID)
        kept[self.start_row] = True
        lines = Polylines(self.lines.xy[kept], run_bounds(self.lines.line[kept]))
        return replace(self, lines=lines, source_node=self.source_node[kept])

    def simplify(self, tolerance_m: float) -> "RoadGraph":
        """Without the vertices that move a line by less than `tolerance_m`. Fixed edges keep their shape."""
        if not len(self):
            return self
        row = np.arange(len(self.lines.xy))
        numbered = shapely.linestrings(np.column_stack([self.lines.xy, row]), indices=self.lines.line)
        simple = shapely.simplify(numbered, np.where(self.attributes.fixed, 1e-6, tolerance_m))
        return self.keep_rows(np.isin(row, shapely.get_coordinates(simple, include_z=True)[:, 2]))

    def resample(self, spacing_m: float) -> "RoadGraph":
        """With vertices about `spacing_m` apart. A fixed edge keeps its own, and gains more between them.

        Each edge that is not fixed has an inner vertex, so that two between the same nodes stay distinct.
        """
        lines, fixed = self.lines, self.attributes.fixed
        is_anchor = fixed[lines.line]
        is_anchor[self.start_row] = True
        anchor = np.flatnonzero(is_anchor)
        edge, from_m = lines.line[anchor], lines.along_m[anchor]
        span_m = np.diff(from_m, append=0) * (np.diff(edge, append=-1) == 0)
        count = np.maximum(np.round(span_m / spacing_m), 1 + ((np.diff(edge, append=-1) == 0) & ~fixed[edge]))
        span, place = expand_runs(count.astype(np.int64))
        xy = lines.point_at(edge[span], from_m[span] + span_m[span] * place / count[span])
        source_node = np.full(len(xy), NO_ID)
        xy[place == 0], source_node[place == 0] = lines.xy[anchor], self.source_node[anchor]
        bounds = bounds_of(np.bincount(edge[span], minlength=len(self)))
        return replace(self, lines=Polylines(xy, bounds), source_node=source_node)


def _segments(
    lines: Polylines, vertex: np.ndarray, attributes: Attributes, source_node: np.ndarray
) -> Segments:
    """The segments of lines, given the number of the vertex in each row of `lines.xy`."""
    row = np.zeros(vertex.max(initial=-1) + 1, np.int64)
    row[vertex] = np.arange(len(vertex))
    ends = np.column_stack([vertex[lines.segments], vertex[lines.segments + 1]])
    return Segments(
        lines.xy.take(row, 0), source_node[row], ends, attributes.take(lines.line[lines.segments])
    )
