from itertools import pairwise, permutations

import pandas as pd
import pytest

from roadmap_pipeline import infer
from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.findings.changes import find_changes
from roadmap_pipeline.findings.identity import dismissal_of
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.outputs.export.reading import read_map
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.simulation.samples import write_sample
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline_tests.evaluation.maps import MARCH, both_ways, lines, map_of

WEST, MIDDLE, EAST, NORTH, SOUTH = (-300, 0), (0, 0), (300, 0), (0, 300), (0, -300)
MAIN, SIDE = [WEST, MIDDLE, EAST], [MIDDLE, NORTH]
T_JUNCTION = [[start, MIDDLE, end] for start, end in permutations([WEST, EAST, NORTH], 2)]


def changes(tables, reference=None, earlier=None, **settings):
    earlier = earlier and earlier["inferred_map"]
    reader = None if reference is None else MapReader(reference)
    return find_changes(tables, ChangeSettings(**settings), reader, earlier)["changes"]


def kinds(*arguments, **settings):
    return changes(*arguments, **settings)["kind"].tolist()


def test_a_true_reference_has_no_findings_nor_has_a_road_that_nobody_drove():
    assert kinds(map_of(*T_JUNCTION), lines(MAIN, SIDE, [MIDDLE, SOUTH])) == []


def test_with_nothing_to_compare_the_table_is_empty_and_has_the_same_columns():
    empty, full = changes(map_of(MAIN)), changes(map_of(*T_JUNCTION), lines(MAIN))
    assert empty.empty
    assert empty.dtypes.equals(full.dtypes)


def test_a_missing_road_has_its_evidence_and_the_id_of_the_road_that_it_joins():
    (finding,) = changes(map_of(*T_JUNCTION), lines(MAIN)).itertuples()
    assert (finding.kind, finding.rank, finding.passes, finding.vehicles) == ("missing_road", 1, 120, 7)
    assert (finding.first_seen, finding.reference_ids) == (MARCH, "way/0")
    assert finding.geometry.equals(lines(SIDE).geometry[0])


def test_a_road_with_few_passes_is_no_finding():
    assert kinds(map_of(*T_JUNCTION, passes=1), lines(MAIN)) == []


def test_a_road_that_runs_on_past_the_edge_of_the_reference_is_no_finding():
    assert kinds(map_of(*both_ways([WEST, EAST, (900, 0)])), lines(MAIN)) == []


def test_a_missing_carriageway_is_no_wrong_oneway():
    eastward, westward = [(0, -4), (400, -4)], [(400, 5), (0, 5)]
    assert kinds(map_of(eastward, westward), lines(eastward, oneway=[0])) == ["missing_road"]


@pytest.mark.parametrize("side_m", [4, 10, 18])
def test_one_line_or_two_for_a_dual_carriageway_is_no_finding(side_m):
    dual = [[(0, -side_m), (400, -side_m)], [(400, side_m), (0, side_m)]]
    assert kinds(map_of(*both_ways([(0, 0), (400, 0)])), lines(*dual, oneway=[0, 1])) == []
    assert "suspected_oneway" not in kinds(map_of(*dual), lines([(0, 0), (400, 0)]))


@pytest.mark.parametrize("routes", [[MAIN], both_ways(MAIN)])
def test_a_oneway_driven_against_its_direction(routes):
    (finding,) = changes(map_of(*routes), lines(MAIN[::-1], oneway=[0])).itertuples()
    assert (finding.kind, finding.passes, finding.reference_ids) == ("wrong_oneway", 30, "way/0")
    assert finding.geometry.coords[0] == WEST


def test_a_reversed_carriageway_is_found_beside_a_right_one():
    eastward, westward = [(0, -6), (400, -6)], [(400, 6), (0, 6)]
    found = changes(map_of(eastward, westward), lines(eastward, westward[::-1], oneway=[0, 1]))
    assert found[["kind", "reference_ids"]].to_numpy().tolist() == [["wrong_oneway", "way/1"]]


def test_a_oneway_is_suspected_only_with_many_passes_and_a_reference_that_states_directions():
    assert kinds(map_of([WEST, EAST]), lines(MAIN)) == ["suspected_oneway"]
    assert kinds(map_of([WEST, EAST], passes=10), lines(MAIN)) == []
    assert kinds(map_of([WEST, EAST]), lines(MAIN).drop(columns="oneway")) == []


@pytest.mark.parametrize("side", [[(0, 2), NORTH], [SOUTH, NORTH]], ids=["stops short", "crosses"])
def test_a_junction_that_the_reference_does_not_join(side):
    (finding,) = changes(map_of(*T_JUNCTION), lines(MAIN, side)).itertuples()
    assert finding.kind == "missing_connection"
    assert sorted(finding.reference_ids.split(";")) == ["way/0", "way/1"]


def test_a_loop_that_all_buses_drive_one_way_is_not_suspected():
    loop = [WEST, EAST, NORTH, WEST]
    assert kinds(map_of(loop), lines(loop)) == []


def test_a_cut_corner_is_no_missing_road_but_a_diagonal_is():
    reference = lines([WEST, MIDDLE, NORTH], [NORTH, (-300, 300), WEST])
    assert kinds(map_of(*both_ways([WEST, (-35, 0), (0, 35), NORTH])), reference) == []
    assert kinds(map_of(*both_ways([WEST, (-150, 0), (0, 150), NORTH])), reference) == ["missing_road"]


def test_a_missing_road_is_found_beside_a_path_that_nobody_drove():
    path = [(-60, 14), (60, 14)]
    assert kinds(map_of(*both_ways([WEST, EAST])), lines([WEST, (-60, 0)], [(60, 0), EAST], path)) == [
        "missing_road"
    ]


def test_a_gap_in_a_road_is_one_missing_connection():
    reference = lines([WEST, (-5, 0)], [(5, 0), EAST])
    assert kinds(map_of(*both_ways([WEST, EAST])), reference) == ["missing_connection"]


def test_a_turn_that_nobody_makes():
    routes = [route for route in T_JUNCTION if route != [WEST, MIDDLE, NORTH]]
    (finding,) = changes(map_of(*routes), lines(MAIN, SIDE)).itertuples()
    assert finding.kind == "suspected_turn_ban"
    assert list(finding.geometry.coords) == [(-40, 0), MIDDLE, (0, 40)]


def test_a_road_drawn_beside_its_traffic():
    routes = both_ways([WEST, (-200, 0), (-150, 25), (150, 25), (200, 0), EAST])
    assert kinds(map_of(*routes), lines([WEST, EAST])) == ["misplaced_road"]


def test_new_and_unused_roads():
    before, after = map_of(*both_ways(MAIN)), map_of(*T_JUNCTION)
    assert kinds(after, None, before) == ["new_road"]
    assert kinds(before, None, after) == ["unused_road"]
    assert kinds(after, None, after) == []


@pytest.mark.parametrize(("passes", "expected"), [(60, ["unused_road"]), (31, [])])
def test_a_road_still_in_the_map_is_unused_once_enough_traffic_has_passed_it_by(passes, expected):
    before, after = map_of(*T_JUNCTION), map_of(*T_JUNCTION, days=(0, 20), passes=passes)
    edges = after["inferred_map"]
    edges.loc[edges.bounds["maxy"] > 0, "last_seen"] = MARCH + pd.Timedelta(days=10)
    assert kinds(after, None, before) == expected


def test_an_earlier_map_of_another_place_makes_every_road_new_and_none_unused():
    assert kinds(map_of([WEST, EAST]), None, map_of([(9000, 0), (9500, 0)])) == ["new_road"]


def test_busier_findings_rank_first():
    routes = [SIDE, SIDE, SIDE, [(150, 0), (150, -200)], *both_ways(MAIN)]
    found = changes(map_of(*routes), lines(MAIN))
    assert found[["rank", "passes"]].to_numpy().tolist() == [[1, 90], [2, 30]]


def test_an_id_holds_when_the_road_moves_and_grows():
    reference = lines(MAIN, [MIDDLE, SOUTH])
    first = changes(map_of([MIDDLE, (0, 120)], passes=6), reference)
    later = changes(map_of([(4, 400), (3, 200), (2, -1)]), reference)
    assert first["finding_id"].tolist() == later["finding_id"].tolist()


@pytest.mark.parametrize("crs", [None, "EPSG:32631"])
def test_a_dismissed_road_stays_dismissed_when_it_joins_another_and_its_neighbour_stays(crs):
    reference = lines(MAIN, [(-400, 300), (300, 300)], crs=crs)
    first = changes(map_of([(100, 0), (100, 120)], crs=crs), reference)
    dismissed = (dismissal_of(first, first["finding_id"].item()),)
    later = map_of([(102, 0), (99, 150), (-350, 300)], [(160, 0), (160, 120)], crs=crs)
    assert len(changes(later, reference)) == 2
    assert changes(later, reference, dismissed=dismissed).bounds["minx"].tolist() == [160]


def test_a_bare_id_dismisses_its_finding():
    tables, reference = map_of(MAIN), lines(MAIN[::-1], oneway=[0])
    assert kinds(tables, reference, dismissed=tuple(changes(tables, reference)["finding_id"])) == []


def test_mistakes_get_a_message():
    tables = map_of(MAIN)
    with pytest.raises(InputError, match="no road within"):
        changes(tables, lines([(9000, 0), (9500, 0)]))
    with pytest.raises(InputError, match="no column edge_id"):
        changes({"inferred_map": lines(MAIN)}, lines(MAIN))
    with pytest.raises(SettingsError, match="not the id of a finding"):
        changes(tables, lines(MAIN), dismissed=("number 3",))
    with pytest.raises(SettingsError, match="no finding"):
        dismissal_of(changes(tables, lines(MAIN)), "missing_road-00")


def test_the_faults_of_the_sample_are_found_alike_in_the_tables_and_in_the_exported_file(tmp_path):
    sample = write_sample("town", tmp_path)
    tables, reference = infer(sample.sources).tables, sample.reference
    export_map(tables, tmp_path / "map.gpkg")
    stored, exported = changes(tables, reference), changes(read_map(tmp_path / "map.gpkg"), reference)
    in_the_yard = stored.intersects(make_town(seed=1, motorway=True).depot)  # driven, and on no map
    assert sorted(stored["kind"][~in_the_yard]) == ["missing_road", "wrong_oneway"]
    assert stored["finding_id"].tolist() == exported["finding_id"].tolist()


def test_an_empty_map_has_no_findings():
    tables = map_of(*T_JUNCTION)
    empty = {name: table[:0] for name, table in tables.items()}
    assert kinds(empty, lines(MAIN), empty) == kinds(empty, None, tables) == []


def test_streets_past_the_edge_of_an_extract_are_not_missing_but_one_within_it_is():
    rows = [[(x, y) for x in range(0, 1400, 200)] for y in range(0, 1400, 200)]
    streets = [*rows, *([point[::-1] for point in row] for row in rows)]
    blocks = [list(block) for street in streets for block in pairwise(street)]
    extract = [block for block in blocks if block[0][0] < 900 and block != [(400, 600), (600, 600)]]
    (finding,) = (
        changes(map_of(*both_ways(*streets, [(1200, 0), (3000, 0)])), lines(*extract))
        .query("kind == 'missing_road'")
        .itertuples()
    )
    assert finding.geometry.centroid.coords[0] == pytest.approx((500, 600), abs=10)
