"""What has changed since an earlier version of the map."""

import geopandas as gpd
import pandas as pd

from roadmap_pipeline.evaluation.findings.overlay import Overlay
from roadmap_pipeline.evaluation.findings.stretches import absent_stretches
from roadmap_pipeline.evaluation.findings.table import SUSPICION_FACTOR
from roadmap_pipeline.evaluation.findings.verdicts import verdicts_of
from roadmap_pipeline.evaluation.settings import ChangeSettings
from roadmap_pipeline.geometry.nearest import LineIndex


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
    """Stretches clear of every edge of `other`. Two versions often join or direct a road differently."""
    overlay = Overlay(edges, other.assign(reference_id=other["edge_id"].astype(str), oneway=False), settings)
    nearest = LineIndex(overlay.roads.lines, overlay.tolerance_m).nearest(overlay.places(overlay.fits).xy)
    return absent_stretches(overlay, verdicts_of(overlay).absent & (nearest.line[:, 0] < 0), kind)
