"""The layers of the report's map, each packed into its share of the page."""

import base64
import gzip
import json
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.projection import WGS84, transform
from roadmap_pipeline.outputs.layers import KMH_PER_MPS, direction_classes, edges_of
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.privacy import shown_fixes
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MAX_FEATURES = 100_000
MAX_VERTICES = 800_000
MAX_TRACE_FIXES = 250_000
MAX_POINTS = 100_000
MAX_CLUSTER_FIXES = 40_000
"""What a layer may hold for the map to open in seconds and pan smoothly on a laptop."""

BLOCK_FIXES = 200
"""Traces are sampled in stretches of this many fixes, so that those shown keep their shape."""

UNITS_PER_DEGREE = 10_000_000
METRES_PER_DEGREE = 111_319.49
"""At the equator, where a map in plain metres is drawn so that the scale bar holds."""


@dataclass(frozen=True)
class Layer:
    name: str
    label: str
    table: str
    """The layer exists if this table does, and has rows."""
    features: Callable[[Tables], gpd.GeoDataFrame]
    """The features with their evidence, those first that should stay if not all fit."""
    colour: str
    megabytes: float
    """The layers' shares add up to 21 MB, which with the library and the plots keeps a page under 25."""
    visible: bool = False
    is_sample: bool = False
    """Whether `features` may leave some out, so that their number says nothing."""


@dataclass(frozen=True)
class PackedLayer:
    layer: Layer
    data: str
    """JSON, compressed and in base64: see `_encoded`."""
    note: str
    """How many features it has, or that they are not all there."""


def _edges(tables: Tables) -> gpd.GeoDataFrame:
    edges = edges_of(tables).sort_values("traces", ascending=False, kind="stable")
    return gpd.GeoDataFrame(
        {
            "direction": np.array(list(colours.DIRECTIONS))[direction_classes(edges)],
            "passes": edges["passes_forward"] + edges["passes_backward"],
            **edges.filter(["passes_forward", "passes_backward", "traces", "vehicles"]),
            "median_speed_kmh": (edges["speed_median_mps"] * KMH_PER_MPS).round(),
            "85th_percentile_kmh": (edges["speed_p85_mps"] * KMH_PER_MPS).round(),
            "grade_percent": 100 * edges["grade"],
            **edges.filter(["lanes_forward", "lanes_backward", "length_m", "spread_m", "confidence"]),
            **edges[["first_seen", "last_seen", "edge_id", "geometry"]],
        }
    )


def _junctions(tables: Tables) -> gpd.GeoDataFrame:
    nodes = tables["nodes"]
    turns = tables["turns"].groupby("node_id")["passes"].agg(turns_seen="size", passes="sum")
    return (
        nodes[nodes["degree"] > 2]
        .join(turns, on="node_id")
        .sort_values("passes", ascending=False, kind="stable")
    )


def _traces(tables: Tables) -> gpd.GeoDataFrame:
    fixes = tables["split_traces"]
    blocks = np.random.default_rng(0).permutation(-(-len(fixes) // BLOCK_FIXES))[
        : MAX_TRACE_FIXES // BLOCK_FIXES
    ]
    row = (np.sort(blocks)[:, None] * BLOCK_FIXES + np.arange(BLOCK_FIXES)).ravel()
    row = row[row < len(fixes)]
    fixes = fixes.iloc[row]
    line = np.cumsum(starts_run(fixes["piece"].to_numpy(), row - np.arange(len(row))))
    drawable = np.bincount(line)[line] > 1
    fixes, line = fixes[drawable], np.unique(line[drawable], return_inverse=True)[1]
    first = fixes[starts_run(line)]
    evidence = tables["traces"].filter(["trace_id", "vehicle", "vehicle_type", "file"]).iloc[first["trace"]]
    if tables["site"]["dated"].iloc[0]:
        evidence = evidence.assign(start=pd.to_datetime(first["time_s"], unit="s", utc=True).array)
    lines = shapely.linestrings(fixes[["x", "y"]].to_numpy(), indices=line) if len(line) else []
    return gpd.GeoDataFrame(evidence.reset_index(drop=True), geometry=lines)


def _clusters(tables: Tables) -> gpd.GeoDataFrame:
    return _points(tables["point_clusters"].query("cluster >= 0")[["cluster", "heading_deg", "x", "y"]])


def _lane_changes(tables: Tables) -> gpd.GeoDataFrame:
    changes = tables["lane_changes"]
    evidence = ["trace_id", "side", "from_lane", "to_lane", "section", "time_s", "speed_mps", "x", "y"]
    return _points(changes.filter(evidence))


def _points(table: pd.DataFrame) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(
        table.drop(columns=["x", "y"]), geometry=gpd.points_from_xy(table["x"], table["y"])
    )


def _whole(table: str) -> Callable[[Tables], gpd.GeoDataFrame]:
    return lambda tables: tables[table]


LAYERS = (
    Layer("edges", "Roads", "inferred_map", _edges, colours.TWO_WAY, 9, visible=True),
    Layer("junctions", "Junctions", "nodes", _junctions, colours.INK, 1, visible=True),
    Layer("areas", "Open areas", "areas", _whole("areas"), colours.AREAS, 0.5, visible=True),
    Layer("findings", "Findings", "changes", _whole("changes"), colours.FINDINGS, 1),
    Layer("lanes", "Lanes", "lane_tables", _whole("lane_tables"), colours.LANES, 1.5, visible=True),
    Layer(
        "lane_changes", "Lane changes", "lane_changes", _lane_changes, colours.LANE_CHANGES, 0.5, visible=True
    ),
    Layer("reference", "Reference map", "reference", _whole("reference"), colours.REFERENCE, 2),
    Layer("strokes", "Strokes", "grouped_strokes", _whole("grouped_strokes"), colours.DISTINCT[6], 1.5),
    Layer(
        "clusters",
        "Clusters",
        "point_clusters",
        _clusters,
        colours.DISTINCT[1],
        1,
        is_sample=True,
    ),
    Layer(
        "traces",
        "Traces",
        "split_traces",
        _traces,
        colours.TRACES,
        2,
        is_sample=True,
    ),
    Layer(
        "fixes",
        "Fixes",
        "fixes",
        lambda tables: _points(tables["fixes"][["x", "y"]]),
        colours.TRACES,
        1,
        is_sample=True,
    ),
)


def packed_layers(tables: Tables, public: Tables, settings: ExportSettings) -> list[PackedLayer]:
    """The layers that have something to show. Single fixes stand in for traces that may not be shown."""
    extra = {"point_clusters": shown_fixes(tables, "point_clusters", settings, MAX_CLUSTER_FIXES)}
    if not settings.shows_traces:
        extra["fixes"] = shown_fixes(tables, "split_traces", settings, MAX_POINTS)
    if settings.min_vehicles is None and "grouped_strokes" in tables:
        extra["grouped_strokes"] = tables["grouped_strokes"]
    tables = ChainMap(extra, public)  # type: ignore[arg-type]
    found = [(layer, layer.features(tables)) for layer in LAYERS if len(tables.get(layer.table, ()))]
    return [_packed(layer, features, tables) for layer, features in found if len(features)]


def _to_degrees(edges: gpd.GeoDataFrame) -> Callable[[np.ndarray], np.ndarray]:
    if edges.crs is not None:
        return lambda xy: np.column_stack(transform(xy[:, 0], xy[:, 1], edges.crs.to_wkt(), WGS84))
    origin = edges.total_bounds[:2] if len(edges) else np.zeros(2)
    return lambda xy: (xy - origin) / METRES_PER_DEGREE


def _packed(layer: Layer, features: gpd.GeoDataFrame, tables: Tables) -> PackedLayer:
    to_degrees = _to_degrees(tables["inferred_map"])
    vertices = np.cumsum(shapely.get_num_coordinates(features.geometry.to_numpy()[:MAX_FEATURES]))
    count, budget = int(np.searchsorted(vertices, MAX_VERTICES, side="right")), layer.megabytes * 1e6
    while len(data := _encoded(features.iloc[:count], to_degrees)) > budget:
        count = int(0.95 * count * budget / len(data))
    if layer.is_sample:
        return PackedLayer(layer, data, "a sample")
    return PackedLayer(
        layer, data, f"{count:,}" + (f" of {len(features):,}" if count < len(features) else "")
    )


def _encoded(features: gpd.GeoDataFrame, to_degrees: Callable[[np.ndarray], np.ndarray]) -> str:
    """`steps` are the differences between successive vertices, and `sizes` the vertices of each feature."""
    shapes = features.geometry.to_numpy()
    shapes = np.where(shapely.get_dimensions(shapes) == 2, shapely.get_exterior_ring(shapes), shapes)
    units = np.round(to_degrees(shapely.get_coordinates(shapes)) * UNITS_PER_DEGREE).astype(np.int64)
    evidence = pd.DataFrame(features.drop(columns="geometry"))
    content = {
        "steps": np.diff(units, axis=0, prepend=0).ravel().tolist(),
        "sizes": shapely.get_num_coordinates(shapes).tolist(),
        "columns": {
            name: json.loads(_as_shown(evidence[name]).to_json(orient="values", double_precision=2))
            for name in evidence
        },
    }
    text = json.dumps(content, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def _as_shown(column: pd.Series) -> pd.Series:
    """Times as text: to the minute, or the day alone where the privacy setting left no more."""
    if not pd.api.types.is_datetime64_any_dtype(column):
        return column
    by_day = column.equals(column.dt.floor("D"))
    text = np.datetime_as_string(column.to_numpy("datetime64[ms]"), unit="D" if by_day else "m")
    return (pd.Series(text, column.index).str.replace("T", " ") + " UTC").where(column.notna())
