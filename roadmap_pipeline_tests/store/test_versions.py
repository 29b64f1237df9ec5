import shutil
import subprocess
import sys

import duckdb
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.compute import batches
from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store import frames
from roadmap_pipeline.store.versions import Recipe, Versions
from roadmap_pipeline_tests.store.fixture import FIXTURES


def recipe(**settings):
    return Recipe(stage="stage", code_version="1", settings=settings, rests_on={}, files={})


@pytest.fixture
def versions(tmp_path):
    return Versions(tmp_path / "a [b]? 'c' %20*")


def every_type(crs):
    columns = {
        "id": np.array([2**53 + 1, 2], np.int64),
        "small": np.array([1, 2], np.int8),
        "maybe": pd.array([2**53 + 1, None], "Int64"),
        "whole": pd.array([1, 2], "Int64"),
        "real": [np.nan, 0.1],
        "single": np.array([np.inf, 0.5], np.float32),
        "flag": [True, False],
        "unsure": pd.array([True, None], "boolean"),
        "text": ["'; DROP TABLE t; --", None],
        "no text": pd.array([None, None], "str"),
        "kind": pd.Categorical(["a", "b"]),
        "when": pd.to_datetime([1, None], unit="s", utc=True),
    }
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString([(0, 0), (1, 0.1)]), None], crs=crs)


@pytest.mark.parametrize("crs", ["EPSG:32616", "+proj=tmerc +lon_0=3 +datum=WGS84", None])
@pytest.mark.parametrize("rows", [2, 0])
def test_a_table_comes_back_as_it_was(versions, crs, rows):
    table = every_type(crs).iloc[:rows]
    table["kind"] = table["kind"].cat.remove_unused_categories()
    version = versions.write(recipe(), {"stage": table}, seconds=1.0)
    back = versions.read(versions.get("stage", version.version), "stage")
    pd.testing.assert_frame_equal(back, table, check_categorical=False)
    assert back.crs == table.crs


def test_a_stage_file_is_plain_duckdb_with_its_lineage(versions):
    version = versions.write(recipe(span_m=3), {"stage": every_type("EPSG:32616")}, seconds=1.5)
    with duckdb.connect(versions.path("stage", version.version), read_only=True) as connection:
        assert connection.sql("SELECT seconds, settings ->> 'span_m' FROM lineage").fetchall() == [(1.5, "3")]
        assert "32616" in connection.sql("SELECT st_crs(geometry) FROM stage").fetchall()[0][0]


def test_a_large_table_of_numbers_passes_in_batches_and_comes_back_mapped_from_disk(versions, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 1_000)
    monkeypatch.setattr(frames, "READ_ROWS", 700)
    large = pd.concat([every_type("EPSG:32616")] * 2_600, ignore_index=True).assign(row=np.arange(5_200))
    numbers = pd.DataFrame(large[["row", "small", "maybe", "real", "single", "flag"]])
    version = versions.write(recipe(), {"stage": large, "numbers": numbers}, 0)
    pd.testing.assert_frame_equal(versions.read(version, "stage"), large)
    mapped_before = len(batches._mappings)
    back = versions.read(version, "numbers")
    pd.testing.assert_frame_equal(back, numbers)
    assert len(batches._mappings) > mapped_before


@pytest.mark.parametrize("seed", range(8))
def test_a_changed_byte_is_found_or_harmless(versions, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.random(20_000), "name": rng.integers(10**9, size=20_000).astype(str)})
    version = versions.write(recipe(), {"stage": table}, 0)
    path = versions.path("stage", version.version)
    content = bytearray(path.read_bytes())
    content[rng.integers(len(content))] ^= 0xFF
    path.write_bytes(content)
    assert not versions.is_intact(version) or versions.read(version, "stage").equals(table)


def test_a_part_that_a_notebook_has_locked_is_named_and_not_called_damaged(tmp_path):
    shutil.unpack_archive(FIXTURES / "workspace-0.1.0.zip", tmp_path)
    versions = Versions(tmp_path / "store" / "fleet")
    version = versions.all()[0]
    notebook = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", notebook, versions.parts_folder / min(version.parts)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(StoreError, match=r"\.duckdb: another program has it open"):
            versions.read(version, "raw_traces")
        holder.communicate(b"\n")
