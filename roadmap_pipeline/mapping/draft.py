"""The graph before it has evidence, as tables, in which form a tile can be sent and stored."""

from dataclasses import replace
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import expit

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.parallel import carry, corresponding_arcs
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.matched_graph import MatchedGraph, WorkingFixes
from roadmap_pipeline.mapping.models import load_model
from roadmap_pipeline.mapping.refine.edge_features import edge_features
from roadmap_pipeline.mapping.refine.loop import refine
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.settings import Tables

SIMPLIFY_M = 0.5
"""Vertices that move a line by less than this are left out."""


class Draft(NamedTuple):
    graph: RoadGraph
    sigma_m: np.ndarray
    penalty_per_m: np.ndarray
    """The spread by edge and the penalty by arc, which the final match takes from the earlier ones."""
    confidence: np.ndarray
    areas: np.ndarray

    @classmethod
    def from_tables(cls, tables: Tables) -> "Draft":
        edges = tables["draft_edges"]
        graph = RoadGraph.from_lines(Polylines.from_shapely(edges.geometry.to_numpy()))
        penalty_per_m = edges[["penalty_forward", "penalty_backward"]].to_numpy().flatten()
        return cls(
            graph,
            edges["sigma_m"].to_numpy(),
            penalty_per_m,
            edges["confidence"].to_numpy(),
            tables["draft_areas"].geometry.to_numpy(),
        )

    def carried_to(self, graph: RoadGraph, within_m: float, sigma_m: float) -> "Draft":
        """The same measures on a changed graph. An edge with no counterpart gets `sigma_m` and even odds."""
        arc = corresponding_arcs(LineIndex(self.graph.lines, within_m), graph.lines, within_m)
        edge = arc[::2] >> 1
        measures = (
            carry(self.sigma_m, edge, sigma_m),
            carry(self.penalty_per_m, arc, 0.0),
            carry(self.confidence, edge, 0.5),
        )
        return Draft(graph, *measures, self.areas)

    def zoomed(self, factor: float) -> "Draft":
        graph = replace(self.graph, lines=self.graph.lines.scaled(factor))
        areas = shapely.transform(self.areas, lambda xy: xy * factor)
        return Draft(graph, self.sigma_m * factor, self.penalty_per_m / factor, self.confidence, areas)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        forward, backward = self.penalty_per_m.reshape(-1, 2).T
        columns = {
            "sigma_m": self.sigma_m,
            "penalty_forward": forward,
            "penalty_backward": backward,
            "confidence": self.confidence,
        }
        return {
            "draft_edges": gpd.GeoDataFrame(columns, geometry=self.graph.lines.to_shapely()),
            "draft_areas": gpd.GeoDataFrame(geometry=self.areas),
        }


def draft_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    """Refine the strokes of one tile, or of all the data. With no rounds, the strokes are the graph."""
    if tables["headings"].empty:
        return Draft(
            RoadGraph.empty(), np.empty(0), np.empty(0), np.empty(0), np.empty(0, object)
        ).to_tables()
    noise_m, zoom = tables["scales"].iloc[0][["noise_m", "zoom"]]
    fixes = WorkingFixes.from_tables(tables["split_traces"], tables["headings"], noise_m, zoom)
    strokes = tables["grouped_strokes"].sort_values("fixes", ascending=False, kind="stable")
    lines = Polylines.from_shapely(strokes.geometry.to_numpy()).scaled(zoom)
    if settings.rounds:
        graph, areas, earlier = refine(lines, fixes, settings)
    else:
        graph, areas, earlier = RoadGraph.from_lines(lines), np.empty(0, object), None
    matched = MatchedGraph.of(graph.simplify(SIMPLIFY_M), fixes, earlier)
    confidence = expit(load_model("confidence").log_odds(edge_features(matched)))
    return (
        Draft(matched.graph, *matched.carry_to(matched.graph), confidence, areas).zoomed(1 / zoom).to_tables()
    )
