"""A road graph as vertices and the straight segments between them: the form in which it is edited."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.geometry.angles import norm

NO_ID = np.iinfo(np.int64).min
"""The source id of a segment or vertex that no map gave. An editor's new objects have small negative ids."""


class Attributes(NamedTuple):
    """What a segment keeps through every edit. An edge ends wherever any of it changes."""

    way: np.ndarray
    """The id of the source map's way, or `NO_ID`."""
    allowed: np.ndarray
    """Two columns: whether it may be driven from its start to its end, and from its end to its start."""
    fixed: np.ndarray
    """Whether it belongs to a base map, which inference may neither move nor remove."""

    @classmethod
    def of(
        cls,
        count: int,
        way: np.ndarray | int = NO_ID,
        allowed: np.ndarray | bool = True,
        fixed: np.ndarray | bool = False,
    ) -> "Attributes":
        """For `count` segments or edges. By default they are new, two-way and free to move."""
        return cls(
            np.full(count, way, np.int64), np.full((count, 2), allowed, bool), np.full(count, fixed, bool)
        )

    def take(self, rows: np.ndarray) -> "Attributes":
        return Attributes(*(column[rows] for column in self))

    def followed_by(self, other: "Attributes") -> "Attributes":
        return Attributes(*(np.concatenate(columns) for columns in zip(self, other, strict=True)))

    def reversed_where(self, backward: np.ndarray) -> "Attributes":
        """The same roads, with the marked ones digitised the other way."""
        return self._replace(allowed=np.where(backward[:, None], self.allowed[:, ::-1], self.allowed))


class Segments(NamedTuple):
    """Segment `s` runs from vertex `ends[s, 0]` to vertex `ends[s, 1]`."""

    xy: np.ndarray
    source_node: np.ndarray
    """For each vertex, the id of the source map's node, or `NO_ID`."""
    ends: np.ndarray
    attributes: Attributes

    @classmethod
    def between(cls, xy: np.ndarray, ends: np.ndarray) -> "Segments":
        """New two-way segments."""
        return cls(xy, np.full(len(xy), NO_ID), ends, Attributes.of(len(ends)))

    @property
    def length_m(self) -> np.ndarray:
        return norm(self.xy[self.ends[:, 1]] - self.xy[self.ends[:, 0]])

    @property
    def middle(self) -> np.ndarray:
        return self.xy[self.ends].mean(1)

    @property
    def is_fixed_vertex(self) -> np.ndarray:
        return np.bincount(self.ends[self.attributes.fixed].ravel(), minlength=len(self.xy)) > 0

    def keep(self, kept: np.ndarray) -> "Segments":
        """Only the marked segments, and all fixed ones."""
        rows = np.flatnonzero(kept | self.attributes.fixed)
        return self._replace(ends=self.ends.take(rows, 0), attributes=self.attributes.take(rows))

    def add_vertices(self, xy: np.ndarray) -> "Segments":
        source_node = np.append(self.source_node, np.full(len(xy), NO_ID))
        return self._replace(xy=np.vstack([self.xy, xy]), source_node=source_node)

    def add(self, ends: np.ndarray, attributes: Attributes | None = None) -> "Segments":
        """With more segments between the vertices that there are."""
        attributes = self.attributes.followed_by(attributes or Attributes.of(len(ends)))
        return self._replace(ends=np.vstack([self.ends, ends]), attributes=attributes)

    def merge_vertices(self, pairs: np.ndarray) -> "Segments":
        """Make one vertex of each group that `pairs` connect, at their mean.

        A group with fixed vertices moves to one of them, and its other fixed vertices stay as they are.
        """
        group, fixed = components(len(self.xy), pairs), np.flatnonzero(self.is_fixed_vertex)
        size = np.bincount(group)
        mean = np.column_stack([np.bincount(group, axis) / size for axis in self.xy.T])
        target = len(self.xy) + np.arange(len(size))
        target[group[fixed]] = fixed
        vertex = target[group]
        vertex[fixed] = fixed
        return self.add_vertices(mean)._replace(ends=vertex.take(self.ends))
