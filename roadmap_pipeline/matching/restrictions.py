"""Turn restrictions as paths of arcs: finding them in a graph, in a search and in matched routes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.graph.reading.ways import Restriction
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.graph.search import Adjacency
from roadmap_pipeline.matching.result import MatchResult

Path = tuple[int, ...]
"""Arcs, each of which starts where the one before it ends."""


class Ban(NamedTuple):
    """Two or more arcs that may not be driven one after the other."""

    path: Path
    restriction_id: int


def bans_of(graph: RoadGraph, restrictions: Sequence[Restriction]) -> list[Ban]:
    """What the restrictions ban in a graph with their way and node ids.

    One with exceptions bans nothing, since the traces may be of the vehicles or hours that it exempts.
    """
    binding = [restriction for restriction in restrictions if not restriction.has_exceptions]
    if not binding:
        return []
    ways = _Ways(graph)
    return [Ban(path, each.restriction_id) for each in binding for path in ways.banned_paths(each)]


class _Ways:
    """Follows a graph's arcs by the ids of their ways."""

    def __init__(self, graph: RoadGraph) -> None:
        arriving, self.leaving, _ = graph.turns
        self.bounds = bounds_of(np.bincount(arriving, minlength=2 * len(graph)))
        self.way, self.start_node = graph.attributes.way.repeat(2), graph.source_node[graph.start_row]
        self.arcs_of = pd.Series(self.way).groupby(self.way).indices

    def after(self, arc: int) -> list[int]:
        return self.leaving[self.bounds[arc] : self.bounds[arc + 1]].tolist()

    def banned_paths(self, restriction: Restriction) -> Iterator[Path]:
        paths = self._paths(restriction)
        if not restriction.is_only:
            yield from paths
            return
        lawful = {path[:size] for path in paths for size in range(1, len(path) + 1)}
        for start in sorted(lawful.difference(paths)):
            yield from ((*start, arc) for arc in self.after(start[-1]) if (*start, arc) not in lawful)

    def _paths(self, restriction: Restriction) -> list[Path]:
        """The paths from the restriction's first way to its last."""
        paths: list[Path] = [(int(arc),) for arc in self.arcs_of.get(restriction.from_way, ())]
        if restriction.via_node is not None:
            paths = [path for path in paths if self.start_node[path[0] ^ 1] == restriction.via_node]
        for way in restriction.via_ways:
            paths = [longer for path in paths for longer in self._along(path, way)]
        return [
            (*path, arc)
            for path in paths
            for arc in self.after(path[-1])
            if self.way[arc] == restriction.to_way
            and (arc == path[-1] ^ 1)
            == (self.way[arc] == self.way[path[-1]] and "u_turn" in restriction.value)
        ]

    def _along(self, path: Path, way: int) -> list[Path]:
        """The path continued by each stretch of a way."""
        found, ends, entered = [], [path], {arc >> 1 for arc in path}
        while ends:
            start = ends.pop()
            for arc in self.after(start[-1]):
                if self.way[arc] == way and arc >> 1 not in entered:
                    entered.add(arc >> 1)
                    ends.append((*start, arc))
                    found.append(ends[-1])
        return found


def with_bans(adjacency: Adjacency, bans: Sequence[Ban], cost: float) -> tuple[Adjacency, np.ndarray]:
    """The adjacency with a `cost` on each banned path, and the arc that each of its items drives.

    A route that has begun a ban of several turns goes on over copies of the arcs, so that only it pays.
    """
    item_arc = np.arange(len(adjacency.first), dtype=np.int32)
    if not bans:
        return adjacency, item_arc
    paths = {ban.path for ban in bans}
    begun = sorted({path[:size] for path in paths for size in range(2, len(path))})
    item_of = {path: item for item, path in enumerate(begun, len(item_arc))}
    item_arc = np.append(item_arc, [path[-1] for path in begun]).astype(np.int32)

    counts = (adjacency.stop - adjacency.first).astype(np.int64)[item_arc]
    bounds, (item, place) = bounds_of(counts).astype(np.uint32), expand_runs(counts)
    turn = adjacency.first[item_arc[item]] + place
    target, turn_cost = adjacency.target[turn], adjacency.turn_cost[turn]
    for driven in [*{path[:1] for path in paths}, *begun]:
        own = item_of.get(driven, driven[0])
        for move in range(bounds[own], bounds[own + 1]):
            endings = [(*driven[start:], int(target[move])) for start in range(len(driven))]
            turn_cost[move] += cost * any(ending in paths for ending in endings)
            target[move] = next((item_of[ending] for ending in endings if ending in item_of), target[move])
    by_item = (column[item_arc] for column in (adjacency.xy, adjacency.length_m, adjacency.penalty_per_m))
    return Adjacency(bounds[:-1], bounds[1:], target, turn_cost, *by_item), item_arc


def broken_restrictions(match: MatchResult, graph: RoadGraph, bans: Sequence[Ban]) -> pd.Series:
    """For each pass, the id of a restriction that it completes the breaking of, if there is one."""
    broken = pd.Series(pd.NA, match.passes.index, "Int64")
    arc = match.pass_arc
    from_node = np.zeros(len(arc), bool)
    from_node[match.turns(graph)[0]] = True
    for size in {len(ban.path) for ban in bans}:
        ids = {ban.path: ban.restriction_id for ban in bans if len(ban.path) == size}
        last = np.flatnonzero(from_node & np.isin(arc, [path[-1] for path in ids]))
        rows = last[last >= size - 1, None] + np.arange(1 - size, 1)
        rows = rows[from_node[rows[:, 1:]].all(1)]
        found = pd.array([ids.get(tuple(path)) for path in arc[rows].tolist()], "Int64")
        broken.iloc[rows[~found.isna(), -1]] = found.dropna()
    return broken
