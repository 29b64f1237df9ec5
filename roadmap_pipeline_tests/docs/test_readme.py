import re
import shlex
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

from roadmap_pipeline.cli import main
from roadmap_pipeline.simulation.drone import fly, write_pneuma
from roadmap_pipeline_tests.docs.generate import DOCS
from roadmap_pipeline_tests.fleets import define_fleet

README = DOCS.parent / "README.md"
COMMAND = re.compile(r"(?:^|`)roadmap (\w+ [^`\n]+)", re.MULTILINE)
"""A command with arguments, on a line of its own or in a sentence."""
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")


def examples():
    commands = [shlex.split(line, comments=True) for line in COMMAND.findall(README.read_text("utf-8"))]
    return [command for command in commands if command[0] != "ui"]


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The current folder and workspace, with the files that the README names."""
    traces = define_fleet(tmp_path / "elsewhere").rename(tmp_path / "traces")
    (traces / "dataset.toml").unlink()
    (traces / "reference.geojson").rename(tmp_path / "reference.geojson")
    write_pneuma(fly(vehicles=50, rate_hz=5).fixes, tmp_path / "pneuma.csv")
    monkeypatch.chdir(tmp_path)
    for variable in ("ROADMAP_HOME", "DAGSTER_HOME"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.usefixtures("users_folder")
def test_the_examples_run_in_their_order():
    for command in examples():
        with pytest.raises(SystemExit) as ended:
            main(command)
        assert ended.value.code == 0, command
    assert len(gpd.read_file("map.gpkg", layer="edges")) > 0
    assert "missing_road" in gpd.read_file("changes.gpkg")["kind"].tolist()
    assert len(pd.read_csv("lanes/lane_changes.csv")) > 0
    assert Path("output/city/report.html").is_file()


@pytest.mark.parametrize("page", [README, *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_every_relative_link_leads_somewhere(page):
    for path, anchor in RELATIVE_LINK.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
