import numpy as np
import pytest
import shapely

from roadmap_pipeline.simulation.roads import Road, town_of
from roadmap_pipeline.simulation.samples import write_sample
from roadmap_pipeline.simulation.towns import make_city, make_town


@pytest.mark.parametrize("seed", range(8))
def test_a_town_has_every_situation_and_only_bridges_cross_without_a_node(seed):
    edges = make_town(seed, motorway=True).edges
    kinds = "street oneway avenue overpass roundabout winding dead_end depot motorway ramp"
    assert set(edges["kind"]) == set(kinds.split())
    one, other = edges.sindex.query(edges.geometry, predicate="crosses")
    bridge = (edges["kind"] == "overpass").to_numpy()
    assert len(one) == 8
    assert (bridge[one] | bridge[other]).all()


def test_towns_differ_by_seed_and_by_nothing_else():
    assert make_town(1).edges.equals(make_town(1).edges)
    assert make_town(1).edges.length.sum() != make_town(2).edges.length.sum()


def test_hand_made_roads_are_cut_where_they_share_a_vertex():
    town = town_of([[(-100, 0), (0, 0), (50, 0), (100, 0)], Road([(0, 0), (0, 80)], oneway=True)])
    assert town.edges.length.tolist() == [100, 100, 80]
    assert town.edges["oneway"].tolist() == [False, False, True]


def test_a_city_has_an_edge_for_each_side_of_each_block():
    edges = make_city(10).edges
    assert len(edges) == 2 * 10 * 11
    assert np.all(shapely.get_num_coordinates(edges.geometry) == 2)


def test_the_sample_is_the_same_each_time(tmp_path):
    first, second = (write_sample("town", tmp_path / name) for name in "ab")
    assert first.sources[0].read_bytes() == second.sources[0].read_bytes()
    assert first.reference.read_bytes() == second.reference.read_bytes()
