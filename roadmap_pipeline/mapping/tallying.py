"""Match all fixes to the finished graph and add up what they say, a batch at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import Buckets, TableBuilder, batches_of, in_threads
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.mapping.areas import within
from roadmap_pipeline.mapping.evidence import (
    counted,
    fix_statistics,
    pass_facts,
    pass_statistics,
    passes_by_direction,
)
from roadmap_pipeline.mapping.graph import Graph
from roadmap_pipeline.mapping.identity import ids_at
from roadmap_pipeline.mapping.journeys import movements, timed_passes
from roadmap_pipeline.mapping.matching import BATCH_FIXES, Match, Matcher, with_traces

MATCH_COLUMNS = ["fix", "trace", "edge_id", "forward", "along_m", "offset_m"]
PASS_COLUMNS = ["trace", "piece", "run", "edge_id", "forward", "from_m", "to_m", "time_s"]


class Tally(NamedTuple):
    graph: Graph
    edge_id: np.ndarray
    edges: pd.DataFrame
    """A row per edge, with the statistics of its passes and fixes."""
    turns: pd.Series
    """Passes by pair of arcs: the one arriving times the number of arcs, plus the one leaving."""
    area_traces: np.ndarray
    matches: pd.DataFrame
    passes: pd.DataFrame


class _Survey(NamedTuple):
    """What one batch of fixes adds to the tally."""

    matches: pd.DataFrame
    passes: pd.DataFrame
    facts: pd.DataFrame
    offsets: pd.DataFrame
    turns: pd.Series
    visits: pd.DataFrame


class Matches(Buckets):
    """The match of each batch of fixes, put aside until it is known which way each edge is driven."""

    def __init__(self, matcher: Matcher, fixes: pd.DataFrame) -> None:
        super().__init__()
        self.graph, self._fixes = matcher.graph, fixes
        edges = len(self.graph)
        self.fixes_by_edge, self.passes_by_edge = np.zeros(edges, np.int64), np.zeros((edges, 2), np.int64)
        for number, match in enumerate(in_threads(partial(_matched, matcher), self._batches())):
            driven = match.passes.assign(driven_m=(match.passes["to_m"] - match.passes["from_m"]).abs())
            self.passes_by_edge += passes_by_direction(counted(driven, self.graph.lines.length_m), edges)
            self.fixes_by_edge += np.bincount(match.fixes["edge"] + 1, minlength=edges + 1)[1:]
            self.put(2 * number, match.fixes)
            self.put(2 * number + 1, match.passes)

    def tally(self, vehicle: np.ndarray, areas: np.ndarray, with_the_traffic: bool) -> Tally:
        """`with_the_traffic` digitises edges as most passes go. `vehicle` is a code by trace, or -1."""
        flip = (self.passes_by_edge[:, 1] > self.passes_by_edge[:, 0]) & with_the_traffic
        graph = _flipped(self.graph, flip)
        edge_id = ids_at(graph.node_xy[graph.ends[:, 0]], graph.lines.middle, graph.node_xy[graph.ends[:, 1]])

        def survey(item: tuple[pd.DataFrame, Match]) -> _Survey:
            fixes, match = item
            lengths_m = self.graph.lines.length_m, graph.lines.length_m
            match = _following(with_traces(match, fixes), flip, *lengths_m)
            return _survey(fixes, match, graph, edge_id, vehicle, areas)

        return self._added_up(in_threads(survey, self._matched_batches()), graph, edge_id, len(areas))

    def _added_up(self, surveys: Iterator[_Survey], graph: Graph, edge_id: np.ndarray, areas: int) -> Tally:
        # A median needs all of an edge's rows at once, so they are regrouped into batches of edges.
        rows = np.maximum(self.fixes_by_edge, self.passes_by_edge.sum(1))
        bucket = (np.cumsum(rows) // batches.BATCH_ROWS).astype(np.uint16)
        matches, passes, turns, visits, runs = (
            TableBuilder(),
            TableBuilder(),
            pd.Series(0, np.arange(0)),
            [],
            0,
        )
        with Buckets() as pass_buckets, Buckets() as fix_buckets:
            for found in surveys:
                pass_buckets.scatter(bucket[found.facts["edge"]], found.facts)
                fix_buckets.scatter(bucket[found.offsets["edge"]], found.offsets)
                matches.add(found.matches)
                passes.add(found.passes.assign(run=found.passes["run"] + runs))
                runs += found.passes["run"].to_numpy().max(initial=-1) + 1
                turns = turns.add(found.turns, fill_value=0).astype(np.int64)
                visits.append(found.visits)
            by_pass = _by_edge(pass_statistics, pass_buckets, found.facts)
            by_fix = _by_edge(fix_statistics, fix_buckets, found.offsets)
        edges = pd.DataFrame(index=pd.RangeIndex(len(graph))).join(by_pass).join(by_fix)
        area_traces = np.bincount(pd.concat(visits).drop_duplicates()["area"], minlength=areas)
        return Tally(graph, edge_id, edges, turns, area_traces, matches.table(), passes.table())

    def _batches(self) -> Iterator[pd.DataFrame]:
        return batches_of(self._fixes, "piece", BATCH_FIXES)

    def _matched_batches(self) -> Iterator[tuple[pd.DataFrame, Match]]:
        for number, batch in enumerate(self._batches()):
            yield batch, Match(self.take(2 * number), self.take(2 * number + 1))


def _matched(matcher: Matcher, fixes: pd.DataFrame) -> Match:
    return matcher.match(np.column_stack([fixes["x"], fixes["y"]]), fixes["piece"].to_numpy())


def _survey(
    fixes: pd.DataFrame,
    match: Match,
    graph: Graph,
    edge_id: np.ndarray,
    vehicle: np.ndarray,
    areas: np.ndarray,
) -> _Survey:
    passes, edge, length_m = timed_passes(match, fixes), match.fixes["edge"].to_numpy(), graph.lines.length_m
    _, arriving, leaving = movements(graph, passes)
    pairs, count = np.unique(arriving * 2 * len(graph) + leaving, return_counts=True)
    area = within(areas, np.column_stack([fixes["x"], fixes["y"]]))
    return _Survey(
        matches=match.fixes.assign(edge_id=pd.arrays.IntegerArray(edge_id[edge], edge < 0))[MATCH_COLUMNS],
        passes=passes.assign(edge_id=edge_id[passes["edge"]])[PASS_COLUMNS],
        facts=pass_facts(counted(passes, length_m), length_m, vehicle),
        offsets=match.fixes.loc[edge >= 0, ["edge", "offset_m"]],
        turns=pd.Series(count, pairs),
        visits=pd.DataFrame({"area": area, "trace": fixes["trace"].to_numpy()})[area >= 0].drop_duplicates(),
    )


def _by_edge(
    statistics: Callable[[pd.DataFrame], pd.DataFrame], buckets: Buckets, like: pd.DataFrame
) -> pd.DataFrame:
    """`like` gives the columns if nothing was shelved."""
    loads = map(buckets.take, sorted(buckets.rows)) if buckets.rows else [like]
    return pd.concat(in_threads(statistics, loads))


def _flipped(graph: Graph, flip: np.ndarray) -> Graph:
    ends = np.where(flip[:, None], graph.ends[:, ::-1], graph.ends)
    return Graph(directed(graph.lines, np.arange(len(graph)), ~flip), ends)


def _following(match: Match, flip: np.ndarray, old_m: np.ndarray, new_m: np.ndarray) -> Match:
    """The match to the flipped edges. Their lengths differ in the last digit, and an end stays an end."""

    def follow(table: pd.DataFrame, *distances: str) -> pd.DataFrame:
        edge = table["edge"].to_numpy()
        share = {name: table[name].to_numpy() / old_m[edge] for name in distances}
        along = {name: np.where(flip[edge], 1 - s, s) * new_m[edge] for name, s in share.items()}
        return table.assign(forward=table["forward"] ^ flip[edge], **along)

    offset_m = match.fixes["offset_m"] * np.where(flip[match.fixes["edge"]], -1, 1)
    return Match(
        follow(match.fixes, "along_m").assign(offset_m=offset_m), follow(match.passes, "from_m", "to_m")
    )
