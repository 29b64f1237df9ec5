"""Results on standard output: JSON for programs, plain tables for people."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
"""Names come from users' files, and must not send escape codes to the terminal or break a table's rows."""


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2))


def print_table(rows: Iterable[Sequence[Any]], headers: Sequence[str] = (), indent: str = "") -> None:
    """Columns of numbers are aligned right, and all others left."""
    values = [[_plain(value) for value in row] for row in rows]
    lines = [list(map(_cell, row)) for row in ([headers, *values] if headers else values)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    is_number = [all(isinstance(row[at], int | float | None) for row in values) for at in range(len(widths))]
    for line in lines:
        columns = zip(line, widths, is_number, strict=True)
        cells = [text.rjust(width) if right else text.ljust(width) for text, width, right in columns]
        print(indent + "  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    return CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], "" if value is None else str(value))


def _plain(value: Any) -> Any:
    """Convert to what JSON can hold: missing values as None, times as ISO text, arrays as lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bytes | bytearray):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
