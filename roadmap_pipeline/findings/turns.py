"""Turns that the reference bans and traffic makes, and turns that it allows and nobody makes."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.table import SUSPICION_FACTOR, Finding, review
from roadmap_pipeline.geometry.angles import dot, right_of
from roadmap_pipeline.graph.reading.ways import Restriction
from roadmap_pipeline.graph.search import Adjacency, reach

ARM_M = 40.0
"""A turn's line starts this far before its node, and ends as far after it."""
BROKEN_SHARE = 0.1
"""Of the traffic that comes to a restriction. A few drivers break any rule."""
BAN_COSINE = np.cos(np.radians(45))
"""A ban is suspected only for turns within 45 degrees of a right angle: sharper ones are rare without it."""
SLIP_ROAD_M = 120.0
"""Traffic that gets round a corner with a detour under this has a slip road, and makes the turn there."""
MAX_VIA_M = 500.0
"""The ways between the two ends of a restriction are taken to be no longer than this."""


class Turns:
    """The drives through the reference's nodes, a row of `made` each."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.graph = comparison, comparison.graph
        row, arriving, leaving = comparison.match.turns(self.graph)
        passes = comparison.match.passes.iloc[row]
        before = passes["first"].to_numpy()
        is_seen = comparison.matched("seen")[before + 1] & comparison.is_on_road[before]
        self.made = passes[["run", "odometer_m"]].assign(
            arriving=arriving,
            leaving=leaving,
            before=before,
            seen=is_seen & comparison.is_on_road[before + 1],
            weight=comparison.weight[before],
        )

    def broken_restrictions(self) -> Iterator[Finding]:
        comparison = self.comparison
        for restriction in comparison.reference.restrictions:
            if restriction.has_exceptions:
                continue
            coming, through = self._drives(restriction)
            is_broken = coming.index.isin(through.index) != restriction.is_only
            broken, kept = _fixes(coming[is_broken]), _fixes(coming[~is_broken])
            passes = comparison.count_passes(broken)
            if passes >= max(comparison.settings.min_passes, BROKEN_SHARE * coming["weight"].sum()):
                start, end = coming[is_broken].value_counts(["arriving", "leaving"]).index[0]
                found = self._finding("broken_restriction", start, end, broken, kept)
                suggestion = (
                    f"Check the restriction {restriction.value}, relation {restriction.restriction_id}."
                )
                edit = {**found.edit, "restriction_id": restriction.restriction_id}
                yield found._replace(suggestion=suggestion, edit=edit)

    def suspected_bans(self) -> Iterator[Finding]:
        """Between busy roads, where many make the reverse turn and the reference has no restriction."""
        comparison, graph = self.comparison, self.graph
        if comparison.reference.mode == "walk":
            return
        enough = SUSPICION_FACTOR * comparison.settings.min_passes
        arriving, leaving, cosine = graph.turns
        turns, reverse = (
            pd.MultiIndex.from_arrays(arcs) for arcs in ([arriving, leaving], [leaving ^ 1, arriving ^ 1])
        )
        is_made = turns.isin(pd.MultiIndex.from_frame(self.made[["arriving", "leaving"]]))
        seen = self._seen.groupby(["arriving", "leaving"])["weight"].sum()
        is_busy = graph.attributes.allowed.ravel() & (comparison.arc_passes("seen_m") >= enough)
        is_avoided = ~is_made & (seen.reindex(reverse, fill_value=0).to_numpy() >= enough)
        is_avoided &= is_busy[arriving] & is_busy[leaving] & (np.abs(cosine) <= BAN_COSINE)
        driven = Adjacency.of_arcs(graph, np.where(is_made, 0, np.inf), np.zeros(2 * len(graph)))
        restricted = {(each.from_way, each.via_node) for each in comparison.reference.restrictions}
        straight_on = graph.straight_on()
        for start, end in zip(arriving[is_avoided], leaving[is_avoided], strict=True):
            from_way, to_way = comparison.ways["way_id"][self._way_of(np.array([start ^ 1, end]))].tolist()
            node = int(self._node_id[end]) if "node_ids" in comparison.ways else None
            if restricted & {(from_way, node), (from_way, None)} or self._has_slip_road(
                driven, straight_on, start, end
            ):
                continue
            approach = _fixes(self._seen[self._seen["arriving"] == start])
            if comparison.count_passes(approach) >= enough:
                found = self._finding("suspected_turn_ban", start, end, approach, approach[:0])
                side = (
                    "right"
                    if dot(right_of(-graph.departure[start ^ 1]), graph.departure[end]) > 0
                    else "left"
                )
                edit = {"action": "add_restriction", "from_way": from_way, "via_node": node, "to_way": to_way}
                suggestion = f"Check whether turning {side} is banned here."
                yield found._replace(suggestion=suggestion, edit=edit | {"restriction": f"no_{side}_turn"})

    @cached_property
    def _seen(self) -> pd.DataFrame:
        return self.made[self.made["seen"]]

    @cached_property
    def _node_id(self) -> np.ndarray:
        """The source's id of the node at which each arc starts."""
        return self.graph.source_node[self.graph.start_row]

    @cached_property
    def _by_ways(self) -> dict[int, pd.DataFrame]:
        """The seen turns at the ends of restrictions, by the way that they leave."""
        ways = {
            way for each in self.comparison.reference.restrictions for way in (each.from_way, *each.via_ways)
        }
        way_id = self.comparison.ways["way_id"].to_numpy()
        arcs, arc = np.unique([self._seen["arriving"] ^ 1, self._seen["leaving"]], return_inverse=True)
        from_way, to_way = way_id[self._way_of(arcs)][arc.reshape(2, -1)]
        turns = self._seen.assign(from_way=from_way, to_way=to_way)
        return dict(list(turns[turns["from_way"].isin(ways)].groupby("from_way")))

    def _drives(self, restriction: Restriction) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The seen turns off the restriction's first way at its junction, and those that end on its last."""
        none = self._seen[:0].assign(to_way=0)
        coming = self._by_ways.get(restriction.from_way, none)
        node = self._node_id[coming["leaving"]]
        if restriction.via_node is not None:
            coming = coming[node == restriction.via_node]
            return coming, coming[coming["to_way"] == restriction.to_way]
        entering = coming[coming["to_way"] == restriction.via_ways[0]]
        exits = self._by_ways.get(restriction.via_ways[-1], none)
        pairs = entering.reset_index().merge(exits[exits["to_way"] == restriction.to_way], on="run")
        through = pairs.loc[(pairs["odometer_m_y"] - pairs["odometer_m_x"]).between(0, MAX_VIA_M), "index"]
        return coming[np.isin(node, self._node_id[entering["leaving"]])], coming.loc[through]

    def _way_of(self, arcs: np.ndarray) -> np.ndarray:
        """The row of the way on which each arc leaves its node."""
        row = self.graph.start_row[arcs]
        middle = (self.graph.lines.xy[row] + self.graph.lines.xy[row + 1 - 2 * (arcs & 1)]) / 2
        return self.comparison.ways_at(middle)

    def _has_slip_road(self, driven: Adjacency, straight_on: np.ndarray, start: int, end: int) -> bool:
        """Whether the turns that are made lead from the road before `start` to the road after `end`."""
        earlier = straight_on[start] ^ 1 if straight_on[start] >= 0 else start
        arms_m = driven.length_m[[start, end]].clip(max=SLIP_ROAD_M).sum()
        found = reach(driven, np.array([earlier]), driven.length_m[[earlier]], arms_m + SLIP_ROAD_M)
        return bool(np.isin([end, straight_on[end ^ 1]], found.arc).any())

    def _finding(
        self, kind: str, start: int, end: int, fixes_for: np.ndarray, against: np.ndarray
    ) -> Finding:
        arms = self.graph.arc_lines(np.array([start ^ 1, end]))
        first, last = arms.point_at(np.arange(2), np.full(2, ARM_M))
        ways = self.comparison.ways.iloc[self._way_of(np.array([start ^ 1, end]))]
        line = shapely.LineString([first, arms.xy[0], last])
        return Finding(kind, line, arms.middle.reshape(1, 4), ways, fixes_for, against, "", review(ways))


def _fixes(turns: pd.DataFrame) -> np.ndarray:
    """The fixes before and after each turn."""
    return np.union1d(turns["before"], turns["before"] + 1)
