"""Drone datasets as published, and the options that describe any other."""

import shutil

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.sources import list_sources
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text

FRAME = np.tile(np.arange(250), 2)
TRACK = np.repeat([1, 2], 250)
VX, VY = np.where(TRACK == 1, 8.0, 0.6), np.where(TRACK == 1, 6.0, 0.8)
X, Y = 10.0 * TRACK + VX * FRAME / 25, -50 + VY * FRAME / 25
"""A car at 10 m/s and a pedestrian at 1 m/s, filmed at 25 frames a second, with y up."""


def assert_true_to_life(tables, types, origin=(0, 0), frame_rate=25):
    raw = tables["raw_traces"]
    expected = np.column_stack([X + origin[0], Y + origin[1], FRAME / frame_rate])
    np.testing.assert_allclose(raw[["x", "y", "time_s"]], expected, rtol=0, atol=0.002)
    np.testing.assert_allclose(raw["speed_mps"], np.hypot(VX, VY), atol=0.001)
    assert tables["traces"]["vehicle_type"].fillna("").tolist() == types
    assert tables["traces"]["vehicle"].tolist() == ["1", "2"] and not tables["site"]["dated"][0]


def write_levelx(folder, name, tracks, ids, **recording):
    pd.DataFrame(tracks).to_csv(folder / f"{name}_tracks.csv", index=False)
    pd.DataFrame({ids: [1, 2], "class": ["Car", "pedestrian"]}).to_csv(
        folder / f"{name}_tracksMeta.csv", index=False
    )
    meta = {"locationId": 1, "frameRate": 25, "weekday": "Monday"} | recording
    pd.DataFrame([meta]).to_csv(folder / f"{name}_recordingMeta.csv", index=False)
    return folder / f"{name}_tracks.csv"


HIGHD = {"frame": FRAME, "id": TRACK, "x": X - 2, "y": -Y - 1, "width": 4, "height": 2}
HIGHD |= {"xVelocity": VX, "yVelocity": -VY, "laneId": 2}
IND = {"recordingId": 0, "trackId": TRACK, "frame": FRAME, "xCenter": X, "yCenter": Y}
IND |= {
    "heading": np.degrees(np.arctan2(VY, VX)),
    "xVelocity": VX,
    "yVelocity": VY,
    "lonVelocity": 1,
    "latVelocity": 0,
}
AACHEN = {"latLocation": 50.78, "lonLocation": 5.99, "xUtmOrigin": 293487.1, "yUtmOrigin": 5629711.6}


@pytest.mark.parametrize("given_as", ["file", "folder", "all its files", "zip"])
def test_highd_with_its_meta_files(tmp_path, given_as):
    (folder := tmp_path / "data").mkdir()
    tracks = write_levelx(folder, "01", HIGHD, "id", frameRate=50)
    given = {
        "file": [tracks],
        "folder": [folder],
        "all its files": folder.iterdir(),
        "zip": [shutil.make_archive(tmp_path / "highd", "zip", tmp_path, "data")],
    }
    assert_true_to_life(read(*given[given_as]), ["car", "pedestrian"], frame_rate=50)
    assert len(list_sources([folder])[0].files) == 3


def test_highd_without_its_meta_files(tmp_path):
    assert_true_to_life(read_text(tmp_path, pd.DataFrame(HIGHD), time_column="frame"), ["", ""])


def test_recordings_of_two_locations_are_not_laid_over_each_other(tmp_path):
    for name, location in (("01", 1), ("02", 2)):
        write_levelx(tmp_path, name, HIGHD, "id", locationId=location)
    with pytest.raises(InputError, match=r"02_tracks\.csv is of highD location 2"):
        read(tmp_path)


def test_ind_is_placed_by_its_utm_origin_unless_it_is_to_stay_local(tmp_path):
    write_levelx(tmp_path, "00", IND, "trackId", **AACHEN)
    placed, local = read(tmp_path), read(tmp_path, crs="local")
    assert placed["site"]["crs"][0] == "EPSG:32632"
    assert_true_to_life(placed, ["car", "pedestrian"], (AACHEN["xUtmOrigin"], AACHEN["yUtmOrigin"]))
    assert_true_to_life(local, ["car", "pedestrian"])
    assert placed["raw_traces"]["heading_deg"][0] == pytest.approx(53.13, abs=0.01)


@pytest.mark.parametrize("text", ["", "locationId,frameRate\n1,0\n"])
def test_a_damaged_meta_file_is_named(tmp_path, text):
    write_levelx(tmp_path, "00", IND, "trackId")
    (tmp_path / "00_recordingMeta.csv").write_text(text)
    with pytest.raises(InputError, match="recordingMeta"):
        read(tmp_path)


def interaction(**columns):
    table = {"track_id": TRACK, "frame_id": FRAME, "timestamp_ms": 40 * FRAME}
    table |= {"agent_type": np.where(TRACK == 1, "car", "pedestrain"), "x": X, "y": Y, "vx": VX, "vy": VY}
    return pd.DataFrame(table | columns)


def test_interaction_with_cases_that_reuse_their_ids(tmp_path):
    table = interaction(psi_rad=np.arctan2(VY, VX))
    tables = read_text(tmp_path, table)
    assert_true_to_life(tables, ["car", "pedestrian"])
    assert tables["raw_traces"]["heading_deg"][0] == pytest.approx(53.13, abs=0.01)
    cases = pd.concat([table.assign(case_id=case, y=Y + case) for case in (1.0, 2.0)])
    assert read_text(tmp_path, cases)["summary"].items() >= {"traces": 4, "fixes_kept": 1000}.items()


def test_a_folder_of_sind(tmp_path):
    table = interaction(ax=0, ay=0)
    table[:250].assign(heading_rad=0.6435, v_lon=10, v_lat=0).to_csv(
        tmp_path / "Veh_smoothed_tracks.csv", index=False
    )
    table[250:].to_csv(tmp_path / "Ped_smoothed_tracks.csv", index=False)
    for name in ("Veh_tracks_meta", "recording_metas", "TrafficLight_8_2_1", "Traffic_Lights"):
        (tmp_path / f"{name}.csv").write_text("trackId,initialFrame\n1,0\n")
    assert_true_to_life(read(tmp_path), ["car", "pedestrian"])


def test_citysim_is_in_feet_with_y_down(tmp_path):
    table = {"frameNum": FRAME, "carId": TRACK, "carCenterX": X * 18, "carCenterY": -Y * 18}
    table |= {"carCenterXft": X / 0.3048, "carCenterYft": -Y / 0.3048, "speed": np.hypot(VX, VY) / 0.44704}
    table |= {"carCenterLat": 28.6 + Y / 1e5, "carCenterLon": -81.2 + X / 1e5}
    assert_true_to_life(read_text(tmp_path, pd.DataFrame(table)), ["", ""], frame_rate=30)
    assert read(pd.DataFrame(table).assign(speed=table["speed"] * 2))["guesses"]["frame_rate"] == 50
    placed = read(tmp_path, x_column="carCenterLon", y_column="carCenterLat")
    assert placed["summary"]["bounds"][:2] == pytest.approx([-81.2, 28.6], abs=0.001)


@pytest.mark.parametrize("box", [{"box_size": ("w", "h")}, {"box_corner": ("right", "bottom")}])
def test_options_describe_a_trackers_boxes_in_pixels(tmp_path, box):
    left, top = X * 20 - 40, -Y * 20 - 20
    table = pd.DataFrame({"frame_no": FRAME, "id": TRACK, "x_px": left, "y_px": top, "w": 80, "h": 40})
    table = table.assign(right=left + 80, bottom=top + 40)
    with pytest.raises(InputError, match="in pixels"):
        read_text(tmp_path, table, crs="local")
    with pytest.raises(InputError, match="counts frames"):
        read(tmp_path, xy_unit=0.05, time_column="frame_no")
    tables = read(tmp_path, xy_unit=0.05, y_down=True, frame_rate=25, **box)
    assert_same_fixes(tables, read_text(tmp_path, interaction()), atol=0.002)
