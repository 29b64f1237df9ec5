"""Roads of the reference whose one-way flag the traffic contradicts."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.evaluation.findings.overlay import NEARER_M, Overlay, beside
from roadmap_pipeline.evaluation.findings.table import findings
from roadmap_pipeline.evaluation.reference import ids_along
from roadmap_pipeline.evaluation.samples import Counterparts, Samples

ROAD_SHARE = 0.5
"""Traffic must contradict this share of a road, or `LONG_M` of a long one."""
LONG_M = 150.0
MIN_WRONG_SHARE = 0.2
"""Fewer wrong-way passes than this share of the legal ones are slips of matching."""
SUSPICION_FACTOR = 3
"""Never seeing something proves less than seeing it, and needs this many times the passes."""


def direction_findings(overlay: Overlay) -> list[gpd.GeoDataFrame]:
    """`wrong_oneway` and `suspected_oneway`. Their geometry is the reference's, in the direction driven."""
    drawn = overlay.legal.samples
    drawn = drawn.take(np.isin(drawn.line, np.concatenate([overlay.ahead.line, overlay.behind.line])))
    along, against = beside(drawn, overlay.arcs.lines), beside(drawn.reversed(), overlay.arcs.lines)
    return [
        _by_road(overlay, "wrong_oneway", drawn, against, _is_driven_against(overlay, drawn, along, against)),
        _by_road(
            overlay, "suspected_oneway", drawn, against, _is_never_driven(overlay, drawn, along, against)
        ),
    ]


def _is_driven_against(
    overlay: Overlay, drawn: Samples, along: Counterparts, against: Counterparts
) -> np.ndarray:
    """Opposite traffic runs on a one-way, and has no legal road of its own to be on."""
    arcs, tolerance_m = overlay.arcs, overlay.tolerance_m
    traffic = Samples.at(arcs.lines, np.maximum(against.line, 0), against.along_m)
    legal, illegal = beside(traffic, overlay.legal.arcs), beside(traffic.reversed(), overlay.legal.arcs)
    is_own_road = along.away_m + NEARER_M < against.away_m
    is_used = (along.away_m <= against.away_m + NEARER_M) & (
        arcs.passes[along.line] >= overlay.settings.min_passes
    )
    has_legal_road = np.where(is_used, legal.line >= 0, legal.away_m <= against.away_m + NEARER_M)
    enough = np.maximum(overlay.settings.min_passes, MIN_WRONG_SHARE * arcs.passes[along.line] * is_used)
    return (
        overlay.is_oneway[drawn.line]
        & (against.away_m <= np.minimum(tolerance_m, illegal.away_m + 1))
        & (arcs.passes[against.line] >= enough)
        & ~is_own_road
        & ~has_legal_road
    )


def _is_never_driven(
    overlay: Overlay, drawn: Samples, along: Counterparts, against: Counterparts
) -> np.ndarray:
    """A two-way road lies under a sure one-way, and nothing near it goes this way."""
    arcs = overlay.arcs
    traffic = Samples.at(arcs.lines, np.maximum(against.line, 0), against.along_m)
    return (
        ~overlay.is_oneway[drawn.line]
        & (against.away_m <= np.minimum(overlay.tolerance_m, beside(traffic, overlay.legal.arcs).away_m + 1))
        & overlay.edges["oneway_sure"].to_numpy(bool)[arcs.edge[against.line]]
        & (arcs.passes[against.line] >= SUSPICION_FACTOR * overlay.settings.min_passes)
        & (along.line < 0)
    )


def _by_road(
    overlay: Overlay, kind: str, drawn: Samples, against: Counterparts, is_marked: np.ndarray
) -> gpd.GeoDataFrame:
    """A finding for each arc of the reference with enough marked samples."""
    marked = pd.DataFrame({"road": drawn.line, "arc": against.line, "length_m": drawn.length_m})[is_marked]
    by_arc = marked.groupby(["road", "arc"], as_index=False).sum().sort_values("length_m", kind="stable")
    roads = by_arc.groupby("road", as_index=False).agg(arc=("arc", "last"), length_m=("length_m", "sum"))
    road_m = overlay.legal.arcs.length_m[roads["road"]]
    enough_m = np.clip(ROAD_SHARE * road_m, ROAD_SHARE * overlay.settings.min_length_m, LONG_M)
    roads = roads[(roads["length_m"] >= enough_m) & (road_m >= overlay.settings.min_length_m)]
    lines, arc = overlay.legal.arcs.take(roads["road"].to_numpy()), roads["arc"].to_numpy()
    return findings(
        kind,
        gpd.GeoSeries(lines.to_shapely()).reverse().to_numpy(),
        lines.point_at(np.arange(len(lines)), lines.length_m / 2),
        overlay.arcs.edge[arc],
        overlay.arcs.passes[arc],
        ids_along(lines, overlay.other),
        forward=overlay.arcs.forward[arc],
    )
