"""Traces resampled every metre, so that a queue weighs no more than free flow and headings hold at rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.geometry.angles import direction_of, heading_of, turn_deg
from roadmap_pipeline.geometry.grid import COLUMN, Grid, cell_keys, grid_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.traces.splitting import thinned

SAMPLE_M = 1.0
"""The distance between samples: about a third of a lane, and ten times a drone's noise."""
CHORD_SAMPLES = 3
"""Heading and speed are taken between the samples this far before and after."""
MAX_STEP_M = 45.0
"""A lane change fits between fixes further apart than this."""
PARKED_M = 8.0
"""A piece of trace shorter than this shows no direction of travel."""
SWERVE_M = 12.0
"""Headings are smoothed at the scale of a lane change, over which a road's curvature is nearly constant."""
STEADY_SWERVE_DEG, TURN_SWERVE_DEG = 4.5, 9.0
"""Vehicles on a bend or a roundabout swerve less than the first; at a corner, more than the second."""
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
    fitted: np.ndarray
    """Whether reference lines and lanes are fitted to the sample: its vehicle moves, and keeps to lanes."""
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
    def swerve_deg(self) -> np.ndarray:
        """The mean deviation of the heading from its smoothed value: 0 on a straight or a steady curve."""
        turns_deg = turn_deg(np.roll(self.heading_deg, 1), self.heading_deg) * ~starts_run(self.piece)
        heading_deg, scale = np.cumsum(turns_deg, dtype=np.float64), SWERVE_M / SAMPLE_M
        deviation_deg = np.abs(heading_deg - gaussian_filter1d(heading_deg, scale, truncate=2.5))
        return uniform_filter1d(deviation_deg, round(2 * scale)).astype(np.float32)

    def around(self, xy: np.ndarray) -> np.ndarray:
        """The samples in the grid cells around the points, in order: all within `REACH_M`, and some more."""
        neighbours = (np.arange(-1, 2)[:, None] * COLUMN + np.arange(-1, 2)).ravel()
        cells = np.unique(np.unique(cell_keys(xy, REACH_M))[:, None] + neighbours)
        first, stop = (np.searchsorted(self._grid.keys, key) for key in (cells, cells + 1))
        cell, place = expand_runs(stop - first)
        return np.sort(self._grid.order[first[cell] + place])

    def direction(self, sample: np.ndarray) -> np.ndarray:
        return direction_of(self.heading_deg[sample])

    def sample_at(self, fix: np.ndarray) -> np.ndarray:
        """The sample nearest to each of these rows of `raw_traces`."""
        return (self.place[np.searchsorted(self.fix, fix).clip(0, len(self.fix) - 1)] + 0.5).astype(np.int64)

    def fix_at(self, place: np.ndarray) -> np.ndarray:
        """The first row of `raw_traces` at or past each fractional sample number."""
        return self.fix[np.minimum(np.searchsorted(self.place, place), len(self.fix) - 1)]


def sample_traces(raw: pd.DataFrame, fix: np.ndarray, fitted_trace: np.ndarray) -> TraceSamples:
    """Resample the rows `fix` of `raw_traces`; `fitted_trace` has a flag for each trace."""
    xy = np.column_stack([raw["x"].to_numpy()[fix], raw["y"].to_numpy()[fix]])
    trace = raw["trace"].to_numpy()[fix]
    starts = starts_run(trace)
    starts[1:] |= np.hypot(*np.diff(xy, axis=0).T) > MAX_STEP_M
    ends = np.flatnonzero(np.roll(starts, -1))
    knot = np.sort(np.append(np.flatnonzero(thinned(xy, starts, np.ones(len(xy), bool), SAMPLE_M)), ends))
    knots = Polylines(xy[knot], run_bounds(np.searchsorted(ends, knot)))
    lines = knots.resampled(SAMPLE_M)

    steps = np.diff(lines.bounds) - 1
    share = knots.along_m / np.maximum(knots.length_m, 1e-9)[knots.line]
    knot_place = lines.bounds[knots.line] + np.minimum(share, 1) * steps[knots.line]
    knot_place[knots.bounds[1:] - 1] = lines.bounds[1:] - 1
    sample = np.arange(len(lines.xy))
    time_s = np.interp(sample, knot_place, raw["time_s"].to_numpy()[fix[knot]])
    before = np.maximum(sample - CHORD_SAMPLES, lines.bounds[lines.line])
    after = np.minimum(sample + CHORD_SAMPLES, lines.bounds[lines.line + 1] - 1)
    chord = lines.xy[after] - lines.xy[before]
    speed_mps = np.hypot(*chord.T) / np.maximum(time_s[after] - time_s[before], 1e-3)
    parked = (lines.length_m < PARKED_M)[lines.line]
    sample_trace = trace[ends][lines.line]
    return TraceSamples(
        xy=lines.xy,
        time_s=time_s,
        heading_deg=heading_of(*chord.T).astype(np.float32),
        speed_mps=speed_mps.astype(np.float32),
        trace=sample_trace,
        piece=lines.line.astype(np.int32),
        parked=parked,
        fitted=fitted_trace[sample_trace] & ~parked,
        fix=fix,
        place=_places(xy, knot, knot_place),
    )


def _places(xy: np.ndarray, knot: np.ndarray, knot_place: np.ndarray) -> np.ndarray:
    """Project each fix onto the thinned trace, whose vertices are the `knot` fixes."""
    chord = np.diff(xy[knot], axis=0)
    chord /= np.maximum((chord**2).sum(axis=1), 1e-9)[:, None]
    last = np.repeat(np.arange(len(chord)), np.diff(np.append(knot[:-1], len(xy))))
    share = sum((xy[:, axis] - xy[knot, axis][last]) * chord[last, axis] for axis in (0, 1))
    return np.maximum.accumulate(knot_place[last] + np.clip(share, 0, 1) * np.diff(knot_place)[last])
