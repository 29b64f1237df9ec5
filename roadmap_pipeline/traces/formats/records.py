"""JSON records as a table, however deeply a service nests them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.columns.names import names_a_position, ranks_of
from roadmap_pipeline.traces.settings import ParseSettings
from roadmap_pipeline.traces.table import Table, table_of

Record = dict[str, Any]

MAX_DEPTH = 12
"""How many objects or lists may enclose a value that is read. Fleet services need four or five."""

ID_ROLES = {"vehicle", "trace", "id", "type"}
KEY = "name"
"""The column for the keys of an object that has a list of records for each vehicle."""


def read_records(document: Any, settings: ParseSettings) -> Table:
    """A row for each record with a position. A record also gets the ids of those that enclose it."""
    items = document if isinstance(document, list) else [document]
    named = {settings.x_column, settings.geometry_column}
    records = _fix_records([flattened(item) for item in items], named, "", MAX_DEPTH)[0]
    return table_of("JSON records", columns_of(records), np.arange(1, len(records) + 1))


def flattened(record: Record, prefix: str = "", depth: int = MAX_DEPTH) -> Record:
    """The record with the values of nested objects under their paths, such as `position.latitude`."""
    flat: Record = {}
    for name, value in record.items():
        if type(value) is dict and depth:
            flat |= flattened(value, f"{prefix}{name}.", depth - 1)
        else:
            flat[prefix + name] = value
    return flat


def columns_of(records: list[Record]) -> dict[str, pa.Array]:
    """The columns of flat records."""
    names = _names(records)
    if len(names) > limits.MAX_COLUMNS:
        raise InputError(
            f"it has more than {limits.MAX_COLUMNS:,} properties, the limit. Export one position per record."
        )
    return {name: column_of([record.get(name) for record in records]) for name in names}


def column_of(values: Any) -> pa.Array:
    """Numbers as they are; any other single value, or a pair of coordinates, as text."""
    if set(map(type, values)) <= {float, type(None)}:
        return pa.array(values, pa.float64())
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str | None:
    is_pair = type(value) is list and len(value) == 2 and all(type(each) is float for each in value)
    return None if value is None or (isinstance(value, list | dict) and not is_pair) else str(value) or None


def _names(records: Iterable[Record]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for record in records for name in record))


def _fix_records(
    records: list[Record], named: set[str | None], path: str, depth: int
) -> tuple[list[Record], tuple[bool, bool, int]]:
    """The records, or those in lists within them, that are most like fixes; and their score.

    Positions count for most, then times, then the number of records. So a vehicle's history is chosen
    over its last known position, and over a list of its stops.
    """
    names = _names(records)[: limits.MAX_COLUMNS]
    has_position = names_a_position(names) or not named.isdisjoint(names)
    best = records, (has_position, any("time" in ranks_of(name) for name in names), len(records))
    groups = _lists_alike(records) if depth else []
    listed = {name for lists in groups for _, name in lists}
    plain = [name for name in names if name not in listed]
    for lists in groups:
        keys = _keys_of({name for _, name in lists})
        inner = [
            (owner, keys[name] | flattened(item))
            for owner, name in lists
            for item in owner[name]
            if type(item) is dict
        ]
        taken = set(_names(each for _, each in inner))
        inherited = _inherited_names(
            [name for name in plain if len(keys) == 1 or "." not in name], taken, path
        )
        joined = [{new: owner.get(old) for old, new in inherited.items()} | each for owner, each in inner]
        found = _fix_records(joined, named, lists[0][1].rpartition(".")[2], depth - 1)
        best = max(best, found, key=lambda pair: pair[1])
    return best


def _lists_alike(records: list[Record]) -> list[list[tuple[Record, str]]]:
    """Each list of records as its owner and its name, grouped by the fields of the first list so named."""
    fields: dict[str, frozenset[str]] = {}
    groups: dict[frozenset[str], list[tuple[Record, str]]] = {}
    for record in records:
        for name, value in record.items():
            if type(value) is list and value and type(value[0]) is dict:
                groups.setdefault(fields.setdefault(name, frozenset(value[0])), []).append((record, name))
    return list(groups.values())


def _keys_of(names: set[str]) -> dict[str, Record]:
    """Lists under several names are those of several vehicles, so what differs in the names is an id."""
    shared = set.intersection(*(set(name.split(".")) for name in names))
    keys = {name: ".".join(step for step in name.split(".") if step not in shared) for name in names}
    return {name: {KEY: key} if key else {} for name, key in keys.items()}


def _inherited_names(names: list[str], taken: set[str], path: str) -> dict[str, str]:
    """The fields that inner records take from the one that encloses them, each with its new name.

    Its own time and position are left behind. In a list called `vehicles`, `id` becomes `vehicle.id`.
    """
    owner = path.removesuffix("s") or "parent"
    names_owner = not ID_ROLES.isdisjoint(ranks_of(owner))
    return {
        name: f"{owner}.{name}" if name in taken or (names_owner and "id" in ranks_of(name)) else name
        for name in names
        if ranks_of(name).keys() <= ID_ROLES
    }
