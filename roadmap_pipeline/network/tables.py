"""The finished graph and its match, as the tables of `inferred_map`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.network.areas import within
from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.identity import ids_at
from roadmap_pipeline.network.journeys import movements
from roadmap_pipeline.network.matching import Match

PASS_COLUMNS = ["trace", "piece", "run", "edge_id", "forward", "from_m", "to_m", "time_s"]


def map_tables(
    graph: Graph, evidence: pd.DataFrame, match: Match, crs: str | None
) -> dict[str, pd.DataFrame]:
    lines, node_id = graph.lines, ids_at(graph.node_xy)

    edge_id = ids_at(graph.node_xy[graph.ends[:, 0]], lines.middle, graph.node_xy[graph.ends[:, 1]])
    ends = pd.DataFrame(
        {"edge_id": edge_id, "from_node": node_id[graph.ends[:, 0]], "to_node": node_id[graph.ends[:, 1]]}
    )
    edges = ends.join(evidence).assign(length_m=lines.length_m.round(2))
    nodes = {"node_id": node_id, "degree": graph.degree}
    edge = match.fixes["edge"].to_numpy()
    matches = match.fixes.assign(edge_id=pd.arrays.IntegerArray(edge_id[edge], edge < 0))
    return {
        "inferred_map": gpd.GeoDataFrame(edges, geometry=lines.to_shapely(), crs=crs),
        "nodes": gpd.GeoDataFrame(nodes, geometry=shapely.points(graph.node_xy), crs=crs),
        "turns": _turns(graph, match.passes, node_id, edge_id),
        "matches": matches[["fix", "trace", "edge_id", "forward", "along_m", "offset_m"]],
        "passes": match.passes.assign(edge_id=edge_id[match.passes["edge"]])[PASS_COLUMNS],
    }


def area_table(areas: np.ndarray, xy: np.ndarray, trace: np.ndarray, crs: str | None) -> gpd.GeoDataFrame:
    """`xy` and `trace` are those of the fixes."""
    area = within(areas, xy)
    traces = pd.Series(trace[area >= 0]).groupby(area[area >= 0]).nunique()
    columns = {
        "area_id": ids_at(shapely.get_coordinates(shapely.centroid(areas))),
        "traces": traces.reindex(range(len(areas)), fill_value=0).to_numpy(),
        "area_m2": shapely.area(areas).round(),
    }
    return gpd.GeoDataFrame(columns, geometry=areas, crs=crs)


def _turns(graph: Graph, passes: pd.DataFrame, node_id: np.ndarray, edge_id: np.ndarray) -> pd.DataFrame:
    _, arriving, leaving = movements(graph, passes)
    pairs, count = np.unique(arriving * 2 * len(graph) + leaving, return_counts=True)
    arriving, leaving = np.divmod(pairs, 2 * len(graph))
    return pd.DataFrame(
        {
            "node_id": node_id[graph.tail[leaving]],
            "from_edge": edge_id[arriving >> 1],
            "from_forward": arriving & 1 == 0,
            "to_edge": edge_id[leaving >> 1],
            "to_forward": leaving & 1 == 0,
            "passes": count,
        }
    )
