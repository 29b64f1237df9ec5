"""The `point_clusters` stage: progressive DBSCAN (Qiu and Wang, Algorithm 2)."""

import logging

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import dot, norm
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.strokes.dbscan import OrientedDbscan
from roadmap_pipeline.strokes.points import Points, principal_axes, renumbered
from roadmap_pipeline.strokes.ribbons import RibbonCutter
from roadmap_pipeline.strokes.settings import ClusterSettings
from roadmap_pipeline.traces.headings.points import oriented_points

log = logging.getLogger(__name__)

RIBBON_SIGMAS = 2.0
"""A ribbon is at least wide enough for 95% of a road's fixes."""


def find_clusters(tables: Tables, settings: ClusterSettings) -> dict[str, pd.DataFrame]:
    """Partition the oriented points into nearly straight stretches of road, each driven one way."""
    points, headings = oriented_points(tables["split_traces"], tables["scales"], settings)
    cluster = cluster_points(points, float(tables["scales"]["noise_m"].iloc[0]), settings)
    clusters, total = counted(cluster.max(initial=-1) + 1, "cluster"), counted(len(cluster), "point")
    log.info(f"{(cluster >= 0).sum():,} of {total} lie in {clusters}")
    return {"point_clusters": points.assign(cluster=cluster), "headings": headings}


def cluster_points(table: pd.DataFrame, noise_m: float, settings: ClusterSettings) -> np.ndarray:
    """Each point's cluster, or -1. Every round clusters, at a wider angle, what the ones before left."""
    points = Points.from_table(table)
    trace = _stretches(points, settings.recount_after_m) if settings.recount_after_m else points.trace
    dbscan = OrientedDbscan(points.xy, table["heading_deg"].to_numpy(), trace, settings.radius_m)
    cutter = None
    if settings.ribbon_half_width_m:
        half_width_m = max(settings.ribbon_half_width_m, RIBBON_SIGMAS * noise_m)
        cutter = RibbonCutter(points, half_width_m, settings.ribbon_bend_deg)
    cluster, free = np.full(len(table), -1), np.ones(len(table), bool)
    for angle_deg in settings.angles_deg:
        found = dbscan.clusters(free, angle_deg, settings.min_traces)
        if cutter:
            found = cutter.ribbons(found, free)
        rows = np.flatnonzero(found >= 0)
        kept = _filtered(points.xy[rows], points.direction[rows], found[rows], settings)
        rows = rows[kept >= 0]
        cluster[rows], free[rows] = kept[kept >= 0] + cluster.max(initial=-1) + 1, False
    return cluster


def _stretches(points: Points, length_m: float) -> np.ndarray:
    """A number for each `length_m` that a trace drives."""
    starts = starts_run(points.trace)
    odometer_m = np.cumsum(norm(np.diff(points.xy, axis=0, prepend=points.xy[:1])).round())
    driven_m = odometer_m - np.maximum.accumulate(odometer_m * starts)
    return np.cumsum(starts_run(points.trace, driven_m // length_m))


def _filtered(
    xy: np.ndarray, direction: np.ndarray, cluster: np.ndarray, settings: ClusterSettings
) -> np.ndarray:
    """Release the clusters that are short, or lie askew to their headings (Algorithm 1, lines 16 to 21)."""
    cluster = renumbered(cluster, np.bincount(cluster) > 0)
    axes = principal_axes(xy, direction, cluster)
    aligned = dot(axes.direction, axes.mean_direction) >= np.cos(np.radians(settings.max_skew_deg))
    return renumbered(cluster, aligned & (axes.length_m >= settings.min_length_m))
