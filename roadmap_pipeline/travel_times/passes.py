"""Passes as observations of travel time: which arc, in which hour of the week, how far and how long."""

import re
from collections.abc import Iterator
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.batches import batches_of
from roadmap_pipeline.compute.runs import run_ends, starts_run
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.columns.dates import offset_s
from roadmap_pipeline.traces.settings import OFFSET
from roadmap_pipeline.travel_times.periods import HOURS, UNDATED

SATURDAY = 5
PARKED_S, CRAWL_MPS = 300.0, 0.5
"""A pass that lasts this much longer than crawling would was a halt between two trips, and no traffic."""
TRIP_RANGE_S = (120.0, 1800.0)
"""A trip is an unbroken match. Shorter ones are too noisy to judge by, and longer ones are cut up."""


def timed_passes(tables: Tables, passes: pd.DataFrame | None = None) -> Iterator[pd.DataFrame]:
    """Batches of those `passes`, by default all, that have a duration.

    The columns are `trace`, `trip`, `arc`, `period`, `driven_m` and `duration_s`. Edges are numbered by their
    row of `inferred_map`, and trips within their batch.
    """
    edge_ids, site = pd.Index(tables["inferred_map"]["edge_id"]), tables["site"].iloc[0]
    for batch in batches_of(tables["passes"] if passes is None else passes):
        time_s, run = batch["time_s"].to_numpy(), batch["run"].to_numpy()
        driven_m, duration_s = (batch["to_m"] - batch["from_m"]).abs(), batch["end_s"] - time_s
        is_parked = (duration_s > PARKED_S + driven_m / CRAWL_MPS).to_numpy()
        lap = np.nan_to_num((time_s - time_s[run_ends(run)[0]]) // TRIP_RANGE_S[1])
        columns = {
            "trace": batch["trace"],
            "trip": np.cumsum(starts_run(run, lap, is_parked)),
            "arc": 2 * edge_ids.get_indexer(batch["edge_id"]) + ~batch["forward"].to_numpy(),
            "period": period_of(time_s, site.get("time_zone") or "UTC") if site["dated"] else UNDATED,
            "driven_m": driven_m,
            "duration_s": duration_s,
        }
        yield pd.DataFrame(columns, copy=False)[(duration_s > 0) & (driven_m > 0) & ~is_parked]


def period_of(time_s: np.ndarray, zone: str) -> np.ndarray:
    """By the clock of a zone such as Europe/Berlin or +02:00."""
    minute, minutes = pd.factorize(time_s // 60)
    clock = timezone(timedelta(seconds=offset_s(zone) or 0)) if re.fullmatch(OFFSET, zone) else zone
    local = pd.to_datetime(minutes * 60, unit="s", utc=True).tz_convert(clock)
    return np.append(local.hour + HOURS * (local.day_of_week >= SATURDAY), UNDATED)[minute]


def trip_ratios(passes: pd.DataFrame, predicted_s: np.ndarray) -> np.ndarray:
    """Predicted over real duration, for each trip of a batch that is long enough."""
    real_s, total_s = (np.bincount(passes["trip"], each) for each in (passes["duration_s"], predicted_s))
    is_long = real_s >= TRIP_RANGE_S[0]
    return total_s[is_long] / real_s[is_long]
