"""An inferred map laid over another map."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.evaluation.samples import Samples, counterparts
from roadmap_pipeline.findings.conflation import conflate
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.table import MIN_CONFIDENCE, PARALLEL_DEG
from roadmap_pipeline.geometry.angles import right_of
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.reading.graphs import graph_of

TOLERANCE_RANGE_M = (10.0, 25.0)
TOLERANCE_QUARTILES = 11.0
"""The tolerance is this many times the lower quartile of the distance between the maps: 3.5 deviations
of a normal error, however many roads are misplaced."""
MAX_SHIFT_M = 15.0
"""Roads within this of each other show how one whole map is shifted against the other."""
SHIFT_PRIOR_SAMPLES = 100
"""A shift must show on more road than this many samples stand for."""
SURVEY_STEP_M = 20.0
MIN_DIRECTION_SHARE = 0.2
"""A direction with less than this share of an edge's passes may be slips of matching."""


class DrivenDirections(NamedTuple):
    """Each edge in each direction that it was driven."""

    lines: Polylines
    edge: np.ndarray
    forward: np.ndarray
    passes: np.ndarray
    is_well_driven: np.ndarray


class Overlay:
    """`fits` says for each step along `arcs` which of `roads` it is on; see `conflate`."""

    def __init__(self, edges: gpd.GeoDataFrame, other: gpd.GeoDataFrame, settings: ChangeSettings) -> None:
        self.edges, self.other, self.settings = edges, other, settings
        self.lines = Polylines.from_shapely(edges.geometry)
        self.roads = graph_of(other)
        passes = edges[["passes_forward", "passes_backward"]].to_numpy()
        self.passes = passes.sum(1)

        edge, backward = np.nonzero(passes)
        is_road = (self.passes >= settings.min_passes) & ~edges["in_area"].to_numpy(bool)
        is_road &= edges["confidence"].to_numpy() >= MIN_CONFIDENCE
        enough = np.minimum(passes.max(1), np.maximum(settings.min_passes, MIN_DIRECTION_SHARE * self.passes))
        own, forward = passes[edge, backward], backward == 0
        self.arcs = DrivenDirections(
            directed(self.lines, edge, forward), edge, forward, own, is_road[edge] & (own >= enough[edge])
        )

        shift, derived_m = _agreement(self.lines, self.roads.lines)
        self.tolerance_m = settings.tolerance_m or derived_m
        self.fits = conflate(self.arcs.lines, own, self.roads, self.tolerance_m, shift)

    @property
    def edge_steps(self) -> np.ndarray:
        """For each row of `fits`, the number of its step in the direction in which the edge is digitised."""
        by_arc = self.fits.groupby("arc")
        return np.where(
            self.arcs.forward[self.fits["arc"]], by_arc.cumcount(), by_arc.cumcount(ascending=False)
        )

    def places(self, fits: pd.DataFrame) -> Samples:
        """Where on the inferred map some rows of `fits` are."""
        return Samples.at(self.arcs.lines, fits["arc"].to_numpy(), fits["along_m"].to_numpy())


def _agreement(lines: Polylines, others: Polylines) -> tuple[np.ndarray, float]:
    """The shift that best lays `lines` on `others`, and the distance within which they then agree."""
    samples = Samples.of(lines, SURVEY_STEP_M)
    found = counterparts(samples, others, TOLERANCE_RANGE_M[1], PARALLEL_DEG, either_way=True)
    rows = np.flatnonzero(found.line >= 0)
    places = Samples.at(others, found.line[rows], found.along_m[rows])
    normal = right_of(places.direction)
    across_m = ((places.xy - samples.xy[rows]) * normal).sum(1)
    close = np.abs(across_m) <= MAX_SHIFT_M
    weight = normal[close].T @ normal[close] + SHIFT_PRIOR_SAMPLES * np.eye(2)
    shift = np.linalg.solve(weight, normal[close].T @ across_m[close])
    quartile_m = np.quantile(np.abs(across_m - normal @ shift), 0.25) if len(rows) else 0.0
    return shift, float(np.clip(TOLERANCE_QUARTILES * quartile_m, *TOLERANCE_RANGE_M))
