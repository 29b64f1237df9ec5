"""Which columns hold the position, in which order and in which CRS."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.columns import times
from roadmap_pipeline.traces.columns.names import (
    METRES_PER_UNIT,
    normalized_name,
    ranks_of,
    unit_in,
    words_of,
)
from roadmap_pipeline.traces.columns.numbers import decimal_mark, is_text, to_degrees, to_numbers
from roadmap_pipeline.traces.columns.schema import Schema, find_column, listed
from roadmap_pipeline.traces.columns.shapes import expand_shapes, holds_shapes
from roadmap_pipeline.traces.limits import MAX_COORDINATE
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table

GEOMETRY_FACTS = ("geometry_column", "x_column", "y_column", "crs")
UNITS_PER_DEGREE = {"e7": 1e7, "e6": 1e6, "rad": np.pi / 180}

MAX_SPREAD_DEG = 5.0
"""Unnamed coordinates with a wider range are local metres: as degrees they would span 500 km."""

MIN_DECIMALS = 3
"""An unnamed column with fewer decimals is not degrees, since its steps would be a kilometre."""


def with_positions(table: Table, settings: ParseSettings) -> Table:
    """The table, with its shapes expanded if it has those in place of two coordinate columns."""
    if _names_other_columns(table, settings):
        facts = {name: value for name, value in table.facts.items() if name not in GEOMETRY_FACTS}
        return replace(table, facts=facts)
    has_columns = settings.x_column or "x_column" in table.defaults
    if "x_column" in table.facts or (has_columns and not table.has_geometry):
        return table
    if wanted := table.facts.get("geometry_column") or settings.geometry_column:
        column = find_column(table, wanted, "geometry_column")
        return table if column is None else expand_shapes(table, column)
    schema = Schema(table)
    if (schema.named("lon") and schema.named("lat")) or (schema.named("x") and schema.named("y")):
        return table
    columns = schema.named("geometry") or [n for n in schema.free_columns() if is_text(table.sample(n))]
    column = schema.best_match([n for n in columns if holds_shapes(table.sample(n))], "geometry", "geometry")
    return table if column is None else expand_shapes(table, column)


def _names_other_columns(table: Table, settings: ParseSettings) -> bool:
    """Whether the options choose two attributes of a GIS layer in place of its geometry."""
    spellings = set(map(normalized_name, table.names))
    wanted = (settings.x_column, settings.y_column)
    return table.has_geometry and all(name and normalized_name(name) in spellings for name in wanted)


def detect_positions(schema: Schema) -> None:
    """Fill in the x and y columns and the CRS."""
    if schema.crs is not None:
        try:
            given, schema.crs = schema.crs, projection.crs_name(schema.crs)
            schema.z_unit_m = projection.height_unit_m(given)
        except SettingsError as error:
            if schema.crs_is_stated:
                raise InputError(f"it states a CRS that cannot be used: {error}") from error
            raise
    if "x" not in schema.columns or "y" not in schema.columns:
        _find_coordinates(schema)
    if schema.unnamed_axes:
        _detect_axis_order(schema)
    if not schema.crs_is_stated:
        _detect_crs(schema)
    if not schema.is_planar:
        _find_hemispheres(schema)
        return
    if schema.decimal is None:
        _detect_decimal(schema)
    if box := schema.box_corner or schema.box_size:
        option = "box_corner" if schema.box_corner else "box_size"
        for axis, name in zip("xy", box, strict=True):
            schema.columns[f"{axis}_box"] = find_column(schema.table, name, option)


def read_positions(schema: Schema, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """A batch's x and y in the schema's CRS."""
    return _coordinate(schema, batch, "x"), _coordinate(schema, batch, "y")


def _coordinate(schema: Schema, batch: Batch, axis: str) -> np.ndarray:
    values = batch.columns[schema.columns[axis] or 0]
    if not schema.is_planar:
        degrees = _degrees(values, schema.name(axis))
        if (side := schema.columns.get(f"{axis}_side")) is not None:
            negative = np.isin(batch.columns[side].to_numpy(zero_copy_only=False), ("S", "W"))
            return np.where(negative, -np.abs(degrees), degrees)
        return degrees
    numbers = to_numbers(values, schema.decimal or ".")
    if (box := schema.columns.get(f"{axis}_box")) is not None:
        other = to_numbers(batch.columns[box], schema.decimal or ".")
        numbers = (numbers + other) / 2 if schema.box_corner else numbers + other / 2
    unit_m = METRES_PER_UNIT[schema.xy_unit] if isinstance(schema.xy_unit, str) else schema.xy_unit
    scale = unit_m / projection.unit_m(str(schema.crs)) if unit_m else 1.0
    scale = 1.0 if abs(scale - 1) < 1e-5 else scale  # a name's feet are the CRS's own feet
    return numbers * (-scale if axis == "y" and schema.y_down else scale) + schema.origin[axis == "y"]


def _degrees(values: pa.Array, name: str) -> np.ndarray:
    """Degrees, also under a name such as `latitudeE7` or `lat_rad`."""
    return to_degrees(values) / UNITS_PER_DEGREE.get(unit_in(name, "angle") or words_of(name)[-2:], 1.0)


def _sample(schema: Schema, axis: str) -> np.ndarray:
    """The first values of a coordinate, without the zeros of receivers that had no fix."""
    values = _degrees(schema.table.sample(schema.columns[axis] or 0), schema.name(axis))
    return values[(np.abs(values) < MAX_COORDINATE) & (values != 0)]


def _find_coordinates(schema: Schema) -> None:
    pairs = [("lon", "lat"), ("x", "y")]
    if schema.is_planar:
        pairs.reverse()
    for pair in pairs:
        missing = {axis: role for axis, role in zip("xy", pair, strict=True) if axis not in schema.columns}
        if all(schema.named(role) for role in missing.values()):
            schema.columns |= {
                axis: schema.best_match(schema.named(role), role, axis) for axis, role in missing.items()
            }
            return
    found = _coordinate_like(schema)
    if len(found) != 2 or {"x", "y"} & set(schema.columns):
        cause = "more than two could be" if len(found) > 2 else "none are named or look like"
        raise InputError(
            f"of its columns ({listed(schema.table)}), {cause} coordinates. "
            "Pass --x-column and --y-column with names or numbers.",
            settings=["x_column", "y_column"],
        )
    schema.columns |= {"x": found[0], "y": found[1]}
    schema.unnamed_axes = True


def _coordinate_like(schema: Schema) -> list[int]:
    """The columns that could be coordinates by their values alone."""
    in_degrees, large = [], []
    for number in schema.free_columns():
        sample = schema.table.sample(number)
        values = to_degrees(sample)
        values = values[np.abs(values) < MAX_COORDINATE]
        other_roles = ranks_of(schema.table.names[number]).keys() - {"lon", "lat", "x", "y"}
        if other_roles or len(values) <= len(sample) / 2:
            continue
        size = np.median(np.abs(values))
        is_fine = np.abs(values - values.round(MIN_DECIMALS - 1)).max() > 1e-9
        if size <= 180 and is_fine and _spread(values) < MAX_SPREAD_DEG:
            in_degrees.append(number)
        elif 10_000 < size < times.EARLIEST_S / 10 and (values % 1).any():
            large.append(number)
    return large if len(large) >= 2 and (schema.is_planar or len(in_degrees) < 2) else in_degrees


def _spread(values: np.ndarray) -> float:
    """The range of the middle 80% of the values, taken round the globe if that is shorter."""
    if not len(values):
        return 0.0
    low, high = len(values) // 10, len(values) - 1 - len(values) // 10
    return float(min(each[high] - each[low] for each in (np.sort(values), np.sort(values % 360))))


def _within(values: np.ndarray, limit: float) -> bool:
    return bool((np.abs(values) <= limit).sum() >= len(values) / 2)


def _detect_axis_order(schema: Schema) -> None:
    first, second = _sample(schema, "x"), _sample(schema, "y")
    if schema.axis_order is None:
        in_degrees = _within(first, 360) and _within(second, 360)
        if in_degrees and _within(first, 90) != _within(second, 90):
            schema.axis_order = "latlon" if _within(first, 90) else "lonlat"
        elif not in_degrees or not len(first) or not len(second) or schema.crs == projection.LOCAL:
            schema.axis_order = "lonlat"
        else:
            raise InputError(
                f"{first[0]:g}, {second[0]:g} can be latitude, longitude or longitude, latitude. "
                "Pass --axis-order latlon or lonlat.",
                settings=["axis_order"],
            )
    if schema.axis_order == "latlon":
        schema.columns |= {"x": schema.columns["y"], "y": schema.columns["x"]}


def _detect_crs(schema: Schema) -> None:
    """Choose the CRS of a file that states none. `--crs` does not apply to latitude and longitude columns."""
    x_name, y_name = schema.name("x"), schema.name("y")
    named_degrees = "lon" in ranks_of(x_name) and "lat" in ranks_of(y_name)
    stated_unit = schema.stated_unit("x", "length")
    is_site = schema.y_down or schema.xy_unit is not None or stated_unit not in (None, "m")
    schema.xy_unit = schema.xy_unit or stated_unit
    if schema.xy_unit == "px":
        raise InputError(
            f'"{x_name}" is in pixels. Pass --xy-unit with the length of a pixel in metres, '
            "and --y-down for an image.",
            settings=["xy_unit", "y_down"],
        )
    if not named_degrees and (schema.crs == projection.LOCAL or (is_site and schema.crs is None)):
        schema.crs = projection.LOCAL
        return
    x, y = _sample(schema, "x"), _sample(schema, "y")
    shown = f'"{x_name}" and "{y_name}"' + (f" ({x[0]:.8g}, {y[0]:.8g})" if len(x) and len(y) else "")
    fit_as_named, fit_swapped = _within(x, 360) and _within(y, 90), _within(x, 90) and _within(y, 180)
    are_degrees = (fit_as_named or fit_swapped) and (
        named_degrees or (max(_spread(x), _spread(y)) < MAX_SPREAD_DEG and not stated_unit)
    )
    if schema.is_planar and not are_degrees:
        return
    if schema.is_planar and not named_degrees:
        raise InputError(f"{shown} look like degrees, not like {schema.crs}. Remove --crs.", settings=["crs"])
    if are_degrees and not fit_as_named and schema.unnamed_axes:
        order = "latlon" if schema.axis_order == "lonlat" else "lonlat"
        raise InputError(
            f"its coordinates seem to be swapped: a latitude cannot pass 90. Pass --axis-order {order}.",
            settings=["axis_order"],
        )
    if are_degrees and not fit_as_named:
        raise InputError(
            f"{shown} seem to be swapped: a latitude cannot pass 90. "
            f'Pass --x-column "{y_name}" --y-column "{x_name}".',
            settings=["x_column", "y_column"],
        )
    if not (are_degrees or (fit_as_named and schema.crs)):
        raise InputError(
            f"{shown} are not degrees, and the file names no CRS. "
            "Pass --crs with their EPSG code, or --crs local for plain metres.",
            settings=["crs"],
        )
    if schema.is_planar or schema.crs is None:
        schema.crs, schema.z_unit_m = projection.WGS84, 1.0


def _find_hemispheres(schema: Schema) -> None:
    """Loggers write the hemisphere as a letter in the column after each coordinate."""
    for axis, letters in (("x", ("E", "W")), ("y", ("N", "S"))):
        after = (schema.columns[axis] or 0) + 1
        if after < len(schema.table.names) and after not in schema.columns.values():
            sample = schema.table.sample(after)
            if len(sample) and sample[0].as_py() in letters and set(sample.to_pylist()) <= set(letters):
                schema.columns[f"{axis}_side"] = after


def _detect_decimal(schema: Schema) -> None:
    samples = [schema.table.sample(schema.columns[axis] or 0) for axis in "xy"]
    marks = [decimal_mark(sample) for sample in samples]
    if "," in marks or (None in marks and schema.table.notes.get("delimiter") == ";"):
        schema.decimal = ","
    elif None in marks:
        value = next(text for text in samples[marks.index(None)].to_pylist() if "," in text)
        raise InputError(
            f'the comma in "{value}" may be a decimal mark or set thousands apart. '
            'Pass --decimal "," or ".".',
            settings=["decimal"],
        )
