"""Recordings: the periods in which a site was watched. Several may each have a clock that starts at zero."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import expand_runs, run_bounds

MAX_SILENCE_S, CUT_OFF_SILENCE_S = 600.0, 10.0
"""Watching has stopped after the first with no fix, or after the second if several traces ended at once."""
FROM_ZERO_S = 60.0
"""A file whose first fix is earlier than this has a clock of its own."""


class Timeline(NamedTuple):
    """One clock for all recordings, on which each starts `room_s` after the one before."""

    time_s: np.ndarray
    """By row of `raw_traces`."""
    room_s: float

    def on_input_clock(self, table: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """The table with a column `recording`, from 1, and with these columns on that recording's clock."""
        if table.empty:
            return table
        earlier = ((table[columns[0]] + MAX_SILENCE_S) // self.room_s).clip(lower=0)
        times = {name: table[name] - earlier * self.room_s for name in columns}
        return table.assign(recording=earlier + 1, **times)


def timeline_of(raw: pd.DataFrame, min_vehicles: int, interval_s: float) -> Timeline:
    """Files are recordings of their own if each starts at zero and holds several vehicles."""
    first = raw.iloc[run_bounds(raw["trace"].to_numpy())[:-1]]
    files = first.groupby("source")["time_s"].agg(["min", "size"])
    time_s = raw["time_s"].to_numpy()
    room_s = np.ceil((abs(np.nanmax(time_s)) + 2 * MAX_SILENCE_S) / interval_s + 1) * interval_s
    if len(files) > 1 and (files["min"].abs() < FROM_ZERO_S).all() and (files["size"] >= min_vehicles).all():
        time_s = time_s + room_s * files.index.searchsorted(raw["source"])
    return Timeline(time_s, room_s)


def watched_intervals(time_s: np.ndarray, trace: np.ndarray, interval_s: float) -> pd.DataFrame:
    """Multiples of `interval_s`, cut to the times watched: from_s, to_s, and their unbroken `watch`."""
    bounds = run_bounds(trace, np.cumsum(np.diff(time_s, prepend=0) > MAX_SILENCE_S, dtype=np.int32))
    start_s, end_s = np.sort(time_s[bounds[:-1]]), np.sort(time_s[bounds[1:] - 1])
    silence_s, cut_off = start_s[1:] - end_s[:-1], np.diff(end_s, prepend=-np.inf)[:-1] == 0
    ends = silence_s > np.where(cut_off, CUT_OFF_SILENCE_S, MAX_SILENCE_S)
    start_s, end_s = start_s[np.append(True, ends)], end_s[np.append(ends, True)]
    first = np.floor(start_s / interval_s)
    watch, place = expand_runs((np.ceil(end_s / interval_s) - first).astype(np.int64))
    limits_s = (first[watch] + place + np.array([[0], [1]])) * interval_s
    from_s, to_s = np.clip(limits_s, start_s[watch], end_s[watch])
    return pd.DataFrame({"watch": watch, "from_s": from_s, "to_s": to_s})[to_s > from_s].reset_index(
        drop=True
    )
