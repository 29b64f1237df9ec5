"""A drone's view of a two-way arterial with a bend, a turn pocket and a signalled junction, with labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.geometry.angles import direction_of, norm
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import WGS84, transform

CRS, ORIGIN_XY = "EPSG:32634", (739_000.0, 4_207_000.0)
LENGTH_M, BEND_FROM_M, BEND_M, BEND_DEG = 520, 120, 140, 80
LANE_M, MEDIAN_M = 3.3, 2.0
OPENS_M, JUNCTION_M, SIDE_ROAD_M = 280, 445, 80
"""Outbound, a pocket opens for the right turn into a side road, which is in view for the last distance."""
STOP_M, SIDE_STOP_M = 15, 22
"""From the middle of the junction to the stop lines, along the arterial and along the side road."""
CYCLE_S, RED_S, ALL_RED_S = 60.0, 22.0, 4.0
"""The side road has green while the arterial has red, but for a moment at each change."""
ORIGINS = ("outbound", "inbound", "outbound", "side", "outbound", "inbound", "outbound", "inbound")
HEADWAY_S, SPACING_M = 1.2, 7.0
CHANGE_M = (35.0, 70.0)
TYPES = {"Car": 0.66, "Taxi": 0.14, "Bus": 0.05, "Motorcycle": 0.15}
CELL_M = 25.0
NOISE_M = 0.04


class Flight(NamedTuple):
    fixes: pd.DataFrame
    """trace_id, vehicle_type, time_s, x, y, speed_mps, and the true cell and lane (0 is innermost)."""
    changes: pd.DataFrame
    """trace_id, time_s, side."""


class _Route(NamedTuple):
    """A vehicle's position and true labels at each metre that it drives. A junction's cells are NaN."""

    xy: np.ndarray
    cell: np.ndarray
    lane: np.ndarray


def road_xy(along_m: np.ndarray, offset_m: np.ndarray | float) -> np.ndarray:
    """Places along the middle of the road, and to the right of it as seen outbound."""
    metres = np.arange(LENGTH_M + 1)
    heading_deg = 70 - BEND_DEG * np.clip((metres - BEND_FROM_M) / BEND_M, 0, 1)
    middle = ORIGIN_XY + np.cumsum(direction_of(heading_deg), axis=0)
    right = direction_of(np.interp(along_m, metres, heading_deg) + 90)
    xy = np.column_stack([np.interp(along_m, metres, axis) for axis in middle.T])
    return xy + right * np.reshape(offset_m, (-1, 1))


def fly(seed: int = 0, vehicles: int = 140, rate_hz: float = 25.0) -> Flight:
    """Record the traffic. Vehicles wander in their lanes, queue and turn; motorcycles ride the marking."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(0, 2.0 * vehicles + 4 * CYCLE_S, 1 / rate_hz)
    leaders: dict[tuple[str, int], np.ndarray] = {}
    parts = []
    for number in range(vehicles):
        origin, kind = ORIGINS[number % len(ORIGINS)], rng.choice(list(TYPES), p=list(TYPES.values()))
        route = _route(rng, origin, kind == "Motorcycle")
        metres, stop_m = np.arange(len(route.xy)), np.isnan(route.cell).argmax() - 1
        queue = (origin, route.lane[stop_m] if kind != "Motorcycle" else -1)
        free_m = rng.uniform(10, 14) * (time_s - 1.6 * number - rng.uniform(0, 1))
        driven_m = leaders[queue] = _drive(time_s, free_m, leaders.get(queue), stop_m, origin == "side")
        seen = (driven_m >= 0) & (driven_m <= metres[-1])
        speed_mps, driven_m = np.gradient(driven_m, time_s)[seen], driven_m[seen]
        x, y = (np.interp(driven_m, metres, axis) + rng.normal(0, NOISE_M, seen.sum()) for axis in route.xy.T)
        at = np.rint(driven_m).astype(int)
        speed_mps *= norm(np.gradient(route.xy, axis=0))[at]  # the outside of the bend is longer
        fixes = {
            "trace_id": str(number + 1),
            "vehicle_type": kind,
            "time_s": time_s[seen].round(3),
            "x": x,
            "y": y,
        }
        parts.append(
            pd.DataFrame(fixes).assign(speed_mps=speed_mps, cell=route.cell[at], lane=route.lane[at])
        )
    recorded = pd.concat(parts, ignore_index=True)
    labelled = recorded[recorded["vehicle_type"] != "Motorcycle"]
    step = labelled["lane"].where(labelled["cell"].notna()).groupby(labelled["trace_id"]).diff()
    step = step[step.abs() > 0]
    changes = recorded.loc[step.index, ["trace_id", "time_s"]].assign(
        side=np.where(step > 0, "right", "left")
    )
    return Flight(recorded, changes.reset_index(drop=True))


def _route(rng: np.random.Generator, origin: str, rides_marking: bool) -> _Route:
    """Vehicles in the pocket turn into the side road, and those from the side road turn either way."""
    outbound = origin == "outbound" or (origin == "side" and rng.random() < 0.5)
    metres, junction_m = np.arange(LENGTH_M + 1), JUNCTION_M if outbound else LENGTH_M - JUNCTION_M
    lanes_out = _lane_path(rng, outbound) if origin != "side" else np.full(len(metres), float(outbound))
    lanes_out = np.where(rides_marking, 0.5, lanes_out) + _wander(rng, len(metres))
    offset_m = (MEDIAN_M + LANE_M) / 2 + LANE_M * lanes_out
    xy = road_xy(metres, offset_m) if outbound else road_xy(LENGTH_M - metres, -offset_m)
    road = _Route(xy, metres // CELL_M + 100 * outbound, np.rint(lanes_out).astype(int))
    before = _Route(*(column[: junction_m - STOP_M] for column in road))
    after = _Route(*(column[junction_m + STOP_M :] for column in road))
    if origin == "side":
        before = _side_road(rng, -1)
    elif before.lane[-1] == 2:
        after = _side_road(rng, 1)
    return _through_junction(before, after)


def _side_road(rng: np.random.Generator, way: int) -> _Route:
    """Its lane away from the arterial (`way` 1) or toward it (-1)."""
    out_m = np.arange(SIDE_STOP_M, SIDE_STOP_M + SIDE_ROAD_M)[::way]
    xy = road_xy(JUNCTION_M - way * LANE_M * (0.5 + _wander(rng, len(out_m))), out_m)
    return _Route(xy, out_m // CELL_M + 250 + 50 * way, np.zeros(len(xy), int))


def _through_junction(before: _Route, after: _Route) -> _Route:
    """Join two routes by a spline that is tangent to both."""
    ends = np.array([before.xy[-1], after.xy[0]])
    tangents = np.array([before.xy[-1] - before.xy[-2], after.xy[1] - after.xy[0]])
    spline = CubicHermiteSpline([0, 1.15 * np.hypot(*(ends[1] - ends[0]))], ends, tangents)
    xy = Polylines.from_arrays([spline(np.linspace(*spline.x))]).resampled(1.0).xy[1:-1]
    inside = _Route(xy, np.full(len(xy), np.nan), np.full(len(xy), before.lane[-1]))
    return _Route(*map(np.concatenate, zip(before, inside, after, strict=True)))


def _wander(rng: np.random.Generator, metres: int) -> np.ndarray:
    """A driver's slow drift about the lane's centre, in lanes."""
    return gaussian_filter1d(rng.normal(0, 0.6, metres), 20, mode="wrap")


def _lane_path(rng: np.random.Generator, outbound: bool) -> np.ndarray:
    """A vehicle's place at each metre of the arterial, in lanes from the median."""
    metres, lane = np.arange(LENGTH_M + 1), int(rng.integers(2))
    across = np.full(len(metres), float(lane))
    at_m = (20 if outbound else LENGTH_M - JUNCTION_M + 2 * STOP_M) + rng.exponential(250)
    while at_m + CHANGE_M[1] < (JUNCTION_M - STOP_M if outbound else LENGTH_M):
        pocket_is_open = outbound and at_m > OPENS_M
        step = 1 if lane == 0 or (lane == 1 and pocket_is_open) else -1
        length_m = rng.uniform(*CHANGE_M)
        across += step * (1 - np.cos(np.pi * np.clip((metres - at_m) / length_m, 0, 1))) / 2
        lane, at_m = lane + step, at_m + length_m + rng.exponential(150)
    return across


def _drive(
    time_s: np.ndarray, free_m: np.ndarray, leader_m: np.ndarray | None, stop_m: float, from_side: bool
) -> np.ndarray:
    """Distance driven at each time: as fast as the leader and the signal allow (Newell's model)."""
    limit_m = free_m
    if leader_m is not None:
        limit_m = np.minimum(free_m, np.interp(time_s - HEADWAY_S, time_s, leader_m) - SPACING_M)

    def within(limit_m: np.ndarray) -> np.ndarray:
        return free_m + np.minimum.accumulate(limit_m - free_m)

    phase_s = time_s % CYCLE_S
    green = (phase_s > ALL_RED_S) & (phase_s < RED_S - ALL_RED_S) if from_side else phase_s >= RED_S
    waits = np.cumsum(green & (within(limit_m) > stop_m)) == 0
    limit_m = np.where(waits, np.minimum(limit_m, stop_m), limit_m)
    return gaussian_filter1d(within(limit_m), 1 / time_s[1], mode="nearest")


def write_pneuma(fixes: pd.DataFrame, path: Path, crs: str = CRS) -> None:
    """Write fixes as pNEUMA does: a vehicle a row, degrees to six places, km/h."""
    lon, lat = transform(fixes["x"].to_numpy(), fixes["y"].to_numpy(), crs, WGS84)
    values = np.column_stack([lat, lon, fixes["speed_mps"] * 3.6, fixes["time_s"]])
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("track_id; type; traveled_d; avg_speed; lat; lon; speed; lon_acc; lat_acc; time\n")
        for (trace_id, kind), rows in fixes.groupby(["trace_id", "vehicle_type"], sort=False).indices.items():
            own = values[rows]
            driven_m = np.trapezoid(own[:, 2] / 3.6, own[:, 3])
            file.write(f"{trace_id}; {kind}; {driven_m:.2f}; {own[:, 2].mean():.6f}; ")
            file.write(("%.6f; %.6f; %.1f; 0.0; 0.0; %.6f; " * len(own)) % tuple(own.ravel().tolist()) + "\n")


def write_labels(flight: Flight, folder: Path) -> None:
    """Write the truth as `--labels` reads it. Motorcycles have none."""
    folder.mkdir(parents=True, exist_ok=True)
    labelled = flight.fixes[(flight.fixes["vehicle_type"] != "Motorcycle") & flight.fixes["cell"].notna()]
    labelled[["trace_id", "time_s", "cell", "lane"]].to_parquet(folder / "labels.parquet", index=False)
    flight.changes.to_csv(folder / "changes.csv", index=False)


def write_drone_sample(folder: Path, seed: int = 0) -> Path:
    """Write a flight's traces, whose path is returned, and its labels in the subfolder `labels`."""
    flight = fly(seed)
    write_labels(flight, folder / "labels")
    write_pneuma(flight.fixes, folder / "traces.csv")
    return folder / "traces.csv"
