"""Chains of edges that traffic follows straight on: where the search for each carriageway starts."""

from collections.abc import Iterator
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.cluster.hierarchy import DisjointSet

from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.polylines import Polylines

MAX_TURN_DEG = 45.0
"""A sharper movement leaves the road."""
END_M = 12.0
"""An edge's direction at a node is taken over this length, past the kink that a node often has."""


class Chain(NamedTuple):
    xy: np.ndarray
    """A rough line in the direction of travel."""
    ways: np.ndarray
    """Its rows in the table of ways; none for a user's line."""


def ways_of(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One row per edge and direction driven: edge_id, forward, passes, geometry."""
    both = {
        "edge_id": np.tile(edges["edge_id"], 2),
        "forward": np.repeat([True, False], len(edges)),
        "passes": np.append(edges["passes_forward"], edges["passes_backward"]),
    }
    lines = edges.geometry.to_numpy()
    ways = gpd.GeoDataFrame(both, geometry=np.append(lines, shapely.reverse(lines)), crs=edges.crs)
    return ways[ways["passes"] > 0].reset_index(drop=True)


def way_of(ways: pd.DataFrame, edge_id: pd.Series, forward: pd.Series) -> np.ndarray:
    """The rows of `ways` for edges and directions; -1 where there is none."""
    keys = pd.Index(ways["edge_id"].to_numpy() * 2 + ways["forward"].to_numpy())
    return keys.get_indexer(
        edge_id.to_numpy(np.int64, na_value=-1) * 2 + forward.to_numpy(bool, na_value=False)
    )


def chains_of_map(ways: gpd.GeoDataFrame, turns: pd.DataFrame, min_passes: int) -> Iterator[Chain]:
    """The chains with at least `min_passes` on some edge, those with the most distance driven first."""
    lines, passes = Polylines.from_shapely(ways.geometry.to_numpy()), ways["passes"].to_numpy()
    following = _links(lines, ways, turns)
    chains = []
    for first in np.setdiff1d(np.arange(len(ways)), list(following.values())).tolist():
        chain = [first]
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        if passes[chain].max() >= min_passes:
            chains.append(np.array(chain))
    for members in sorted(chains, key=lambda members: -passes[members] @ lines.length_m[members]):
        yield Chain(lines.take(members).xy, members)


def chains_of_lines(lines: gpd.GeoSeries) -> Iterator[Chain]:
    """A user's lines, joined where they meet end to end, in both directions and longest first."""
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines.to_numpy())))
    for line in sorted(merged, key=lambda line: -line.length):
        for step in (1, -1):
            yield Chain(shapely.get_coordinates(line)[::step], np.empty(0, np.int64))


def _links(lines: Polylines, ways: pd.DataFrame, turns: pd.DataFrame) -> dict[int, int]:
    """Each way's successor. Busy, straight movements are linked first, and a ring stays open at one node."""
    source = way_of(ways, turns["from_edge"], turns["from_forward"])
    target = way_of(ways, turns["to_edge"], turns["to_forward"])
    end_m = lines.length_m[source]
    arrives = lines.point_at(source, end_m) - lines.point_at(source, end_m - END_M)
    leaves = lines.point_at(target, np.full(len(target), END_M)) - lines.xy[lines.bounds[target]]
    straightness = 1 - np.abs(turn_deg(heading_of(*arrives.T), heading_of(*leaves.T))) / MAX_TURN_DEG
    merit = np.where((source >= 0) & (target >= 0), straightness * np.sqrt(turns["passes"].to_numpy()), 0)
    order = np.argsort(-merit, kind="stable")[: np.count_nonzero(merit > 0)]

    following: dict[int, int] = {}
    followed, joined = set(), DisjointSet(range(len(ways)))
    for way, successor in zip(source[order].tolist(), target[order].tolist(), strict=True):
        if way not in following and successor not in followed and joined.merge(way, successor):
            following[way] = successor
            followed.add(successor)
    return following
