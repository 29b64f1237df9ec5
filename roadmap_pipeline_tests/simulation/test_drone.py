from roadmap_pipeline.simulation.drone import fly, write_pneuma
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.lanes.scenes import flight


def test_a_seed_gives_one_flight():
    assert fly(3, vehicles=4).fixes.equals(fly(3, vehicles=4).fixes)
    assert not fly(3, vehicles=4).fixes.equals(fly(4, vehicles=4).fixes)


def test_traffic_queues_never_reverses_and_uses_the_third_lane_only_where_it_is_open():
    fixes = flight().fixes
    assert -1e-6 < fixes["speed_mps"].min() < 0.1
    assert fixes.loc[fixes["lane"] == 2, "cell"].min() >= 111


def test_the_file_is_read_as_pneuma(tmp_path):
    fixes = fly(vehicles=3).fixes
    write_pneuma(fixes, tmp_path / "traces.csv")
    raw = read_traces([tmp_path / "traces.csv"], ReadSettings())["raw_traces"]
    assert len(raw) == len(fixes)
    assert abs(raw["x"].mean() - fixes["x"].mean()) < 0.05
