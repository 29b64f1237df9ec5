"""The `inferred_map` stage: the drafts of all tiles to one routable graph with its evidence."""

import logging

import pandas as pd

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.geometry.projection import LOCAL
from roadmap_pipeline.mapping.attributes.aggregation import aggregate
from roadmap_pipeline.mapping.attributes.evidence import edge_evidence, reverse_statistics
from roadmap_pipeline.mapping.attributes.tables import area_table, map_tables
from roadmap_pipeline.mapping.cleanup.areas import area_at
from roadmap_pipeline.mapping.draft import Draft
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.mapping.stitching import stitch_drafts
from roadmap_pipeline.matching.matcher import Matcher
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

MIN_MATCHED_FIXES = 12
"""Fewer fixes than this show no road, however well they line up."""


def build_map(
    tables: Tables, settings: MapSettings, published: Tables | None = None
) -> dict[str, pd.DataFrame]:
    """Stitch the tiles if there are several, then match all fixes for the evidence.

    The edges and nodes of `published` pass on their ids, and affect nothing else.
    """
    fixes, site, noise_m = tables["split_traces"], tables["site"].iloc[0], tables["scales"]["noise_m"].iloc[0]
    draft = stitch_drafts(tables) if "tiles" in tables else Draft.from_tables(tables)
    _require_enough(len(fixes) if len(draft.graph) else 0, len(fixes))
    log.info("Matching %s to %s", counted(len(fixes), "fix"), counted(len(draft.graph), "edge"))
    matcher = Matcher(draft.graph, noise_m, draft.sigma_m, draft.penalty_per_m)
    found = aggregate(matcher, fixes, pd.factorize(tables["traces"]["vehicle"])[0], draft.areas)
    _require_enough(found.edges["fixes"].sum(), len(fixes))

    # Edges are digitised as most passes go, but the paper's strokes already have their direction.
    are_strokes = not settings.rounds and "tiles" not in tables
    backward = (found.edges["passes_backward"] > found.edges["passes_forward"]).to_numpy() & (not are_strokes)
    graph, statistics = draft.graph.reverse_edges(backward), reverse_statistics(found.edges, backward)
    in_area = area_at(draft.areas, graph.lines.middle) >= 0
    evidence = edge_evidence(graph.lines, statistics, in_area, site["dated"], noise_m)
    crs = None if site["crs"] == LOCAL else site["crs"]
    return map_tables(graph, evidence, found, backward, crs, published) | {
        "areas": area_table(draft.areas, found.area_traces, crs)
    }


def _require_enough(matched: int, fixes: int) -> None:
    if matched < MIN_MATCHED_FIXES:
        raise TooLittleDataError(
            f"The {fixes:,} moving fixes are too few or too scattered to show a road. "
            "Give more traces of the same area, or fixes closer together."
        )
