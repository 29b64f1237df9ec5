"""Sections: the stretches of a carriageway within which lanes keep their numbers."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline.lanes.detection.carriageways import Carriageway, with_cuts
from roadmap_pipeline.lanes.reference.line import STATION_M
from roadmap_pipeline.lanes.settings import LaneSettings

MAX_UNUSED_M = 60.0
"""A lane runs on through a stretch this long that nobody drove, such as one that a parked van blocks."""
TOLERANCE_M = 0.02
"""Lines are simplified to within this, which is below any tracker's noise."""


@dataclass(frozen=True)
class Layout:
    """A carriageway's sections and lanes. Sections and identities are counted from 0, lane numbers from 1."""

    section: np.ndarray
    """By station."""
    number: np.ndarray
    """By section and candidate, from the right; 0 where the candidate is no lane."""
    identity: np.ndarray
    """By section and candidate; equal along a lane."""


def layout_of(carriageway: Carriageway, candidate: np.ndarray) -> Layout:
    """Cut at junctions and wherever a lane begins or ends."""
    station = carriageway.passes.station
    used = np.zeros(carriageway.centres.shape, bool)
    used[station, candidate] = True
    changes = np.flatnonzero((np.diff(candidate) != 0) & (np.diff(carriageway.passes.pass_id) == 0))
    used[station[changes + 1], candidate[changes]] = True
    closed = ndimage.grey_closing(used, (int(MAX_UNUSED_M / STATION_M) + 1, 1), mode="nearest")
    used |= closed & np.isfinite(carriageway.centres)
    cuts = with_cuts(carriageway.junctions, np.flatnonzero(np.diff(used, axis=0).any(axis=1)) + 1)

    present = np.logical_or.reduceat(used, cuts[:-1])
    offset_m = np.add.reduceat(np.nan_to_num(carriageway.centres), cuts[:-1])
    offset_m /= np.add.reduceat(np.isfinite(carriageway.centres), cuts[:-1]).clip(1)
    rank = np.argsort(np.argsort(np.where(present, -offset_m, np.inf), axis=1, kind="stable"), axis=1)
    identity, _ = ndimage.label(present, structure=[[0, 1, 0]] * 3)
    return Layout(np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)), (rank + 1) * present, identity - 1)


def shapes_of(
    carriageway: Carriageway, layout: Layout, settings: LaneSettings
) -> tuple[list[dict], list[dict]]:
    """A record for each section that has lanes, and for each of its lanes."""
    line, sections, lanes = carriageway.line, [], []
    for section in np.flatnonzero(layout.number.any(axis=1)):
        low, high = np.searchsorted(layout.section, [section, section + 1])
        span = slice(low, high + 1)
        candidates = np.argsort(layout.number[section])[-layout.number[section].max() :]
        centres_m = np.column_stack([_filled(carriageway.centres[:, candidate]) for candidate in candidates])
        borders_m = _borders(centres_m, settings)
        borders = [_line(line.beside(border_m)[span]) for border_m in borders_m.T]
        heading_deg = float(heading_of(*line.tangent[span].sum(axis=0)))
        sections.append(
            {
                "section": section,
                "from_m": line.along_m[span][0],
                "to_m": line.along_m[span][-1],
                "spread_m": carriageway.spread_m,
                "geometry": _line(line.xy[span]),
            }
        )
        lanes += [
            {
                "section": section,
                "lane": place + 1,
                "lane_id": layout.identity[section, candidate],
                "offset_m": centres_m[span, place].mean(),
                "width_m": (borders_m[span, place] - borders_m[span, place + 1]).mean(),
                "heading_deg": heading_deg,
                "geometry": _line(line.beside(centres_m[:, place])[span]),
                "right": borders[place],
                "left": borders[place + 1],
            }
            for place, candidate in enumerate(candidates)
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


def _line(xy: np.ndarray) -> shapely.LineString:
    return shapely.simplify(shapely.linestrings(xy), TOLERANCE_M)
