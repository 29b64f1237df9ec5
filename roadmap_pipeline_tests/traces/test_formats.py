import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import parsing
from roadmap_pipeline.traces.formats import delimited, text
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import (
    START,
    WRITERS,
    as_points,
    fleet,
    nmea_position,
    nmea_sentence,
    with_iso_times,
)

SAMPLES = {
    "togeojson_run.gpx": (206, 38.93, -77.02, "GPX"),
    "togeojson_osm.gpx": (420, 38.89, -77.01, "GPX"),
    "gpxpy_around-visnjan-with-car.gpx": (104, 45.27, 13.71, "GPX"),
    "gpxpy_korita-zbevnica.gpx": (871, 45.38, 14.14, "GPX"),
    "gpxpy_cerknicko-without-times.gpx": (296, 45.77, 14.36, "GPX"),
    "gpsbabel.nmea": (154, 42.53, -88.12, "NMEA"),
    "gpsbabel_gxtrack.kml": (23, 35.84, -86.84, "KML"),
    "coordtimes_walk-1.geojson": (423, 38.9, -77.0, "GeoJSON"),
    "geolife_20081023025304.plt": (908, 39.98, 116.32, "GeoLife"),
    "liverpool_bus_avl.csv": (1533, 53.43, -2.95, "delimited text"),
    "capmetro_gtfsrt.csv": (1000, 30.30, -97.74, "delimited text"),
    "cabspotting_new_abboip.txt": (1000, 37.75, -122.39, "Cabspotting"),
    "porto_polyline.csv": (1754, 41.14, -8.62, "Porto taxis"),
    "tdrive_1131_tail.txt": (16, 39.84, 116.34, "T-Drive"),
    "biagioni_trip_0.txt": (140, 41.88, -87.65, "UIC shuttles"),
    "pneuma_20_vehicles.csv": (60_765, 37.98, 23.73, "pNEUMA"),
    "pneuma_milliseconds.csv": (5924, 37.98, 23.73, "pNEUMA"),
    "ngsim_us101.csv": (2000, 34.14, -118.36, "NGSIM"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_read_as_their_readme_says(shared, name):
    rows, lat, lon, layout = SAMPLES[name]
    summary = read(shared / "formats" / name, crs="EPSG:2229" if layout == "NGSIM" else None)["summary"]
    west, south, east, north = summary["bounds"]
    assert (summary["rows_read"], summary["layouts"][0]["layout"]) == (rows, layout)
    assert west - 0.03 < lon < east + 0.03 and south - 0.03 < lat < north + 0.03
    assert summary["fixes_kept"] + summary["dropped"].get("duplicate", 0) > 0.99 * rows


@pytest.mark.parametrize(
    ("name", "crs", "fixes", "traces", "dated"),
    [
        ("chicago/traces.zip", "EPSG:32616", 118_360, 889, False),
        ("athens_large/traces.zip", "EPSG:2100", 72_439, 120, False),
        ("berlin/traces.csv.gz", "EPSG:32633", 192_223, 27_189, False),
        ("us101/traces.csv.gz", "EPSG:2229", 65_535, 149, True),
    ],
)
def test_cleaning_takes_nothing_from_the_benchmarks(shared, name, crs, fixes, traces, dated):
    tables = read(shared / "data" / name, crs=crs)
    assert (len(tables["raw_traces"]), len(tables["traces"]), tables["site"]["dated"][0]) == (
        fixes,
        traces,
        dated,
    )
    assert tables["traces"]["vehicle"].notna().any() == dated


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_fixes(tmp_path, clean, name):
    tables = read(WRITERS[name](fleet(), tmp_path))
    if name == "pneuma":
        tables["raw_traces"]["time_s"] += START.timestamp()
    assert_same_fixes(tables, clean, atol=0.02 if name in ("nmea", "fit") else 0.0)
    assert tables["traces"]["trace_id"].equals(clean["traces"]["trace_id"])


def test_formats_and_crs_mix_in_one_dataset(tmp_path, clean):
    one, two, three, four = (trip for _, trip in fleet().groupby("vehicle_id"))
    WRITERS["gpx"](one, tmp_path), WRITERS["csv.gz"](two, tmp_path), WRITERS["xlsx"](three, tmp_path)
    as_points(four).to_crs(3857).to_file(tmp_path / "mercator.gpkg")
    assert_same_fixes(read(tmp_path), clean, atol=0.002)


@pytest.mark.parametrize("ending", ["shp", "gpkg", "geojson", "parquet", "csv"])
def test_each_line_is_a_trace_without_times(tmp_path, clean, ending):
    lines = [shapely.LineString(trip[["lon", "lat"]]) for _, trip in fleet().groupby("vehicle_id")]
    shapes = [lines[0], lines[1], shapely.MultiLineString(lines[2:])]
    features = gpd.GeoDataFrame({"time": ["2026-03-21T08:00:00Z"] * 3}, geometry=shapes, crs=4326)
    {"parquet": features.to_parquet, "csv": features.to_csv}.get(ending, features.to_file)(
        tmp_path / f"a.{ending}"
    )
    tables = read(tmp_path / f"a.{ending}")
    assert_same_fixes(tables, clean, ["trace", "x", "y"])
    assert tables["summary"]["start"] is None


def test_blocks_of_text_join_without_a_seam(tmp_path, monkeypatch):
    table = with_iso_times(fleet(4, 200)).assign(remark='two\nlines, "quoted"')
    table.loc[500, "lat"] = 0
    table.loc[500, "lon"] = 0
    whole = read_text(tmp_path, table)
    for module in (text, delimited):
        monkeypatch.setattr(module, "BLOCK_CHARS", 5000)
    in_blocks = read_text(tmp_path, table)
    assert_same_fixes(in_blocks, whole)
    assert in_blocks["dropped"]["line"].tolist() == whole["dropped"]["line"].tolist() == [1002]


def test_the_fast_way_through_trip_files_agrees_with_the_general_one(tmp_path, monkeypatch):
    (tmp_path / "trip_0.txt").write_text("446097.6 4636565.4 1301806255.0\n446077.0 4636565.1 1301806259.0\n")
    (tmp_path / "trip_1.txt").write_text("446000.5 4636000.5 7.0\r\n\r\n446010.5 4636000.5 9.0\r\n")
    fast = read(tmp_path, crs="EPSG:32616")
    monkeypatch.setattr(parsing, "read_trip", lambda *_: None)
    general = read(tmp_path, crs="EPSG:32616")
    assert_same_fixes(fast, general)
    assert fast["summary"] == general["summary"] and not fast["site"]["dated"][0]
    assert fast["traces"]["trace_id"].tolist() == ["trip_1", "trip_0"] and fast["summary"]["vehicles"] is None


def test_ngsim_is_in_feet_and_reuses_ids(tmp_path):
    rows = [
        f"2,{frame},{total},{start + 100 * frame},{6451000 + 4 * frame},1873000,{kind},40.0"
        for total, start, kind in ((3, 1118846980200, 1), (4, 1118847880200, 3))
        for frame in range(total)
    ]
    header = "Vehicle_ID,Frame_ID,Total_Frames,Global_Time,Global_X,Global_Y,v_Class,v_Vel"
    tables = read_text(tmp_path, "\n".join([header, *rows]))
    assert tables["site"]["crs"][0] == "local"
    assert tables["traces"][["trace_id", "vehicle_type"]].to_numpy().tolist() == [
        ["2", "motorcycle"],
        ["2", "truck"],
    ]
    assert np.diff(tables["raw_traces"]["x"])[0] == pytest.approx(1.219, abs=0.002)
    assert tables["raw_traces"]["speed_mps"][0] == pytest.approx(12.192)


def test_pneuma_in_milliseconds_with_a_row_cut_short(tmp_path):
    fixes = "".join(f"37.98{i}; 23.73; 36.0; 0; 0; {40 * i}.0; " for i in (1, 2, 3)).replace(
        "37.98", "37.98000"
    )
    header = "track_id; type; traveled_distance; avg_speed; lat; lon; speed; tan_accel; lat_accel; time"
    tables = read_text(tmp_path, f"{header}\n7; Medium Vehicle; 1; 1; {fixes}37.9")
    assert tables["raw_traces"][["time_s", "speed_mps"]].to_numpy().tolist() == [
        [0.04, 10],
        [0.08, 10],
        [0.12, 10],
    ]
    assert tables["traces"]["vehicle_type"][0] == "medium vehicle"
    assert tables["summary"]["dropped"] == {"malformed_row": 1}


def test_nmea_joins_sentences_turns_the_day_and_drops_bad_ones(tmp_path):
    at = [nmea_position(-70.6, -33.4 + step * 1e-4) for step in range(5)]
    lines = [
        nmea_sentence(f"GNGGA,235958.00,{at[0]},1,05,1.6,209.8,M,,M,,"),
        nmea_sentence(f"GNGGA,235959.00,{at[1]},1,05,1.6,210.0,M,,M,,"),
        nmea_sentence(f"GNRMC,235959.000,A,{at[1]},10.0,0.0,311225,,"),
        nmea_sentence(f"GNGGA,000000.00,{at[2]},1,05,1.6,211.0,M,,M,,"),
        nmea_sentence(f"GNRMC,000001.00,A,{at[3]},10.0,0.0,010126,,").replace("10.0", "11.0"),
        nmea_sentence("GNRMC,000002.00,V,,,,,,,010126,,"),
    ]
    tables = read_text(tmp_path, "".join(lines), "receiver.log")
    summary = tables["summary"]
    assert (summary["start"], summary["end"]) == ("2025-12-31T23:59:58+00:00", "2026-01-01T00:00:00+00:00")
    assert tables["dropped"][["line", "reason"]].to_numpy().tolist() == [
        [5, "malformed_row"],
        [6, "no_position"],
    ]
    assert tables["raw_traces"].loc[1, ["speed_mps", "altitude_m"]].tolist() == pytest.approx(
        [5.144, 210], abs=0.01
    )
    assert summary["bounds"][:2] == pytest.approx([-70.6, -33.4])


def test_kml_with_timed_points_and_the_line_through_them(tmp_path):
    trip = with_iso_times(fleet(1))
    points = "".join(
        f"<Placemark><TimeStamp><when>{r.time}</when></TimeStamp>"
        f"<Point><coordinates>{r.lon}, {r.lat}</coordinates></Point></Placemark>"
        for r in trip.itertuples()
    )
    path = " ".join(f"{r.lon},{r.lat},0" for r in trip.itertuples())
    line = f"<Placemark><LineString><coordinates>{path}</coordinates></LineString></Placemark>"
    both = read_text(tmp_path, f"<kml><Folder>{points}{line}</Folder></kml>", "a.kml")
    assert both["summary"]["rows_read"] == 30 and both["site"]["dated"][0]
    assert_same_fixes(read_text(tmp_path, f"<kml>{line}</kml>", "b.kml"), both, ["trace", "x", "y"])


def test_nested_records_in_json_and_parquet(tmp_path, clean):
    records = [
        {
            "vehicle": {"id": r.vehicle_id},
            "timestamp": int(r.time.timestamp()),
            "position": {"latitude": r.lat, "longitude": r.lon},
        }
        for r in fleet().itertuples()
    ]
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), tmp_path / "feed.parquet")
    assert_same_fixes(read(tmp_path / "feed.parquet"), clean)
    assert_same_fixes(read_text(tmp_path, "\n".join(map(json.dumps, records)), "feed.json"), clean)


def test_a_choice_of_layers_or_sheets_is_the_users(tmp_path, clean):
    as_points(fleet()).to_file(tmp_path / "a.gpkg", layer="fixes")
    as_points(fleet(1, seed=1)).to_file(tmp_path / "a.gpkg", layer="stops")
    with pytest.raises(InputError, match=r"a\.gpkg: its layers are fixes, stops\. Pass --layer"):
        read(tmp_path / "a.gpkg")
    assert_same_fixes(read(tmp_path / "a.gpkg", layer="fixes"), clean)

    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Report": ["March"]}).to_excel(book, sheet_name="cover")
        for name, trip in with_iso_times(fleet()).groupby("vehicle_id"):
            trip.to_excel(book, sheet_name=name, index=False)
    assert_same_fixes(read(tmp_path / "a.xlsx"), clean)


def test_a_workbook_with_date_and_time_cells(tmp_path, clean):
    fixes = fleet()
    fixes.assign(Date=fixes["time"].dt.date, time=fixes["time"].dt.time).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert_same_fixes(read(tmp_path / "a.xlsx"), clean)


@pytest.mark.parametrize("flavor", ["iso", "extended"])
def test_long_lines_with_heights_as_hex_wkb(tmp_path, flavor):
    parts = [
        trip[["lon", "lat"]].assign(z=40.0).to_numpy() for _, trip in fleet(2, 400).groupby("vehicle_id")
    ]
    text = shapely.to_wkb(shapely.MultiLineString(parts), hex=True, flavor=flavor)
    tables = read_text(tmp_path, f"name,the_geom\nbus,{text}\n")
    assert tables["summary"].items() >= {"fixes_kept": 800, "traces": 2}.items()
    assert (tables["raw_traces"]["altitude_m"] == 40).all()


def test_half_an_emoji_in_json_does_no_harm(tmp_path):
    record = r'[{"vehicle": "bus \ud83d\ude8c \ud83d", "lat": 52.5, "lon": 13.4}]'
    assert read_text(tmp_path, record, "feed.json")["traces"]["vehicle"][0] == "bus \U0001f68c \ufffd"


@pytest.mark.parametrize(("ending", "kept"), [(",A,V", 2), (",D,S", 2), (",N,V", 1)])
def test_nmea_4_10(tmp_path, ending, kept):
    at = [nmea_position(13.4, 52.5 + step * 1e-4) for step in range(2)]
    lines = [
        f"GNRMC,235945.00,A,{at[0]},19.8,89.4,210326,,{ending}",
        f"GNGNS,235946.00,{at[1]},AAN,12,0.8,40.5,44.0,,,V",
        "GNZDA,235946.00,21,03,2026,00,00",
    ]
    tables = read_text(tmp_path, "".join(map(nmea_sentence, lines)), "a.nmea")
    assert (len(tables["raw_traces"]), tables["summary"]["end"]) == (kept, "2026-03-21T23:59:46+00:00")
    assert tables["raw_traces"]["altitude_m"].iloc[-1] == 40.5
    assert tables["raw_traces"]["speed_mps"].count() == kept - 1
