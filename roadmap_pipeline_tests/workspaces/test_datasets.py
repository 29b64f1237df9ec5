import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import roadmap_pipeline as api
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline.workspaces.plan import DatasetPlan
from roadmap_pipeline.workspaces.samples import DEMO_DATASETS
from roadmap_pipeline_tests.fleets import computed, redefine, write_day

SHIPPED = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../x", "a/b", "a\\b", "/tmp", "a\n", ".hidden", "-x", "a" * 65]
)
def test_a_name_cannot_leave_the_workspace(tmp_path, name):
    workspace = api.workspace(tmp_path / "home")
    for action in (partial(workspace.add, sources=[tmp_path]), workspace.run, workspace.prune):
        with pytest.raises(SettingsError, match="cannot name a dataset"):
            action(name)
    assert not list(tmp_path.iterdir())


def test_add_writes_typed_settings_and_overwrites_only_on_request(tmp_path):
    workspace, source = api.workspace(tmp_path / "home"), write_day(tmp_path, 1)
    settings = {
        "split_traces.since": "2025-03-01",
        "split_traces.max_gap_s": "none",
        "exports.formats": "gpkg,png",
    }
    folder = workspace.add("Köln 2025", [source], settings=settings).parent
    assert Definition.read(folder).settings["exports"] == {"formats": ["gpkg", "png"]}
    assert workspace.status("Köln 2025").state == "new"
    with pytest.raises(InputError, match="--replace"):
        workspace.add("Köln 2025", [source])
    workspace.add("Köln 2025", [source], replace=True)
    assert Definition.read(folder) == Definition(sources=(source.as_posix(),))


@pytest.mark.parametrize("source", ["../logs", "../logs/*.csv"])
def test_two_dots_leave_a_linked_folder_where_it_really_is(tmp_path, source):
    data, disk = tmp_path / "home" / "data", tmp_path / "disk [1]"
    meant, _ = write_day(disk / "logs", 1), write_day(data / "logs", 2)
    Definition(sources=(source,)).write(disk / "fleet")
    (data / "fleet").symlink_to(disk / "fleet")
    plan = DatasetPlan(api.workspace(data.parent).dataset("fleet"), STAGES)
    assert [(each.path, each.name) for each in plan.sources] == [(meant, meant.name)]


@pytest.mark.parametrize("link", ["data", "data/fleet"])
def test_what_is_added_through_a_link_is_found_again(tmp_path, link):
    home = tmp_path / "home"
    (home / link).parent.mkdir(parents=True)
    (tmp_path / "disk").mkdir()
    (home / link).symlink_to(tmp_path / "disk")
    files = [write_day(home / "data" / "fleet", 1), write_day(home / "logs", 2)]
    workspace = api.workspace(home)
    assert Definition.read(workspace.add("fleet", files).parent).sources[0] == "day01.csv"
    assert [each.path for each in DatasetPlan(workspace.dataset("fleet"), STAGES).sources] == files


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source = []", "Did you mean sources?"),
        ('sources = "a.csv"', 'Write sources = ["a.csv"]'),
        ("crs = EPSG:4326", "line 1"),
        ('reference = "gone.gpkg"', "gone.gpkg: there is no such file"),
        ("[settings.centerline]\nspan_m = 1", "Did you mean centerlines?"),
        ("[settings.centerlines]\nspan_m = -1", "centerlines.span_m = -1"),
        (f'[downloads."../x"]\nurl = "https://example.org"\nsha256 = "{"0" * 64}"', "downloads.../x"),
    ],
)
def test_a_faulty_definition_is_explained(workspace, text, message):
    (workspace.dataset("fleet").folder / "dataset.toml").write_text(text)
    status = workspace.status("fleet")
    assert status.state == "broken"
    assert message in status.reason


def test_a_remedy_is_given_as_the_setting_that_a_run_takes(workspace):
    (workspace.dataset("fleet").folder / "drivers.csv").write_text("driver,depot\nAnn,north\n")
    with pytest.raises(InputError, match=r"skip_broken under \[settings.raw_traces\] in .*dataset.toml"):
        workspace.run("fleet")
    redefine(workspace, "[settings.raw_traces]\nskip_broken = true")
    assert computed(workspace.run("fleet", to="raw_traces")) == ["raw_traces"]


def test_a_choice_that_a_setting_reopens_is_not_shown_as_the_users_change(workspace):
    redefine(workspace, "[settings.raw_traces]\nskip_broken = true")
    reasons = workspace.status("fleet").stages["raw_traces"].reasons
    assert reasons == ["metric_crs will be chosen again", "skip_broken changed from False to True"]


def test_a_definition_saved_on_windows_is_the_same(workspace):
    path = workspace.dataset("fleet").folder / "dataset.toml"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert workspace.status("fleet").state == "current"


def test_the_shipped_definitions_are_valid():
    shipped = {name: Definition.read(SHIPPED / name) for name in ("chicago", "athens_large", *DEMO_DATASETS)}
    assert {name: shipped.pop(name) for name in DEMO_DATASETS} == DEMO_DATASETS
    for definition in shipped.values():
        assert set(definition.downloads) == {*definition.sources, definition.reference}


@pytest.fixture
def served(tmp_path):
    """A day's log on a local web server: its address and its SHA-256."""
    path = write_day(tmp_path / "served", 1)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/{path.name}",
            hashlib.sha256(path.read_bytes()).hexdigest(),
        )
        server.shutdown()


def remote_dataset(home, url, sha256):
    Definition(sources=("log.csv",), downloads={"log.csv": {"url": url, "sha256": sha256}}).write(
        home / "data" / "remote"
    )
    return api.workspace(home)


def test_a_download_waits_until_its_dataset_is_run_by_name(tmp_path, served):
    workspace = remote_dataset(tmp_path, *served)
    assert workspace.names(fetched=True) == []
    assert not workspace.status("remote").needs_run
    assert computed(workspace.run("remote", to="raw_traces")) == ["raw_traces"]
    assert workspace.names(fetched=True) == ["remote"]


@pytest.mark.parametrize(("ending", "sha256", "message"), [("", "0" * 64, "SHA-256"), (".gone", None, "404")])
def test_a_failed_download_leaves_nothing(tmp_path, served, ending, sha256, message):
    workspace = remote_dataset(tmp_path, served[0] + ending, sha256 or served[1])
    with pytest.raises(InputError, match=message):
        workspace.run("remote")
    assert [path.name for path in workspace.dataset("remote").folder.iterdir()] == ["dataset.toml"]


def test_a_source_may_lie_in_the_folder_of_labels_but_something_must_be_a_source(workspace):
    redefine(workspace, 'sources = ["day01.csv"]\nlabels = "."')
    assert [each.name for each in DatasetPlan(workspace.dataset("fleet"), STAGES).sources] == ["day01.csv"]
    redefine(workspace, 'labels = "."')
    assert "there are no traces" in workspace.status("fleet").reason
