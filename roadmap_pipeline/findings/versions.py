"""What has changed since an earlier version of the map."""

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.findings.conflation import FAR_M
from roadmap_pipeline.findings.overlay import Overlay
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.stretches import absent_stretches, clear_share
from roadmap_pipeline.findings.table import SUSPICION_FACTOR
from roadmap_pipeline.findings.verdicts import verdicts_of

CLEARANCE_SPREADS = 6.0
"""Within this many times the spread of the fixes, two versions may just draw one road differently."""


def new_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """Well-driven stretches that the earlier map lacks."""
    return _absent(edges, earlier, settings, "new_road")


def unused_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """Once-busy stretches of the earlier map that the newer traffic passes by. Rows refer to `earlier`.

    A dataset that only grows keeps a closed road in its map, so dates decide where there are any.
    """
    start, end = earlier["first_seen"].min(), earlier["last_seen"].max()
    recent, traffic_ratio = edges, 1.0
    if pd.notna(end) and (edges["last_seen"] > end).any():
        recent = edges[edges["last_seen"] > end]
        since = max(end, edges["first_seen"].min())
        traffic_ratio = min(1.0, (edges["last_seen"].max() - since) / max(end - start, pd.Timedelta(hours=1)))
    enough = settings.model_copy(
        update={"min_passes": SUSPICION_FACTOR * settings.min_passes / traffic_ratio}
    )
    found = _absent(earlier, recent, enough, "unused_road")
    found = found[found["reference_ids"] != ""]
    ids = earlier["edge_id"].astype(str).to_numpy()[found["edge"]]
    return found.assign(reference_ids=ids, landmark=ids)


def _absent(
    edges: gpd.GeoDataFrame, other: gpd.GeoDataFrame, settings: ChangeSettings, kind: str
) -> gpd.GeoDataFrame:
    """Stretches that get clear of every edge of `other`, whichever way that was seen driven."""
    overlay = Overlay(edges, other.assign(reference_id=other["edge_id"].astype(str), oneway=False), settings)
    found = absent_stretches(overlay, verdicts_of(overlay).absent, kind)
    clearance_m = min(FAR_M, np.fmax(overlay.tolerance_m, CLEARANCE_SPREADS * edges["spread_m"].median()))
    return found[clear_share(overlay, found, clearance_m) > 0]
