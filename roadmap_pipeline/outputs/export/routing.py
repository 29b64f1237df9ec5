"""The map as routers get it: ways, the directions and turns that are open on them, and their speeds."""

from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.segments import NO_ID, Attributes
from roadmap_pipeline.outputs.layers import KMH_PER_MPS
from roadmap_pipeline.outputs.settings import ExportSettings

UNKNOWN_SPEED_MPS = 30 / KMH_PER_MPS
"""Assumed where a format needs a speed and the traces have no times: that of a side street."""

MIN_SPEED_MPS = 5 / KMH_PER_MPS
"""A lower speed is that of a queue and not of the road, and zero would close the road."""

BAN_PASSES = 30
"""A turn that none of this many passes made has a share under 10% (the rule of three, 95% sure)."""

MAX_WAY_NODES = 2000
"""OpenStreetMap's limit."""


@dataclass(frozen=True)
class RoutingMap:
    """Edge `i` of `graph` is row `i` of `ways`: a map edge's columns, `both_ways`, `part` and `parts`."""

    graph: RoadGraph
    ways: pd.DataFrame

    @cached_property
    def arcs(self) -> pd.DataFrame:
        """By arc of the graph, each open direction: its way's columns, and its own ends, passes and lanes."""
        arc = np.flatnonzero(self.graph.attributes.allowed.ravel())
        arcs, forward = self.ways.iloc[arc // 2].set_axis(arc), arc % 2 == 0

        def directed(if_forward: str, if_backward: str) -> pd.Series:
            return arcs[if_forward].where(forward, arcs[if_backward])

        return arcs.assign(
            forward=forward,
            start=directed("from_node", "to_node"),
            end=directed("to_node", "from_node"),
            passes=directed("passes_forward", "passes_backward"),
            lanes=directed("lanes_forward", "lanes_backward") if "lanes_forward" in arcs else pd.NA,
        )

    def turns(self, seen: pd.DataFrame, settings: ExportSettings) -> pd.DataFrame:
        """Every turn from one open arc to the next, with its `passes` in `seen`, `u_turn` and `banned`.

        A turn is banned only on request, and only if nobody made it though both its roads are busy.
        """
        from_arc, to_arc, _ = self.graph.turns
        is_open = np.isin(from_arc, self.arcs.index) & np.isin(to_arc, self.arcs.index)
        before, after = (self.arcs.loc[arc[is_open]].reset_index(names="arc") for arc in (from_arc, to_arc))
        keys = {"node_id": before["end"], "from_edge": before["edge_id"], "to_edge": after["edge_id"]}
        keys |= {"from_forward": before["forward"], "to_forward": after["forward"]}
        passes = pd.DataFrame(keys).merge(seen, how="left")["passes"].fillna(0)
        u_turn = before["arc"] == after["arc"] ^ 1
        entered, left = (passes.groupby(side["arc"]).transform("sum") for side in (before, after))
        banned = (passes == 0) & (np.minimum(entered, left) >= BAN_PASSES) & ~u_turn
        turns = pd.DataFrame({"from_arc": before["arc"], "to_arc": after["arc"], "passes": passes})
        return turns.assign(u_turn=u_turn, banned=banned & settings.turn_restrictions)


def routing_map(edges: gpd.GeoDataFrame, settings: ExportSettings, *, split: bool = True) -> RoutingMap:
    """Only the directions that were seen are open, unless the settings open the unsure one-ways.

    `split` cuts an edge that is too long for a way, and a loop, since a turn on to it would be ambiguous.
    The nodes at the cuts get negative ids.
    """
    lines = Polylines.from_shapely(edges.geometry.to_numpy())
    segments, is_loop = np.diff(lines.bounds) - 1, (edges["from_node"] == edges["to_node"]).to_numpy()
    parts = (
        np.maximum(-(-segments // (MAX_WAY_NODES - 1)), 1 + is_loop) if split else np.ones(len(edges), int)
    )
    edge, part = expand_runs(parts)
    first, last = (lines.bounds[edge] + segments[edge] * cut // parts[edge] for cut in (part, part + 1))
    way, place = expand_runs(last - first + 1)
    lines = Polylines(lines.xy[first[way] + place], bounds_of(last - first + 1))

    ways = pd.DataFrame(edges).iloc[edge].reset_index(drop=True)
    ways = ways.assign(
        part=part,
        parts=parts[edge],
        from_node=ways["from_node"].where(part == 0, -first),
        to_node=ways["to_node"].where(part == parts[edge] - 1, -last),
        both_ways=~(ways["oneway"] & (ways["oneway_sure"] | (not settings.open_unsure_oneways))),
    )
    ends = np.unique(ways[["from_node", "to_node"]], return_inverse=True)[1].reshape(-1, 2)
    allowed = np.column_stack([np.ones(len(ways), bool), ways["both_ways"]])
    graph = RoadGraph(lines, ends, Attributes.of(len(ways), allowed=allowed), np.full(len(way), NO_ID))
    return RoutingMap(graph, ways)


def assumed_speed_mps(speed_mps: pd.Series) -> pd.Series:
    """A speed for every edge: its own, or else the map's median, or else that of a side street."""
    return speed_mps.fillna(speed_mps.median()).fillna(UNKNOWN_SPEED_MPS).clip(lower=MIN_SPEED_MPS)
