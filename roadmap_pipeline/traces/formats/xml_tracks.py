"""GPX, KML and TCX."""

from itertools import zip_longest

from lxml import etree

from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.layouts import DEGREES, only
from roadmap_pipeline.traces.formats.xml_stream import elements_of, local_name
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import POLYLINE, Table, table_of

NAMES = ("lon", "lat", "ele", "time", "speed", "course", "name", POLYLINE)
ROLES = dict(zip(NAMES[2:], ("altitude", "time", "speed", "heading", "trace", "polyline"), strict=True))
TCX_FIELDS = ("LongitudeDegrees", "LatitudeDegrees", "AltitudeMeters", "Time", "Speed")

Row = tuple[int, str | None, str | None, str | None, str | None, str | None, str | None, str | None, str]
"""A line number, and a value for each of `NAMES`."""


def read_gpx(member: Member, settings: ParseSettings) -> Table:
    """The track points, with each segment a trace; in a file without any, routes or timed waypoints."""
    rows: dict[str, list[Row]] = {"trkpt": [], "rtept": [], "wpt": []}
    parent, polyline, name = None, 0, None
    for point in elements_of(member, *rows):
        kind = local_name(point)
        if point.getparent() is not parent:
            parent, polyline = point.getparent(), polyline + 1
            holder = parent.getparent() if kind == "trkpt" and parent is not None else parent
            name = None if holder is None or kind == "wpt" else holder.findtext("{*}name")
        inner = {local_name(child): child.text for child in point.iterdescendants(etree.Element)}
        measures = inner.get("ele"), inner.get("time"), inner.get("speed"), inner.get("course")
        rows[kind].append(
            (point.sourceline, point.get("lon"), point.get("lat"), *measures, name, str(polyline))
        )
        point.clear()
    return _table("GPX", rows["trkpt"] or rows["rtept"] or [row for row in rows["wpt"] if row[4]])


def read_kml(member: Member, settings: ParseSettings) -> Table:
    """The `gx:Track`s or else timed points, or else lines. Files often draw one track in all three ways."""
    tracks: list[Row] = []
    points: list[Row] = []
    lines: list[Row] = []
    folders: dict[etree._Element, str] = {}
    for placemark in elements_of(member, "Placemark"):
        name = placemark.findtext("{*}name")
        for shape in placemark.iter("{*}Track", "{*}LineString", "{*}Point"):
            line, kind = shape.sourceline, local_name(shape)
            if kind == "Track":
                tracks += _track_rows(shape, name, str(len(tracks)))
            elif kind == "LineString":
                polyline = str(len(lines))
                lines += [(line, *xyz, None, None, None, name, polyline) for xyz in _tuples(shape)]
            else:
                time = placemark.findtext("{*}TimeStamp/{*}when") or placemark.findtext(
                    "{*}TimeSpan/{*}begin"
                )
                polyline = folders.setdefault(placemark.getparent(), str(len(folders)))
                points += [(line, *xyz, time, None, None, None, polyline) for xyz in _tuples(shape)]
        placemark.clear()
    timed = [row for row in points if row[4]]
    # Timed points that are few beside the lines only mark starts and ends.
    return _table("KML", tracks or (timed if 2 * len(timed) >= len(lines) else []) or lines or points)


def read_tcx(member: Member, settings: ParseSettings) -> Table:
    """The track points, with each activity or course a trace. Laps do not cut it."""
    rows: list[Row] = []
    polylines: dict[etree._Element | None, str] = {}
    for point in elements_of(member, "Trackpoint"):
        activity = next(point.iterancestors("{*}Activity", "{*}Course"), None)
        polyline = polylines.setdefault(activity, str(len(polylines)))
        inner = {local_name(child): child.text for child in point.iterdescendants(etree.Element)}
        lon, lat, altitude, time, speed = map(inner.get, TCX_FIELDS)
        rows.append((point.sourceline, lon, lat, altitude, time, speed, None, None, polyline))
        point.clear()
    return _table("TCX", rows)


def _track_rows(track: etree._Element, name: str | None, polyline: str) -> list[Row]:
    """A `gx:Track` lists its times, and then as many positions."""
    coords = track.findall("{*}coord")
    times = [when.text for when in track.iterfind("{*}when")][: len(coords)]
    rows: list[Row] = []
    for coord, time in zip_longest(coords, times):
        xyz = _xyz((coord.text or "").replace(",", " ").split())
        rows.append((coord.sourceline, *xyz, time, None, None, name, polyline))
    return rows


def _xyz(numbers: list[str]) -> tuple[str | None, str | None, str | None]:
    x, y, z = (*numbers, None, None, None)[:3]
    return x, y, z


def _tuples(shape: etree._Element) -> list[tuple[str | None, str | None, str | None]]:
    text = ",".join(piece.strip() for piece in (shape.findtext("{*}coordinates") or "").split(","))
    return [_xyz(each.split(",")) for each in text.split()]


def _table(layout: str, rows: list[Row]) -> Table:
    if not rows:
        return table_of(layout, {}, [])
    line, *values = map(list, zip(*rows, strict=True))
    columns = dict(zip(NAMES, values, strict=True))
    facts = only(**DEGREES, altitude_unit="m", decimal=".")
    facts |= {f"{role}_column": name for name, role in ROLES.items() if any(columns[name])}
    # GPX 1.1 has no speed of its own. Most extensions give it in m/s, as GPX 1.0 did.
    return table_of(layout, columns, line, facts=facts, defaults={"speed_unit": "m/s"})
