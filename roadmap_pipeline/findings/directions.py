"""Roads of the reference whose one-way flag the traffic contradicts.

The geometry of these findings is the reference's, in the direction driven.
"""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.evaluation.reference import ids_along
from roadmap_pipeline.evaluation.samples import counterparts
from roadmap_pipeline.findings.conflation import FAR_M
from roadmap_pipeline.findings.overlay import PARALLEL_DEG, Overlay
from roadmap_pipeline.findings.table import SUSPICION_FACTOR, findings
from roadmap_pipeline.findings.verdicts import Verdicts
from roadmap_pipeline.geometry.noding import directed, end_nodes

ROAD_SHARE = 0.5
"""Traffic must contradict this share of a road, or `LONG_M` of a long one."""
LONG_M = 150.0


def wrong_oneways(overlay: Overlay, verdicts: Verdicts) -> gpd.GeoDataFrame:
    return _by_road(overlay, "wrong_oneway", overlay.fits[verdicts.wrong_way])


def suspected_oneways(overlay: Overlay) -> gpd.GeoDataFrame:
    """Two-way roads under a sure one-way, with no opposite traffic near: that would be its other side."""
    arcs, fits, roads = overlay.arcs, overlay.fits, overlay.roads
    is_sure = overlay.edges["oneway_sure"].to_numpy(bool)[arcs.edge] & arcs.is_well_driven
    is_sure &= arcs.passes >= SUSPICION_FACTOR * overlay.settings.min_passes
    is_sure &= _is_avoided(overlay)[arcs.edge]
    is_two_way = roads.attributes.allowed[fits["road"]].all(1)
    fits = fits[is_sure[fits["arc"]] & is_two_way & (fits["offset_m"].abs() <= overlay.tolerance_m)]
    opposite = counterparts(overlay.places(fits).reversed(), arcs.lines, FAR_M, PARALLEL_DEG)
    return _by_road(overlay, "suspected_oneway", fits[opposite.line < 0])


def _is_avoided(overlay: Overlay) -> np.ndarray:
    """Whether two-way traffic meets each edge at both ends. On a bus's loop nobody wants the other way."""
    arcs, ends = overlay.arcs, np.array(end_nodes(overlay.lines))
    is_two_way = np.bincount(arcs.edge, arcs.is_well_driven, ends.shape[1]) == 2
    has_demand = np.isin(ends, ends[:, is_two_way]) | (np.bincount(ends.ravel())[ends] == 1)
    return has_demand.all(0)


def _by_road(overlay: Overlay, kind: str, fits: pd.DataFrame) -> gpd.GeoDataFrame:
    """A finding for each road that enough of `fits` lie on. The arc with the most of them is its evidence."""
    by_arc = fits.groupby(["road", "forward", "arc"], as_index=False)["length_m"].sum()
    by_road = by_arc.sort_values("length_m", kind="stable").groupby(["road", "forward"], as_index=False)
    roads = by_road.agg(arc=("arc", "last"), length_m=("length_m", "sum"))
    road_m = overlay.roads.lines.length_m[roads["road"]]
    is_enough = roads["length_m"] >= np.minimum(ROAD_SHARE * road_m, LONG_M)
    roads = roads[is_enough & (road_m >= overlay.settings.min_length_m)]
    lines = directed(overlay.roads.lines, roads["road"].to_numpy(), roads["forward"].to_numpy())
    arc = roads["arc"].to_numpy()
    return findings(
        kind,
        lines.to_shapely(),
        lines.middle,
        overlay.arcs.edge[arc],
        overlay.arcs.passes[arc],
        ids_along(lines, overlay.other),
        forward=overlay.arcs.forward[arc],
    )
