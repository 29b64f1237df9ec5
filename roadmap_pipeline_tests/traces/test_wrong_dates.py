"""The bulk of the data decides which dates can be right."""

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import START, fleet


def on(day, table):
    """The same times of day on another date."""
    return table.assign(time=table["time"] + (pd.Timestamp(day, tz="UTC") - START.floor("D")))


def test_dates_1024_weeks_early_are_moved_forward(tmp_path, clean):
    table = fleet()
    table.loc[10:99, "time"] -= pd.Timedelta(weeks=1024)
    tables = read_text(tmp_path, table)
    assert_same_fixes(tables, clean)
    assert tables["summary"]["dates_mended"] == 90


@pytest.mark.parametrize(
    ("day", "rows"),
    [("2046-03-04", 1), ("2045-11-04", 120), ("2099-03-01", 1), ("2062-03-04", 120), ("2000-01-01", 30)],
)
def test_a_file_with_an_impossible_date_is_named_and_moves_nothing(tmp_path, caplog, clean, day, rows):
    fleet().to_csv(tmp_path / "good.csv", index=False)
    on(day, fleet(seed=1)[:rows]).to_csv(tmp_path / "bad.csv", index=False)
    tables = read(tmp_path)
    assert_same_fixes(tables, clean)
    assert tables["summary"]["dropped"] == {"impossible_time": rows}
    assert "bad.csv" in caplog.text and day in caplog.text
    assert len(split_traces(tables, SplitSettings(window_days=30))["split_traces"]) == 120


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("day", "rows"),
    [
        ("2085-01-07", [7, 27, 47, 48]),
        ("2026-03-24", [7, 47, 48]),
        ("1980-01-06", range(30, 50)),
        ("2000-01-01", range(5, 28)),
        ("2013-06-15", range(30, 40)),
    ],
)
def test_a_wrong_date_with_a_good_time_of_day_cuts_no_trip(tmp_path, day, rows, newest_first):
    table = fleet(interval_s=100, speed_mps=5)
    wrong = table.copy()
    wrong.loc[list(rows)] = on(day, table.loc[list(rows)])
    tables = read_text(tmp_path, wrong[::-1] if newest_first else wrong)
    assert_same_fixes(tables, read_text(tmp_path, table))
    assert tables["summary"]["dates_mended"] == len(rows)


@pytest.mark.parametrize(
    "days", [("2019-05-02", "2026-03-21"), ("2026-03-21", "2026-03-22"), ("2090-03-21", "2090-07-01")]
)
@pytest.mark.parametrize("order", ["by time", "by time of day", "shuffled"])
def test_the_same_round_on_other_days_keeps_its_dates(tmp_path, days, order):
    table = pd.concat([on(day, fleet(interval_s=20)) for day in days], ignore_index=True)
    rows = {
        "by time": table.index,
        "by time of day": np.argsort(table.index % 120, kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(table)),
    }
    summary = read_text(tmp_path, table.loc[rows[order]])["summary"]
    assert (summary["fixes_kept"], summary["dates_mended"]) == (240, 0)


def test_a_stray_row_some_weeks_ahead_does_not_move_the_window(tmp_path):
    days = [on(f"2026-03-{day:02}", fleet(seed=day)) for day in (1, 2, 3, 4)]
    tables = read_text(tmp_path, pd.concat([*days, on("2026-03-28", fleet(seed=9)[:1])]))
    kept = split_traces(tables, SplitSettings(window_days=1.5))["split_traces"]
    assert set(pd.to_datetime(kept["time_s"], unit="s").dt.day) == {3, 4, 28}
