"""Junction areas and roundabouts, found from the trajectories alone."""

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.geometry.angles import dot, norm, right_of, unit
from roadmap_pipeline.geometry.grid import cell_corners, cell_keys
from roadmap_pipeline.lanes.samples import TraceSamples

SHARP_DEG, SHARP_M = 13.0, 4.0
"""A turning vehicle's heading changes this much from this far before to as far after: a radius of 35 m."""
TURN_DEG, TURN_M = 40.0, 14.0
"""Over this longer span it changes this much, which no lane change does."""
CELL_M = 2.0
"""Traffic is counted in squares narrower than a lane."""
MIN_TURNING_VEHICLES, MIN_TURNING_SHARE = 2, 0.01
"""Fewer in a square are parking, or turning round."""
CLOSING_M, MARGIN_M = 12.0, 1.5
"""A junction fills gaps between turning paths up to twice the first, and reaches half a lane past them."""
ISLAND_RADII_M = (3.0, 80.0)
"""Vehicles drive over a smaller central island, and the road round a larger one is like any other."""
MIN_ROUNDNESS = 0.85
"""An island's area over that of a circle with its perimeter; a city block has at most 0.79."""
STRAY_SHARE = 0.005
"""A square with less than this share of the busiest one's traffic does not break up an island."""
RING_M, MIN_TANGENT_COSINE, SECTORS = 5.0, 0.9, 12
"""Within this distance of the island, traffic must circulate this squarely in each of this many sectors."""


def in_junction(samples: TraceSamples) -> np.ndarray:
    """Whether each sample lies in a junction: the morphological closing of the places where vehicles turn."""
    turning = np.flatnonzero(samples.fitted)
    sharp_deg = samples.turned_deg(turning, -SHARP_M, SHARP_M)
    turning, side = turning[np.abs(sharp_deg) > SHARP_DEG], np.sign(sharp_deg[np.abs(sharp_deg) > SHARP_DEG])
    turning = turning[side * samples.turned_deg(turning, -TURN_M, TURN_M) > TURN_DEG]
    cell = cell_keys(samples.xy, CELL_M)
    turns = pd.DataFrame(samples.xy[turning], columns=["x", "y"]).assign(trace=samples.trace[turning])
    by_cell = turns.groupby(cell[turning])
    share = by_cell.size() / pd.Series(cell[np.isin(cell, cell[turning])]).value_counts().sort_index()
    busy = (by_cell["trace"].nunique() >= MIN_TURNING_VEHICLES) & (share >= MIN_TURNING_SHARE)
    places = shapely.points(by_cell[["x", "y"]].mean()[busy].to_numpy())
    area = shapely.union_all(shapely.buffer(places, CLOSING_M, quad_segs=4)).buffer(MARGIN_M - CLOSING_M)
    shapely.prepare(area)
    return shapely.contains_xy(area, *samples.xy.T)


def roundabouts(samples: TraceSamples) -> list[np.ndarray]:
    """A closed line round each roundabout, in the direction of travel and from its quietest place.

    A central island is a round hole in the area where vehicles curve, with traffic circulating all round it.
    """
    sample = np.flatnonzero(samples.fitted)
    curving = np.abs(samples.turned_deg(sample, -TURN_M, TURN_M)) > np.degrees(TURN_M / ISLAND_RADII_M[1])
    cell, count = np.unique(cell_keys(samples.xy[sample[curving]], CELL_M), return_counts=True)
    cell = cell[count >= STRAY_SHARE * count.max(initial=0)]
    bounds = run_bounds(cell - np.arange(len(cell)))
    south_west, north_west = (cell_corners(cell[rows], CELL_M) for rows in (bounds[:-1], bounds[1:] - 1))
    driven = shapely.union_all(shapely.box(*south_west, *np.add(north_west, CELL_M)))
    holes = [shapely.Polygon(hole) for part in shapely.get_parts(driven) for hole in part.interiors]
    holes = [hole for hole in holes if ISLAND_RADII_M[0] < np.sqrt(hole.area / np.pi) < ISLAND_RADII_M[1]]
    islands = [hole.buffer(-CELL_M).buffer(CELL_M).convex_hull for hole in holes]
    rings = [
        _ring(island, samples)
        for hole, island in zip(holes, islands, strict=True)
        if 4 * np.pi * min(hole.area, island.area) > MIN_ROUNDNESS * island.length**2
    ]
    return [ring for ring in rings if ring is not None]


def _ring(island: shapely.Polygon, samples: TraceSamples) -> np.ndarray | None:
    """The line of the traffic that circulates round an island, or None if none does."""
    centre, edge = np.array(island.centroid.coords[0]), island.buffer(2 * RING_M)
    sample = samples.around(shapely.get_coordinates(edge))
    sample = sample[samples.fitted[sample] & shapely.contains_xy(edge, *samples.xy[sample].T)]
    inner, outward = (
        shapely.contains_xy(island.buffer(RING_M), *samples.xy[sample].T),
        samples.xy[sample] - centre,
    )
    clockwise = dot(right_of(unit(outward)), samples.direction(sample))
    sense, angle = np.sign(clockwise[inner].sum()), np.arctan2(*outward.T) % (2 * np.pi)
    circulating, oncoming = (way * sense * clockwise > MIN_TANGENT_COSINE for way in (1, -1))
    fitted, sector = circulating & inner, (angle / (2 * np.pi) * SECTORS).astype(np.int64) % SECTORS
    if len(np.unique(sector[fitted])) < SECTORS or (oncoming & inner).sum() > fitted.sum() / SECTORS:
        return None

    def harmonics(angle: np.ndarray) -> np.ndarray:
        """Those that describe an off-centre ellipse."""
        return np.column_stack([angle**0, *(f(k * angle) for k in (1, 2) for f in (np.sin, np.cos))])

    shape = np.linalg.lstsq(harmonics(angle[fitted]), norm(outward[fitted]))[0]
    traffic, limits = np.histogram(angle[circulating], 6 * SECTORS, (0, 2 * np.pi))
    around = limits[gaussian_filter1d(traffic.astype(float), 1, mode="wrap").argmin()] + sense * limits
    return centre + (harmonics(around) @ shape)[:, None] * np.column_stack([np.sin(around), np.cos(around)])
