"""Findings from simulated fixes, matched to OpenStreetMap files that the tests damage."""

import json
from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.findings.changes import find_changes
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.evaluation.maps import both_ways, map_of
from roadmap_pipeline_tests.graph.osm_xml import node, osm, relation, way
from roadmap_pipeline_tests.simulation.tables import raw_tables

CRS, ORIGIN = "EPSG:32632", np.array([500_000, 5_300_000])
PLACES = {1: (-300, 0), 2: (0, 0), 3: (300, 0), 4: (0, 300), 5: (0, 0), 6: (150, 0), 7: (150, -90)}
"""West, the junction, east and north; a second node at the junction, and the ends of a side street."""
AT = {number: tuple(ORIGIN + xy) for number, xy in PLACES.items()}
STREET = {"highway": "residential"}
WEST, EAST, NORTH = way(10, [1, 2], **STREET), way(20, [2, 6, 3], **STREET), way(30, [2, 4], **STREET)
ALL_TRIPS = ((1, 3), (3, 1), (1, 4), (4, 1), (3, 4), (4, 3))


@cache
def traffic(trips=ALL_TRIPS):
    """Twenty drives of each trip through a T-junction, and the map that they show."""
    town = town_of([[AT[1], AT[2], AT[3]], [AT[2], AT[4]]], crs=CRS)
    tables = raw_tables(drive(town, trips=20 * len(trips), between=[(AT[a], AT[b]) for a, b in trips]))
    inferred = map_of(*both_ways([AT[1], AT[2], AT[3]], [AT[2], AT[4]]), crs=CRS)
    return tables | split_traces(tables, SplitSettings()) | inferred


@pytest.fixture
def find(tmp_path):
    def run(*elements, tables=None, **settings):
        places = gpd.GeoSeries.from_xy(*np.transpose(list(AT.values())), crs=CRS).to_crs(4326)
        nodes = [node(number, place.x, place.y) for number, place in zip(AT, places, strict=True)]
        (tmp_path / "map.osm").write_text(osm(*nodes, *elements))
        return find_changes(tables or traffic(), ChangeSettings(**settings), MapReader(tmp_path / "map.osm"))

    return run


def only(found):
    (finding,) = found["changes"].itertuples()
    return finding


def test_a_true_map_has_no_findings_and_its_empty_tables_have_their_columns(find):
    empty, full = find(WEST, EAST, NORTH), find(WEST, EAST)
    assert all(table.empty for table in empty.values())
    assert all(empty[name].dtypes.equals(full[name].dtypes) for name in empty)


def test_a_wrong_oneway_carries_its_name_its_fixes_and_its_edit(find):
    found = find(WEST, NORTH, way(20, [2, 6, 3], name="Kai", oneway="yes", **STREET))
    finding, fixes = only(found), found["finding_fixes"]
    assert (finding.kind, finding.name, finding.reference_ids) == ("wrong_oneway", "Kai", "20")
    assert (finding.passes, finding.passes_against, finding.traces) == (40, 40, 40)
    assert json.loads(finding.tags)["oneway"] == "yes"
    assert json.loads(finding.edit) == {"action": "set_tags", "way_ids": [20], "tags": {"oneway": "no"}}
    assert fixes.groupby("supports")["heading_deg"].median().tolist() == pytest.approx([90, 270], abs=5)
    assert found["finding_ways"].set_index("way_id")["node_ids"][20] == "[2, 6, 3]"


@pytest.mark.parametrize(("nodes", "stated", "right"), [([2, 4], "-1", "yes"), ([4, 2], "yes", "-1")])
def test_a_reversed_oneway_gets_the_value_for_the_way_as_it_is_drawn(find, nodes, stated, right):
    tables = traffic(((1, 3), (3, 1), (1, 4), (3, 4)))
    finding = only(find(WEST, EAST, way(30, nodes, oneway=stated, **STREET), tables=tables))
    assert json.loads(finding.edit)["tags"] == {"oneway": right}


def test_a_oneway_through_a_junction_is_one_finding_and_stays_dismissed_by_either_part(find):
    whole = way(10, [1, 2, 6, 3], oneway="yes", **STREET)
    assert only(find(whole, NORTH)).length_m == pytest.approx(600, abs=1)
    for part in (
        [way(10, [1, 2], oneway="yes", **STREET), EAST],
        [way(20, [2, 6, 3], oneway="yes", **STREET), WEST],
    ):
        found = find(whole, NORTH, dismissed=(only(find(*part, NORTH)).finding_id,))
        assert (len(found["changes"]), len(found["dismissed_findings"]), len(found["finding_fixes"])) == (
            0,
            1,
            0,
        )


@pytest.mark.parametrize("exception", [{"oneway:bus": "no"}, {"lanes:psv:backward": "1"}])
def test_a_contraflow_lane_is_no_finding(find, exception):
    assert find(WEST, EAST, way(30, [2, 4], oneway="yes", **STREET, **exception))["changes"].empty


def test_a_missing_road_is_joined_at_a_real_node(find):
    finding = only(find(WEST, EAST))
    edit = json.loads(finding.edit)
    assert (finding.kind, finding.passes, edit["tags"]) == ("missing_road", 80, {"highway": "unclassified"})
    assert {edit["from_node"], edit["to_node"]} == {2, None}


def test_traffic_on_a_pedestrian_street_is_about_its_access(find):
    finding = only(find(WEST, EAST, way(30, [2, 4], highway="pedestrian", name="Markt")))
    assert (finding.kind, finding.name, finding.reference_ids) == ("wrong_access", "Markt", "30")


def test_two_unjoined_nodes_at_one_place_are_a_missing_connection(find):
    finding = only(find(way(10, [1, 2, 3], **STREET), way(30, [5, 4], **STREET)))
    assert (finding.kind, sorted(finding.reference_ids.split(";"))) == ("missing_connection", ["10", "30"])


@pytest.mark.parametrize(
    ("members", "value", "passes"),
    [
        ("w10 n2 w30", "no_left_turn", 20),
        ("w10 n2 w20", "only_straight_on", 20),
        ("w21 w20 w30", "no_right_turn", 20),
    ],
)
def test_a_restriction_that_traffic_breaks_is_reported_unless_it_has_exceptions(find, members, value, passes):
    ways = WEST, NORTH, way(20, [2, 6], **STREET), way(21, [6, 3], **STREET), way(22, [6, 7], **STREET)
    finding = only(find(*ways, relation(7, members, restriction=value)))
    assert (finding.kind, json.loads(finding.edit)["restriction_id"]) == ("broken_restriction", 7)
    assert (finding.passes, finding.passes_against) == pytest.approx((passes, 20), abs=2)
    assert find(*ways, relation(7, members, restriction=value, **{"except": "psv"}))["changes"].empty


def test_a_ban_is_suspected_only_if_the_map_lacks_it(find):
    tables = traffic(tuple(trip for trip in ALL_TRIPS if trip != (1, 4)))
    edit = json.loads(only(find(WEST, EAST, NORTH, tables=tables)).edit)
    assert list(edit.values()) == ["add_restriction", 10, 2, 30, "no_left_turn"]
    banned = relation(7, "w10 n2 w30", restriction="no_left_turn")
    assert find(WEST, EAST, NORTH, banned, tables=tables)["changes"].empty


def test_an_edge_through_scatter_is_no_missing_road(find):
    tables = traffic(((1, 3), (3, 1)))
    xy = ORIGIN + np.random.default_rng(0).uniform((-100, 20), (100, 300), (2000, 2))
    scatter = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "trace": 0, "piece": 1000 + np.arange(2000) // 5})
    fixes = pd.concat([tables["split_traces"], scatter], ignore_index=True)
    assert find(WEST, EAST, tables=tables | {"split_traces": fixes})["changes"].empty


def test_a_shifted_reference_stops_the_search_with_its_shift():
    edges = traffic()["inferred_map"]
    shifted = MapReader(edges.set_geometry(edges.translate(500, 230)))
    with pytest.raises(InputError, match=r"about 5[45]\d m north-east"):
        find_changes(traffic(), ChangeSettings(), shifted)
