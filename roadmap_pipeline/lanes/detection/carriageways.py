"""Carriageways: one direction of a road with its reference line, its lanes and the traffic in them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.lanes.changes.decoding import decode_lanes
from roadmap_pipeline.lanes.detection.jenks import jenks_centres
from roadmap_pipeline.lanes.detection.resolution import TOO_FEW, TOO_NOISY, enough_vehicles, lane_spread_m
from roadmap_pipeline.lanes.detection.ridges import ridge_centres
from roadmap_pipeline.lanes.reference.fitting import ON_ROAD_M, driven_parts, fit_reference_line
from roadmap_pipeline.lanes.reference.line import STATION_M, Passes, ReferenceLine, passes_along
from roadmap_pipeline.lanes.reference.seeds import seeds_along, seeds_from_traffic
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings

MIN_SECTION_M = 20.0
"""Junctions and changes of lane count that lie closer together share one cut."""
SHIFT_SHARE, SHIFT_STATIONS = 0.8, 3
"""If this share of a lane's vehicles moves over within this many stations, the lane itself shifts."""


@dataclass(frozen=True)
class Carriageway:
    line: ReferenceLine
    centres: np.ndarray
    """Offsets by station and candidate, as described in `ridges`."""
    junctions: np.ndarray
    """The stations at which a junction cuts it, with 0 and the number of stations."""
    spread_m: float
    passes: Passes
    """The samples that are in one of its lanes."""
    candidate: np.ndarray


def find_carriageways(
    samples: TraceSamples, junction_xy: np.ndarray, settings: LaneSettings, lines: np.ndarray | None = None
) -> tuple[list[Carriageway], np.ndarray]:
    """The carriageways, along a user's `lines` if given, and which samples scatter too widely for lanes.

    Each takes its samples away from the later ones, so that no road is found twice.
    """
    carriageways, free, noisy = [], np.ones(len(samples), bool), np.zeros(len(samples), bool)
    for seed_xy in seeds_from_traffic(samples, free) if lines is None else seeds_along(lines):
        for part in driven_parts(seed_xy, samples, free):
            line = fit_reference_line(part, samples, free, settings.min_vehicles, grow=lines is None)
            found = TOO_FEW if line is None else _carriageway(line, samples, free, junction_xy, settings)
            if isinstance(found, Carriageway):
                free[found.passes.sample] = False
                carriageways.append(found)
            elif found == TOO_NOISY:
                noisy[passes_along(part, samples, samples.around(part.xy)).sample] = True
    return carriageways, noisy


def with_cuts(cuts: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """`cuts`, and in order each candidate station that leaves no section shorter than `MIN_SECTION_M`."""
    for station in candidates:
        if np.abs(cuts - station).min() * STATION_M >= MIN_SECTION_M:
            cuts = np.append(cuts, station)
    return np.sort(cuts)


def _carriageway(
    line: ReferenceLine,
    samples: TraceSamples,
    free: np.ndarray,
    junction_xy: np.ndarray,
    settings: LaneSettings,
) -> Carriageway | str:
    sample = samples.around(line.xy)
    passes = passes_along(line, samples, sample[free[sample]])
    fitted = passes[samples.fitted[passes.sample]]
    centres = ridge_centres(fitted, len(line), settings)
    if not centres.size or not enough_vehicles(samples.trace[fitted.sample], centres, settings):
        return TOO_FEW
    spread_m = lane_spread_m(fitted, centres, settings)
    if spread_m > settings.max_spread_m:
        return TOO_NOISY

    along_m, offset_m = line.locate(junction_xy, np.zeros_like(junction_xy))
    at_junction = line.station_at(np.sort(along_m[np.abs(offset_m) < ON_ROAD_M]))
    junctions = with_cuts(np.array([0, len(line)]), at_junction)
    passes, candidate = _in_lanes(passes, centres, samples, settings)
    if settings.lane_method == "jenks" and len(passes):
        centres = jenks_centres(passes[samples.fitted[passes.sample]], junctions, settings)
        starts = starts_run(passes.pass_id, np.searchsorted(junctions, passes.station, side="right"))
        passes, candidate = _in_lanes(replace(passes, pass_id=np.cumsum(starts)), centres, samples, settings)
    return Carriageway(line, centres, junctions, spread_m, passes, candidate) if len(passes) else TOO_FEW


def _at_shift(
    passes: Passes, candidate: np.ndarray, crosses: np.ndarray, settings: LaneSettings
) -> np.ndarray:
    """The samples where most of a lane's vehicles move over at one spot: the lane itself shifts there."""
    shape = (passes.station.max(initial=0) + 1, candidate.max(initial=0) + 2)
    leaving, present = np.zeros(shape), np.zeros(shape)
    np.add.at(leaving, (passes.station[crosses], np.roll(candidate, 1)[crosses]), 1)
    arrives = starts_run(passes.pass_id, passes.station)
    np.add.at(present, (passes.station[arrives], candidate[arrives]), 1)
    leaving = convolve1d(leaving, np.ones(SHIFT_STATIONS), axis=0)
    most = SHIFT_SHARE * maximum_filter1d(present, 2 * SHIFT_STATIONS + 1, axis=0)
    shifts = (leaving >= np.maximum(most, settings.min_vehicles)).any(axis=1)
    return maximum_filter1d(shifts, SHIFT_STATIONS)[passes.station]


def _in_lanes(
    passes: Passes, centres: np.ndarray, samples: TraceSamples, settings: LaneSettings
) -> tuple[Passes, np.ndarray]:
    """The samples in a lane, and their candidates.

    A pass ends where it leaves the lanes, and where its lane shifts. Neither is a lane change.
    """
    candidate = decode_lanes(passes, centres, samples, settings)
    crosses = starts_run(candidate) & ~starts_run(passes.pass_id, candidate >= 0)
    candidate[crosses & _at_shift(passes, candidate, crosses, settings)] = -1
    starts = starts_run(passes.pass_id, candidate >= 0)
    return replace(passes, pass_id=np.cumsum(starts))[candidate >= 0], candidate[candidate >= 0]
