"""The example notebook, and what a notebook's user does with its result."""

import dataclasses
import json
import tempfile

import matplotlib.pyplot as plt
import pytest

import roadmap_pipeline as roadmap
from roadmap_pipeline.errors import InputError, OutputError
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline_tests.docs.generate import DOCS


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The notebook's variables after its last cell."""
    plt.switch_backend("agg")
    variables = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("notebook")))
        for cell in json.loads((DOCS / "traces_to_route.ipynb").read_text("utf-8"))["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), variables)
    yield variables
    plt.close("all")


def test_the_notebook_finds_a_route_across_the_town(notebook):
    west, _, east, _ = notebook["town"].edges.total_bounds
    length_m = notebook["route"].length.sum()
    assert 0.7 < length_m / (east - west) < 2 and 5 < length_m / notebook["seconds"] < 25


def test_a_result_says_what_it_holds(notebook):
    result, rows = notebook["result"], len(notebook["fixes"])
    assert f"{len(result.edges)} edges" in repr(result) and f"of {rows:,} rows kept" in repr(result)
    assert "topo_f" in repr(
        roadmap.evaluate(result, notebook["path"], traces=notebook["fixes"], crs=result.edges.crs.to_string())
    )


def test_a_saved_map_loads_with_its_edges_and_turns(notebook, tmp_path):
    result, saved = notebook["result"], roadmap.load(str(notebook["path"]))
    assert saved.edges.geometry.geom_equals_exact(result.edges.geometry, 0.01).all()
    assert len(saved.turns) == len(result.turns)
    assert set(saved.to_networkx().edges) == set(notebook["graph"].edges)
    assert saved.plot("confidence").collections and saved.explore().get_bounds()
    with pytest.raises(OutputError):
        saved.export(notebook["path"])
    with pytest.raises(InputError, match="no such file"):
        roadmap.load("missing.gpkg", home=tmp_path)


def test_the_pictures_keep_to_the_privacy_settings(notebook):
    result = notebook["result"]
    private = dataclasses.replace(result, export_settings=ExportSettings(min_vehicles=8))
    pages = [each.explore().get_root().render() for each in (result, private)]
    assert len(result.edges) == pages[0].count('"LineString"') > pages[1].count('"LineString"') > 0
    assert [len(each.plot().lines[-1].get_xdata()) > 0 for each in (result, private)] == [True, False]


def test_completion_offers_the_public_names():
    assert {"infer", "load", "Result"} <= set(dir(roadmap)) and "Any" not in dir(roadmap)
