"""The map as a NetworkX graph in the conventions of osmnx, and as GraphML."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.authorship import BLANK_SEAL
from roadmap_pipeline.graph.reading.tags import NEW_WAY_HIGHWAY
from roadmap_pipeline.outputs.export.routing import assumed_speed_mps, routing_map
from roadmap_pipeline.outputs.export.speeds import has_travel_times, of_arcs
from roadmap_pipeline.outputs.layers import KMH_PER_MPS, edges_of
from roadmap_pipeline.outputs.privacy import publishable
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables, mode_of
from roadmap_pipeline.travel_times.tables import measured_periods, speeds_mps

PLAIN_METRES = 'LOCAL_CS["plain metres",UNIT["metre",1]]'
"""osmnx needs a CRS, also for a map with no place on Earth."""


def to_networkx(tables: Tables, settings: ExportSettings = ExportSettings()) -> nx.MultiDiGraph:
    """A graph in WGS 84, or in plain metres, with an arc for each direction that is open to routers.

    Nodes are named by `node_id`. An arc's `osmid` is its `edge_id`; `length` is in metres and `travel_time`
    in seconds, as are those of single hours, such as `travel_time_weekday_08`.
    """
    return _graph(publishable(tables, settings), settings)


def write_graphml(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """Every value is written as text, which is all that `osmnx.load_graphml` reads."""
    graph = _graph(tables, settings)
    graph.graph["generator"] = BLANK_SEAL
    nodes, arcs = graph.nodes(data=True), graph.edges(data=True)
    for values in [graph.graph, *(node[-1] for node in nodes), *(arc[-1] for arc in arcs)]:
        values.update({name: str(value) for name, value in values.items()})
    with path.open("wb") as file:
        nx.write_graphml(graph, file)


def _graph(tables: Tables, settings: ExportSettings) -> nx.MultiDiGraph:
    edges, nodes = edges_of(tables), tables["nodes"]
    if edges.crs is not None:
        edges, nodes = edges.to_crs(4326), nodes.to_crs(4326)
    graph = nx.MultiDiGraph(crs="epsg:4326" if edges.crs else PLAIN_METRES, simplified=True)
    places = pd.DataFrame({"x": nodes.geometry.x, "y": nodes.geometry.y, "street_count": nodes["degree"]})
    graph.add_nodes_from(zip(nodes["node_id"].tolist(), _records(places), strict=True))

    edges = edges.assign(speed_mps=assumed_speed_mps(edges["speed_median_mps"]))
    arcs = routing_map(edges, settings, split=False).arcs
    hourly_s = {}
    if has_travel_times(tables):
        arcs = arcs.assign(speed_mps=of_arcs(speeds_mps(tables), arcs))
        for days, hour in measured_periods(tables):
            speed_mps = of_arcs(speeds_mps(tables, (days, hour)), arcs)
            hourly_s[f"travel_time_{days}_{hour:02}"] = (arcs["length_m"] / speed_mps).round(2)
    highway = arcs.reindex(columns=["highway"])["highway"].astype(str)
    attributes = pd.DataFrame(
        {
            "osmid": arcs["edge_id"],
            "highway": highway.fillna(NEW_WAY_HIGHWAY[mode_of(tables)]),
            **arcs.filter(["in_base", "way_id", "name"]),
            "oneway": ~arcs["both_ways"],
            "reversed": ~arcs["forward"],
            "length": arcs["length_m"],
            "speed_kph": arcs["speed_mps"] * KMH_PER_MPS,
            "travel_time": arcs["length_m"] / arcs["speed_mps"],
            **hourly_s,
            "grade": arcs["grade"].where(arcs["forward"], -arcs["grade"]),
            **{name: arcs[name] for name in ("lanes", "passes", "confidence")},
            "geometry": np.where(arcs["forward"], arcs["geometry"], shapely.reverse(arcs["geometry"].array)),
        }
    )
    graph.add_edges_from(zip(arcs["start"].tolist(), arcs["end"].tolist(), _records(attributes), strict=True))
    return graph


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A dict per row, without its missing values, as osmnx expects."""
    return [
        {name: value for name, value in row.items() if pd.notna(value)} for row in table.to_dict("records")
    ]
