from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.outputs.export.findings import export_findings
from roadmap_pipeline.outputs.export.graphs import to_networkx
from roadmap_pipeline.outputs.export.reading import read_map
from roadmap_pipeline.outputs.export.writing import export_formats, export_map
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.plots.stages import stage_picture
from roadmap_pipeline.outputs.privacy import publishable, shown_fixes
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.outputs.tiny_map import ORIGIN, tiny_map, with_findings, with_travel_times

PRIVATE = ExportSettings(min_vehicles=2)


def northmost_m(table):
    return table.total_bounds[3] - ORIGIN[1]


@pytest.mark.parametrize("ending", ["gpkg", "parquet", "geojson"])
def test_by_default_an_export_has_times_by_day_alone(tiny, tmp_path, ending):
    tables = with_findings(tiny)
    for settings, by_day in ((ExportSettings(), True), (ExportSettings(include_traces=True), False)):
        export_map(tables, tmp_path / f"m.{ending}", settings=settings)
        export_findings(tables, tmp_path / f"f.{ending}", settings)
        read = gpd.read_parquet if ending == "parquet" else partial(gpd.read_file, layer=0)
        for table in map(read, tmp_path.iterdir()):
            times = pd.concat([table["first_seen"], table["last_seen"]])
            assert times.equals(times.dt.floor("D")) == by_day


def test_by_default_fixes_are_drawn_only_where_vehicles_share_the_road_and_in_no_order(tiny):
    fixes = shown_fixes(tiny, "split_traces", ExportSettings(), 10**6)
    assert list(fixes) == ["x", "y"]
    assert len(fixes) > len(tiny["split_traces"]) / 3
    assert fixes["y"].max() - ORIGIN[1] < 50
    tiny["split_traces"] = tiny["split_traces"].sample(frac=1, random_state=0)
    assert shown_fixes(tiny, "split_traces", ExportSettings(), 10**6).equals(fixes)


def test_a_door_is_not_drawn_though_many_trips_without_vehicle_ids_end_there():
    along_m = np.arange(0.0, 1000, 10)
    fixes = pd.DataFrame({"trace": np.repeat(range(10), 100), "x": np.tile(along_m, 10), "y": 0.0})
    tables = {"raw_traces": fixes, "traces": pd.DataFrame({"vehicle": [None] * 10})}
    assert shown_fixes(tables, "raw_traces", ExportSettings(), 10**6)["x"].agg(["min", "max"]).tolist() == [
        200,
        790,
    ]


@pytest.mark.parametrize("stage", ["raw_traces", "split_traces", "inferred_map"])
def test_by_default_no_picture_depends_on_where_a_lone_vehicle_went(tiny, stage):
    moved = tiny | {name: tiny[name].copy() for name in ("raw_traces", "split_traces")}
    for name in ("raw_traces", "split_traces"):
        moved[name].loc[moved[name]["y"] > ORIGIN[1] + 60, "x"] -= 90
    for settings in (ExportSettings(), ExportSettings(include_traces=True)):
        is_same = stage_picture(stage, tiny, settings) == stage_picture(stage, moved, settings)
        assert is_same != settings.include_traces


def test_nothing_tells_of_the_road_home(tiny):
    tables = with_findings(tiny) | {"a_later_table": pd.DataFrame()}
    tables["lane_tables"] = tables["inferred_map"][["edge_id", "vehicles", "geometry"]]
    public = publishable(tables, PRIVATE)
    assert set(public["inferred_map"]["edge_id"]) == {11, 12, 13, 15, 16, 17}
    assert public["nodes"].set_index("node_id")["degree"].to_dict() == {1: 2, 2: 3, 3: 4, 4: 3}
    assert set(public["turns"][["from_edge", "to_edge"]].stack()) == {11, 12, 13, 15, 16, 17}
    assert public["areas"].empty
    assert public["changes"]["finding_id"].tolist() == ["f-busy"]
    assert northmost_m(public["lane_tables"]) == 40
    assert not {"raw_traces", "split_traces", "traces", "passes", "reference", "a_later_table"} & set(public)
    assert (public["inferred_map"]["last_seen"].dt.minute == 0).all()


def test_no_export_depends_on_where_the_hidden_road_goes(tiny, tmp_path):
    settings = ExportSettings(min_vehicles=2, formats=tuple(set(ENDINGS) - {"gpkg"}))
    tiny = with_travel_times(tiny)
    here = export_formats(tiny, tmp_path / "here", settings)
    tiny["inferred_map"].loc[3, "geometry"] = shapely.LineString(ORIGIN + np.array([(200, 0), (20, 240)]))
    tiny["split_traces"].loc[lambda fixes: fixes["trace"] > 85, "x"] -= 90
    there = export_formats(tiny, tmp_path / "there", settings)
    assert [path.read_bytes() for path in here] == [path.read_bytes() for path in there]


def test_every_way_out_applies_it(tiny, tmp_path):
    back = read_map(*export_map(tiny, tmp_path / "m.gpkg", settings=PRIVATE))
    assert northmost_m(back["inferred_map"]) == 40
    assert 5 not in to_networkx(tiny, PRIVATE)
    assert len(gpd.read_file(export_findings(with_findings(tiny), tmp_path / "c.gpkg", PRIVATE))) == 1
    assert stage_picture("raw_traces", tiny, PRIVATE) is None
    assert stage_picture("inferred_map", tiny, PRIVATE) != stage_picture("inferred_map", tiny)


def test_an_edge_is_cut_where_all_but_one_vehicle_stop(tiny):
    visits = pd.DataFrame({"trace": [0, 1], "edge_id": 14, "from_m": [0.0, 90.0], "to_m": [95.0, 0.0]})
    tiny["passes"] = pd.concat([tiny["passes"], visits], ignore_index=True)
    tiny["inferred_map"].loc[3, "vehicles"] = 3
    public = publishable(tiny, PRIVATE)
    stub = public["inferred_map"].set_index("edge_id").loc[14]
    assert stub["length_m"] == pytest.approx(100) == stub.geometry.length
    assert northmost_m(public["nodes"]) == pytest.approx(100)
    assert stub["from_node"] == 2
    assert stub["to_node"] not in tiny["nodes"]["node_id"].tolist()
    assert 14 in public["turns"]["to_edge"].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_every_published_place_had_enough_vehicles_within_a_cell(tiny, seed):
    random = np.random.default_rng(seed)
    passes = tiny["passes"].sample(40, random_state=seed)
    length_m = passes[["from_m", "to_m"]].max(axis=1)
    tiny["passes"] = passes = passes.assign(
        from_m=length_m * random.random(40), to_m=length_m * random.random(40)
    )
    passes = passes.merge(tiny["traces"]).merge(tiny["inferred_map"][["edge_id", "geometry"]])
    public = publishable(tiny, ExportSettings(min_vehicles=3))["inferred_map"]
    assert len(public)
    for edge in public.itertuples():
        own = passes[passes["edge_id"] == edge.edge_id]
        low_m, high_m = np.sort(own[["from_m", "to_m"]].to_numpy()).T
        for place in edge.geometry.interpolate(np.linspace(0.01, 0.99, 15), normalized=True):
            along_m = own["geometry"].iloc[0].project(place)
            assert own["vehicle"][(low_m - 26 < along_m) & (along_m < high_m + 26)].nunique() >= 3


def test_without_vehicle_ids_it_is_refused_unless_traces_may_be_counted(tmp_path):
    tables = tiny_map(vehicle_ids=False)
    with pytest.raises(SettingsError, match="count_traces=true"):
        export_map(tables, tmp_path / "m.gpkg", settings=PRIVATE)
    assert not list(tmp_path.iterdir())
    counted = {k: publishable(tables, ExportSettings(min_vehicles=k, count_traces=True)) for k in (2, 3)}
    assert [14 in public["inferred_map"]["edge_id"].tolist() for public in counted.values()] == [True, False]


def test_the_counts_in_a_map_file_do_not_satisfy_it(tiny, tmp_path):
    with pytest.raises(SettingsError, match="Pass --traces"):
        publishable(read_map(*export_map(tiny, tmp_path / "m.gpkg")), PRIVATE)


def test_a_well_driven_town_keeps_nearly_all_its_shared_roads(town):
    edges = town["inferred_map"]
    public = publishable(town, ExportSettings(min_vehicles=5))["inferred_map"]
    assert public["vehicles"].min() >= 5
    assert public["length_m"].sum() > 0.9 * edges["length_m"][edges["vehicles"] >= 5].sum()
