"""The sections, lanes and lane changes of all carriageways, gathered into one set of tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.changes.decoding import Maneuvers, decoded_maneuvers
from roadmap_pipeline.lanes.changes.peaks import lanes_by_maneuvers, peak_maneuvers, steps_of
from roadmap_pipeline.lanes.detection.carriageways import Carriageway
from roadmap_pipeline.lanes.detection.sections import layout_of, shapes_of
from roadmap_pipeline.lanes.reference.line import nearest_candidate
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


def inventory_of(carriageways: list[Carriageway], settings: LaneSettings) -> LaneInventory:
    """Sections and lane identities are numbered from 1 across the network, a carriageway at a time."""
    parts, last = [], {"section": 0, "lane_id": 0, "pass_id": 0}
    for number, carriageway in enumerate(carriageways, start=1):
        part = _inventory(carriageway, settings)
        part.sections.insert(1, "carriageway", number)
        for name in last:
            for table in part:
                if name in table:
                    table[name] += last[name] + 1
            last[name] = max(table[name].max() for table in part if name in table and len(table))
        parts.append(part)
    inventory = LaneInventory(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))
    return inventory._replace(allocated=inventory.allocated.set_index("sample").sort_index())


def _inventory(carriageway: Carriageway, settings: LaneSettings) -> LaneInventory:
    passes, centres, candidate = carriageway.passes, carriageway.centres, carriageway.candidate
    steps = steps_of(passes, settings.azimuth_step_m)
    peaks = peak_maneuvers(steps, settings)
    if settings.change_method == "peaks":
        changes, candidate = peaks, lanes_by_maneuvers(passes, centres, peaks)
    else:
        changes = decoded_maneuvers(passes, candidate, centres)
    layout = layout_of(carriageway, candidate)
    section = layout.section[passes.station]

    def described(maneuvers: Maneuvers, from_candidate: np.ndarray, to_candidate: np.ndarray) -> pd.DataFrame:
        at = section[maneuvers.crossing]
        places = {name: passes.sample[getattr(maneuvers, name)] for name in ("start", "crossing", "end")}
        lanes = {"from_lane": layout.number[at, from_candidate], "to_lane": layout.number[at, to_candidate]}
        return pd.DataFrame(places | {"side": maneuvers.side, "section": at} | lanes)

    allocated = {
        "sample": passes.sample,
        "pass_id": passes.pass_id,
        "section": section.astype(np.int32),
        "lane": layout.number[section, candidate].astype(np.int16),
        "lane_id": layout.identity[section, candidate],
        "along_m": passes.along_m,
        "offset_m": passes.offset_m,
        "azimuth_deg": passes.azimuth_deg.astype(np.float32),
        "residual_m": (passes.offset_m - centres[passes.station, candidate]).astype(np.float32),
    }
    sections, lanes = shapes_of(carriageway, layout, settings)
    return LaneInventory(
        pd.DataFrame(sections),
        pd.DataFrame(lanes),
        pd.DataFrame(allocated),
        steps.assign(row=passes.sample[steps["row"]]).rename(columns={"row": "sample"}),
        described(changes, candidate[changes.crossing - 1], candidate[changes.crossing]),
        described(peaks, *(nearest_candidate(passes[rows], centres) for rows in (peaks.start, peaks.end))),
    )
