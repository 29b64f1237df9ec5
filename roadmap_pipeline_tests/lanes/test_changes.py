import numpy as np
import pytest

from roadmap_pipeline.lanes.changes.peaks import loess
from roadmap_pipeline.lanes.detection.jenks import jenks_lanes
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline_tests.lanes.scenes import (
    LANE_M,
    eastbound,
    flown,
    lane_keepers,
    moves,
    shift,
    tables_of,
    with_lanes,
)

DRIVERS = [
    eastbound("plain", 1 + shift(100, 50)),
    eastbound("slow", 3 - shift(10, 280)),
    eastbound("swerve", 2 + 0.42 * (shift(100, 20) - shift(170, 20))),
    eastbound("double", 1 + 2 * shift(100, 70)),
]


@pytest.fixture(scope="module")
def default():
    return with_lanes(tables_of([*lane_keepers(), *DRIVERS]))


@pytest.fixture(scope="module")
def paper():
    return with_lanes(tables_of([*lane_keepers(), *DRIVERS]), **LaneSettings.paper)


def test_a_change_has_its_start_crossing_and_end(default):
    change = default["lane_changes"].set_index("trace_id").loc["plain"]
    assert moves(default, "plain") == [("left", 1, 2)]
    assert (change["x"], change["time_s"]) == (pytest.approx(125, abs=2), pytest.approx(12.5, abs=0.2))
    assert (change["start_x"], change["end_x"]) == pytest.approx((105, 145), abs=6)
    assert change["deviation_m"] == pytest.approx(LANE_M, abs=0.5)
    assert (change["speed_mps"], change["acceleration_mps2"]) == pytest.approx((10, 0), abs=0.1)


def test_slow_changes_count_swerves_do_not_and_a_double_change_is_two(default):
    assert moves(default, "slow") == [("right", 3, 2)]
    assert moves(default, "swerve") == []
    assert moves(default, "double") == [("left", 1, 2), ("left", 2, 3)]


def test_a_lane_that_nobody_keeps_to_is_still_crossed():
    found = with_lanes(tables_of([*lane_keepers((1, 3)), DRIVERS[3]]))
    assert moves(found) == [("left", 1, 2), ("left", 2, 3)]
    assert found["lane_tables"].query("in_use")["lane_id"].nunique() == 2


def test_the_published_method_finds_the_lanes_and_a_plain_change_and_has_its_known_faults(paper):
    assert paper["lane_tables"].centroid.y.tolist() == pytest.approx([0, LANE_M, 2 * LANE_M], abs=0.3)
    assert moves(paper, "plain") == [("left", 1, 2)]
    assert [len(moves(paper, name)) for name in ("slow", "swerve", "double")] == [0, 2, 1]


def test_the_disagreement_of_the_detectors_is_counted(default):
    assert default["lane_agreement"].iloc[0].tolist() == [4, 1, 4, 2, 0.5]
    movements = default["lane_movements"].set_index(["from_lane", "to_lane"])[["changes", "peaks"]]
    assert movements.loc[[(1, 2), (1, 3), (2, 2)]].values.tolist() == [[2, 1], [0, 1], [0, 2]]


@pytest.mark.parametrize("seed", range(3))
def test_allocation_and_changes_tell_the_same_story(seed):
    allocation, changes = flown(seed)["lane_allocation"].dropna(subset="lane"), flown(seed)["lane_changes"]
    carriageway = allocation["section"].map(flown(seed)["sections"].set_index("section")["carriageway"])
    switched = allocation[allocation.groupby(["trace_id", carriageway])["lane_id"].diff().fillna(0) != 0]
    assert len(changes) > 30
    assert switched[["trace_id", "time_s", "lane_id"]].values.tolist() == (
        changes[["trace_id", "time_s", "to_lane_id"]].values.tolist()
    )
    assert (changes["to_lane"] - changes["from_lane"] == changes["side"].map({"left": 1, "right": -1})).all()
    assert changes["time_s"].between(changes["start_time_s"], changes["end_time_s"]).all()


def test_loess_keeps_a_parabola_and_does_not_mix_runs():
    values = np.r_[np.arange(20.0) ** 2, np.zeros(10)]
    smooth = loess(values, np.repeat([0, 1], [20, 10]), span=6)
    assert smooth[3:17] == pytest.approx(values[3:17])
    assert not smooth[20:].any()


def test_jenks_splits_until_no_lane_is_too_wide():
    centres_m = np.array([0.3, 3.3, 6.3, 9.3])
    from_edge_m = (centres_m[:, None] + np.linspace(-0.3, 0.3, 30)).ravel()
    assert jenks_lanes(from_edge_m, LaneSettings()) == pytest.approx(centres_m)


def test_lane_widths_must_be_in_order():
    with pytest.raises(ValueError, match="less than max_lane_width_m"):
        LaneSettings(min_lane_width_m=5)
