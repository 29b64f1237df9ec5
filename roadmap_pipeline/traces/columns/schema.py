"""How one table is read: the role of each column, its units and its CRS."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.columns.dates import DateOrders
from roadmap_pipeline.traces.columns.names import candidates, normalized_name, ranks_of, unit_in
from roadmap_pipeline.traces.columns.numbers import is_text
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table

ROLES = ("x", "y", "time", "date", "vehicle", "trace", "polyline", "type", "speed", "heading", "altitude")

GOES_WITH = {
    "time_column": ("frame_rate",),
    "type_column": ("type_names",),
    "speed_column": ("speed_y_column", "speed_unit"),
    "heading_column": ("heading_unit", "heading_from"),
}
"""A layout's defaults that describe one of its columns, and lapse if an option chooses another."""


@dataclass
class Schema:
    """Starts from the options and the table's facts. Detection then fills in what is still None."""

    table: Table
    columns: dict[str, int | None] = field(default_factory=dict)
    """The column number of each role decided so far; None if the table has no column for it."""
    crs: str | None = None
    z_unit_m: float = 1.0
    """The CRS's unit of height, kept here because `crs` is reduced to two dimensions."""
    crs_is_stated: bool = False
    """Whether the file itself, and not an option, gives `crs`."""
    axis_order: str | None = None
    date_order: str | None = None
    date_orders: DateOrders = field(default_factory=DateOrders)
    """The orders that fit the dates, where no option or layout gives one."""
    time_zone: str | None = None
    time_unit: str | None = None
    speed_unit: str | None = None
    heading_unit: str | None = None
    heading_from: str | None = None
    altitude_unit: str | None = None
    decimal: str | None = None
    unnamed_axes: bool = False
    """Whether the column names leave the axis order open."""
    xy_unit: str | float | None = None
    """The unit of x and y, or its length in metres, where that is known apart from the CRS."""
    y_down: bool = False
    box_size: tuple[str, ...] = ()
    box_corner: tuple[str, ...] = ()
    origin: tuple[float, float] = (0.0, 0.0)
    """Where in the CRS x and y are zero."""
    location: str | None = None
    """Names the place of a file in local metres, if the file says. Different places cannot be mixed."""
    frame_rate: float | None = None
    undated: bool = False
    """Whether times are relative, however large their values."""
    file_is_vehicle: bool = False
    vehicle_guessed: bool = False
    """Whether the vehicle column may as well number trips: no option, layout or plain name says."""
    no_altitude: float | None = None
    """The value that stands for a missing altitude."""
    type_names: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, settings: ParseSettings) -> "Schema":
        options = settings.options()
        switched_off = {name: value for name, value in options.items() if value == "none"}
        defaults = dict(table.defaults)
        for column, described in GOES_WITH.items():
            usual, chosen = defaults.get(column), options.get(column)
            if usual and chosen is not None and normalized_name(usual) != normalized_name(chosen):
                defaults = {name: value for name, value in defaults.items() if name not in described}
        known: dict[str, Any] = defaults | options | dict(table.facts) | switched_off
        columns = {
            role: find_column(table, known[f"{role}_column"], f"{role}_column")
            for role in (*ROLES, "speed_y")
            if f"{role}_column" in known
        }
        values = {name: value for name, value in known.items() if name in cls.__dataclass_fields__}
        return cls(table, columns, crs_is_stated="crs" in table.facts, **values)

    @property
    def is_planar(self) -> bool:
        """Whether the CRS is known, and is projected or local."""
        return self.crs is not None and not projection.is_geographic(self.crs)

    def name(self, role: str) -> str:
        number = self.columns.get(role)
        return "none" if number is None else self.table.names[number]

    def stated_unit(self, role: str, quantity: str) -> str | None:
        """The unit in a column's name, after its first value, or in a row of units below the header."""
        if (number := self.columns.get(role)) is None:
            return None
        sample = self.table.sample(number)
        after_value = sample[0].as_py().lstrip("+-0123456789., ") if is_text(sample) and len(sample) else ""
        return unit_in(self.name(role), quantity) or unit_in(after_value, quantity)

    def free_columns(self) -> list[int]:
        """The columns that have values and no role yet."""
        return self._free(range(len(self.table.names)))

    def named(self, role: str) -> list[int]:
        """The free columns whose names fit a role, the best match first."""
        fitting = candidates(tuple(self.table.names), role)
        if role in ("lon", "lat") or (self.table.read and role in ("x", "y", "vehicle", "trace")):
            # A receiver may have had no fix at all, and a long table's values may start further down.
            return self._free(fitting) or [n for n in fitting if n not in self.columns.values()]
        return self._free(fitting)

    def best_match(self, fitting: list[int], role: str, option: str) -> int | None:
        """The first of the fitting columns. Raises if the second fits as well and has other values."""
        names, columns = self.table.names, self.table.first.columns
        if len(fitting) > 1:
            one, other = fitting[:2]
            same_rank = ranks_of(names[one]).get(role) == ranks_of(names[other]).get(role)
            if same_rank and not columns[one].equals(columns[other]):
                raise InputError(
                    f'both "{names[one]}" (column {one + 1}) and "{names[other]}" (column {other + 1}) '
                    f"may be the {option} column. Pass --{option}-column with a name or a number.",
                    settings=[f"{option}_column"],
                )
        return fitting[0] if fitting else None

    def _free(self, numbers: Iterable[int]) -> list[int]:
        columns, taken = self.table.first.columns, self.columns.values()
        return [n for n in numbers if n not in taken and columns[n].null_count < len(columns[n])]


def find_column(table: Table, wanted: str, option: str) -> int | None:
    """The column with this name, in any letter case, or with this number, counted from 1."""
    if wanted == "none" and option not in ("x_column", "y_column"):
        return None
    if wanted in table.names:
        return table.names.index(wanted)
    spelled = [normalized_name(name) for name in table.names]
    if (key := normalized_name(wanted)) in spelled:
        return spelled.index(key)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(table.names):
        return int(wanted) - 1
    raise InputError(
        f'it has no column "{wanted}"; its columns are {listed(table)}. Check --{option.replace("_", "-")}.',
        settings=[option],
    )


def listed(table: Table) -> str:
    """A table's column names, for a message."""
    shown = ", ".join(f'"{name[:30]}"' for name in table.names[:15])
    return f"{shown} ..." if len(table.names) > 15 else shown
