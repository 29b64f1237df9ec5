"""A known map as the matcher uses it: its graph, the kind of road that each edge is, and its restrictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.reading.ways import Restriction, SourceMap
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.matching.restrictions import Ban, bans_of
from roadmap_pipeline.settings import Mode

KMH_PER_MPS, KMH_PER_MPH = 3.6, 1.609344
CLASS_KMH = {
    **{"motorway": 90, "trunk": 70, "primary": 50, "secondary": 45, "tertiary": 40},
    **{"motorway_link": 55, "trunk_link": 45, "primary_link": 35, "secondary_link": 35, "tertiary_link": 30},
    **{"unclassified": 30, "residential": 30, "busway": 30, "service": 18, "living_street": 15, "track": 15},
    **dict.fromkeys(("pedestrian", "footway", "path", "cycleway", "steps"), 10),
}
"""The speed of free flow that each class of OpenStreetMap suggests."""
UNKNOWN_CLASS_KMH = 30
LIMIT_WEIGHT = 0.3
"""How far a speed limit moves that guess. A limit is often the town's default, which few streets allow."""


@dataclass(frozen=True)
class Network:
    """`graph` has the way and node ids that the restrictions name."""

    graph: RoadGraph
    roads: pd.DataFrame
    """A row for each edge, with any of `highway`, `maxspeed`, `access` and `contraflow`: whether only some
    vehicles may drive it backward, or an inferred map saw none do so."""
    restrictions: Sequence[Restriction] = ()
    mode: Mode = "drive"

    @classmethod
    def of(cls, source: SourceMap) -> "Network":
        """The usable ways of a map in metres. Edges run as their ways do, and `roads` has their columns."""
        ways = source.ways
        is_unsure = [tags.get("oneway_sure", "").lower() in ("false", "0") for tags in ways["tags"]]
        contraflow = ways["oneway"] & (ways["direction_exceptions"] | np.array(is_unsure, bool))
        graph = graph_of(ways.assign(oneway=ways["oneway"] & ~contraflow), np.arange(len(ways)), fixed=True)
        maxspeed = pd.Series([tags.get("maxspeed") for tags in ways["tags"]], dtype=str)
        roads = pd.DataFrame(ways.drop(columns="geometry")).assign(maxspeed=maxspeed, contraflow=contraflow)
        roads = roads.take(graph.attributes.way).reset_index(drop=True)
        graph = graph.reverse_edges(_against_ways(graph, Polylines.from_shapely(ways.geometry)))
        graph = replace(graph, attributes=graph.attributes._replace(way=roads["way_id"].to_numpy()))
        return cls(graph, roads, source.restrictions, source.mode)

    @cached_property
    def bans(self) -> list[Ban]:
        return bans_of(self.graph, self.restrictions)

    def marked(self, column: str, value: object = True) -> np.ndarray:
        """The edges that have this value in a column of `roads`. None has it if there is no such column."""
        if column not in self.roads:
            return np.zeros(len(self.graph), bool)
        return self.roads[column].isin([value]).to_numpy()


def _against_ways(graph: RoadGraph, ways: Polylines) -> np.ndarray:
    """The edges that are digitised against their way, whose row they have as their `way`."""

    def segments(lines: Polylines, rows: np.ndarray, way: np.ndarray) -> np.ndarray:
        keys = np.column_stack([way, np.round(np.hstack([lines.xy[rows], lines.xy[rows + 1]]), 2)])
        return pd.util.hash_pandas_object(pd.DataFrame(keys), index=False).to_numpy()

    first = segments(graph.lines, graph.lines.bounds[:-1], graph.attributes.way)
    return ~np.isin(first, segments(ways, ways.segments, ways.line[ways.segments]))


def free_flow_kmh(roads: pd.DataFrame) -> np.ndarray:
    """A guess at each road's speed from its `highway` and `maxspeed`, where it has them."""
    highway, maxspeed = (roads.reindex(columns=[name])[name].astype(str) for name in ("highway", "maxspeed"))
    class_kmh = highway.map(CLASS_KMH).to_numpy(float, na_value=UNKNOWN_CLASS_KMH)
    limit_kmh = maxspeed.map({text: _limit_kmh(text) for text in maxspeed.dropna().unique()}).to_numpy(float)
    return np.where(limit_kmh > 0, class_kmh ** (1 - LIMIT_WEIGHT) * limit_kmh**LIMIT_WEIGHT, class_kmh)


def _limit_kmh(maxspeed: str) -> float:
    """Of a value such as `50` or `30 mph`; 0 for any other, such as `none` or `DE:urban`."""
    number = maxspeed.removesuffix("mph").strip().removesuffix(".0")
    return int(number) * (KMH_PER_MPH if maxspeed.endswith("mph") else 1) if number.isdecimal() else 0
