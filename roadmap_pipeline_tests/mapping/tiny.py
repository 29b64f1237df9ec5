"""Tiny graphs with a few passes matched to them, for testing one step at a time."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.angles import heading_of
from roadmap_pipeline.geometry.polylines import tangents
from roadmap_pipeline.mapping.matched_graph import MatchedGraph, WorkingFixes
from roadmap_pipeline.mapping.refine.insertion import VERTEX_SPACING_M
from roadmap_pipeline_tests.graph.tiny import graph_of
from roadmap_pipeline_tests.mapping.maps import trip_along


def matched_to(lines, *paths, step_m=15.0, noise_m=2.0, **attributes):
    """The graph of `lines`, matched to one pass along each of `paths`."""
    trips = [trip_along(path, step_m=step_m, noise_m=noise_m, seed=seed) for seed, path in enumerate(paths)]
    fixes = pd.concat([trip.assign(piece=number) for number, trip in enumerate(trips)], ignore_index=True)
    fixes = fixes.assign(time_s=(fixes["time"] - fixes["time"].min()).dt.total_seconds(), speed_mps=np.nan)
    heading_deg = heading_of(*tangents(fixes[["x", "y"]].to_numpy(), fixes["piece"].to_numpy()).T)
    headings = pd.DataFrame(
        {"row": fixes.index, "piece": fixes["piece"], "heading_deg": heading_deg, "weight": 1.0}
    )
    graph = graph_of(*lines, **attributes).resample(VERTEX_SPACING_M)
    return MatchedGraph.of(graph, WorkingFixes.from_tables(fixes, headings, noise_m))
