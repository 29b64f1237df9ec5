"""From links to a connected network of lanes and paths, with every sample allocated to it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.lanes.detection.links import Link, with_jenks_lanes
from roadmap_pipeline.lanes.inventory import LaneInventory, inventory_of
from roadmap_pipeline.lanes.junctions.graph import lane_graph
from roadmap_pipeline.lanes.junctions.paths import find_paths, follow_paths, gaps_of
from roadmap_pipeline.lanes.junctions.turns import carriageways_of, cut_at_turns
from roadmap_pipeline.lanes.samples import TraceSamples
from roadmap_pipeline.lanes.settings import LaneSettings


class LaneNetwork(NamedTuple):
    inventory: LaneInventory
    lanelets: pd.DataFrame
    connections: pd.DataFrame
    lanelet: np.ndarray
    """Each sample's lane or path, or 0."""


def network_of(
    links: list[Link], samples: TraceSamples, noisy: np.ndarray, settings: LaneSettings
) -> LaneNetwork:
    """Cut the links where vehicles turn, join them by paths, and allocate all but the `noisy` samples."""
    links = cut_at_turns(links, samples, settings.min_vehicles)
    if settings.lane_method == "jenks":
        links = [with_jenks_lanes(link, samples, settings) for link in links]
    inventory = inventory_of(carriageways_of(links, samples), samples, settings)
    lanes, allocated = inventory.lanes, inventory.allocated
    gaps = gaps_of(allocated, lanes, samples)
    paths = find_paths(
        gaps[~noisy[(gaps["first"] + gaps["last"]) // 2]], lanes, samples, settings.min_vehicles
    )
    graph = lane_graph(lanes, paths, allocated, settings.lane_width_m)
    allocated = allocated.assign(lane_id=graph.lane_ids[allocated["lane_id"]])

    lanelet = np.zeros(len(samples), np.int32)
    lanelet[allocated.index] = allocated["lanelet"]
    rest = np.flatnonzero((lanelet == 0) & ~noisy)
    path = follow_paths(paths, gaps, samples, rest)
    lanelet[rest] = np.where(path < 0, 0, len(lanes) + 1 + path)
    changes = pd.concat([inventory.changes, _changes_on_paths(gaps, graph.lanelets)], ignore_index=True)
    return LaneNetwork(inventory._replace(allocated=allocated, changes=changes), *graph[:2], lanelet)


def _changes_on_paths(gaps: pd.DataFrame, lanelets: pd.DataFrame) -> pd.DataFrame:
    """The lane changes of vehicles that come out of a junction or taper next to the lane they went in on.

    Both lanes must go through it. The change is placed where the vehicle is first in its new lane.
    """
    lanes = lanelets.loc[lanelets["kind"] == "lane", ["section", "lane", "lane_id"]].astype(np.int64)
    moves = gaps.join(lanes.add_suffix("_in"), on="from_lanelet", how="inner")
    moves = moves.join(lanes, on="to_lanelet", how="inner").query("section == section_in + 1")
    moves = moves.merge(lanes[["section", "lane_id"]].set_axis(["section_in", "lane_id"], axis=1))
    moves = moves.merge(lanes.set_axis(["section", "from_lane", "lane_id_in"], axis=1))
    moves = moves[(moves["lane"] - moves["from_lane"]).abs() == 1]
    places = {"start": moves["left"], "crossing": moves["joined"], "end": moves["joined"]}
    return moves[["section", "from_lane"]].assign(
        **places, to_lane=moves["lane"], side=moves["from_lane"] - moves["lane"]
    )
