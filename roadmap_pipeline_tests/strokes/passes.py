"""Tiny sets of oriented points, as `point_clusters` holds them."""

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline.strokes.centerlines import fit_centerlines
from roadmap_pipeline.strokes.settings import CenterlineSettings, StrokeSettings, TopologySettings
from roadmap_pipeline.strokes.strokes import group_strokes
from roadmap_pipeline.strokes.topology import build_topology


def preset(kind, paper, **values):
    return kind(**{**(kind.paper if paper else {}), **values})


def passes_along(*roads, passes=6, noise_m=1.0, step_m=8.0, seed=0):
    """Noisy points with true headings. Each road is a list of corners, and has traces of its own."""
    random = np.random.default_rng(seed)
    parts = []
    for trace, line in enumerate(shapely.LineString(road) for road in roads for _ in range(passes)):
        along_m = np.arange(random.uniform(0, step_m), line.length - 0.1, step_m)
        xy, ahead = (shapely.get_coordinates(line.interpolate(along_m + more_m)) for more_m in (0, 0.1))
        x, y = (xy + random.normal(0, noise_m, xy.shape)).T
        heading_deg = heading_of(*(ahead - xy).T)
        parts.append(
            pd.DataFrame({"trace": trace, "piece": trace, "x": x, "y": y, "heading_deg": heading_deg})
        )
    return pd.concat(parts, ignore_index=True)


def later_stages(points, cluster, paper=False, **stroke_values):
    """All tables from the given clusters on."""
    tables = {"point_clusters": points.assign(cluster=np.asarray(cluster, np.int64))}
    tables |= fit_centerlines(tables, preset(CenterlineSettings, paper))
    tables |= build_topology(tables, preset(TopologySettings, paper))
    return tables | group_strokes(tables, preset(StrokeSettings, paper, **stroke_values))


def farthest_m(lines, *roads):
    """How far the lines stray from the roads."""
    places = shapely.points(shapely.get_coordinates(shapely.segmentize(lines.geometry.to_numpy(), 2.0)))
    return shapely.distance(places, shapely.MultiLineString([list(road) for road in roads])).max()
