"""The `centerlines` stage: robust Lowess along each cluster's axis (Qiu and Wang, section 3.2.1)."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from statsmodels.nonparametric.smoothers_lowess import lowess

from roadmap_pipeline.compute.runs import bounds_of
from roadmap_pipeline.geometry.angles import heading_of, right_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.strokes.points import Axes, Points, principal_axes
from roadmap_pipeline.strokes.settings import CenterlineSettings
from roadmap_pipeline.traces.scales import MAD_TO_SIGMA

COLLINEAR_M = 0.05
"""Vertices this near to the line through their neighbours are left out."""


def fit_centerlines(tables: Tables, settings: CenterlineSettings) -> dict[str, pd.DataFrame]:
    """Row `i` of `centerlines` is cluster `i`. `smoothing` records the settings, for the strokes' lines."""
    table = tables["point_clusters"]
    lines = centerlines_of(Points.from_table(table), table["cluster"].to_numpy(), settings)
    lines.insert(0, "cluster", np.arange(len(lines)))
    return {"centerlines": lines, "smoothing": pd.DataFrame([settings.model_dump()])}


def centerlines_of(points: Points, cluster: np.ndarray, settings: CenterlineSettings) -> gpd.GeoDataFrame:
    """A row a cluster: its `points`, mean `heading_deg`, `sigma_m`, and line in the direction of travel."""
    rows = np.flatnonzero(cluster >= 0)
    cluster = cluster[rows]
    axes = principal_axes(points.xy[rows], points.direction[rows], cluster)
    owner, along_m, across_m = _knots(axes, cluster, settings.knot_step_m)
    bounds = bounds_of(np.bincount(owner))
    for (first, stop), length_m in zip(pairwise(bounds.tolist()), axes.length_m.tolist(), strict=True):
        across_m[first:stop] = _smoothed(along_m[first:stop], across_m[first:stop], length_m, settings)

    axis = axes.direction[owner]
    xy = axes.start[owner] + axis * along_m[:, None] + right_of(axis) * across_m[:, None]
    start_m = np.cumsum(axes.length_m + 1) - axes.length_m  # lays the axes end to end, for one interpolation
    line_m = (
        np.interp(start_m[cluster] + axes.along_m, start_m[owner] + along_m, across_m)
        if len(rows)
        else along_m
    )
    return gpd.GeoDataFrame(
        {
            "points": np.bincount(cluster),
            "heading_deg": heading_of(*axes.mean_direction.T),
            "sigma_m": _sigmas_m(axes.across_m - line_m, cluster, settings),
        },
        geometry=shapely.simplify(Polylines(xy, bounds).to_shapely(), COLLINEAR_M, preserve_topology=False),
    )


def _knots(axes: Axes, cluster: np.ndarray, step_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of the points in each step along each axis: its cluster, and its place along and across."""
    steps = np.maximum(np.round(axes.length_m / step_m), 1)
    place = np.round(axes.along_m * (steps / axes.length_m)[cluster]).astype(np.int64)
    bounds = bounds_of(steps + 1)
    knot = bounds[cluster] + place
    size = np.bincount(knot)
    held = np.flatnonzero(size)
    along_m, across_m = (
        np.bincount(knot, value)[held] / size[held] for value in (axes.along_m, axes.across_m)
    )
    return np.searchsorted(bounds, held, side="right") - 1, along_m, across_m


def _smoothed(
    along_m: np.ndarray, across_m: np.ndarray, length_m: float, settings: CenterlineSettings
) -> np.ndarray:
    share = min(max(settings.span_m / length_m, settings.min_knots / len(along_m)), 1.0)
    fitted_m = lowess(
        across_m, along_m, share, settings.robust_rounds, settings.fit_step_m, is_sorted=True, missing="none"
    )[:, 1]
    return fitted_m.clip(across_m.min(), across_m.max())  # a few close knots can tilt a regression wildly


def _sigmas_m(offset_m: np.ndarray, cluster: np.ndarray, settings: CenterlineSettings) -> np.ndarray:
    """Equation 1."""
    value_m = offset_m if settings.sigma_of == "offsets" else np.abs(offset_m)
    deviation_m = np.abs(value_m - _medians(value_m, cluster)[cluster])
    return np.maximum(MAD_TO_SIGMA * _medians(deviation_m, cluster), settings.min_sigma_m)


def _medians(value: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    return pd.Series(value).groupby(cluster).median().to_numpy()
