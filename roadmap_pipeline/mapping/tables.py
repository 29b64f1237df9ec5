"""The finished graph and its match, as the tables of `inferred_map`."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.mapping.identity import ids_at
from roadmap_pipeline.mapping.tallying import Tally


def map_tables(tally: Tally, evidence: pd.DataFrame, crs: str | None) -> dict[str, pd.DataFrame]:
    graph, node_id = tally.graph, ids_at(tally.graph.node_xy)
    from_node, to_node = node_id[graph.ends].T
    ends = pd.DataFrame({"edge_id": tally.edge_id, "from_node": from_node, "to_node": to_node})
    edges = ends.join(evidence).assign(length_m=graph.lines.length_m.round(2))
    nodes = {"node_id": node_id, "degree": graph.degree}
    return {
        "inferred_map": gpd.GeoDataFrame(edges, geometry=graph.lines.to_shapely(), crs=crs),
        "nodes": gpd.GeoDataFrame(nodes, geometry=shapely.points(graph.node_xy), crs=crs),
        "turns": _turns(tally, node_id),
        "matches": tally.matches,
        "passes": tally.passes,
    }


def area_table(areas: np.ndarray, traces: np.ndarray, crs: str | None) -> gpd.GeoDataFrame:
    columns = {
        "area_id": ids_at(shapely.get_coordinates(shapely.centroid(areas))),
        "traces": traces,
        "area_m2": shapely.area(areas).round(),
    }
    return gpd.GeoDataFrame(columns, geometry=areas, crs=crs)


def _turns(tally: Tally, node_id: np.ndarray) -> pd.DataFrame:
    graph, edge_id = tally.graph, tally.edge_id
    arriving, leaving = np.divmod(tally.turns.index.to_numpy(), 2 * len(graph))
    return pd.DataFrame(
        {
            "node_id": node_id[graph.tail[leaving]],
            "from_edge": edge_id[arriving >> 1],
            "from_forward": arriving & 1 == 0,
            "to_edge": edge_id[leaving >> 1],
            "to_forward": leaving & 1 == 0,
            "passes": tally.turns.to_numpy(),
        }
    )
