"""Tables with a geometry column, turned into tables with a row for each position."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from roadmap_pipeline.compute.runs import expand_runs
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces.columns.names import words_of
from roadmap_pipeline.traces.columns.numbers import flags, is_text, to_degrees, to_numbers
from roadmap_pipeline.traces.columns.times import TimeFormat, to_seconds
from roadmap_pipeline.traces.table import POLYLINE, TIME, Batch, Table, X, Y, Z

WKT = r"(?i)^\s*(SRID=(\d+);)?\s*(MULTI)?(POINT|LINESTRING)"
HEX_WKB = r"^0[01]([0-9A-Fa-f]{2}){20,}$"
PAIR = r"^\s*[(\[]?\s*(?P<first>[+-]?\d+\.\d+)\s*[,; ]\s*(?P<second>[+-]?\d+\.\d+)\s*[)\]]?\s*$"
PAIR_LIST = r"^\s*\[\s*[\[\]]"

VERTEX_TIMES = ("coord times", "coordtimes", "times", "timestamps")
"""Names of a property that lists a time for each vertex of a line."""

SHALLOW_WKB_BYTES = 9_000
"""Shorter WKB cannot nest deep enough to overflow the stack."""

POINT_TYPES, LINE_TYPES = (0, 4), (1, 5)
"""The type ids of shapely, single and multiple."""
POLYLINES_PER_ROW = 2**24
"""A polyline's id is its row number times this, plus its number within the row."""


class Positions(NamedTuple):
    """The positions in a batch of shapes."""

    row: np.ndarray
    xyz: np.ndarray
    polyline: np.ndarray | None = None
    """For lines: which line of its row each position is on."""


def holds_shapes(sample: pa.Array) -> bool:
    """Whether a column holds WKT, WKB, or pairs of coordinates."""
    if pa.types.is_binary(sample.type):
        return True
    pattern = "|".join(f"({each})" for each in (WKT, HEX_WKB, PAIR, PAIR_LIST))
    return is_text(sample) and bool(flags(pc.match_substring_regex(sample[:5], pattern)).any())


def expand_shapes(
    table: Table, column: int, start_column: int | None = None, interval_s: float = 0.0
) -> Table:
    """Explode a geometry column to one row per position. Each polyline becomes a trace.

    A polyline has times if its row lists them, or if it has a start time and vertices `interval_s` apart.
    """
    sample, width = table.sample(column), len(table.names)
    find, facts = _position_finder(sample, table.names[column])
    listed = [number for number, name in enumerate(table.names) if words_of(name) in VERTEX_TIMES]
    times_column = start_column if start_column is not None else listed[0] if listed else None

    def expand(batch: Batch) -> Batch:
        row, xyz, polyline = find(batch.columns[column])
        others = {
            number: values for number, values in batch.columns.items() if number not in (column, *listed)
        }
        rows = replace(batch, columns=others).take(row)
        nothing = pa.nulls(len(row), pa.float64())
        polylines = times = nothing
        if polyline is not None:
            polylines = pa.array(rows.line * POLYLINES_PER_ROW + polyline)
            if times_column is not None:
                times = _vertex_times(batch, times_column, row, interval_s)
        added = [*(pa.array(axis, from_pandas=True) for axis in xyz.T), times, polylines]
        columns = (
            dict.fromkeys((column, *listed), nothing) | dict(rows.columns) | dict(enumerate(added, width))
        )
        return replace(rows, columns=columns)

    def read(columns: Sequence[int]) -> Iterator[Batch]:
        needed = {
            number for number in (*columns, column, times_column) if number is not None and number < width
        }
        return map(expand, table.batches(sorted(needed)))

    first = expand(table.first)
    facts |= position_facts(*(first.columns[width + offset] for offset in (2, 3, 4)))
    notes = {**table.notes, "geometry_column": table.names[column]}
    names = [*table.names, X, Y, Z, TIME, POLYLINE]
    facts |= table.facts
    defaults = dict(table.defaults)
    if "unnamed_axes" not in facts and "crs" not in facts:
        # WKT has longitude first by its specification, but with no CRS stated some exports differ.
        facts["unnamed_axes"], defaults["axis_order"] = True, "lonlat"
    return Table(table.layout, names, first, read if table.read else None, facts, notes, defaults)


def position_facts(z: pa.Array, times: pa.Array, polylines: pa.Array) -> dict[str, Any]:
    """The roles of the columns that come out of geometries."""
    facts: dict[str, Any] = {"x_column": X, "y_column": Y}
    if np.nan_to_num(to_numbers(z)).any():
        facts["altitude_column"] = Z
    if polylines.null_count < len(polylines):
        # What a row says of time, speed or heading holds for a whole line, not for its vertices.
        facts |= {"polyline_column": POLYLINE} | {
            f"{role}_column": "none" for role in ("time", "speed", "heading")
        }
    if times.null_count < len(times):
        facts |= {"time_column": TIME, "date_column": "none"}
    return facts


def _position_finder(sample: pa.Array, name: str) -> tuple[Callable[[pa.Array], Positions], dict[str, Any]]:
    def first_match(pattern: str) -> re.Match[str] | None:
        texts = sample[:5].to_pylist() if is_text(sample) else []
        return next(filter(None, (re.match(pattern, text) for text in texts)), None)

    if first_match(PAIR) or first_match(PAIR_LIST):
        stated = re.search(r"lat|lon|lng", name.lower())
        facts = {"axis_order": "latlon" if stated[0] == "lat" else "lonlat"} if stated else {}
        return _pairs if first_match(PAIR) else _pair_lists, {"unnamed_axes": True, **facts}
    if not (is_text(sample) or pa.types.is_binary(sample.type)):
        raise InputError(
            f'column "{name}" holds neither WKT nor WKB. Save the geometry in one of those forms.'
        )
    import shapely

    shapes = _geometries(sample)
    kinds, sizes = shapely.get_type_id(shapes), shapely.get_num_coordinates(shapes)
    are_lines = sizes[np.isin(kinds, LINE_TYPES)].sum() > sizes[np.isin(kinds, POINT_TYPES)].sum()
    srid = int((match[2] if (match := first_match(WKT)) else 0) or shapely.get_srid(shapes).max(initial=0))
    return lambda values: _vertices(_geometries(values), are_lines), {"crs": f"EPSG:{srid}"} if srid else {}


def _geometries(values: pa.Array) -> np.ndarray:
    import shapely

    with np.errstate(invalid="ignore", over="ignore"):
        try:
            if is_text(values) and (is_wkt := pc.match_substring_regex(values, WKT)).true_count:
                text = pc.replace_substring_regex(pc.if_else(is_wkt, values, None), r"(?i)^\s*SRID=\d+;", "")
                return shapely.from_wkt(text.to_numpy(zero_copy_only=False), on_invalid="ignore")
            if is_text(values):
                hexes = pc.if_else(pc.match_substring_regex(values, HEX_WKB), values, None).to_pylist()
                values = pa.array([text and bytes.fromhex(text) for text in hexes], pa.binary())
            refuse_nested(values)
            return shapely.from_wkb(values.to_numpy(zero_copy_only=False), on_invalid="ignore")
        except NotImplementedError as error:
            raise InputError("it holds curves, which are no traces. Export points or lines.") from error


def refuse_nested(wkb: pa.Array) -> None:
    """Refuse nested geometry collections, on which GEOS recurses until its stack overflows."""
    for data in wkb.filter(pc.greater(pc.binary_length(wkb), SHALLOW_WKB_BYTES)).to_pylist():
        at, depth = 0, 0
        while at + 13 <= len(data):
            order = "<" if data[at] else ">"
            (code,) = struct.unpack_from(f"{order}I", data, at + 1)
            extra, kind = divmod(code & 0xFFFF, 1000)
            vertex_bytes = 8 * (2 + (extra in (1, 3) or code >> 31) + (extra in (2, 3) or code >> 30 & 1))
            body = at + 5 + 4 * (code >> 29 & 1)
            (count,) = struct.unpack_from(f"{order}I", data, body)
            if kind == 3 and not depth:
                break  # a polygon holds no geometries
            depth += kind > 2
            if depth > 1 or data[at] > 1:
                raise InputError(
                    "it has nested collections or polygons among its lines. Export only points or lines."
                )
            at = {1: body + vertex_bytes, 2: body + 4 + count * vertex_bytes}.get(kind, body + 4)


def _vertices(shapes: np.ndarray, are_lines: bool) -> Positions:
    import shapely

    shapes[~np.isin(shapely.get_type_id(shapes), LINE_TYPES if are_lines else POINT_TYPES)] = None
    if not are_lines:
        xyz, row = shapely.get_coordinates(shapes, include_z=True, return_index=True)
        return _with_empty_rows(Positions(row, xyz), len(shapes))
    lines, row = shapely.get_parts(shapes, return_index=True)
    xyz, line = shapely.get_coordinates(lines, include_z=True, return_index=True)
    polyline = np.arange(len(row)) - np.searchsorted(row, row)
    return _with_empty_rows(Positions(row[line], xyz, polyline[line]), len(shapes))


def _with_empty_rows(found: Positions, count: int) -> Positions:
    """Adds a missing position for each row that gave none, so that the row is accounted for."""
    empty = np.flatnonzero(np.bincount(found.row, minlength=count) == 0)
    at = np.searchsorted(found.row, empty)
    polyline = None if found.polyline is None else np.insert(found.polyline, at, 0)
    return Positions(np.insert(found.row, at, empty), np.insert(found.xyz, at, np.nan, axis=0), polyline)


def _pairs(values: pa.Array) -> Positions:
    first, second = map(to_degrees, pc.extract_regex(values, PAIR).flatten())
    return Positions(np.arange(len(values)), np.column_stack([first, second, np.full(len(values), np.nan)]))


def _pair_lists(values: pa.Array) -> Positions:
    """Lines written as `[[x, y], [x, y]]`. An empty list has no positions, so it gives no rows."""
    text = pc.utf8_trim(pc.replace_substring(values, " ", ""), "[]")
    pairs = pc.split_pattern(pc.if_else(pc.equal(text, ""), None, text), "],[")
    row = pc.list_parent_indices(pairs).to_numpy()
    numbers = pc.split_pattern(pairs.flatten(), ",")
    sizes, flat = pc.list_value_length(numbers).to_numpy(), np.append(to_numbers(numbers.flatten()), np.nan)
    starts = np.cumsum(sizes) - sizes
    xyz = np.column_stack([flat[np.where(sizes > max(axis, 1), starts + axis, -1)] for axis in range(3)])
    return Positions(row, xyz, np.zeros(len(row), np.int64))


def _vertex_times(batch: Batch, column: int, row: np.ndarray, interval_s: float) -> pa.Array:
    values, counts = batch.columns[column], np.bincount(row, minlength=len(batch.line))
    place = expand_runs(counts)[1]
    if interval_s:
        start_s = to_seconds(values, TimeFormat(numeric=True), "")
        return pa.array(start_s[row] + place * interval_s, from_pandas=True)
    if is_text(values):
        values = pc.split_pattern(pc.replace_substring_regex(values, r'^\(\d+:|[\[\]")]', ""), ",")
    if not (pa.types.is_list(values.type) or pa.types.is_large_list(values.type)):
        return pa.nulls(len(row), pa.float64())
    sizes = pc.list_value_length(values).fill_null(0).to_numpy()
    return values.flatten().take(
        pa.array((np.cumsum(sizes) - sizes)[row] + place, mask=(sizes != counts)[row])
    )
