"""Roads that the traffic uses and the reference lacks, closes to it or draws elsewhere."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.evaluation.samples import Samples
from roadmap_pipeline.findings.comparison import FAR_M, Comparison
from roadmap_pipeline.findings.stretches import GAP_M, STEP_M, Stretch, absent_lines, borne_out, main_lines
from roadmap_pipeline.findings.table import Finding, review
from roadmap_pipeline.geometry.nearest import LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.coverage import Coverage
from roadmap_pipeline.graph.reading.tags import NARROW, NEW_WAY_HIGHWAY

ALONG_SHARE = 0.6
"""A stretch is along another line if this share of it is."""
ON_PATH_M = 3.0
"""Traffic is on a narrow path only if it runs this near. A little further off, it is on the street beside."""
CLOSE_WEIGHT = 0.5
"""A stretch that hugs the reference all along is often a cut corner or a reflection, and ranks lower."""
LANDMARK_CELL_M = 200.0
"""A stretch that touches no road of the reference is named after its cell in a grid of this size."""
ADDED_PASSES_SHARE = 0.6
"""Traces have driven a road added to a base from joint to joint, so it needs only this share of passes."""


class RoadFindings:
    """Tells which kind of finding each stretch is."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.coverage = Coverage(comparison.graph, comparison.reference.bounds, comparison.inferred_lines)
        self.nodes = KDTree(comparison.graph.node_xy)
        self.driven = LineIndex(comparison.inferred_lines, comparison.tolerance_m)
        self.closed = comparison.reference.closed_ways
        self.closed_index = LineIndex(Polylines.from_shapely(self.closed.geometry), comparison.tolerance_m)

    def findings(self, added: Polylines) -> list[Finding]:
        """`added` are the edges that were added to a base. They stand for the stretches that they cover."""
        comparison = self.comparison
        found, lines = self.among_added(added), absent_lines(comparison)
        covered = LineIndex(Polylines.from_shapely([each.geometry for each in found]), comparison.tolerance_m)
        lines = lines.take(np.flatnonzero(covered.nearest(lines.middle).line[:, 0] < 0))
        return _one_per_way([*found, *self._classify(lines, comparison.settings.min_passes)])

    def among_added(self, added: Polylines) -> list[Finding]:
        """The missing roads among lines that are joined to the reference."""
        settings = self.comparison.settings
        lines = main_lines(replace(added, xy=added.xy - self.comparison.shift), settings.min_length_m)
        found = self._classify(lines, max(1, round(ADDED_PASSES_SHARE * settings.min_passes)))
        return [each for each in found if each.kind == "missing_road"]

    def _classify(self, lines: Polylines, min_passes: int) -> Iterator[Finding]:
        comparison = self.comparison
        for stretch in borne_out(comparison, lines, min_passes):
            ends = shapely.get_coordinates(stretch.line)[[0, -1]] + comparison.shift
            middle = stretch.samples.xy[[len(stretch.samples.xy) // 2]]
            met = comparison.index.nearest(ends)
            touches = met.line[:, 0] >= 0
            # Nodes are numbered from west to east, so the lower is the same end whichever way it is drawn.
            node = self.nodes.query(ends[touches])[1]
            landmark = self.nodes.data[[node.min()]] if len(node) else np.floor(middle / LANDMARK_CELL_M)

            if len(ways := self._closed_ways_under(stretch)):
                suggestion = "Check this way's class and access tags. It is mapped, so do not draw it again."
                yield _finding("wrong_access", stretch, landmark, ways, suggestion, review(ways))
            elif (edge := self._edge_drawn_aside(stretch)) is not None:
                ways = comparison.ways.iloc[comparison.ways_along([edge]).index]
                about = "Move this road onto the line of its traffic.", review(ways)
                yield _finding("misplaced_road", stretch, comparison.graph.lines.middle[[edge]], ways, *about)
            elif self._is_covered(stretch, middle, ends, met):
                yield from self._missing_road(stretch, landmark, ends, touches)

    def _is_covered(self, stretch: Stretch, middle: np.ndarray, ends: np.ndarray, met: Nearest) -> bool:
        """Whether the reference should have the stretch, which may lie past the edge of an extract."""
        coverage, touches = self.coverage, met.line[:, 0] >= 0
        if coverage.contains(middle)[0]:
            return True
        graph = self.comparison.graph
        is_through = (
            touches & (graph.degree[graph.ends[met.line[:, 0]]] > 1).all(1) & coverage.is_in_box(ends)
        )
        if coverage.is_cut:
            return bool(is_through.all())
        # A stretch that only continues a road may be that road.
        branches_off = touches.all() | ~met.parallel(stretch.samples.direction[[0, -1]])[:, 0]
        return bool((branches_off & (is_through | (touches & coverage.contains(ends)))).any())

    def _closed_ways_under(self, stretch: Stretch) -> pd.DataFrame:
        """Those that the stretch runs along, most first; none unless they account for most of it."""
        near = self.closed_index.nearest(stretch.samples.xy, 3)
        is_narrow = np.append(self.closed["highway"].isin(NARROW), False)[near.line]
        is_along = near.parallel(stretch.samples.direction) & (~is_narrow | (abs(near.offset_m) <= ON_PATH_M))
        rows = np.flatnonzero(is_along.any(1))
        if len(rows) < ALONG_SHARE * len(is_along):
            return self.closed[:0]
        steps = pd.Series(near.line[rows, is_along[rows].argmax(1)]).value_counts()
        return self.closed.iloc[steps.index[steps >= min(steps.max(), GAP_M / STEP_M)]]

    def _edge_drawn_aside(self, stretch: Stretch) -> int | None:
        """The edge that runs beside the stretch with no traffic of its own, if its traces route over that."""
        comparison, samples, lines = self.comparison, stretch.samples, self.comparison.graph.lines
        near = comparison.index.nearest(samples.xy, 3)
        is_beside = near.parallel(samples.direction) & near.abreast(lines)
        arc = comparison.fix_arc[stretch.fixes_for]
        is_routed = (arc >= 0) & comparison.graph.attributes.allowed.ravel()[arc]
        is_routed &= comparison.matched("joined")[stretch.fixes_for]
        if is_routed.mean() < ALONG_SHARE:
            return None
        is_beside &= np.isin(near.line, arc[is_routed] >> 1)
        row = np.flatnonzero(is_beside.any(1))
        chosen = row, is_beside[row].argmax(1)
        places = Samples.at(lines, near.line[chosen], near.along_m[chosen])
        has_traffic = self.driven.nearest(places.xy - comparison.shift, 2).parallel(places.direction).any(1)
        edge = places.line[~has_traffic]
        return int(np.bincount(edge).argmax()) if len(edge) >= ALONG_SHARE * len(samples.xy) else None

    def _missing_road(
        self, stretch: Stretch, landmark: np.ndarray, ends: np.ndarray, touches: np.ndarray
    ) -> Iterator[Finding]:
        """Nothing for a cut corner, which is short and never gets clear of the roads."""
        comparison = self.comparison
        away_m = np.abs(comparison.index.nearest(stretch.samples.xy).offset_m[:, 0])
        is_clear = away_m > min(2 * comparison.tolerance_m, FAR_M)
        if not is_clear.any() and stretch.line.length < 2 * comparison.settings.min_length_m:
            return
        tags = {"highway": NEW_WAY_HIGHWAY[comparison.reference.mode]}
        if stretch.is_oneway and comparison.reference.mode == "drive":
            tags["oneway"] = "yes"
        edit: dict[str, Any] = {"action": "add_way", "tags": tags}
        rows = comparison.ways_at(ends)
        for end, row, xy, is_joined in zip(("from", "to"), rows, ends, touches, strict=True):
            edit[f"{end}_way"] = int(comparison.ways["way_id"][row]) if is_joined else None
            edit[f"{end}_node"] = comparison.node_near(row, xy) if is_joined else None
        ways = comparison.ways.iloc[rows[touches]]
        found = _finding("missing_road", stretch, landmark, ways, "Add this road.", edit)
        yield found._replace(weight=found.weight * (CLOSE_WEIGHT + (1 - CLOSE_WEIGHT) * is_clear.mean()))


def _finding(
    kind: str,
    stretch: Stretch,
    landmark: np.ndarray,
    ways: pd.DataFrame,
    suggestion: str,
    edit: dict[str, Any],
) -> Finding:
    """It ranks by how clearly its fixes stand out from their surroundings."""
    fixes = stretch.fixes_for, stretch.fixes_against
    share = len(fixes[0]) / sum(map(len, fixes))
    return Finding(kind, stretch.line, landmark, ways, *fixes, suggestion, edit, share**2)


def _one_per_way(found: list[Finding]) -> list[Finding]:
    """Stretches that blame the same way become the longest of them, with the fixes of all."""
    merged: dict[object, Finding] = {}
    for number, each in enumerate(sorted(found, key=lambda each: -each.geometry.length)):
        key = number if each.kind == "missing_road" else (each.kind, each.ways["way_id"].iloc[0])
        if first := merged.get(key):
            each = first._replace(
                fixes_for=np.union1d(first.fixes_for, each.fixes_for),
                fixes_against=np.union1d(first.fixes_against, each.fixes_against),
            )
        merged[key] = each
    return list(merged.values())
