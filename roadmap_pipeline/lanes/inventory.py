"""The sections, lanes and lane changes of all carriageways, gathered into one set of tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.changes.decoding import Maneuvers, decoded_maneuvers
from roadmap_pipeline.lanes.changes.peaks import lanes_by_maneuvers, peak_maneuvers, steps_of
from roadmap_pipeline.lanes.detection.links import Link
from roadmap_pipeline.lanes.detection.sections import layout_of, shapes_of
from roadmap_pipeline.lanes.reference.line import nearest_candidate
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings


class LaneInventory(NamedTuple):
    """Places in `steps`, `changes` and `peaks` are sample numbers, and `allocated` is indexed by them."""

    sections: pd.DataFrame
    lanes: pd.DataFrame
    allocated: pd.DataFrame
    """One row per sample in a lane: its pass, section, lane, position and `residual_m` from the centre."""
    steps: pd.DataFrame
    changes: pd.DataFrame
    peaks: pd.DataFrame
    """The peak detector's changes, between the lanes nearest to their start and end."""


def inventory_of(
    carriageways: list[list[tuple[Link, float]]], samples: TraceSamples, settings: LaneSettings
) -> LaneInventory:
    """From each carriageway's links and their distances along it. Everything is numbered from 1, in order."""
    parts, last = list[LaneInventory](), {"section": 0, "lanelet": 0, "lane_id": 0, "pass_id": 0}
    for number, chain in enumerate(carriageways, start=1):
        for link, from_m in chain:
            part = _inventory(link, from_m, samples, settings)
            for table in (part.sections, part.lanes):
                table[["carriageway", "link", "roundabout"]] = number, len(parts), link.is_ring
            for name in last:
                for table in part:
                    if name in table:
                        table[name] += last[name] + 1
                last[name] = max(table[name].max() for table in part if name in table and len(table))
            parts.append(part)
    inventory = LaneInventory(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))
    return inventory._replace(allocated=inventory.allocated.set_index("sample").sort_index(kind="stable"))


def _inventory(link: Link, from_m: float, samples: TraceSamples, settings: LaneSettings) -> LaneInventory:
    passes, centres, candidate = link.passes, link.centres, link.candidate
    steps = steps_of(passes, settings.azimuth_step_m)
    peaks = peak_maneuvers(steps, settings)
    if settings.change_method == "peaks":
        changes, candidate = peaks, lanes_by_maneuvers(passes, centres, peaks)
    else:
        changes = decoded_maneuvers(passes, candidate, centres)
    layout = layout_of(link, candidate, samples)
    section = layout.section[link.station]

    def described(maneuvers: Maneuvers, from_candidate: np.ndarray, to_candidate: np.ndarray) -> pd.DataFrame:
        at = section[maneuvers.crossing]
        places = {name: passes.sample[getattr(maneuvers, name)] for name in ("start", "crossing", "end")}
        lanes = {"from_lane": layout.number[at, from_candidate], "to_lane": layout.number[at, to_candidate]}
        return pd.DataFrame(places | {"side": maneuvers.side, "section": at} | lanes)

    lanes_in = layout.number.max(axis=1)
    allocated = {
        "sample": passes.sample,
        "pass_id": passes.pass_id,
        "section": section.astype(np.int32),
        "lane": layout.number[section, candidate].astype(np.int16),
        "lane_id": layout.identity[section, candidate],
        "lanelet": (np.cumsum(lanes_in) - lanes_in)[section] + layout.number[section, candidate] - 1,
        "along_m": passes.along_m + np.float32(from_m),
        "offset_m": passes.offset_m,
        "azimuth_deg": passes.azimuth_deg.astype(np.float32),
        "residual_m": (passes.offset_m - centres[passes.station, candidate]).astype(np.float32),
    }
    sections, lanes = shapes_of(link, from_m, layout, settings)
    return LaneInventory(
        pd.DataFrame(sections),
        pd.DataFrame(lanes).assign(lanelet=np.arange(len(lanes))),
        pd.DataFrame(allocated),
        steps.assign(row=passes.sample[steps["row"]]).rename(columns={"row": "sample"}),
        described(changes, candidate[changes.crossing - 1], candidate[changes.crossing]),
        described(peaks, *(nearest_candidate(passes[rows], centres) for rows in (peaks.start, peaks.end))),
    )
