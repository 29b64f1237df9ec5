"""The graph before it has evidence, as tables, in which form a tile can be sent and stored."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.matched_graph import WorkingFixes
from roadmap_pipeline.mapping.refine.loop import refine
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.matching.matcher import road_sigma_m
from roadmap_pipeline.settings import Tables

SIMPLIFY_M = 0.5
"""Vertices that move a line by less than this are left out."""


class Draft(NamedTuple):
    graph: RoadGraph
    sigma_m: np.ndarray
    penalty_per_m: np.ndarray
    """The spread by edge and the penalty by arc, which the final match takes from the earlier ones."""
    areas: np.ndarray

    @classmethod
    def from_tables(cls, tables: Tables) -> "Draft":
        edges = tables["draft_edges"]
        graph = RoadGraph.from_lines(Polylines.from_shapely(edges.geometry.to_numpy()))
        penalty_per_m = edges[["penalty_forward", "penalty_backward"]].to_numpy().flatten()
        return cls(
            graph, edges["sigma_m"].to_numpy(), penalty_per_m, tables["draft_areas"].geometry.to_numpy()
        )

    def to_tables(self) -> dict[str, pd.DataFrame]:
        forward, backward = self.penalty_per_m.reshape(-1, 2).T
        columns = {"sigma_m": self.sigma_m, "penalty_forward": forward, "penalty_backward": backward}
        return {
            "draft_edges": gpd.GeoDataFrame(columns, geometry=self.graph.lines.to_shapely()),
            "draft_areas": gpd.GeoDataFrame(geometry=self.areas),
        }


def draft_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    """Refine the strokes of one tile, or of all the data. With no rounds, the strokes are the graph."""
    strokes = tables["grouped_strokes"].sort_values("fixes", ascending=False, kind="stable")
    lines, noise_m = Polylines.from_shapely(strokes.geometry.to_numpy()), tables["scales"]["noise_m"].iloc[0]
    if not settings.rounds or tables["headings"].empty:
        graph, sigma_m = (
            RoadGraph.from_lines(lines).simplify(SIMPLIFY_M),
            np.full(len(lines), road_sigma_m(noise_m)),
        )
        return Draft(graph, sigma_m, np.zeros(2 * len(graph)), np.empty(0, object)).to_tables()
    fixes = WorkingFixes.from_tables(tables["split_traces"], tables["headings"], noise_m)
    graph, areas, last_match = refine(lines, fixes, settings)
    graph = graph.simplify(SIMPLIFY_M)
    return Draft(graph, *last_match.carry_to(graph), areas).to_tables()
