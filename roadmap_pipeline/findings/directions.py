"""Roads of the reference whose one-way tag the traffic contradicts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.findings.comparison import FAR_M, Comparison
from roadmap_pipeline.findings.table import PARALLEL_DEG, SUSPICION_FACTOR, Finding, review, way_ids
from roadmap_pipeline.geometry.polylines import Polylines

WRONG_WAY_SHARE = 0.25
"""Less of a road's traffic than this can seem to go the wrong way by rounding a block between two fixes."""
STRAY_SHARE = 0.03
"""A direction with no more than this share of the passes counts as not driven."""
EDITED_SHARE = 0.7
"""A way's tag is suggested for change if the finding covers this much of it. Otherwise it needs a split."""


def wrong_oneways(comparison: Comparison, explained: np.ndarray) -> Iterator[Finding]:
    """Streets with traffic against the one-way, unless its fixes are `explained` by a missing road."""
    seen = comparison.arc_passes("seen_m")
    opposite = seen[np.arange(len(seen)) ^ 1]
    is_wrong = ~comparison.graph.attributes.allowed.ravel() & (seen >= comparison.settings.min_passes / 2)
    for arcs in _streets(
        comparison, np.flatnonzero(is_wrong & (seen >= WRONG_WAY_SHARE * (seen + opposite)))
    ):
        wrong, legal = comparison.fixes_showing(arcs), comparison.fixes_showing(arcs ^ 1)
        passes, legal_passes = comparison.count_passes(wrong), comparison.count_passes(legal)
        if passes < max(comparison.settings.min_passes, WRONG_WAY_SHARE * (passes + legal_passes)):
            continue
        if np.isin(wrong, explained).mean() < 0.5:
            is_reversed = legal_passes <= max(1, STRAY_SHARE * passes)
            suggestion = "Reverse this one-way." if is_reversed else "Open this road in both directions."
            yield _retagged(comparison, "wrong_oneway", arcs, suggestion, oneway=is_reversed)


def suspected_oneways(comparison: Comparison) -> Iterator[Finding]:
    """Two-way streets driven one way only, though traffic has reason to go the other."""
    if not comparison.reference.states_directions or comparison.reference.mode == "walk":
        return
    graph, enough = comparison.graph, SUSPICION_FACTOR * comparison.settings.min_passes
    seen, driven = comparison.arc_passes("seen_m"), comparison.arc_passes("driven_m")
    # On a bus's loop nobody wants the other way, so two-way or crossing traffic must meet it at both ends.
    is_busy, nodes = driven >= comparison.settings.min_passes, len(graph.degree)
    has_demand = np.isin(np.arange(nodes), graph.ends[is_busy.reshape(-1, 2).all(1)]) | (graph.degree == 1)
    has_demand |= np.bincount(graph.start_node, is_busy | is_busy[np.arange(len(is_busy)) ^ 1], nodes) >= 4
    arcs = np.flatnonzero(graph.attributes.allowed.all(1).repeat(2) & (seen >= enough))
    arcs = arcs[seen[arcs ^ 1] <= STRAY_SHARE * seen[arcs]]
    busy = graph.arc_lines(np.setdiff1d(np.flatnonzero(seen >= comparison.settings.min_passes), arcs ^ 1))
    middles = Samples.at(graph.arc_lines(arcs ^ 1), np.arange(len(arcs)), graph.lines.length_m[arcs >> 1] / 2)
    has_other_side = counterparts(middles, busy, FAR_M, PARALLEL_DEG).line >= 0
    for street in _streets(comparison, arcs[~has_other_side]):
        found = _retagged(comparison, "suspected_oneway", street, "Make this road one-way.", oneway=True)
        passes, passes_against = map(comparison.count_passes, (found.fixes_for, found.fixes_against))
        ends = np.setxor1d(graph.start_node[street], graph.start_node[street ^ 1])
        if (
            len(ends)
            and has_demand[ends].all()
            and passes >= enough
            and passes_against <= STRAY_SHARE * passes
            and not found.ways["direction_exceptions"].any()
        ):
            yield found


def _streets(comparison: Comparison, arcs: np.ndarray) -> Iterator[np.ndarray]:
    """The arcs in groups of `min_length_m` or more that go straight on or lie on one way, longest first."""
    graph = comparison.graph
    arcs = arcs[np.argsort(-graph.lines.length_m[arcs >> 1], kind="stable")]
    lines, row = graph.arc_lines(arcs), np.arange(len(arcs))
    onward = pd.Index(arcs).get_indexer(graph.straight_on()[arcs ^ 1])
    way = comparison.ways_at(lines.middle)
    place_m = [
        shapely.line_locate_point(
            comparison.ways.geometry.to_numpy()[way],
            shapely.points(lines.point_at(row, share * lines.length_m)),
        )
        for share in (0.49, 0.51)
    ]
    on_way = pd.Series(row).groupby([way, place_m[0] < place_m[1]]).transform("first").to_numpy(np.int64)
    pairs = np.vstack([np.column_stack([row, onward])[onward >= 0], np.column_stack([row, on_way])])
    for rows in pd.Series(row).groupby(components(len(arcs), pairs)).indices.values():
        if lines.length_m[rows].sum() >= comparison.settings.min_length_m:
            yield arcs[rows]


def _retagged(comparison: Comparison, kind: str, arcs: np.ndarray, suggestion: str, oneway: bool) -> Finding:
    """A finding on the reference's own line, in the direction of `arcs`."""
    lines, along_m = comparison.graph.arc_lines(arcs), comparison.ways_along(arcs >> 1)
    parts = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines.to_shapely()), directed=True))
    ways = comparison.ways.iloc[along_m.index]
    covered = ways[along_m >= EDITED_SHARE * ways.length]
    edit = review(ways)
    if len(covered):
        # One value must suit all the ways, so those that the source draws the other way are left to review.
        starts = Samples.of(Polylines.from_shapely(covered.geometry), np.inf)
        runs_along = counterparts(starts, lines, FAR_M, PARALLEL_DEG).line >= 0
        value = (
            np.where(runs_along != covered["is_reversed"], "yes", "-1")
            if oneway
            else np.full(len(covered), "no")
        )
        edit = {
            "action": "set_tags",
            "way_ids": way_ids(covered[value == value[0]]),
            "tags": {"oneway": str(value[0])},
        }
    else:
        suggestion += " Only a part of the way is concerned, so split it first."
    evidence = comparison.fixes_showing(arcs), comparison.fixes_showing(arcs ^ 1)
    line = parts[shapely.length(parts).argmax()]
    return Finding(kind, line, lines.middle, ways, *evidence, suggestion, edit)
