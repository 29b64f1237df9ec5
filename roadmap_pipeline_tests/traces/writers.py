"""A small fleet, and the same fleet in every format."""

import bz2
import gzip
import json
import struct
import zipfile
from functools import reduce
from operator import xor

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-21 08:00:00", tz="UTC")
DEGREE_M = 111_195.0


def fleet(trips=4, fixes=30, *, seed=0, lon=13.4, lat=52.5, interval_s=2.0, speed_mps=10.0):
    """Winding trips of a vehicle each: vehicle_id, time, lon and lat, sorted by vehicle and time."""
    random = np.random.default_rng(seed)
    heading = random.uniform(0, 2 * np.pi, (trips, 1)) + random.normal(0, 0.05, (trips, fixes)).cumsum(axis=1)
    east, north = (
        (
            random.uniform(-2000, 2000, (trips, 1)) + speed_mps * interval_s * part(heading).cumsum(axis=1)
        ).ravel()
        for part in (np.sin, np.cos)
    )
    seconds = (7 * np.arange(trips)[:, None] + interval_s * np.arange(fixes)).ravel()
    return pd.DataFrame(
        {
            "vehicle_id": np.repeat([f"v{number}" for number in range(trips)], fixes),
            "time": START + pd.to_timedelta(seconds, unit="s"),
            "lon": ((lon + east / DEGREE_M / np.cos(np.radians(lat)) + 180) % 360 - 180).round(6),
            "lat": (lat + north / DEGREE_M).round(6),
        }
    )


def with_iso_times(fixes):
    return fixes.assign(time=np.datetime_as_string(fixes["time"].dt.tz_localize(None).to_numpy(), "s", "UTC"))


def trips_of(fixes):
    return ((name, list(trip.itertuples())) for name, trip in with_iso_times(fixes).groupby("vehicle_id"))


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def write_csv(fixes, folder):
    return saved(folder / "fleet.csv", with_iso_times(fixes).to_csv(index=False))


def write_gzip(fixes, folder):
    (folder / "fleet.csv.gz").write_bytes(
        gzip.compress(with_iso_times(fixes).to_csv(index=False).encode(), 1)
    )
    return folder / "fleet.csv.gz"


def write_european_csv(fixes, folder):
    table = fixes.assign(time=fixes["time"].dt.strftime("%d.%m.%Y %H:%M:%S"))
    return saved(folder / "fleet.csv", "Fahrtenbuch\n\n" + table.to_csv(index=False, sep=";", decimal=","))


def write_small_files(fixes, folder):
    folder.mkdir()
    for name, rows in trips_of(fixes):
        saved(folder / f"{name}.csv", "time,lat,lon\n" + "".join(f"{r.time},{r.lat},{r.lon}\n" for r in rows))
    return folder


def write_parquet(fixes, folder):
    fixes.to_parquet(folder / "fleet.parquet")
    return folder / "fleet.parquet"


def write_xlsx(fixes, folder):
    fixes.assign(time=fixes["time"].dt.tz_localize(None)).to_excel(
        folder / "fleet.xlsx", index=False, startrow=2
    )
    return folder / "fleet.xlsx"


def as_points(fixes):
    import geopandas as gpd

    points = gpd.points_from_xy(fixes["lon"], fixes["lat"], crs="EPSG:4326")
    return gpd.GeoDataFrame(fixes[["vehicle_id", "time"]], geometry=points)


def write_geoparquet(fixes, folder):
    as_points(fixes).to_parquet(folder / "fleet.parquet")
    return folder / "fleet.parquet"


def write_geopackage(fixes, folder):
    as_points(fixes).to_file(folder / "fleet.gpkg")
    return folder / "fleet.gpkg"


def write_shapefile(fixes, folder):
    as_points(with_iso_times(fixes)).to_file(folder / "fleet.shp")
    return folder / "fleet.shp"


def write_zipped_shapefile(fixes, folder):
    write_shapefile(fixes, folder)
    parts = sorted(folder.glob("fleet.*"))
    with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part in parts:
            archive.write(part, f"export/{part.name}")
    return folder / "export.zip"


def write_wkt(fixes, folder):
    points = "POINT (" + fixes["lon"].astype(str) + " " + fixes["lat"].astype(str) + ")"
    return write_csv(fixes[["vehicle_id", "time"]].assign(geom=points), folder)


def write_geojson_points(fixes, folder):
    return saved(folder / "fleet.geojson", as_points(with_iso_times(fixes)).to_json())


def write_geojson_lines(fixes, folder):
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, "coordTimes": [r.time for r in rows]},
            "geometry": {"type": "LineString", "coordinates": [[r.lon, r.lat] for r in rows]},
        }
        for name, rows in trips_of(fixes)
    ]
    return saved(folder / "fleet.geojson", json.dumps({"type": "FeatureCollection", "features": features}))


def write_gpx(fixes, folder):
    tracks = "".join(
        f"<trk><name>{name}</name><trkseg>\n"
        + "".join(f'<trkpt lat="{r.lat}" lon="{r.lon}"><time>{r.time}</time></trkpt>\n' for r in rows)
        + "</trkseg></trk>"
        for name, rows in trips_of(fixes)
    )
    return saved(folder / "fleet.gpx", f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{tracks}</gpx>')


def write_kml(fixes, folder):
    tracks = "".join(
        f"<Placemark><name>{name}</name><gx:Track>\n"
        + "".join(f"<when>{r.time}</when>\n" for r in rows)
        + "".join(f"<gx:coord>{r.lon} {r.lat} 0</gx:coord>\n" for r in rows)
        + "</gx:Track></Placemark>"
        for name, rows in trips_of(fixes)
    )
    spaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    return saved(folder / "fleet.kml", f"<kml {spaces}><Document>{tracks}</Document></kml>")


def nmea_sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\n"


def nmea_position(lon, lat):
    def angle(degrees, digits, sides):
        whole, fraction = divmod(abs(degrees), 1)
        return f"{int(whole):0{digits}}{fraction * 60:08.5f},{sides[int(degrees < 0)]}"

    return f"{angle(lat, 2, 'NS')},{angle(lon, 3, 'EW')}"


def write_nmea(fixes, folder):
    (folder / "logs").mkdir()
    for name, trip in fixes.groupby("vehicle_id"):
        bodies = (
            f"GPRMC,{r.time:%H%M%S},A,{nmea_position(r.lon, r.lat)},,,{r.time:%d%m%y},,"
            for r in trip.itertuples()
        )
        saved(folder / "logs" / f"{name}.nmea", "".join(map(nmea_sentence, bodies)))
    return folder / "logs"


def write_geolife(fixes, folder):
    (folder / "Trajectory").mkdir()
    head = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
    for name, rows in trips_of(fixes):
        body = "".join(f"{r.lat},{r.lon},0,-777,0,{r.time[:10]},{r.time[11:19]}\n" for r in rows)
        saved(folder / "Trajectory" / f"{name}.plt", head + body)
    return folder / "Trajectory"


def write_pneuma(fixes, folder):
    timed = fixes.assign(time=(fixes["time"] - START).dt.total_seconds())
    lines = (
        f"{name}; Car; 1.0; 36.0; "
        + "".join(f"{r.lat}; {r.lon}; 36.0; 0.0; 0.0; {r.time}; " for r in trip.itertuples())
        for name, trip in timed.groupby("vehicle_id")
    )
    header = "track_id; type; traveled_d; avg_speed; lat; lon; speed; lon_acc; lat_acc; time"
    return saved(folder / "drone.csv", "\n".join([header, *lines, ""]))


def write_bzip2(fixes, folder):
    (folder / "fleet.csv.bz2").write_bytes(bz2.compress(with_iso_times(fixes).to_csv(index=False).encode()))
    return folder


def write_json_lines(fixes, folder):
    saved(folder / "fleet.jsonl", with_iso_times(fixes).to_json(orient="records", lines=True))
    return folder


def write_tcx(fixes, folder):
    (folder / "rides").mkdir()
    for name, rows in trips_of(fixes):
        points = [
            f"<Trackpoint><Time>{r.time}</Time><Position><LatitudeDegrees>{r.lat}</LatitudeDegrees>"
            f"<LongitudeDegrees>{r.lon}</LongitudeDegrees></Position></Trackpoint>\n"
            for r in rows
        ]
        laps = "".join(f"<Lap><Track>{''.join(lap)}</Track></Lap>" for lap in (points[:5], points[5:]))
        saved(
            folder / "rides" / f"{name}.tcx",
            f"<TrainingCenterDatabase><Activity>{laps}</Activity></TrainingCenterDatabase>",
        )
    return folder / "rides"


def write_fit(fixes, folder):
    from fitdecode.utils import compute_crc

    (folder / "rides").mkdir()
    # A definition of message 20, `record`, with a timestamp, a latitude, a longitude and a speed.
    definition = struct.pack("<BBBHB12B", 0x40, 0, 0, 20, 4, 253, 4, 0x86, 0, 4, 0x85, 1, 4, 0x85, 6, 2, 0x84)
    for name, trip in fixes.groupby("vehicle_id"):
        seconds = (trip["time"] - pd.Timestamp("1989-12-31", tz="UTC")).dt.total_seconds().astype(int)
        semicircles = (trip[["lat", "lon"]].to_numpy() * 2**31 / 180).round().astype(int)
        rows = zip(seconds, semicircles, strict=True)
        body = definition + b"".join(struct.pack("<BIiiH", 0, time, *at, 10_000) for time, at in rows)
        data = struct.pack("<BBHI4s", 12, 16, 100, len(body), b".FIT") + body
        (folder / "rides" / f"{name}.fit").write_bytes(data + struct.pack("<H", compute_crc(data)))
    return folder / "rides"


WRITERS = {
    "csv": write_csv,
    "csv.gz": write_gzip,
    "csv.bz2": write_bzip2,
    "json lines": write_json_lines,
    "tcx": write_tcx,
    "fit": write_fit,
    "european csv": write_european_csv,
    "wkt": write_wkt,
    "parquet": write_parquet,
    "geoparquet": write_geoparquet,
    "xlsx": write_xlsx,
    "geopackage": write_geopackage,
    "shapefile": write_shapefile,
    "zipped shapefile": write_zipped_shapefile,
    "geojson points": write_geojson_points,
    "geojson lines": write_geojson_lines,
    "gpx": write_gpx,
    "kml": write_kml,
    "nmea": write_nmea,
    "geolife": write_geolife,
    "pneuma": write_pneuma,
}
