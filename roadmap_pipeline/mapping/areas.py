"""Open areas that vehicles cross freely: yards, car parks, the floor of a pit.

On roads, traffic keeps to narrow bands, or, where several lie side by side, to their axes. An area
is where it covers the ground evenly and in many directions. It takes dense fixes to see that.
"""

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.grid import COLUMN, cell_corners, cell_keys
from roadmap_pipeline.mapping.graph import groups
from roadmap_pipeline.mapping.track import Track

CELL_M = 12.0
REACH_CELLS = 2
"""Each cell is judged by the square of cells this far around it: 60 m, wider than any junction."""
MAX_STEP_M = 50.0
MIN_PASSES = 2.0
"""In the mean cell of that square."""
MIN_EVENNESS = 0.6
"""The share of the square that its traffic would fill at an even density. One road fills a quarter."""
MAX_ALIGNMENT = 0.45
"""1 where all headings follow one pair of perpendicular axes, 0 where they follow none."""
MIN_CELLS = 6
RIM_SHARE = 0.2
"""A cell near an area's heart is part of it with this share of the heart's traffic."""


def open_areas(track: Track, weight: np.ndarray) -> np.ndarray:
    """A polygon for each area."""
    dense = track.span_m < MAX_STEP_M
    cell, keys = pd.factorize(cell_keys(track.xy[dense], CELL_M), sort=True)
    driven = (track.span_m * weight)[dense] / CELL_M
    spin = (track.direction[dense] @ [1, 1j]) ** 4 * driven
    passes, real, imaginary = (
        np.append(np.bincount(cell, v, len(keys)), 0) for v in (driven, spin.real, spin.imag)
    )
    shifts = np.arange(-REACH_CELLS, REACH_CELLS + 1)
    offsets = (shifts[:, None] * COLUMN + shifts).ravel()
    around = pd.Index(keys).get_indexer((keys[:, None] + offsets).ravel()).reshape(len(keys), len(offsets))
    mean = passes[around].mean(1)
    evenness = mean**2 / (passes**2)[around].mean(1)
    alignment = np.hypot(real[around].mean(1), imaginary[around].mean(1)) / mean
    heart = np.flatnonzero((mean >= MIN_PASSES) & (evenness > MIN_EVENNESS) & (alignment < MAX_ALIGNMENT))
    pairs = np.column_stack([np.repeat(heart, len(offsets)), around[heart].ravel()])
    pairs = pairs[passes[pairs[:, 1]] > RIM_SHARE * mean[pairs[:, 0]]]
    area = groups(len(keys), pairs)
    large = np.bincount(area[heart], minlength=len(keys))[area] >= MIN_CELLS
    west, south = cell_corners(keys[large], CELL_M)
    cells = shapely.union_all(shapely.box(west, south, west + CELL_M, south + CELL_M))
    outline = shapely.simplify(shapely.buffer(shapely.buffer(cells, CELL_M), -CELL_M), CELL_M * 0.75)
    parts = shapely.get_parts(outline)
    return parts[~shapely.is_empty(parts)]


def within(areas: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The area that holds each point, or -1."""
    found = np.full(len(xy), -1)
    for number, area in enumerate(areas):
        west, south, east, north = area.bounds
        near = np.flatnonzero(
            (xy[:, 0] >= west) & (xy[:, 0] <= east) & (xy[:, 1] >= south) & (xy[:, 1] <= north)
        )
        found[near[shapely.contains_xy(area, *xy[near].T)]] = number
    return found


def links_through(areas: np.ndarray, xy: np.ndarray, links: np.ndarray) -> np.ndarray:
    """The links outside the areas, and inside them only the shortest ways that connect their gates."""
    inner = (within(areas, xy)[links] >= 0).any(1)
    gates = np.intersect1d(links[inner], links[~inner])
    if not len(gates):
        return links[~inner]
    length_m = norm(xy[links[inner, 0]] - xy[links[inner, 1]]) + 1e-9
    roots = gates[np.unique(groups(len(xy), links[inner])[gates], return_index=True)[1]]
    ways = coo_array((length_m, links[inner].T), shape=(len(xy), len(xy))).tocsr()
    parent = dijkstra(ways, directed=False, indices=roots, min_only=True, return_predecessors=True)[1]
    kept = [links[~inner]]
    while len(gates := gates[parent[gates] >= 0]):
        kept.append(np.column_stack([gates, parent[gates]]))
        gates = np.unique(parent[gates])
    return np.vstack(kept)
