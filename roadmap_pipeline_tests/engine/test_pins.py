import pandas as pd
import pytest

from roadmap_pipeline.engine.pins import pins_after
from roadmap_pipeline.engine.stages import STAGE_BY_NAME
from roadmap_pipeline_tests.fleets import computed, write_day


def newest_scales(workspace):
    return workspace.tables("fleet", workspace.history("fleet")[-1].version)["scales"].iloc[0]


def test_scales_hold_until_they_drift_or_are_asked_for(workspace, caplog):
    folder, first = workspace.dataset("fleet").folder, workspace.tables("fleet")["scales"].iloc[0]
    for day in (1, 2):
        write_day(folder, day, interval_s=4.6)
    workspace.run("fleet", to="split_traces")
    assert newest_scales(workspace).equals(first)

    assert computed(workspace.run("fleet", to="split_traces", rescale=True)) == ["split_traces"]
    assert newest_scales(workspace)["step_m"] > first["step_m"]
    assert computed(workspace.run("fleet", to="split_traces")) == []

    for day in (1, 2):
        write_day(folder, day, interval_s=20)
    workspace.run("fleet", to="split_traces")
    assert newest_scales(workspace)["step_m"] > 3 * first["step_m"]
    assert "drifted: split_traces.step_m" in caplog.text


@pytest.mark.parametrize(("pinned", "kept"), [("EPSG:32631", True), ("EPSG:32616", False), ("local", False)])
def test_the_crs_holds_while_it_is_true_to_scale(pinned, kept):
    just_inside_zone_32 = pd.DataFrame({"x": [285_000.0], "y": [5_400_000.0]})
    tables = {"raw_traces": just_inside_zone_32, "site": pd.DataFrame({"crs": ["EPSG:32632"]})}
    pins = pins_after("raw_traces", STAGE_BY_NAME["raw_traces"].pins, {"metric_crs": pinned}, tables)
    assert pins == {"metric_crs": pinned if kept else "EPSG:32632"}
