import hashlib
import shutil
import threading
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from roadmap_pipeline.orchestration import automation
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline_tests.fleets import redefine, write_day


@pytest.fixture
def tick(instance, monkeypatch):
    """Evaluates the sensor at a time, with the cursor of the tick before."""
    cursors = [None]

    def tick(at_s=0):
        monkeypatch.setattr(automation, "time", lambda: at_s)
        context = dg.build_sensor_context(instance=instance, cursor=cursors[-1])
        result = automation.new_dataset_sensor()(context)
        cursors.append(result.cursor)
        for event in result.asset_events:
            instance.report_runless_asset_event(event)
        return result

    return tick


def requested(result):
    return [request.partition_key for request in result.run_requests]


def checks(result):
    return [each for each in result.asset_events if isinstance(each, dg.AssetCheckEvaluation)]


def scheduled(instance):
    ticked = automation.nightly_schedule()(dg.build_schedule_context(instance=instance))
    return [each.partition_key for each in ticked if isinstance(each, dg.RunRequest)]


def test_the_sensor_waits_until_files_stop_changing_and_skips_downloads(workspace, instance, tick):
    Definition(sources=("traces.csv",), sample="town").write(workspace.home / "data" / "waiting")
    write_day(workspace.home / "data" / "new", 1)
    assert requested(tick(0)) == requested(tick(20)) == []
    write_day(workspace.home / "data" / "new", 2)
    assert requested(tick(40)) == requested(tick(60)) == []
    assert requested(tick(80)) == ["new"]
    assert sorted(instance.get_dynamic_partitions("datasets")) == ["fleet", "new", "waiting"]
    assert scheduled(instance) == ["new"]


def test_the_sensor_marks_the_stale_assets_once_with_the_reason_that_status_gives(workspace, tick):
    assert {event.passed for event in checks(tick())} == {True}
    assert tick().asset_events == []
    redefine(workspace, '[settings.exports]\nformats = ["parquet"]')
    failed = [event for event in checks(tick()) if not event.passed]
    assert [event.asset_key.path[0] for event in failed] == ["exports", "report"]
    assert all(workspace.status("fleet").reason in event.description for event in failed)
    assert tick().asset_events == []


def test_a_tick_says_what_it_skips_and_removes_the_partition_of_a_deleted_folder(workspace, instance, tick):
    tick()
    shutil.move(workspace.home / "data" / "fleet", workspace.home / "data" / "Fleet (June)")
    write_day(workspace.home / "data", 1)
    said = tick().skip_reason.skip_message
    assert "data/Fleet (June) is skipped: a name has" in said
    assert "data/day01.csv is skipped: a dataset is a folder" in said
    assert "The partition fleet was removed" in said
    assert instance.get_dynamic_partitions("datasets") == []


def test_a_terminated_new_dataset_stays_stopped_until_its_files_change(workspace, instance, tick):
    write_day(workspace.home / "data" / "new", 1)
    run = instance.add_run(dg.DagsterRun("pipeline", tags={automation.PARTITION_TAG: "new"}))
    instance.report_run_canceled(run)
    assert requested(tick(0)) == requested(tick(100)) == scheduled(instance) == []
    write_day(workspace.home / "data" / "new", 2)
    assert requested(tick(200)) + requested(tick(300)) == ["new"]


def test_a_huge_a_hanging_and_a_faulty_dataset_stop_no_other(workspace, instance, tick, monkeypatch):
    data, released, status_of = workspace.home / "data", threading.Event(), automation.status_of
    for name in ("hanging", "huge", "sound"):
        write_day(data / name, 1)
    Definition(sources=("~exports/*.csv",)).write(data / "faulty")
    (data / "huge" / "year.csv").write_bytes(bytes(2_000_000))
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda file, how: hashed.append(file.name) or file_digest(file, how)
    )
    monkeypatch.setattr(automation, "TICK_HASH_BYTES", 1_000_000)
    monkeypatch.setattr(automation, "TICK_S", 3)
    monkeypatch.setattr(
        automation,
        "status_of",
        lambda dataset, *rest: released.wait() if dataset.name == "hanging" else status_of(dataset, *rest),
    )
    try:
        assert {"faulty", "hanging", "huge", "sound"} <= set(scheduled(instance))
    finally:
        released.set()
    assert not [name for name in hashed if name.endswith("year.csv")]
    assert "~exports" in workspace.status("faulty").reason


@pytest.mark.parametrize(("month", "day"), [(3, 27), (10, 23)])
def test_the_schedule_runs_once_a_night_when_the_clocks_change(month, day):
    """In Berlin, 02:00 does not exist on 29 March 2026, and comes twice on 25 October."""
    from dagster._utils.schedules import schedule_execution_time_iterator  # what the daemon uses

    schedule, zone = (
        automation.nightly_schedule({"ROADMAP_TIMEZONE": "Europe/Berlin"}),
        ZoneInfo("Europe/Berlin"),
    )
    start = datetime(2026, month, day, tzinfo=zone).timestamp()
    ticks = schedule_execution_time_iterator(start, schedule.cron_schedule, schedule.execution_timezone)
    local = [each.astimezone(zone) for each in islice(ticks, 4)]
    assert [each.day for each in local] == list(range(day, day + 4))
    assert [each.hour for each in local] == [2, 2, 3 if month == 3 else 2, 2]
