"""The traffic matched to the reference: what every kind of finding is read from."""

import logging
from collections.abc import Sequence
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.evaluation.reference import match_to_reference
from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.table import PARALLEL_DEG
from roadmap_pipeline.geometry.angles import PARALLEL_COSINE, dot, right_of, unit
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.graphs import graph_of
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.matching.observations import Observations

log = logging.getLogger(__name__)

TOLERANCE_RANGE_M, TOLERANCE_QUARTILES = (10.0, 25.0), 11.0
"""The tolerance is this many times the lower quartile of the distance between the two maps: 3.5 deviations
of a normal error, however many roads are misplaced."""
MAX_SHIFT_M, SHIFT_PRIOR_SAMPLES, SAMPLE_STEP_M = 15.0, 100, 20.0
"""Roads this near each other show a shift of one whole map, if they are many more than so many samples."""
FAR_M = 45.0
"""Lines farther apart than this are different roads, however badly either is drawn."""
MAX_FIXES = 2_000_000
"""Of more fixes than this, the newest are matched to the reference. They show today's roads best."""
PASS_GAP_FIXES = 5
"""Fixes of a piece with more than this many others between them belong to different passes."""


class Comparison:
    """`fixes` have `x`, `y`, `piece` and perhaps a `weight`. `edges` is the map inferred from them."""

    def __init__(
        self,
        edges: gpd.GeoDataFrame,
        fixes: pd.DataFrame,
        noise_m: float,
        reference: SourceMap,
        settings: ChangeSettings,
    ) -> None:
        self.edges, self.fixes, self.noise_m = edges, fixes, noise_m
        self.reference, self.ways, self.settings = reference, reference.ways, settings
        self.open_ways = self.ways.assign(oneway=self.ways["oneway"] & ~self.ways["direction_exceptions"])
        """The traces may be of the vehicles that a one-way exempts."""
        self.graph = graph_of(self.open_ways)
        self.inferred_lines = Polylines.from_shapely(edges.geometry)
        self.shift, derived_m = _agreement(self.inferred_lines, self.graph.lines)
        """What to add to the traffic's coordinates to lay it on the reference."""
        self.tolerance_m = settings.tolerance_m or derived_m

        self.xy, self.piece = fixes[["x", "y"]].to_numpy(), fixes["piece"].to_numpy()
        self.weight = fixes["weight"].to_numpy() if "weight" in fixes else np.ones(len(fixes))
        shifted = pd.DataFrame(self.xy + self.shift, columns=["x", "y"]).assign(piece=self.piece)
        self.match = match_to_reference(self.graph, shifted, noise_m)
        self.fix_arc = 2 * self.matched("edge") + ~self.matched("forward")
        """Negative off the reference."""
        self.is_on_road = np.abs(self.matched("offset_m")) <= self.tolerance_m
        self.is_explained = self.is_on_road & self.graph.attributes.allowed.ravel()[self.fix_arc]

    def matched(self, column: str) -> np.ndarray:
        return self.match.fixes[column].to_numpy()

    @cached_property
    def index(self) -> LineIndex:
        return LineIndex(self.graph.lines, FAR_M)

    @cached_property
    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The unit directions of the step to each fix and of the step from it; zero where there is none."""
        is_step = np.diff(self.piece, prepend=-1) == 0
        arriving = unit(np.diff(self.xy, axis=0, prepend=self.xy[:1])) * is_step[:, None]
        return arriving, np.roll(arriving, -1, axis=0)

    @cached_property
    def step_m(self) -> np.ndarray:
        """The length of the step to each fix; 0 for a piece's first."""
        return Observations.from_table(self.fixes).step_m

    @cached_property
    def direction(self) -> np.ndarray:
        """Where each fix is heading: half way between its two steps."""
        return unit(np.add(*self.steps))

    def road_direction(self, fixes: np.ndarray) -> np.ndarray:
        """The direction of travel of the arc under each of these matched fixes."""
        road = self.graph.lines.direction_at(self.matched("edge")[fixes], self.matched("along_m")[fixes])
        return road * np.where(self.matched("forward")[fixes], 1, -1)[:, None]

    @cached_property
    def _showing(self) -> dict[int, np.ndarray]:
        fix = np.flatnonzero(self.is_on_road)
        road = self.road_direction(fix)
        seen, shows = self.matched("seen"), np.zeros(len(fix), bool)
        for step, is_seen in zip(self.steps, (seen, np.roll(seen, -1)), strict=True):
            shows |= is_seen[fix] & (dot(step[fix], road) > PARALLEL_COSINE)
        fix = fix[shows]
        return {arc: fix[rows] for arc, rows in pd.Series(fix).groupby(self.fix_arc[fix]).indices.items()}

    def fixes_showing(self, arcs: Sequence[int] | np.ndarray) -> np.ndarray:
        """The fixes on these arcs from which, or to which, a step leads visibly along the road."""
        none = np.empty(0, np.int64)
        return np.sort(np.concatenate([none, *(self._showing.get(arc, none) for arc in arcs)]))

    def arc_passes(self, column: str) -> np.ndarray:
        """By arc, the passes, each counted by the share of it that is `seen_m` or `driven_m`."""
        passes, length_m = self.match.passes, self.graph.lines.length_m.repeat(2)
        weighted_m = passes[column] * self.weight[passes["last"].clip(upper=passes["first"] + 1)]
        return np.bincount(self.match.pass_arc, weighted_m, len(length_m)) / length_m

    def count_passes(self, fixes: np.ndarray) -> int:
        """How many passes the sorted rows `fixes` belong to."""
        starts = np.diff(fixes, prepend=-2 * PASS_GAP_FIXES) > PASS_GAP_FIXES
        starts |= np.diff(self.piece[fixes], prepend=-1) != 0
        return round(pd.Series(self.weight[fixes]).groupby(np.cumsum(starts)).median().sum())

    def ways_at(self, xy: np.ndarray) -> np.ndarray:
        """The row of the way that is nearest to each point."""
        return self.ways.sindex.nearest(shapely.points(xy), return_all=False)[1]

    def ways_along(self, edges: Sequence[int] | np.ndarray) -> pd.Series:
        """The metres that these edges run along each way, by its row, most first."""
        lines = self.graph.lines.take(np.asarray(edges))
        start, end = lines.xy[lines.segments], lines.xy[lines.segments + 1]
        # Not at the middles, where two lines that are drawn on a grid often cross.
        along_m = pd.Series(np.hypot(*(end - start).T)).groupby(self.ways_at(0.6 * start + 0.4 * end)).sum()
        return along_m.sort_values(ascending=False, kind="stable")

    def node_near(self, way: int, xy: np.ndarray) -> int | None:
        """The id of a way's node that is nearest to a point, if the reference has nodes."""
        if "node_ids" not in self.ways:
            return None
        away_m = np.hypot(*(shapely.get_coordinates(self.ways.geometry[way]) - xy).T)
        return int(self.ways["node_ids"][way][away_m.argmin()])


def newest_fixes(fixes: pd.DataFrame) -> pd.DataFrame:
    if len(fixes) <= MAX_FIXES:
        return fixes
    log.info("The newest %s of %s fixes are compared with the map.", f"{MAX_FIXES:,}", f"{len(fixes):,}")
    pieces = (
        fixes.groupby("piece")["time_s"]
        .agg(["max", "size"])
        .sort_values("max", ascending=False, kind="stable")
    )
    newest = pieces.index[pieces["size"].cumsum() - pieces["size"] < MAX_FIXES]
    return fixes[fixes["piece"].isin(newest)].reset_index(drop=True)


def _agreement(lines: Polylines, others: Polylines) -> tuple[np.ndarray, float]:
    """The shift that best lays `lines` on `others`, and the distance within which they then agree."""
    samples = Samples.of(lines, SAMPLE_STEP_M)
    found = counterparts(samples, others, TOLERANCE_RANGE_M[1], PARALLEL_DEG, either_way=True)
    rows = np.flatnonzero(found.line >= 0)
    places = Samples.at(others, found.line[rows], found.along_m[rows])
    normal = right_of(places.direction)
    across_m = dot(places.xy - samples.xy[rows], normal)
    close = np.abs(across_m) <= MAX_SHIFT_M
    weight = normal[close].T @ normal[close] + SHIFT_PRIOR_SAMPLES * np.eye(2)
    shift = np.linalg.solve(weight, normal[close].T @ across_m[close])
    quartile_m = np.quantile(np.abs(across_m - normal @ shift), 0.25) if len(rows) else 0.0
    return shift, float(np.clip(TOLERANCE_QUARTILES * quartile_m, *TOLERANCE_RANGE_M))
