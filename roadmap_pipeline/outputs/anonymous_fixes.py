"""The fixes that may be drawn by default: those that give away neither a vehicle nor an address."""

import numpy as np
import pandas as pd

from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.summary import guessed_vehicle_column

CELL_M = 50.0
"""Vehicles are counted in squares this wide, which hold a road and the scatter of its fixes."""

MIN_VEHICLES = 3
"""With two in a square, each driver could tell the other's fixes."""

TRIP_END_M = 200.0
"""How near to its own trace's start or end a fix gives away an address."""

MIN_VEHICLES_AT_TRIP_END = 20
"""Such a fix is still drawn in a square that this many vehicles use: a main road, a rank or a depot."""


def anonymous_fixes(fixes: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """The rows of `fixes` in places that enough vehicles share, sorted by place and without ids or times.

    `fixes` has the columns `trace`, `x` and `y`. A trace with no vehicle id counts as a vehicle.
    """
    column, row = np.floor(fixes[["x", "y"]].to_numpy(float) / CELL_M).T
    vehicles = _vehicles(fixes, tables).groupby([column, row]).transform("nunique")
    needed = np.where(_is_at_trip_end(fixes, tables), MIN_VEHICLES_AT_TRIP_END, MIN_VEHICLES)
    shown = fixes.assign(row=row)[vehicles >= needed].sort_values(["row", "x"], ignore_index=True)
    return shown.filter(["x", "y", "heading_deg", "stopped", "cluster"])


def anonymous_finding_fixes(fixes: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """The same for `finding_fixes`. Findings show their roads anyway, so only trips' ends are withheld.

    They too are shown if enough vehicles support the finding. Without sure ids, that takes more traces.
    """
    vehicles = _vehicles(fixes, tables).groupby(fixes["finding_id"]).transform("nunique")
    has_sure_ids = tables["traces"]["vehicle"].notna().all() and not guessed_vehicle_column(tables)
    needed = MIN_VEHICLES if has_sure_ids else MIN_VEHICLES_AT_TRIP_END
    shown = fixes[~_is_at_trip_end(fixes, tables) | (vehicles >= needed)]
    ranked = shown.assign(rank=pd.factorize(shown["finding_id"])[0])
    return ranked.sort_values(["rank", "x"], ignore_index=True).drop(columns=["rank", "trace"])


def _vehicles(fixes: pd.DataFrame, tables: Tables) -> pd.Series:
    trace = fixes["trace"].to_numpy()
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0][trace]
    return pd.Series(np.where(vehicle < 0, -1 - trace, vehicle), fixes.index)


def _is_at_trip_end(fixes: pd.DataFrame, tables: Tables) -> np.ndarray:
    by_trace, xy = tables["raw_traces"].groupby("trace")[["x", "y"]], fixes[["x", "y"]].to_numpy(float)
    ends = (end.reindex(fixes["trace"]).to_numpy() for end in (by_trace.first(), by_trace.last()))
    return np.minimum(*(np.hypot(*(xy - end).T) for end in ends)) < TRIP_END_M
