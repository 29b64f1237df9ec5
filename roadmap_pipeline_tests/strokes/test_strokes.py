import numpy as np
import pytest

from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.strokes.clusters import find_clusters
from roadmap_pipeline.strokes.settings import ClusterSettings
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.simulation.tables import raw_tables
from roadmap_pipeline_tests.strokes.passes import farthest_m, later_stages, passes_along, preset

EAST = [(0, 0), (600, 0)]
both_presets = pytest.mark.parametrize("paper", [False, True])


def strokes_of(points, cluster, paper=False, **values):
    return later_stages(points, cluster, paper, **values)["grouped_strokes"]


@both_presets
def test_the_clusters_of_a_straight_road_become_one_stroke(paper):
    points = passes_along(EAST)
    strokes = strokes_of(points, (points["x"] // 100).clip(0, 5), paper)
    assert strokes[["stroke", "traces", "fixes"]].to_numpy().tolist() == [[0, 6, len(points)]]
    assert strokes.length.item() == pytest.approx(600, abs=10)
    assert farthest_m(strokes, EAST) < 2


@pytest.mark.parametrize(
    ("turn_deg", "paper", "expected"), [(15, False, 1), (45, False, 2), (45, True, 1), (75, True, 2)]
)
def test_a_stroke_bends_no_more_than_the_last_angle(turn_deg, paper, expected):
    turn = np.radians(turn_deg)
    points = passes_along([(-200, 0), (0, 0), (200 * np.cos(turn), 200 * np.sin(turn))])
    assert len(strokes_of(points, points["heading_deg"] < 89, paper)) == expected


@pytest.mark.parametrize(
    ("apart_m", "paper", "expected"), [(1, False, 1), (9, False, 2), (9, True, 1), (20, True, 2)]
)
def test_parallel_lines_are_grouped_only_within_their_sigmas(apart_m, paper, expected):
    points = passes_along(EAST, [(0, apart_m), (600, apart_m)], passes=12)
    assert len(strokes_of(points, points["trace"] // 12, paper)) == expected


@pytest.mark.parametrize(
    ("gap_m", "paper", "expected"), [(15, False, 1), (80, False, 2), (80, True, 1), (120, True, 2)]
)
def test_a_driven_gap_is_bridged_up_to_a_limit(gap_m, paper, expected):
    points = passes_along(EAST)
    cluster = np.select([points["x"] < 200, points["x"] > 200 + gap_m], [0, 1], -1)
    assert len(strokes_of(points, cluster, paper)) == expected


@pytest.mark.parametrize(("paper", "expected"), [(False, 2), (True, 1)])
def test_only_the_papers_final_pass_bridges_a_gap_that_nobody_drove(paper, expected):
    points = passes_along([(0, 0), (200, 0)], [(220, 0), (400, 0)])
    assert len(strokes_of(points, points["trace"] // 6, paper)) == expected


def test_a_staggered_junction_is_not_cut_across():
    points = passes_along([(0, 0), (200, 0), (200, 18), (400, 18)])
    cluster = np.where(points["heading_deg"] < 89, -1, points["y"] > 9)
    assert len(strokes_of(points, cluster, max_gap_m=60)) == 2
    assert len(strokes_of(points, cluster, max_gap_m=60, max_jog_m=None)) == 1


@pytest.mark.parametrize(("passes", "expected"), [(2, 0), (3, 1)])
def test_the_paper_drops_strokes_of_two_traces(passes, expected):
    points = passes_along(EAST, passes=passes)
    assert len(strokes_of(points, np.zeros(len(points)), paper=True)) == expected


@both_presets
def test_no_clusters_give_empty_tables_with_the_same_columns(paper):
    points = passes_along(EAST)
    empty, full = (later_stages(points, np.full(len(points), cluster), paper) for cluster in (-1, 0))
    for name in ("centerlines", "topology_graph", "cluster_traces", "grouped_strokes"):
        assert empty[name].empty
        assert empty[name].dtypes.equals(full[name].dtypes), name


@both_presets
def test_a_towns_strokes_lie_on_its_roads_whatever_the_threads(paper, monkeypatch):
    town = make_town(1)
    tables = split_traces(
        raw_tables(drive(town, seed=1, trips=150, parked_s=0)), preset(SplitSettings, paper)
    )

    def strokes_with(threads):
        monkeypatch.setattr("roadmap_pipeline.compute.kernels.thread_count", lambda: threads)
        points = find_clusters(tables, preset(ClusterSettings, paper))["point_clusters"]
        return strokes_of(points, points["cluster"], paper)

    strokes = strokes_with(1)
    on_road_m = strokes.intersection(town.edges.buffer(10).union_all()).length.sum()
    assert on_road_m > 0.95 * strokes.length.sum()
    assert on_road_m > town.edges.length.sum()
    assert strokes.equals(strokes_with(3))
