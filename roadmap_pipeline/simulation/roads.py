"""A simulated road network: the truth that traffic is driven on and maps are scored against."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from roadmap_pipeline.geometry.noding import split_at_shared_vertices
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import Attributes


class Road(NamedTuple):
    """A line of (x, y) in metres. Roads connect where they share a vertex, and nowhere else."""

    xy: ArrayLike
    oneway: bool = False
    speed_mps: float = 11.0
    kind: str = "street"
    lanes: int = 1
    """In each direction."""
    rise_m: float = 0.0
    """The height of a bridge at its middle."""


@dataclass(frozen=True)
class Town:
    edges: gpd.GeoDataFrame
    """One LineString per road between two nodes, with `reference_id` and the fields of `Road`."""
    depot: shapely.Polygon | None = None
    """A yard. Trips that start or end at a node inside it start or end in one of its bays."""
    slope: tuple[float, float] = (0.0, 0.0)
    """The rise of the ground per metre east and north."""

    @cached_property
    def graph(self) -> RoadGraph:
        """With an edge for each row of `edges`."""
        allowed = np.column_stack([np.ones(len(self.edges), bool), ~self.edges["oneway"]])
        lines = Polylines.from_shapely(self.edges.geometry)
        return RoadGraph.from_lines(lines, Attributes.of(len(lines), allowed=allowed))

    @cached_property
    def arc_lines(self) -> Polylines:
        return self.graph.arc_lines(np.arange(2 * len(self.edges)))

    def by_arc(self, column: str) -> np.ndarray:
        return self.edges[column].to_numpy().repeat(2)


def town_of(
    roads: Sequence[Road | ArrayLike],
    *,
    depot: shapely.Polygon | None = None,
    slope: tuple[float, float] = (0.0, 0.0),
    crs: str | None = None,
) -> Town:
    """A town of hand-made roads. A bare list of points is a two-way street."""
    table = pd.DataFrame([road if isinstance(road, Road) else Road(road) for road in roads])
    whole = Polylines.from_arrays([np.asarray(xy, float) for xy in table.pop("xy")])
    lines, source = split_at_shared_vertices(whole)
    edges = gpd.GeoDataFrame(table.iloc[source].reset_index(drop=True), geometry=lines.to_shapely(), crs=crs)
    edges.insert(0, "reference_id", [f"road-{number}" for number in range(len(edges))])
    return Town(edges, depot, slope)
