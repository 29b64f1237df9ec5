import importlib.util
import re

import geopandas as gpd
import numpy as np
import pytest
import shapely

import roadmap_pipeline as api
from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.evaluation.metrics import evaluate
from roadmap_pipeline.evaluation.reference import in_metres
from roadmap_pipeline.evaluation.settings import EvaluationSettings
from roadmap_pipeline.graph.reading.maps import MapReader
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.towns import make_town
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.evaluation.maps import lines
from roadmap_pipeline_tests.simulation.tables import raw_tables

MAIN, SIDE = [(-600, 0), (0, 0), (600, 0)], [(0, -600), (0, 0), (0, 600)]
HEADLINES = ["geo_f_5m", "topo_f", "route_agreement", "junction_f"]


def scores(edges, reference=None, traces=None, infer=None, **settings):
    tables = {"inferred_map": edges} | (traces or {})
    reader = None if reference is None else MapReader(reference)
    result = evaluate(tables, EvaluationSettings(**settings), reader, infer=infer)
    return result["evaluation_metrics"].set_index("metric")["value"]


def driven(*between, trips=20):
    tables = raw_tables(drive(town_of([MAIN, SIDE]), trips=trips, between=between))
    return tables | split_traces(tables, SplitSettings())


@pytest.mark.parametrize("crs", [3857, 4326, 32631])
def test_a_town_scores_one_against_itself_however_it_is_cut_and_projected(tmp_path, crs):
    edges = make_town(1, motorway=True).edges[["oneway", "geometry"]]
    edges.to_crs(crs).to_parquet(tmp_path / "map.parquet")
    edges.assign(geometry=edges.segmentize(30)).to_crs(4326).to_parquet(tmp_path / "reference.parquet")
    found = api.evaluate(tmp_path / "map.parquet", tmp_path / "reference.parquet").metrics
    assert [found[name] for name in HEADLINES] == pytest.approx([1, 1, 1, 1], rel=0.01)
    assert found["map_km"] == pytest.approx(edges.length.sum() / 1000, rel=0.001)


def test_a_map_across_the_antimeridian_gets_a_zone_beside_it():
    edges = lines([(179.98, -17), (179.99, -17)], [(179.99, -17), (-179.99, -17)], crs=4326)
    assert in_metres(edges).crs == "EPSG:32760"


def test_geo_counts_length_within_each_distance():
    found = scores(lines([(-600, 12), (0, 12)]), lines(MAIN))
    assert found[["geo_f_10m", "geo_precision_15m"]].tolist() == [0, 1]
    assert found["geo_recall_15m"] == pytest.approx((600 + 9) / 1200, abs=0.002)


def test_a_road_at_right_angles_is_no_match():
    assert scores(lines([(0, -40), (0, 40)]), lines(MAIN))["geo_f_50m"] == 0


def test_crumbs_earn_no_recall():
    assert (
        scores(lines(*[[(x, 0), (x + 5, 0)] for x in range(-600, 600, 20)]), lines(MAIN))["geo_recall_15m"]
        == 0
    )


def test_a_reversed_oneway_keeps_geo_and_loses_topo_and_routes():
    found = scores(lines(MAIN[::-1], oneway=[0]), lines(MAIN, oneway=[0]))
    assert found[HEADLINES[:3]].tolist() == [1, 0, 0]


def test_a_bridge_in_place_of_a_junction_keeps_geo_and_loses_the_rest():
    found = scores(lines(MAIN, SIDE[::2]), lines(MAIN, SIDE))
    assert found[["geo_f_5m", "topo_precision", "junction_f", "reachable_share"]].tolist() == [1, 1, 0, 0.5]
    assert found["topo_recall"] < 0.95
    assert found["route_agreement"] < 0.5


def test_a_oneway_that_leads_nowhere_is_not_mutually_reachable():
    assert scores(lines(MAIN, SIDE, oneway=[1]))["reachable_share"] == 0.5


def test_a_score_that_means_nothing_is_left_out():
    short = lines([(0, 0), (200, 0)])
    assert not {"route_agreement", "junction_f"} & set(scores(short, short).index)


def test_roads_outside_the_reference_are_not_judged():
    found = scores(lines(MAIN, [(0, 400), (800, 400)]), lines(MAIN))
    assert found[["map_km", "compared_km", "geo_precision_5m"]].tolist() == [2, 1.2, 1]


def test_traces_crop_the_reference_to_the_roads_and_directions_driven():
    edges, reference = lines(MAIN, oneway=[0]), lines(MAIN, SIDE)
    assert scores(edges, reference)["geo_recall_5m"] == pytest.approx(0.5)
    cropped = scores(edges, reference, driven((MAIN[0], MAIN[-1])))
    assert cropped[["reference_km", *HEADLINES[:3]]].tolist() == pytest.approx([1.2, 1, 1, 1], abs=0.03)


def test_the_result_says_what_was_compared():
    tables, reference = {"inferred_map": lines(MAIN)}, lines(MAIN, SIDE)
    whole = evaluate(tables, EvaluationSettings(), MapReader(reference))
    assert "2.4 km of roads of the whole reference" in whole["evaluation_scope"]["statement"].item()
    marked = evaluate(
        tables, EvaluationSettings(), MapReader(reference.assign(forward=[0, 0], backward=[3, 0]))
    )
    assert marked["reference"][["reference_id", "oneway"]].to_numpy().tolist() == [["way/0", True]]
    assert marked["reference"].geometry[0].coords[0] == MAIN[-1]


def test_traces_that_leave_the_map_are_broken():
    traces = driven((MAIN[0], MAIN[-1]), (MAIN[0], SIDE[-1]))
    assert scores(town_of([MAIN, SIDE]).edges, None, traces)["traces_unbroken_share"] == 1
    assert scores(lines(MAIN), None, traces)["traces_unbroken_share"] == 0.5


def test_held_out_traces_are_hidden_from_the_second_inference():
    seen = []

    def infer(tables):
        seen.extend(tables["split_traces"]["trace"].unique())
        return {"inferred_map": lines(SIDE)}

    found = scores(lines(MAIN), None, driven((MAIN[0], MAIN[-1]), trips=40), infer, held_out_share=0.3)
    assert 0 < found["held_out_traces"] == 40 - len(seen)
    assert found[["traces_unbroken_share", "held_out_traces_unbroken_share"]].tolist() == [1, 0]


def test_mistakes_get_a_message():
    with pytest.raises(InputError, match="no road within"):
        scores(lines(MAIN), lines([(9000, 0), (9500, 0)]))
    with pytest.raises(InputError, match="local metres"):
        scores(lines(MAIN), lines([(0, 0), (0.01, 0)], crs=4326))
    with pytest.raises(SettingsError, match="needs the traces"):
        scores(lines(MAIN), held_out_share=0.2)


@pytest.mark.parametrize("name", ["chicago", "athens_small"])
def test_the_scores_agree_with_the_independent_scorer(shared, tmp_path, name):
    spec = importlib.util.spec_from_file_location("score_map", shared / "yardstick" / "score_map.py")
    yardstick = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(yardstick)
    # Its own 600 random seeds leave a sampling error as large as the difference allowed.
    yardstick.SEEDS = 2400
    truth = gpd.read_file(shared / "data" / name / "driven.geojson")
    edges = truth[truth["forward"] + truth["backward"] > 1].to_crs(truth.estimate_utm_crs())
    ways = np.where(edges["forward"] > 0, edges.geometry, edges.reverse())
    edges = edges.assign(
        oneway=edges[["forward", "backward"]].min(axis=1) == 0,
        geometry=shapely.transform(ways, lambda xy: xy + 9 * np.sin(xy[:, ::-1] / 40)),
    ).set_crs(edges.crs)
    edges.to_parquet(tmp_path / "map.parquet")

    ours, theirs = scores(edges, truth), yardstick.score(tmp_path / "map.parquet", shared / "data" / name)
    names = {"topo_precision": "topo_p", "topo_recall": "topo_r", "route_agreement": "routes"}
    for limit_m in (5, 10, 15, 20, 50):
        names |= {f"geo_{part}_{limit_m}m": f"geo_{part[0]}{limit_m}" for part in ("precision", "recall")}
    assert ours[list(names)].to_dict() == pytest.approx(
        {our: theirs[their] for our, their in names.items()}, abs=0.02
    )


def test_noisy_traces_open_no_shortcuts_in_the_cropped_reference(shared):
    data = shared / "data" / "chicago"
    traces = {"traces": data / "traces.zip", "crs": "EPSG:32616"}
    driven_roads = api.evaluate(data / "driven.geojson", data / "driven.geojson").tables["reference"]
    found = api.evaluate(api.Result({"inferred_map": driven_roads}), data / "reference.parquet", **traces)
    assert found.metrics["route_agreement"] > 0.75  # 0.80, and 0.64 with no penalty on crossovers


@pytest.mark.parametrize(
    ("east_m", "north_m", "hint"),
    [
        (0, 0, None),
        (3, -2, None),
        (20, 0, r"(1[89]|2[012]) m east"),
        (-90, -90, r"12\d m south-west"),
        (500, 230, r"5[45]\d m north-east"),
    ],
)
def test_a_reference_that_lies_beside_the_map_gets_a_hint(east_m, north_m, hint):
    edges = make_town(1).edges
    reference = edges.set_geometry(edges.translate(east_m, north_m))
    scope = evaluate({"inferred_map": edges}, EvaluationSettings(), MapReader(reference))["evaluation_scope"]
    assert bool(re.search(hint or "seems to lie", scope["statement"].item())) == bool(hint)


@pytest.mark.parametrize("roads", [[], [[(0, 900), (50, 900)]]], ids=["empty", "one edge with no fix"])
def test_a_map_or_a_reference_that_no_fix_matches_gives_no_comparison(roads):
    traces, elsewhere = driven((MAIN[0], MAIN[-1])), lines([(0, 300), (50, 300)])
    found = scores(lines(*roads), lines(MAIN, SIDE), traces)
    assert found[["map_km", "fixes_matched_share"]].tolist() == [0.05 * len(roads), 0]
    assert "geo_f_15m" not in found
    assert "geo_f_15m" not in scores(lines(MAIN), elsewhere, traces)


def test_roads_beyond_an_extract_are_not_judged_though_its_ways_run_out_there():
    grid = [[(x, y) for y in (0, 200, 400)] for x in (0, 200, 400)]
    grid += [[point[::-1] for point in street] for street in grid]
    leaving = [[(400, 200), (3000, 200)], [(200, 400), (200, 3000)]]
    found = scores(lines(*grid, *leaving, [(1500, 600), (600, 1500)]), lines(*grid, *leaving))
    assert found["geo_precision_5m"] == 1
