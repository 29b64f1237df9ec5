"""Ties sections to the map's edges, through the fixes that both hold."""

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.chains import way_of

MIN_COVER = 0.3
"""An edge has lanes if this share of the fixes matched to it are in one."""


def shared_fixes(ways: pd.DataFrame, matches: pd.DataFrame, allocation: pd.DataFrame) -> pd.DataFrame:
    """The matched fixes by `way` and `section`, with their `share` of the way's."""
    way = way_of(ways, matches["edge_id"], matches["forward"])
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


def edge_table(ways: pd.DataFrame, lanes: pd.Series) -> pd.DataFrame:
    counted = ways.iloc[lanes.index].assign(lanes=lanes.to_numpy())
    table = counted.pivot(index="edge_id", columns="forward", values="lanes")
    return table.rename(columns={True: "lanes_forward", False: "lanes_backward"}).reset_index()
