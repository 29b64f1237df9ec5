"""Who drove a finding, and when."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.findings.table import BOTH_WAYS
from roadmap_pipeline.settings import Tables


def with_evidence(found: gpd.GeoDataFrame, edges: gpd.GeoDataFrame, tables: Tables) -> gpd.GeoDataFrame:
    """Add traces, vehicles, dates and confidence: the edge's, narrowed down if `tables` holds its passes."""
    edge = edges.iloc[found["edge"]].reset_index(drop=True)
    found = found.reset_index(drop=True)
    found = found.assign(
        traces=np.minimum(edge["traces"], found["passes"]),
        vehicles=np.minimum(edge["vehicles"].astype("Int64"), found["passes"]),
        **edge[["first_seen", "last_seen", "confidence"]],
    )
    if "passes" not in tables or "traces" not in tables:
        return found
    exact = _own_passes(found[found["forward"] != BOTH_WAYS], edges["edge_id"], tables)
    found.loc[exact.index, "traces"] = exact["traces"]
    if found["vehicles"].notna().any():
        found.loc[exact.index, "vehicles"] = exact["vehicles"]
    if found["first_seen"].notna().any():
        for name in ("first_seen", "last_seen"):
            found.loc[exact.index, name] = pd.to_datetime(exact[name].round(), unit="s", utc=True)
    return found


def _own_passes(found: pd.DataFrame, edge_ids: pd.Series, tables: Tables) -> pd.DataFrame:
    """By finding, a summary of the passes in its direction and, for a turn, on to its next edge."""
    passes = tables["passes"]
    edge = pd.Series(pd.Index(edge_ids).get_indexer(passes["edge_id"]))
    passes = passes[["trace", "time_s"]].assign(
        edge=edge,
        forward=passes["forward"].astype(np.int64),
        onward=edge.groupby(passes["run"]).shift(-1, fill_value=-1),
    )
    own = found[["edge", "forward", "next_edge"]].reset_index(names="finding").merge(passes)
    own = own[(own["next_edge"] < 0) | (own["next_edge"] == own["onward"])]
    own = own.assign(vehicle=tables["traces"]["vehicle"].to_numpy()[own["trace"]])
    return own.groupby("finding").agg(
        traces=("trace", "nunique"),
        vehicles=("vehicle", "nunique"),
        first_seen=("time_s", "min"),
        last_seen=("time_s", "max"),
    )
