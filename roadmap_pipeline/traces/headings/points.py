"""Fixes to oriented points: the input of the clustering."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import expand_runs, run_bounds, starts_run
from roadmap_pipeline.geometry.angles import direction_of, dot, heading_of, norm, sag_share, unit
from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.geometry.polylines import tangents
from roadmap_pipeline.traces.headings.orientation import cloud_directions
from roadmap_pipeline.traces.headings.sampling import sample_weights
from roadmap_pipeline.traces.headings.settings import HeadingSettings

PLACE_M = 100.0
"""Crowding is judged in cells this wide, so that stray fixes are thinned with the road beside them."""
WINDOW_M, MIN_WINDOW_FIXES = 300.0, 3
"""Traces are sampled in windows long enough to be matched on their own."""
SECTORS = 8
MIN_CLUSTERED_PASSES = 4
MIN_ACROSS_M = 4.0
"""Half a street: fixes spread this far even with no noise."""
DEVICE_COSINE = 0.7
"""A trace's device headings are believed if they agree this well, on average, with its steps."""
MAX_FILL = 30
"""Points along one step: the longer it is, the less it says about each place that it passes."""
MAX_SAG_M = 14.0
"""A step is taken to follow a road if its ends' headings bend the road no further than this from it."""


def oriented_points(
    fixes: pd.DataFrame, scales: pd.DataFrame, settings: HeadingSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points to cluster, and the `headings` table: the working fixes that shape the map.

    In both, `piece` numbers the stretches that sampling left unbroken. `headings` has `row`
    (of `split_traces`), `piece`, `heading_deg` and `weight` (how many passes this one stands for).
    """
    noise_m, step_m = scales["noise_m"].iloc[0], scales["step_m"].iloc[0]
    xy, piece = np.column_stack([fixes["x"], fixes["y"]]), fixes["piece"].to_numpy()
    if "after_tunnel" in fixes:  # a step through a tunnel says nothing of the ground above it
        piece = piece + fixes["after_tunnel"].to_numpy().cumsum()
    window = _windows(piece, max(MIN_WINDOW_FIXES, round(WINDOW_M / step_m)))
    weight = np.ones(len(xy))
    if settings.working_passes:
        # Dense traces are sampled in each direction, so that a rare turn off a busy road is kept.
        place = _places(xy, tangents(xy, piece) * (step_m < settings.heading_reach_m))
        weight = sample_weights(xy, place, window, settings.working_passes)
    row, piece = _unbroken(weight > 0, piece)
    working = fixes.iloc[row]
    direction = _directions(working, xy[row], piece, noise_m, settings)
    headings = pd.DataFrame(
        {"row": row, "piece": piece, "heading_deg": heading_of(*direction.T), "weight": weight[row]}
    )
    return _points(working["trace"].to_numpy(), piece, xy[row], direction, step_m, settings), headings


def _windows(piece: np.ndarray, size: int) -> np.ndarray:
    """Cut each piece into equal windows of `size` fixes or a few more."""
    counts = np.diff(run_bounds(piece))
    run, place = expand_runs(counts)
    return np.cumsum(starts_run(run, place * np.maximum(counts // size, 1)[run] // counts[run]))


def _places(xy: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """A number for each cell and sector of heading."""
    sector = (heading_of(*direction.T + 0.0) * SECTORS / 360).round().astype(np.int64) % SECTORS
    return pd.factorize(cell_keys(xy, PLACE_M))[0] * SECTORS + sector


def _unbroken(keep: np.ndarray, piece: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kept rows that still have a neighbour, with a new piece wherever rows were left out."""
    row = np.flatnonzero(keep)
    counts = np.diff(run_bounds(piece[row], row - np.arange(len(row))))
    return row[np.repeat(counts > 1, counts)], expand_runs(counts[counts > 1])[0]


def _directions(
    fixes: pd.DataFrame, xy: np.ndarray, piece: np.ndarray, noise_m: float, settings: HeadingSettings
) -> np.ndarray:
    """From the device where it can be believed, else the fix's steps where short, else the cloud."""
    here, first = np.arange(len(xy)), starts_run(piece)
    arrival, departure = here - ~first, here - np.roll(first, -1)
    step_before, step_after = xy[arrival + 1] - xy[arrival], xy[departure + 1] - xy[departure]
    before, after = unit(step_before), unit(step_after)
    if not settings.heading_rounds:
        return after
    before_m, after_m = norm(step_before), norm(step_after)
    direction = unit(before * after_m[:, None] + after * before_m[:, None])
    device = direction_of(fixes["heading_deg"].to_numpy(np.float64))
    agreement = pd.Series(dot(device, direction)).groupby(fixes["trace"].to_numpy()).transform("mean")
    believed = (agreement.to_numpy() > DEVICE_COSINE) & np.isfinite(device[:, 0])
    direction[believed] = device[believed]
    unsure = ~believed & (before_m + after_m > 2 * settings.heading_reach_m)
    if not unsure.any():
        return direction
    across_m = float(np.hypot(noise_m, MIN_ACROSS_M))
    return cloud_directions(
        xy, before, after, direction, unsure, settings.heading_reach_m, across_m, settings.heading_rounds
    )


def _points(
    trace: np.ndarray,
    piece: np.ndarray,
    xy: np.ndarray,
    direction: np.ndarray,
    step_m: float,
    settings: HeadingSettings,
) -> pd.DataFrame:
    """The fixes, sampled in each direction, with points along the steps that follow a road."""
    step = np.diff(xy, axis=0, append=xy[-1:])
    length_m, chord = norm(step), unit(step)
    sag_m = sag_share(chord, direction, np.roll(direction, -1, axis=0)) * length_m
    follows_road = ~np.roll(starts_run(piece), -1) & (sag_m < MAX_SAG_M)
    count = np.ones(len(xy), np.int64)
    if settings.fill_step_m:
        count[follows_road] = np.ceil(length_m[follows_road] / settings.fill_step_m).clip(1, MAX_FILL)
    if settings.clustered_passes:
        place = _places(xy + step / 2 * follows_road[:, None], direction)
        # A step is sampled by its middle, but a long one fills the places around that too.
        passes = max(MIN_CLUSTERED_PASSES, round(settings.clustered_passes * min(1, 2 * PLACE_M / step_m)))
        count *= sample_weights(xy, place, np.cumsum(starts_run(piece, place)), passes) > 0
    fix, place = expand_runs(count)
    point = xy[fix] + step[fix] * (place / count[fix])[:, None]
    heading_deg = heading_of(*np.where((place > 0)[:, None], chord[fix], direction[fix]).T)
    piece = np.cumsum(starts_run(piece[fix], np.cumsum(count == 0)[fix])) - 1
    return pd.DataFrame(
        {"trace": trace[fix], "piece": piece, "x": point[:, 0], "y": point[:, 1], "heading_deg": heading_deg}
    )
