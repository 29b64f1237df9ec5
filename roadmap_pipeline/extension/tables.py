"""A base map with its new roads and the evidence of all traces, as the tables of `inferred_map`."""

import hashlib
import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from roadmap_pipeline.extension.screening import screened
from roadmap_pipeline.extension.selection import select_edges
from roadmap_pipeline.extension.ways import FreeIds, extended_map
from roadmap_pipeline.findings.comparison import Comparison, newest_fixes
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.shift import check_in_place
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.parallel import carry, corresponding_arcs
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.mapping.attributes.aggregation import aggregate
from roadmap_pipeline.mapping.attributes.tables import map_tables
from roadmap_pipeline.mapping.directions import open_directions
from roadmap_pipeline.mapping.draft import Draft
from roadmap_pipeline.matching.network import Network
from roadmap_pipeline.matching.route_choice import network_matcher
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

SAME_ROAD_M = 20.0
"""A new edge has the confidence of the inferred edge within this distance, from which it was moved."""


def extend(
    tables: Tables, inferred: Tables, base: SourceMap, settings: ChangeSettings, published: Tables | None
) -> dict[str, pd.DataFrame]:
    """`inferred` has the tables of the map that the traces alone give. Its edges stay, as `traffic_map`."""
    edges, noise_m = inferred["inferred_map"], tables["scales"]["noise_m"].item()
    check_in_place(base.ways, edges, "base")
    comparison = Comparison(edges, newest_fixes(tables["split_traces"]), noise_m, base, settings)
    graph = screened(select_edges(comparison), comparison)
    free = _free_ids(base)
    extended, joints = extended_map(base, graph, free)
    new_m = graph.lines.length_m[~graph.attributes.fixed]
    log.info("Adding %s of %.1f km to the base", counted(len(new_m), "new edge"), new_m.sum() / 1000)

    network = Network.of(extended)
    made = _with_evidence(network, network.roads["way_id"].to_numpy() < free.way, tables, edges, published)
    made |= {"areas": inferred["areas"], "traffic_map": edges}
    if base.osm_path is None:
        return made
    with base.osm_path.open("rb") as file:
        about: dict[str, object] = {
            "path": str(base.osm_path.absolute()),
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
        }
    about |= {"first_new_node": free.node}
    return made | {"base_file": pd.DataFrame([about]), "base_joints": joints}


def _free_ids(base: SourceMap) -> FreeIds:
    """Above every id of the base, also of its parts that lie far from the traces."""
    node, way = 0, int(base.all_ways["way_id"].max())
    if base.osm_path is not None:
        from roadmap_pipeline.graph.reading.osm import highest_ids

        node, way = highest_ids(base.osm_path)
    return FreeIds(*map(max, FreeIds(), (node + 1, way + 1)))


def _with_evidence(
    network: Network, in_base: np.ndarray, tables: Tables, inferred: pd.DataFrame, published: Tables | None
) -> dict[str, pd.DataFrame]:
    """The base's edges keep their directions. A new edge gets those that it was driven in."""
    scales, roads = tables["scales"].iloc[0], network.roads
    matcher = network_matcher(network, scales["noise_m"], scales["step_m"])
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
    no_areas = np.empty(0, object)
    found = aggregate(matcher, 1.0, tables["split_traces"], vehicle, no_areas)
    graph = replace(network.graph, attributes=network.graph.attributes._replace(fixed=in_base))
    drawn = LineIndex(Polylines.from_shapely(inferred["geometry"].to_numpy()), SAME_ROAD_M)
    source = corresponding_arcs(drawn, graph.lines, SAME_ROAD_M)[::2] >> 1
    confidence = np.where(in_base, 1.0, carry(inferred["confidence"].to_numpy(), source, 0.5))
    draft = Draft(graph, matcher.sigma_m, np.zeros(2 * len(graph)), confidence, no_areas)
    made = map_tables(draft, found, open_directions(graph, found.flows), tables["site"], published)
    edges = made["inferred_map"].assign(in_base=in_base, **roads[["way_id", "name", "highway", "maxspeed"]])
    made["inferred_map"] = edges[[*edges.columns.drop(["length_m", "geometry"]), "length_m", "geometry"]]
    return made
