import csv

import geopandas as gpd
import pandas as pd
import pytest

from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.lanes import write_lanes
from roadmap_pipeline.outputs.plots.lanes import lane_figures
from roadmap_pipeline_tests.lanes.scenes import eastbound, lane_keepers, shift, tables_of, with_lanes

IDS = ['$\\oops{$ "a",b', "=1+1", "@x", "-5", "007"]


def without_lanes():
    return with_lanes(tables_of(lane_keepers((1,), each=2)))


def test_the_folder_holds_tables_and_plots_with_ids_as_text_and_a_rerun_leaves_nothing_stale(tmp_path):
    tables = with_lanes(tables_of([*lane_keepers(), *(eastbound(name, 1 + shift(100, 50)) for name in IDS)]))
    written = write_lanes(tables, tmp_path)
    assert written == sorted(tmp_path.iterdir())
    assert len(list(tmp_path.glob("*.png"))) == 7
    with (tmp_path / "lane_changes.csv").open(newline="") as file:
        assert [row["trace_id"] for row in csv.DictReader(file)] == [IDS[0], "'=1+1", "'@x", "-5", "007"]
    assert gpd.read_file(tmp_path / "lanes.gpkg", layer="lane_changes")["trace_id"].tolist() == IDS
    assert pd.read_parquet(tmp_path / "lane_allocation.parquet").equals(tables["lane_allocation"])

    (tmp_path / "mine.png").touch()
    write_lanes(without_lanes(), tmp_path)
    assert [path.name for path in tmp_path.glob("*.png")] == ["mine.png"]
    assert not [*tmp_path.glob("sumo.*"), *tmp_path.glob("*.osm")]
    assert pd.read_csv(tmp_path / "lane_changes.csv").empty
    assert pd.read_csv(tmp_path / "sections.csv")["reason"].notna().all()


def test_a_road_without_changes_is_plotted_with_its_borders_and_the_roc_curve_on_request():
    sweep = pd.DataFrame({"false_positive_rate": [0.0], "sensitivity": [0.5]})
    figures = lane_figures(with_lanes(tables_of(lane_keepers())) | {"lane_sweep": sweep})
    assert len(figures["histogram"].axes[0].collections[0].get_segments()) == 4
    assert "0.750" in figures["roc"].axes[0].lines[0].get_label()


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(OutputError, match="not a folder"):
        write_lanes(without_lanes(), tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"
