import json
import shutil
import subprocess
import sys

import geopandas as gpd
import osmium
import pandas as pd
import pytest

from roadmap_pipeline.cli import main
from roadmap_pipeline.cli.one_shot import _print_scores
from roadmap_pipeline.orchestration.instance import open_instance
from roadmap_pipeline_tests.fleets import STAGE_NAMES, redefine, snapshot, write_day


@pytest.fixture
def roadmap(workspace, capfd, monkeypatch):
    """Runs a command in the fleet's folder, and returns its output or JSON, or its errors if it fails."""
    monkeypatch.chdir(workspace.dataset("fleet").folder)

    def run(*arguments, exit_code=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        output, errors = capfd.readouterr()
        assert ended.value.code == exit_code, errors
        assert "Traceback" not in errors
        return errors if exit_code else json.loads(output) if "--json" in arguments else output

    return run


def modules_loaded_by(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
        "from roadmap_pipeline.cli import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_and_infer_load_only_what_they_need(tmp_path):
    assert not modules_loaded_by("--help") & {"pydantic", "numpy", "rich", "dagster"}
    loaded = modules_loaded_by("infer", write_day(tmp_path, 1), "-o", tmp_path / "map.gpkg")
    assert not loaded & {"dagster", "duckdb", "matplotlib", "sklearn", "rich"}


def test_inspect_accounts_for_every_row_and_takes_reader_options(roadmap):
    whole = roadmap("inspect", "day01.csv", "--json")
    assert whole["rows_read"] == whole["fixes_kept"] + sum(whole["dropped"].values())
    assert whole["start"].startswith("2025-03-01")
    west, south, east, north = whole["bounds"]
    half = roadmap("inspect", "day01.csv", "--area", f"{west},{south},{(west + east) / 2},{north}", "--json")
    assert 0 < half["fixes_kept"] < whole["fixes_kept"]
    assert f"{whole['rows_read']:,}" in roadmap("inspect", "day01.csv")


def test_infer_evaluate_and_diff_work_on_files(roadmap, tmp_path):
    inferred, findings = tmp_path / "new folder" / "map.geojson", tmp_path / "findings.gpkg"
    summary = roadmap("infer", "day*.csv", "-o", inferred, "--set", "centerlines.span_m=70", "--json")
    assert summary["edges"] == len(gpd.read_file(inferred))
    whole = roadmap("evaluate", inferred, "reference.geojson", "--json")
    driven = roadmap("evaluate", inferred, "reference.geojson", "--traces", "day*.csv", "--json")
    assert whole["geo_recall_15m"] < 0.3 < 0.9 < driven["geo_recall_15m"]
    alone = roadmap("evaluate", inferred, "--traces", "day*.csv", "--held-out", "0.3", "--json")
    assert min(alone["fixes_matched_share"], alone["held_out_fixes_matched_share"]) > 0.9
    assert "missing_road" in roadmap("diff", inferred, "reference.geojson", "-o", findings)
    assert "missing_road" in gpd.read_file(findings, layer="findings")["kind"].tolist()


def test_traces_of_another_place_are_refused(roadmap, tmp_path):
    far = pd.read_csv("day01.csv").eval("lon = lon + 1")
    far.to_csv(tmp_path / "far.csv", index=False)
    for command in ("evaluate", "diff"):
        errors = roadmap(command, "fleet", "reference.geojson", "--traces", tmp_path / "far.csv", exit_code=1)
        assert "no road within 1000 m of the traces" in errors


def test_a_map_among_the_traces_is_named_with_the_way_past_it(roadmap):
    with osmium.SimpleWriter("map.osm.pbf") as writer:
        writer.add_node(osmium.osm.mutable.Node(id=1, location=(9, 48)))
    errors = roadmap("inspect", "day01.csv", "map.osm.pbf", exit_code=1)
    assert "OpenStreetMap file" in errors
    assert "--skip-broken" in errors


def test_status_says_how_far_an_unpublished_dataset_got(roadmap, workspace):
    assert "roadmap run 'my fleet'" in roadmap("add", "my fleet", "day01.csv")
    workspace.run("my fleet", to="raw_traces")
    assert "no run has got through split_traces" in roadmap("status")


def test_lanes_says_once_why_ordinary_gps_shows_none(roadmap, tmp_path, capfd):
    with pytest.raises(SystemExit):
        main(["lanes", "day01.csv", "-o", str(tmp_path / "lanes")])
    assert "".join(capfd.readouterr()).count("the fixes are too far apart") == 1
    assert (tmp_path / "lanes" / "lane_changes.csv").exists()


def test_one_of_a_kind_is_not_plural(roadmap, tmp_path):
    pd.read_csv("day01.csv").head(1).to_csv(tmp_path / "one.csv", index=False)
    assert ", 1 row\n" in roadmap("inspect", tmp_path / "one.csv")


def test_counts_among_scores_have_no_decimals(capsys):
    _print_scores({"lane_true_positives": 592.0, "lane_precision": 1.0})
    assert capsys.readouterr().out.split()[1::2] == ["592", "1.000"]


def test_an_empty_history_says_so(roadmap):
    roadmap("add", "new", "day01.csv")
    assert "`roadmap run new` makes the first" in roadmap("history", "new")


def test_a_missing_file_is_named_by_its_plain_path(roadmap, workspace):
    source = write_day(workspace.home, 3)
    roadmap("add", "gone", source)
    source.unlink()
    assert f"{source}: no " in roadmap("status", "gone")


def test_a_run_goes_through_dagster_and_can_be_queried(roadmap, workspace, tmp_path):
    assert roadmap("run", "fleet", "--json") == {"fleet": dict.fromkeys(STAGE_NAMES, "reused")}
    trial = roadmap("run", "fleet", "--to", "centerlines", "--set", "centerlines.span_m=70", "--json")[
        "fleet"
    ]
    assert list(trial.values()) == ["reused", "reused", "reused", "computed"]
    assert "span_m changed" in roadmap("history", "fleet")
    assert roadmap("history", "fleet", "--json")[-1]["published"] is False
    assert roadmap("status", "--json")["fleet"]["state"] == "current"
    assert roadmap("prune", "--json")["fleet"]["versions"] == 1

    (edge,) = roadmap("sql", "fleet", "SELECT *, 'nan'::DOUBLE AS odd FROM inferred_map LIMIT 1", "--json")
    assert (type(edge["edge_id"]), edge["odd"], edge["first_seen"][:7]) == (int, None, "2025-03")
    assert edge["geometry"].startswith("LINESTRING")
    assert roadmap("sql", "fleet", "SELECT e'a\\nb' AS text").splitlines() == ["text", "a\\nb"]
    assert roadmap("export", "fleet", "-o", tmp_path / "map.osm", "--json") == {
        "files": [str(tmp_path / "map.osm")]
    }
    assert roadmap("evaluate", "fleet", "--json")["geo_recall_15m"] > 0.9
    version = workspace.dataset("fleet").read_state().published["inferred_map"]
    assert roadmap("diff", "fleet", f"fleet@{version}", "--json")["findings"] == 0


def test_a_datasets_privacy_holds_for_every_file_made_from_it(roadmap, workspace, tmp_path):
    redefine(workspace, "[settings.exports]\nmin_vehicles = 100")
    roadmap("diff", "fleet", "reference.geojson", "-o", tmp_path / "findings.gpkg")
    assert gpd.read_file(tmp_path / "findings.gpkg").empty
    published = workspace.dataset("fleet").output / "findings.gpkg"
    assert len(gpd.read_file(published, layer="findings")) == len(workspace.tables("fleet")["changes"]) > 0
    workspace.run("fleet")
    assert gpd.read_file(published).empty
    assert workspace.export_settings("fleet", {"exports.count_traces": "true"}).min_vehicles == 100


def test_a_dismissed_finding_stays_out_of_a_datasets_diff(roadmap, workspace):
    command = ("diff", "fleet", "reference.geojson", "--json")
    before = roadmap(*command)["findings"]
    roadmap("dismiss", "fleet", workspace.tables("fleet")["changes"]["finding_id"].iloc[0])
    assert roadmap(*command)["findings"] == before - 1


def test_a_blocking_check_fails_the_run_with_its_remedy(roadmap, workspace):
    outputs = snapshot(workspace.dataset("fleet").output)
    redefine(workspace, "[settings.raw_traces]\narea = [8.9, 48.7, 9.004, 48.8]")
    assert "roadmap run fleet --accept" in roadmap("run", "fleet", exit_code=1)
    assert snapshot(workspace.dataset("fleet").output) == outputs


def test_a_run_keeps_its_history_in_a_workspace_whose_path_looks_like_a_url(roadmap, workspace):
    roadmap("run", "fleet", "--to", "raw_traces")
    assert list(workspace.home.parent.iterdir()) == [workspace.home]
    with open_instance(workspace.home) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]
        assert not instance.telemetry_enabled  # so dagster.yaml was found


def test_a_full_disk_is_named_by_a_run_and_by_status(roadmap, workspace, monkeypatch):
    resource = pytest.importorskip(
        "resource", reason="needs a limit on file size to stand in for a full disk"
    )
    roadmap("run", "fleet", "--to", "raw_traces")
    write_day(workspace.dataset("fleet").folder, 3)
    usage, limits = shutil.disk_usage(workspace.home), resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        errors = roadmap("run", "fleet", exit_code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "the disk is full" in errors
    assert "the disk is full" in roadmap("status")


def test_a_faulty_dagster_yaml_is_named(roadmap, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("storage: nowhere")
    assert "Check dagster.yaml" in roadmap("run", "fleet", exit_code=1)


def test_run_all_lets_one_bad_dataset_fail_alone(roadmap, workspace, tmp_path):
    (tmp_path / "notes.csv").write_text("these,are\nno,traces\n")
    roadmap("add", "broken", tmp_path / "notes.csv")
    (workspace.dataset("fleet").output / "map.gpkg").unlink()
    errors = roadmap("run", "--all", exit_code=1)
    assert "Error: broken: " in errors
    assert "notes.csv" in errors
    assert workspace.status("fleet").state == "current"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("infer gone.csv -o map.gpkg", "gone.csv"),
        ("infer day01.csv -o map.xyz", "does not tell the format"),
        ("infer day01.csv -o map.gpkg --set centerlines.span=1", "Did you mean span_m?"),
        ("infer day01.csv -o map.gpkg --set span_m=1", "stage.name"),
        ("infer day01.csv -o map.gpkg --set centerlines.span_m", "no value"),
        ("infer day01.csv -o map.gpkg --set centerlines.span_m=wide", "valid number"),
        ("infer day01.csv -o map.gpkg --date-order myd", "'dmy'"),
        ("infer day01.csv -o day01.csv --format gpkg", "one of the inputs"),
        ("diff fleet reference.geojson -o reference.geojson", "one of the inputs"),
        ("add other gone.csv", "gone.csv"),
        ("run flet", "Did you mean fleet?"),
        ("run fleet --to map", "no stage"),
        ("sql fleet nonsense", "nonsense"),
        ("sql fleet --version zzz FROM", "roadmap history fleet"),
        ("dismiss fleet nothing", "no finding"),
        ("evaluate gone.gpkg reference.geojson", "gone.gpkg"),
        ("evaluate flet", "Did you mean fleet?"),
        ("diff . reference.geojson", "`roadmap infer` makes their map"),
        ("diff reference.geojson fleet", "wrote first"),
        ("ui --cron never", "five fields"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(roadmap, workspace, command, message):
    before = snapshot(workspace.home / "data")
    assert message in roadmap(*command.split(), exit_code=1)
    assert snapshot(workspace.home / "data") == before
