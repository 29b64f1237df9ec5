"""Whether two clusters make one stroke (Qiu and Wang, Algorithm 3), and the groups that result."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.strokes.settings import StrokeSettings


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


class _Profile(NamedTuple):
    """A line as a function of the distance along an axis."""

    along_m: np.ndarray
    across_m: np.ndarray
    density: np.ndarray

    def away_m(self, other: "_Profile") -> np.ndarray:
        """How far each vertex lies to the side of the other line."""
        return np.abs(self.across_m - np.interp(self.along_m, other.along_m, other.across_m))


def joined(a: Group, b: Group, step_m: float, settings: StrokeSettings) -> Group | None:
    """The two groups as one, or None if its line deviates from theirs (lines 6 to 14)."""
    both = np.concatenate([a.vertices, b.vertices])
    centre = both.mean()
    axis = np.exp(0.5j * np.angle(((both - centre) ** 2).sum()))  # PCA
    line_a, line_b = _profile(a, centre, axis), _profile(b, centre, axis)
    if settings.max_jog_m and _jog_m(line_a, line_b) > settings.max_jog_m:
        return None
    line = _blended(line_a, line_b, step_m)
    away_a, away_b = line_a.away_m(line), line_b.away_m(line)
    deviation_m = _farthest_m(away_a, settings.farthest_share) + _farthest_m(away_b, settings.farthest_share)
    if deviation_m > settings.tolerance_sigmas * (a.sigma_m + b.sigma_m):
        return None
    points = a.points + b.points
    sigma_m = math.sqrt((_squares_m2(a, away_a) + _squares_m2(b, away_b)) / points)
    vertices = centre + (line.along_m + 1j * line.across_m) * axis
    return Group(vertices, line.density, a.direction + b.direction, points, sigma_m)


def _profile(group: Group, centre: complex, axis: complex) -> _Profile:
    turned = (group.vertices - centre) / axis
    order = turned.real.argsort(kind="stable")
    return _Profile(turned.real[order], turned.imag[order], group.density[order])


def _blended(a: _Profile, b: _Profile, step_m: float) -> _Profile:
    """What Lowess would make of both groups' points: the two lines' mean, weighted by their densities."""
    ends_m = [a.along_m[0], a.along_m[-1], b.along_m[0], b.along_m[-1]]
    first_m, last_m = min(ends_m), max(ends_m)
    along_m = np.union1d(np.linspace(first_m, last_m, round((last_m - first_m) / step_m) + 2), ends_m)
    density, moment = np.zeros((2, len(along_m)))
    for line in (a, b):
        weight = np.interp(along_m, line.along_m, line.density, left=0, right=0)
        density += weight
        moment += weight * np.interp(along_m, line.along_m, line.across_m)
    held = density > 0
    return _Profile(along_m[held], moment[held] / density[held], density[held])


def _farthest_m(away_m: np.ndarray, share: float) -> float:
    return np.sort(away_m)[-math.ceil(share * len(away_m)) :].mean()


def _squares_m2(group: Group, away_m: np.ndarray) -> float:
    """The sum of the squared offsets of a group's points from a line that far from its own."""
    return group.points * (group.sigma_m**2 + (away_m**2).mean())


def _jog_m(a: _Profile, b: _Profile) -> float:
    """How far the earlier line's end misses the later one's start sideways; 0 if they overlap."""
    if b.along_m[0] < a.along_m[0]:
        a, b = b, a
    if b.along_m[0] <= a.along_m[-1]:
        return 0.0
    before, end = a.along_m[-2:] + 1j * a.across_m[-2:]
    start, after = b.along_m[:2] + 1j * b.across_m[:2]
    onward = (end - before) + (after - start)
    return abs(((start - end) * onward.conjugate()).imag) / abs(onward)
