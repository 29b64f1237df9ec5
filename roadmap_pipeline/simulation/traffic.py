"""What the GPS loggers of a simulated fleet record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.signal import lfilter

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline.simulation.motion import Motion, move
from roadmap_pipeline.simulation.roads import Town
from roadmap_pipeline.simulation.routes import Router

MAX_ROUTES, ROUTES_PER_BATCH = 20_000, 500
"""Further trips repeat a route with new timing and noise, so that the cost follows the fixes."""
DRIFT_S, WHITE_SHARE = 30.0, 0.3
"""GPS error drifts with this correlation time; this share of its deviation is new at each fix."""
JUMP_M = 80.0
REST_S = 1800.0
"""The least time between two trips of one vehicle."""


@dataclass(frozen=True)
class Fleet:
    trips: int = 300
    interval_s: float = 3.0
    noise_m: float = 3.0
    """The deviation of the error east, and north. Altitude has one and a half times as much."""
    vehicles: int = 25
    start: str = "2025-03-03"
    days: float = 14.0
    fragment_fixes: int | None = None
    """Cut each trip into traces of this many fixes, as providers do for privacy."""
    jump_share: float = 0.0
    """The share of fixes thrown far off, as by reflections."""
    parked_s: float = 300.0
    """How long a logger runs on after its vehicle has parked in the depot."""
    device: bool = False
    """Whether loggers record speed and heading."""
    between: Sequence[ArrayLike] | None = None
    """Pairs of (origin, goal) points that the trips take in turn, in place of random ones."""


class Simulation(NamedTuple):
    fixes: pd.DataFrame
    """trip_id, vehicle_id, time (UTC), x, y, altitude_m, and from devices speed_mps and heading_deg."""
    driven: gpd.GeoDataFrame
    """The edges driven, with the passes `forward` and `backward`."""


def drive(town: Town, *, seed: int = 0, **fleet: Any) -> pd.DataFrame:
    """The fixes of `simulate`. The keywords are the fields of `Fleet`."""
    return simulate(town, Fleet(**fleet), seed).fixes


def simulate(town: Town, fleet: Fleet, seed: int = 0) -> Simulation:
    """Drive a fleet through a town. Fixes come by trip and time."""
    rng, router = np.random.default_rng(seed), Router(town)
    route_count = min(fleet.trips, MAX_ROUTES)
    repeats = np.bincount(np.arange(fleet.trips) % route_count)
    passes, batches, trips_so_far = np.zeros(2 * len(town.edges)), [], 0
    for low in range(0, route_count, ROUTES_PER_BATCH):
        trips = repeats[low : low + ROUTES_PER_BATCH]
        if fleet.between is None:
            routes = router.random_routes(len(trips), rng)
        else:
            routes = router.routes_between(np.roll(np.array(fleet.between, float), -low, axis=0), len(trips))
        passes += np.bincount(routes.arc, trips[routes.route], len(passes))
        batch = _record(move(town, routes, fleet.parked_s, rng), trips, fleet, rng)
        batches.append(batch.assign(trip_id=batch["trip_id"] + trips_so_far))
        trips_so_far += trips.sum()

    forward, backward = passes.reshape(-1, 2).astype(int).T
    driven = town.edges.assign(forward=forward, backward=backward)[forward + backward > 0]
    return Simulation(_scheduled(pd.concat(batches, ignore_index=True), fleet, rng), driven)


def _record(motion: Motion, trips: np.ndarray, fleet: Fleet, rng: np.random.Generator) -> pd.DataFrame:
    """The fixes of `trips[i]` trips along each route `i`, timed in seconds from each trip's start."""
    route = np.repeat(np.arange(len(trips)), trips)
    start_s, end_s = motion.clock_s[motion.bounds[route]], motion.clock_s[motion.bounds[route + 1] - 1]
    start_s = start_s + rng.random(len(route)) * np.minimum(fleet.interval_s, end_s - start_s)
    trip, place = expand_runs(((end_s - start_s) // fleet.interval_s).astype(np.int64) + 1)
    clock_s = start_s[trip] + place * fleet.interval_s
    row = np.clip(np.searchsorted(motion.clock_s, clock_s), 1, len(motion.clock_s) - 1)
    velocity = (motion.xyz[row] - motion.xyz[row - 1]) / np.diff(motion.clock_s)[row - 1, None]
    xyz = motion.xyz[row] - velocity * (motion.clock_s[row] - clock_s)[:, None]
    x, y, altitude_m = (xyz + _gps_error_m(len(xyz), fleet, rng)).T
    fixes = pd.DataFrame(
        {"trip_id": trip, "time": place * fleet.interval_s, "x": x, "y": y, "altitude_m": altitude_m}
    )
    if fleet.device:
        east, north = (velocity[:, :2] + rng.normal(0, 0.2, (len(xyz), 2))).T
        return fixes.assign(speed_mps=np.hypot(east, north), heading_deg=heading_of(east, north))
    return fixes


def _gps_error_m(count: int, fleet: Fleet, rng: np.random.Generator) -> np.ndarray:
    kept = np.exp(-fleet.interval_s / DRIFT_S)
    shocks = rng.standard_normal((count, 3))
    shocks[1:] *= np.sqrt(1 - kept**2)
    drift = lfilter([1.0], [1.0, -kept], shocks, axis=0)
    error = np.sqrt(1 - WHITE_SHARE**2) * drift + WHITE_SHARE * rng.standard_normal((count, 3))
    error_m = error * fleet.noise_m * (1, 1, 1.5)
    jumps = rng.random(count) < fleet.jump_share
    error_m[jumps] += rng.normal(0, JUMP_M, (jumps.sum(), 3))
    return error_m


def _scheduled(fixes: pd.DataFrame, fleet: Fleet, rng: np.random.Generator) -> pd.DataFrame:
    """Give each trip a vehicle and a date. A busy fleet takes more than `fleet.days`."""
    trip, trip_s = fixes["trip_id"].to_numpy(), fixes["time"].to_numpy()
    slot, vehicle = np.divmod(rng.permutation(fleet.trips), fleet.vehicles)
    busy_s = trip_s.max() + REST_S
    slot_s = max(busy_s, fleet.days * 86_400 / (slot.max() + 1))
    start_s = np.floor(slot * slot_s + rng.random(fleet.trips) * (slot_s - busy_s))
    since_start = np.round((start_s[trip] + trip_s) * 1000).astype("timedelta64[ms]")
    fixes["time"] = pd.to_datetime(np.datetime64(fleet.start, "ms") + since_start, utc=True)
    fixes.insert(1, "vehicle_id", vehicle[trip])
    if fleet.fragment_fixes:
        fragment = expand_runs(np.diff(run_bounds(trip)))[1] // fleet.fragment_fixes
        fixes["trip_id"] = np.cumsum(starts_run(trip, fragment)) - 1
    return fixes
