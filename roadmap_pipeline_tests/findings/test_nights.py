"""Findings over time, from simulated days of a small fleet."""

import numpy as np
import pytest

import roadmap_pipeline as api
from roadmap_pipeline.findings.trends import last_day_of_use
from roadmap_pipeline_tests.fleets import ALL_STREETS, CROSS_STREET, MAIN_STREET, SIDE_STREET, write_day

USUAL, QUIET = 100, 2


@pytest.mark.parametrize(
    ("counts", "exposure", "expected"),
    [
        ([9, 8, 9, 0, 0, 0], [USUAL] * 6, 2),
        ([19, 18, 19, 0, 1, 0], [USUAL] * 6, 2),
        ([9, 8, 9, 0, 0, 0], [USUAL] * 3 + [QUIET] * 3, -1),
        ([9, 8, 9, *[0] * 60, 6], [USUAL] * 64, -1),
        ([40, 40, 0, 0, 40, 40, 0, 0], [USUAL] * 8, -1),
        ([2, 1, 2, 0, 0, 0], [USUAL] * 6, -1),
    ],
    ids=["closed", "a stray fix", "quiet days", "traffic is back", "weekends", "too few"],
)
def test_the_last_day_of_use(counts, exposure, expected):
    assert last_day_of_use(np.array([counts], float), np.array([exposure], float), 12, 5) == [expected]


def test_steady_traffic_has_no_change_however_the_fleet_varies():
    rng = np.random.default_rng(0)
    fleet = rng.choice([0.02, 0.3, 1], 30)
    counts = rng.poisson(rng.uniform(0.1, 20, (2000, 1)) * fleet).astype(float)
    counts = counts[counts.any(axis=1)]
    assert (last_day_of_use(counts, counts + 200 * fleet, np.log(counts.size / 0.01), 5) == -1).all()


@pytest.fixture
def night(tmp_path):
    """Adds days of traffic on some streets, runs, and returns the findings' kinds, ids and days."""
    workspace, folder = api.workspace(tmp_path), tmp_path / "data" / "town"

    def night(days, streets, definition=None, **fleet):
        for day in days:
            write_day(folder, day, streets, **{"trips": 40, "vehicles": 40} | fleet)
        if definition:
            (folder / "dataset.toml").write_text(definition)
        workspace.run("town")
        changes = workspace.tables("town")["changes"]
        return list(zip(changes["kind"], changes["finding_id"], changes["appeared"].dt.day, strict=True))

    night.workspace = workspace
    return night


def test_a_closure_is_one_finding_that_outlasts_the_window_until_traffic_returns(night):
    without_side = [MAIN_STREET, CROSS_STREET]
    window = "[settings.split_traces]\nwindow_days = 8"
    assert night([1, 2, 3], ALL_STREETS, window) == []
    assert night([4], without_side, trips=2) == []
    (closure,) = night([5, 6, 7], without_side)
    assert closure[::2] == ("unused_road", 4)
    assert night([13, 14], without_side) == [closure]
    assert "unused_road" not in [kind for kind, _, _ in night([15], ALL_STREETS)]


def test_a_new_road_stays_until_it_is_dismissed(night):
    assert night([1, 2], [MAIN_STREET, CROSS_STREET]) == []
    (opening,) = night([3], ALL_STREETS)
    assert opening[::2] == ("new_road", 3)
    assert night([4], ALL_STREETS) == [opening]
    night.workspace.dismiss("town", opening[1])
    assert night([5], [MAIN_STREET, CROSS_STREET, SIDE_STREET]) == []
    assert night.workspace.tables("town")["dismissed_findings"]["finding_id"].tolist() == [opening[1]]
