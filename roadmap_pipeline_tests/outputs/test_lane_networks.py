"""The lane graph in the programs that drive it."""

from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from roadmap_pipeline.outputs.export.lanelets import write_lanelets
from roadmap_pipeline.outputs.export.sumo_lanes import write_lane_network
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.outputs.plots.lanes import lane_figures
from roadmap_pipeline.simulation import drone
from roadmap_pipeline_tests.lanes import scenes
from roadmap_pipeline_tests.outputs import consumers

SCENES = {"crossroads": scenes.crossroads, "left-hand": lambda: scenes.crossroads(True), "ring": scenes.ring}


def load_lanelets(tables, path, origin=(0, 0)):
    lanelet2 = pytest.importorskip("lanelet2", reason="needs the package lanelet2")
    write_lanelets(tables, path)
    lanelets, errors = lanelet2.io.loadRobust(
        str(path), lanelet2.projection.UtmProjector(lanelet2.io.Origin(*origin))
    )
    router = lanelet2.routing.RoutingGraph(lanelets, lanelet2.traffic_rules.create("de", "vehicle"))
    assert not errors and not router.checkValidity(False)
    return lanelets.laneletLayer, router


@pytest.mark.parametrize("scene", SCENES)
def test_lanelet2_has_the_graph_in_place_and_routes_every_vehicle(scene, tmp_path):
    tables = SCENES[scene]()
    lanelets, router = load_lanelets(tables, tmp_path / "lanelets.osm")
    following = {(each.id, after.id) for each in lanelets for after in router.following(each)}
    assert following == set(
        zip(*(tables["lane_connections"][f"{end}_lanelet"] for end in ("from", "to")), strict=True)
    )
    for row in tables["lane_graph"].fillna({"left_neighbour": 0}).itertuples():
        start, left = lanelets[row.lanelet].centerline[0], router.left(lanelets[row.lanelet])
        assert (start.x, start.y) == pytest.approx(row.geometry.coords[0], abs=0.3)
        assert (left.id if left else 0) == row.left_neighbour
    for first, last in (
        tables["lane_allocation"].groupby("trace_id")["lanelet"].agg(["first", "last"]).to_numpy()
    ):
        assert router.shortestPath(lanelets[int(first)], lanelets[int(last)])


def test_lanelet2_on_the_globe_reaches_a_side_road_through_a_turn_pocket(tmp_path):
    tables = scenes.flown() | {"lane_graph": scenes.flown()["lane_graph"].set_crs(drone.CRS)}
    lanelets, router = load_lanelets(tables, tmp_path / "lanelets.osm", (37.98, 23.72))
    turning = scenes.flight().fixes.query("lane == 2")["trace_id"].iloc[0]
    first, last = (
        tables["lane_allocation"].query(f"trace_id == {turning!r}")["lanelet"].dropna().iloc[[0, -1]]
    )
    assert len(router.shortestPath(lanelets[int(first)], lanelets[int(last)])) >= 5


def simulated_counts(configuration):
    """Build the network and run it. The vehicles that arrive, by their first and last edge."""
    network = consumers.netconvert(configuration)
    done = consumers.sumo(
        "sumo",
        "-c",
        configuration.with_suffix(".sumocfg"),
        "--vehroute-output",
        out := configuration.with_name("out.xml"),
    )
    assert "Teleporting" not in done.stderr
    routes = [route.get("edges").split() for route in ElementTree.parse(out).iter("route")]
    return network, Counter((int(edges[0]), int(edges[-1])) for edges in routes)


@pytest.mark.parametrize("scene", SCENES)
def test_sumo_reproduces_every_turning_count(scene, tmp_path):
    tables = SCENES[scene]()
    write_lane_network(tables, tmp_path / "site.netccfg")
    network, counts = simulated_counts(tmp_path / "site.netccfg")
    assert (
        counts == tables["turning_counts"].groupby(["from_section", "to_section"])["vehicles"].sum().to_dict()
    )
    assert (network.get("lefthand") == "true") == (scene == "left-hand")
    lanes = {
        int(edge.get("id")): len(edge.findall("lane")) for edge in network.iter("edge") if edge.get("from")
    }
    assert lanes == tables["lane_tables"].groupby("section").size().to_dict()
    consumers.sumo(
        "netconvert", "-s", tmp_path / "site.net.xml", "--opendrive-output", tmp_path / "site.xodr"
    )
    assert ElementTree.parse(tmp_path / "site.xodr").find("junction") is not None


def test_the_maps_export_has_the_lanes_and_a_demand_in_which_nobody_can_be_followed(tmp_path):
    rare = scenes.junction(each=1, seed=5)[0].assign(trace_id="rare")
    tables = scenes.with_lanes(scenes.tables_of([*scenes.junction()[4:], rare]))
    export_map(tables, tmp_path / "site.netccfg")
    assert list(simulated_counts(tmp_path / "site.netccfg")[1].values()) == [4] * 11
    vehicles = list(ElementTree.parse(tmp_path / "site.rou.xml").iter("vehicle"))
    gaps_s = np.diff(np.unique([float(each.get("depart")) for each in vehicles]))
    assert gaps_s == pytest.approx(gaps_s[0], abs=0.02)


def test_the_movement_diagram_shows_every_count():
    labels = lane_figures(scenes.ring())["movements"].axes[0].texts
    assert [label.get_text() for label in labels] == ["4"] * 6
