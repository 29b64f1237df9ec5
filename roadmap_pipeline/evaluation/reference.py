"""Bring a reference to where the map is, and cut it down to the roads that the traces drove."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.roads import Roads, Segments
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import WGS84, choose_metric_crs, crs_name, middle_of, transform
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.matching import Matcher

SITE_VERTICES = 1000
"""About this many of a map's vertices tell where it is."""
MARGIN_M = 50.0
"""A map is taken to cover its convex hull and this much around it."""
NEARBY_M = 500.0
"""Reference roads this far outside the box of the traces or the map can still be part of a route."""
REFERENCE_SIGMA_M = 6.0
"""How far a reference's lines are from the traffic, on top of the traces' noise."""
WRONG_WAY_TOLL_PER_M = 0.04
"""The matcher's extra cost of driving against a one-way."""
RIVALS, RIVAL_M = 8, 50.0
"""A road competes for traces with this many others, if they pass this near to its middle."""
RARITY_WEIGHT = 0.5
"""Taking a road costs this share of the log odds against it: the first match's counts are only a guess."""
MIN_RUN_M = 200.0
"""A shorter unbroken match is mostly noise that happened to fall on a side road."""
CROP_STEP_M = 25.0
"""The reference is cropped in pieces of at most this length."""


def in_metres(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A map from a file, in the CRS that traces at its site would get. One without a CRS stays as it is."""
    if edges.crs is None or edges.empty:
        return edges
    crs = crs_name(edges.crs.to_wkt())
    x, y = shapely.get_coordinates(edges.geometry).T
    stride = 1 + len(x) // SITE_VERTICES
    lon, lat = middle_of(*transform(x[::stride], y[::stride], crs, WGS84))
    return edges.to_crs(choose_metric_crs(lon, lat, crs))


def in_crs_of(edges: gpd.GeoDataFrame, other: gpd.GeoDataFrame, name: str) -> gpd.GeoDataFrame:
    """The lines of `other` in the CRS of the map `edges`. Where either has none, both are in the same."""
    if other.crs is not None and edges.crs is not None:
        other = other.to_crs(edges.crs)
    elif other.crs is not None and other.crs.is_geographic:
        raise InputError(
            f"The map is in local metres and the {name} is in degrees, so they cannot be compared. "
            "Infer the map with the traces' real --crs."
        )
    other = other.set_crs(edges.crs, allow_override=True)
    return other[np.isfinite(other.length) & (other.length > 0)].reset_index(drop=True)


def aligned(reference: gpd.GeoDataFrame, edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A reference in the CRS of the map `edges`. It is an error if the two lie apart."""
    reference = in_crs_of(edges, reference, "reference")
    if near(reference, edges.total_bounds).empty:
        raise InputError(
            f"The reference has no road within {NEARBY_M:.0f} m of the map. "
            "Check that both show the same place, and the CRS of each."
        )
    return reference


def check_traces_near(edges: gpd.GeoDataFrame, fixes: pd.DataFrame) -> None:
    """It is an error if a map and the traces given with it lie apart."""
    if len(edges) and near(edges, _box_of(fixes)).empty:
        raise InputError(
            f"The map has no road within {NEARBY_M:.0f} m of the traces. "
            "Check that both show the same place, and the CRS of each."
        )


def _box_of(fixes: pd.DataFrame) -> np.ndarray:
    return np.concatenate([fixes[["x", "y"]].min(), fixes[["x", "y"]].max()])


def near(lines: gpd.GeoDataFrame, bounds: np.ndarray) -> gpd.GeoDataFrame:
    """The lines within `NEARBY_M` of a box."""
    return lines[lines.intersects(shapely.box(*(bounds + NEARBY_M * np.array([-1, -1, 1, 1]))))]


def is_covered(xy: np.ndarray, lines: Polylines) -> np.ndarray:
    """Whether each point lies in the area that `lines` cover."""
    area = shapely.buffer(shapely.convex_hull(shapely.linestrings(lines.xy)), MARGIN_M)
    shapely.prepare(area)
    return shapely.contains_xy(area, *xy.T)


def ids_along(lines: Polylines, reference: gpd.GeoDataFrame) -> pd.Series:
    """The reference's own ids for each of `lines`, which lie on it, separated by semicolons."""
    first = lines.segments
    return ids_at((lines.xy[first] + lines.xy[first + 1]) / 2, lines.line[first], len(lines), reference)


def ids_at(xy: np.ndarray, owner: np.ndarray, owners: int, reference: gpd.GeoDataFrame) -> pd.Series:
    """For each owner of points, the ids of the reference's lines that are nearest to them."""
    point, row = reference.sindex.nearest(shapely.points(xy), return_all=False)
    names = reference.get("reference_id", reference.index.to_series()).astype(str).to_numpy()
    pairs = pd.DataFrame({"owner": owner[point], "name": names[row]}, dtype=object).drop_duplicates()
    return (
        (pairs["name"] + ";")
        .groupby(pairs["owner"])
        .sum()
        .reindex(range(owners), fill_value="")
        .astype(str)
        .str[:-1]
    )


def driven_part(reference: gpd.GeoDataFrame, fixes: pd.DataFrame, noise_m: float) -> Roads:
    """The stretches of the reference that the fixes match to, each in the directions driven."""
    roads = Roads.from_frame(near(reference, _box_of(fixes)))
    passes = _passes(roads, fixes, noise_m)
    pieces = Polylines.from_shapely(shapely.segmentize(roads.lines.to_shapely(), CROP_STEP_M))

    line_start_m = np.cumsum(pieces.length_m) - pieces.length_m
    odometer_m = line_start_m[pieces.line] + pieces.along_m
    first = pieces.segments
    middle_m = (odometer_m[first] + odometer_m[first + 1]) / 2
    span_m = np.sort(passes[["from_m", "to_m"]].to_numpy(), axis=1) + line_start_m[passes["edge"], None]
    entered, left = np.searchsorted(middle_m, span_m).T

    def is_driven(rows: np.ndarray) -> np.ndarray:
        enters, leaves = (np.bincount(at[rows], minlength=len(first) + 1) for at in (entered, left))
        return np.cumsum(enters - leaves)[:-1] > 0

    forward = passes["forward"].to_numpy(bool)
    return Roads.from_segments(
        Segments(pieces.xy[first], pieces.xy[first + 1], is_driven(forward), is_driven(~forward))
    )


def _passes(roads: Roads, fixes: pd.DataFrame, noise_m: float) -> pd.DataFrame:
    """Match twice: one noisy trace must not make a footpath beside a busy road count as driven."""
    graph, xy, piece = Graph.from_lines(roads.lines), fixes[["x", "y"]].to_numpy(), fixes["piece"].to_numpy()
    noise_m = float(np.hypot(noise_m, REFERENCE_SIGMA_M))
    toll_per_m = WRONG_WAY_TOLL_PER_M * ~np.column_stack([roads.forward, roads.backward]).ravel()
    passes = Matcher(graph, noise_m, toll_per_m=toll_per_m).match(xy, piece).passes
    toll_per_m += _rarity_toll_per_m(roads.lines, passes)
    passes = Matcher(graph, noise_m, toll_per_m=toll_per_m).match(xy, piece).passes
    run_m = (passes["to_m"] - passes["from_m"]).abs().groupby(passes["run"]).transform("sum")
    return passes[run_m >= min(MIN_RUN_M, run_m.median() / 2)]


def _rarity_toll_per_m(lines: Polylines, passes: pd.DataFrame) -> np.ndarray:
    """By arc, for being less driven than a rival. A quiet road with no rival pays nothing.

    The toll is for the whole arc, so that a short link across a median is no cheaper than a long footpath.
    """
    count = np.bincount(2 * passes["edge"] + ~passes["forward"], minlength=2 * len(lines)).reshape(-1, 2)
    rivals = LineIndex(lines, RIVAL_M).nearest(lines.middle, RIVALS).line
    busiest = np.append(count.max(axis=1), 0)[rivals].max(axis=1, keepdims=True)
    odds = np.maximum((1 + busiest) / (1 + count), 1)
    return (RARITY_WEIGHT * np.log(odds) / lines.length_m[:, None]).ravel()
