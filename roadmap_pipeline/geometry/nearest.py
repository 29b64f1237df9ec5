"""The lines nearest to each of many points."""

from functools import partial
from typing import NamedTuple

import numpy as np

from roadmap_pipeline.compute.kernels import contiguous, in_chunks, inner_kernel, kernel
from roadmap_pipeline.geometry.angles import PARALLEL_COSINE
from roadmap_pipeline.geometry.grid import Grid, cell_key, column_span
from roadmap_pipeline.geometry.polylines import Polylines

POINTS_PER_CHUNK = 1_000
"""Fewer are searched before another thread has woken."""
LEAST_PART_M, LEAST_CELL_M = 16.0, 32.0
"""Segments are indexed in parts and cells as long as the radius, or these: more would cost more to find."""
END_M = 0.01
"""A place this near to its line's end is that end; `along_m` has only single precision."""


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

    def parallel(self, direction: np.ndarray) -> np.ndarray:
        """Where a line runs in its point's `direction`, or against it."""
        return np.abs(self.cosine(direction)) > PARALLEL_COSINE

    def abreast(self, lines: Polylines) -> np.ndarray:
        """Where the nearest place is beside the point, and not an end of its line."""
        return between_ends(self.along_m, np.append(lines.length_m, 0)[self.line])


def between_ends(along_m: np.ndarray, length_m: np.ndarray) -> np.ndarray:
    return (along_m > 0) & (along_m < length_m - END_M)


class _Strands(NamedTuple):
    """Runs of parts that lie on one line and in one cell, in the order of the grid."""

    grid: Grid
    rows: np.ndarray
    """The line, its first part and the part after its last."""
    boxes: np.ndarray
    """West, south, east and north."""
    parts: np.ndarray
    """Along the lines: x and y of the start, the direction's east and north, length_m and along_m."""


class LineIndex:
    """Finds the lines within `radius_m` of points."""

    def __init__(self, lines: Polylines, radius_m: float) -> None:
        self.radius_m = float(radius_m)
        part_m = max(self.radius_m, LEAST_PART_M)
        room = len(lines.xy) + int(lines.length_m.sum() / part_m)
        parts, line = _parts_of(contiguous(lines.xy), lines.line, lines.along_m, part_m, room)
        cell_m = max(self.radius_m + parts[:, 4].max(initial=0) / 2, LEAST_CELL_M)
        keys, rows, boxes = _strands_of(parts, line, cell_m)
        order = np.argsort(keys, kind="stable")
        grid = Grid(keys[order], order, cell_m)
        self._strands = _Strands(grid, rows.take(order, 0), boxes.take(order, 0), parts)

    def nearest(self, xy: np.ndarray, count: int = 1) -> Nearest:
        """The nearest place on each of up to `count` lines."""
        xy, shape = contiguous(xy), (len(xy), count)
        found = Nearest(np.empty(shape, np.int32), *np.empty((4, *shape), np.float32))
        in_chunks(partial(_search, self._strands, self.radius_m, xy, found), len(xy), POINTS_PER_CHUNK)
        return found


@kernel
def _parts_of(
    xy: np.ndarray, line: np.ndarray, along_m: np.ndarray, most_m: float, room: int
) -> tuple[np.ndarray, ...]:
    """The segments cut into equal parts of `most_m` or less, and each part's line."""
    parts, owner, size = np.empty((room, 6)), np.empty(room, np.int64), 0
    for vertex in range(len(xy) - 1):
        if line[vertex] != line[vertex + 1]:
            continue
        dx, dy = xy[vertex + 1, 0] - xy[vertex, 0], xy[vertex + 1, 1] - xy[vertex, 1]
        step_m = np.sqrt(dx * dx + dy * dy)
        count = int(np.ceil(step_m / most_m))
        east, north, part_m = dx / step_m, dy / step_m, step_m / count
        for place in range(count):
            part, from_m = parts[size], place * part_m
            part[0], part[1] = xy[vertex, 0] + east * from_m, xy[vertex, 1] + north * from_m
            part[2], part[3], part[4], part[5] = east, north, part_m, along_m[vertex] + from_m
            owner[size] = line[vertex]
            size += 1
    return parts[:size], owner[:size]


@kernel
def _strands_of(parts: np.ndarray, line: np.ndarray, cell_m: float) -> tuple[np.ndarray, ...]:
    """Each strand's cell key, row and box. A part belongs to the cell that holds its middle."""
    keys, rows = np.empty(len(parts), np.int64), np.empty((len(parts), 3), np.int64)
    boxes, last = np.empty((len(parts), 4)), -1
    for part in range(len(parts)):
        x, y = parts[part, 0], parts[part, 1]
        dx, dy = parts[part, 2] * parts[part, 4], parts[part, 3] * parts[part, 4]
        key = cell_key(x + dx / 2, y + dy / 2, cell_m)
        if last < 0 or key != keys[last] or line[part] != rows[last, 0]:
            last += 1
            keys[last], rows[last, 0], rows[last, 1] = key, line[part], part
            boxes[last, 0], boxes[last, 1], boxes[last, 2], boxes[last, 3] = x, y, x, y
        rows[last, 2] = part + 1
        boxes[last, 0], boxes[last, 2] = min(boxes[last, 0], x + dx), max(boxes[last, 2], x + dx)
        boxes[last, 1], boxes[last, 3] = min(boxes[last, 1], y + dy), max(boxes[last, 3], y + dy)
    return keys[: last + 1], rows[: last + 1], boxes[: last + 1]


@inner_kernel
def _foot(parts: np.ndarray, part: int, x: float, y: float) -> tuple[float, float]:
    """How far along the part its nearest place to (x, y) lies, and the squared distance to there."""
    row = np.uint64(part)  # spares the check for a negative index
    dx, dy, east, north = x - parts[row, 0], y - parts[row, 1], parts[row, 2], parts[row, 3]
    along_m = min(max(dx * east + dy * north, 0.0), parts[row, 4])
    return along_m, (dx - along_m * east) ** 2 + (dy - along_m * north) ** 2


@kernel
def _search(strands: _Strands, radius_m: float, xy: np.ndarray, found: Nearest, low: int, high: int) -> None:
    """Fill the rows `low:high` of `found`. A strand is measured only if its box is near enough to matter."""
    grid, rows, boxes, parts = strands
    count, reach_m2, cell = found.line.shape[1], radius_m * radius_m, 0
    best, best_m2, spans = np.empty(count, np.int64), np.empty(count), np.empty((3, 2), np.int64)
    for point in range(low, high):
        x, y, held, line = xy[point, 0], xy[point, 1], 0, found.line[point]
        cell, cell_before = cell_key(x, y, grid.cell_m), cell
        if point == low or cell != cell_before:
            for shift in range(3):
                spans[shift, 0], spans[shift, 1] = column_span(grid, x, y, shift - 1)
        for shift in range(3):
            for strand in range(spans[shift, 0], spans[shift, 1]):
                out_x = max(boxes[strand, 0] - x, x - boxes[strand, 2], 0.0)
                out_y = max(boxes[strand, 1] - y, y - boxes[strand, 3], 0.0)
                if out_x * out_x + out_y * out_y > (best_m2[-1] if held == count else reach_m2) + END_M:
                    continue
                part, away_m2 = 0, np.inf
                for other in range(rows[strand, 1], rows[strand, 2]):
                    other_m2 = _foot(parts, other, x, y)[1]
                    part, away_m2 = other if other_m2 < away_m2 else part, min(away_m2, other_m2)
                if away_m2 <= reach_m2:
                    held = _rank(line, best, best_m2, held, rows[strand, 0], part, away_m2)
        for slot in range(count):
            _describe(found, point, slot, parts, best[slot] if slot < held else -1, x, y)


@inner_kernel
def _describe(
    found: Nearest, point: int, slot: int, parts: np.ndarray, part: int, x: float, y: float
) -> None:
    """Fill a column with the place on `part` that is nearest to (x, y); with -1, mark it as unused."""
    if part < 0:
        found.line[point, slot], found.along_m[point, slot], found.offset_m[point, slot] = -1, 0, np.inf
        found.east[point, slot] = found.north[point, slot] = 0
        return
    (along_m, away_m2), east, north = _foot(parts, part, x, y), parts[part, 2], parts[part, 3]
    right_m = (x - parts[part, 0]) * north - (y - parts[part, 1]) * east
    found.along_m[point, slot] = parts[part, 5] + along_m
    found.offset_m[point, slot] = np.copysign(np.sqrt(away_m2), right_m)
    found.east[point, slot], found.north[point, slot] = east, north


@inner_kernel
def _rank(
    lines: np.ndarray,
    parts: np.ndarray,
    ranked_m2: np.ndarray,
    held: int,
    line: int,
    part: int,
    away_m2: float,
) -> int:
    """Put a line among the `held` nearest so far, or move it up. Returns how many are now held."""
    slot = 0
    while slot < min(held, len(lines) - 1) and lines[slot] != line:
        slot += 1
    if slot < held and ranked_m2[slot] <= away_m2:
        return held
    held = max(held, slot + 1)
    while slot > 0 and ranked_m2[slot - 1] > away_m2:
        lines[slot], parts[slot], ranked_m2[slot] = lines[slot - 1], parts[slot - 1], ranked_m2[slot - 1]
        slot -= 1
    lines[slot], parts[slot], ranked_m2[slot] = line, part, away_m2
    return held
