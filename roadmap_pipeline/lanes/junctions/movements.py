"""Each vehicle's movements through junctions, its route, and the turning counts."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, starts_run
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.junctions.turns import MAX_PATH_M, turn_name
from roadmap_pipeline.lanes.samples import SAMPLE_M, TraceSamples

FLARE_M = 30.0
"""An arm's direction is taken this far out, since it curves toward a roundabout's ring."""
COMPASS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"])
MOVEMENT = ["junction", "from_section", "to_section", "from_arm", "to_arm", "turn"]


def vehicle_movements(
    lanelet: np.ndarray, lanelets: pd.DataFrame, samples: TraceSamples, traces: pd.DataFrame
) -> pd.DataFrame:
    """A row for each time that a vehicle is seen both on a way into a junction and on a way out of it.

    Such a way is a section, or a path whose other end is out of view. `lanelet` is each sample's, or 0.
    """
    comes_in, goes_out = lanelets["from_lanelet"] == 0, lanelets["to_lanelet"] == 0
    arm = (lanelets["kind"] == "lane") & lanelets["junction"].isna()
    bounds = run_bounds(samples.piece, lanelet)
    stays = pd.DataFrame({"first": bounds[:-1], "last": bounds[1:] - 1, "lanelet": lanelet[bounds[:-1]]})
    stays = stays.join(lanelets.assign(comes_in=comes_in, goes_out=goes_out), on="lanelet", how="inner")
    stays = stays.sort_index()
    inside_m = (stays["last"] - stays["first"] + 1) * SAMPLE_M * stays["junction"].notna()
    stays = stays.assign(outside_m=stays["first"] * SAMPLE_M - inside_m.cumsum().shift(fill_value=0))
    ways = stays[stays["lanelet"].map(arm | comes_in | goes_out)].reset_index(drop=True)
    before, after = ways.iloc[:-1], ways.iloc[1:].reset_index(drop=True)
    unseen_m = after["outside_m"] - before["outside_m"] - (before["last"] - before["first"]) * SAMPLE_M
    through = (
        (samples.piece[before["last"]] == samples.piece[after["first"]])
        & (before["to_junction"] == after["from_junction"])
        & ~(before["goes_out"] | after["comes_in"])
        & (unseen_m < MAX_PATH_M)
    )
    before, after = before[through], after[through]
    lines, line = Polylines.from_shapely(lanelets["geometry"].to_numpy()), np.arange(len(lanelets))
    approach_deg, exit_deg = (
        pd.Series(heading_of(*lines.direction_at(line, along_m).T), lanelets.index)
        .groupby(lanelets["section"])
        .transform("first")
        for along_m in (lines.length_m - FLARE_M, np.full(len(lines), FLARE_M))
    )
    in_deg = before["from_heading_deg"].where(before["comes_in"], before["lanelet"].map(approach_deg))
    out_deg = after["to_heading_deg"].where(after["goes_out"], after["lanelet"].map(exit_deg))
    enters = before["first"].where(before["comes_in"], before["last"])
    leaves = after["last"].where(after["goes_out"], after["first"])
    table = traces[["trace_id", "vehicle_type"]].iloc[samples.trace[enters]].set_axis(before.index)
    for end, way in (("from", before), ("to", after)):
        table[[f"{end}_section", f"{end}_lane"]] = way[["section", "lane"]]
    return table.assign(
        junction=before["to_junction"],
        from_arm=_compass(in_deg + 180),
        to_arm=_compass(out_deg),
        turn=turn_name(turn_deg(in_deg, out_deg)),
        enter_time_s=samples.time_s[enters],
        leave_time_s=samples.time_s[leaves],
    )


def turning_counts(movements: pd.DataFrame) -> pd.DataFrame:
    """The number of vehicles by movement and vehicle type."""
    return movements.groupby([*MOVEMENT, "vehicle_type"], dropna=False).size().reset_index(name="vehicles")


def _compass(heading_deg: pd.Series) -> np.ndarray:
    return COMPASS[np.rint(heading_deg.to_numpy() / 360 * len(COMPASS)).astype(np.int64) % len(COMPASS)]


def vehicle_routes(fixes: pd.DataFrame, trace: np.ndarray, traces: pd.DataFrame) -> pd.DataFrame:
    """A row per vehicle seen in a lane: where and when it first is, and its sections in order."""
    section = fixes["section"].to_numpy(np.int32, na_value=0)
    row = np.flatnonzero(section)
    row = row[starts_run(trace[row], section[row])]
    sections = pd.Series(section[row].astype(str)).groupby(trace[row]).agg(" ".join)
    first = fixes.iloc[row[starts_run(trace[row])]]
    return first[["trace_id", "lane"]].assign(
        vehicle_type=traces["vehicle_type"].array.take(sections.index.to_numpy()),
        depart_time_s=first["time_s"] - first["time_s"].min(),
        sections=sections.to_numpy(),
    )
