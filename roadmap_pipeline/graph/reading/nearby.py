"""The area around traces, to which a large map is cut down while it is read."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from roadmap_pipeline.compute.batches import batches_of
from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.grid import cell_corners, cell_keys

NEARBY_M = 1000.0
"""A road this far from the traces can still be part of a route between two fixes."""


def area_around(fixes: pd.DataFrame, crs: CRS | str | None) -> gpd.GeoSeries:
    """Squares that hold everything within `NEARBY_M` of the `split_traces` and of their steps."""
    cells = [np.empty(0, np.int64)]
    for batch in batches_of(fixes):
        xy, piece = batch[["x", "y"]].to_numpy(), batch["piece"].to_numpy()
        step = np.diff(xy, axis=0) * (np.diff(piece) == 0)[:, None]
        parts = (norm(step) // NEARBY_M).astype(np.int64)
        row, part = expand_runs(parts)
        between = xy[row] + step[row] * ((part + 1) / (parts[row] + 1))[:, None]
        cells.append(pd.unique(cell_keys(np.vstack([xy, between]), NEARBY_M)))
    west, south = cell_corners(np.unique(np.concatenate(cells)), NEARBY_M)
    squares = shapely.box(west - NEARBY_M, south - NEARBY_M, west + 2 * NEARBY_M, south + 2 * NEARBY_M)
    return gpd.GeoSeries(squares, crs=crs)


def area_in(near: gpd.GeoSeries | None, crs: CRS | str | None) -> shapely.Geometry | None:
    """`near` as one prepared shape in a map's CRS. None, for everywhere, if only one of them has a CRS."""
    if near is None or (near.crs is None) != (crs is None):
        return None
    squares = (near.to_crs(crs) if crs else near).to_numpy()
    area = shapely.union_all(shapely.envelope(squares[np.isfinite(shapely.length(squares))]))
    shapely.prepare(area)
    return area
