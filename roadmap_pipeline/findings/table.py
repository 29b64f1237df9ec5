"""What a finding is, and the kinds that there are."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.angles import PARALLEL_COSINE

PARALLEL_DEG = float(np.degrees(np.arccos(PARALLEL_COSINE)))
MIN_CONFIDENCE = 0.78
"""Without fixes to check it by, an edge below this is more often wrong than the map it is compared with."""
MIN_DIRECTION_SHARE = 0.2
"""A direction with less than this share of an edge's passes may be slips of matching."""
SUSPICION_FACTOR = 3
"""Never seeing something proves less than seeing it, and needs this many times the passes."""


class Kind(NamedTuple):
    weight: float
    """In the ranking: what was seen counts for more than what was never seen."""
    description: str


KINDS = {
    "missing_road": Kind(1.0, "Traffic uses a road that the reference lacks."),
    "wrong_oneway": Kind(1.0, "Traffic drives against this one-way."),
    "wrong_access": Kind(1.0, "Traffic uses a way that the reference closes to it."),
    "broken_restriction": Kind(1.0, "Traffic makes a turn that the reference bans."),
    "missing_connection": Kind(0.7, "Traffic passes between roads that the reference does not join."),
    "misplaced_road": Kind(0.6, "Traffic runs here, beside the road as the reference draws it."),
    "suspected_oneway": Kind(0.4, "The reference has this road two-way, and all traffic goes one way."),
    "suspected_turn_ban": Kind(0.3, "Nobody makes this turn, though many make it the other way round."),
    "new_road": Kind(1.0, "Traffic has begun to use this road."),
    "unused_road": Kind(0.7, "Traffic has stopped using this road."),
}

DATES = ("first_seen", "last_seen", "appeared")
COLUMN_TYPES = {
    "kind": "str",
    **dict.fromkeys(("passes", "passes_against", "fixes", "traces"), "int64"),
    "vehicles": "Int64",
    **dict.fromkeys(DATES, "datetime64[us, UTC]"),
    **dict.fromkeys(("reference_ids", "name", "highway", "tags", "suggestion", "edit"), "str"),
    "landmarks": "object",
    "weight": "float64",
}
DEFAULTS = {"passes_against": 0, "fixes": 0, "tags": "{}", "suggestion": "", "edit": "{}", "weight": 1.0}


class Finding(NamedTuple):
    """One place where the traffic and the reference disagree."""

    kind: str
    geometry: shapely.LineString
    landmarks: np.ndarray
    """Rows of coordinates on the reference, which new traces do not move. The id is made from the first,
    and the finding is also known by the others, so that it stays dismissed when it grows."""
    ways: pd.DataFrame
    """The reference's ways that are at fault, the most concerned first, or that a missing road joins."""
    fixes_for: np.ndarray
    fixes_against: np.ndarray
    """Sorted rows of the fixes that show it, and of those that speak against it."""
    suggestion: str
    edit: Mapping[str, Any]
    """The suggestion for a program: see docs/changes.md."""
    weight: float = 1.0
    """Scales its rank."""


def way_ids(ways: pd.DataFrame) -> list[int]:
    return ways["way_id"].unique().tolist()


def review(ways: pd.DataFrame) -> dict[str, Any]:
    """The edit that asks a mapper to look at these ways, where the traffic does not tell what to change."""
    return {"action": "review", "way_ids": way_ids(ways)}


def finding_rows(table: pd.DataFrame) -> gpd.GeoDataFrame:
    """Findings of any kind under the same columns, ready to be ranked. `landmarks` holds lists of text."""
    table = table.reset_index(drop=True).reindex(columns=[*COLUMN_TYPES, "geometry"]).astype(object)
    table = table.assign(**{name: table[name].fillna(value) for name, value in DEFAULTS.items()})
    dates = {name: pd.to_datetime(table[name], utc=True) for name in DATES}
    return gpd.GeoDataFrame(table.assign(**dates).astype(COLUMN_TYPES), geometry="geometry")
