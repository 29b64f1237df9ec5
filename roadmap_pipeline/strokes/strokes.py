"""The `grouped_strokes` stage: clusters grouped into long, smooth lines (Qiu and Wang, section 3.2.3)."""

import logging

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.strokes.centerlines import centerlines_of
from roadmap_pipeline.strokes.grouping import Grouping
from roadmap_pipeline.strokes.points import Points, renumbered
from roadmap_pipeline.strokes.settings import CenterlineSettings, StrokeSettings, TopologySettings
from roadmap_pipeline.strokes.topology import count_pairs, match_points

log = logging.getLogger(__name__)


def group_strokes(tables: Tables, settings: StrokeSettings) -> dict[str, pd.DataFrame]:
    """A row a stroke: the `traces` matched to it, its points (`fixes`), `sigma_m` and its one-way line."""
    smoothing = CenterlineSettings(**tables["smoothing"].to_dict("records")[0])
    points, matched = Points.from_table(tables["point_clusters"]), tables["cluster_traces"]
    stroke_of = _stroke_of_clusters(tables, smoothing.fit_step_m, settings)
    stroke = np.append(stroke_of, -1)[tables["point_clusters"]["cluster"].to_numpy()]
    lines = _stroke_lines(points, stroke, stroke_of, tables["centerlines"], smoothing)
    if settings.match_again:
        line = match_points(
            points, stroke, lines, TopologySettings(**tables["matching"].to_dict("records")[0])
        )
        line, trace = line[line >= 0], points.trace[line >= 0]
    else:
        line, trace = stroke_of[matched["cluster"].to_numpy()], matched["trace"].to_numpy()
    lines["traces"] = np.bincount(count_pairs(line, trace)[0], minlength=len(lines))
    strokes = lines[lines["traces"] >= settings.min_traces].reset_index(drop=True)
    strokes = strokes.assign(stroke=np.arange(len(strokes)), fixes=strokes["points"])
    log.info(f"{len(strokes):,} of {counted(len(lines), 'stroke')} had enough traces")
    return {"grouped_strokes": strokes[["stroke", "traces", "fixes", "sigma_m", "geometry"]]}


def _stroke_of_clusters(tables: Tables, step_m: float, settings: StrokeSettings) -> np.ndarray:
    """Group along the routes at ever wider angles, then by proximity. Unmatched clusters get -1."""
    lines = tables["centerlines"]["geometry"].to_numpy()
    matched = np.unique(tables["cluster_traces"]["cluster"])
    grouping = Grouping(tables["centerlines"], step_m, settings)
    connected = _connected_pairs(lines, tables["topology_graph"], settings.max_gap_m)
    for angle_deg in settings.angles_deg:
        grouping.join(connected, angle_deg)
    grouping.join(matched[_near_pairs(lines[matched], settings.proximity_m)], settings.last_angle_deg)
    stroke = np.full(len(lines), -1)
    stroke[matched] = pd.factorize(np.array([grouping.group_of(cluster) for cluster in matched.tolist()]))[0]
    return stroke


def _stroke_lines(
    points: Points,
    stroke: np.ndarray,
    stroke_of: np.ndarray,
    centerlines: pd.DataFrame,
    smoothing: CenterlineSettings,
) -> pd.DataFrame:
    """A stroke of one cluster keeps that cluster's line; the others' are fitted to all their points."""
    grouped = np.bincount(stroke_of[stroke_of >= 0]) > 1
    fitted = centerlines_of(points, renumbered(stroke, grouped), smoothing).set_axis(np.flatnonzero(grouped))
    alone = renumbered(stroke_of, ~grouped) >= 0
    return pd.concat([fitted, centerlines[alone].set_axis(stroke_of[alone])]).sort_index()


def _connected_pairs(lines: np.ndarray, graph: pd.DataFrame, max_gap_m: float) -> np.ndarray:
    """Clusters that routes connect and that are near enough, the busiest first."""
    pairs = graph[["from_cluster", "to_cluster"]].to_numpy()[
        np.argsort(-graph["passes"].to_numpy(), kind="stable")
    ]
    as_key = (len(lines), 1)
    return pairs[np.isin(np.sort(pairs) @ as_key, _near_pairs(lines, max_gap_m) @ as_key)]


def _near_pairs(lines: np.ndarray, within_m: float) -> np.ndarray:
    """Equation 3, measured between centerlines. Each pair comes once, the lower number first, in order."""
    pairs = shapely.STRtree(lines).query(lines, "dwithin", within_m).T
    return np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
