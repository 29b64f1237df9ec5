"""Tiles as a city's fringe makes them: every stage gives an empty or tiny result, and no exception."""

import numpy as np
import pandas as pd
import pytest

from roadmap_pipeline.engine.stages import up_to
from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.mapping.build import build_map
from roadmap_pipeline.mapping.draft import draft_map
from roadmap_pipeline.strokes.centerlines import fit_centerlines
from roadmap_pipeline.strokes.clusters import find_clusters
from roadmap_pipeline.strokes.strokes import group_strokes
from roadmap_pipeline.strokes.topology import build_topology

STEPS = {
    "point_clusters": find_clusters,
    "centerlines": fit_centerlines,
    "topology_graph": build_topology,
    "grouped_strokes": group_strokes,
    "inferred_map": draft_map,
}
TILES = {
    "no fix": lambda rng: (np.empty((0, 2)), np.empty(0, int)),
    "one fix": lambda rng: (rng.uniform(0, 900, (1, 2)), np.zeros(1, int)),
    "pieces of one fix": lambda rng: (rng.uniform(0, 900, (30, 2)), np.arange(30)),
    "one step": lambda rng: (rng.uniform(0, 900, (2, 2)), np.zeros(2, int)),
    "tiny": lambda rng: (rng.normal(0, 4, (14, 2)), np.sort(rng.integers(3, size=14))),
    "scattered": lambda rng: (rng.uniform(0, 2000, (40, 2)), np.sort(rng.integers(15, size=40))),
    "standing": lambda rng: (np.tile(rng.uniform(0, 900, 2), (30, 1)), np.sort(rng.integers(4, size=30))),
    "to and fro": lambda rng: (
        np.tile(rng.uniform(0, 90, (2, 2)), (20, 1)),
        np.sort(rng.integers(5, size=40)),
    ),
}


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", TILES)
def test_a_degenerate_tile_goes_through_every_stage(kind, seed, preset):
    rng = np.random.default_rng(seed)
    xy, piece = TILES[kind](rng)
    fixes = pd.DataFrame(
        {"fix": np.arange(len(xy)), "trace": piece, "piece": piece, "x": xy[:, 0], "y": xy[:, 1]}
    )
    tables = {
        "split_traces": fixes.assign(
            time_s=60.0 * fixes["fix"], speed_mps=np.nan, heading_deg=np.nan, altitude_m=np.nan
        ),
        "scales": pd.DataFrame(
            {"noise_m": [rng.choice([0.5, 8])], "step_m": rng.choice([10, 400]), "zoom": 1, "tile_m": 2000}
        ),
        "tunnels": pd.DataFrame(),
        "traces": pd.DataFrame({"vehicle": [None] * 30}),
        "site": pd.DataFrame({"crs": ["local"], "dated": False}),
    }
    settings = {stage.name: stage.configure(preset, {}) for stage in up_to("inferred_map")}
    for name, step in STEPS.items():
        tables |= step(tables, settings[name])
    assert tables["draft_edges"].empty or kind in ("scattered", "to and fro", "tiny")

    one_tile = {name: tables[name].assign(tile=0) for name in ("draft_edges", "draft_areas")}
    one_tile["tiles"] = pd.DataFrame({"tile": [0], "west_m": 0.0, "south_m": 0.0})
    try:
        edges = build_map(tables | one_tile, settings["inferred_map"])["inferred_map"]
    except TooLittleDataError as error:
        assert "show a road" in str(error)
    else:
        assert (edges["length_m"] > 0).all()
