"""GeoJSON, and the loading of any JSON. GDAL is not used: it loses the times that lines carry per vertex."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry.projection import LOCAL, WGS84, crs_name
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.columns.names import words_of
from roadmap_pipeline.traces.columns.shapes import VERTEX_TIMES, position_facts
from roadmap_pipeline.traces.formats.records import column_of, columns_of, flattened, read_records
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import POLYLINE, TIME, Table, X, Y, Z, table_of

DEPTHS = {"Point": 0, "MultiPoint": 1, "LineString": 1, "MultiLineString": 2}
"""How many lists enclose a position."""

SURROGATES = re.compile(r"\\u(?:[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w()|[dD][89a-fA-F]\w\w)")
"""Half of a pair on its own, as where an emoji was cut in two, is valid JSON but no text."""


def load(member: Member) -> Any:
    """The member's JSON; a list if it has a value on each line."""
    data = member.stream.read()
    text = SURROGATES.sub(
        lambda match: match[0] if match.lastindex else r"\ufffd",
        data.decode(json.detect_encoding(data), "replace"),
    )
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return [json.loads(line) for line in text.split("\n") if line.strip()]
    except RecursionError as error:
        raise InputError(
            "its JSON is nested past the limit of several hundred levels. Is it GeoJSON?"
        ) from error
    except ValueError as error:
        raise InputError(f"it is not valid JSON ({error}). Export it again.") from error


def features_of(document: Any) -> list[dict[str, Any]]:
    """The features in a collection, a list, a feature or a bare geometry."""
    items = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(
            "it is JSON, but neither GeoJSON nor a list of records. Export it as GeoJSON or CSV."
        )
    return [
        {"type": "Feature", "geometry": item} if "coordinates" in item and "type" in item else item
        for item in items
    ]


def stated_crs(document: Any) -> str | None:
    """The CRS that a file of the 2008 specification names."""
    name = object_of(object_of(object_of(document).get("crs")).get("properties")).get("name")
    return name if isinstance(name, str) else None


def read_table(member: Member, settings: ParseSettings) -> Table:
    """A row for each position of the points or of the lines, whichever are more."""
    document = load(member)
    features = features_of(document)
    if features and not any(map(_is_feature, features)):
        return read_records(document, settings)
    points, lines = (list(_positions(features, kind)) for kind in ("Point", "LineString"))
    are_lines = len(lines) > len(points) or (len(lines) == len(points) and any(row[4] for row in lines))
    rows = lines if are_lines else points
    rows += [
        (number, *[None] * 5)
        for number, feature in enumerate(features)
        if not feature.get("geometry") or not (points or lines)
    ]
    if not rows:
        return table_of("GeoJSON", {}, [])
    row, *values, polyline = zip(*rows, strict=True)
    x, y, z, times = map(column_of, values)
    polylines = pa.array(polyline, pa.int64()) if are_lines else pa.nulls(len(row), pa.int64())
    properties = columns_of([flattened(object_of(feature.get("properties"))) for feature in features])
    columns = {name: column.take(np.array(row)) for name, column in properties.items()}
    columns |= {X: x, Y: y, Z: z, TIME: times, POLYLINE: polylines}
    facts = position_facts(z, times, polylines)
    if crs := stated_crs(document) or (WGS84 if _in_degrees(rows, settings) else None):
        facts["crs"] = crs
    notes = {"features": "lines" if are_lines else "points"}
    return table_of("GeoJSON", columns, np.array(row) + 1, facts=facts, notes=notes)


def _is_feature(item: dict[str, Any]) -> bool:
    return item.get("type") == "Feature" or "type" in object_of(item.get("geometry"))


def _in_degrees(rows: list[tuple[Any, ...]], settings: ParseSettings) -> bool:
    """GeoJSON is in degrees by its specification, but GIS tools also write it in other coordinates."""
    if settings.crs and crs_name(settings.crs) == LOCAL:
        return False
    latitudes = [row[2] for row in rows[:1000] if isinstance(row[2], int | float)]
    return sum(abs(latitude) <= 90 for latitude in latitudes) > len(latitudes) / 2


def object_of(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _positions(features: list[dict[str, Any]], kind: str) -> Iterator[tuple[Any, ...]]:
    """The feature's number, x, y, z, time and polyline, for each position in the geometries of a kind."""
    polyline = 0
    for number, feature in enumerate(features):
        geometry = object_of(feature.get("geometry"))
        for shape in map(object_of, _list(geometry.get("geometries")) or [geometry]):
            if shape.get("type") not in (kind, f"Multi{kind}"):
                continue
            depth, coordinates = DEPTHS[shape["type"]], shape.get("coordinates")
            lines = [_list(line) for line in ([[coordinates]], [coordinates], _list(coordinates))[depth]]
            times = iter(
                _vertex_times(object_of(feature.get("properties")), sum(map(len, lines))) if depth else []
            )
            for line in lines:
                polyline += 1
                for position in line:
                    x, y, z, fourth = (*_list(position), None, None, None, None)[:4]
                    is_time = isinstance(fourth, int | float) and fourth > 1e9
                    yield number, x, y, z, next(times, fourth if is_time else None), polyline


def _vertex_times(properties: dict[str, Any], count: int) -> list[Any]:
    for name, value in (properties | object_of(properties.get("coordinateProperties"))).items():
        if isinstance(value, list) and words_of(name) in (*VERTEX_TIMES, "time"):
            times = [time for item in value for time in (item if isinstance(item, list) else [item])]
            if len(times) == count:
                return times
    return []
