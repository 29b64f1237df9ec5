"""Traces resampled every metre, so that a queue weighs no more than free flow and headings hold at rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial import KDTree

from roadmap_pipeline.compute.kernels import kernel
from roadmap_pipeline.compute.runs import expand_runs, run_bounds, run_ends, starts_run
from roadmap_pipeline.geometry.angles import direction_of, heading_of, norm, turn_deg
from roadmap_pipeline.geometry.grid import COLUMN, Grid, cell_keys, grid_of
from roadmap_pipeline.geometry.polylines import Polylines, thinned

SAMPLE_M = 1.0
"""The distance between samples: about a third of a lane, and ten times a drone's noise."""
AVERAGING_S, CRAWL_M = 0.25, 2.0
"""A fix is averaged with those this long before and after it, if they span less than this distance.
Jitter at rest would count as distance."""
CHORD_SAMPLES = 3
"""Heading and speed are taken between the samples this far before and after."""
MAX_STEP_M = 45.0
"""A lane change fits between fixes further apart than this."""
PARKED_M = 8.0
"""A piece of trace shorter than this shows no direction of travel."""
MAX_WAIT_S = 150.0
"""A vehicle that never moves is queueing if it is seen for less than a long signal cycle, and else parked."""
SWERVE_M = 12.0
"""Headings are smoothed at the scale of a lane change, over which a road's curvature is nearly constant."""
TURN_SWERVE_DEG = 9.0
"""Vehicles at a corner swerve more than this, and those on a bend or a roundabout half as much."""
REACH_M = 22.0
"""How far from a reference line its traffic is sought: six lanes, should the line run along the kerb."""


@dataclass(frozen=True)
class TraceSamples:
    """Points `SAMPLE_M` apart along unbroken pieces of traces, in travel order."""

    xy: np.ndarray
    time_s: np.ndarray
    heading_deg: np.ndarray
    speed_mps: np.ndarray
    trace: np.ndarray
    piece: np.ndarray
    parked: np.ndarray
    weight: np.ndarray
    """How much the sample says about where lanes lie: 0 for two-wheelers and parked vehicles.

    A vehicle that only stands in a queue counts as if it had driven `PARKED_M`.
    """
    fix: np.ndarray
    """The rows of `raw_traces` that were sampled."""
    place: np.ndarray
    """Where each of those fixes lies, as a fractional sample number that never decreases."""

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def _grid(self) -> Grid:
        return grid_of(self.xy, REACH_M)

    @cached_property
    def fitted(self) -> np.ndarray:
        """Whether lines are fitted to the sample: its vehicle moves, and is of a type that keeps to lanes."""
        return (self.weight > 0) & ~self.parked

    @cached_property
    def piece_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and the last sample of each sample's piece."""
        return run_ends(self.piece)

    @cached_property
    def sample_of_fix(self) -> np.ndarray:
        """The sample nearest to each of `fix`."""
        return (self.place + 0.5).astype(np.int64)

    @cached_property
    def _unwrapped_deg(self) -> np.ndarray:
        turns_deg = turn_deg(np.roll(self.heading_deg, 1), self.heading_deg) * ~starts_run(self.piece)
        return np.cumsum(turns_deg, dtype=np.float64)

    @cached_property
    def swerve_deg(self) -> np.ndarray:
        """The mean deviation of the heading from its smoothed value: 0 on a straight or a steady curve."""
        heading_deg, scale = self._unwrapped_deg, SWERVE_M / SAMPLE_M
        deviation_deg = np.abs(heading_deg - gaussian_filter1d(heading_deg, scale, truncate=2.5))
        return uniform_filter1d(deviation_deg, round(2 * scale)).astype(np.float32)

    def turned_deg(self, sample: np.ndarray, from_m: float, to_m: float) -> np.ndarray:
        """The change of heading, positive to the right, between two distances ahead of each sample."""
        first, last = (end[sample] for end in self.piece_ends)
        start, stop = (np.clip(sample + round(m / SAMPLE_M), first, last) for m in (from_m, to_m))
        return self._unwrapped_deg[stop] - self._unwrapped_deg[start]

    def xy_at(self, place: np.ndarray) -> np.ndarray:
        """The positions at fractional sample numbers."""
        before, after = self.xy[np.floor(place).astype(np.int64)], self.xy[np.ceil(place).astype(np.int64)]
        return before + (place % 1)[..., None] * (after - before)

    def around(self, xy: np.ndarray) -> np.ndarray:
        """The samples in the grid cells around the points, in order: all within `REACH_M`, and some more."""
        neighbours = (np.arange(-1, 2)[:, None] * COLUMN + np.arange(-1, 2)).ravel()
        cells = np.unique(np.unique(cell_keys(xy, REACH_M))[:, None] + neighbours)
        first, stop = (np.searchsorted(self._grid.keys, key) for key in (cells, cells + 1))
        cell, place = expand_runs(stop - first)
        return np.sort(self._grid.order[first[cell] + place], kind="stable")  # merges the cells' sorted runs

    def direction(self, sample: np.ndarray) -> np.ndarray:
        return direction_of(self.heading_deg[sample])

    def sample_at(self, fix: np.ndarray) -> np.ndarray:
        """The sample nearest to each of these rows of `raw_traces`."""
        return self.sample_of_fix[np.searchsorted(self.fix, fix).clip(0, len(self.fix) - 1)]

    def fix_at(self, place: np.ndarray) -> np.ndarray:
        """The first row of `raw_traces` at or past each fractional sample number."""
        return self.fix[np.minimum(np.searchsorted(self.place, place), len(self.fix) - 1)]


def sample_traces(raw: pd.DataFrame, fix: np.ndarray, fitted_trace: np.ndarray) -> TraceSamples:
    """Resample the rows `fix` of `raw_traces`; `fitted_trace` has a flag for each trace."""
    rows = slice(None) if len(fix) == len(raw) else fix
    xy = np.column_stack([raw["x"].to_numpy()[rows], raw["y"].to_numpy()[rows]])
    trace = raw["trace"].to_numpy()[rows]
    starts = starts_run(trace)
    starts[1:] |= norm(np.diff(xy, axis=0)) > MAX_STEP_M
    ends, fix_s = np.flatnonzero(np.roll(starts, -1)), raw["time_s"].to_numpy()[rows]
    xy = _averaged(xy, fix_s, ends)
    moves = starts | ~_in_long_stop(raw["stopped"].to_numpy()[rows], trace, fix_s)
    knot = np.sort(np.append(np.flatnonzero(thinned(xy, starts, moves, SAMPLE_M)), ends))
    knots = Polylines(xy[knot], run_bounds(np.searchsorted(ends, knot)))
    lines = knots.resampled(SAMPLE_M)

    steps = np.diff(lines.bounds) - 1
    share = knots.along_m / np.maximum(knots.length_m, 1e-9)[knots.line]
    knot_place = lines.bounds[knots.line] + np.minimum(share, 1) * steps[knots.line]
    knot_place[knots.bounds[1:] - 1] = lines.bounds[1:] - 1
    sample = np.arange(len(lines.xy))
    time_s = np.interp(sample, knot_place, fix_s[knot])
    before = np.maximum(sample - CHORD_SAMPLES, lines.bounds[lines.line])
    after = np.minimum(sample + CHORD_SAMPLES, lines.bounds[lines.line + 1] - 1)
    chord = lines.xy[after] - lines.xy[before]
    speed_mps = norm(chord) / np.maximum(time_s[after] - time_s[before], 1e-3)
    parked = (lines.length_m < PARKED_M)[lines.line]
    sample_trace = trace[ends][lines.line]
    heading_deg = heading_of(*chord.T).astype(np.float32)
    if parked.any() and not parked.all():  # a standing vehicle faces the way of the nearest traffic
        moving = np.flatnonzero(~parked)[::CHORD_SAMPLES]
        nearest = KDTree(lines.xy[moving], balanced_tree=False).query(lines.xy[parked])[1]
        heading_deg[parked] = heading_deg[moving[nearest]]
    queues = time_s[lines.bounds[1:] - 1] - time_s[lines.bounds[:-1]] < MAX_WAIT_S
    weight = np.where(parked, (queues * PARKED_M / SAMPLE_M / (steps + 1))[lines.line], 1)
    return TraceSamples(
        xy=lines.xy,
        time_s=time_s,
        heading_deg=heading_deg,
        speed_mps=speed_mps.astype(np.float32),
        trace=sample_trace,
        piece=lines.line.astype(np.int32),
        parked=parked,
        weight=(weight * fitted_trace[sample_trace]).astype(np.float32),
        fix=fix,
        place=_places(xy, knot, knot_place),
    )


def _in_long_stop(stopped: np.ndarray, trace: np.ndarray, time_s: np.ndarray) -> np.ndarray:
    """The fixes of stops over `MAX_WAIT_S`. A parked receiver's jitter would add up to kilometres."""
    bounds = run_bounds(trace, stopped)
    long = stopped[bounds[:-1]] & (time_s[bounds[1:] - 1] - time_s[bounds[:-1]] > MAX_WAIT_S)
    return np.repeat(long, np.diff(bounds))


@kernel
def _averaged(xy: np.ndarray, time_s: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A centred moving average of the slow fixes within each piece, which ends at one of `ends`."""
    averaged, first = xy.copy(), 0
    for last in ends:
        for fix in range(first, last + 1):
            x, y, reach = xy[fix, 0], xy[fix, 1], 1
            while (
                first <= fix - reach
                and fix + reach <= last
                and time_s[fix + reach] - time_s[fix - reach] <= 2 * AVERAGING_S
            ):
                x, y = (
                    x + xy[fix - reach, 0] + xy[fix + reach, 0],
                    y + xy[fix - reach, 1] + xy[fix + reach, 1],
                )
                reach += 1
            before, after = fix - reach + 1, fix + reach - 1
            if (xy[after, 0] - xy[before, 0]) ** 2 + (xy[after, 1] - xy[before, 1]) ** 2 < CRAWL_M**2:
                averaged[fix, 0], averaged[fix, 1] = x / (2 * reach - 1), y / (2 * reach - 1)
        first = last + 1
    return averaged


@kernel
def _places(xy: np.ndarray, knot: np.ndarray, knot_place: np.ndarray) -> np.ndarray:
    """Project each fix onto the thinned trace, whose vertices are the `knot` fixes."""
    places, place = np.full(len(xy), knot_place[-1]), 0.0
    for step in range(len(knot) - 1):
        first, last = knot[step], knot[step + 1]
        dx, dy = xy[last, 0] - xy[first, 0], xy[last, 1] - xy[first, 1]
        for fix in range(first, last):
            share = ((xy[fix, 0] - xy[first, 0]) * dx + (xy[fix, 1] - xy[first, 1]) * dy) / max(
                dx**2 + dy**2, 1e-9
            )
            place = max(
                place, knot_place[step] + min(max(share, 0), 1) * (knot_place[step + 1] - knot_place[step])
            )
            places[fix] = place
    return places
