"""How lines connect: where they share a vertex."""

import numpy as np

from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.geometry.angles import dot
from roadmap_pipeline.geometry.polylines import Polylines


def place_keys(xy: np.ndarray) -> np.ndarray:
    """Points to the centimetre as complex numbers, which sort from west to east."""
    xy = np.round(xy, 2)
    return xy[..., 0] + 1j * xy[..., 1]


def place_numbers(xy: np.ndarray) -> np.ndarray:
    """A dense number for each point, the same for points that agree to the centimetre."""
    return np.unique(place_keys(xy), return_inverse=True)[1]


def split_at_shared_vertices(lines: Polylines) -> tuple[Polylines, np.ndarray]:
    """Lines that meet only at their ends, and the number of the line that each was cut from."""
    place = place_numbers(lines.xy)
    is_cut = np.bincount(place)[place] > 1
    is_cut[lines.bounds[:-1]] = is_cut[lines.bounds[1:] - 1] = True
    cuts = np.flatnonzero(is_cut)
    first, last = cuts[:-1], cuts[1:]
    keep = (lines.line[first] == lines.line[last]) & (lines.along_m[last] > lines.along_m[first])
    first, counts = first[keep], (last - first + 1)[keep]
    part, step = expand_runs(counts)
    return Polylines(lines.xy[first[part] + step], bounds_of(counts)), lines.line[first]


def directed(lines: Polylines, line: np.ndarray, forward: np.ndarray) -> Polylines:
    """The lines with these numbers, each reversed unless `forward`."""
    taken = lines.take(line)
    vertex = np.arange(len(taken.xy))
    mirrored = (taken.bounds[:-1] + taken.bounds[1:] - 1)[taken.line] - vertex
    return Polylines(taken.xy[np.where(forward[taken.line], vertex, mirrored)], taken.bounds)


def meeting_pairs(arrives_at: np.ndarray, leaves_from: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, j) with `arrives_at[i] == leaves_from[j]`."""
    order = np.argsort(leaves_from, kind="stable")
    low, high = (np.searchsorted(leaves_from[order], arrives_at, side) for side in ("left", "right"))
    arriving, place = expand_runs(high - low)
    return arriving, order[low[arriving] + place]


def turn_cosine(lines: Polylines, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """From the end of each line `before` on to the start of `after`: 1 is straight on, -1 straight back."""
    arriving = lines.direction_at(before, lines.length_m[before])
    return dot(arriving, lines.direction_at(after, np.zeros(len(after))))
