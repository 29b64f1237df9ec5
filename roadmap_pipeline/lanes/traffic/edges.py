"""Relate sections to the map's edges, through the fixes that belong to both."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

MIN_COVER = 0.3
"""An edge has lanes if this share of the fixes matched to it are in one."""


def ways_of(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One row per edge and direction driven, which is called a way here: edge_id, forward, geometry."""
    lines = edges.geometry.to_numpy()
    both = {"edge_id": np.tile(edges["edge_id"], 2), "forward": np.repeat([True, False], len(edges))}
    ways = gpd.GeoDataFrame(both, geometry=np.append(lines, shapely.reverse(lines)), crs=edges.crs)
    return ways[np.append(edges["passes_forward"], edges["passes_backward"]) > 0].reset_index(drop=True)


def way_of(ways: pd.DataFrame, matches: pd.DataFrame) -> np.ndarray:
    """The row of `ways` that each fix is matched to, or -1."""
    edge_id = matches["edge_id"].to_numpy(np.int64, na_value=-1)
    keys = pd.Index(ways["edge_id"].to_numpy() * 2 + ways["forward"].to_numpy())
    return keys.get_indexer(edge_id * 2 + matches["forward"].to_numpy(bool, na_value=False))


def shared_fixes(ways: pd.DataFrame, matches: pd.DataFrame, allocation: pd.DataFrame) -> pd.DataFrame:
    """The matched fixes by `way` and `section`, with their `share` of the way's."""
    way = way_of(ways, matches)
    section = allocation["section"].array.take(matches["fix"].to_numpy())
    shared = pd.DataFrame({"way": way, "section": section})[way >= 0].value_counts(sort=False)
    shared = shared.sort_index().reset_index(name="fixes")
    return shared.assign(share=shared["fixes"] / np.bincount(way[way >= 0])[shared["way"]])


def edges_of_sections(ways: pd.DataFrame, shared: pd.DataFrame) -> pd.DataFrame:
    """By section, the edge_id and direction that most of its fixes are matched to."""
    main = shared.loc[shared.groupby("section")["fixes"].idxmax()]
    return ways[["edge_id", "forward"]].iloc[main["way"]].set_axis(main["section"].to_numpy(np.int64))


def lanes_of_ways(shared: pd.DataFrame, lanes_of_section: pd.Series) -> pd.Series:
    """By way, the number of lanes along most of it."""
    counted = shared.assign(lanes=shared["section"].map(lanes_of_section)).query("lanes > 0")
    counted = counted[counted.groupby("way")["share"].transform("sum") >= MIN_COVER]
    shares = counted.groupby(["way", "lanes"], as_index=False)["share"].sum()
    return shares.loc[shares.groupby("way")["share"].idxmax()].set_index("way")["lanes"]


def ways_on_paths(ways: pd.DataFrame, matches: pd.DataFrame, allocation: pd.DataFrame) -> pd.Index:
    """The ways whose fixes mostly have a lane or a path, as those within a junction do."""
    placed = pd.Series(allocation["lanelet"].notna().to_numpy()[matches["fix"]])
    share = placed.groupby(way_of(ways, matches)).mean()
    return ways.index.intersection(share.index[share > 0.5])


def edge_table(ways: pd.DataFrame, lanes: pd.Series) -> pd.DataFrame:
    counted = ways.iloc[lanes.index].assign(lanes=lanes.to_numpy())
    table = counted.pivot(index="edge_id", columns="forward", values="lanes")
    return table.rename(columns={True: "lanes_forward", False: "lanes_backward"}).reset_index()
