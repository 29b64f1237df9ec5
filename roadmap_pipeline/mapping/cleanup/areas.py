"""Open areas that vehicles cross freely: yards, car parks, the floor of a pit.

On roads, traffic keeps to narrow bands, or, where several lie side by side, to their axes. An area
is where it covers the ground evenly and in many directions. It takes dense fixes to see that.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.geometry.grid import COLUMN, cell_corners, cell_keys
from roadmap_pipeline.graph.segments import Segments
from roadmap_pipeline.matching.observations import Observations


class AreaParameters(NamedTuple):
    cell_m: float = 12.0
    reach_cells: int = 2
    """Each cell is judged by the square of cells this far around it: 60 m, wider than any junction."""
    max_step_m: float = 50.0
    """Longer steps do not show how the ground between their fixes was crossed."""
    min_passes: float = 2.0
    """In the mean cell of that square."""
    min_evenness: float = 0.6
    """The share of the square that its traffic would fill at an even density. One road fills a quarter."""
    max_alignment: float = 0.45
    """Alignment is 1 where all headings follow one pair of perpendicular axes, and 0 where they
    follow none."""
    min_core_cells: int = 6
    """Fewer cells pass those tests at a large junction too."""
    rim_share: float = 0.2
    """A cell near an area's core is part of it with this share of the core's traffic."""


AREAS = AreaParameters()


def open_areas(fixes: Observations, weight: np.ndarray, zoom: float) -> np.ndarray:
    """A polygon for each area. On a zoomed site, an area must still be as large as anywhere."""
    cell_m = AREAS.cell_m * zoom
    dense = (fixes.span_m > 0) & (fixes.span_m < AREAS.max_step_m)
    cell, keys = pd.factorize(cell_keys(fixes.xy[dense], cell_m), sort=True)
    driven = (fixes.span_m * weight)[dense] / cell_m
    fourfold = (fixes.direction[dense] @ [1, 1j]) ** 4 * driven
    passes, real, imaginary = (
        np.append(np.bincount(cell, v, len(keys)), 0) for v in (driven, fourfold.real, fourfold.imag)
    )
    shifts = np.arange(-AREAS.reach_cells, AREAS.reach_cells + 1)
    offsets = (shifts[:, None] * COLUMN + shifts).ravel()
    around = pd.Index(keys).get_indexer((keys[:, None] + offsets).ravel()).reshape(len(keys), len(offsets))
    mean = passes[around].mean(1)
    evenness = mean**2 / (passes**2)[around].mean(1)
    alignment = np.hypot(real[around].mean(1), imaginary[around].mean(1)) / mean
    core = np.flatnonzero(
        (mean >= AREAS.min_passes) & (evenness > AREAS.min_evenness) & (alignment < AREAS.max_alignment)
    )
    pairs = np.column_stack([np.repeat(core, len(offsets)), around[core].ravel()])
    pairs = pairs[passes[pairs[:, 1]] > AREAS.rim_share * mean[pairs[:, 0]]]
    area = components(len(keys), pairs)
    large = np.bincount(area[core], minlength=len(keys))[area] >= AREAS.min_core_cells
    west, south = cell_corners(keys[large], cell_m)
    cells = shapely.union_all(shapely.box(west, south, west + cell_m, south + cell_m))
    outline = shapely.simplify(shapely.buffer(shapely.buffer(cells, cell_m), -cell_m), cell_m * 0.75)
    parts = shapely.get_parts(outline)
    return parts[~shapely.is_empty(parts)]


def area_at(areas: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The area that holds each point, or -1."""
    found = np.full(len(xy), -1)
    for number, area in enumerate(areas):
        west, south, east, north = area.bounds
        near = np.flatnonzero(
            (xy[:, 0] >= west) & (xy[:, 0] <= east) & (xy[:, 1] >= south) & (xy[:, 1] <= north)
        )
        found[near[shapely.contains_xy(area, *xy[near].T)]] = number
    return found


def keep_ways_through(areas: np.ndarray, segments: Segments) -> Segments:
    """The segments outside the areas, and inside them only the shortest ways that connect their entrances."""
    ends, vertices = segments.ends, len(segments.xy)
    inside = (area_at(areas, segments.xy)[ends] >= 0).any(1)
    entrances, is_kept = np.intersect1d(ends[inside], ends[~inside]), np.zeros(vertices, bool)
    if not len(entrances):
        return segments.keep(~inside)
    roots = entrances[np.unique(components(vertices, ends[inside])[entrances], return_index=True)[1]]
    ways = coo_array((segments.length_m[inside] + 1e-9, ends[inside].T), shape=(vertices, vertices)).tocsr()
    parent = dijkstra(ways, directed=False, indices=roots, min_only=True, return_predecessors=True)[1]
    while len(entrances := entrances[parent[entrances] >= 0]):
        is_kept[entrances] = True
        entrances = np.unique(parent[entrances])
    return segments.keep(~inside | (is_kept[ends] & (parent[ends] == ends[:, ::-1])).any(1))
