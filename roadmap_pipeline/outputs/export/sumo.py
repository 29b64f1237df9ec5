"""SUMO's plain XML files, with the configuration from which `netconvert -c` builds a network."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.outputs.export import driving
from roadmap_pipeline.outputs.export.ways import Ways, ways_of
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
    edges = edges.assign(
        both_ways=driving.open_both_ways(edges, settings),
        speed_mps=driving.assumed_speed_mps(edges["speed_p85_mps"]),
    )
    ways = ways_of(edges)
    origin = np.floor(ways.xy.min(axis=0)) if len(edges) else np.zeros(2)
    links = driving.links_of(_with_junctions(ways), ways.table["both_ways"])
    moves = driving.movements_of(driving.links_of(edges, edges["both_ways"]), tables["turns"], settings)
    _write_xml(paths[".nod.xml"], "nodes", [_location(ways, origin, edges.crs), *_nodes(ways, links, origin)])
    _write_xml(paths[".edg.xml"], "edges", _edges(ways, links, origin))
    _write_xml(paths[".con.xml"], "connections", _connections(ways, moves))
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


def _with_junctions(ways: Ways) -> pd.DataFrame:
    """The ways, between nodes named by their `node_id` or, where an edge was cut, by the edge and part."""
    table = ways.table
    edge = table["edge_id"].astype(str)
    cut_before, cut_after = (edge + "." + (table["part"] + step).astype(str) for step in (0, 1))
    return table.assign(
        way=np.arange(len(table)),
        from_node=table["from_node"].astype(str).where(table["part"] == 0, cut_before),
        to_node=table["to_node"].astype(str).where(table["part"] == table["parts"] - 1, cut_after),
    )


def _edge_ids(ways: Ways, way: Any, forward: Any) -> list[str]:
    """As netconvert names OpenStreetMap's ways: `-` against the direction, `#` before the part."""
    rows = ways.table.iloc[way]
    return [
        ("" if ahead else "-") + str(edge_id) + (f"#{part}" if parts > 1 else "")
        for ahead, edge_id, part, parts in zip(
            forward, rows["edge_id"], rows["part"], rows["parts"], strict=True
        )
    ]


def _location(ways: Ways, origin: np.ndarray, crs: Any) -> Element:
    """What lets SUMO turn its coordinates, which start at zero, into longitude and latitude."""
    corners = np.array([origin, ways.xy.max(axis=0) if len(ways.xy) else origin])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # SUMO takes no other form
        projection = crs.to_proj4().removesuffix(" +type=crs") if crs else "!"
    return "location", {
        "netOffset": _positions([-origin]),
        "convBoundary": _positions(corners - origin, ","),
        "origBoundary": _positions(corners, ","),
        "projParameter": projection,
    }


def _nodes(ways: Ways, links: pd.DataFrame, origin: np.ndarray) -> Iterable[Element]:
    ahead = links[links["forward"]]
    vertex = dict(zip([*ahead["start"], *ahead["end"]], [*ahead["first"], *ahead["last"]], strict=True))
    for node, (x, y) in zip(vertex, ways.xy[ways.point[list(vertex.values())]] - origin, strict=True):
        yield "node", {"id": node, "x": f"{x:.2f}", "y": f"{y:.2f}"}


def _edges(ways: Ways, links: pd.DataFrame, origin: np.ndarray) -> Iterable[Element]:
    """The 85th-percentile speed stands in for the limit, as it does for traffic engineers."""
    for edge_id, link in zip(
        _edge_ids(ways, links["way"], links["forward"]), links.itertuples(), strict=True
    ):
        shape = ways.xy[ways.points_of(link.first, link.last)] - origin
        attributes = {
            "id": edge_id,
            "from": link.start,
            "to": link.end,
            "numLanes": 1 if pd.isna(link.lanes) else link.lanes,
            "speed": f"{link.speed_mps:.2f}",
            "spreadType": "roadCenter" if link.both_ways else "center",
            "shape": _positions(shape if link.forward else shape[::-1]),
        }
        yield "edge", attributes


def _connections(ways: Ways, moves: pd.DataFrame) -> Iterable[Element]:
    """Listing one connection of an edge bans its others, so every open turn is listed, made or not.

    A U-turn is open where one was made, and at a dead end.
    """
    dead_end = moves.groupby(driving.TURN_KEY[:2])["u_turn"].transform("all")
    moves = moves[~moves["banned"] & (~moves["u_turn"] | dead_end | (moves["passes"] > 0))]
    from_ids = _edge_ids(ways, ways.at_end(moves["from_edge"], moves["from_forward"]), moves["from_forward"])
    to_ids = _edge_ids(ways, ways.at_end(moves["to_edge"], ~moves["to_forward"]), moves["to_forward"])
    return [("connection", {"from": start, "to": end}) for start, end in zip(from_ids, to_ids, strict=True)]


def _positions(xy: Any, separator: str = " ") -> str:
    return separator.join(f"{x:.2f},{y:.2f}" for x, y in np.asarray(xy).tolist())


def _write_xml(path: Path, root_tag: str, elements: Iterable[Element]) -> None:
    root = ElementTree.Element(root_tag)
    for tag, attributes in elements:
        ElementTree.SubElement(root, tag, {name: str(value) for name, value in attributes.items()})
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)
