"""Any map as the lines between its junctions, so that two maps compare however each was digitised."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.geometry.noding import end_nodes, place_keys
from roadmap_pipeline.geometry.polylines import Polylines


class Segments(NamedTuple):
    """Straight pieces of road, and whether each is driven from start to end, and from end to start."""

    start: np.ndarray
    end: np.ndarray
    forward: np.ndarray
    backward: np.ndarray

    @classmethod
    def of(cls, lines: Polylines, forward: np.ndarray, backward: np.ndarray) -> "Segments":
        first = lines.segments
        line = lines.line[first]
        return cls(lines.xy[first], lines.xy[first + 1], forward[line], backward[line])

    def take(self, rows: np.ndarray) -> "Segments":
        return Segments(*(column[rows] for column in self))

    @property
    def middle(self) -> np.ndarray:
        return (self.start + self.end) / 2

    @property
    def lines(self) -> Polylines:
        xy = np.stack([self.start, self.end], axis=1).reshape(-1, 2)
        return Polylines(xy, np.arange(0, len(xy) + 1, 2))


@dataclass(frozen=True)
class Roads:
    """Lines that end at junctions, at dead ends and where the directions allowed change."""

    lines: Polylines
    forward: np.ndarray
    backward: np.ndarray

    @classmethod
    def from_frame(cls, frame: gpd.GeoDataFrame) -> "Roads":
        """From LineStrings with `oneway`, or with the passes `forward` and `backward`."""
        if has_passes(frame):
            forward, backward = (frame[name].to_numpy() > 0 for name in ("forward", "backward"))
        else:
            forward, backward = np.ones(len(frame), bool), ~frame["oneway"].to_numpy(bool)
        return cls.from_segments(Segments.of(Polylines.from_shapely(frame.geometry), forward, backward))

    @classmethod
    def from_segments(cls, segments: Segments) -> "Roads":
        """Segments connect at ends that agree to the centimetre. Repeated ones count once."""
        places, ends = np.unique(place_keys(np.stack([segments.start, segments.end])), return_inverse=True)
        start, end = ends.reshape(2, -1)
        links = np.hstack(
            [
                [start[segments.forward], end[segments.forward]],
                [end[segments.backward], start[segments.backward]],
            ]
        )
        links = links[:, links[0] != links[1]]
        allowed = links[0] * len(places) + links[1]
        once = np.unique(links.min(0) * len(places) + links.max(0))
        pairs = places[np.column_stack(np.divmod(once, len(places)))]
        straight = shapely.linestrings(np.stack([pairs.real, pairs.imag], axis=-1))
        chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(straight)))
        merged = Polylines.from_shapely(chains)

        place = np.searchsorted(places, place_keys(merged.xy))
        first = merged.segments
        forward = np.isin(place[first] * len(places) + place[first + 1], allowed)
        backward = np.isin(place[first + 1] * len(places) + place[first], allowed)
        bounds = run_bounds(merged.line[first], forward, backward)
        heads, counts = bounds[:-1], np.diff(bounds) + 1
        line, step = expand_runs(counts)
        return cls(
            Polylines(merged.xy[first[heads][line] + step], bounds_of(counts)),
            forward[heads],
            backward[heads],
        )

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def segments(self) -> Segments:
        return Segments.of(self.lines, self.forward, self.backward)

    @property
    def length_m(self) -> float:
        return float(self.lines.length_m.sum())

    @cached_property
    def ends(self) -> np.ndarray:
        """The first and the last node of each line, as two rows."""
        return np.array(end_nodes(self.lines))

    @cached_property
    def node_xy(self) -> np.ndarray:
        xy = np.zeros((self.ends.max(initial=-1) + 1, 2))
        xy[self.ends] = self.lines.xy[np.array([self.lines.bounds[:-1], self.lines.bounds[1:] - 1])]
        return xy

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.ends.ravel())

    @property
    def piece_length_m(self) -> np.ndarray:
        """For each line, the length of all that is connected to it."""
        piece = self.components(self.ends)[self.ends[0]]
        return np.bincount(piece, self.lines.length_m)[piece]

    def take(self, rows: np.ndarray) -> "Roads":
        return Roads(self.lines.take(rows), self.forward[rows], self.backward[rows])

    def components(self, links: np.ndarray, connection: str = "weak") -> np.ndarray:
        """The connected component of each node, given two rows of nodes that lead one to the other."""
        graph = csr_array((np.ones(links.shape[1]), tuple(links)), shape=(len(self.node_xy),) * 2)
        return connected_components(graph, connection=connection)[1]


def has_passes(frame: gpd.GeoDataFrame) -> bool:
    """Whether a map says how often each of its lines was driven each way."""
    return {"forward", "backward"} <= set(frame.select_dtypes(["number", "bool"]).columns)
