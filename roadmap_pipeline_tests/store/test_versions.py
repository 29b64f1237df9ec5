import subprocess
import sys

import duckdb
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store import parts
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.versions import Recipe, Versions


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


def fixes_of(days):
    """Three vehicles, sorted by trace and time, so that a further day lands between the earlier rows."""
    time_s = np.concatenate([86_400.0 * day + np.arange(40) for day in range(days)])
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "trace": vehicle * days + time_s.astype(int) // 86_400,
                    "x": time_s + vehicle,
                    "time_s": time_s,
                }
            )
            for vehicle in range(3)
        ],
        ignore_index=True,
    )


def test_a_further_day_shares_the_parts_of_the_days_before(versions, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    before, after = (versions.write(recipe(days=days), {"stage": fixes_of(days)}, 0) for days in (6, 7))
    assert len(before.parts) == 3
    assert before.parts < after.parts
    assert len(list(versions.parts_folder.iterdir())) == 4
    pd.testing.assert_frame_equal(versions.read(after, "stage"), fixes_of(7))


def test_fixes_without_times_go_into_a_part_too(versions, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    fixes = fixes_of(4).assign(time_s=lambda table: table["time_s"].where(table["trace"] > 3))
    pd.testing.assert_frame_equal(
        versions.read(versions.write(recipe(), {"stage": fixes}, 0), "stage"), fixes
    )


def test_a_damaged_part_is_found_and_written_again(versions, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 200)
    version = versions.write(recipe(), {"stage": fixes_of(4)}, 0)
    (versions.parts_folder / min(version.parts)).write_bytes(b"lost")
    assert not versions.is_intact(version)
    with pytest.raises(DamagedFileError, match="roadmap run"):
        versions.read(version, "stage")
    assert versions.is_intact(versions.write(recipe(), {"stage": fixes_of(4)}, 0))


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


def test_a_part_that_a_notebook_has_locked_is_named_and_not_called_damaged(versions, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 100)
    version = versions.write(recipe(), {"stage": fixes_of(2)}, seconds=1.0)
    notebook = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", notebook, versions.parts_folder / min(version.parts)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(StoreError, match=r"\.duckdb: another program has it open"):
            versions.read(version, "stage")
        holder.communicate(b"\n")
