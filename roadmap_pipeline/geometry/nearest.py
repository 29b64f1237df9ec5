"""The lines nearest to each of many points."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.grid import Grid, column_span, grid_of
from roadmap_pipeline.geometry.kernels import in_chunks, kernel
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.runs import spread

LEAST_PART_M = 16.0
"""Segments are indexed in parts as long as the radius, or this: smaller cells only cost more to find."""


class Nearest(NamedTuple):
    """One row a point and one column a line, nearest first. Unused columns have line -1."""

    line: np.ndarray
    along_m: np.ndarray
    offset_m: np.ndarray
    """Distance to the line, positive on its right; infinite in unused columns."""
    east: np.ndarray
    north: np.ndarray
    """With `east`, the line's unit direction at the nearest place."""

    def cosine(self, direction: np.ndarray) -> np.ndarray:
        """Between each point's own unit `direction` and its lines."""
        return self.east * direction[:, :1] + self.north * direction[:, 1:]

    def abreast(self, lines: Polylines) -> np.ndarray:
        """Where the nearest place is beside the point, and not an end of its line."""
        return (self.along_m > 0) & (self.along_m < np.append(lines.length_m, 0)[self.line] - 0.01)


class LineIndex:
    """Finds the lines within `radius_m` of points."""

    def __init__(self, lines: Polylines, radius_m: float) -> None:
        first = lines.segments
        step = lines.xy[first + 1] - lines.xy[first]
        step_m = np.hypot(*step.T)
        parts = np.ceil(step_m / max(radius_m, LEAST_PART_M)).astype(np.int64)
        segment, place = spread(parts)
        direction, part_m = step[segment] / step_m[segment, None], (step_m / np.maximum(parts, 1))[segment]
        start = lines.xy[first[segment]] + direction * (place * part_m)[:, None]
        along_m = lines.along_m[first[segment]] + place * part_m
        self.radius_m = float(radius_m)
        self._grid = grid_of(start + direction * part_m[:, None] / 2, radius_m + part_m.max(initial=0) / 2)
        self._parts = np.column_stack([start, direction, part_m, along_m])[self._grid.order]
        self._line = lines.line[first[segment]][self._grid.order]

    def nearest(self, xy: np.ndarray, count: int = 1) -> Nearest:
        """The nearest place on each of up to `count` lines."""
        xy = np.array(xy, np.float64, order="C")
        shape = (len(xy), count)
        found = Nearest(
            np.full(shape, -1, np.int32),
            np.zeros(shape, np.float32),
            np.full(shape, np.inf, np.float32),
            np.zeros(shape, np.float32),
            np.zeros(shape, np.float32),
        )
        index = (self._grid, self._parts, self._line, self.radius_m)
        in_chunks(lambda low, high: _search(*index, xy, low, high, found), len(xy))
        return found


@kernel
def _search(
    grid: Grid,
    parts: np.ndarray,
    line: np.ndarray,
    radius_m: float,
    xy: np.ndarray,
    low: int,
    high: int,
    found: Nearest,
) -> None:
    count = found.line.shape[1]
    best, best_m2 = np.empty(count, np.int64), np.empty(count)
    for point in range(low, high):
        x, y, held = xy[point, 0], xy[point, 1], 0
        for shift in range(-1, 2):
            first, stop = column_span(grid, x, y, shift)
            for part in range(first, stop):
                dx, dy = x - parts[part, 0], y - parts[part, 1]
                along = min(max(dx * parts[part, 2] + dy * parts[part, 3], 0.0), parts[part, 4])
                away_m2 = (dx - along * parts[part, 2]) ** 2 + (dy - along * parts[part, 3]) ** 2
                if away_m2 > radius_m * radius_m:
                    continue
                slot = 0
                while slot < min(held, count - 1) and line[best[slot]] != line[part]:
                    slot += 1
                if slot == held:
                    held += 1
                elif best_m2[slot] <= away_m2:
                    continue
                while slot > 0 and best_m2[slot - 1] > away_m2:
                    best[slot], best_m2[slot] = best[slot - 1], best_m2[slot - 1]
                    slot -= 1
                best[slot], best_m2[slot] = part, away_m2
        for slot in range(held):
            part = best[slot]
            dx, dy, east, north = x - parts[part, 0], y - parts[part, 1], parts[part, 2], parts[part, 3]
            found.line[point, slot] = line[part]
            found.along_m[point, slot] = parts[part, 5] + min(
                max(dx * east + dy * north, 0.0), parts[part, 4]
            )
            found.offset_m[point, slot] = np.copysign(np.sqrt(best_m2[slot]), dx * north - dy * east)
            found.east[point, slot], found.north[point, slot] = east, north
