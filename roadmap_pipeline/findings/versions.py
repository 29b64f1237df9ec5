"""What has changed since an earlier version of the map."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.evaluation.reference import ids_at
from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.table import MIN_CONFIDENCE, PARALLEL_DEG, SUSPICION_FACTOR, finding_rows
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines

CLEARANCE_SPREADS, CLEARANCE_RANGE_M = 6.0, (10.0, 45.0)
"""Within this many times the spread of the fixes, two versions may just draw one road differently."""


def new_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """Well-driven stretches that the earlier map lacks."""
    return _absent(edges, earlier, settings, "new_road")


def unused_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """Once-busy stretches of the earlier map that the newer traffic passes by.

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
    return found.assign(reference_ids=found["landmarks"].str[0])


def _absent(
    edges: gpd.GeoDataFrame, other: gpd.GeoDataFrame, settings: ChangeSettings, kind: str
) -> gpd.GeoDataFrame:
    """Well-driven edges that get clear of `other`, and have no parallel edge of it for `min_length_m`."""
    clearance_m = np.clip(np.nan_to_num(CLEARANCE_SPREADS * edges["spread_m"].median()), *CLEARANCE_RANGE_M)
    lines, others = (Polylines.from_shapely(each.geometry) for each in (edges, other))
    samples, index = Samples.of(lines), LineIndex(others, clearance_m)
    is_absent = counterparts(samples, others, clearance_m, PARALLEL_DEG, either_way=True).line < 0
    is_clear = index.nearest(samples.xy).line[:, 0] < 0
    passes = (edges["passes_forward"] + edges["passes_backward"]).to_numpy()
    edge = np.flatnonzero(
        (np.bincount(samples.line, samples.length_m * is_absent, len(lines)) >= settings.min_length_m)
        & (np.bincount(samples.line, is_clear, len(lines)) > 0)
        & (passes >= settings.min_passes)
        & (edges["confidence"] >= MIN_CONFIDENCE)
        & ~edges["in_area"]
    )
    geometry = edges.geometry.to_numpy()[edge]
    ends = shapely.get_coordinates(shapely.get_point(geometry, [[0], [-1]]))
    touches, owner = index.nearest(ends).line[:, 0] >= 0, np.tile(np.arange(len(edge)), 2)
    ids = ids_at(ends[touches], owner[touches], len(edge), other.assign(reference_id=other["edge_id"]))
    found = pd.DataFrame(edges.iloc[edge]).reset_index(drop=True)
    landmarks = [[str(edge_id)] for edge_id in found["edge_id"]]
    columns = {"passes": passes[edge], "weight": found["confidence"], "landmarks": landmarks}
    return finding_rows(found.assign(kind=kind, reference_ids=ids, **columns))
