"""Links: one direction of a road between junctions and tapers, with its lanes and the traffic in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from roadmap_pipeline.compute.kernels import in_parallel
from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import dot
from roadmap_pipeline.lanes.changes.decoding import decode_lanes
from roadmap_pipeline.lanes.detection.jenks import jenks_centres
from roadmap_pipeline.lanes.detection.resolution import enough_vehicles, lane_spread_m, resolved_stations
from roadmap_pipeline.lanes.detection.ridges import ridge_centres
from roadmap_pipeline.lanes.junctions.areas import in_junction, roundabouts
from roadmap_pipeline.lanes.reference.fitting import ON_ROAD_M, fit_reference_lines, fit_ring
from roadmap_pipeline.lanes.reference.line import Passes, ReferenceLine, passes_along
from roadmap_pipeline.lanes.reference.seeds import seeds_along, seeds_from_traffic
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings

SHIFT_SHARE, SHIFT_STATIONS = 0.8, 3
"""If this share of a lane's vehicles moves over within this many stations, the lane itself shifts."""


@dataclass(frozen=True)
class Link:
    line: ReferenceLine
    centres: np.ndarray
    """Offsets by station and candidate lane, as described in `ridges`."""
    spread_m: float
    passes: Passes
    """The samples that are in one of its lanes."""
    candidate: np.ndarray
    """The candidate lane of each of them."""
    cuts: np.ndarray
    """The stations at which paths leave or join it, with 0 and the number of stations."""
    is_ring: bool = False

    @property
    def station(self) -> np.ndarray:
        """The station at or before each sample, so that a section holds just the samples between its cuts."""
        station = self.passes.station
        return np.where(self.passes.along_m < self.line.along_m[station], station - 1, station)


def find_links(
    samples: TraceSamples, settings: LaneSettings, lines: np.ndarray | None = None
) -> tuple[list[Link], np.ndarray]:
    """The links, along a user's `lines` if given, and which samples scatter too widely for lanes.

    Roundabouts come first. Each link takes its samples away from the later ones, so no road is found twice.
    """
    links, free, noisy = [], np.ones(len(samples), bool), np.zeros(len(samples), bool)
    for line, is_ring in _reference_lines(samples, free, noisy, settings, lines):
        for link in _links_along(line, samples, free, noisy, settings):
            free[link.passes.sample] = False
            links.append(replace(link, is_ring=is_ring))
    return links, noisy & free


def _reference_lines(
    samples: TraceSamples,
    free: np.ndarray,
    noisy: np.ndarray,
    settings: LaneSettings,
    lines: np.ndarray | None,
) -> Iterator[tuple[ReferenceLine, bool]]:
    """Each line, fitted to the samples that are still `free` by then, and whether it is a roundabout's."""
    junction, rings = in_parallel(partial(in_junction, samples), partial(roundabouts, samples))
    for ring_xy in rings if lines is None else ():
        yield fit_ring(ring_xy, samples, free), True
    for seed_xy in (
        seeds_from_traffic(samples, free, noisy, junction) if lines is None else seeds_along(lines)
    ):
        for line in fit_reference_lines(
            seed_xy, samples, free, junction, settings.min_vehicles, lines is None
        ):
            yield line, False


def _links_along(
    line: ReferenceLine,
    samples: TraceSamples,
    free: np.ndarray,
    noisy: np.ndarray,
    settings: LaneSettings,
    split: bool = True,
) -> Iterator[Link]:
    """The line's link or, if its traffic scatters, one for each part where it does not. Marks `noisy`."""
    sample = samples.around(line.xy)
    passes = passes_along(line, samples, sample[free[sample]])
    same_way = dot(line.tangent[passes.station], samples.direction(passes.sample)) > 0  # some only stand
    fitted = passes[same_way & (samples.weight[passes.sample] > 0)]
    centres = ridge_centres(fitted, samples.weight[fitted.sample], len(line), settings)
    if not centres.size or not enough_vehicles(samples.trace[fitted.sample], centres, settings):
        return
    spread_m = lane_spread_m(fitted, centres, settings)
    if spread_m > settings.max_spread_m:
        noisy[passes.sample[np.abs(passes.offset_m) < ON_ROAD_M]] = True
        for part in line.parts(resolved_stations(fitted, centres, settings)) if split else ():
            yield from _links_along(part, samples, free, noisy, settings, split=False)
        return
    noisy[passes.sample] = False
    passes, candidate = _in_lanes(passes, centres, samples, settings)
    if len(np.unique(samples.trace[passes.sample])) >= settings.min_vehicles:
        yield Link(line, centres, spread_m, passes, candidate, np.array([0, len(line)]))


def with_jenks_lanes(link: Link, samples: TraceSamples, settings: LaneSettings) -> Link:
    """The link with the paper's lanes, found afresh between each two cuts; unchanged if there are none."""
    passes = replace(link.passes, station=link.station)
    centres = jenks_centres(passes[samples.fitted[passes.sample]], link.cuts, settings)
    starts = starts_run(passes.pass_id, np.searchsorted(link.cuts, passes.station, side="right"))
    if not centres.size:
        return link
    passes, candidate = _in_lanes(replace(passes, pass_id=np.cumsum(starts)), centres, samples, settings)
    return replace(link, centres=centres, passes=passes, candidate=candidate) if len(passes) else link


def _at_shift(
    passes: Passes, candidate: np.ndarray, crosses: np.ndarray, settings: LaneSettings
) -> np.ndarray:
    """The samples where a lane shifts: most of its vehicles move over, and make up most of the next's."""
    leaving, joining, present = np.zeros((3, passes.station.max(initial=0) + 1, candidate.max(initial=0) + 2))
    np.add.at(leaving, (passes.station[crosses], np.roll(candidate, 1)[crosses]), 1)
    np.add.at(joining, (passes.station[crosses], candidate[crosses]), 1)
    arrives = starts_run(passes.pass_id, passes.station)
    np.add.at(present, (passes.station[arrives], candidate[arrives]), 1)
    most = np.maximum(
        SHIFT_SHARE * maximum_filter1d(present, 2 * SHIFT_STATIONS + 1, axis=0), settings.min_vehicles
    )
    empties, fills = (
        (convolve1d(n, np.ones(SHIFT_STATIONS), axis=0) >= most).any(axis=1) for n in (leaving, joining)
    )
    return maximum_filter1d(empties & fills, SHIFT_STATIONS)[passes.station]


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
