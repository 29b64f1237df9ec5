"""Whether two clusters make one stroke (Qiu and Wang, Algorithm 3), and the groups that result."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.inference.settings import StrokeSettings


class Group(NamedTuple):
    """Clusters taken as one. Places and directions are complex, east + i north: turning is multiplying."""

    vertices: np.ndarray
    density: np.ndarray
    """Points a metre, at each vertex."""
    direction: complex
    """The sum of the points' directions."""
    points: int
    sigma_m: float


class Grouping:
    """Starts with a group for each cluster, and joins them pair by pair."""

    def __init__(self, centerlines: pd.DataFrame, step_m: float, settings: StrokeSettings) -> None:
        lines = Polylines.from_shapely(centerlines["geometry"].to_numpy()).resampled(step_m)
        points = centerlines["points"].to_numpy()
        vertices, density = lines.xy @ (1, 1j), (points / lines.length_m)[lines.line]
        direction = direction_of(centerlines["heading_deg"].to_numpy()) @ (1, 1j) * points
        rows = zip(
            lines.bounds[:-1],
            lines.bounds[1:],
            direction.tolist(),
            points.tolist(),
            centerlines["sigma_m"].tolist(),
            strict=True,
        )
        self._groups = {
            number: Group(vertices[first:stop], density[first:stop], *rest)
            for number, (first, stop, *rest) in enumerate(rows)
        }
        self._parent = list(self._groups)
        self._refused: set[frozenset[int]] = set()
        self._step_m, self._settings = step_m, settings

    def group_of(self, cluster: int) -> int:
        parent = self._parent
        while parent[cluster] != cluster:
            parent[cluster] = parent[parent[cluster]]
            cluster = parent[cluster]
        return cluster

    def join(self, pairs: np.ndarray, angle_deg: float) -> None:
        """Try the groups of each pair of clusters, in order."""
        for first, second in pairs.tolist():
            a, b = self.group_of(first), self.group_of(second)
            if a == b or frozenset((a, b)) in self._refused:
                continue
            turn = self._groups[a].direction * self._groups[b].direction.conjugate()
            if abs(math.degrees(math.atan2(turn.imag, turn.real))) > angle_deg:
                continue
            group = joined(self._groups[a], self._groups[b], self._step_m, self._settings)
            if group is None:
                self._refused.add(frozenset((a, b)))
                continue
            self._parent[a] = self._parent[b] = number = len(self._parent)
            self._parent.append(number)
            self._groups[number] = group
            del self._groups[a], self._groups[b]


def joined(a: Group, b: Group, step_m: float, settings: StrokeSettings) -> Group | None:
    """The two groups as one, or None if its line strays from theirs (lines 6 to 14)."""
    both = np.concatenate([a.vertices, b.vertices])
    centre = both.sum() / len(both)
    axis = np.exp(0.5j * np.angle((both - centre) @ (both - centre)))
    lines = [_turned(group, centre, axis) for group in (a, b)]
    if settings.max_jog_m and _jog_m(*(line for line, _ in lines)) > settings.max_jog_m:
        return None
    first_m, last_m = min(line[0].real for line, _ in lines), max(line[-1].real for line, _ in lines)
    along_m = np.linspace(first_m, last_m, round((last_m - first_m) / step_m) + 2)
    weights = [np.interp(along_m, line.real, density, 0, 0) for line, density in lines]
    moment = sum(
        w * np.interp(along_m, line.real, line.imag) for w, (line, _) in zip(weights, lines, strict=True)
    )
    density = weights[0] + weights[1]
    held = density > 0
    along_m, across_m = along_m[held], moment[held] / density[held]

    away_m = [np.abs(line.imag - np.interp(line.real, along_m, across_m)) for line, _ in lines]
    strays_m = sum(_farthest_m(away, settings.farthest_share) for away in away_m)
    if strays_m > settings.tolerance_sigmas * (a.sigma_m + b.sigma_m):
        return None
    points = a.points + b.points
    variance = sum(
        g.points * (g.sigma_m**2 + away @ away / len(away)) for g, away in zip((a, b), away_m, strict=True)
    )
    vertices = centre + (along_m + 1j * across_m) * axis
    return Group(vertices, density[held], a.direction + b.direction, points, math.sqrt(variance / points))


def _turned(group: Group, centre: complex, axis: complex) -> tuple[np.ndarray, np.ndarray]:
    """A group's vertices as along + i across, and their densities, in order along the axis."""
    line = (group.vertices - centre) / axis
    order = line.real.argsort()
    return line[order], group.density[order]


def _farthest_m(away_m: np.ndarray, share: float) -> float:
    count = math.ceil(share * len(away_m))
    return np.sort(away_m)[-count:].sum() / count


def _jog_m(a: np.ndarray, b: np.ndarray) -> float:
    """How far the earlier line's end misses the later one's start sideways; 0 if they overlap."""
    if b[0].real < a[0].real:
        a, b = b, a
    if b[0].real <= a[-1].real:
        return 0.0
    onward = (a[-1] - a[-2]) + (b[1] - b[0])
    return abs(((b[0] - a[-1]) * onward.conjugate()).imag) / abs(onward)
