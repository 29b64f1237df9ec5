import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.matching.network import free_flow_kmh
from roadmap_pipeline.matching.restrictions import broken_restrictions
from roadmap_pipeline.matching.route_choice import network_matcher
from roadmap_pipeline_tests.matching.towns import every, fixes_at, network_of, write_osm

CROSSING = {
    1: ([(-600, 0), (0, 0)], {}),
    2: ([(0, 0), (0, 80), (0, 600)], {}),
    3: ([(0, 0), (80, 0), (600, 0)], {}),
    4: ([(80, 0), (80, 80), (0, 80)], {}),
}
"""A left turn from 1 to 2, and a way round by 3 and 4."""
DIVIDED = {
    1: ([(-600, 0), (0, 0)], {"oneway": "yes"}),
    2: ([(0, -600), (0, 0)], {}),
    3: ([(0, 40), (0, 20), (0, 0)], {}),
    4: ([(0, 40), (-600, 40)], {"oneway": "yes"}),
    5: ([(0, 0), (100, 0), (100, 40), (0, 40)], {"oneway": "yes"}),
    6: ([(0, 20), (20, 20)], {}),
}
"""Two carriageways, 1 and 4, with a crossing by 3 and a loop by 5."""


def matched(network, places):
    step_m = np.median(np.hypot(*np.diff(places, axis=0).T))
    return network_matcher(network, 3.0, step_m).match(fixes_at(places))


def driven(tmp_path, ways, places, restrictions=(), mode="drive"):
    """The ways driven in turn, and the restrictions broken."""
    network = network_of(write_osm(tmp_path / "map.osm", ways, restrictions), mode)
    match = matched(network, places)
    way = network.graph.attributes.way[match.passes["edge"]]
    broken = broken_restrictions(match, network.graph, network.bans)
    return way[np.diff(way, prepend=0) != 0].tolist(), broken.dropna().tolist()


@pytest.mark.parametrize(
    "restriction", [("no_left_turn", 1, (0, 0), 2), ("only_straight_on", 1, (0, 0), 3)], ids=["no", "only"]
)
def test_a_route_keeps_a_restriction_unless_the_fixes_show_it_broken(tmp_path, restriction):
    sparse, dense = [(-550, 0), (-200, 0), (0, 200), (0, 550)], every(15, (-200, 0), (0, 0), (0, 200))
    assert driven(tmp_path, CROSSING, sparse) == ([1, 2], [])
    assert driven(tmp_path, CROSSING, sparse, [restriction]) == ([1, 3, 4, 2], [])
    assert driven(tmp_path, CROSSING, sparse[::-1], [restriction]) == ([2, 1], [])
    assert driven(tmp_path, CROSSING, dense, [restriction]) == ([1, 2], [901])


def test_a_restriction_by_way_of_a_road_binds_only_those_who_come_from_its_first_way(tmp_path):
    ban = [("no_u_turn", 1, [3], 4)]
    back, across = [(-550, 0), (-200, 0), (-200, 40), (-550, 40)], [(0, -550), (0, -200), (-300, 40)]
    assert driven(tmp_path, DIVIDED, back) == ([1, 3, 4], [])
    assert driven(tmp_path, DIVIDED, back, ban) == ([1, 5, 4], [])
    assert driven(tmp_path, DIVIDED, across, ban) == ([2, 3, 4], [])
    dense = every(10, (-200, 0), (0, 0), (0, 40), (-200, 40))
    assert driven(tmp_path, DIVIDED, dense, ban) == ([1, 3, 4], [901])


def test_a_ban_on_u_turns_leaves_its_way_open_straight_on(tmp_path):
    network = network_of(write_osm(tmp_path / "map.osm", CROSSING, [("no_u_turn", 3, (80, 0), 3)]))
    assert [ban.path[0] ^ ban.path[1] for ban in network.bans] == [1, 1]


@pytest.mark.parametrize(("mode", "way"), [("drive", 3), ("walk", 2)])
def test_a_driver_takes_the_faster_road_and_a_walker_the_shorter(tmp_path, mode, way):
    ways = {
        1: ([(-400, 0), (0, 0)], {}),
        2: ([(0, 0), (500, 0)], {"highway": "living_street"}),
        3: ([(0, 0), (100, 60), (400, 60), (500, 0)], {"highway": "primary"}),
        4: ([(500, 0), (900, 0)], {}),
    }
    assert driven(tmp_path, ways, [(-100, 0), (600, 0)], mode=mode)[0] == [1, way, 4]


@pytest.mark.parametrize("step_m", [10, 40, 150, 260])
def test_fixes_along_a_oneway_are_matched_against_it(tmp_path, step_m):
    ways = {1: ([(-600, 0), (0, 0)], {}), 2: ([(600, 0), (0, 0)], {"oneway": "yes"})}
    network = network_of(write_osm(tmp_path / "map.osm", ways))
    passes = matched(network, every(step_m, (-590, 0), (590, 0))).passes
    assert passes["forward"].tolist() == [True, False]
    assert passes["driven_m"].sum() > 1000


def test_a_speed_limit_moves_the_speed_that_the_class_suggests():
    roads = pd.DataFrame({"highway": "primary", "maxspeed": [None, "none", "50", "30", "50 mph", "80"]})
    unknown, no_limit, usual, slow, in_mph, fast = free_flow_kmh(roads)
    assert slow < unknown == no_limit == pytest.approx(usual)
    assert usual < in_mph == pytest.approx(fast, rel=0.01)
    assert free_flow_kmh(pd.DataFrame(index=[0])).tolist() == [30]
