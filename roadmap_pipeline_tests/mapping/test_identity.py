import geopandas as gpd
import numpy as np
import shapely

import roadmap_pipeline as api
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.attributes.identity import graph_ids
from roadmap_pipeline_tests.fleets import STAGE_NAMES, computed, redefine


def graph_of(*lines):
    return RoadGraph.from_lines(Polylines.from_arrays([np.array(line, float) for line in lines]))


def published(graph):
    node_id, edge_id = graph_ids(graph, None)
    edges = {"edge_id": edge_id, "from_node": node_id[graph.ends[:, 0]], "to_node": node_id[graph.ends[:, 1]]}
    return {
        "inferred_map": gpd.GeoDataFrame(edges, geometry=graph.lines.to_shapely()),
        "nodes": gpd.GeoDataFrame({"node_id": node_id}, geometry=shapely.points(graph.node_xy)),
    }


def test_a_map_that_moves_a_little_keeps_every_id():
    rng = np.random.default_rng(0)
    xy = np.stack(np.meshgrid(np.arange(8), np.arange(8)), -1) * 100.0

    def grid(corners):
        return graph_of(
            *(
                each[row, at : at + 2]
                for each in (corners, corners.swapaxes(0, 1))
                for row in range(8)
                for at in range(7)
            )
        )

    old, moved = published(grid(xy)), grid(xy + rng.normal(0, 4, xy.shape))
    node_id, edge_id = graph_ids(moved, None, old)
    assert edge_id.tolist() == old["inferred_map"]["edge_id"].tolist() != graph_ids(moved, None)[1].tolist()
    assert set(node_id) == set(old["nodes"]["node_id"])


def test_the_longer_part_of_a_cut_edge_keeps_its_id_and_no_other_edge_gets_an_old_one():
    old = published(graph_of([(0, 0), (500, 0)], [(0, 300), (500, 300)]))
    new = graph_of([(0, 0), (100, 0)], [(500, 2), (100, 0)], [(100, 0), (100, -200)])
    _, edge_id = graph_ids(new, None, old)
    assert np.isin(edge_id, old["inferred_map"]["edge_id"]).tolist() == [False, True, False]
    assert len(set(edge_id)) == 3


def test_a_rebuild_under_other_settings_continues_the_published_ids(workspace):
    dataset, before = workspace.dataset("fleet"), workspace.tables("fleet")
    first = dataset.read_state().published["inferred_map"]
    redefine(workspace, '[settings.raw_traces]\nmetric_crs = "EPSG:25831"')  # every place gets other numbers
    workspace.run("fleet")
    after = workspace.tables("fleet")
    for table, column in (("inferred_map", "edge_id"), ("nodes", "node_id"), ("changes", "finding_id")):
        assert set(after[table][column]) == set(before[table][column])
    found = api.diff(api.load("fleet"), dataset.folder / "reference.geojson")
    assert set(found["finding_id"]) == set(before["changes"]["finding_id"])
    lineage = "SELECT continues FROM lineage WHERE published AND stage = 'inferred_map'"
    assert workspace.sql("fleet", lineage)["continues"].item() == first
    assert workspace.status("fleet").state == "current"

    dataset.versions.path("inferred_map", dataset.read_state().published["inferred_map"]).unlink()
    assert computed(workspace.run("fleet")) == STAGE_NAMES[STAGE_NAMES.index("inferred_map") :]
    assert set(workspace.tables("fleet")["inferred_map"]["edge_id"]) == set(before["inferred_map"]["edge_id"])
