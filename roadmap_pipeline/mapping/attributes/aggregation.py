"""Match all fixes to the finished graph, a batch at a time, and aggregate what they say by edge."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute import batches
from roadmap_pipeline.compute.batches import Buckets, TableBuilder, batches_of, in_threads
from roadmap_pipeline.mapping.attributes.evidence import fix_statistics, pass_facts, pass_statistics
from roadmap_pipeline.mapping.attributes.timing import timed_passes
from roadmap_pipeline.mapping.cleanup.areas import area_at
from roadmap_pipeline.mapping.directions import Flows
from roadmap_pipeline.matching.matcher import BATCH_FIXES, Matcher
from roadmap_pipeline.matching.result import MatchResult

PASSES_PER_FIX = 2
"""About the most that sparse fixes give. It sizes the partitions of the passes."""


class Aggregate(NamedTuple):
    """Edges and arcs are numbered as in the matcher's graph."""

    edges: pd.DataFrame
    """A row for each edge, with the statistics of its passes and fixes. They are NaN where it has none."""
    flows: Flows
    turns: pd.DataFrame
    """`passes` from each arc `arriving` to each arc `leaving`, and those of them that were `seen`."""
    area_traces: np.ndarray
    matches: pd.DataFrame
    passes: pd.DataFrame


class _Batch(NamedTuple):
    matches: pd.DataFrame
    passes: pd.DataFrame
    facts: pd.DataFrame
    flows: Flows
    turns: pd.DataFrame
    area_visits: pd.DataFrame


def aggregate(
    matcher: Matcher, zoom: float, fixes: pd.DataFrame, vehicle: np.ndarray, areas: np.ndarray
) -> Aggregate:
    """`fixes` is `split_traces`, and `vehicle` has a code for each trace, or -1.

    The matcher's graph is `zoom` times its real size. The results are in real metres.
    """
    # A median needs all of an edge's rows at once, so they are partitioned by edge.
    partitions = PASSES_PER_FIX * len(fixes) // batches.BATCH_ROWS + 1
    matches, passes, visits, runs = TableBuilder(), TableBuilder(), [], 0
    turns: list[pd.DataFrame] = []
    flows = np.zeros((len(Flows._fields), len(matcher.graph), 2))
    with Buckets() as facts, Buckets() as offsets:
        for batch in in_threads(
            partial(_match, matcher, zoom, vehicle, areas), batches_of(fixes, "piece", BATCH_FIXES)
        ):
            on_road = batch.matches.loc[batch.matches["edge"] >= 0, ["edge", "offset_m"]]
            for buckets, rows in ((facts, batch.facts), (offsets, on_road)):
                buckets.scatter((rows["edge"].to_numpy() % partitions).astype(np.uint16), rows)
            matches.add(batch.matches)
            passes.add(batch.passes.assign(run=batch.passes["run"] + runs))
            runs += batch.passes["run"].to_numpy().max(initial=-1) + 1
            turns = [pd.concat([*turns, batch.turns]).groupby(["arriving", "leaving"], as_index=False).sum()]
            flows += batch.flows
            visits.append(batch.area_visits)
        statistics = _by_edge(pass_statistics, facts, batch.facts), _by_edge(fix_statistics, offsets, on_road)
    edges = pd.concat(statistics, axis=1).reindex(range(len(matcher.graph)))
    area_traces = np.bincount(pd.concat(visits).drop_duplicates()["area"], minlength=len(areas))
    return Aggregate(edges, Flows(*flows), turns[0], area_traces, matches.table(), passes.table())


def _match(
    matcher: Matcher, zoom: float, vehicle: np.ndarray, areas: np.ndarray, fixes: pd.DataFrame
) -> _Batch:
    zoomed = matcher.match(fixes.assign(x=fixes["x"] * zoom, y=fixes["y"] * zoom))
    match = MatchResult(*(table.assign(**table.filter(regex="_m$") / zoom) for table in zoomed))
    trace, first = fixes["trace"].to_numpy(), match.passes["first"].to_numpy()
    passes = timed_passes(match, fixes).assign(trace=trace[first], piece=fixes["piece"].to_numpy()[first])
    row, arriving, leaving = zoomed.turns(matcher.graph)
    seen = match.fixes["seen"].to_numpy()[first[row] + 1].astype(np.int64)
    area = area_at(areas, np.column_stack([fixes["x"], fixes["y"]]))
    matches = match.fixes.assign(fix=fixes["fix"].to_numpy(), trace=trace)
    return _Batch(
        matches=matches[["fix", "trace", "edge", "forward", "along_m", "offset_m"]],
        passes=passes[
            ["trace", "piece", "run", "edge", "forward", "from_m", "to_m", "time_s", "end_s", "seen_m"]
        ],
        facts=pass_facts(passes, matcher.graph.lines.length_m / zoom, vehicle),
        flows=Flows.of(zoomed, matcher.graph),
        turns=pd.DataFrame({"arriving": arriving, "leaving": leaving, "passes": 1, "seen": seen}),
        area_visits=pd.DataFrame({"area": area, "trace": trace})[area >= 0].drop_duplicates(),
    )


def _by_edge(
    statistics: Callable[[pd.DataFrame], pd.DataFrame], buckets: Buckets, like: pd.DataFrame
) -> pd.DataFrame:
    """`like` gives the columns if the buckets are empty."""
    partitions = map(buckets.take, sorted(buckets.rows)) if buckets.rows else [like]
    return pd.concat(in_threads(statistics, partitions))
