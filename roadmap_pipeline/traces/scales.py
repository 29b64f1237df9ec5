"""Measure the lengths that later stages scale with: position noise, step length, zoom and tile size."""

import numpy as np

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import dot, heading_of, norm, turn_deg, unit
from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.geometry.polylines import thinned

STEPS_PER_DOUBLING = 3
"""Scales are rounded to this many values per doubling, so that a little new data does not change the map."""
USUAL_NOISE_M = 4.0
"""The noise of consumer GPS, assumed where too few passes share a road to measure it."""
MIN_PAIRS = 30
LEAST_NOISE_M = 0.5
PAIR_CELL_M, PAIR_SECTOR_DEG = 60.0, 20.0
"""Passes through one grid cell, with headings in one sector, are taken to be on one road."""
STRAIGHT_COSINE = np.cos(np.radians(10))
MAX_MEASURED_FIXES = 500_000
MAD_TO_SIGMA, MEAN_TO_SIGMA, QUARTILE_TO_SIGMA = 1.4826, 1.2533, 3.138
"""Factors from the median, mean and first quartile of absolute normal deviates to their sigma."""
TRIMS, TRIM_SIGMAS, MAX_CORE_RATIO = 4, 2.5, 1.6
"""Rounds and width of the sigma clipping, and how far the noise may exceed the clipped estimate."""
LANES_M = 16.0
"""Passes this far apart may be in different lanes of one road, and are never clipped."""
BEND_STEP_M, CITY_BEND_RAD = 25.0, 0.2
"""A city's streets turn by up to this much on average from one step of this length to the next."""
CITY_EXTENT_M = 300.0
"""A smaller site holds less than the two blocks that the mapping's lengths assume."""
MAX_ZOOM, ZOOMED_STEP_M = 4, 8.0
"""A site is not zoomed so far that its fixes would lie further apart than this."""
ONE_TILE_FIXES = 2_000_000
"""Up to this many moving fixes are worked on whole, in under 4 GB."""
TILE_FIXES = 750_000
TILE_SIDES_M = tuple(1000.0 * km for km in (64, 48, 32, 24, 16, 12, 10, 8, 6, 5, 4, 3, 2))
"""Larger tiles spend less of their work on the overlap. Below the last size it would be most of it."""


def coarse(value: float) -> float:
    """Round a positive scale to a geometric series."""
    return float(f"{2 ** (round(np.log2(value) * STEPS_PER_DOUBLING) / STEPS_PER_DOUBLING):.2g}")


def measure_step_m(step_m: np.ndarray) -> float:
    """The median length of the steps that are not zero."""
    return coarse(np.median(step_m[step_m > 0]))


def choose_zoom(xy: np.ndarray, trace: np.ndarray) -> float:
    """How many times smaller than a city's the roads are, by the site's extent and how tightly they bend."""
    step_m = norm(np.diff(xy, axis=0))[np.diff(trace) == 0]
    if not step_m.any():
        return 1.0
    kept = thinned(xy, starts_run(trace), np.ones(len(xy), bool), BEND_STEP_M)
    heading_deg, trace = heading_of(*np.diff(xy[kept], axis=0).T), trace[kept]
    bend_rad = np.radians(np.abs(turn_deg(heading_deg[:-1], heading_deg[1:])))[trace[:-2] == trace[2:]]
    wanted = max(
        bend_rad.sum() / (len(bend_rad) + 1) / CITY_BEND_RAD, CITY_EXTENT_M / norm(np.ptp(xy, axis=0))
    )
    return float(np.clip(round(min(wanted, ZOOMED_STEP_M / np.median(step_m[step_m > 0]))), 1, MAX_ZOOM))


def choose_tile_m(sample_xy: np.ndarray, fixes: int) -> float:
    """The largest side at which no tile has more than `TILE_FIXES`; 0 if one tile can hold them all."""
    if fixes <= ONE_TILE_FIXES:
        return 0.0
    for side_m in TILE_SIDES_M:
        busiest = np.unique(cell_keys(sample_xy, side_m), return_counts=True)[1].max()
        if busiest * fixes / len(sample_xy) <= TILE_FIXES:
            break
    return side_m


def measure_noise_m(xy: np.ndarray, piece: np.ndarray) -> float:
    """Robust spread of the sideways distance between straight passes along the same road."""
    middle = np.flatnonzero(piece[:-2] == piece[2:]) + 1
    middle = middle[:: len(middle) // MAX_MEASURED_FIXES + 1]
    before, after = unit(xy[middle] - xy[middle - 1]), unit(xy[middle + 1] - xy[middle])
    straight = dot(before, after) > STRAIGHT_COSINE
    middle, direction = middle[straight], unit(before + after)[straight]
    cell, sector = cell_keys(xy[middle], PAIR_CELL_M), heading_of(*direction.T) // PAIR_SECTOR_DEG
    order = np.lexsort((sector, cell))
    order = order[starts_run(cell[order], sector[order], piece[middle[order]])]
    order = order[
        np.lexsort(
            (position_hash(xy[middle[order]] + piece[middle[order], None]), sector[order], cell[order])
        )
    ]
    paired = ~starts_run(cell[order], sector[order])[1:]
    first, second = order[:-1][paired], order[1:][paired]
    if len(first) < MIN_PAIRS:
        return USUAL_NOISE_M
    apart, along = xy[middle[second]] - xy[middle[first]], unit(direction[first] + direction[second])
    sideways_m = np.abs(apart[:, 0] * along[:, 1] - apart[:, 1] * along[:, 0])
    return coarse(max(_spread_m(sideways_m) / np.sqrt(2), LEAST_NOISE_M))


def _spread_m(sideways_m: np.ndarray) -> float:
    """Sigma by the median absolute deviation, capped by sigma clipping, since many pairs span two roads."""
    core_m = QUARTILE_TO_SIGMA * np.quantile(sideways_m, 0.25)
    for _ in range(TRIMS):
        core_m = MEAN_TO_SIGMA * np.mean(sideways_m[sideways_m <= max(TRIM_SIGMAS * core_m, LANES_M)])
    return min(MAD_TO_SIGMA * np.median(sideways_m), MAX_CORE_RATIO * core_m)
