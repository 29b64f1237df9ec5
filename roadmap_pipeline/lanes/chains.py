"""Chains of edges that traffic follows straight on: where the search for each carriageway starts."""

from collections.abc import Iterator
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.cluster.hierarchy import DisjointSet

from roadmap_pipeline.geometry.angles import turn_deg
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.samples import Samples

MAX_TURN_DEG, TURN_SAMPLES = 60.0, 12
"""Vehicles that turn more sharply, between this many samples before and after a node, leave the road."""


class Chain(NamedTuple):
    xy: np.ndarray
    """A rough line in the direction of travel."""
    ways: np.ndarray = np.empty(0, np.int64)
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


def chains_of_map(
    ways: gpd.GeoDataFrame, matches: pd.DataFrame, samples: Samples, min_passes: int
) -> Iterator[Chain]:
    """The chains with at least `min_passes` on some edge, those with the most distance driven first."""
    lines, passes = Polylines.from_shapely(ways.geometry.to_numpy()), ways["passes"].to_numpy()
    following = _links(_movements(ways, matches, samples), len(ways))
    chains = []
    for first in np.setdiff1d(np.arange(len(ways)), list(following.values())).tolist():
        chain = [first]
        while chain[-1] in following:
            chain.append(following[chain[-1]])
        if passes[chain].max() >= min_passes:
            chains.append(np.array(chain))
    for members in sorted(chains, key=lambda members: -passes[members] @ lines.length_m[members]):
        yield Chain(lines.take(members).xy, members)


def both_ways(lines: gpd.GeoSeries) -> np.ndarray:
    """A user's lines, joined where they meet end to end, in both directions and longest first."""
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines.to_numpy())))
    merged = merged[np.argsort(-shapely.length(merged), kind="stable")]
    return np.column_stack([merged, shapely.reverse(merged)]).ravel()


def _movements(ways: pd.DataFrame, matches: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """The pairs of ways that traffic goes straight on between: the smooth and busy ones first.

    The vehicles' own paths decide, since a map's lines are least true at its nodes.
    """
    way = way_of(ways, matches["edge_id"], matches["forward"])
    way, fix = way[way >= 0], matches["fix"].to_numpy()[way >= 0]
    step = np.flatnonzero(np.diff(way))
    left, entered = (samples.sample_at(fix[step + shift]) for shift in (0, 1))
    before, after = (left - TURN_SAMPLES).clip(0), (entered + TURN_SAMPLES).clip(0, len(samples) - 1)
    steps = {
        "source": way[step],
        "target": way[step + 1],
        "turn_deg": np.abs(turn_deg(samples.heading_deg[before], samples.heading_deg[after])),
        "swerve_deg": samples.swerve_deg[entered],
    }
    through = (samples.piece[before] == samples.piece[after]) & (entered - left < 4 * TURN_SAMPLES)
    pairs = pd.DataFrame(steps)[through].groupby(["source", "target"])
    movements = pairs.median().assign(passes=pairs.size()).reset_index()
    movements["merit"] = np.log1p(movements["passes"]) / (1 + movements["swerve_deg"])
    straight = movements[movements["turn_deg"] < MAX_TURN_DEG]
    return straight.sort_values("merit", ascending=False, kind="stable")


def _links(movements: pd.DataFrame, way_count: int) -> dict[int, int]:
    """Each way's successor, taken in the order of the movements. A ring stays open at one node."""
    following: dict[int, int] = {}
    followed, joined = set(), DisjointSet(range(way_count))
    for way, successor in movements[["source", "target"]].to_numpy().tolist():
        if way not in following and successor not in followed and joined.merge(way, successor):
            following[way] = successor
            followed.add(successor)
    return following
