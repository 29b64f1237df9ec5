"""Findings as tables: a row for each, the fixes that it rests on, and the reference's ways around it."""

import json
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.table import Finding, finding_rows
from roadmap_pipeline.geometry.angles import heading_of

MAX_FIXES = 100
"""A finding carries at most this many fixes for it, and as many against it."""
CONTEXT_M = 150.0
WAY_TYPES = {"way_id": "int64", "reference_id": "str", "version": "int64", "name": "str", "highway": "str"}
WAY_TYPES |= {"access": "str", "oneway": "bool", "is_reversed": "bool", "tags": "str", "node_ids": "str"}
FIX_TYPES = {"row": "int64", "trace": "int64", "x": float, "y": float, "heading_deg": float, "supports": bool}


def rows_of(
    found: Sequence[Finding], comparison: Comparison, traces: pd.DataFrame | None
) -> gpd.GeoDataFrame:
    """`traces` is None where the fixes were replayed from the map."""
    rows = []
    for each in found:
        passes = comparison.count_passes(each.fixes_for)
        way = each.ways.iloc[0] if len(each.ways) and each.edit["action"] != "add_way" else {}
        fixes = comparison.fixes.iloc[each.fixes_for]
        rows.append(
            {
                "kind": each.kind,
                "landmarks": [
                    ",".join(map(str, row)) for row in np.round(each.landmarks).astype(np.int64).tolist()
                ],
                "weight": each.weight,
                "passes": passes,
                "passes_against": comparison.count_passes(each.fixes_against),
                "reference_ids": ";".join(each.ways["reference_id"].unique()),
                "name": way.get("name"),
                "highway": way.get("highway"),
                "tags": json.dumps(way.get("tags", {}), ensure_ascii=False),
                "suggestion": each.suggestion,
                "edit": json.dumps(each.edit),
                "geometry": each.geometry,
            }
            | (_of_edge(comparison.edges, fixes, passes) if traces is None else _of_fixes(fixes, traces))
        )
    return finding_rows(pd.DataFrame(rows))


def fixes_of(found: Sequence[Finding], comparison: Comparison | None) -> pd.DataFrame:
    """The fixes for and against, by `row` of `found`. Of many, an even sample."""
    tables = [pd.DataFrame(columns=list(FIX_TYPES)).astype(FIX_TYPES)]
    for row, each in enumerate(found):
        assert comparison is not None
        sides = [
            side[:: 1 + (len(side) - 1) // MAX_FIXES or 1] for side in (each.fixes_for, each.fixes_against)
        ]
        fix = np.union1d(*sides)
        columns = {
            "row": row,
            "heading_deg": heading_of(*comparison.direction[fix].T),
            "supports": np.isin(fix, sides[0]),
        }
        tables.append(comparison.fixes[["trace", "x", "y"]].iloc[fix].assign(**columns).astype(FIX_TYPES))
    return pd.concat(tables, ignore_index=True)


def ways_around(findings: gpd.GeoDataFrame, ways: gpd.GeoDataFrame | None) -> gpd.GeoDataFrame:
    """The reference's whole ways near the findings, with their tags and nodes as JSON."""
    if ways is None:
        return gpd.GeoDataFrame(
            pd.DataFrame(columns=list(WAY_TYPES)).astype(WAY_TYPES), geometry=[], crs=findings.crs
        )
    near = shapely.STRtree(findings.geometry).query(ways.geometry, "dwithin", CONTEXT_M)[0]
    ways = ways.iloc[np.unique(near)].reset_index(drop=True)
    ways = ways.assign(
        version=ways.get("version", 0),
        tags=[json.dumps(tags, ensure_ascii=False) for tags in ways["tags"]],
        node_ids=[json.dumps(ids.tolist()) for ids in ways["node_ids"]] if "node_ids" in ways else None,
    )
    return ways[[*WAY_TYPES, "geometry"]].astype(WAY_TYPES)


def _of_fixes(fixes: pd.DataFrame, traces: pd.DataFrame) -> dict[str, object]:
    vehicles = traces["vehicle"].iloc[fixes["trace"].unique()]
    return {
        "fixes": len(fixes),
        "traces": len(vehicles),
        "vehicles": vehicles.nunique() if traces["vehicle"].notna().any() else None,
        "first_seen": pd.to_datetime(fixes["dated_s"].min().round(), unit="s", utc=True),
        "last_seen": pd.to_datetime(fixes["dated_s"].max().round(), unit="s", utc=True),
    }


def _of_edge(edges: pd.DataFrame, fixes: pd.DataFrame, passes: int) -> dict[str, object]:
    """A map has traces, vehicles and dates only for whole edges, so these are upper bounds."""
    edge = edges.iloc[fixes["edge"].mode()[0]]
    counts = {name: min(edge[name], passes) for name in ("traces", "vehicles") if pd.notna(edge[name])}
    return counts | {"first_seen": edge["first_seen"], "last_seen": edge["last_seen"]}
