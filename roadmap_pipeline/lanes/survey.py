"""Everything found on the carriageways, gathered in network-wide tables of samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.carriageways import Carriageway
from roadmap_pipeline.lanes.decoding import decoded_maneuvers
from roadmap_pipeline.lanes.frame import Maneuvers, nearest_track
from roadmap_pipeline.lanes.peaks import peak_maneuvers, steps_of, tracks_by_maneuvers
from roadmap_pipeline.lanes.sections import layout_of, shapes_of
from roadmap_pipeline.lanes.settings import LaneSettings


class Survey(NamedTuple):
    """Places in `steps`, `changes` and `peaks` are sample numbers, and `driven` is indexed by them."""

    sections: pd.DataFrame
    lanes: pd.DataFrame
    driven: pd.DataFrame
    """One row per sample in a lane: its visit, section, lane, place and `miss_m` from the lane's centre."""
    steps: pd.DataFrame
    changes: pd.DataFrame
    peaks: pd.DataFrame
    """The peak detector's changes, between the lanes nearest to their start and end."""


def survey_of(carriageways: list[Carriageway], settings: LaneSettings) -> Survey:
    """Sections and lane identities are numbered from 1 across the network, a carriageway at a time."""
    parts, last = [], {"section": 0, "lane_id": 0, "visit": 0}
    for number, carriageway in enumerate(carriageways, start=1):
        part = _survey(carriageway, settings)
        part.sections.insert(1, "carriageway", number)
        for name in last:
            for table in part:
                if name in table:
                    table[name] += last[name] + 1
            last[name] = max(table[name].max() for table in part if name in table and len(table))
        parts.append(part)
    survey = Survey(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))
    return survey._replace(driven=survey.driven.set_index("sample").sort_index())


def _survey(carriageway: Carriageway, settings: LaneSettings) -> Survey:
    visits, centres, track = carriageway.visits, carriageway.centres, carriageway.track
    steps = steps_of(visits, settings.azimuth_step_m)
    peaks = peak_maneuvers(steps, settings)
    if settings.change_method == "peaks":
        changes, track = peaks, tracks_by_maneuvers(visits, centres, peaks)
    else:
        changes = decoded_maneuvers(visits, track, centres)
    layout = layout_of(carriageway, track)
    section = layout.section[visits.station]

    def described(maneuvers: Maneuvers, from_track: np.ndarray, to_track: np.ndarray) -> pd.DataFrame:
        at = section[maneuvers.crossing]
        places = {name: visits.sample[getattr(maneuvers, name)] for name in ("start", "crossing", "end")}
        lanes = {"from_lane": layout.number[at, from_track], "to_lane": layout.number[at, to_track]}
        return pd.DataFrame(places | {"side": maneuvers.side, "section": at} | lanes)

    driven = {
        "sample": visits.sample,
        "visit": visits.visit,
        "section": section.astype(np.int32),
        "lane": layout.number[section, track].astype(np.int16),
        "lane_id": layout.identity[section, track],
        "along_m": visits.along_m,
        "offset_m": visits.offset_m,
        "azimuth_deg": visits.azimuth_deg.astype(np.float32),
        "miss_m": (visits.offset_m - centres[visits.station, track]).astype(np.float32),
    }
    sections, lanes = shapes_of(carriageway, layout, settings)
    return Survey(
        pd.DataFrame(sections),
        pd.DataFrame(lanes),
        pd.DataFrame(driven),
        steps.assign(row=visits.sample[steps["row"]]).rename(columns={"row": "sample"}),
        described(changes, track[changes.crossing - 1], track[changes.crossing]),
        described(peaks, *(nearest_track(visits[rows], centres) for rows in (peaks.start, peaks.end))),
    )
