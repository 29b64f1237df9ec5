"""Every reader option takes effect in every format, or is refused."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import RoadmapError, SettingsError
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import WRITERS, as_points, fleet, with_iso_times

MEANS_SOMETHING_ELSE = {
    "x_column": "no such column",
    "y_column": "no such column",
    "geometry_column": "no such column",
    "time_column": "no such column",
    "date_column": "no such column",
    "vehicle_column": "no such column",
    "trace_column": "no such column",
    "type_column": "no such column",
    "speed_column": "no such column",
    "heading_column": "no such column",
    "altitude_column": "no such column",
    "xy_unit": 0.5,
    "y_down": True,
    "box_size": ("no such", "columns"),
    "box_corner": ("no such", "columns"),
    "frame_rate": 30,
    "time_unit": "us",
    "speed_unit": "mph",
    "heading_unit": "rad",
    "heading_from": "east",
    "altitude_unit": "ft",
    "delimiter": "|",
    "encoding": "utf-16",
    "layer": "no such layer",
    "axis_order": "latlon",
}
"""Values that contradict the files that the writers make, so that none may read as it does without them."""

SETTLE_DOUBTS = {"crs", "time_zone", "date_order", "decimal", "skip_broken"}
"""These apply only to values that can be read in two ways, and have tests of their own."""

AGREES = {("geolife", "altitude_unit"), ("geolife", "axis_order"), ("pneuma", "axis_order")}


def test_the_table_of_options_is_complete():
    assert MEANS_SOMETHING_ELSE.keys() | SETTLE_DOUBTS == ParseSettings.model_fields.keys()


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"csv.gz", "csv.bz2", "zipped shapefile"}))
def test_an_option_changes_the_result_or_is_refused(tmp_path, name):
    path = WRITERS[name](fleet(2, 8), tmp_path)
    usual, ignored = read(path)["raw_traces"], set()
    for option, value in MEANS_SOMETHING_ELSE.items():
        try:
            ignored |= (
                {(name, option)} if read(path, **{option: value})["raw_traces"].equals(usual) else set()
            )
        except RoadmapError:
            continue
    assert ignored <= AGREES


def test_an_option_need_apply_to_only_one_of_the_files(tmp_path, clean):
    table = fleet()
    WRITERS["gpx"](table[:60], tmp_path)
    with pytest.raises(SettingsError, match=r"fleet\.gpx \(GPX\): --x-column would have no effect"):
        read(tmp_path, x_column="east", y_column="north")
    with_iso_times(table[60:]).set_axis(["vehicle", "t", "a", "b"], axis=1).to_csv(
        tmp_path / "b.csv", sep="|"
    )
    assert_same_fixes(read(tmp_path, x_column="a", y_column="b", delimiter="|"), clean)


@pytest.mark.parametrize(
    "name", ["csv", "parquet", "geoparquet", "xlsx", "geopackage", "geojson points", "gpx", "kml"]
)
def test_the_time_zone_applies_to_times_that_state_none(tmp_path, name):
    table = fleet(1)
    if name in ("parquet", "geoparquet", "geopackage", "xlsx"):
        table["time"] = table["time"].dt.tz_localize(None)
    path = WRITERS[name](table, tmp_path)
    if name in ("csv", "geojson points", "gpx", "kml"):
        path.write_text(path.read_text().replace("Z", ""))
    assert read(path, time_zone="America/Chicago")["summary"]["start"] == "2026-03-21T13:00:00+00:00"


def test_the_axis_order_applies_to_wkt_without_a_crs(tmp_path, clean):
    swapped = fleet().rename(columns={"lon": "lat", "lat": "lon"})
    assert_same_fixes(read(WRITERS["wkt"](swapped, tmp_path), axis_order="latlon"), clean)
    with pytest.raises(RoadmapError, match="--axis-order latlon"):
        read(WRITERS["wkt"](swapped.assign(lat=116.3), tmp_path))


@pytest.mark.parametrize("ending", ["gpkg", "geojson"])
def test_columns_can_be_chosen_in_place_of_a_geometry(tmp_path, clean, ending):
    snapped = as_points(fleet(seed=1)).to_crs(3857).assign(raw_lon=fleet()["lon"], raw_lat=fleet()["lat"])
    snapped.to_file(tmp_path / f"a.{ending}")
    assert_same_fixes(read(tmp_path / f"a.{ending}", x_column="raw_lon", y_column="raw_lat"), clean)


def test_the_speed_unit_applies_to_a_gpx_extension(tmp_path):
    path = WRITERS["gpx"](fleet(1), tmp_path)
    path.write_text(path.read_text().replace("</time>", "</time><extensions><speed>36</speed></extensions>"))
    assert read(path, speed_unit="km/h")["raw_traces"]["speed_mps"].to_numpy() == pytest.approx(10)


@pytest.mark.parametrize("ending", ["gpkg", "parquet"])
@pytest.mark.parametrize(
    ("crs", "unit", "altitude_m"),
    [(8718, None, 100), (2229, None, 100), ("EPSG:2229+5703", None, 328.08), (2229, "m", 328.08)],
)
def test_heights_are_in_the_unit_of_the_crs(tmp_path, ending, crs, unit, altitude_m):
    points = gpd.points_from_xy([6451000, 6451033], [1873000] * 2, [328.08] * 2, crs=crs)
    layer, path = gpd.GeoDataFrame(geometry=points), tmp_path / f"a.{ending}"
    layer.to_file(path) if ending == "gpkg" else layer.to_parquet(path)
    assert read(path, altitude_unit=unit)["raw_traces"]["altitude_m"][0] == pytest.approx(
        altitude_m, abs=0.01
    )


@pytest.mark.parametrize(
    ("x", "y", "metres"),
    [
        ("carCenterXft", "carCenterYft", 0.3048),
        ("CARCENTERXFT", "CARCENTERYFT", 0.3048),
        ("x_ft", "y_ft", 0.3048),
        ("X [cm]", "Y [cm]", 0.01),
    ],
)
def test_coordinates_are_in_the_unit_of_their_names(tmp_path, x, y, metres):
    table = pd.DataFrame({x: [100.0, 200.0], y: 50.0})
    raw = read_text(tmp_path, table, crs="local", x_column=x, y_column=y)["raw_traces"]
    assert raw["x"].tolist() == pytest.approx([100 * metres, 200 * metres])


def test_a_row_of_units_below_the_header_is_used(tmp_path):
    text = "time,x,y,speed\nms,ft,ft,km/h\n" + "".join(f"{40 * n},{100 + n}.50,50.25,36\n" for n in range(3))
    raw = read_text(tmp_path, text)["raw_traces"]
    assert raw.loc[1, ["time_s", "x", "speed_mps"]].tolist() == pytest.approx([0.04, 30.937, 10])


@pytest.mark.parametrize("compass_deg", [5.0, 100.0, 250.0])
@pytest.mark.parametrize(
    "written",
    [lambda deg: deg, np.radians, lambda deg: 90 - deg, lambda deg: np.radians((270 - deg) % 360 - 180)],
)
def test_a_heading_in_any_convention_becomes_a_compass_heading(tmp_path, compass_deg, written):
    along, angle = 20.0 * np.arange(30), np.radians(compass_deg)
    table = pd.DataFrame({"t": range(30), "x": along * np.sin(angle), "y": along * np.cos(angle)})
    raw = read_text(tmp_path, table.assign(heading=written(compass_deg)), crs="local")["raw_traces"]
    assert raw["heading_deg"].to_numpy() == pytest.approx(compass_deg)


def test_radians_that_no_movement_confirms_need_their_origin_stated(tmp_path):
    table = pd.DataFrame({"x": [0.0, 1.0], "y": 0.0, "yaw_rad": 0.1})
    assert read_text(tmp_path, table, crs="local")["raw_traces"]["heading_deg"].isna().all()
    stated = read_text(tmp_path, table, crs="local", heading_from="east")
    assert stated["raw_traces"]["heading_deg"][0] == pytest.approx(84.27, abs=0.01)
