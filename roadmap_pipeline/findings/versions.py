"""What has changed since an earlier version of the map, as far as the two maps alone show it."""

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
DAY = pd.Timedelta(days=1)


def new_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings
) -> gpd.GeoDataFrame:
    """Well-driven edges that the earlier map lacks."""
    found = _absent(edges, earlier, settings, "new_road")
    return found.assign(
        appeared=found["first_seen"].dt.floor("D").clip(lower=earlier["last_seen"].dt.floor("D").max())
    )


def unused_roads(
    edges: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame, settings: ChangeSettings, *, has_fixes: bool = False
) -> gpd.GeoDataFrame:
    """Once-busy edges of the earlier map that the newer traffic avoids.

    A dataset that only grows keeps a closed road in its map, so dates decide where there are any, unless
    the caller `has_fixes` to decide by. The less new traffic, the busier a road must have been.
    """
    start, end = edges["first_seen"].dt.floor("D").min(), earlier["last_seen"].max()
    is_later = edges["last_seen"].dt.floor("D") > earlier["last_seen"].dt.floor("D").max()
    recent, traffic_ratio = edges, _traffic_m(edges) / max(_traffic_m(earlier), 1)
    if edges["first_seen"].min() < end and (has_fixes or is_later.any()):
        # The maps share some days, whose traffic is not new. It is taken as spread evenly over time.
        traffic_ratio -= min(1.0, (end - start) / max(end - earlier["first_seen"].min(), DAY))
        recent = edges if has_fixes else edges[is_later]
        # A road whose fixes are in both, and that only the earlier map has, is just drawn differently.
        is_gone = (
            earlier["edge_id"].astype(str).isin(_absent(earlier, edges, settings, "")["landmarks"].explode())
        )
        earlier = earlier[~is_gone | (earlier["last_seen"] < start)]
    if traffic_ratio <= 0:
        return finding_rows(pd.DataFrame())
    enough = SUSPICION_FACTOR * settings.min_passes / min(traffic_ratio, 1.0)
    found = _absent(earlier, recent, settings.model_copy(update={"min_passes": enough}), "unused_road")
    found = found[found["reference_ids"] != ""]
    return found.assign(
        reference_ids=found["landmarks"].str[0], appeared=found["last_seen"].dt.floor("D") + DAY
    )


def _traffic_m(edges: gpd.GeoDataFrame) -> float:
    return float(((edges["passes_forward"] + edges["passes_backward"]) * edges.length).sum())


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
