"""The stage `changes`: what the reference gets wrong, and what has changed since an earlier map."""

import logging
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.offset import offset_hint
from roadmap_pipeline.evaluation.reference import aligned, in_crs_of, near
from roadmap_pipeline.findings.connections import missing_connections, suspected_turn_bans
from roadmap_pipeline.findings.directions import suspected_oneways, wrong_oneways
from roadmap_pipeline.findings.evidence import with_evidence
from roadmap_pipeline.findings.identity import finding_ids, is_dismissed
from roadmap_pipeline.findings.overlay import Overlay
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.stretches import misplaced_roads, missing_roads
from roadmap_pipeline.findings.table import findings
from roadmap_pipeline.findings.verdicts import verdicts_of
from roadmap_pipeline.findings.versions import new_roads, unused_roads
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)


class Kind(NamedTuple):
    weight: float
    """In the ranking: what was seen counts for more than what was never seen."""
    description: str


KINDS = {
    "missing_road": Kind(1.0, "Traffic uses a road that the reference lacks."),
    "wrong_oneway": Kind(1.0, "Traffic drives against this one-way."),
    "missing_connection": Kind(0.7, "Traffic passes between roads that the reference does not join."),
    "misplaced_road": Kind(0.6, "Traffic runs here, beside the road as the reference draws it."),
    "suspected_oneway": Kind(0.5, "The reference has this road two-way, and all traffic goes one way."),
    "suspected_turn_ban": Kind(0.3, "Nobody makes this turn, though many make it the other way round."),
    "new_road": Kind(1.0, "Traffic uses a road that the earlier map lacks."),
    "unused_road": Kind(0.7, "Traffic has stopped using this road of the earlier map."),
}
FULL_WEIGHT_M = 150.0
"""Shorter findings rank lower: more of them come from how a junction is drawn."""
COLUMNS = ["finding_id", "kind", "rank", "passes", "traces", "vehicles", "first_seen", "last_seen"]
COLUMNS += ["reference_ids", "length_m", "description", "geometry"]
NEEDED = ["edge_id", "oneway_sure", "passes_forward", "passes_backward", "traces", "vehicles"]
NEEDED += ["first_seen", "last_seen", "spread_m", "confidence", "in_area"]


def find_changes(
    tables: Tables,
    settings: ChangeSettings,
    reference: gpd.GeoDataFrame | None = None,
    earlier: gpd.GeoDataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """The findings by rank. They need `inferred_map` and `turns` alone, which an exported map has too."""
    edges = _checked(tables["inferred_map"], "map")
    nothing = np.empty(0, np.int64)
    found = [findings("", nothing, nothing, nothing, nothing, nothing)]
    if len(edges) and reference is not None:
        reference = near(aligned(reference, edges), edges.total_bounds)
        if hint := offset_hint(edges, reference):
            log.warning(hint)
        found += _against_reference(Overlay(edges, reference, settings), tables["turns"])
    gone = []
    if earlier is not None:
        earlier = _checked(in_crs_of(edges, earlier, "earlier map"), "earlier map")
        found.append(new_roads(edges, earlier, settings))
        gone.append(with_evidence(unused_roads(edges, earlier, settings), earlier, {}))
    changes = pd.concat([with_evidence(pd.concat(found), edges, tables), *gone]).set_crs(edges.crs)
    return {"changes": _ranked(changes, settings)}


def _against_reference(overlay: Overlay, turns: pd.DataFrame) -> list[gpd.GeoDataFrame]:
    verdicts = verdicts_of(overlay)
    roads = pd.concat([missing_roads(overlay, verdicts), misplaced_roads(overlay, verdicts)])
    if turns.empty and len(overlay.edges) > 1:
        log.info("Turns are not checked, as the map has none. Of the export formats, GeoPackage keeps them.")
    return [
        roads,
        wrong_oneways(overlay, verdicts),
        suspected_oneways(overlay),
        missing_connections(overlay, turns, roads.geometry.to_numpy()),
        suspected_turn_bans(overlay, turns),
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


def _ranked(changes: gpd.GeoDataFrame, settings: ChangeSettings) -> gpd.GeoDataFrame:
    kinds = pd.DataFrame(KINDS.values(), index=list(KINDS)).loc[changes["kind"]].reset_index(drop=True)
    changes = changes.reset_index(drop=True)
    changes = changes.assign(length_m=changes.length, description=kinds["description"])
    size = np.sqrt(np.minimum(changes["length_m"] / FULL_WEIGHT_M, 1))
    changes["score"] = (
        kinds["weight"] * changes["weight"] * np.log1p(changes["passes"]) * changes["confidence"] * size
    )
    changes = changes.sort_values(["score", "landmark"], ascending=False)
    changes["finding_id"] = finding_ids(changes)
    dismissed = is_dismissed(changes, settings.dismissed)
    if dismissed.any():
        log.info("Dismissed findings left out: %d.", dismissed.sum())
    changes = changes[~dismissed].reset_index(drop=True)
    return changes.assign(rank=changes.index + 1)[COLUMNS].astype({"kind": str, "reference_ids": str})
