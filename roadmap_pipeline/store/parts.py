"""Large tables in parts named by their content, so that versions share the fixes that they have in common.

A new file renumbers traces and fixes, but leaves the measurements of other days as they were. So the
measurements go into parts of whole days, and the stage's file keeps the rest and each row's place in a part.
"""

import glob
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from roadmap_pipeline.store.database import identifier, is_intact, literal, write_database
from roadmap_pipeline.store.frames import TableInfo, to_arrow

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

PART_ROWS = 100_000
"""Days are batched until a part has this many rows. A smaller table is not worth a file of its own."""
DAY_S = 86_400


def move_to_parts(frame: "pd.DataFrame", folder: Path) -> tuple["pd.DataFrame", TableInfo]:
    """Write the parts that `folder` lacks, and return what remains for the stage's own file."""
    import numpy as np

    info = TableInfo.of(frame)
    if len(frame) < PART_ROWS or info.columns.get("time_s") != "float64":
        return frame, info
    measurements = frame[_measured_columns(info)]
    part = _part_of_each_row(frame["time_s"].to_numpy())
    place = np.empty(len(frame), np.int64)
    names = []
    for rows in np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1]):
        place[rows] = np.arange(len(rows))
        names.append(_write_part(measurements.take(rows), folder))
    remainder = frame.drop(columns=measurements.columns).assign(_part=part, _row=place)
    return remainder, info.model_copy(update={"parts": tuple(names)})


def select_table(table: str, info: TableInfo, folder: Path) -> str:
    """The query for a whole stored table, in its order. `table` is its quoted name in the stage's file."""
    if not info.parts:
        return f"FROM {table}"
    files = ", ".join(literal(glob.escape(str(folder / name))) for name in info.parts)
    return f"""
        SELECT {", ".join(map(identifier, info.columns))}
        FROM {table} AS own
        JOIN (SELECT *, file_index AS _part, rowid AS _row FROM read_duckdb([{files}])) USING (_part, _row)
        ORDER BY own.rowid"""


def _measured_columns(info: TableInfo) -> list[str]:
    return [name for name, dtype in info.columns.items() if dtype.startswith("float")]


def _part_of_each_row(time_s: "np.ndarray") -> "np.ndarray":
    """Batch the days from the first on, so that a further day changes only the last part."""
    import numpy as np
    import pandas as pd

    day, _ = pd.factorize(np.floor(time_s / DAY_S), sort=True, use_na_sentinel=False)
    part_of_day, part, filled = [], 0, 0
    for rows in np.bincount(day):
        if filled >= PART_ROWS:
            part, filled = part + 1, 0
        part_of_day.append(part)
        filled += rows
    return np.array(part_of_day, np.int32)[day]


def _write_part(measurements: "pd.DataFrame", folder: Path) -> str:
    digest = hashlib.sha256()
    for name, column in measurements.items():
        digest.update(f"{name}:{column.dtype}".encode())
        digest.update(column.to_numpy().tobytes())
    path = folder / f"{digest.hexdigest()[:32]}.duckdb"
    if not is_intact(path):
        write_database(path, {"measurements": to_arrow(measurements)})
    return path.name
