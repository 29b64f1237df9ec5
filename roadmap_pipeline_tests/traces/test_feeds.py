"""What fleet services, transit agencies and simulators hand out, and files that are none of these."""

import json
import lzma

import numpy as np
import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.formats import sumo_fcd
from roadmap_pipeline_tests.traces.reads import assert_same_fixes, read, read_text
from roadmap_pipeline_tests.traces.writers import WRITERS, as_points, fleet, trips_of, with_iso_times

REAL = {
    "mbta_VehiclePositions.json": (100, 42.38, -71.06),
    "VehiclePositions.pb": (149, 38.27, -85.79),
    "nested_flat.json": (180, 48.20, 16.30),
    "nested_by_vehicle.json": (60, 48.20, 16.30),
    "garmin-fenix-5-bike.fit": (19, 37.41, -122.07),
    "testdata.tcx": (49, 40.04, -105.26),
    "sumo_fcd.xml": (943, 100, -1700),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(shared, name):
    rows, y, x = REAL[name]
    summary = read(shared / "cases/formats" / name, crs="local" if "sumo" in name else None)["summary"]
    west, south, east, north = summary["bounds"]
    assert summary["rows_read"] == rows and summary["dropped"].keys() <= {"duplicate"}
    assert west - 0.01 < x < east + 0.01 and south - 0.01 < y < north + 0.01


TRIPS = {
    name: [{"time": r.time, "lat": r.lat, "lon": r.lon} for r in rows] for name, rows in trips_of(fleet())
}
FIXES = [(name, fix) for name, fixes in TRIPS.items() for fix in fixes]
STOPS = [{"lat": 52.4, "lon": 13.3, "radius": 50}] * 200
NESTED = {
    "in an envelope": {"id": 7, "result": {"data": [fix | {"device": {"id": name}} for name, fix in FIXES]}},
    "deep paths": {
        "header": {"timestamp": 1_700_000_000},
        "entity": [
            {
                "id": "x",
                "vehicle": {
                    "vehicle": {"id": name},
                    "time": fix["time"],
                    "at": {"lat": fix["lat"], "lon": fix["lon"]},
                },
            }
            for name, fix in FIXES
        ],
    },
    "by vehicle, with its last position and its stops": {
        "vehicles": [
            {
                "id": name,
                "timestamp": fixes[-1]["time"],
                "lat": 52.4,
                "lon": 13.3,
                "stops": STOPS,
                "gps": fixes,
            }
            for name, fixes in TRIPS.items()
        ]
    },
    "by vehicle and day": [
        {"vin": name, "days": [{"points": fixes[:9]}, {"points": fixes[9:]}]} for name, fixes in TRIPS.items()
    ],
    "under each vehicle's name": {
        "fleet": {name: {"make": "x", "track": fixes} for name, fixes in TRIPS.items()}
    },
    "as pairs": [
        {"vehicle": name, "time": fix["time"], "latLng": [fix["lat"], fix["lon"]]} for name, fix in FIXES
    ],
}


@pytest.mark.parametrize("name", NESTED)
def test_nested_records(tmp_path, clean, name):
    tables = read_text(tmp_path, json.dumps(NESTED[name]), "answer.json")
    assert_same_fixes(tables, clean)
    assert tables["traces"]["vehicle"].equals(clean["traces"]["vehicle"])


def test_snapshots_of_a_gtfs_feed_join_into_traces(tmp_path, clean):
    table = fleet()
    for number, snapshot in table.groupby(table.index % 30):
        feed = FeedMessage(header={"gtfs_realtime_version": "2.0"})
        feed.entity.add(id="alert", alert={})
        for r in snapshot.itertuples():
            position = {"latitude": r.lat, "longitude": r.lon, "speed": 10}
            feed.entity.add(
                id=r.vehicle_id, vehicle={"position": position, "timestamp": int(r.time.timestamp())}
            )
        (tmp_path / f"{number}.pb").write_bytes(feed.SerializeToString())
    tables = read(tmp_path)
    assert_same_fixes(tables, clean, atol=0.3)  # the format's coordinates have single precision
    assert (tables["raw_traces"]["speed_mps"] == 10).all()
    latin1 = read_text(tmp_path, feed.SerializeToString().replace(b"v0", b"v\xfc"), "latin1.pb")
    assert "v\\xfc" in latin1["traces"]["vehicle"].tolist()
    with pytest.raises(InputError, match="GTFS Realtime feed is damaged"):
        read_text(tmp_path, feed.SerializeToString()[:-7], "cut.pb")


@pytest.mark.parametrize("batch_rows", [7, 1000])
def test_sumo_floating_car_data(tmp_path, monkeypatch, batch_rows):
    monkeypatch.setattr(sumo_fcd, "BATCH_ROWS", batch_rows)
    steps = "".join(
        f'<timestep time="{t}.00"><vehicle id="a" x="{100 + 20 * t}" y="5" angle="90" type="Bus" speed="20"/>'
        f'<person id="b" x="{500 + t}" y="9" angle="90" speed="1"/>'
        f'<person id="c" x="{100 + 20 * t}" y="5" vehicle="a"/></timestep>\n'
        for t in range(10)
    )
    comment = f'<!-- <fcd-output value="fcd.xml"/> {"<option/>" * 600} -->'
    tables = read_text(tmp_path, f"{comment}<fcd-export>{steps}</fcd-export>", "run.xml", crs="local")
    assert tables["traces"][["vehicle", "vehicle_type"]].to_numpy().tolist() == [
        ["a", "bus"],
        ["b", "pedestrian"],
    ]
    assert tables["raw_traces"].loc[9, ["x", "time_s", "speed_mps", "heading_deg"]].tolist() == [
        280,
        9,
        20,
        90,
    ]


def test_a_fit_file_that_is_cut_short(tmp_path):
    path = WRITERS["fit"](fleet(1), tmp_path) / "v0.fit"
    with pytest.raises(InputError, match="FIT file is damaged"):
        read_text(tmp_path, path.read_bytes()[:-9], "cut.fit")


@pytest.mark.parametrize(("written", "stated"), [("cp1252", None), ("utf-8", "utf-8"), ("cp1250", "cp1250")])
def test_a_shapefile_that_does_not_state_its_encoding(tmp_path, written, stated):
    points = as_points(with_iso_times(fleet(1))).assign(vehicle_id="Müller €", Höhe=40)
    points.to_file(tmp_path / "a.shp", encoding=written)
    assert read(tmp_path)["traces"]["vehicle"][0] == "Müller €"
    (tmp_path / "a.cpg").unlink()
    tables = read(tmp_path, encoding=stated)
    assert (tables["traces"]["vehicle"][0], tables["raw_traces"]["altitude_m"][0]) == ("Müller €", 40)


@pytest.mark.parametrize(
    "content",
    [np.random.default_rng(0).bytes(3000), bytes(3000), lzma.compress(b"lat,lon\n1,2\n")],
    ids=["random", "zeros", "xz"],
)
def test_a_binary_file_is_called_that(tmp_path, content):
    with pytest.raises(InputError, match="binary file of no known format"):
        read_text(tmp_path, content, "log.dat")


def test_utf16_without_a_mark_is_not_called_binary(tmp_path):
    with pytest.raises(InputError, match="--encoding utf-16"):
        read_text(tmp_path, fleet().to_csv().encode("utf-16-le"))
