"""The finished graph and its aggregated match, as the tables of `inferred_map`."""

from collections.abc import Iterator
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.batches import batches_of, concat_batches
from roadmap_pipeline.geometry.projection import LOCAL
from roadmap_pipeline.graph.segments import NO_ID
from roadmap_pipeline.mapping.attributes.aggregation import Aggregate
from roadmap_pipeline.mapping.attributes.evidence import edge_evidence, reverse_statistics
from roadmap_pipeline.mapping.attributes.identity import graph_ids, ids_at
from roadmap_pipeline.mapping.cleanup.areas import area_at
from roadmap_pipeline.mapping.draft import Draft
from roadmap_pipeline.settings import Tables


def map_tables(
    draft: Draft, found: Aggregate, allowed: np.ndarray, site: pd.DataFrame, published: Tables | None
) -> dict[str, pd.DataFrame]:
    """`allowed` has the directions to open. Every edge but a base map's is digitised as its traffic goes."""
    crs = None if site["crs"].item() == LOCAL else site["crs"].item()
    attributes, in_area = draft.graph.attributes, area_at(draft.areas, draft.graph.lines.middle) >= 0
    allowed = allowed | in_area[:, None]
    is_busier_backward = (found.edges["passes_backward"] > found.edges["passes_forward"]).to_numpy()
    backward = np.where(allowed.all(1), is_busier_backward & ~attributes.fixed, allowed[:, 1])
    graph = replace(draft.graph, attributes=attributes._replace(allowed=allowed)).reverse_edges(backward)
    statistics = reverse_statistics(found.edges, backward)
    evidence = edge_evidence(graph, statistics, in_area, draft.confidence, site["dated"].item())

    node_id, edge_id = graph_ids(graph, crs, published)
    from_node, to_node = node_id[graph.ends].T
    ends = pd.DataFrame({"edge_id": edge_id, "from_node": from_node, "to_node": to_node})
    edges = ends.join(evidence).assign(length_m=graph.lines.length_m.round(2))
    nodes = {"node_id": node_id, "degree": graph.degree}
    arriving, leaving = (
        arc ^ backward[arc >> 1] for arc in found.turns[["arriving", "leaving"]].to_numpy().T
    )
    turns = {
        "node_id": node_id[graph.start_node[leaving]],
        "from_edge": edge_id[arriving >> 1],
        "from_forward": arriving & 1 == 0,
        "to_edge": edge_id[leaving >> 1],
        "to_forward": leaving & 1 == 0,
    }
    by_edge = edge_id, backward, graph.lines.length_m
    made = {
        "inferred_map": gpd.GeoDataFrame(edges, geometry=graph.lines.to_shapely(), crs=crs),
        "nodes": gpd.GeoDataFrame(nodes, geometry=shapely.points(graph.node_xy), crs=crs),
        "turns": pd.DataFrame(turns).join(found.turns.drop(columns=["arriving", "leaving"])),
        "matches": concat_batches(_on_final_edges(found.matches, *by_edge, nullable=True)),
        "passes": concat_batches(_on_final_edges(found.passes, *by_edge, nullable=False)),
        "areas": _area_table(draft.areas, found.area_traces, crs),
    }
    if (graph.source_node != NO_ID).any():
        made["edge_nodes"] = pd.DataFrame(
            {"edge_id": edge_id[graph.lines.line], "node_id": graph.source_node}
        )
    return made


def _area_table(areas: np.ndarray, traces: np.ndarray, crs: str | None) -> gpd.GeoDataFrame:
    columns = {
        "area_id": ids_at(shapely.get_coordinates(shapely.centroid(areas))),
        "traces": traces,
        "area_m2": shapely.area(areas).round(),
    }
    return gpd.GeoDataFrame(columns, geometry=areas, crs=crs)


def _on_final_edges(
    table: pd.DataFrame, edge_id: np.ndarray, backward: np.ndarray, length_m: np.ndarray, nullable: bool
) -> Iterator[pd.DataFrame]:
    """Batches of matches or passes with edge ids, and with their places measured along the reversed edges."""
    for batch in batches_of(table):
        edge = batch["edge"].to_numpy()
        flip = backward[edge]
        places = {
            name: np.where(flip, np.maximum(length_m[edge] - batch[name], 0).round(6), batch[name])
            for name in batch.columns.intersection(["along_m", "from_m", "to_m"])
        }
        if "offset_m" in batch:
            places["offset_m"] = batch["offset_m"].mask(flip, -batch["offset_m"])
        ids = pd.arrays.IntegerArray(edge_id[edge], edge < 0) if nullable else edge_id[edge]
        yield batch.assign(edge=ids, forward=batch["forward"] ^ flip, **places).rename(
            columns={"edge": "edge_id"}
        )
