"""How a vehicle moves along its route: in its lane, round the corners, slowing and waiting."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.ndimage import uniform_filter1d

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.geometry.angles import right_of, unit
from roadmap_pipeline.simulation.roads import Town
from roadmap_pipeline.simulation.routes import Routes

STEP_M = 4.0
LANE_WIDTH_M = 3.5
CORNER_STEPS = 3
"""Averaging over this many steps rounds a right angle to about a car's turning circle."""
ACCELERATION_MPS2, CORNERING_MPS2 = 1.5, 2.5
CRAWL_MPS, YARD_MPS = 1.5, 3.0
STOP_SHARE, WAIT_S = 0.15, (3.0, 30.0)
"""How often a vehicle stops at a junction at grade, and for how long."""
GROUND_M = 250.0


class Motion(NamedTuple):
    """Route `i` is rows `bounds[i]:bounds[i + 1]`. The clock runs on from one route to the next."""

    xyz: np.ndarray
    clock_s: np.ndarray
    bounds: np.ndarray


class _Path(NamedTuple):
    """Points about `STEP_M` apart along routes."""

    route: np.ndarray
    xy: np.ndarray
    rise_m: np.ndarray
    limit_mps: np.ndarray
    wait_s: np.ndarray


def move(town: Town, routes: Routes, parked_s: float, rng: np.random.Generator) -> Motion:
    """Where each route's vehicle is, and when."""
    path = _lane_path(town, routes, rng)
    if town.depot is not None:
        path = _with_bays(path, town.depot, parked_s, rng)
    bounds = run_bounds(path.route)
    xy = _rounded(path.xy, bounds)
    step = np.diff(xy, axis=0, prepend=xy[:1])
    step[bounds[:-1]] = 0
    step_m = np.hypot(*step.T)
    speed_mps = _speeds(step, step_m, path.limit_mps, bounds)

    # A wait is a second row at the same place.
    row, is_wait = expand_runs(1 + (path.wait_s > 0))
    step_s = np.where(is_wait, path.wait_s[row], np.maximum(step_m / speed_mps, 1e-3)[row])
    altitude_m = GROUND_M + (xy - town.edges.total_bounds[:2]) @ town.slope + path.rise_m
    return Motion(np.column_stack([xy, altitude_m])[row], np.cumsum(step_s), run_bounds(path.route[row]))


def _lane_path(town: Town, routes: Routes, rng: np.random.Generator) -> _Path:
    length_m = town.arc_lines.length_m[routes.arc]
    steps = np.maximum(2, np.round(length_m / STEP_M)).astype(np.int64)
    is_last = np.roll(starts_run(routes.route), -1)
    leg, place = expand_runs(steps + is_last)
    arc, route, share = routes.arc[leg], routes.route[leg], place / steps[leg]
    field = {name: town.by_arc(name) for name in ("lanes", "oneway", "speed_mps", "kind", "rise_m")}

    lanes = field["lanes"][arc]
    lane = np.floor(rng.random(route[-1] + 1)[route] * lanes) + 0.5
    right_m = LANE_WIDTH_M * (lane - field["oneway"][arc] * lanes / 2)
    right = right_of(town.arc_lines.direction_at(arc, share * length_m[leg]))
    xy = town.arc_lines.point_at(arc, share * length_m[leg]) + right * right_m[:, None]

    limit_mps = field["speed_mps"][arc] * rng.uniform(0.8, 1.1, route[-1] + 1)[route]
    wait_s = np.zeros(len(arc))
    free_flowing = np.isin(field["kind"], ("motorway", "roundabout"))
    merges = free_flowing[np.roll(routes.arc, -1)] & (field["kind"] == "ramp")[routes.arc]
    ends_at_junction = town.graph.degree[town.graph.start_node[routes.arc ^ 1]] > 2
    yields = ends_at_junction & ~free_flowing[routes.arc] & ~merges & ~is_last
    stop_line = np.flatnonzero(yields[leg] & (place == steps[leg] - 2))
    stops = rng.random(len(stop_line)) < STOP_SHARE
    limit_mps[stop_line] *= np.where(stops, 0.0, rng.uniform(0.4, 1.0, len(stops)))
    wait_s[stop_line[stops]] = rng.uniform(*WAIT_S, stops.sum())
    return _Path(route, xy, field["rise_m"][arc] * np.sin(np.pi * share) ** 2, limit_mps, wait_s)


def _with_bays(path: _Path, yard: shapely.Polygon, parked_s: float, rng: np.random.Generator) -> _Path:
    """Extend the routes that start or end in the yard to a random bay, where arrivals stay parked."""
    bounds = run_bounds(path.route)
    ends = np.concatenate([bounds[:-1], bounds[1:] - 1])
    arrives = np.arange(len(ends)) >= len(ends) // 2
    inside = shapely.contains_xy(yard, *path.xy[ends].T)
    ends, arrives = ends[inside], arrives[inside]
    bays = rng.uniform(yard.bounds[:2], yard.bounds[2:], (1000, 2))
    bays = rng.choice(bays[shapely.contains_xy(yard, *bays.T)], len(ends))

    steps = np.ceil(np.hypot(*(bays - path.xy[ends]).T) / STEP_M).astype(np.int64)
    end, place = expand_runs(steps)
    share = np.where(arrives[end], place + 1, steps[end] - place) / steps[end]
    gate = path.xy[ends[end]]
    extra = _Path(
        path.route[ends[end]],
        gate + share[:, None] * (bays[end] - gate),
        np.zeros(len(end)),
        np.full(len(end), YARD_MPS),
        parked_s * (arrives[end] & (share == 1)),
    )
    # Arrivals go in first: one route's last row is followed by the next one's first.
    order = np.argsort(~arrives[end], kind="stable")
    before = (ends + arrives)[end][order]
    return _Path(*(np.insert(old, before, new[order], axis=0) for old, new in zip(path, extra, strict=True)))


def _rounded(xy: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    smooth = uniform_filter1d(xy - xy[0], CORNER_STEPS, axis=0) + xy[0]
    ends = np.concatenate([bounds[:-1], bounds[1:] - 1])
    smooth[ends] = xy[ends]
    return smooth


def _speeds(step: np.ndarray, step_m: np.ndarray, limit_mps: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The highest speeds that respect the limits, the bends, and how hard a car brakes and accelerates."""
    direction = unit(step)
    bend = np.hypot(*np.diff(direction, axis=0, append=direction[-1:]).T)
    bend[bounds[:-1]] = bend[bounds[1:] - 1] = 0
    cap = np.minimum(limit_mps**2, CORNERING_MPS2 * STEP_M / np.maximum(bend, 1e-9))
    # Squared speed changes by at most 2 a s, so each limit also bounds its neighbours. A gap parts routes.
    gain = np.cumsum(2 * ACCELERATION_MPS2 * np.where(step_m > 0, step_m, 1000.0))
    accelerating = np.minimum.accumulate(cap - gain) + gain
    braking = np.minimum.accumulate((cap + gain)[::-1])[::-1] - gain
    return np.sqrt(np.maximum(np.minimum(accelerating, braking), CRAWL_MPS**2))
