"""What `roadmap inspect` shows: how the files were read, and what came of their rows."""

import json
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry import projection
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.columns.names import names_a_vehicle


def summarize(tables: Tables) -> dict[str, Any]:
    """The `raw_traces` stage in plain values, ready for JSON.

    `bounds` are degrees, or metres where the CRS is local; across the antimeridian west is the greater.
    `start` and `end` are ISO 8601 in UTC, seconds where the clock is no date, and None without times.
    """
    raw, sources, traces = tables["raw_traces"], tables["sources"], tables["traces"]
    crs, dated = tables["site"]["crs"].iloc[0], bool(tables["site"]["dated"].iloc[0])
    return {
        "rows_read": int(sources["rows_read"].sum()),
        "fixes_kept": len(raw),
        "dropped": {
            reason: int(count) for reason, count in tables["dropped"]["reason"].value_counts().items()
        },
        "traces": len(traces),
        "bounds": _bounds(raw["x"].to_numpy(), raw["y"].to_numpy(), crs),
        "start": _instant(raw["time_s"].min(), dated),
        "end": _instant(raw["time_s"].max(), dated),
        "stopped": int(raw["stopped"].sum()),
        "dates_mended": int(sources["dates_mended"].sum()),
        "vehicles": int(traces["vehicle"].nunique()) or None,
        "crs": crs,
        "layouts": _layouts(sources[sources["error"].isna()]),
        "skipped": sources[["file", "error"]].dropna().to_dict("records"),
    }


def guessed_vehicle_column(tables: Tables) -> str | None:
    """A file and column, for a message, whose values were taken for vehicles without anything saying so."""
    sources = tables["sources"]
    for source in sources[sources["fixes_kept"] > 0].to_dict("records"):
        column = json.loads(source["guesses"]).get("vehicle_column", "none")
        # Release 0.1.0 did not record whether the user chose the column, so there its name alone decides.
        if source.get("vehicle_guessed", column != "none" and not names_a_vehicle(column)):
            return f'column "{column}" of {source["file"]}'
    return None


def _bounds(x: np.ndarray, y: np.ndarray, crs: str) -> list[float]:
    if crs == projection.LOCAL:
        return [float(value) for value in (x.min(), y.min(), x.max(), y.max())]
    lon, lat = projection.transform(x, y, crs, projection.WGS84)
    if np.ptp(lon) > 180:
        west, east = lon[lon > 0].min(), lon[lon < 0].max()
    else:
        west, east = lon.min(), lon.max()
    return [round(float(value), 7) for value in (west, lat.min(), east, lat.max())]


def _instant(time_s: float, dated: bool) -> str | float | None:
    if np.isnan(time_s):
        return None
    return datetime.fromtimestamp(round(time_s, 3), UTC).isoformat() if dated else float(time_s)


def _layouts(sources: pd.DataFrame) -> list[dict[str, Any]]:
    """One entry for all the files that were read in the same way."""
    groups = sources.groupby(["layout", "guesses"], sort=False, as_index=False)
    alike = groups.agg(files=("file", "size"), example=("file", "first"), rows_read=("rows_read", "sum"))
    return [entry | {"guesses": json.loads(entry["guesses"])} for entry in alike.to_dict("records")]
