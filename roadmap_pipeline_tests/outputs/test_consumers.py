"""Each export in the program that it is for, on maps inferred from the simulated town and from Chicago."""

from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

from roadmap_pipeline.outputs.export.graphs import to_networkx
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline_tests.outputs import consumers

TRIPS = 20


@pytest.fixture(scope="module")
def trips(inferred):
    """Trips between mutually reachable nodes, the first right across the map, each with its metres."""
    graph = nx.MultiDiGraph()
    for edge in inferred["inferred_map"].itertuples():
        graph.add_edge(edge.from_node, edge.to_node, length=edge.length_m)
        if not edge.oneway:
            graph.add_edge(edge.to_node, edge.from_node, length=edge.length_m)
    east_m = inferred["nodes"].set_index("node_id").geometry.x
    nodes = sorted(max(nx.strongly_connected_components(graph), key=len), key=east_m.get)
    random = np.random.default_rng(0)
    pairs = [
        (nodes[0], nodes[-1]),
        *(random.choice(nodes, 2, replace=False).tolist() for _ in range(TRIPS - 1)),
    ]
    trips = [(start, end, nx.shortest_path_length(graph, start, end, "length")) for start, end in pairs]
    assert trips[0][2] > 1500
    return trips


def places_of(tables):
    nodes = tables["nodes"].to_crs(4326)
    return {node.node_id: [node.geometry.x, node.geometry.y] for node in nodes.itertuples()}


def test_osmnx_routes_on_the_graphml(inferred, trips, tmp_path):
    ox = consumers.osmnx()
    graph = ox.load_graphml(*export_map(inferred, tmp_path / "map.graphml"))
    ox.convert.validate_graph(graph)
    for start, end, length_m in trips:
        route = ox.routing.route_to_gdf(graph, ox.shortest_path(graph, start, end))
        assert route["length"].sum() == pytest.approx(length_m)
        assert (route["travel_time"] > 0).all()


def test_osmnx_takes_the_graph_as_one_of_its_own(inferred, trips):
    ox = consumers.osmnx()
    graph = to_networkx(inferred)
    start = trips[0][0]
    assert ox.nearest_nodes(graph, *places_of(inferred)[start]) == start
    streets = ox.convert.graph_to_gdfs(ox.convert.to_undirected(ox.project_graph(graph)), nodes=False)
    assert streets.length.sum() == pytest.approx(inferred["inferred_map"]["length_m"].sum(), rel=0.002)


def test_osmnx_routes_on_the_osm_xml(inferred, trips, tmp_path):
    ox = consumers.osmnx()
    graph = ox.graph_from_xml(*export_map(inferred, tmp_path / "map.osm"), simplify=False, retain_all=True)
    places = places_of(inferred)
    for start, end, length_m in trips:
        ends = ox.nearest_nodes(graph, *np.transpose([places[start], places[end]]))
        assert nx.shortest_path_length(graph, *ends, "length") == pytest.approx(length_m, rel=0.005)


def test_valhalla_routes_on_the_pbf(inferred, trips, tmp_path):
    places = places_of(inferred)
    (pbf,) = export_map(inferred, tmp_path / "map.osm.pbf")
    routes = consumers.valhalla_routes(pbf, [[places[start], places[end]] for start, end, _ in trips])
    assert all(routes)
    ratio = np.array([1000 * route["length"] for route in routes]) / [length_m for *_, length_m in trips]
    assert np.median(ratio) == pytest.approx(1, abs=0.01)
    assert ratio.min() > 0.97, "a shorter route has gone the wrong way"


def test_sumo_builds_every_edge_and_drives_across(inferred, trips, tmp_path):
    export_map(inferred, tmp_path / "map.netccfg")
    network = consumers.netconvert(tmp_path / "map.netccfg")
    built = {edge.get("id").split("#")[0] for edge in network.iter("edge") if edge.get("from")}
    edges = inferred["inferred_map"]
    assert built == {str(edge_id) for edge_id in [*edges["edge_id"], *-edges["edge_id"][~edges["oneway"]]]}

    demand = "".join(
        f'<trip id="{number}" depart="{20 * number}" fromJunction="{start}" toJunction="{end}"/>'
        for number, (start, end, _) in enumerate(trips)
    )
    (tmp_path / "trips.xml").write_text(f"<routes>{demand}</routes>")
    files = [
        "-n",
        tmp_path / "map.net.xml",
        "-r",
        tmp_path / "trips.xml",
        "--tripinfo",
        tmp_path / "done.xml",
    ]
    done = consumers.sumo("sumo", *files, "--junction-taz", "--no-step-log")
    arrived = {
        int(trip.get("id")): trip for trip in ElementTree.parse(tmp_path / "done.xml").iter("tripinfo")
    }
    assert len(arrived) == TRIPS
    assert "Teleporting" not in done.stderr
    assert float(arrived[0].get("routeLength")) > 0.9 * trips[0][2]
