"""Tell from a file's content whether this product wrote it, and whether anybody has edited it since.

An output carries a seal: the product's name and a checksum of the content. Files with no room for a seal,
and those of release 0.1.0, are recognized by their exact columns or by their first bytes.
"""

import hashlib
import json
import marshal
import re
import sqlite3
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from enum import Enum, auto
from pathlib import Path

GENERATOR = "roadmap-pipeline"
BLANK_SEAL = f"{GENERATOR} sha256:{'0' * 16}"
"""Writers of JSON, Parquet and GraphML put this in the file's metadata, and `seal` fills in the checksum."""
SEAL = re.compile(rf"{GENERATOR} sha256:[0-9a-f]{{16}}".encode())
BLANK_DECIMALS = "0" * 12
DECIMAL_SEAL = re.compile(rb"(\d+,\d+,\d+\.\d000)(\d{9})(?=\n)")
"""An OSRM speed file holds only speeds. Its first ends in `BLANK_DECIMALS`, which take the checksum."""
HEAD_BYTES = 4096
SQLITE = b"SQLite format 3\0"

_EDGES = (
    "edge_id from_node to_node oneway oneway_sure passes_forward passes_backward traces vehicles driven_once "
    "first_seen last_seen speed_median_mps speed_p85_mps grade spread_m confidence in_area length_m"
)
UNSEALED_TABLES = (
    _EDGES,
    f"{_EDGES} lanes_forward lanes_backward",
    "node_id degree",
    "node_id from_edge from_forward to_edge to_forward passes",
    "area_id traces area_m2",
    "finding_id kind rank passes traces vehicles first_seen last_seen reference_ids length_m description",
    "section lane lane_id edge_id in_use vehicles offset_m width_m heading_deg speed_median_mps "
    "standing_share left_turn_share right_turn_share",
    "section lane side",
    "section lane vehicle_type vehicles",
    "section carriageway edge_id forward resolved reason lanes from_m to_m spread_m",
    "section from_lane to_lane changes peaks",
    "edge_id lanes_forward lanes_backward",
    "trace_id time_s section lane lane_id between_lanes along_m offset_m",
    "trace_id time_s side vehicle_type section from_lane to_lane from_lane_id to_lane_id x y along_m "
    "start_time_s start_x start_y end_time_s end_x end_y deviation_m speed_mps acceleration_mps2",
    "trace_id time_s section lane lane_id lanelet between_lanes along_m offset_m speed_mps x y",
    "from_lanelet to_lanelet taper",
    "reason fixes share x y",
    "section lane lane_id recording from_m to_m from_s to_s flow_veh_per_h density_veh_per_km speed_mps "
    "vehicles headway_median_s",
    "section lane lane_id recording along_m trace_id time_s headway_s speed_mps",
    "stop_line section lane lane_id recording from_s to_s length_m vehicles",
    "junction from_section to_section from_arm to_arm turn vehicle_type vehicles",
    "trace_id junction from_section to_section from_arm to_arm turn vehicle_type from_lane to_lane "
    "enter_time_s leave_time_s",
    "changes changes_without_peak peaks peaks_in_one_lane disagreement",
    "smoothing_m min_prominence_deg min_deviation_m true_positives false_positives false_negatives "
    "true_negatives sensitivity specificity precision negative_prediction_rate false_positive_rate "
    "false_discovery_rate false_negative_rate accuracy change_f",
)
"""The columns of every CSV and plain Parquet file that any release writes, and of the layers of 0.1.0."""
_COLUMN_SETS = [frozenset(columns.split()) for columns in UNSEALED_TABLES]

UNSEALED_HEADS = re.compile(
    rb"""<\?xml\ version='1.0'\ encoding='(UTF|utf)-8'\?>\s+(
        <osm\ [^>]*generator="roadmap-pipeline"
      | <graphml\ .*attr.name="confidence"[^>]*>\s*<key\ [^>]*attr.name="passes"
      | <nodes>\s+<location\ [^>]*/>\s+(<node\ id="\d{9}|</nodes>)
      | <edges(\ />|>\s+<edge\ id="\d{9})
      | <connections(\ />|>\s+<connection\ from="-?\d{9})
      | <configuration>(\s+<(node|edge|connection|output)-files?\ [^>]*>){4}\s+</configuration>)
    | metric,value\s.*\b(map_km|lane_change_f),
    | <!doctype\ html>.*road\ map\ report</title>
    | \{\s+"type":\ "FeatureCollection",\s+"name":\ "(edges|findings)",[^\[]*\[\s+\]""",
    re.VERBOSE | re.DOTALL,
)
"""How 0.1.0 began its OSM, GraphML and SUMO files, its scores, its report and an empty GeoJSON file."""
UNSEALED_PLOTS = ("lane_map", "histogram", "change_heat_map", "time_space", "vehicle", "roc")
UNSEALED_MAP_PICTURE = re.compile(rb".{16}\0\0\x07\xd0.{21,789}[\xf8-\xfc][\xf7-\xfb][\xf4-\xf8]", re.DOTALL)
"""A PNG export of 0.1.0 is 2,000 pixels wide, and has the background colour in its palette."""


class Authorship(Enum):
    FOREIGN = auto()
    EDITED = auto()
    """Written by this product, and changed or added to since."""
    OURS = auto()


def seal(path: Path) -> None:
    """Stamp a finished file with its checksum, if its format has room for one."""
    with path.open("rb") as file:
        head = file.read(len(SQLITE))
    if head == SQLITE:
        with closing(sqlite3.connect(path)) as database, database:
            seals = [(_layer_seal(database, name), name) for name in _layers(database)]
            database.executemany("UPDATE gpkg_contents SET description = ? WHERE table_name = ?", seals)
        return
    content, blank = path.read_bytes(), BLANK_SEAL.encode()
    if DECIMAL_SEAL.match(content):
        path.write_bytes(_with_decimal_seal(content))
    elif head.startswith((b"<?xml", b"<!doctype")) and not SEAL.search(content, 0, HEAD_BYTES):
        generator = f'generator="{GENERATOR}"'.encode()
        if generator in content[:HEAD_BYTES]:  # unlike a comment, an attribute outlives an editing script
            content = content.replace(generator, b'generator="' + blank + b'"', 1)
        else:
            content = content.replace(b">", b">\n<!-- " + blank + b" -->", 1)
    if (first := SEAL.search(content)) and first[0] == blank:
        path.write_bytes(content.replace(blank, _seal_of([content]).encode(), 1))


def authorship_of(path: Path) -> Authorship:
    """Who wrote the file. One that cannot be read counts as foreign."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(SQLITE):
            return _of_geopackage(path)
        if head.startswith(b"PAR1"):
            return _of_parquet(path)
        if head.startswith(b"\x89PNG"):
            return _ours_if(_is_our_picture(path, head))
        if head[6:15] == b"OSMHeader":
            header = zlib.decompressobj().decompress(head[head.index(b"x\x9c") :])
            return _ours_if(GENERATOR.encode() in header)
        if DECIMAL_SEAL.match(head):
            content = path.read_bytes()
            return Authorship.OURS if content == _with_decimal_seal(content) else Authorship.EDITED
        return _of_sealed(path) if SEAL.search(head) else _of_text(head)
    except (OSError, ValueError, sqlite3.Error, zlib.error):
        return Authorship.FOREIGN


def may_be_ours(head: bytes) -> bool:
    """Whether a table that starts with these bytes is worth unpacking for `authorship_of`."""
    with suppress(ValueError):
        if (
            head.startswith((SQLITE, b"PAR1"))
            or SEAL.search(head)
            or DECIMAL_SEAL.match(head)
            or _of_text(head) is not Authorship.FOREIGN
        ):
            return True
    return False


def _ours_if(is_ours: bool) -> Authorship:
    return Authorship.OURS if is_ours else Authorship.FOREIGN


def _seal_of(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return f"{GENERATOR} sha256:{digest.hexdigest()[:16]}"


def _with_decimal_seal(content: bytes) -> bytes:
    checksum = zlib.crc32(DECIMAL_SEAL.sub(rb"\1", content, count=1)) % 10**9
    return DECIMAL_SEAL.sub(rb"\g<1>%09d" % checksum, content, count=1)


def _of_sealed(path: Path) -> Authorship:
    content = path.read_bytes()
    checksum = _seal_of([SEAL.sub(BLANK_SEAL.encode(), content, count=1)])
    return Authorship.OURS if checksum.encode() in content else Authorship.EDITED


def _of_columns(names: Iterable[str]) -> Authorship:
    """A table is ours if it has just our columns, and edited if it has more beside a telling set of them."""
    columns = frozenset(names) - {"fid", "geom", "geometry"}
    if columns in _COLUMN_SETS:
        return Authorship.OURS
    is_extended = any(len(known) > 5 and known < columns for known in _COLUMN_SETS)
    return Authorship.EDITED if is_extended else Authorship.FOREIGN


def _of_text(head: bytes) -> Authorship:
    if UNSEALED_HEADS.match(head):
        return Authorship.OURS
    if feature := re.search(rb'^\{ "type": "Feature", "properties": (\{.*?\}), "geometry"', head, re.M):
        return _of_columns(json.loads(feature[1]))
    return _of_columns(head.partition(b"\n")[0].decode().strip().split(","))


def _of_parquet(path: Path) -> Authorship:
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        metadata = pq.read_metadata(file)
    if any(map(SEAL.search, (metadata.metadata or {}).values())):
        return _of_sealed(path)
    return _of_columns(metadata.schema.names)


def _of_geopackage(path: Path) -> Authorship:
    """Each layer has a seal of its own, since a GIS changes the file's bytes just by opening it."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
        descriptions = dict(database.execute("SELECT table_name, description FROM gpkg_contents"))
        found = {_of_layer(database, name, descriptions.get(name) or "") for name in _layers(database)}
    return Authorship.EDITED if len(found) > 1 else next(iter(found), Authorship.FOREIGN)


def _of_layer(database: sqlite3.Connection, name: str, description: str) -> Authorship:
    if SEAL.match(description.encode()):
        return Authorship.OURS if description == _layer_seal(database, name) else Authorship.EDITED
    return _of_columns(
        column for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [name])
    )


def _layers(database: sqlite3.Connection) -> list[str]:
    tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    return [name for (name,) in tables if not name.startswith(("gpkg_", "rtree_", "sqlite_"))]


def _layer_seal(database: sqlite3.Connection, name: str) -> str:
    """Version 2 of `marshal` gives equal bytes for equal rows; later versions share references."""
    rows = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
    return _seal_of(marshal.dumps(row, 2) for row in rows)


def _is_our_picture(path: Path, head: bytes) -> bool:
    """Ours have a palette, which an image editor does not keep. In those of 0.1.0 it is the first chunk."""
    if head[37:41] == b"PLTE":
        return path.stem in UNSEALED_PLOTS or bool(UNSEALED_MAP_PICTURE.match(head))
    return f"Software\0{GENERATOR}".encode() in head and b"PLTE" in head
