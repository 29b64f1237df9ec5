"""Daily exports, of which only some show the order of day and month."""

import json

import numpy as np
import pandas as pd
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.compute import batches
from roadmap_pipeline.errors import InputError
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"


def write_march(folder, days, pattern, time_column="time"):
    folder.mkdir(parents=True, exist_ok=True)
    for day in days:
        times = pd.date_range(f"2026-03-{day:02} 08:00", periods=20, freq="5s").strftime(pattern)
        rows = {"vehicle": "van", time_column: times, "lat": 52.5, "lon": 13.4 + np.arange(20) / 2000}
        pd.DataFrame(rows).to_csv(folder / f"{day:02}.csv", index=False)
    return folder


@pytest.mark.parametrize(("pattern", "order"), [(DAY_FIRST, "dmy"), (MONTH_FIRST, "mdy")])
@pytest.mark.parametrize("batch_rows", [batches.BATCH_ROWS, 30])
def test_a_later_day_settles_the_first_twelve(tmp_path, monkeypatch, pattern, order, batch_rows):
    monkeypatch.setattr(batches, "BATCH_ROWS", batch_rows)
    days, zone = (3, 4, 12, 13), "Europe/Berlin"  # 4 March is in winter time, and 3 April is not
    tables = read(write_march(tmp_path / "local", days, pattern), time_zone=zone)
    assert_same_fixes(tables, read(write_march(tmp_path / "iso", days, "%Y-%m-%d %H:%M:%S"), time_zone=zone))
    assert {json.loads(each)["date_order"] for each in tables["sources"]["guesses"]} == {order}


@pytest.mark.parametrize(
    "others",
    [
        [([3, 5], DAY_FIRST)],
        [([13], DAY_FIRST), ([14], MONTH_FIRST)],
        [([13], DAY_FIRST, "timestamp")],
    ],
    ids=["all in doubt", "they disagree", "other columns"],
)
def test_a_doubt_that_stays_is_refused_and_never_skipped(tmp_path, others):
    write_march(tmp_path, [4], DAY_FIRST)
    for other in others:
        write_march(tmp_path, *other)
    with pytest.raises(InputError, match=r"04\.csv: .* 4 March 2026 or 3 April 2026\. Pass --date-order"):
        read(tmp_path, skip_broken=True)


def test_a_stored_file_settles_a_new_one(tmp_path):
    workspace = api.workspace(tmp_path)
    for day in (13, 4):
        write_march(tmp_path / "data" / "daily", [day], MONTH_FIRST)
        workspace.run("daily", to="raw_traces")
    days = workspace.sql("daily", "SELECT DISTINCT strftime(to_timestamp(time_s), '%m-%d') FROM raw_traces")
    assert sorted(days.iloc[:, 0]) == ["03-04", "03-13"]
