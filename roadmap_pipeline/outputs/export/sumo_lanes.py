"""The lane graph as a SUMO network, with the observed vehicles as its demand.

A section is an edge with the shape of each lane, and a path is a connection with its shape.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.angles import right_of
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.samples import REACH_M
from roadmap_pipeline.outputs.export import sumo_xml
from roadmap_pipeline.outputs.export.sumo_xml import Element, positions
from roadmap_pipeline.outputs.formats import sumo_paths
from roadmap_pipeline.settings import Tables

MIN_SPEED_MPS = 8.3
"""30 km/h. Slower traffic was queueing, and says nothing of the limit."""
MIN_SIGNALLED_APPROACHES = 3
"""A junction gets signals if it has this many approaches, each with a stop line. Priority roads have none."""
MAX_SKIPPED_EDGES = 3
"""A route is completed across this many sections in which its vehicle had no lane, and else ends there."""
VEHICLE_CLASSES = {"bus": "bus", "coach": "bus", "truck": "truck", "heavy": "truck", "trailer": "truck"}
VEHICLE_CLASSES |= {"van": "delivery", "medium": "delivery", "taxi": "taxi", "bicycle": "bicycle"}
VEHICLE_CLASSES |= {"motorcycle": "motorcycle", "moped": "moped", "scooter": "moped"}
"""SUMO's class for a vehicle type with this word in it. Others are `passenger`."""
ON_FOOT = "pedestrian|animal"


def write_lane_network(tables: Tables, path: Path) -> None:
    """Write the files of `write_network`, and NAME.rou.xml and NAME.sumocfg to simulate the traffic."""
    graph = sumo_xml.on_wgs84(tables["lane_graph"]).set_index("lanelet")
    origin, location = sumo_xml.location_of(graph)
    graph = graph.set_geometry(graph.translate(*-origin))
    keeps_left = _keeps_left(graph[graph["kind"] == "lane"])
    lanes = graph[graph["from_node"] != graph["to_node"]].copy()  # SUMO has no edge within a node
    from_kerb = (
        lanes.groupby("section")["lane"].transform("max") - lanes["lane"] if keeps_left else lanes["lane"] - 1
    )
    lanes["index"] = from_kerb
    connections = list(_connections(graph, lanes, tables["lane_connections"]))
    options = {"no-turnarounds": "true", "lefthand": str(keeps_left).lower()}
    nodes = [location, *_nodes(lanes, tables["stop_lines"])]
    network = sumo_xml.write_network(path, nodes, _edges(lanes), connections, options)

    edges = nx.DiGraph((each["from"], each["to"]) for _, each in connections if "to" in each)
    edges.add_nodes_from(lanes["section"])
    routes = sumo_paths(path)[".netccfg"].with_suffix(".rou.xml")
    sumo_xml.write_xml(routes, "routes", _demand(tables["vehicle_routes"], lanes, edges))
    options = {"net-file": network.name, "route-files": routes.name}
    sumo_xml.write_configuration(sumo_paths(path)[".netccfg"].with_suffix(".sumocfg"), options)


def _keeps_left(lanes: pd.DataFrame) -> bool:
    """Whether oncoming lanes mostly lie to the right."""
    lines = Polylines.from_shapely(lanes["geometry"].to_numpy())
    direction = lines.direction_at(np.arange(len(lines)), lines.length_m / 2)
    near = LineIndex(lines, REACH_M).nearest(lines.middle, 8)
    sides = np.sign(near.offset_m) * ((near.cosine(direction) < -0.9) & near.abreast(lines))
    return bool(sides.sum(axis=1) @ lines.length_m > 0)


def _nodes(lanes: pd.DataFrame, stop_lines: pd.DataFrame) -> Iterator[Element]:
    """Each node's outline is the convex hull of its lanes' ends, so that netconvert does not cut them."""
    lines, corners = Polylines.from_shapely(lanes["geometry"].to_numpy()), []
    for along_m in (np.zeros(len(lines)), lines.length_m):
        xy, direction = (at(np.arange(len(lines)), along_m) for at in (lines.point_at, lines.direction_at))
        half_m = right_of(direction) * lanes[["width_m"]].to_numpy() / 2
        corners.append(np.stack([xy + half_m, xy - half_m], axis=1))
    approaches = lanes.drop_duplicates("section")
    stops = (
        approaches["section"].isin(stop_lines["section"]).groupby(approaches["to_node"]).agg(["all", "size"])
    )
    signalled = stops.index[stops["all"] & (stops["size"] >= MIN_SIGNALLED_APPROACHES)]
    nodes = np.append(lanes["from_node"], lanes["to_node"])
    for node, rows in pd.Series(nodes).groupby(nodes).indices.items():
        outline = shapely.multipoints(np.concatenate(corners)[rows].reshape(-1, 2)).convex_hull
        outline = outline.buffer(0.05, cap_style="square", join_style="mitre")
        x, y = outline.centroid.coords[0]
        control = (
            {"type": "traffic_light", "tlType": "actuated"} if node in signalled else {"type": "priority"}
        )
        shape = positions(outline.exterior.coords[:-1])
        yield "node", {"id": node, "x": f"{x:.2f}", "y": f"{y:.2f}", "shape": shape} | control


def _edges(lanes: pd.DataFrame) -> Iterator[Element]:
    """The busier edge has the right of way, and the 85th-percentile speed stands in for the limit."""
    for section, own in lanes.groupby("section"):
        first, shapes = own.iloc[0], [shapely.get_coordinates(line) for line in own["geometry"]]
        attributes = {
            "id": section,
            "from": first["from_node"],
            "to": first["to_node"],
            "numLanes": len(own),
            "priority": own["vehicles"].sum() + first["roundabout"] * lanes["vehicles"].sum(),
            "speed": f"{np.fmax(own['speed_p85_mps'].max(), MIN_SPEED_MPS):.2f}",
            "spreadType": "center",
            "shape": positions(_middle(shapes)),
        }
        children = [
            ("lane", {"index": index, "width": f"{width_m:.2f}", "shape": positions(xy)})
            for index, width_m, xy in zip(own["index"], own["width_m"], shapes, strict=True)
        ]
        yield "edge", attributes, *children


def _middle(shapes: list[np.ndarray]) -> np.ndarray:
    """The mean of the lanes' lines."""
    lines = Polylines.from_arrays(shapes)
    return lines.resampled(np.inf, max(map(len, shapes)) - 1).xy.reshape(len(shapes), -1, 2).mean(axis=0)


def _connections(graph: pd.DataFrame, lanes: pd.DataFrame, connections: pd.DataFrame) -> Iterator[Element]:
    """One for each way from a lane to another over paths alone. An edge with none is declared a dead end."""
    onward = nx.DiGraph(connections[["from_lanelet", "to_lanelet"]].to_numpy().tolist())
    onward.add_nodes_from(graph.index)
    connected = set()
    for source, lane in lanes.iterrows():
        ways = nx.single_source_dijkstra_path(
            onward,
            source,
            weight=lambda at, _, __, source=source: 1 if at == source or at not in lanes.index else None,
        )
        for target in lanes.index.intersection(list(ways)).drop(source):
            connected.add(lane["section"])
            attributes = {"from": lane["section"], "to": lanes["section"][target]}
            attributes |= {"fromLane": lane["index"], "toLane": lanes["index"][target]}
            if between := ways[target][1:-1]:
                shape = shapely.line_merge(
                    shapely.multilinestrings(graph["geometry"][between]), directed=True
                )
                attributes["shape"] = positions(shapely.get_coordinates(shape))
            yield "connection", attributes
    for section in sorted(set(lanes["section"]) - connected):
        yield "connection", {"from": section}


def _demand(vehicles: pd.DataFrame, lanes: pd.DataFrame, edges: nx.DiGraph) -> Iterator[Element]:
    """A vehicle for each observed one. Without times, those of a route depart evenly over the recording."""
    kind = vehicles["vehicle_type"].fillna("")
    vehicles = vehicles.assign(
        kind=kind.str.extract(f"({'|'.join(VEHICLE_CLASSES)})")[0].map(VEHICLE_CLASSES)
    )
    vehicles = vehicles[~kind.str.contains(ON_FOOT)].fillna({"kind": "passenger"})
    if "depart_time_s" not in vehicles:
        by_route = vehicles.sample(frac=1, random_state=0).groupby("sections")
        share = (by_route.cumcount() + 0.5) / by_route["kind"].transform("size")
        vehicles = vehicles.assign(depart_time_s=share * vehicles["watched_s"])
    yield from (("vType", {"id": name, "vClass": name}) for name in sorted(set(vehicles["kind"])))
    routes = {sections: _route(sections, edges) for sections in set(vehicles["sections"])}
    index = lanes.set_index(["section", "lane"])["index"].to_dict()
    for number, vehicle in enumerate(
        vehicles.sort_values("depart_time_s", kind="stable").itertuples(), start=1
    ):
        if route := routes[vehicle.sections]:
            attributes = {"id": number, "type": vehicle.kind, "depart": f"{vehicle.depart_time_s:.2f}"}
            attributes |= {"departLane": index.get((route[0], vehicle.lane), "best"), "departSpeed": "max"}
            yield "vehicle", attributes, ("route", {"edges": " ".join(map(str, route))})


def _route(sections: str, edges: nx.DiGraph) -> list[int]:
    """The connected edges that a vehicle drove."""
    seen = [section for section in map(int, sections.split()) if section in edges]
    route = seen[:1]
    for before, after in pairwise(seen):
        if not (way := nx.single_source_shortest_path(edges, before, MAX_SKIPPED_EDGES + 1).get(after)):
            break
        route += way[1:]
    return route
