"""Stretches that go on faster than any road vehicle, as when a tracker is carried on a flight.

The jump filter cannot find them: it allows each step some noise, and at one fix a second an airliner's step
is within that. So speed is measured here over steps of about `STEP_M`.
"""

import numpy as np

from roadmap_pipeline.compute.runs import run_bounds, run_ends, starts_run
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.traces.cleaning import stops
from roadmap_pipeline.traces.cleaning.fixes import Fixes
from roadmap_pipeline.traces.cleaning.timestamps import ticks_s
from roadmap_pipeline.traces.reasons import Reason

STEP_M = 500
"""Long enough that neither position noise nor whole-second times change a step's speed much."""

MIN_STEPS = 3
MAX_VELOCITY_CHANGE = 0.6
"""Speed is sustained over this many steps, if each one's velocity is within this share of the last one's."""

MAX_AIRLINER_MPS = 400.0
"""An airliner in a jet stream. Faster steps are jumps, or rows of different vehicles."""

FLIGHT_EVIDENCE = ((60.0, 20), (240.0, 5))
"""A flight lasts at least one of these pairs of seconds and fixes. Less can be a receiver converging on its
position: Cabspotting has hundreds of such stretches, and one takes over a minute."""

MAX_ACCELERATION_MPS2 = 6.0
"""Twice that of a take-off. A more abrupt change of velocity is not part of the same journey."""

MIN_TRANSFER_S = 300.0
"""Nobody changes between a road vehicle and an aircraft without standing still for this long."""


def drop_impossible_speeds(fixes: Fixes, max_speed_mps: float) -> None:
    """Drop stretches of sustained impossible speed. Drop a flight from gate to gate.

    Taxiing, take-off and approach are slow enough to pass for driving, so a flight is extended in both
    directions to the nearest long stop, long silence or abrupt change of velocity.
    """
    steps_m = fixes.steps_m()
    is_fast = steps_m > max_speed_mps * fixes.steps_s()
    if is_fast.sum() < MIN_STEPS:
        return
    vertex = _resample(fixes["trace"], steps_m)
    step_xy = np.column_stack([np.diff(fixes[axis][vertex]) for axis in "xy"])
    step_s = np.where(np.diff(fixes["trace"][vertex]) == 0, np.diff(fixes["time_s"][vertex]), np.nan)
    tick_s = ticks_s(fixes)[fixes["trace"][vertex[1:]]]
    velocity = step_xy / np.maximum(step_s, norm(step_xy) / MAX_AIRLINER_MPS + 1e-9)[:, None]
    speed_mps, change_mps = norm(velocity), norm(np.diff(velocity, axis=0, prepend=np.nan))

    too_fast = speed_mps > max_speed_mps
    run = np.cumsum(starts_run(too_fast) | ~(change_mps <= MAX_VELOCITY_CHANGE * speed_mps)) - 1
    steps, run_m, run_s = (np.bincount(run, each)[run] for each in (too_fast, norm(step_xy), step_s))
    is_sustained = (steps >= MIN_STEPS) & (run_m > max_speed_mps * (run_s + tick_s))
    is_sustained &= run_m < MAX_AIRLINER_MPS * (run_s + tick_s)
    if not is_sustained.any():
        return

    def fixes_on(steps: np.ndarray) -> np.ndarray:
        """A step holds its first fix and those up to the next step's."""
        return np.repeat(np.append(steps, False), np.diff(vertex, append=len(fixes)))

    # A stretch begins and ends somewhere within the steps next to it, which are judged fix by fix.
    is_next = np.convolve(is_sustained, np.ones(3), "same") > 0
    is_near = fixes_on(is_next) | np.roll(fixes_on(is_next), 1)
    unwanted = fixes_on(is_sustained) | (is_near & (is_fast | np.roll(is_fast, -1)))
    run_fixes = np.bincount(run, np.diff(vertex))[run]
    is_long = [(run_s >= seconds) & (run_fixes >= count) for seconds, count in FLIGHT_EVIDENCE]
    is_flight = is_sustained & np.any(is_long, axis=0)
    if is_flight.any():
        is_abrupt = change_mps > MAX_ACCELERATION_MPS2 * (step_s + np.roll(step_s, 1)) / 2
        starts_leg = starts_run(fixes["trace"]) | stops.resumes(
            fixes, stops.find_stops(fixes), MIN_TRANSFER_S
        )
        starts_leg[vertex[:-1][is_abrupt]] = True
        starts_leg[vertex[1:][is_abrupt & ~is_sustained]] = True
        leg = np.cumsum(starts_leg)
        unwanted |= np.isin(leg, leg[fixes_on(is_flight)])
    fixes.drop(unwanted, Reason.IMPOSSIBLE_SPEED)
    fixes.cut()


def _resample(trace: np.ndarray, steps_m: np.ndarray) -> np.ndarray:
    """Each trace's first and last fix, and its first after every `STEP_M` along its path."""
    along_mm = np.cumsum(np.rint(steps_m * 1000).astype(np.int64))
    along_mm -= along_mm[run_ends(trace)[0]]
    is_vertex = starts_run(trace, along_mm // (STEP_M * 1000))
    is_vertex[run_bounds(trace)[1:] - 1] = True
    return np.flatnonzero(is_vertex)
