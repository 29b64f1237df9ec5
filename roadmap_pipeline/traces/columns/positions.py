"""Which columns hold the position, in which order and in which CRS."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.columns import times
from roadmap_pipeline.traces.columns.names import METRES_PER_UNIT, ranks_of, spelling_of, unit_in, words_of
from roadmap_pipeline.traces.columns.numbers import decimal_mark, is_text, to_degrees, to_numbers
from roadmap_pipeline.traces.columns.reading import Reading, find_column, listed
from roadmap_pipeline.traces.columns.shapes import expand_shapes, holds_shapes
from roadmap_pipeline.traces.limits import MAX_COORDINATE
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Batch, Table

GEOMETRY_FACTS = ("geometry_column", "x_column", "y_column", "crs")
UNITS_PER_DEGREE = {"e7": 1e7, "e6": 1e6, "rad": np.pi / 180}

MAX_SPREAD_DEG = 5.0
"""Unnamed coordinates that spread further are metres near an origin: as degrees they would span 500 km."""

MIN_DECIMALS = 3
"""With fewer, a column without a name is no coordinate in degrees: its steps would be a kilometre."""


def with_positions(table: Table, settings: ParseSettings) -> Table:
    """The table, with its shapes expanded if it has those in place of two coordinate columns."""
    if _names_other_columns(table, settings):
        facts = {name: value for name, value in table.facts.items() if name not in GEOMETRY_FACTS}
        return replace(table, facts=facts)
    if "x_column" in table.facts or (
        not table.has_geometry and (settings.x_column or "x_column" in table.defaults)
    ):
        return table
    if wanted := table.facts.get("geometry_column") or settings.geometry_column:
        column = find_column(table, wanted, "geometry")
        return table if column is None else expand_shapes(table, column)
    reading = Reading(table)
    if (reading.named("lon") and reading.named("lat")) or (reading.named("x") and reading.named("y")):
        return table
    columns = reading.named("geometry") or [n for n in reading.free_columns() if is_text(table.sample(n))]
    column = reading.surest([n for n in columns if holds_shapes(table.sample(n))], "geometry", "geometry")
    return table if column is None else expand_shapes(table, column)


def _names_other_columns(table: Table, settings: ParseSettings) -> bool:
    """Whether the options choose two attributes of a GIS layer in place of its geometry."""
    spellings = set(map(spelling_of, table.names))
    wanted = (settings.x_column, settings.y_column)
    return table.has_geometry and all(name and spelling_of(name) in spellings for name in wanted)


def settle_positions(reading: Reading) -> None:
    """Fill in the x and y columns and the CRS."""
    if reading.crs is not None:
        try:
            reading.crs, reading.z_unit_m = (
                projection.crs_name(reading.crs),
                projection.height_unit_m(reading.crs),
            )
        except SettingsError as error:
            if reading.crs_is_stated:
                raise InputError(f"it states a CRS that cannot be used: {error}") from error
            raise
    if "x" not in reading.columns or "y" not in reading.columns:
        _find_coordinates(reading)
    if reading.unnamed_axes:
        _settle_axis_order(reading)
    if not reading.crs_is_stated:
        _settle_crs(reading)
    if projection.is_geographic(str(reading.crs)):
        _find_hemispheres(reading)
    elif reading.decimal is None:
        _settle_decimal(reading)


def read_positions(reading: Reading, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """A batch's x and y in the reading's CRS."""
    return _coordinate(reading, batch, "x"), _coordinate(reading, batch, "y")


def _coordinate(reading: Reading, batch: Batch, axis: str) -> np.ndarray:
    values, crs = batch.columns[reading.columns[axis] or 0], str(reading.crs)
    if projection.is_geographic(crs):
        degrees = _degrees(values, reading.name(axis))
        if (side := reading.columns.get(f"{axis}_side")) is not None:
            negative = np.isin(batch.columns[side].to_numpy(zero_copy_only=False), ("S", "W"))
            return np.where(negative, -np.abs(degrees), degrees)
        return degrees
    numbers = to_numbers(values, reading.decimal or ".")
    scale = reading.xy_unit_m / projection.unit_m(crs) if reading.xy_unit_m else 1.0
    return numbers if abs(scale - 1) < 1e-5 else numbers * scale  # a name's feet are the CRS's own feet


def _degrees(values: pa.Array, name: str) -> np.ndarray:
    """Degrees, also under a name such as `latitudeE7` or `lat_rad`."""
    return to_degrees(values) / UNITS_PER_DEGREE.get(unit_in(name, "angle") or words_of(name)[-2:], 1.0)


def _sample(reading: Reading, axis: str) -> np.ndarray:
    """The first values of a coordinate, less those of receivers that had no fix."""
    values = _degrees(reading.table.sample(reading.columns[axis] or 0), reading.name(axis))
    return values[(np.abs(values) < MAX_COORDINATE) & (values != 0)]


def _find_coordinates(reading: Reading) -> None:
    pairs = [("lon", "lat"), ("x", "y")]
    if reading.crs and not projection.is_geographic(reading.crs):
        pairs.reverse()
    for pair in pairs:
        missing = {axis: role for axis, role in zip("xy", pair, strict=True) if axis not in reading.columns}
        if all(reading.named(role) for role in missing.values()):
            reading.columns |= {
                axis: reading.surest(reading.named(role), role, axis) for axis, role in missing.items()
            }
            return
    found = _coordinate_like(reading)
    if len(found) != 2 or {"x", "y"} & set(reading.columns):
        cause = "more than two could be" if len(found) > 2 else "none are named or look like"
        raise InputError(
            f"of its columns ({listed(reading.table)}), {cause} coordinates. "
            "Pass --x-column and --y-column with names or numbers.",
            settings=["x_column", "y_column"],
        )
    reading.columns |= {"x": found[0], "y": found[1]}
    reading.unnamed_axes = True


def _coordinate_like(reading: Reading) -> list[int]:
    """The columns that could be coordinates by their values alone."""
    in_degrees, large = [], []
    for number in reading.free_columns():
        sample = reading.table.sample(number)
        values = to_degrees(sample)
        values = values[np.abs(values) < MAX_COORDINATE]
        other_roles = ranks_of(reading.table.names[number]).keys() - {"lon", "lat", "x", "y"}
        if other_roles or len(values) <= len(sample) / 2:
            continue
        size = np.median(np.abs(values))
        is_fine = np.abs(values - values.round(MIN_DECIMALS - 1)).max() > 1e-9
        if size <= 180 and is_fine and _spread(values) < MAX_SPREAD_DEG:
            in_degrees.append(number)
        elif 10_000 < size < times.EARLIEST_S / 10 and (values % 1).any():
            large.append(number)
    is_planar = reading.crs is not None and not projection.is_geographic(reading.crs)
    return large if len(large) >= 2 and (is_planar or len(in_degrees) < 2) else in_degrees


def _spread(values: np.ndarray) -> float:
    """The range of the middle 80% of the values, taken round the globe if that is shorter."""
    if not len(values):
        return 0.0
    low, high = len(values) // 10, len(values) - 1 - len(values) // 10
    return float(min(each[high] - each[low] for each in (np.sort(values), np.sort(values % 360))))


def _within(values: np.ndarray, limit: float) -> bool:
    return bool((np.abs(values) <= limit).sum() >= len(values) / 2)


def _settle_axis_order(reading: Reading) -> None:
    first, second = _sample(reading, "x"), _sample(reading, "y")
    if reading.axis_order is None:
        in_degrees = _within(first, 360) and _within(second, 360)
        if in_degrees and _within(first, 90) != _within(second, 90):
            reading.axis_order = "latlon" if _within(first, 90) else "lonlat"
        elif not in_degrees or not len(first) or not len(second) or reading.crs == projection.LOCAL:
            reading.axis_order = "lonlat"
        else:
            raise InputError(
                f"{first[0]:g}, {second[0]:g} can be latitude, longitude or longitude, latitude. "
                "Pass --axis-order latlon or lonlat.",
                settings=["axis_order"],
            )
    if reading.axis_order == "latlon":
        reading.columns |= {"x": reading.columns["y"], "y": reading.columns["x"]}


def _settle_crs(reading: Reading) -> None:
    """`--crs` holds for coordinates that the file does not itself call latitude and longitude."""
    x_name, y_name = reading.name("x"), reading.name("y")
    named_degrees = "lon" in ranks_of(x_name) and "lat" in ranks_of(y_name)
    is_planar = reading.crs is not None and not projection.is_geographic(reading.crs)
    reading.xy_unit_m = METRES_PER_UNIT.get(unit_in(x_name, "length") or "", reading.xy_unit_m)
    is_scaled = reading.xy_unit_m not in (None, 1.0)
    if not named_degrees and (reading.crs == projection.LOCAL or (is_scaled and reading.crs is None)):
        reading.crs = projection.LOCAL
        return
    x, y = _sample(reading, "x"), _sample(reading, "y")
    shown = f'"{x_name}" and "{y_name}"' + (f" ({x[0]:.8g}, {y[0]:.8g})" if len(x) and len(y) else "")
    fit_as_named, fit_swapped = _within(x, 360) and _within(y, 90), _within(x, 90) and _within(y, 180)
    are_degrees = (fit_as_named or fit_swapped) and (
        named_degrees or (max(_spread(x), _spread(y)) < MAX_SPREAD_DEG and not unit_in(x_name, "length"))
    )
    if is_planar and not are_degrees:
        return
    if is_planar and not named_degrees:
        raise InputError(
            f"{shown} look like degrees, not like {reading.crs}. Remove --crs.", settings=["crs"]
        )
    if are_degrees and not fit_as_named and reading.unnamed_axes:
        order = "latlon" if reading.axis_order == "lonlat" else "lonlat"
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
    if not (are_degrees or (fit_as_named and reading.crs)):
        raise InputError(
            f"{shown} are not degrees, and the file names no CRS. "
            "Pass --crs with their EPSG code, or --crs local for plain metres.",
            settings=["crs"],
        )
    if is_planar or reading.crs is None:
        reading.crs, reading.z_unit_m = projection.WGS84, 1.0


def _find_hemispheres(reading: Reading) -> None:
    """Loggers write the hemisphere as a letter in the column after each coordinate."""
    for axis, letters in (("x", ("E", "W")), ("y", ("N", "S"))):
        after = (reading.columns[axis] or 0) + 1
        if after < len(reading.table.names) and after not in reading.columns.values():
            sample = reading.table.sample(after)
            if (
                is_text(sample)
                and len(sample)
                and sample[0].as_py() in letters
                and set(sample.unique().to_pylist()) <= set(letters)
            ):
                reading.columns[f"{axis}_side"] = after


def _settle_decimal(reading: Reading) -> None:
    samples = [reading.table.sample(reading.columns[axis] or 0) for axis in "xy"]
    marks = [decimal_mark(sample) for sample in samples]
    if "," in marks or (None in marks and reading.table.notes.get("delimiter") == ";"):
        reading.decimal = ","
    elif None in marks:
        value = next(text for text in samples[marks.index(None)].to_pylist() if "," in text)
        raise InputError(
            f'the comma in "{value}" may be a decimal mark or set thousands apart. '
            'Pass --decimal "," or ".".',
            settings=["decimal"],
        )
