"""The finished graph and its match, as the tables of `inferred_map`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.network.graph import Graph
from roadmap_pipeline.network.identity import ids_at
from roadmap_pipeline.network.matching import Match

PASS_COLUMNS = ["trace", "piece", "run", "edge_id", "forward", "from_m", "to_m", "time_s"]


def map_tables(graph: Graph, evidence: pd.DataFrame, match: Match, crs: str | None) -> dict[str, pd.DataFrame]:
    lines, node_id = graph.lines, ids_at(graph.node_xy)
    middle = lines.point_at(np.arange(len(graph)), lines.length_m / 2)
    edge_id = ids_at(graph.node_xy[graph.ends[:, 0]], middle, graph.node_xy[graph.ends[:, 1]])
    ends = pd.DataFrame({"edge_id": edge_id, "from_node": node_id[graph.ends[:, 0]], "to_node": node_id[graph.ends[:, 1]]})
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


def movements(graph: Graph, passes: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of arcs driven one after the other through a node, and how often."""
    arc, arcs = (2 * passes["edge"] + ~passes["forward"]).to_numpy(np.int64), 2 * len(graph)
    from_node = passes["from_m"].to_numpy() == graph.lines.length_m[arc >> 1] * (arc & 1)
    onward = np.flatnonzero((np.diff(passes["run"]) == 0) & from_node[1:])
    pairs, count = np.unique(arc[onward] * arcs + arc[onward + 1], return_counts=True)
    return pairs // arcs, pairs % arcs, count


def _turns(graph: Graph, passes: pd.DataFrame, node_id: np.ndarray, edge_id: np.ndarray) -> pd.DataFrame:
    arriving, leaving, count = movements(graph, passes)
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
