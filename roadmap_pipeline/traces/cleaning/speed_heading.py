"""Convert reported speeds and headings, checking them against the movement between fixes."""

import logging
from itertools import product

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry import projection
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.grid import COLUMN
from roadmap_pipeline.traces.cleaning.fixes import Fixes

log = logging.getLogger(__name__)

MPS_PER_UNIT = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600, "ft/s": 0.3048}

RATIOS = {"m/s": (0.7, 1.4), "km/h": (3.0, 5.0)}
CLOSE_RATIOS = {"knots": (1.8, 2.04), "mph": (2.12, 2.5)}
CLOSE_INTERVAL_S = 20.0
"""Ranges of reported over measured speed. Longer steps cut corners, so they cannot tell knots from mph."""

MIN_MOVE_M = 15.0
MIN_MOVE_MPS = 1.0
MAX_MOVE_S = 180.0
MIN_MOVES = 5
"""Limits on a step that is used to check speed and heading, and how many such steps are needed."""

SAMPLED_MOVES = 200_000
"""Larger data is sampled evenly, which is enough for medians."""
SPAN_S, MAX_SPAN_STEPS = 3.0, 100
"""Fixes that are closer in time are compared across several steps, so that noise does not count as speed."""

MAX_HEADING_ERROR_DEG = 45.0
"""A column that is typically further from the direction of travel is some other angle."""

HEADING_SCALES = {"deg": 1.0, "rad": 180 / np.pi}
HEADING_ORIGINS = {"north": (0.0, 1), "east": (90.0, -1), "east-clockwise": (90.0, 1)}
"""The compass heading of an angle of zero, and whether angles grow clockwise (1) or anticlockwise (-1)."""
COMPASS = ("deg", "north")
OTHER_CONVENTION_ERROR_DEG = 20.0
"""Among several conventions one may fit by chance, so any but the compass must fit this closely."""

NORTH_CELL_M = 4096.0
"""Within a cell of this size, true north keeps its direction to a tenth of a degree."""


def convert_speed_and_heading(fixes: Fixes, crs: str) -> None:
    """Convert speeds to m/s and headings to grid north, or blank those that do not fit the movement.

    Files with the same layout and column are checked together, and the result is added to their guesses.
    """
    if "speed" not in fixes and "heading_deg" not in fixes:
        return
    moves = _moves(fixes)
    if "speed" in fixes:
        _convert_speeds(fixes, moves)
    if "heading_deg" in fixes:
        _convert_headings(fixes, moves, crs)


def _moves(fixes: Fixes) -> pd.DataFrame:
    """Pairs of fixes of one trace between which the vehicle clearly moved."""
    steps_s = fixes.steps_s()
    timed = steps_s[steps_s > 0]
    stride = int(np.clip(SPAN_S / np.median(timed), 1, MAX_SPAN_STEPS)) if len(timed) else 1
    start = np.arange(0, len(fixes) - stride, max(1, len(fixes) // SAMPLED_MOVES))
    end = start + stride
    east, north, seconds = (fixes[name][end] - fixes[name][start] for name in ("x", "y", "time_s"))
    metres = np.hypot(east, north)
    is_clear = (
        (metres >= np.fmax(MIN_MOVE_M, MIN_MOVE_MPS * seconds)) & ~(seconds > MAX_MOVE_S) & (seconds != 0)
    )
    moves = pd.DataFrame({"start": start, "end": end, "seconds": seconds, "metres": metres})
    moves["heading_deg"] = heading_of(east, north)
    return moves[is_clear & (fixes["trace"][start] == fixes["trace"][end])]


def _files_by_column(fixes: Fixes, role: str) -> list[list[int]]:
    """The files that have a column for the role, grouped by layout, column name and unit."""
    groups: dict[tuple[str, str, str | None], list[int]] = {}
    for file, (layout, guesses) in enumerate(zip(fixes.files["layout"], fixes.files["guesses"], strict=True)):
        if column := guesses.get(f"{role}_column"):
            groups.setdefault((layout, column, guesses.get(f"{role}_unit")), []).append(file)
    return list(groups.values())


def _convert_speeds(fixes: Fixes, moves: pd.DataFrame) -> None:
    speed, guesses = fixes.pop("speed"), fixes.files["guesses"].tolist()
    speed = np.where(np.isfinite(speed) & (speed >= 0), speed, np.nan)
    file = fixes.of_track("file")[moves["start"]]
    ratio = (speed[moves["start"]] + speed[moves["end"]]) / 2 * moves["seconds"] / moves["metres"]
    factor = np.full(len(guesses), np.nan)
    for files in _files_by_column(fixes, "speed"):
        usable = np.isin(file, files) & (ratio > 0)
        unit = guesses[files[0]].get("speed_unit") or _unit_of(ratio[usable], moves["seconds"][usable])
        if unit is None and usable.any():
            log.warning(
                "%s: the unit of its speeds is not clear, so they are left out. Pass --speed-unit.",
                fixes.files["file"].iloc[files[0]],
            )
        factor[files] = MPS_PER_UNIT.get(unit or "", np.nan)
        for each in files:
            guesses[each]["speed_unit"] = unit or "unknown"
    fixes["speed_mps"] = speed * fixes.of_file(factor)


def _unit_of(ratios: pd.Series, seconds: pd.Series) -> str | None:
    if len(ratios) < MIN_MOVES:
        return None
    ranges, ratio = RATIOS | (CLOSE_RATIOS if seconds.median() <= CLOSE_INTERVAL_S else {}), ratios.median()
    return next((unit for unit, (low, high) in ranges.items() if low <= ratio <= high), None)


def _convert_headings(fixes: Fixes, moves: pd.DataFrame, crs: str) -> None:
    """Read each heading column in the convention that best fits the direction of travel."""
    file, guesses = fixes.of_track("file"), fixes.files["guesses"].tolist()
    north_deg = np.broadcast_to(_true_north_deg(fixes, crs), len(fixes))
    heading_deg = np.full(len(fixes), np.nan)
    for files in _files_by_column(fixes, "heading"):
        rows = np.isin(file, files)
        angle = np.where(rows & (np.abs(fixes["heading_deg"]) <= 360), fixes["heading_deg"], np.nan)
        if (angle < -1).sum() < np.isfinite(angle).sum() / 100:
            angle[angle == -1] = np.nan  # stands for unknown
        stated = guesses[files[0]].get("heading_unit"), guesses[files[0]].get("heading_from")
        if convention := _best_convention(angle, moves[rows[moves["start"]]], *stated):
            unit, origin = convention
            # North is true north; east is the x axis, which is on the grid already.
            offset_deg = north_deg[rows] if origin == "north" else 0.0
            heading_deg[rows] = (_to_compass(angle[rows], unit, origin) + offset_deg) % 360
            verdict = {"heading_unit": unit, "heading_from": origin}
        else:
            name, column = fixes.files["file"].iloc[files[0]], guesses[files[0]]["heading_column"]
            log.warning(
                '%s: "%s" is not seen to follow the direction of travel, so it is left out.', name, column
            )
            verdict = {"heading_column": "none"}
        for each in files:
            guesses[each] |= verdict
    fixes["heading_deg"] = heading_deg


def _to_compass(angle: np.ndarray, unit: str, origin: str) -> np.ndarray:
    zero_deg, sign = HEADING_ORIGINS[origin]
    return zero_deg + sign * HEADING_SCALES[unit] * angle


def _best_convention(
    angle: np.ndarray, moves: pd.DataFrame, unit: str | None, origin: str | None
) -> tuple[str, str] | None:
    """The unit and origin, where not stated, with the least mean error; None if they do not fit the moves."""
    may_be_radians = np.nan_to_num(angle).any() and not (np.abs(angle) > 2 * np.pi + 0.01).any()
    units = [unit] if unit else list(HEADING_SCALES) if may_be_radians else ["deg"]
    conventions = list(product(units, [origin] if origin else HEADING_ORIGINS))
    ends = angle[moves[["start", "end"]].to_numpy()]
    known = np.isfinite(ends).any(axis=1)
    if known.sum() < MIN_MOVES:
        return conventions[0] if len(conventions) == 1 or units == ["deg"] else None
    travel_deg = moves[["heading_deg"]].to_numpy()[known]
    errors_deg = {
        each: np.nanmin(np.abs(turn_deg(_to_compass(ends[known], *each), travel_deg)), axis=1)
        for each in conventions
    }
    best = min(conventions, key=lambda each: errors_deg[each].mean())
    if np.median(errors_deg[best]) <= OTHER_CONVENTION_ERROR_DEG:
        return best
    usual = conventions[0]
    is_expected = usual == COMPASS or len(conventions) == 1
    return usual if is_expected and np.median(errors_deg[usual]) <= MAX_HEADING_ERROR_DEG else None


def _true_north_deg(fixes: Fixes, crs: str) -> np.ndarray | float:
    if crs == projection.LOCAL:
        return 0.0
    east, north = (np.floor(fixes[axis] / NORTH_CELL_M).astype(np.int64) for axis in "xy")
    cell, cells = pd.factorize(east * COLUMN + north)
    example = np.zeros(len(cells), np.int64)
    example[cell] = np.arange(len(cell))
    x, y = ((each[example] + 0.5) * NORTH_CELL_M for each in (east, north))
    return projection.true_north_deg(x, y, crs)[cell]
