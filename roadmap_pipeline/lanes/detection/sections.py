"""Sections: the stretches of a link within which lanes keep their numbers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline.lanes.changes.decoding import SETTLED_M
from roadmap_pipeline.lanes.detection.links import Link
from roadmap_pipeline.lanes.reference.line import STATION_M
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings

MIN_SECTION_M = 10.0
"""A lane that begins or ends this near to another cut does so at that cut."""
MAX_UNUSED_M = 60.0
"""A lane runs on through a stretch this long that nobody drove, such as one that a parked van blocks."""
VIEW_EDGE_M = 16.0
"""The edge of the view may cross a road at a slant, so a lane can come into view this far along a link."""
TOLERANCE_M = 0.02
"""Lines are simplified to within this, which is below any tracker's noise."""


@dataclass(frozen=True)
class Layout:
    """A link's sections and lanes. Sections and identities are counted from 0, lane numbers from 1."""

    section: np.ndarray
    """By station."""
    number: np.ndarray
    """By section and candidate, from the right; 0 where the candidate is no lane."""
    identity: np.ndarray
    """By section and candidate; equal along a lane."""


def with_cuts(cuts: np.ndarray, stations: Iterable[int], min_gap_m: float) -> np.ndarray:
    """`cuts`, and in order each of the stations that is at least `min_gap_m` from all others."""
    for station in stations:
        if np.abs(cuts - station).min() * STATION_M >= min_gap_m:
            cuts = np.append(cuts, station)
    return np.sort(cuts)


def layout_of(link: Link, candidate: np.ndarray, samples: TraceSamples) -> Layout:
    """Cut where paths leave or join the link, and wherever a lane begins or ends."""
    station = link.station
    used = np.zeros(link.centres.shape, bool)
    used[station, candidate] = True
    changes = np.flatnonzero((np.diff(candidate) != 0) & (np.diff(link.passes.pass_id) == 0))
    used[station[changes + 1], candidate[changes]] = True
    settled = np.abs(link.passes.offset_m - link.centres[link.passes.station, candidate]) < SETTLED_M
    reach = round(MAX_UNUSED_M / STATION_M / 2)
    for end, way in zip(samples.piece_ends, (1, -1), strict=True):
        # A lane in which a trace starts or ends near the link's end goes on out of view.
        at_edge = (end[link.passes.sample] == link.passes.sample) & (
            np.arange(len(used))[::way][station] * STATION_M < VIEW_EDGE_M
        )
        used[::way][0, candidate[at_edge & settled]] = True
    closed = ndimage.binary_closing(np.pad(used, ((reach, reach), (0, 0))), np.ones((2 * reach + 1, 1)))[
        reach:-reach
    ]
    used = closed & np.isfinite(link.centres)
    used[station, candidate] = True
    cuts = with_cuts(link.cuts, np.flatnonzero(np.diff(used, axis=0).any(axis=1)) + 1, MIN_SECTION_M)

    present = np.logical_or.reduceat(used, cuts[:-1])
    offset_m = np.add.reduceat(np.nan_to_num(link.centres), cuts[:-1])
    offset_m /= np.add.reduceat(np.isfinite(link.centres), cuts[:-1]).clip(1)
    rank = np.argsort(np.argsort(np.where(present, -offset_m, np.inf), axis=1, kind="stable"), axis=1)
    identity, _ = ndimage.label(present, structure=[[0, 1, 0]] * 3)
    return Layout(np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)), (rank + 1) * present, identity - 1)


def shapes_of(
    link: Link, from_m: float, layout: Layout, settings: LaneSettings
) -> tuple[list[dict], list[dict]]:
    """A record for each section that has lanes, and for each of its lanes."""
    line, sections, lanes = link.line, [], []
    for section in np.flatnonzero(layout.number.any(axis=1)):
        low, high = np.searchsorted(layout.section, [section, section + 1])
        span = slice(low, high + 1)
        candidates = np.argsort(layout.number[section])[-layout.number[section].max() :]
        centres_m = np.column_stack([_filled(link.centres[:, candidate]) for candidate in candidates])
        borders_m = _borders(centres_m, settings)
        borders = [simplified(line.beside(border_m)[span]) for border_m in borders_m.T]
        heading_deg = float(heading_of(*line.tangent[span].sum(axis=0)))
        place = {
            "section": section,
            "from_m": from_m + line.along_m[low],
            "to_m": from_m + line.along_m[span][-1],
        }
        sections.append(place | {"spread_m": link.spread_m, "geometry": simplified(line.xy[span])})
        lanes += [
            place
            | {
                "lane": column + 1,
                "lane_id": layout.identity[section, candidate],
                "offset_m": centres_m[span, column].mean(),
                "width_m": (borders_m[span, column] - borders_m[span, column + 1]).mean(),
                "heading_deg": heading_deg,
                "geometry": simplified(line.beside(centres_m[:, column])[span]),
                "right": borders[column],
                "left": borders[column + 1],
            }
            for column, candidate in enumerate(candidates)
        ]
    return sections, lanes


def _filled(centre_m: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(centre_m))
    return np.interp(np.arange(len(centre_m)), known, centre_m[known])


def _borders(centres_m: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """Midway between centres; an outer lane is as wide as the space to its neighbour, within the limits."""
    gaps_m = -np.diff(centres_m, axis=1)
    outer_m = gaps_m[:, [0, -1]] if gaps_m.size else np.full((len(centres_m), 2), settings.lane_width_m)
    half_m = outer_m.clip(settings.min_lane_width_m, settings.max_lane_width_m) / 2
    return np.column_stack(
        [centres_m[:, 0] + half_m[:, 0], centres_m[:, 1:] + gaps_m / 2, centres_m[:, -1] - half_m[:, 1]]
    )


def simplified(xy: np.ndarray) -> shapely.LineString:
    return shapely.simplify(shapely.linestrings(xy), TOLERANCE_M)
