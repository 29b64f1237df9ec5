"""The rows that each kind of finding hands in."""

import geopandas as gpd
import numpy as np
from numpy.typing import ArrayLike

from roadmap_pipeline.geometry.angles import PARALLEL_COSINE

BOTH_WAYS = -1
PARALLEL_DEG = float(np.degrees(np.arccos(PARALLEL_COSINE)))
MIN_CONFIDENCE = 0.78
"""Where an edge below this differs from the other map, the mistake is most often the inferred map's."""
SUSPICION_FACTOR = 3
"""Never seeing something proves less than seeing it, and needs this many times the passes."""


def findings(
    kind: str,
    geometry: np.ndarray,
    landmark: np.ndarray,
    edge: np.ndarray,
    passes: np.ndarray,
    reference_ids: ArrayLike,
    *,
    forward: ArrayLike = BOTH_WAYS,
    next_edge: ArrayLike = -1,
) -> gpd.GeoDataFrame:
    """One row per finding.

    `landmark` holds coordinates on the other map, a row each, which new traces do not move: the id is made
    from them. The evidence is the passes over the inferred map's row `edge`, in the direction `forward`
    (1 or 0) and on to `next_edge` where those are given. `weight` scales the finding in the ranking.
    """
    columns = {
        "kind": kind,
        "landmark": [",".join(map(str, row)) for row in np.round(landmark).astype(np.int64).tolist()],
        "edge": edge,
        "forward": np.asarray(forward, np.int64),
        "next_edge": next_edge,
        "passes": passes,
        "weight": 1.0,
        "reference_ids": np.asarray(reference_ids, object),
    }
    return gpd.GeoDataFrame(columns, geometry=np.asarray(geometry, object), index=range(len(geometry)))
