"""Seeds: the rough lines from which reference lines are fitted."""

import heapq
from collections.abc import Iterator

import numpy as np
import shapely

from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.lanes.reference.fitting import NEAR_M
from roadmap_pipeline.lanes.reference.line import MIN_LINE_M, ReferenceLine, passes_along
from roadmap_pipeline.lanes.samples import SAMPLE_M, TraceSamples


def seeds_from_traffic(
    samples: TraceSamples, free: np.ndarray, noisy: np.ndarray, junction: np.ndarray
) -> Iterator[np.ndarray]:
    """Single vehicles' paths between junctions, those with the most traffic around them first.

    The caller updates `free` and `noisy` as it goes. No seed runs over samples that have been tried.
    """
    _, cell, count = np.unique(cell_keys(samples.xy, NEAR_M), return_inverse=True, return_counts=True)
    traffic = np.append(0, np.cumsum(count[cell]))
    untried = samples.fitted & ~junction
    queue = [(0, 0, len(samples))]
    while queue:
        _, low, high = heapq.heappop(queue)
        usable = untried[low:high] & free[low:high] & ~noisy[low:high]
        bounds = low + run_bounds(usable, samples.piece[low:high])
        if len(bounds) == 2 and usable[0] and (high - low) * SAMPLE_M >= MIN_LINE_M:
            yield samples.xy[low:high]
            line = ReferenceLine.through(samples.xy[low:high])
            near = samples.around(line.xy)
            beside = passes_along(line, samples, near[untried[near] & free[near]])
            untried[beside.sample[np.abs(beside.offset_m) < NEAR_M]] = False
            continue
        for run in np.flatnonzero(usable[bounds[:-1] - low] & (np.diff(bounds) * SAMPLE_M >= MIN_LINE_M)):
            heapq.heappush(queue, (traffic[bounds[run]] - traffic[bounds[run + 1]], *bounds[run : run + 2]))


def seeds_along(lines: np.ndarray) -> list[np.ndarray]:
    """A user's lines, joined where they meet end to end, in both directions and longest first."""
    merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))
    merged = merged[np.argsort(-shapely.length(merged), kind="stable")]
    return [shapely.get_coordinates(line)[::way] for line in merged for way in (1, -1)]
