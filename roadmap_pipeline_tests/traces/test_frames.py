"""Tables in memory are read as files are."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import roadmap_pipeline as roadmap
from roadmap_pipeline.errors import InputError, TooLittleDataError
from roadmap_pipeline.evaluation.lanes import read_labels
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import as_points, fleet, with_iso_times, write_csv

FLEET = fleet()
FRAMES = {
    "DataFrame": FLEET,
    "text": with_iso_times(FLEET).astype(str),
    "categories and local times": FLEET.astype({"vehicle_id": "category"}).assign(
        time=FLEET["time"].dt.tz_convert("Asia/Tokyo")
    ),
    "Arrow types": FLEET.convert_dtypes(dtype_backend="pyarrow"),
    "indexed by vehicle and time": FLEET.set_index(["vehicle_id", "time"]),
    "unnamed index of times": FLEET.set_index("time").rename_axis(None),
    "shuffled, with odd columns": FLEET.assign(note=[1, "a", None, {"b": 2}] * 30).sample(
        frac=1, random_state=0
    ),
    "GeoDataFrame": as_points(FLEET).rename_geometry("where").to_crs(3857),
    "GeoDataFrame without a CRS": as_points(FLEET).set_crs(None, allow_override=True),
    "shapely objects": FLEET[["vehicle_id", "time"]].assign(geom=shapely.points(FLEET[["lon", "lat"]])),
    "Arrow table": pa.Table.from_pandas(FLEET),
    "GeoArrow": pa.table(as_points(FLEET).to_crs(3857).to_arrow(geometry_encoding="geoarrow")),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_gives_the_same_fixes_as_a_file(clean, name):
    tables = read(FRAMES[name])
    assert_same_fixes(tables, clean, atol=0.002)
    assert tables["traces"]["vehicle"].equals(clean["traces"]["vehicle"])


def test_rows_are_accounted_for_and_the_frame_is_left_alone(tmp_path):
    frame = fleet()
    frame.loc[3, "lat"], frame.loc[40, ["lon", "lat"]] = np.nan, 0
    before, of_file = frame.copy(), read_text(tmp_path, frame)
    dropped = read(frame)["dropped"]
    assert dropped[["file", "line"]].to_numpy().tolist() == [["DataFrame", 4], ["DataFrame", 41]]
    assert dropped["reason"].equals(of_file["dropped"]["reason"]) and frame.equals(before)


def test_frames_and_files_mix(tmp_path, clean):
    assert_same_fixes(read(FLEET[:40], write_csv(FLEET[40:80], tmp_path), as_points(FLEET[80:])), clean)


def test_a_frame_of_lines_has_a_trace_in_each_row():
    lines = [shapely.LineString(trip[["lon", "lat"]]) for _, trip in FLEET.groupby("vehicle_id")]
    assert roadmap.inspect(gpd.GeoDataFrame(geometry=lines, crs=4326))["traces"] == 4


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (FLEET[:0], TooLittleDataError, "DataFrame: there are no positions"),
        (as_points(FLEET)[:0], TooLittleDataError, "no positions"),
        (pd.DataFrame(), TooLittleDataError, "no positions"),
        (FLEET[["vehicle_id", "time"]], InputError, "DataFrame: of its columns"),
        (FLEET.to_dict("list"), InputError, "from this dict"),
        (FLEET[["lon", "lat"]].to_numpy(), InputError, "from this ndarray"),
    ],
)
def test_what_holds_no_traces_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        roadmap.inspect(given)


def test_a_dataset_keeps_a_frame_as_a_file(tmp_path, clean):
    workspace = roadmap.workspace(tmp_path)
    definition, again = (workspace.add("fleet", FRAMES["GeoDataFrame"]) for _ in range(2))
    (saved,) = again.parent.glob("*.parquet")
    assert saved.name in definition.read_text()
    assert_same_fixes(read(saved), clean, atol=0.002)


def test_lane_labels_may_be_a_frame():
    labels = read_labels(pd.DataFrame({"trace_id": [7], "time_s": [3.5], "side": ["Left"]}), pd.Series(["7"]))
    assert labels.changes.loc[0, ["trace_id", "time_s", "side"]].tolist() == ["7", 3.5, "left"]
