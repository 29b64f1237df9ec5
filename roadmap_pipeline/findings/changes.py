"""The stage `changes`: what the reference gets wrong, and what has changed since an earlier map."""

import logging
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.reference import traffic_edges
from roadmap_pipeline.findings import evidence, replay
from roadmap_pipeline.findings.comparison import Comparison, newest_fixes
from roadmap_pipeline.findings.connections import missing_connections
from roadmap_pipeline.findings.continuity import not_among, unresolved, with_history
from roadmap_pipeline.findings.directions import suspected_oneways, wrong_oneways
from roadmap_pipeline.findings.identity import finding_ids, is_dismissed
from roadmap_pipeline.findings.roads import RoadFindings
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.shift import check_in_place
from roadmap_pipeline.findings.table import COLUMN_TYPES, KINDS, Finding, finding_rows
from roadmap_pipeline.findings.trends import Usage, changed_roads
from roadmap_pipeline.findings.turns import Turns
from roadmap_pipeline.findings.versions import new_roads, unused_roads
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.maps import MapReader, in_crs
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

FULL_WEIGHT_M = 150.0
"""Shorter findings rank lower: more of them come from how a junction is drawn."""
COLUMNS = ["finding_id", "kind", "rank", *list(COLUMN_TYPES)[1:-2], "length_m", "description", "geometry"]
NEEDED = ["edge_id", "passes_forward", "passes_backward", "traces", "vehicles"]
NEEDED += ["first_seen", "last_seen", "spread_m", "confidence", "in_area"]


def find_changes(
    tables: Tables,
    settings: ChangeSettings,
    reference: MapReader | None = None,
    earlier: gpd.GeoDataFrame | None = None,
    published: Tables | None = None,
) -> dict[str, pd.DataFrame]:
    """The findings by rank, with their fixes and the reference's ways around them.

    They rest on `split_traces` if that is among the tables, and otherwise on the counts of the map itself.
    `published` has the findings of the last run, which these continue.
    """
    edges = _checked(tables["inferred_map"], "map")
    added = edges[~edges["in_base"]] if "traffic_map" in tables else edges[:0]
    has_traces = "split_traces" in tables
    comparison = _compare(tables, reference, settings) if reference and len(edges) else None
    found = _against_reference(comparison, added) if comparison else []
    rows = [finding_rows(pd.DataFrame())]
    if comparison:
        rows.append(evidence.rows_of(found, comparison, tables["traces"] if has_traces else None))
    previous = _previous(published or {}, edges.crs)
    rows.append(_over_time(tables, earlier, previous, settings))

    changes = with_history(_by_score(pd.concat(rows, ignore_index=True).set_crs(edges.crs)), previous)
    newest_day = pd.to_datetime(edges["last_seen"], utc=True).dt.floor("D").max()
    changes["appeared"] = changes["appeared"].fillna(newest_day)
    dismissed = is_dismissed(changes, settings.dismissed)
    if dismissed.any():
        log.info("Dismissed findings left out: %d.", dismissed.sum())
    kept = changes[~dismissed].assign(rank=np.arange((~dismissed).sum()) + 1)
    fixes = evidence.fixes_of(found if has_traces else [], comparison)
    return {
        "changes": kept[COLUMNS].reset_index(drop=True),
        "finding_fixes": kept[["finding_id"]]
        .join(fixes.set_index("row"), how="inner")
        .reset_index(drop=True),
        "finding_ways": evidence.ways_around(kept, comparison.reference.all_ways if comparison else None),
        "dismissed_findings": changes.loc[dismissed].filter(COLUMNS).reset_index(drop=True),
    }


def _previous(published: Tables, crs: Any) -> gpd.GeoDataFrame:
    """The last run's findings, dismissed or not, if they can be put in this CRS."""
    tables = [finding_rows(pd.DataFrame()).assign(finding_id=pd.Series(dtype=str))]
    for table in published.values():
        if len(table) and "geometry" in table and (table.crs is None) == (crs is None):
            table = table.to_crs(crs) if crs else table
            tables.append(finding_rows(table).assign(finding_id=table["finding_id"].array))
    return pd.concat(tables, ignore_index=True)


def _over_time(
    tables: Tables, earlier: gpd.GeoDataFrame | None, previous: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """New and unused roads: by the dated fixes, by the earlier map, and those left from the last run."""
    edges = tables["inferred_map"]
    is_dated = "matches" in tables and "split_traces" in tables and tables["site"]["dated"].item()
    usage = Usage.of(tables, settings) if is_dated else None
    found = changed_roads(usage, edges, settings) if usage else finding_rows(pd.DataFrame())
    if earlier is not None:
        earlier = _checked(in_crs(earlier, edges.crs, "earlier map"), "earlier map")
        edges, earlier = (
            each.assign(
                **{name: pd.to_datetime(each[name], utc=True) for name in ("first_seen", "last_seen")}
            )
            for each in (edges, earlier)
        )
        # A road that the earlier traffic drove too is not new, but only drawn for the first time.
        since = earlier["last_seen"].dt.floor("D").max()
        fresh = edges.iloc[usage.first_used_since(since, settings.min_passes)] if usage else edges
        by_maps = (
            new_roads(fresh, earlier, settings),
            unused_roads(edges, earlier, settings, has_fixes=is_dated),
        )
        found = pd.concat([found, not_among(pd.concat(by_maps), found)])
    return pd.concat([found, unresolved(previous, found, edges, usage, settings)])


def _compare(tables: Tables, reader: MapReader, settings: ChangeSettings) -> Comparison | None:
    edges = traffic_edges(tables)
    if "split_traces" in tables:
        reference, noise_m = reader.read(tables), tables["scales"]["noise_m"].item()
        fixes = newest_fixes(tables["split_traces"])
        fixes = fixes.assign(dated_s=fixes["time_s"] if tables["site"]["dated"].item() else np.nan)
    else:
        if tables["turns"].empty and len(edges) > 1:
            log.info(
                "Turns are not checked, as the map has none. Of the export formats, GeoPackage keeps them."
            )
        fixes, noise_m = replay.replay(edges, tables["turns"]), replay.NOISE_M
        if fixes.empty:
            return None
        reference = reader.read(tables, fixes)
    check_in_place(reference.ways, edges, "reference")
    return Comparison(edges, fixes, noise_m, reference, settings)


def _against_reference(comparison: Comparison, added: gpd.GeoDataFrame) -> list[Finding]:
    roads, turns = (
        RoadFindings(comparison).findings(Polylines.from_shapely(added.geometry)),
        Turns(comparison),
    )
    return [
        *roads,
        *missing_connections(comparison, np.array([each.geometry for each in roads], object)),
        *wrong_oneways(comparison, np.concatenate([[], *(each.fixes_for for each in roads)])),
        *suspected_oneways(comparison),
        *turns.broken_restrictions(),
        *turns.suspected_bans(),
    ]


def _checked(edges: gpd.GeoDataFrame, name: str) -> gpd.GeoDataFrame:
    for column in NEEDED:
        if column not in edges:
            raise InputError(
                f"The {name} has no column {column}, and findings rest on the evidence of each edge. "
                "Give the .gpkg that `roadmap infer` or `roadmap export` wrote first, "
                "and the map to check second."
            )
    return edges


def _by_score(changes: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The best first, with their ids. The index stays."""
    kinds = pd.DataFrame(KINDS.values(), list(KINDS)).loc[changes["kind"]].set_axis(changes.index)
    changes = changes.assign(length_m=changes.length, description=kinds["description"])
    size = np.sqrt(np.minimum(changes["length_m"] / FULL_WEIGHT_M, 1))
    score = kinds["weight"] * changes["weight"] * np.log1p(changes["passes"]) * size
    changes = changes.iloc[np.argsort(-score.to_numpy(), kind="stable")]
    return changes.assign(finding_id=finding_ids(changes))
