"""An inferred map laid over another map: what lies beside each of its roads."""

from functools import cached_property
from typing import NamedTuple

import geopandas as gpd
import numpy as np

from roadmap_pipeline.evaluation.driving import Network
from roadmap_pipeline.evaluation.roads import Roads
from roadmap_pipeline.evaluation.samples import Counterparts, Samples, counterparts
from roadmap_pipeline.evaluation.settings import ChangeSettings
from roadmap_pipeline.geometry.noding import directed
from roadmap_pipeline.geometry.polylines import Polylines

PARALLEL_DEG = 40.0
FAR_M = 45.0
"""Lines farther apart than this are different roads, however badly either is drawn."""
ABEAM_M = 6.0
"""A line that ends this far before or after a place is not beside it."""
TOLERANCES_M = np.array([10.0, 15.0, 20.0, 25.0])
TOLERANCE_QUARTILES = 6.0
"""The tolerance is the first of those steps past this many times the lower quartile of the distance
between the maps: two deviations of a normal error, however many roads are misplaced."""
NEARER_M = 6.0
"""Of two lines, one is clearly the nearer if it is by this much."""


class Arcs(NamedTuple):
    """Each edge in each direction that it was driven."""

    lines: Polylines
    edge: np.ndarray
    forward: np.ndarray
    passes: np.ndarray


class Overlay:
    def __init__(self, edges: gpd.GeoDataFrame, other: gpd.GeoDataFrame, settings: ChangeSettings) -> None:
        self.edges, self.other, self.settings = edges, other, settings
        self.lines = Polylines.from_shapely(edges.geometry)
        self.samples = Samples.of(self.lines)
        self.passes = edges["passes_forward"].to_numpy() + edges["passes_backward"].to_numpy()
        self.roads = Roads.from_frame(other[["oneway", "geometry"]])
        self.legal = Network.of(self.roads)
        oneway = self.roads.forward != self.roads.backward
        self.is_oneway = np.concatenate([oneway[self.roads.forward], oneway[self.roads.backward]])
        """For each arc of `legal`."""

    @cached_property
    def arcs(self) -> Arcs:
        passes = self.edges[["passes_forward", "passes_backward"]].to_numpy()
        edge, backward = np.nonzero(passes)
        return Arcs(directed(self.lines, edge, backward == 0), edge, backward == 0, passes[edge, backward])

    @cached_property
    def ahead(self) -> Counterparts:
        """For each sample, the other map's arc that allows its direction."""
        return beside(self.samples, self.legal.arcs)

    @cached_property
    def behind(self) -> Counterparts:
        """For each sample, the other map's arc that allows the opposite direction."""
        return beside(self.samples.reversed(), self.legal.arcs)

    @cached_property
    def nearest(self) -> Counterparts:
        """For each sample, the other map's nearest parallel arc."""
        return Counterparts(
            *map(np.where, [self.ahead.away_m <= self.behind.away_m] * 3, self.ahead, self.behind)
        )

    @cached_property
    def tolerance_m(self) -> float:
        if self.settings.tolerance_m:
            return self.settings.tolerance_m
        away_m = self.nearest.away_m[self.nearest.away_m <= TOLERANCES_M[-1]]
        quartile_m = np.quantile(away_m, 0.25) if len(away_m) else 0.0
        return float(TOLERANCES_M[np.searchsorted(TOLERANCES_M[:-1], TOLERANCE_QUARTILES * quartile_m)])

    def places(self, found: Counterparts) -> Samples:
        """Counterparts as places on the other map; rows that have none hold any place."""
        return Samples.at(self.legal.arcs, np.maximum(found.line, 0), found.along_m)


def beside(samples: Samples, lines: Polylines) -> Counterparts:
    """The nearest place that runs the samples' way, if it lies to their side."""
    found = counterparts(samples, lines, FAR_M, PARALLEL_DEG)
    rows = np.flatnonzero(found.line >= 0)
    place = Samples.at(lines, found.line[rows], found.along_m[rows])
    past = rows[np.abs(((place.xy - samples.xy[rows]) * place.direction).sum(1)) > ABEAM_M]
    found.line[past], found.away_m[past] = -1, np.inf
    return found
