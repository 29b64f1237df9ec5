"""Carriageways: one direction of a road with its reference line, its lanes and the traffic in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.lanes.chains import Chain
from roadmap_pipeline.lanes.decoding import decode_tracks
from roadmap_pipeline.lanes.frame import STATION_M, ReferenceLine, Visits, visits_to
from roadmap_pipeline.lanes.jenks import jenks_centres
from roadmap_pipeline.lanes.reference import ON_ROAD_M, driven_parts, fit_reference_line
from roadmap_pipeline.lanes.resolution import TOO_FEW, TOO_NOISY, enough_vehicles, lane_spread_m
from roadmap_pipeline.lanes.ridges import ridge_centres
from roadmap_pipeline.lanes.samples import Samples
from roadmap_pipeline.lanes.settings import LaneSettings

MIN_SECTION_M = 20.0
"""Junctions and changes of lane count that lie closer together share one cut."""
SHIFT_SHARE, SHIFT_STATIONS = 0.8, 3
"""Drivers who choose where to change never do so this unanimously within this few stations."""


@dataclass(frozen=True)
class Carriageway:
    line: ReferenceLine
    centres: np.ndarray
    """Offsets by station and track, as described in `ridges`."""
    junctions: np.ndarray
    """The stations at which a junction cuts it, with 0 and the number of stations."""
    spread_m: float
    visits: Visits
    """The samples that are in one of its lanes."""
    track: np.ndarray


def find_carriageways(
    chains: Iterable[Chain], samples: Samples, junction_xy: np.ndarray, settings: LaneSettings
) -> Iterator[tuple[Chain, Carriageway | str]]:
    """For each driven part of each chain, its carriageway or the reason why it has none.

    A carriageway takes its samples away from later chains, so a road that the map draws twice is found once.
    """
    free = np.ones(len(samples), bool)
    for chain in chains:
        for part in driven_parts(chain.xy, samples, free):
            line = fit_reference_line(part, samples, free, settings.min_vehicles, chain.grows)
            found = TOO_FEW if line is None else _carriageway(line, samples, free, junction_xy, settings)
            if isinstance(found, Carriageway):
                free[found.visits.sample] = False
            yield chain, found


def with_cuts(cuts: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """`cuts`, and in order each candidate station that leaves no section shorter than `MIN_SECTION_M`."""
    for station in candidates:
        if np.abs(cuts - station).min() * STATION_M >= MIN_SECTION_M:
            cuts = np.append(cuts, station)
    return np.sort(cuts)


def _carriageway(
    line: ReferenceLine, samples: Samples, free: np.ndarray, junction_xy: np.ndarray, settings: LaneSettings
) -> Carriageway | str:
    sample = samples.around(line.xy)
    visits = visits_to(line, samples, sample[free[sample]])
    fitted = visits[samples.fitted[visits.sample]]
    centres = ridge_centres(fitted, len(line), settings)
    if not centres.size or not enough_vehicles(samples.trace[fitted.sample], centres, settings):
        return TOO_FEW
    spread_m = lane_spread_m(fitted, centres, settings)
    if spread_m > settings.max_spread_m:
        return TOO_NOISY

    along_m, offset_m = line.locate(junction_xy, np.zeros_like(junction_xy))
    at_junction = line.station_at(np.sort(along_m[np.abs(offset_m) < ON_ROAD_M]))
    junctions = with_cuts(np.array([0, len(line)]), at_junction)
    visits, track = _in_lanes(visits, centres, samples, settings)
    if settings.lane_method == "jenks" and len(visits):
        centres = jenks_centres(visits[samples.fitted[visits.sample]], junctions, settings)
        starts = starts_run(visits.visit, np.searchsorted(junctions, visits.station, side="right"))
        visits, track = _in_lanes(replace(visits, visit=np.cumsum(starts)), centres, samples, settings)
    return Carriageway(line, centres, junctions, spread_m, visits, track) if len(visits) else TOO_FEW


def _at_shift(visits: Visits, track: np.ndarray, crosses: np.ndarray, settings: LaneSettings) -> np.ndarray:
    """The samples where most of a lane's vehicles move over at one spot: the lane itself shifts there."""
    shape = (visits.station.max(initial=0) + 1, track.max(initial=0) + 2)
    leaving, present = np.zeros(shape), np.zeros(shape)
    np.add.at(leaving, (visits.station[crosses], np.roll(track, 1)[crosses]), 1)
    arrives = starts_run(visits.visit, visits.station)
    np.add.at(present, (visits.station[arrives], track[arrives]), 1)
    leaving = convolve1d(leaving, np.ones(SHIFT_STATIONS), axis=0)
    most = SHIFT_SHARE * maximum_filter1d(present, 2 * SHIFT_STATIONS + 1, axis=0)
    shifts = (leaving >= np.maximum(most, settings.min_vehicles)).any(axis=1)
    return maximum_filter1d(shifts, SHIFT_STATIONS)[visits.station]


def _in_lanes(
    visits: Visits, centres: np.ndarray, samples: Samples, settings: LaneSettings
) -> tuple[Visits, np.ndarray]:
    """The samples in a lane, and their tracks.

    A visit ends where it leaves the lanes, and where its lane shifts. Neither is a lane change.
    """
    track = decode_tracks(visits, centres, samples, settings)
    crosses = starts_run(track) & ~starts_run(visits.visit, track >= 0)
    track[crosses & _at_shift(visits, track, crosses, settings)] = -1
    starts = starts_run(visits.visit, track >= 0)
    return replace(visits, visit=np.cumsum(starts))[track >= 0], track[track >= 0]
