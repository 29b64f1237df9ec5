from datetime import date

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import RoadmapError, SettingsError, TooLittleDataError
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.simulation.tables import raw_tables
from roadmap_pipeline_tests.traces.reads import read_text
from roadmap_pipeline_tests.traces.writers import fleet

DAY_S = 86_400


def split(x, y=0.0, *, trace=0, time_s=np.nan, stopped=False, dated=True, **settings):
    raw = pd.DataFrame(
        {"trace": trace, "x": np.array(x, float), "y": y, "time_s": time_s, "stopped": stopped}
    )
    raw = raw.assign(speed_mps=np.nan, heading_deg=np.nan, altitude_m=np.nan)
    tables = {
        "raw_traces": raw,
        "traces": raw[["trace"]].drop_duplicates(),
        "site": pd.DataFrame({"dated": [dated]}),
    }
    return split_traces(tables, SplitSettings(**settings))["split_traces"]


def test_a_step_over_300_m_starts_a_new_piece_unless_it_runs_straight_on():
    assert split([0, 20, 40, 40, 60], [0, 0, 0, 301, 301])["piece"].tolist() == [0, 0, 0, 1, 1]
    assert split([0, 20, 40, 341, 360])["piece"].tolist() == [0] * 5
    assert split([0, 20, 40, 1041, 1060])["piece"].tolist() == [0, 0, 0, 1, 1]


def test_sparse_traces_keep_their_long_steps_unless_split_as_published():
    assert split([0, 400, 800, 1300])["piece"].nunique() == 1
    assert split([0, 400, 800, 1300], **SplitSettings.paper)["piece"].nunique() == 4


def test_a_pause_splits_only_if_the_vehicle_moved_on():
    fixes = split([0, 20, 40, 60, 260, 280], time_s=[0, 2, 900, 902, 1900, 1902])
    assert fixes["piece"].tolist() == [0, 0, 0, 0, 1, 1]


def test_close_and_standing_fixes_are_left_out():
    assert split([0, 3, 6, 9, 30, 50], stopped=[False] * 4 + [True, False], zoom=1)["fix"].tolist() == [
        0,
        3,
        5,
    ]


def test_a_spike_is_left_out_and_a_dead_end_or_a_corner_is_not():
    assert split([0, 20, 40, 60, 80], [0, 0, 70, 0, 0], time_s=[0, 2, 4, 6, 8])["fix"].tolist() == [
        0,
        1,
        3,
        4,
    ]
    assert len(split([0, 20, 40, 60, 80], [0, 0, 70, 0, 0], time_s=[0, 2, 10, 18, 20])) == 5
    assert len(split([0, 100, 200, 200, 200], [0, 0, 0, 100, 200], time_s=range(5))) == 5


@pytest.mark.parametrize(
    ("window", "days"),
    [
        ({"since": date(1970, 1, 2)}, [1, 2]),
        ({"until": date(1970, 1, 2)}, [0, 1]),
        ({"window_days": 0.5}, [2]),
        ({"window_days": 0.5, "until": date(1970, 1, 2)}, [1]),
    ],
)
def test_date_windows(window, days):
    day = np.repeat([0, 1, 2], 2)
    fixes = split([0, 20] * 3, trace=day, time_s=day * DAY_S + [500, 502] * 3, **window)
    assert fixes["trace"].unique().tolist() == days


def test_a_window_that_cannot_work_says_why():
    with pytest.raises(TooLittleDataError, match="run from 1970-01-01"):
        split([0, 20], time_s=[0, 2], since=date(2020, 1, 1))
    with pytest.raises(SettingsError, match="no dates"):
        split([0, 20], dated=False, window_days=3)


@pytest.mark.parametrize(("noise_m", "interval_s"), [(2, 2), (8, 20)])
def test_scales_follow_the_data(noise_m, interval_s):
    fixes = drive(town_of([[(0, 0), (3000, 1000)]]), trips=60, noise_m=noise_m, interval_s=interval_s)
    scales = split_traces(raw_tables(fixes), SplitSettings())["scales"].iloc[0]
    assert scales["noise_m"] == pytest.approx(noise_m, rel=0.3)
    assert scales["step_m"] == pytest.approx(11 * interval_s, rel=0.3)


@pytest.mark.parametrize("interval_s", [200, 300])
def test_the_gap_follows_the_interval_unless_it_is_given(interval_s):
    x, time_s = 800 * np.arange(8), interval_s * np.array([0, 1, 2, 3, 9, 10, 11, 12])
    assert split(x, time_s=time_s)["piece"].tolist() == [0] * 4 + [1] * 4
    assert split(x, time_s=time_s, max_gap_s=180)["piece"].nunique() == 8


def test_rounded_coordinates_are_left_out_or_refused(tmp_path):
    table = fleet(4, 60)
    rounded = table.round({"lon": 3, "lat": 3})
    with pytest.raises(TooLittleDataError, match=r"export\.csv: .* rounded to three decimals"):
        split_traces(read_text(tmp_path, rounded), SplitSettings())
    tables = read_text(tmp_path, pd.concat([rounded[:60], table[60:].round({"lon": 4, "lat": 4})]))
    kept = split_traces(tables, SplitSettings())["split_traces"]["trace"].unique()
    assert set(tables["traces"]["vehicle"][kept]) == {"v1", "v2", "v3"}


def test_degenerate_input_gives_tables_or_a_clear_error(tmp_path):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(50):
        count = random.choice([1, 2, 3, 5, 12])
        step_deg, step_s = (
            random.choice([0, 1e-7, 1e-4, 0.002, 0.5]),
            random.choice([0, 0.01, 1, 4e4, 1e8, np.nan]),
        )
        table = pd.DataFrame(random.choice([random.normal, random.uniform])(size=(count, 3)).cumsum(axis=0))
        table = table.set_axis(["time", "lon", "lat"], axis=1) * [step_s, step_deg, step_deg] + [
            1.7e9,
            13.40001,
            52.5,
        ]
        table = table.assign(vehicle=random.integers(0, random.choice([1, 9]), count), speed=0, heading=1)
        settings = SplitSettings(**random.choice([{}, {"window_days": 1}, SplitSettings.paper]))
        try:
            scales = split_traces(read_text(tmp_path, table), settings)["scales"]
        except RoadmapError as error:
            outcomes.add(type(error))
        else:
            assert np.isfinite(scales).all(axis=None)
            outcomes.add(None)
    assert {None, TooLittleDataError} <= outcomes
