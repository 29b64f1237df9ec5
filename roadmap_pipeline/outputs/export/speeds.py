"""Travel times in the forms that routers take: by direction and hour, or as one speed for a way."""

import numpy as np
import pandas as pd

from roadmap_pipeline.outputs.export.routing import MIN_SPEED_MPS
from roadmap_pipeline.outputs.layers import KMH_PER_MPS
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.travel_times.tables import ARC

UNDRIVEN_PASSES = 0.1
"""The weight of a direction that nobody drove, so that a way with no passes still has a speed."""


def has_travel_times(tables: Tables) -> bool:
    """Not if the traces have no times, nor for a map that was read from a file or stored by release 0.1.0."""
    return "travel_times" in tables and not tables["travel_times"].empty


def of_arcs(values: pd.Series, arcs: pd.DataFrame) -> np.ndarray:
    """Values by `edge_id` and `forward`, for each row of a table with those columns."""
    return values.reindex(pd.MultiIndex.from_frame(arcs[ARC])).to_numpy()


def practical_kmh(tables: Tables, by: str = "edge_id") -> pd.Series:
    """By a column of the edges, the distance that the traffic drove over the time that it took."""
    edges = tables["inferred_map"].set_index("edge_id", drop=False)
    if has_travel_times(tables):
        arcs = tables["travel_times"].join(
            edges[["length_m"]].assign(key=edges[by]), on="edge_id", how="inner"
        )
        driven_m = (arcs["passes"] + UNDRIVEN_PASSES) * arcs["length_m"]
        speed_mps = (
            driven_m.groupby(arcs["key"]).sum() / (driven_m / arcs["speed_mps"]).groupby(arcs["key"]).sum()
        )
    else:
        speed_mps = edges["speed_median_mps"].groupby(edges[by]).median()
    return speed_mps.dropna().clip(lower=MIN_SPEED_MPS) * KMH_PER_MPS
