"""The fixes that may be drawn by default: those that cannot be traced back to one vehicle or its door."""

import numpy as np
import pandas as pd

from roadmap_pipeline.settings import Tables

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
    trace, xy = fixes["trace"].to_numpy(), fixes[["x", "y"]].to_numpy(float)
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0][trace]
    column, row = np.floor(xy / CELL_M).T
    vehicles = (
        pd.Series(np.where(vehicle < 0, -1 - trace, vehicle)).groupby([column, row]).transform("nunique")
    )

    by_trace = tables["raw_traces"].groupby("trace")[["x", "y"]]
    to_ends_m = [
        np.hypot(*(xy - end.reindex(trace).to_numpy()).T) for end in (by_trace.first(), by_trace.last())
    ]
    needed = np.where(np.minimum(*to_ends_m) < TRIP_END_M, MIN_VEHICLES_AT_TRIP_END, MIN_VEHICLES)
    order = np.lexsort((xy[:, 0], row))
    shown = fixes.iloc[order[(vehicles.to_numpy() >= needed)[order]]]
    return shown.filter(["x", "y", "heading_deg", "stopped", "cluster"]).reset_index(drop=True)
