"""Links: one direction of a road between junctions and tapers, with its lanes and the traffic in them."""

from dataclasses import dataclass, field, replace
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

PRECISE_SHARE, FEW_VEHICLES = 1 / 3, 20
"""Once this share of the traffic is in lanes, a road with fewer vehicles need not rule out chance."""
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
    is_ring: bool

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
    Roads that were refused are tried again if the others have shown that the positions are precise.
    """
    search = _Search(samples, settings, np.ones(len(samples), bool), np.zeros(len(samples), bool))
    junction, rings = in_parallel(partial(in_junction, samples), partial(roundabouts, samples))
    for ring_xy in rings if lines is None else ():
        search.add(fit_ring(ring_xy, samples, search.free), is_ring=True)
    seeds = (
        seeds_from_traffic(samples, search.free, search.noisy, junction)
        if lines is None
        else seeds_along(lines)
    )
    for seed_xy in seeds:
        for line in fit_reference_lines(
            seed_xy, samples, search.free, junction, settings.min_vehicles, lines is None
        ):
            search.add(line)
    if np.count_nonzero(~search.free & samples.fitted) > PRECISE_SHARE * np.count_nonzero(
        samples.fitted & ~junction
    ):
        for line, is_ring in search.refused.copy():
            search.add(line, is_ring, precise=True)
    return search.links, search.noisy & search.free


@dataclass
class _Search:
    samples: TraceSamples
    settings: LaneSettings
    free: np.ndarray
    """The samples that no link has taken."""
    noisy: np.ndarray
    links: list[Link] = field(default_factory=list)
    refused: list[tuple[ReferenceLine, bool]] = field(default_factory=list)

    def add(
        self, line: ReferenceLine, is_ring: bool = False, precise: bool = False, whole: bool = True
    ) -> None:
        """Add the line's link or, if its traffic scatters, one for each part where it does not."""
        samples, settings = self.samples, self.settings
        sample = samples.around(line.xy)
        passes = passes_along(line, samples, sample[self.free[sample]])
        same_way = dot(line.tangent[passes.station], samples.direction(passes.sample)) > 0  # some only stand
        fitted = passes[same_way & (samples.weight[passes.sample] > 0)]
        centres = ridge_centres(fitted, samples.weight[fitted.sample], len(line), settings)
        if not centres.size:
            return
        vehicles = len(np.unique(samples.trace[fitted.sample]))
        trusted = precise and vehicles < FEW_VEHICLES
        if not trusted and not enough_vehicles(vehicles, centres, settings):
            self.refused.append((line, is_ring))
        elif (spread_m := lane_spread_m(fitted, centres, settings, trusted)) > settings.max_spread_m:
            self.noisy[passes.sample[np.abs(passes.offset_m) < ON_ROAD_M]] = True
            if vehicles < FEW_VEHICLES and whole:
                self.refused.append((line, is_ring))
            elif whole and not is_ring:
                for part in line.parts(resolved_stations(fitted, centres, settings)):
                    self.add(part, whole=False)
        else:
            self.noisy[passes.sample] = False
            passes, candidate = _in_lanes(passes, centres, samples, settings)
            if len(np.unique(samples.trace[passes.sample])) >= settings.min_vehicles:
                self.free[passes.sample] = False
                self.links.append(
                    Link(line, centres, spread_m, passes, candidate, np.array([0, len(line)]), is_ring)
                )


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
