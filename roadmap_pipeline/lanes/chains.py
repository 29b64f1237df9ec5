"""Chains of edges that traffic follows straight on: where the search for each carriageway starts."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.noding import turn_cosine
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.samples import SAMPLE_M, TURN_SWERVE_DEG, Samples

REVERSAL_COSINE = -0.7
"""A way that starts this far against the end of another turns back."""
MAX_LINK_M = 50.0
"""Ways further apart than this do not follow one another."""


class Chain(NamedTuple):
    xy: np.ndarray
    """A rough line in the direction of travel."""
    ways: np.ndarray = np.empty(0, np.int64)
    """Its rows in the table of ways; none for a user's line."""
    grows: bool = False
    """Whether its ends may follow the traffic further; a ring's and a user's line's do not."""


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
) -> list[Chain]:
    """The chains with at least `min_passes` on some edge.

    Roundabouts come first, so that no arm takes a part of one; then the chains with the most distance driven.
    """
    lines, passes = Polylines.from_shapely(ways.geometry.to_numpy()), ways["passes"].to_numpy()
    movements = _movements(ways, matches, samples)
    following = _links(movements[_end_to_end(lines, *movements[["source", "target"]].to_numpy().T)])
    chains, unused = [], set(range(len(ways)))
    for way in [*sorted(unused.difference(following.values())), *following.values()]:
        members = []
        while way in unused:
            unused.remove(way)
            members.append(way)
            way = following.get(way, -1)
        if members and passes[members].max() >= min_passes:
            chains.append(Chain(lines.take(np.array(members)).xy, np.array(members), grows=way < 0))
    return sorted(chains, key=lambda chain: (chain.grows, -passes[chain.ways] @ lines.length_m[chain.ways]))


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
    steps = {"source": way[step], "target": way[step + 1], "swerve_deg": samples.swerve_deg[entered]}
    through = (samples.piece[left] == samples.piece[entered]) & ((entered - left) * SAMPLE_M < MAX_LINK_M)
    pairs = pd.DataFrame(steps)[through].groupby(["source", "target"])
    movements = pairs.median().assign(passes=pairs.size()).reset_index()
    movements["merit"] = np.log1p(movements["passes"]) / (1 + movements["swerve_deg"])
    straight = movements[movements["swerve_deg"] < TURN_SWERVE_DEG]
    return straight.sort_values("merit", ascending=False, kind="stable")


def _end_to_end(lines: Polylines, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Whether each target can continue its source. A match may also slip to a parallel or opposite way."""
    gap_m = np.hypot(*(lines.xy[lines.bounds[target]] - lines.xy[lines.bounds[source + 1] - 1]).T)
    return (gap_m < MAX_LINK_M) & (turn_cosine(lines, source, target) > REVERSAL_COSINE)


def _links(movements: pd.DataFrame) -> dict[int, int]:
    """Each way's successor, in the order of the movements; so a ring is opened at its smoothest node."""
    following: dict[int, int] = {}
    followed = set()
    for way, successor in movements[["source", "target"]].to_numpy().tolist():
        if way not in following and successor not in followed:
            following[way] = successor
            followed.add(successor)
    return following
