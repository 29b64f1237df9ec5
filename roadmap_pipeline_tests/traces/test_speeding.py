"""Flights and other stretches that no road vehicle can have driven."""

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read_text
from roadmap_pipeline_tests.traces.writers import START

DRIVE = [(0, 0), (20, 14), (600, 14), (20, 0)]
TAXI = [(20, 8), (300, 8), (10, 0), (100, 0)]
FLIGHT = [*TAXI, (35, 78), (240, 150), (300, 230), (300, 230), (300, 110), (200, 62), (30, 8), *TAXI]
WAIT = [(900, 0)]


def journey(*legs, interval_s=1.0, noise_m=3.0):
    """One vehicle's fixes, numbered by leg. A leg lists durations, each with the speed at its end."""
    seconds, speeds = np.array([phase for leg in legs for phase in leg], float).T
    clock = np.arange(0, seconds.sum(), 0.1)
    speed = np.interp(clock, np.cumsum(seconds), speeds)
    angle = 0.5 * np.sin(clock / 200)
    x, y = (0.1 * np.cumsum(speed * part(angle)) for part in (np.cos, np.sin))
    leg = np.searchsorted(np.cumsum([sum(phase[0] for phase in leg) for leg in legs]), clock, "right")
    noise = np.random.default_rng(0).normal(0, noise_m, (2, len(clock)))
    table = pd.DataFrame(
        {"vehicle": "a", "time": START.timestamp() + clock, "x": x + noise[0], "y": y + noise[1]}
    )
    return table.assign(leg=leg)[:: round(interval_s * 10)].round(2)


def moving_legs(tmp_path, table):
    """The tables, and how many moving fixes of each leg were kept."""
    tables = read_text(tmp_path, table.drop(columns="leg"), crs="local")
    raw = tables["raw_traces"]
    kept = table[table["time"].isin(raw["time_s"][~raw["stopped"]])]
    return tables, np.bincount(kept["leg"], minlength=table["leg"].max() + 1)


@pytest.mark.parametrize("interval_s", [0.2, 1, 10, 60])
def test_a_flight_goes_from_gate_to_gate_and_the_drives_around_it_stay(tmp_path, interval_s):
    table = journey(DRIVE, WAIT, FLIGHT, WAIT, DRIVE, interval_s=interval_s)
    tables, kept = moving_legs(tmp_path, table)
    assert set(tables["summary"]["dropped"]) == {"impossible_speed"}
    assert kept[2] == 0 and min(kept[0], kept[4]) > 570 / interval_s


def test_an_abrupt_stretch_of_impossible_speed_takes_no_driving_with_it(tmp_path):
    table = journey([(0, 14), (600, 14)], [(0.1, 200), (120, 200)], [(0.1, 14), (600, 14)])
    _, kept = moving_legs(tmp_path, table)
    assert kept[1] == 0 and min(kept[0], kept[2]) > 560


def test_a_flight_that_outnumbers_the_driving_is_dropped_whole(tmp_path):
    drive, flight = journey(DRIVE), journey([(0, 250), (3000, 250)], interval_s=2)
    both = pd.concat([drive, flight.assign(time=flight["time"] + 40_000)]).drop(columns="leg")
    tables = read_text(tmp_path, both, crs="local")
    assert tables["summary"]["dropped"] == {"impossible_speed": len(flight)}
    assert_same_fixes(tables, read_text(tmp_path, drive.drop(columns="leg"), crs="local"))


@pytest.mark.parametrize(("interval_s", "tick_s"), [(0.1, 1), (1, 1), (5, 60), (60, 1)])
def test_motorway_driving_at_235_kmh_stays(tmp_path, interval_s, tick_s):
    table = journey([(0, 0), (40, 65), (900, 65)], interval_s=interval_s, noise_m=min(5, 5 * interval_s))
    table = table.drop(columns="leg").assign(time=table["time"] // tick_s * tick_s)
    assert "impossible_speed" not in read_text(tmp_path, table, crs="local")["summary"]["dropped"]


def test_a_receiver_that_converges_for_a_minute_takes_no_driving_with_it(tmp_path):
    steps = [(60, 400)] * 30 + [(15, 2000)] * 6 + [(60, 400)] * 30
    table = pd.DataFrame(np.cumsum(steps, axis=0), columns=["time", "x"]).assign(y=0)
    assert read_text(tmp_path, table, crs="local")["summary"]["dropped"] == {"impossible_speed": 7}
