"""The layers of the report's map: which features each has, and with which values."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.outputs.layers import KMH_PER_MPS, direction_classes, edges_of, is_new
from roadmap_pipeline.outputs.plots import colours
from roadmap_pipeline.outputs.privacy import shown_finding_fixes, shown_fixes
from roadmap_pipeline.outputs.report.packing import pack
from roadmap_pipeline.outputs.report.summary import is_doubtful
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MAX_TRACE_FIXES = 250_000
MAX_POINTS = 100_000
MAX_CLUSTER_FIXES = 40_000
"""The sizes of the samples for the layers of traces, of single fixes and of clusters."""

BLOCK_FIXES = 200
"""Traces are sampled in stretches of this many fixes, so that those shown keep their shape."""


@dataclass(frozen=True)
class Layer:
    name: str
    label: str
    """Empty for a layer with no switch, which is drawn only for an open finding."""
    table: str
    """The layer exists if this table does, and has rows."""
    colour: str
    megabytes: float
    """Its share of the page. With the library and the plots, the shares keep a page under 25 MB."""
    features: Callable[[Tables], gpd.GeoDataFrame] | None = None
    """Makes the features, the most important first, as the last may not fit. By default the table itself."""
    visible: bool = False
    is_sample: bool = False


@dataclass(frozen=True)
class PackedLayer:
    layer: Layer
    data: str
    note: str
    """How many features it has, or that they are not all there."""


def packed_layers(tables: Tables, public: Tables, settings: ExportSettings) -> list[PackedLayer]:
    """The layers that have something to show. Single fixes stand in for traces that may not be shown."""
    extra = {
        "point_clusters": shown_fixes(tables, "point_clusters", settings, MAX_CLUSTER_FIXES),
        "finding_fixes": shown_finding_fixes(tables, settings),
    }
    if not settings.shows_traces:
        extra["fixes"] = shown_fixes(tables, "split_traces", settings, MAX_POINTS)
    if settings.min_vehicles is None and "grouped_strokes" in tables:
        extra["grouped_strokes"] = tables["grouped_strokes"]
    if "finding_fixes" in tables:
        held, drawn = (each["finding_fixes"]["finding_id"].value_counts() for each in (tables, extra))
        withheld = public["changes"]["finding_id"].map(held.sub(drawn, fill_value=0))
        extra["changes"] = public["changes"].assign(fixes_withheld=withheld)
    shown: Tables = ChainMap(extra, public)  # type: ignore[arg-type]
    present = [layer for layer in LAYERS if len(shown.get(layer.table, ()))]
    found = [(layer, (layer.features or itemgetter(layer.table))(shown)) for layer in present]
    return [_packed(layer, features, public["inferred_map"]) for layer, features in found if len(features)]


def _packed(layer: Layer, features: gpd.GeoDataFrame, edges: gpd.GeoDataFrame) -> PackedLayer:
    speeds = features.filter(regex="_mps$")
    in_kmh = {name.replace("_mps", "_kmh"): (speeds[name] * KMH_PER_MPS).round() for name in speeds}
    data, count = pack(features.drop(columns=speeds.columns).assign(**in_kmh), edges, layer.megabytes)
    note = f"{count:,}" + (f" of {len(features):,}" if count < len(features) else "")
    return PackedLayer(layer, data, "a sample" if layer.is_sample else note)


def _edges(tables: Tables) -> gpd.GeoDataFrame:
    edges = edges_of(tables).sort_values("traces", ascending=False, kind="stable")
    return gpd.GeoDataFrame(
        {
            "direction": np.array(list(colours.DIRECTIONS))[direction_classes(edges)],
            **edges.filter(["name", "highway", "in_base", "way_id"]),
            "passes": edges["passes_forward"] + edges["passes_backward"],
            **edges.filter(["passes_forward", "passes_backward"]),
            "vehicles_on_any_part": edges["vehicles"],
            "median_speed_kmh": (edges["speed_median_mps"] * KMH_PER_MPS).round(),
            "85th_percentile_kmh": (edges["speed_p85_mps"] * KMH_PER_MPS).round(),
            "grade_percent": 100 * edges["grade"],
            **edges.filter(["lanes_forward", "lanes_backward", "length_m", "spread_m", "confidence"]),
            "doubtful": is_doubtful(edges),
            **edges[["first_seen", "last_seen", "edge_id", "geometry"]],
        }
    )


def _new_roads(tables: Tables) -> gpd.GeoDataFrame:
    return tables["inferred_map"].loc[is_new(tables["inferred_map"]), ["geometry"]]


def _junctions(tables: Tables) -> gpd.GeoDataFrame:
    nodes = tables["nodes"]
    turns = tables["turns"].groupby("node_id")["passes"].agg(turns_seen="size", passes="sum")
    junctions = nodes[nodes["degree"] > 2].join(turns, on="node_id")
    return junctions.sort_values("passes", ascending=False, kind="stable")


def _traces(tables: Tables) -> gpd.GeoDataFrame:
    fixes = tables["split_traces"]
    block_count = -(-len(fixes) // BLOCK_FIXES)
    blocks = np.random.default_rng(0).permutation(block_count)[: MAX_TRACE_FIXES // BLOCK_FIXES]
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


def _fixes(tables: Tables) -> gpd.GeoDataFrame:
    return _points(tables["fixes"][["x", "y"]])


def _clusters(tables: Tables) -> gpd.GeoDataFrame:
    return _points(tables["point_clusters"].query("cluster >= 0")[["cluster", "heading_deg", "x", "y"]])


def _paths(tables: Tables) -> gpd.GeoDataFrame:
    paths = tables["lane_graph"].query("kind == 'path'")
    return paths[["lanelet", "junction", "turn", "vehicles", "speed_median_mps", "length_m", "geometry"]]


def _lane_changes(tables: Tables) -> gpd.GeoDataFrame:
    changes = tables["lane_changes"]
    shown = changes.filter(["trace_id", "side", "from_lane", "to_lane", "section", "speed_mps", "x", "y"])
    if "time_s" in changes and tables["site"]["dated"].iloc[0]:
        shown["time"] = pd.to_datetime(changes["time_s"], unit="s", utc=True)
    elif "time_s" in changes:
        shown["time_since_the_start_s"] = changes["time_s"] - tables["raw_traces"]["time_s"].min()
    return _points(shown)


def _reference(tables: Tables) -> gpd.GeoDataFrame:
    """A way's popup shows as `oneway` what the reference states, and not the direction that was scored."""
    return tables["reference"].rename(columns={"oneway": "driven_one_way_only", "stated_oneway": "oneway"})


def _finding_fixes(tables: Tables) -> gpd.GeoDataFrame:
    fixes = tables["finding_fixes"]
    return _points(fixes.assign(heading_deg=fixes["heading_deg"].round()))


def _finding_ways(tables: Tables) -> gpd.GeoDataFrame:
    ways = tables["finding_ways"]
    return ways[["name", "reference_id", "oneway", "access", "tags", "geometry"]].assign(
        is_osm=ways["node_ids"].notna()
    )


def _points(table: pd.DataFrame) -> gpd.GeoDataFrame:
    return gpd.GeoDataFrame(
        table.drop(columns=["x", "y"]), geometry=gpd.points_from_xy(table["x"], table["y"])
    )


LAYERS = (
    Layer("edges", "Roads", "inferred_map", colours.TWO_WAY, 6.7, _edges, visible=True),
    Layer("new_roads", "New roads", "inferred_map", colours.NEW_ROADS, 0.3, _new_roads, visible=True),
    Layer("junctions", "Junctions", "nodes", colours.INK, 0.8, _junctions, visible=True),
    Layer("areas", "Open areas", "areas", colours.AREAS, 0.3, visible=True),
    Layer("findings", "Findings", "changes", colours.FINDINGS, 3),
    Layer("finding_fixes", "", "finding_fixes", colours.FOR, 2, _finding_fixes),
    Layer("finding_ways", "", "finding_ways", colours.REFERENCE, 1.5, _finding_ways),
    Layer("lanes", "Lanes", "lane_tables", colours.LANES, 0.8, visible=True),
    Layer("lane_paths", "Paths through junctions", "lane_graph", colours.TRACES, 0.3, _paths, visible=True),
    Layer("stop_lines", "Stop lines", "stop_lines", colours.ONE_WAY, 0.1, visible=True),
    Layer(
        "lane_changes", "Lane changes", "lane_changes", colours.LANE_CHANGES, 0.4, _lane_changes, visible=True
    ),
    Layer("reference", "Reference map", "reference", colours.REFERENCE, 2, _reference),
    Layer("strokes", "Strokes", "grouped_strokes", colours.DISTINCT[6], 0.8),
    Layer("clusters", "Clusters", "point_clusters", colours.DISTINCT[1], 0.5, _clusters, is_sample=True),
    Layer("traces", "Traces", "split_traces", colours.TRACES, 2, _traces, is_sample=True),
    Layer("fixes", "Fixes", "fixes", colours.TRACES, 1, _fixes, is_sample=True),
)
