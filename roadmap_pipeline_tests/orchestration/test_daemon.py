"""One real web server and daemon, used in turn as an engineer would. The tests run in this order."""

import shutil
import subprocess
from contextlib import suppress
from urllib.parse import urlparse

import psutil
import pytest

from roadmap_pipeline_tests.fleets import (
    ROADMAP,
    STAGE_NAMES,
    copy_published,
    environment_for,
    redefine,
    write_day,
)
from roadmap_pipeline_tests.orchestration.ui import PATIENCE_S, REPOSITORY, running_ui, wait_for

GOOD = ["fleet", "north", "south", "east"]
FAILURES = """query($run: ID!) { logsForRun(runId: $run) { ... on EventConnection { events {
    ... on ExecutionStepFailureEvent { failureMetadata { description } } } } } }"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Four published datasets, of which "north" has a changed setting, and one that has become broken."""
    workspace = copy_published(tmp_path_factory.mktemp("home") / "a [home]? 100%20")
    subprocess.run(
        [*ROADMAP, "run", "fleet"], env=environment_for(workspace.home), check=True
    )  # draws the pictures
    for name in [*GOOD[1:], "broken"]:
        for part in ("data", "store", "output"):
            shutil.copytree(workspace.home / part / "fleet", workspace.home / part / name)
    for name in ("south", "east"):
        workspace.run(name)  # a report bears its dataset's name
    redefine(workspace, '[settings.exports]\nformats = ["parquet"]', "north")
    (workspace.dataset("broken").folder / "day03.csv").write_text("these,are\nno,traces\n")
    return workspace


@pytest.fixture(scope="module")
def ui(workspace):
    arguments = ["--cron", "* * * * *", "--timezone", "Europe/Athens"]
    with running_ui(workspace.home, *arguments, ROADMAP_SETTLE_SECONDS="2") as ui:
        yield ui


def test_the_schedule_runs_just_what_changed(ui, workspace):
    wait_for(lambda: ui.runs("dagster/schedule_name"))
    schedule = ui.ask(
        """query($at: ScheduleSelector!) { scheduleOrError(scheduleSelector: $at) {
            ... on Schedule { executionTimezone scheduleState { id } } } }""",
        at=REPOSITORY | {"scheduleName": "nightly"},
    )
    ui.ask(
        "mutation($id: String!) { stopRunningSchedule(id: $id) { __typename } }",
        id=schedule["scheduleState"]["id"],
    )
    runs = ui.finished_runs("dagster/schedule_name", 2)
    assert schedule["executionTimezone"] == "Europe/Athens"
    assert {name: run["status"] for name, run in runs.items()} == {"north": "SUCCESS", "broken": "FAILURE"}
    assert (workspace.dataset("north").output / "map.parquet").exists()


def test_the_sensor_registers_and_runs_a_new_folder(ui, workspace):
    fleet, unpublished = workspace.dataset("fleet"), shutil.ignore_patterns("state.json")
    shutil.copytree(fleet.store, fleet.store.with_name("new depot"), ignore=unpublished)  # saves computing
    shutil.copytree(fleet.folder, fleet.folder.with_name("new depot"))
    runs = ui.finished_runs("dagster/sensor_name", 1)
    assert {name: run["status"] for name, run in runs.items()} == {"new depot": "SUCCESS"}
    assert workspace.status("new depot").state == "current"


def test_in_a_backfill_one_broken_dataset_fails_alone(ui):
    request = {
        "partitionNames": [*GOOD[:2], "broken"],
        "assetSelection": [{"path": [name]} for name in STAGE_NAMES],
    }
    launch = "launchPartitionBackfill(backfillParams: $it)"
    assert ui.mutate(launch, "LaunchBackfillParams", request) == "LaunchBackfillSuccess"
    runs = ui.finished_runs("dagster/backfill", 3)
    assert {name: run["status"] for name, run in runs.items()} == dict.fromkeys(GOOD[:2], "SUCCESS") | {
        "broken": "FAILURE"
    }
    (failure,) = filter(None, ui.ask(FAILURES, run=runs["broken"]["id"])["events"])
    assert "day03.csv" in failure["failureMetadata"]["description"]


@pytest.fixture(scope="module")
def page(ui):
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    elsewhere = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1500, "height": 1100}
        )
        page.set_default_timeout(PATIENCE_S * 250)
        page.route(
            lambda url: urlparse(url).hostname != "127.0.0.1",
            lambda route: elsewhere.append(route.request.url) or route.abort(),
        )
        yield page
    assert elsewhere == []


def test_a_browser_materializes_a_partition_and_finds_its_picture(ui, workspace, page):
    redefine(workspace, "[settings.centerlines]\nspan_m = 70", "south")
    page.goto(f"{ui.url}/assets/centerlines?view=partitions&partition=south")
    page.get_by_role("button", name="Materialize").click()
    page.get_by_role("button", name="Launch 1 run").click()
    page.get_by_text("Launched run").wait_for()
    ui.finished_runs("dagster/partition", 1)
    assert workspace.status("south").stages["centerlines"].state == "current"
    page.reload()
    page.get_by_text("Follows when report is made").wait_for()
    page.get_by_text("[Show Markdown]").click()
    picture = page.get_by_alt_text("centerlines")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300


def test_a_browser_shows_why_a_dataset_is_stale_and_which_runs_published(ui, workspace, page):
    def shows(path, text):
        def find():
            page.goto(ui.url + path)
            with suppress(pytest.importorskip("playwright.sync_api").TimeoutError):
                page.get_by_text(text).first.wait_for(timeout=20_000)
                return True

        return wait_for(find)

    write_day(workspace.dataset("north").folder, 3)
    reason = f"north is stale: {workspace.status('north').reason}"
    assert shows("/assets/report?view=checks", reason)
    assert shows("/assets/inferred_map?view=partitions&partition=north", reason)
    assert shows("/runs", "published: yes")
    assert shows("/runs", "published: no")
    assert shows("/locations/roadmap_pipeline.definitions/jobs/pipeline", "To add a dataset")


def test_a_run_from_a_terminal_can_be_terminated_and_executed_again(ui, workspace):
    def runs():
        return [run for run in ui.runs("published") if run["dataset"] == "east"]

    earlier = len(runs())
    with workspace.dataset("east").locked():  # so that the run waits
        terminal = subprocess.Popen([*ROADMAP, "run", "east"], env=environment_for(workspace.home))
        run_id = wait_for(lambda: len(runs()) > earlier and runs()[0]["id"])
        assert ui.mutate("terminateRun(runId: $it)", "String", run_id) == "TerminateRunSuccess"
        assert terminal.wait(PATIENCE_S) != 0
    assert runs()[0]["status"] == "CANCELED"
    again = {"parentRunId": run_id, "strategy": "ALL_STEPS"}
    launch = "launchRunReexecution(reexecutionParams: $it)"
    assert ui.mutate(launch, "ReexecutionParams", again) == "LaunchRunSuccess"
    assert ui.finished_runs("dagster/parent_run_id", 1)["east"]["status"] == "SUCCESS"


def test_it_listens_on_this_machine_alone_and_ctrl_c_leaves_no_process(ui):
    processes = ui.processes()
    sockets = [each for process in processes if process.is_running() for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} <= {"127.0.0.1", "::1"}
    assert ui.press_ctrl_c() == 0
    assert len(processes) >= 3
    assert not [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
