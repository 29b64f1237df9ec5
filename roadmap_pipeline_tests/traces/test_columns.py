"""Tables as people, trackers and spreadsheets write them."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.geometry.projection import transform
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import START, fleet, with_iso_times

FLEET = fleet()
TABLE = with_iso_times(FLEET)
TEXT = TABLE.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
EPOCH_S = (FLEET["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
METRES = dict(
    zip(
        "xy",
        transform(FLEET["lon"].to_numpy(), FLEET["lat"].to_numpy(), "EPSG:4326", "EPSG:32633"),
        strict=True,
    )
)
PLANAR = TABLE[["vehicle_id", "time"]].assign(**METRES).round(3)


def named(*names):
    return TABLE.set_axis(names, axis=1)


def timed(pattern, zone="UTC"):
    return TABLE.assign(time=FLEET["time"].dt.tz_convert(zone).dt.strftime(pattern))


def sexagesimal(degrees, side):
    return [f"{int(d)}°{int(d * 60) % 60}'{d * 3600 % 60:.4f}\"{side}" for d in degrees]


SAME = {
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "cp1252": TABLE.assign(street="Große Straße").to_csv(index=False).encode("cp1252"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "aligned with spaces": TABLE.to_string(index=False),
    "padded and quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "sep line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "title": "Positions (lat, lon) of March\nlat,lon,,\n,,,\n" + TEXT,
    "comments": "# exported 2026\n#" + HEADER + "\n# part 1\n" + BODY,
    "empty rows": TEXT.replace("\n", "\n\n,,,\n"),
    "trailing delimiters": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "exports joined": TABLE[:50].to_csv(index=False) + TABLE[50:].to_csv(index=False),
    "row numbers": TABLE.to_csv(),
    "a row id": TABLE.assign(id=range(len(TABLE)), OBJECTID=range(len(TABLE))),
    "id is the vehicle": named("ID", "time", "lon", "lat"),
    "capitals": named("DEVICE ID", "TIMESTAMP (UTC)", "LONGITUDE [°]", "LATITUDE [°]"),
    "prefixes": named("unitId", "gpsTime", "gps_lng", "gps_lat"),
    "german": named("Fahrzeug", "Zeitstempel", "Längengrad", "Breitengrad"),
    "german in cp1252": named("Fahrzeug", "Zeit", "Länge", "Breite").to_csv(index=False).encode("cp1252"),
    "x and y": named("vehicle", "t", "X", "Y"),
    "unknown names, interleaved": named("Kone", "Aika", "lon", "lat").sort_values("Aika"),
    "unknown names, in turn": named("Kone", "Aika", "lon", "lat"),
    "lateral acceleration": TABLE.assign(lat_acc=0.1, stop_lat=52.1, stop_lon=13.1),
    "newest first": TABLE[::-1],
    "shuffled": TABLE.sample(frac=1, random_state=0),
    "epoch seconds": TABLE.assign(time=EPOCH_S),
    "epoch milliseconds among seconds": TABLE.assign(time=EPOCH_S * np.resize([1, 1000, 1000], len(TABLE))),
    "epoch with thousands": TABLE.assign(time=EPOCH_S.map("{:,.0f}".format)),
    "spreadsheet days": TABLE.assign(time=EPOCH_S / 86400 + 25569),
    "spreadsheet days and a clock": timed("%H:%M:%S").assign(date=(EPOCH_S // 86400 + 25569).astype(int)),
    "day first": timed("%d/%m/%Y %H:%M:%S"),
    "month first": timed("%m/%d/%y %I:%M:%S %p"),
    "month name": timed("%d-%b-%Y %H:%M:%S"),
    "unix date": timed("%a %b %d %H:%M:%S UTC %Y"),
    "mail date": timed("%a, %d %b %Y %H:%M:%S %z", "America/St_Johns"),
    "compact": timed("%Y%m%d%H%M%S"),
    "zone name": timed("%Y-%m-%d %H:%M:%S %Z", "Europe/Berlin"),
    "mixed offsets": pd.concat([timed("%FT%T%z", "Asia/Kolkata")[:45], TABLE[45:]]),
    "date and time": timed("%H:%M:%S").assign(Date="21.03.2026"),
    "logger's date and time": timed("%H%M%S").assign(date=20260321, time=lambda t: t["time"].astype(int)),
    "a server's time too": TABLE.assign(server_time="2026-03-22T00:00:00Z", seconds=range(len(TABLE))),
    "degrees, minutes, seconds": TABLE.assign(
        lat=sexagesimal(TABLE["lat"], "N"), lon=sexagesimal(TABLE["lon"], " E")
    ),
    "e7": named("vehicle", "time", "longitudeE7", "latitudeE7").assign(
        longitudeE7=(TABLE["lon"] * 1e7).round(), latitudeE7=(TABLE["lat"] * 1e7).round()
    ),
    "one column for both": TABLE[["vehicle_id", "time"]].assign(
        LatLng=[f"{r.lat}, {r.lon}" for r in TABLE.itertuples()]
    ),
    "ewkt": TABLE[["vehicle_id", "time"]].assign(
        where=[f"SRID=32633;POINT({r.x} {r.y})" for r in PLANAR.itertuples()]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table_written_another_way(tmp_path, clean, name):
    tables = read_text(tmp_path, SAME[name])
    assert_same_fixes(tables, clean, atol=0.005)
    assert tables["summary"]["dropped"] == {} and tables["summary"]["vehicles"] == 4


EARLY_IN_MONTH = TABLE.assign(time=FLEET["time"].dt.strftime("03/04/2026 %H:%M:%S"))
AMBIGUOUS = {
    "day or month": (
        EARLY_IN_MONTH,
        "3 April 2026 or 4 March 2026. Pass --date-order",
        {"date_order": "dmy"},
    ),
    "day or year": (timed("%y-%m-%d %H:%M:%S"), "--date-order dmy or ymd", {"date_order": "ymd"}),
    "latitude or longitude": (BODY, "--axis-order", {"axis_order": "lonlat"}),
    "metres": (PLANAR, "--crs", {"crs": "EPSG:32633"}),
    "metres without a header": (PLANAR.to_csv(index=False, header=False), "--crs", {"crs": "32633"}),
    "two latitudes": (TABLE.assign(LAT=1.5), "--y-column", {"y_column": "4"}),
    "zone of several meanings": (timed("%F %T CST"), "--time-zone", {"time_zone": "America/Chicago"}),
    "some without a zone": (
        pd.concat([timed("%F %T")[:45], TABLE[45:]]),
        "--time-zone",
        {"time_zone": "UTC"},
    ),
    "unicode text": (TEXT.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
    "milliseconds from zero": (
        TABLE.assign(time=(EPOCH_S - START.timestamp()) * 1000),
        "--time-unit ms",
        {"time_unit": "ms"},
    ),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_two_readings_stop_the_run_and_the_option_named_settles_it(tmp_path, clean, name):
    content, message, settings = AMBIGUOUS[name]
    with pytest.raises(InputError, match=rf"export\.csv: .*{re.escape(message)}"):
        read_text(tmp_path, content)
    assert_same_fixes(read_text(tmp_path, content, **settings), clean, ["trace", "x", "y"], atol=0.002)


REFUSED = {
    "swapped": (fleet(lon=116.3).rename(columns={"lon": "lat", "lat": "lon"}), "swapped"),
    "local metres": (PLANAR.assign(x=np.arange(120.0), y=3.5), "--crs local"),
    "both orders of date": (
        pd.concat([timed("%d/%m/%Y %T")[:9], timed("%m/%d/%Y %T")[9:]]),
        "more than one order",
    ),
    "times cut to minutes and seconds": (timed("%M:%S.0"), "is not a time in any known form"),
    "rounded ids": (TABLE.assign(vehicle_id="3.56938E+14"), "lost its last digits"),
    "rounded times": (TABLE.assign(time="1.77408E+12"), "lost its last digits"),
    "decimal commas among commas": (TEXT.replace(".", ","), "more fields than the header"),
    "open quote": (TEXT.replace("\nv1,", '\n"v1,', 1), "line 32 opens a quote"),
    "ids in first rows only": (
        TABLE.assign(vehicle_id=TABLE["vehicle_id"].drop_duplicates()),
        "names no vehicle",
    ),
    "no coordinates": ("name,colour\nbus,red\n", "no table of positions"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, name):
    with pytest.raises(InputError, match=re.escape(REFUSED[name][1])):
        read_text(tmp_path, REFUSED[name][0])


def test_without_a_header_one_fitting_order_is_enough(tmp_path):
    table = with_iso_times(fleet(lon=151.2, lat=-33.9))
    tables = read_text(
        tmp_path, table[["vehicle_id", "lat", "lon", "time"]].to_csv(index=False, header=False)
    )
    assert_same_fixes(tables, read_text(tmp_path, table))
    assert (
        tables["guesses"].items() >= {"axis_order": "latlon", "x_column": "3", "vehicle_column": "1"}.items()
    )


def test_hemispheres_in_columns_of_their_own(tmp_path):
    table = TABLE.assign(ew="W", ns="S")[["time", "lat", "ns", "lon", "ew", "vehicle_id"]]
    assert read_text(tmp_path, table)["summary"]["bounds"][:2] == pytest.approx([-13.4, -52.5], abs=0.05)


def test_a_comma_before_three_digits_needs_the_decimal_mark(tmp_path):
    text = 'x,y\n"1,250","2,500"\n"1,260","2,510"\n'
    with pytest.raises(InputError, match="--decimal"):
        read_text(tmp_path, text, crs="local")
    assert read_text(tmp_path, text, crs="local", decimal=",")["raw_traces"]["x"][0] == 1.25
    assert read_text(tmp_path, text, crs="local", decimal=".")["raw_traces"]["x"][0] == 1250


@pytest.mark.parametrize("day", ["21/03/2026", "21 Mar 2026", "21-Mar-26", "March 21, 2026"])
def test_a_date_alone_among_times_is_midnight(tmp_path, day):
    tables = read_text(tmp_path, TABLE[:3].assign(time=[day, f"{day} 00:00:05", f"{day} 00:00:10"]))
    assert tables["summary"]["start"].startswith("2026-03-21T00:00:00")


def test_a_no_break_space_makes_no_other_vehicle(tmp_path):
    tables = read_text(tmp_path, TABLE[:3].assign(vehicle_id=["Bus 2", "Bus\u00a02", "Bus 2"]))
    assert tables["traces"]["vehicle"].tolist() == ["Bus 2"]


def test_altitudes_with_points_for_thousands(tmp_path):
    assert (read_text(tmp_path, TABLE.assign(altitude="1.180,5"))["raw_traces"]["altitude_m"] == 1180.5).all()


def test_local_times_follow_the_zone_into_summer_time(tmp_path):
    text = "time,lat,lon\n2026-03-29 01:59:59,52.5001,13.4\n2026-03-29 03:00:01,52.5002,13.4\n"
    summary = read_text(tmp_path, text, time_zone="Europe/Berlin")["summary"]
    assert (summary["start"], summary["end"]) == ("2026-03-29T00:59:59+00:00", "2026-03-29T01:00:01+00:00")


@pytest.mark.parametrize(
    ("unit", "factor"), [("m/s", 1), ("km/h", 3.6), ("mph", 2.23694), ("knots", 1.94384)]
)
@pytest.mark.parametrize("is_named", [True, False])
def test_speed_units_come_from_the_name_or_the_movement(tmp_path, unit, factor, is_named):
    tables = read_text(tmp_path, TABLE.assign(**{f"Speed ({unit})" if is_named else "speed": 10 * factor}))
    assert tables["guesses"]["speed_unit"] == unit
    assert tables["raw_traces"]["speed_mps"].to_numpy() == pytest.approx(10, abs=0.001)


def test_measures_that_do_not_fit_the_movement_are_left_out(tmp_path):
    tables = read_text(
        tmp_path, TABLE.assign(speed=1000, heading=np.resize([0, 120, 240], 120) // 120, alt_ft=100)
    )
    assert tables["raw_traces"][["speed_mps", "heading_deg"]].isna().all(axis=None)
    assert tables["raw_traces"]["altitude_m"][0] == pytest.approx(30.48)


def test_headings_turn_to_grid_north(tmp_path):
    north = pd.DataFrame({"t": range(20), "lon": 12.1, "lat": 60 + np.arange(20) * 1e-4, "bearing": 0.0})
    raw = read_text(tmp_path, north)["raw_traces"]
    grid_deg = np.degrees(np.arctan2(raw["x"][19] - raw["x"][0], raw["y"][19] - raw["y"][0]))
    assert grid_deg > 2 and raw["heading_deg"].to_numpy() == pytest.approx(grid_deg, abs=0.1)


def test_guesses_given_back_as_settings_change_nothing(tmp_path):
    first = read_text(
        tmp_path, timed("%d.%m.%Y %T").assign(speed=36).to_csv(index=False, sep=";", decimal=",")
    )
    again = read(tmp_path / "export.csv", **{k: v for k, v in first["guesses"].items() if k != "header_line"})
    pd.testing.assert_frame_equal(again["raw_traces"], first["raw_traces"])


def test_wrong_options_are_named(tmp_path):
    with pytest.raises(InputError, match=r'no column "when".*"vehicle_id", "time".*--time-column'):
        read_text(tmp_path, TABLE, time_column="when")
    with pytest.raises(SettingsError, match="not a known CRS"):
        read_text(tmp_path, TABLE, crs="EPSG:999999", skip_broken=True)


def test_rows_without_times_follow_their_sequence_numbers(tmp_path, clean):
    table = (
        TABLE.drop(columns="time")
        .assign(seq=np.tile(np.arange(30), 4), day=21)
        .sample(frac=1, random_state=0)
    )
    tables = read_text(tmp_path, table)
    assert_same_fixes(tables, clean, ["trace", "x", "y"])
    assert tables["summary"]["start"] is None


def test_degrees_are_not_taken_for_the_metres_of_a_given_crs(tmp_path, clean):
    assert_same_fixes(read_text(tmp_path, TABLE, crs="EPSG:32633"), clean)
    with pytest.raises(InputError, match="look like degrees"):
        read_text(tmp_path, named("vehicle", "time", "x", "y"), crs="EPSG:32633")


def test_a_day_without_a_fix_is_no_broken_file(tmp_path):
    TABLE.to_csv(tmp_path / "monday.csv", index=False)
    TABLE.assign(lon=None, lat=None).to_csv(tmp_path / "tuesday.csv", index=False)
    assert read(tmp_path)["summary"]["dropped"] == {"no_position": 120}


@pytest.mark.parametrize("name", ["course_no", "order", "Fuhre"])
@pytest.mark.parametrize(("interval_s", "start_every_s"), [(2, 1), (2, 50), (120, 7)])
def test_interleaved_trips_under_an_unusual_name(tmp_path, name, interval_s, start_every_s):
    table = fleet(12, interval_s=interval_s)
    table["time"] += pd.to_timedelta(table.index // 30 * (start_every_s - 7), unit="s")
    table = table.assign(occupied=table.index // 8 % 2, satellites=table.index % 5).sort_values("time")
    tables = read_text(tmp_path, table.rename(columns={"vehicle_id": name}))
    assert_same_fixes(tables, read_text(tmp_path, table))


def test_a_status_column_does_not_cut_one_trip(tmp_path):
    table = fleet(1, 200).drop(columns="vehicle_id")
    assert read_text(tmp_path, table.assign(occupied=table.index // 8 % 2))["summary"]["traces"] == 1
