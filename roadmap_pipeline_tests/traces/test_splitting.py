from datetime import date

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import SettingsError, TooLittleDataError
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.simulation.tables import raw_tables

DAY_S = 86_400


def split(x, y=0.0, *, trace=0, time_s=np.nan, stopped=False, dated=True, **settings):
    raw = pd.DataFrame(
        {"trace": trace, "x": np.array(x, float), "y": y, "time_s": time_s, "stopped": stopped}
    )
    raw = raw.assign(speed_mps=np.nan, heading_deg=np.nan, altitude_m=np.nan)
    tables = {"raw_traces": raw, "site": pd.DataFrame({"dated": [dated]})}
    return split_traces(tables, SplitSettings(**settings))["split_traces"]


def test_a_step_over_300_m_starts_a_new_piece():
    assert split([0, 20, 40, 341, 360])["piece"].tolist() == [0, 0, 0, 1, 1]


def test_sparse_traces_keep_their_long_steps_unless_split_as_published():
    assert split([0, 400, 800, 1300])["piece"].nunique() == 1
    assert split([0, 400, 800, 1300], **SplitSettings.paper)["piece"].nunique() == 4


def test_a_pause_splits_only_if_the_vehicle_moved_on():
    fixes = split([0, 20, 40, 60, 260, 280], time_s=[0, 2, 900, 902, 1900, 1902])
    assert fixes["piece"].tolist() == [0, 0, 0, 0, 1, 1]


def test_close_and_standing_fixes_are_left_out():
    assert split([0, 3, 6, 9, 30, 50], stopped=[False] * 4 + [True, False])["fix"].tolist() == [0, 3, 5]


def test_a_spike_is_left_out_and_a_corner_is_not():
    assert split([0, 20, 40, 60, 80], [0, 0, 70, 0, 0])["fix"].tolist() == [0, 1, 3, 4]
    assert len(split([0, 100, 200, 200, 200], [0, 0, 0, 100, 200])) == 5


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
