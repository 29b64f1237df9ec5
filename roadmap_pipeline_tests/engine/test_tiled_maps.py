import shutil

import numpy as np
import pandas as pd
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.compute import batches
from roadmap_pipeline.engine.stages import STAGE_BY_NAME
from roadmap_pipeline.errors import SettingsError, TooLittleDataError
from roadmap_pipeline.outputs.plots.stages import stage_picture
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.simulation.towns import CRS, ORIGIN
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces import sources
from roadmap_pipeline.traces.scales import choose_tile_m
from roadmap_pipeline_tests.engine.conftest import CITY, TILED, write_log


def test_small_data_is_one_tile(untiled):
    assert untiled.tables["scales"]["tile_m"].item() == 0
    assert "tiles" not in untiled.tables


def test_tiles_shrink_as_the_data_gets_denser():
    xy = np.random.default_rng(0).uniform(0, 32_000, (10_000, 2))
    assert [choose_tile_m(xy, fixes) for fixes in (10**6, 10**7, 10**8, 10**10)] == [0, 8_000, 2_000, 2_000]


def test_a_tile_that_is_all_halo_is_refused(logs):
    with pytest.raises(SettingsError, match="500 m or more"):
        api.infer(logs, crs=CRS, settings={"split_traces.tile_m": 2})


def test_the_tiled_map_is_the_untiled_one(tiled, untiled):
    assert len(tiled.tables["tiles"]) >= 4
    scores = api.evaluate(api.Result({"inferred_map": tiled.edges}), untiled).metrics
    assert min(scores["topo_f"], scores["route_agreement"]) > 0.98
    assert (tiled.nodes["degree"] == 1).sum() <= (untiled.nodes["degree"] == 1).sum()


@pytest.mark.parametrize("stage", ["point_clusters", "topology_graph"])
def test_tiled_stages_have_pictures(tiled, stage):
    assert stage_picture(stage, tiled.tables, ExportSettings()).startswith(b"\x89PNG")


def test_small_batches_change_no_table_but_the_travel_times(logs, tiled, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 2_000)
    monkeypatch.setattr(sources, "BATCH_BYTES", 1)
    scales = {f"split_traces.{name}": value.item() for name, value in tiled.tables["scales"].items()}
    batched = api.infer(logs, crs=CRS, settings=scales).tables
    assert len(batched["split_traces"]) > 4 * batches.BATCH_ROWS
    fitted_to_one_batch = STAGE_BY_NAME["travel_times"].writes
    for name, table in tiled.tables.items():
        if name in fitted_to_one_batch:
            continue
        pd.testing.assert_frame_equal(batched[name], table, obj=name, atol=0.011)


def test_batches_that_a_filter_empties_are_accounted_for(logs, monkeypatch):
    settings = {"raw_traces.vehicles": ["3"]}
    whole = api.inspect(logs, crs=CRS, settings=settings)
    monkeypatch.setattr(batches, "BATCH_ROWS", 2_000)
    assert api.inspect(logs, crs=CRS, settings=settings) == whole
    with pytest.raises(TooLittleDataError, match="every row was dropped"):
        api.inspect(logs, crs=CRS, settings={"raw_traces.vehicles": ["nobody"]})


def test_held_out_traces_are_tiled_afresh(tiled):
    scores = api.evaluate(tiled, settings={"evaluation_metrics.held_out_share": 0.2}).metrics
    assert min(value for name, value in scores.items() if "held_out" in name and "share" in name) > 0.9


def test_new_traces_in_a_corner_recompute_that_corner_and_give_a_fresh_runs_map(logs, tmp_path):
    logs = shutil.copytree(logs, tmp_path / "logs")
    workspace = api.workspace(tmp_path)
    workspace.add("city", [logs], crs=CRS, settings=TILED)
    workspace.run("city", to="inferred_map")
    before = workspace.history("city")[-1]

    more = drive(CITY, seed=1, trips=40, start="2025-06-01")
    write_log(logs / "corner.parquet", more[(more[["x", "y"]] < ORIGIN + 450).all(axis=1)])
    workspace.run("city", to="inferred_map")
    after = workspace.history("city")[-1]
    assert 0 < len(set(after.tiles) - set(before.tiles)) <= len(after.tiles) / 2

    stored = workspace.tables("city", after.version)
    scales = {f"split_traces.{name}": value.item() for name, value in stored["scales"].items()}
    pd.testing.assert_frame_equal(api.infer(logs, crs=CRS, settings=scales).edges, stored["inferred_map"])

    workspace.prune("city", keep=1)
    kept = {path.stem for path in (workspace.dataset("city").store / "tiles").iterdir()}
    assert (
        kept == {tile for version in workspace.history("city") for tile in version.tiles} >= set(after.tiles)
    )
