"""The stage `travel_times`, and how its three tables give each road's speed in any hour."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import rows_of, sample_rows
from roadmap_pipeline.settings import Settings, Tables, mode_of
from roadmap_pipeline.travel_times.model import PACE, SPEED_CLASSES, Paces, fit_paces
from roadmap_pipeline.travel_times.passes import timed_passes
from roadmap_pipeline.travel_times.periods import DAYS, HOURS, PERIODS, UNDATED, Days

ARC = ["edge_id", "forward"]


def estimate_travel_times(tables: Tables, _settings: Settings) -> dict[str, pd.DataFrame]:
    """The tables are empty if the traces have no times. Both hourly ones are if they have no dates."""
    edges, sample = tables["inferred_map"], sample_of_passes(tables)
    if sample.empty:
        cells = pd.DataFrame({"passes": [], "vehicles": [], "factor": []}, np.empty(0, int))
        return _tables(
            edges[:0], Paces(np.empty(0), np.empty(0, int), np.ones((SPEED_CLASSES, PERIODS)), cells)
        )
    is_whole = len(tables["passes"]) <= batches.BATCH_ROWS
    return _tables(edges, fit_to(tables, sample, None if is_whole else timed_passes(tables)))


def sample_of_passes(tables: Tables) -> pd.DataFrame:
    """The timed passes, or as many of them as make one batch."""
    passes = tables["passes"]
    nothing = pd.DataFrame(columns=["trace"], dtype=int)
    return next(
        timed_passes(tables, rows_of(passes, sample_rows(len(passes))[: batches.BATCH_ROWS])), nothing
    )


def fit_to(tables: Tables, sample: pd.DataFrame, passes: Iterable[pd.DataFrame] | None = None) -> Paces:
    """`fit_paces` for the map of `tables`. A trace with no vehicle id counts as a vehicle."""
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
    vehicle = np.where(vehicle < 0, np.arange(len(vehicle)), vehicle)
    return fit_paces(tables["inferred_map"], mode_of(tables), vehicle, sample, passes)


def _tables(edges: pd.DataFrame, paces: Paces) -> dict[str, pd.DataFrame]:
    edge_id, length_m = edges["edge_id"].to_numpy(), edges["length_m"].to_numpy()

    def arc_table(arc: np.ndarray, pace_s_per_m: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        times = {"speed_mps": 1 / pace_s_per_m, "travel_time_s": length_m[arc >> 1] * pace_s_per_m}
        return pd.DataFrame({"edge_id": edge_id[arc >> 1], "forward": arc & 1 == 0} | columns | times).round(
            2
        )

    cells, arcs = paces.cells.sort_index(), np.arange(2 * len(edges))
    (arc, period), passes = np.divmod(cells.index.to_numpy(), PERIODS), cells["passes"].to_numpy(np.int64)
    arc_passes = np.bincount(arc, passes, len(arcs)).astype(np.int64)
    pace = paces.pace_s_per_m[arc] * paces.factor[paces.speed_class[arc], period] * cells["factor"].to_numpy()
    vehicles = cells["vehicles"].to_numpy(np.int64)
    is_shown = (vehicles >= PACE.min_vehicles) & (period != UNDATED)
    hourly = arc_table(arc, pace, **_days_and_hour(period), passes=passes, vehicles=vehicles)[is_shown]

    speed_class, slot_period = np.divmod(np.arange(SPEED_CLASSES * UNDATED), UNDATED)
    factors = pd.DataFrame({"speed_class": speed_class, **_days_and_hour(slot_period)})
    factors["factor"] = paces.factor[speed_class, slot_period].round(3)
    return {
        "travel_times": arc_table(arcs, paces.pace_s_per_m, passes=arc_passes, speed_class=paces.speed_class),
        "hourly_travel_times": hourly.reset_index(drop=True),
        "hourly_factors": factors if (period != UNDATED).any() else factors[:0],
    }


def _days_and_hour(period: np.ndarray) -> dict[str, np.ndarray]:
    return {"days": np.where(period < HOURS, *DAYS), "hour": period % HOURS}


def measured_periods(tables: Tables) -> list[tuple[Days, int]]:
    """The hours in which some road has a speed of its own. An archived version has kept none."""
    if "hourly_travel_times" not in tables:
        return []
    hourly = tables["hourly_travel_times"][["days", "hour"]].drop_duplicates()
    return sorted(hourly.itertuples(index=False, name=None))


def speeds_mps(tables: Tables, period: tuple[Days, int] | None = None) -> pd.Series:
    """By `edge_id` and `forward`: over the whole day, or in one hour of weekdays or of the weekend."""
    arcs = tables["travel_times"].set_index(ARC)
    if period is None or tables["hourly_factors"].empty:
        return arcs["speed_mps"]
    factors, own = (
        table[(table["days"] == period[0]) & (table["hour"] == period[1])]
        for table in (tables["hourly_factors"], tables["hourly_travel_times"])
    )
    usual = arcs["speed_mps"] / arcs["speed_class"].map(factors.set_index("speed_class")["factor"])
    return own.set_index(ARC)["speed_mps"].reindex(arcs.index).fillna(usual)
