"""SUMO's plain XML files, with the configuration from which `netconvert -c` builds a network."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.outputs.export.routing import RoutingMap, assumed_speed_mps, routing_map
from roadmap_pipeline.outputs.formats import sumo_paths
from roadmap_pipeline.outputs.layers import edges_of
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

Element = tuple[str, Mapping[str, Any]]
"""A tag and its attributes."""


def write_sumo(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """Write NAME.nod.xml, .edg.xml, .con.xml and .netccfg, whichever of them `path` names."""
    paths = sumo_paths(path)
    edges = _on_wgs84(edges_of(tables))
    roads = routing_map(edges.assign(speed_mps=assumed_speed_mps(edges["speed_p85_mps"])), settings)
    corners = edges.total_bounds.reshape(2, 2) if len(edges) else np.zeros((2, 2))
    origin, names = np.floor(corners[0]), _edge_names(roads.arcs)
    _write_xml(paths[".nod.xml"], "nodes", [_location(origin, corners, edges.crs), *_nodes(roads, origin)])
    _write_xml(paths[".edg.xml"], "edges", _edges(roads, names, origin))
    _write_xml(paths[".con.xml"], "connections", _connections(roads.turns(tables["turns"], settings), names))
    files = {
        "node-files": paths[".nod.xml"],
        "edge-files": paths[".edg.xml"],
        "connection-files": paths[".con.xml"],
        "output-file": paths[".netccfg"].with_suffix(".net.xml"),
    }
    options = [(option, {"value": file.name}) for option, file in files.items()]
    _write_xml(paths[".netccfg"], "configuration", options)


def _on_wgs84(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The edges in UTM, unless their CRS is on WGS 84. SUMO takes a PROJ string, which drops other datums."""
    if edges.crs is None or edges.empty or edges.crs.geodetic_crs.equals(4326, ignore_axis_order=True):
        return edges
    return edges.to_crs(edges.estimate_utm_crs())


def _edge_names(arcs: pd.DataFrame) -> pd.Series:
    """By arc, as netconvert names OpenStreetMap's ways: `-` against the direction, `#` before the part."""
    part = ("#" + arcs["part"].astype(str)).where(arcs["parts"] > 1, "")
    return (arcs["edge_id"].where(arcs["forward"], -arcs["edge_id"])).astype(str) + part


def _location(origin: np.ndarray, corners: np.ndarray, crs: Any) -> Element:
    """The element with which SUMO turns its coordinates, which start at zero, into longitude and latitude."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # SUMO takes no other form
        projection = crs.to_proj4().removesuffix(" +type=crs") if crs else "!"
    return "location", {
        "netOffset": _positions([-origin]),
        "convBoundary": _positions(corners - origin, ","),
        "origBoundary": _positions(corners, ","),
        "projParameter": projection,
    }


def _nodes(roads: RoutingMap, origin: np.ndarray) -> Iterable[Element]:
    node_ids = np.unique(roads.ways[["from_node", "to_node"]])
    for node_id, (x, y) in zip(node_ids, roads.graph.node_xy - origin, strict=True):
        yield "node", {"id": node_id, "x": f"{x:.2f}", "y": f"{y:.2f}"}


def _edges(roads: RoutingMap, names: pd.Series, origin: np.ndarray) -> Iterable[Element]:
    """The 85th-percentile speed stands in for the limit, as it does for traffic engineers."""
    lines = roads.graph.arc_lines(roads.arcs.index.to_numpy())
    for row, (name, arc) in enumerate(zip(names, roads.arcs.itertuples(), strict=True)):
        attributes = {
            "id": name,
            "from": arc.start,
            "to": arc.end,
            "numLanes": 1 if pd.isna(arc.lanes) else arc.lanes,
            "speed": f"{arc.speed_mps:.2f}",
            "spreadType": "roadCenter" if arc.both_ways else "center",
            "shape": _positions(lines.vertices(row) - origin),
        }
        yield "edge", attributes


def _connections(turns: pd.DataFrame, names: pd.Series) -> Iterable[Element]:
    """Listing one connection of an edge bans its others, so every open turn is listed, made or not.

    A U-turn is open where one was made, and at a dead end.
    """
    dead_end = turns.groupby("from_arc")["u_turn"].transform("all")
    turns = turns[~turns["banned"] & (~turns["u_turn"] | dead_end | (turns["passes"] > 0))]
    pairs = zip(names[turns["from_arc"]], names[turns["to_arc"]], strict=True)
    return [("connection", {"from": start, "to": end}) for start, end in pairs]


def _positions(xy: Any, separator: str = " ") -> str:
    return separator.join(f"{x:.2f},{y:.2f}" for x, y in np.asarray(xy).tolist())


def _write_xml(path: Path, root_tag: str, elements: Iterable[Element]) -> None:
    root = ElementTree.Element(root_tag, generator=GENERATOR)
    for tag, attributes in elements:
        ElementTree.SubElement(root, tag, {name: str(value) for name, value in attributes.items()})
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)
