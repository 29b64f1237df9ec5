"""The table of fixes being cleaned, with a record of every row dropped from it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.cleaning.date_order import resolve_date_order
from roadmap_pipeline.traces.reasons import Reason

DROPPED_COLUMNS = ("track", "line", "time_s")


class Fixes:
    """Columns of equal length, from which a row leaves only through `drop`.

    `trace` numbers the traces found so far, which later cleaning steps may split. Columns are replaced one at
    a time, so sorting and dropping need memory for one more column, not for a second table.
    """

    def __init__(self, parts: Iterable[Tables]) -> None:
        self.files, self.tracks, self._columns = _joined(parts)
        self._dropped: list[dict[str, np.ndarray]] = []
        self.files["rows_read"] = np.bincount(self.of_track("file"), minlength=len(self.files))
        if "month_first" not in self.files:  # batches of vehicles share files that are settled already
            resolve_date_order(self.files)
        if (month_first := self.files["month_first"]).any():
            self["time_s"] = np.where(self.of_file(month_first), self["month_first_s"], self["time_s"])
        self._columns.pop("month_first_s", None)
        reason = self._columns.pop("reason")
        self.drop(reason != Reason.KEPT, reason[reason != Reason.KEPT])

    def __len__(self) -> int:
        return len(self["track"])

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name]

    def __setitem__(self, name: str, values: np.ndarray) -> None:
        self._columns[name] = values

    def pop(self, name: str) -> np.ndarray:
        """Remove and return a column; all NaN if no file has it."""
        return self._columns.pop(name) if name in self else np.full(len(self), np.nan)

    def of_track(self, name: str) -> np.ndarray:
        """Look up a column of `tracks` for each row."""
        return self.tracks[name].to_numpy()[self["track"]]

    def of_file(self, values: pd.Series | np.ndarray) -> np.ndarray:
        """Look up an array with one value per file for each row."""
        return np.asarray(values)[self.tracks["file"].to_numpy()][self["track"]]

    def file_name(self, row: int) -> str:
        return str(self.files["file"].iloc[self.tracks["file"].iloc[self["track"][row]]])

    def take(self, rows: np.ndarray) -> None:
        """Put the rows in another order."""
        for name, values in self._columns.items():
            self._columns[name] = values[rows]

    def drop(self, unwanted: np.ndarray, reason: Reason | np.ndarray) -> None:
        """Remove the rows where `unwanted` is true, and record them with the reason."""
        if count := int(unwanted.sum()):
            account = {name: self[name][unwanted] for name in DROPPED_COLUMNS}
            self._dropped.append(account | {"reason": np.broadcast_to(np.asarray(reason, np.int8), count)})
            self.take(~unwanted)

    def dropped(self) -> pd.DataFrame:
        """The track, line, time and reason of each row that was dropped."""
        nothing = {name: self[name][:0] for name in DROPPED_COLUMNS} | {"reason": np.empty(0, np.int8)}
        return pd.DataFrame(
            {name: np.concatenate([each[name] for each in (nothing, *self._dropped)]) for name in nothing}
        )

    def steps_m(self) -> np.ndarray:
        """The distance of each row from the one before; zero at the start of a trace."""
        x, y = self["x"], self["y"]
        steps = np.zeros(len(x))
        steps[1:] = np.sqrt(np.diff(x) ** 2 + np.diff(y) ** 2)
        steps[starts_run(self["trace"])] = 0.0
        return steps

    def steps_s(self) -> np.ndarray:
        """The time of each row since the one before; NaN at the start of a trace, and without times."""
        steps = np.diff(self["time_s"], prepend=np.nan)
        steps[starts_run(self["trace"])] = np.nan
        return steps

    def group_by_trace(self) -> None:
        """Make each trace's rows consecutive, keeping their order, and renumber the traces."""
        if (np.diff(self["trace"]) < 0).any():
            self.take(np.argsort(self["trace"], kind="stable"))
        self.cut()

    def cut(self, starts_trace: np.ndarray | bool = False) -> None:
        """Renumber the traces from 0, starting a new one wherever `starts_trace` is true."""
        self["trace"] = np.cumsum(starts_run(self["trace"]) | starts_trace) - 1


def _joined(parts: Iterable[Tables]) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, np.ndarray]]:
    """Concatenate the parts, with files in order of name however they were batched."""
    file_tables, track_tables = [], []
    pieces: dict[str, list[np.ndarray]] = {}
    file_count = track_count = 0
    for part in parts:
        file_tables.append(part["parsed_files"])
        track_tables.append(part["parsed_tracks"].assign(file=part["parsed_tracks"]["file"] + file_count))
        for name, column in part["parsed_fixes"].items():
            values = column.to_numpy()
            if values.dtype == float and np.isnan(values).all():
                values = np.broadcast_to(np.nan, len(values))
            pieces.setdefault(str(name), []).append(values + track_count if name == "track" else values)
        file_count, track_count = file_count + len(file_tables[-1]), track_count + len(track_tables[-1])
        del part
    files = pd.concat(file_tables, ignore_index=True).sort_values(["source", "file"], kind="stable")
    tracks = pd.concat(track_tables, ignore_index=True)
    tracks["file"] = np.argsort(files.index.to_numpy())[tracks["file"].to_numpy()]
    for name in ("speed", "heading_deg", "altitude_m", "month_first_s"):
        if all(values.strides == (0,) for values in pieces[name]):
            del pieces[name]
    columns = {name: np.concatenate(pieces.pop(name)) for name in list(pieces)}
    if not files.index.is_monotonic_increasing:
        order = np.argsort(tracks["file"].to_numpy()[columns["track"]], kind="stable")
        for name, values in columns.items():
            columns[name] = values[order]
    return files.reset_index(drop=True), tracks, columns
