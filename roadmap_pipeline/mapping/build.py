"""The `inferred_map` stage: the drafts of all tiles to one routable graph with its evidence."""

import logging

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.mapping.attributes.aggregation import aggregate
from roadmap_pipeline.mapping.attributes.tables import map_tables
from roadmap_pipeline.mapping.cleanup.tunnels import join_tunnels
from roadmap_pipeline.mapping.directions import open_directions
from roadmap_pipeline.mapping.draft import Draft
from roadmap_pipeline.mapping.matched_graph import zoomed_noise_m
from roadmap_pipeline.mapping.refine.insertion import VERTEX_SPACING_M
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.mapping.stitching import stitch_drafts
from roadmap_pipeline.matching.matcher import Matcher, road_sigma_m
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
    fixes, (noise_m, zoom) = tables["split_traces"], tables["scales"].iloc[0][["noise_m", "zoom"]]
    draft = stitch_drafts(tables) if "tiles" in tables else Draft.from_tables(tables)
    _require_enough(len(fixes) if len(draft.graph) else 0, len(fixes))
    if len(tables["tunnels"]):
        joined = join_tunnels(draft.graph, tables["tunnels"])
        draft = draft.carried_to(joined, VERTEX_SPACING_M, road_sigma_m(noise_m))
    log.info("Matching %s to %s", counted(len(fixes), "fix"), counted(len(draft.graph), "edge"))
    zoomed = draft.zoomed(zoom)
    matcher = Matcher(zoomed.graph, zoomed_noise_m(noise_m, zoom), zoomed.sigma_m, zoomed.penalty_per_m)
    found = aggregate(matcher, zoom, fixes, pd.factorize(tables["traces"]["vehicle"])[0], draft.areas)
    _require_enough(found.edges["fixes"].sum(), len(fixes))

    if settings.rounds or "tiles" in tables:
        allowed = open_directions(zoomed.graph, found.flows)
    else:  # the paper's strokes run one way
        allowed = np.tile([True, False], (len(draft.graph), 1))
    return map_tables(draft, found, allowed, tables["site"], published)


def _require_enough(matched: int, fixes: int) -> None:
    if matched < MIN_MATCHED_FIXES:
        raise TooLittleDataError(
            f"The {fixes:,} moving fixes are too few or too scattered to show a road. "
            "Give more traces of the same area, or fixes closer together."
        )
