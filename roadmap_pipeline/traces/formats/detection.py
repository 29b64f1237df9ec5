"""Detect a file's format from its first bytes, since exports are often misnamed, and call its reader."""

import re

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table

SIGNATURES = {
    "parquet": rb"PAR1",
    "workbook": rb"PK[\0-\7]",
    "layers": rb"SQLite format 3|\0\0\x27\x0a",
    "osm": rb".{0,23}OSMHeader",
    "fit": rb".{8}\.FIT",
    "gtfs": rb"\n.\n[\1-\5]\d",  # the header, whose first field is the version
    "xls": rb"\xd0\xcf\x11\xe0",
}
XML_ROOTS = {"gpx": "gpx", "kml": "kml", "osm": "osm", "TrainingCenterDatabase": "tcx", "fcd-export": "fcd"}

UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
CONTROL_BYTES = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
MAX_CONTROL_SHARE = 0.05
"""Text has almost no control characters. A tenth of compressed or random bytes are."""

REFUSALS = {
    "osm": "it is an OpenStreetMap file, which holds a map and no traces. Give it as a reference.",
    "xls": "it is an old or password-protected Excel workbook. Save it as .xlsx or CSV.",
    "xml": "it is XML or HTML, but not GPX, KML, TCX or SUMO's FCD. Export the traces as GPX or CSV.",
    "binary": "it is a binary file of no known format. Export the traces as CSV, Parquet or GPX.",
}


def format_of(member: Member) -> str:
    """The name of a reader in `read_member`, or of a refusal."""
    for name, signature in SIGNATURES.items():
        if re.match(signature, member.head, re.DOTALL):
            return name
    head = member.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if head.startswith(UTF16_MARKS):
        head = head.decode("utf-16", "replace").encode()
    ending = member.name.lower().rpartition(".")[2]
    if head.startswith(b"<"):
        if root := re.search(rf"<(?:\w+:)?({'|'.join(XML_ROOTS)})\b".encode(), head):
            return XML_ROOTS[root[1].decode()]
        # SUMO writes its whole configuration in a comment, which can be longer than the head.
        if b"fcd" in head and b"-->" not in head:
            return "fcd"
        return ending if ending in XML_ROOTS.values() else "xml"
    if re.match(rb'\{\s*["}]|\[\s*[\[{\]]', head) or (head and ending.endswith(("json", "jsonl"))):
        return "json"
    if len(re.findall(rb"\$[A-Z]{5},", head)) > head.count(b"\n") / 4:
        return "nmea"
    return "binary" if _is_binary(head[:512]) else "text"


def is_pbf(member: Member) -> bool:
    """Whether an OpenStreetMap file is PBF rather than XML."""
    return re.match(SIGNATURES["osm"], member.head, re.DOTALL) is not None


def _is_binary(head: bytes) -> bool:
    """UTF-16 without a byte order mark is text too: every other byte of it is zero."""
    is_utf16 = any(
        half.count(0) > 0.9 * len(half) and not CONTROL_BYTES.search(other)
        for half, other in ((head[::2], head[1::2]), (head[1::2], head[::2]))
    )
    return len(CONTROL_BYTES.findall(head)) > MAX_CONTROL_SHARE * len(head) and not is_utf16


def read_member(member: Member, settings: ParseSettings) -> Table:
    """The member's rows. Each format's library is imported only when a file needs it."""
    match name := format_of(member):
        case "text":
            from roadmap_pipeline.traces.formats.delimited import read_table
        case "parquet":
            from roadmap_pipeline.traces.formats.parquet import read_table
        case "workbook":
            from roadmap_pipeline.traces.formats.workbooks import read_table
        case "layers":
            from roadmap_pipeline.traces.formats.layers import read_table
        case "json":
            from roadmap_pipeline.traces.formats.geojson import read_table
        case "nmea":
            from roadmap_pipeline.traces.formats.nmea import read_table
        case "gpx":
            from roadmap_pipeline.traces.formats.xml_tracks import read_gpx as read_table
        case "kml":
            from roadmap_pipeline.traces.formats.xml_tracks import read_kml as read_table
        case "tcx":
            from roadmap_pipeline.traces.formats.xml_tracks import read_tcx as read_table
        case "fcd":
            from roadmap_pipeline.traces.formats.sumo_fcd import read_table
        case "fit":
            from roadmap_pipeline.traces.formats.fit import read_table
        case "gtfs":
            from roadmap_pipeline.traces.formats.gtfs_realtime import read_table
        case _:
            raise InputError(REFUSALS[name])
    return read_table(member, settings)
