import shutil

import geopandas as gpd

import roadmap_pipeline as api
from roadmap_pipeline_tests.fleets import STAGE_NAMES
from roadmap_pipeline_tests.store.fixture import FIXTURES


def test_the_workspace_of_every_release_still_opens(tmp_path):
    archives = sorted(FIXTURES.glob("workspace-*.zip"))
    assert archives
    for archive in archives:
        shutil.unpack_archive(archive, tmp_path / archive.stem)
        workspace = api.workspace(tmp_path / archive.stem)
        dataset = workspace.dataset("fleet")
        rows = sum(len(path.read_bytes().splitlines()) - 1 for path in dataset.folder.glob("*.csv"))
        stored = "SELECT (SELECT count(x) FROM raw_traces) + (SELECT count(*) FROM dropped) AS fixes"
        assert workspace.sql("fleet", stored)["fixes"].item() == rows
        assert {version.stage for version in workspace.history("fleet")} >= {"raw_traces", "inferred_map"}

        tables = workspace.tables("fleet")
        assert {name: len(tables[name]) for name in tables} == {
            name: info.rows for version in workspace.history("fleet") for name, info in version.tables.items()
        }

        workspace.export("fleet", tmp_path / "now.gpkg")
        then, now = (
            gpd.read_file(path, layer="edges")
            for path in (dataset.output / "map.gpkg", tmp_path / "now.gpkg")
        )
        assert now[["edge_id", "geometry"]].equals(then[["edge_id", "geometry"]])
        assert list(workspace.run("fleet")) == STAGE_NAMES
        assert workspace.status("fleet").state == "current"
