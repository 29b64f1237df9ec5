"""A drone's view of a two-way arterial with a bend, a signal and a lane that opens, with exact labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.projection import WGS84, transform

CRS, ORIGIN_XY = "EPSG:32634", (739_000.0, 4_207_000.0)
LENGTH_M, BEND_FROM_M, BEND_M, BEND_DEG = 480, 120, 140, 80
LANE_M, MEDIAN_M = 3.3, 2.0
OPENS_M, STOP_LINE_M = 280.0, 430.0
"""Outbound, two lanes become three, and then meet a signal."""
CYCLE_S, RED_S = 60.0, 22.0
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


def road_xy(along_m: np.ndarray, offset_m: np.ndarray | float) -> np.ndarray:
    """Places along the middle of the road, and to the right of it as seen outbound."""
    metres = np.arange(LENGTH_M + 1)
    heading_deg = 70 - BEND_DEG * np.clip((metres - BEND_FROM_M) / BEND_M, 0, 1)
    middle = ORIGIN_XY + np.cumsum(direction_of(heading_deg), axis=0)
    right = direction_of(np.interp(along_m, metres, heading_deg) + 90)
    xy = np.column_stack([np.interp(along_m, metres, axis) for axis in middle.T])
    return xy + right * np.reshape(offset_m, (-1, 1))


def fly(seed: int = 0, vehicles: int = 140, rate_hz: float = 25.0) -> Flight:
    """Record the traffic. Vehicles wander in their lanes and queue; motorcycles ride the marking."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(0, 2.0 * vehicles + 4 * CYCLE_S, 1 / rate_hz)
    leaders: dict[tuple[bool, int], np.ndarray] = {}
    parts = []
    for number in range(vehicles):
        outbound, kind = number % 5 < 3, rng.choice(list(TYPES), p=list(TYPES.values()))
        across = _lane_path(rng, outbound) if kind != "Motorcycle" else np.full(LENGTH_M + 1, 0.5)
        queue = (outbound, round(across[-1]) if kind != "Motorcycle" else -1)
        start_s = 1.6 * number + rng.uniform(0, 1)
        driven_m = leaders[queue] = _drive(time_s, start_s, rng.uniform(10, 14), leaders.get(queue), outbound)
        seen = (driven_m >= 0) & (driven_m <= LENGTH_M)
        speed_mps, driven_m = np.gradient(driven_m, time_s)[seen], driven_m[seen]
        wander = gaussian_filter1d(rng.normal(0, 0.6, LENGTH_M + 1), 20, mode="wrap")
        lanes_out = np.interp(driven_m, np.arange(LENGTH_M + 1), across + wander)
        offset_m = (MEDIAN_M + LANE_M) / 2 + LANE_M * lanes_out
        xy = road_xy(driven_m, offset_m) if outbound else road_xy(LENGTH_M - driven_m, -offset_m)
        x, y = (xy + rng.normal(0, NOISE_M, xy.shape)).T
        fixes = {
            "trace_id": str(number + 1),
            "vehicle_type": kind,
            "time_s": time_s[seen].round(3),
            "x": x,
            "y": y,
        }
        truth = {
            "cell": (driven_m // CELL_M).astype(int) + 100 * outbound,
            "lane": np.rint(lanes_out).astype(int),
        }
        parts.append(pd.DataFrame(fixes | {"speed_mps": speed_mps} | truth))
    recorded = pd.concat(parts, ignore_index=True)
    step = (
        recorded[recorded["vehicle_type"] != "Motorcycle"]
        .groupby("trace_id")["lane"]
        .diff()
        .loc[lambda s: s.abs() > 0]
    )
    changes = recorded.loc[step.index, ["trace_id", "time_s"]].assign(
        side=np.where(step > 0, "right", "left")
    )
    return Flight(recorded, changes.reset_index(drop=True))


def _lane_path(rng: np.random.Generator, outbound: bool) -> np.ndarray:
    """A vehicle's place at each metre of the road, in lanes from the median."""
    metres, lane = np.arange(LENGTH_M + 1), int(rng.integers(2))
    across = np.full(len(metres), float(lane))
    at_m = 20 + rng.exponential(250)
    while at_m + CHANGE_M[1] < STOP_LINE_M:
        third_is_open = outbound and at_m > OPENS_M
        step = 1 if lane == 0 or (lane == 1 and third_is_open) else -1
        length_m = rng.uniform(*CHANGE_M)
        across += step * (1 - np.cos(np.pi * np.clip((metres - at_m) / length_m, 0, 1))) / 2
        lane, at_m = lane + step, at_m + length_m + rng.exponential(150)
    return across


def _drive(
    time_s: np.ndarray, start_s: float, speed_mps: float, leader_m: np.ndarray | None, signal: bool
) -> np.ndarray:
    """Distance driven at each time: as fast as the leader and the signal allow (Newell's model)."""
    free_m = speed_mps * (time_s - start_s)
    limit_m = (
        free_m
        if leader_m is None
        else np.minimum(free_m, np.interp(time_s - HEADWAY_S, time_s, leader_m) - SPACING_M)
    )

    def within(limit_m: np.ndarray) -> np.ndarray:
        return free_m + np.minimum.accumulate(limit_m - free_m)

    arrives_s = time_s[np.argmax(within(limit_m) > STOP_LINE_M)]
    if signal and arrives_s % CYCLE_S < RED_S:
        green_s = arrives_s - arrives_s % CYCLE_S + RED_S
        limit_m = np.where(time_s < green_s, np.minimum(limit_m, STOP_LINE_M), limit_m)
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
