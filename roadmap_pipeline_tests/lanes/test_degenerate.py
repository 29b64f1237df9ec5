import numpy as np
import pytest

from roadmap_pipeline.lanes.schema import COLUMNS
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline_tests.lanes.scenes import lane_keepers, tables_of, vehicle, with_lanes

SCENES = {
    "one fix": lambda rng: [vehicle(0, [5.0], [3.0])],
    "one fix each": lambda rng: [vehicle(n, *rng.uniform(0, 50, (2, 1))) for n in range(9)],
    "frozen": lambda rng: [vehicle(n, np.full(40, 5.0), np.full(40, 3.0)) for n in range(5)],
    "standing": lambda rng: [vehicle(n, *rng.normal(7 * n, 0.1, (2, 40))) for n in range(9)],
    "scattered": lambda rng: [vehicle(n, *rng.uniform(0, 60, (2, 40))) for n in range(9)],
    "far apart": lambda rng: [vehicle(n, *rng.uniform(0, 1e5, (2, 40))) for n in range(9)],
    "to and fro": lambda rng: [vehicle(n, np.tile([0.0, 20.0], 9), np.zeros(18)) for n in range(2)],
}


def without_edges(tables):
    return tables | {name: tables[name].iloc[:0] for name in ("inferred_map", "nodes", "matches")}


@pytest.mark.parametrize("preset", [{}, LaneSettings.paper], ids=["default", "paper"])
@pytest.mark.parametrize("scene", SCENES)
def test_degenerate_traces_give_empty_tables(scene, preset):
    for seed in range(2):
        tables = tables_of(SCENES[scene](np.random.default_rng(seed)))
        for found in (with_lanes(tables, **preset), with_lanes(without_edges(tables), **preset)):
            assert all(found[name].empty for name in COLUMNS.keys() - {"sections"})
            assert not found["sections"]["resolved"].any()


def test_no_fixes_give_empty_tables():
    tables = without_edges(tables_of(lane_keepers()))
    found = with_lanes(tables | {name: tables[name].iloc[:0] for name in ("raw_traces", "traces")})
    assert all(found[name].empty for name in COLUMNS)


def test_lanes_are_found_where_the_map_has_no_edges():
    found = with_lanes(without_edges(tables_of(lane_keepers())))
    assert found["lane_tables"]["lane"].tolist() == [1, 2, 3]
    assert found["edge_lanes"].empty
