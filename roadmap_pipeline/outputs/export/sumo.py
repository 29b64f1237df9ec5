"""SUMO's plain XML files, with the configuration from which `netconvert -c` builds a network."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from roadmap_pipeline.outputs.export.routing import RoutingMap, assumed_speed_mps, routing_map
from roadmap_pipeline.outputs.export.sumo_lanes import write_lane_network
from roadmap_pipeline.outputs.export.sumo_xml import Element, location_of, on_wgs84, positions, write_network
from roadmap_pipeline.outputs.layers import edges_of
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables

MAX_UNCOVERED_SHARE = 0.25
"""If more of the fixes have no lane, the lane graph lacks roads, and the map is exported instead."""


def write_sumo(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """Write the lane graph with its traffic where it covers the site, and else the map."""
    if len(tables.get("lane_graph", ())) and tables["lane_coverage"]["share"].sum() <= MAX_UNCOVERED_SHARE:
        write_lane_network(tables, path)
        return
    edges = on_wgs84(edges_of(tables))
    roads = routing_map(edges.assign(speed_mps=assumed_speed_mps(edges["speed_p85_mps"])), settings)
    (origin, location), names = location_of(edges), _edge_names(roads.arcs)
    connections = _connections(roads.turns(tables["turns"], settings), names)
    write_network(path, [location, *_nodes(roads, origin)], _edges(roads, names, origin), connections)


def _edge_names(arcs: pd.DataFrame) -> pd.Series:
    """By arc, as netconvert names OpenStreetMap's ways: `-` against the direction, `#` before the part."""
    part = ("#" + arcs["part"].astype(str)).where(arcs["parts"] > 1, "")
    return (arcs["edge_id"].where(arcs["forward"], -arcs["edge_id"])).astype(str) + part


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
            "shape": positions(lines.vertices(row) - origin),
        }
        yield "edge", attributes | ({} if getattr(arc, "in_base", True) else {"name": "new road"})


def _connections(turns: pd.DataFrame, names: pd.Series) -> Iterable[Element]:
    """Listing one connection of an edge bans its others, so every open turn is listed, made or not.

    A U-turn is open where one was made, and at a dead end.
    """
    dead_end = turns.groupby("from_arc")["u_turn"].transform("all")
    turns = turns[~turns["banned"] & (~turns["u_turn"] | dead_end | (turns["passes"] > 0))]
    pairs = zip(names[turns["from_arc"]], names[turns["to_arc"]], strict=True)
    return [("connection", {"from": start, "to": end}) for start, end in pairs]
