import numpy as np
import pytest

from roadmap_pipeline.geometry.angles import turn_deg
from roadmap_pipeline.simulation.roads import town_of
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline.traces.headings.points import oriented_points
from roadmap_pipeline.traces.headings.settings import HeadingSettings
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces
from roadmap_pipeline_tests.simulation.tables import raw_tables

STAIRS = [(0, 0), (300, 0), (300, 300), (600, 300), (600, 600), (900, 600)]


def headings_of(fixes, **settings):
    tables = split_traces(raw_tables(fixes), SplitSettings())
    return tables["split_traces"], oriented_points(
        tables["split_traces"], tables["scales"], HeadingSettings(**settings)
    )[1]


def share_along_the_stairs(fixes, **settings):
    heading_deg = headings_of(fixes, **settings)[1]["heading_deg"]
    return np.mean(np.abs(turn_deg(0, 4 * heading_deg)) / 4 < 10)


def test_the_cloud_gives_better_headings_than_sparse_steps():
    fixes = drive(town_of([STAIRS]), trips=150, interval_s=30)
    assert share_along_the_stairs(fixes, **HeadingSettings.paper) < 0.5
    assert share_along_the_stairs(fixes) > 0.65


def test_device_headings_are_used_unless_they_contradict_the_steps():
    fixes = drive(town_of([STAIRS]), trips=4, interval_s=20, device=True, between=[(STAIRS[0], STAIRS[-1])])
    split, headings = headings_of(fixes)
    assert headings["heading_deg"].to_numpy() == pytest.approx(split["heading_deg"].to_numpy())
    assert not np.isclose(headings_of(fixes.assign(heading_deg=225.0))[1]["heading_deg"], 225).any()


def test_a_crowded_road_is_sampled_with_weights_that_add_up():
    split, headings = headings_of(drive(town_of([STAIRS]), trips=2000))
    assert len(headings) < len(split) / 5
    assert headings["weight"].sum() == pytest.approx(len(split), rel=0.15)
