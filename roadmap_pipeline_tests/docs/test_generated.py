import shutil

import pytest

from roadmap_pipeline_tests.docs.generate import API_EXAMPLE, DOCS, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_current(name):
    assert (DOCS / name).read_text(encoding="utf-8") == PAGES[name](), "run `make docs`"


def test_the_example_of_the_api_runs(workspace, monkeypatch):
    folder = shutil.copytree(workspace.dataset("fleet").folder, workspace.home / "traces")
    (folder / "reference.geojson").rename(workspace.home / "reference.geojson")
    monkeypatch.chdir(workspace.home)
    names = {}
    exec(API_EXAMPLE, names)
    assert len(names["busy"]) > 0
    assert names["scores"]["geo_recall_15m"] > 0.9
    assert "missing_road" in names["findings"]["kind"].tolist()
