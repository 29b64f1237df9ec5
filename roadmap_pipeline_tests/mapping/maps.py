"""Maps of simulated traffic, and the questions that tests ask of them."""

import networkx as nx
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.api import Result
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.simulation.tables import raw_tables


def tables_of(fixes):
    settings = {stage.name: stage.settings_class() for stage in up_to("inferred_map")[1:]}
    return run_in_memory(raw_tables(fixes), settings)


def map_of(fixes):
    return Result(tables_of(fixes))


def driven_map(roads, **fleet):
    return map_of(drive(town_of(roads), **{"trips": 80, "interval_s": 2} | fleet))


def together(*fleets):
    """The fixes of several fleets, with distinct trip ids."""
    return pd.concat(
        [f.assign(trip_id=f["trip_id"] + n * 10**6) for n, f in enumerate(fleets)], ignore_index=True
    )


def trip_along(points, *, step_m=15.0, noise_m=1.0, seed=0):
    """One vehicle that drives exactly these points at 10 m/s."""
    line = shapely.LineString(points)
    along_m = np.arange(0, line.length, step_m)
    xy = shapely.get_coordinates(shapely.line_interpolate_point(line, along_m))
    xy += np.random.default_rng(seed).normal(0, noise_m, xy.shape)
    time = pd.Timestamp("2025-03-03", tz="UTC") + pd.to_timedelta(along_m / 10, unit="s")
    return pd.DataFrame(
        {
            "trip_id": 0,
            "vehicle_id": f"v{seed}",
            "time": time,
            "x": xy[:, 0],
            "y": xy[:, 1],
            "altitude_m": np.nan,
        }
    )


def edge_at(road_map, x, y):
    return road_map.edges.iloc[road_map.edges.distance(shapely.Point(x, y)).argmin()]


def distance_m(road_map, x, y):
    return road_map.edges.distance(shapely.Point(x, y)).min()


def junctions(road_map):
    return road_map.nodes[road_map.nodes["degree"] > 2]


def departure_m(road_map, line):
    """The furthest that the map and a line stray from each other."""
    return shapely.hausdorff_distance(road_map.edges.union_all(), shapely.LineString(line), densify=0.05)


def route_m(road_map, origin, goal):
    """The shortest legal route between the nodes nearest to two points; infinite if there is none."""
    graph = nx.MultiDiGraph()
    for edge in road_map.edges.itertuples():
        graph.add_edge(edge.from_node, edge.to_node, weight=edge.length_m)
        if not edge.oneway:
            graph.add_edge(edge.to_node, edge.from_node, weight=edge.length_m)
    start, end = (
        road_map.nodes["node_id"].iloc[road_map.nodes.distance(shapely.Point(p)).argmin()]
        for p in (origin, goal)
    )
    return nx.single_source_dijkstra_path_length(graph, start).get(end, np.inf)
