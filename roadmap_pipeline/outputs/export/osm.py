"""OpenStreetMap XML and PBF, for routers or for the JOSM editor."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
from osmium.osm import mutable

from roadmap_pipeline.compute.atomic import written_in_scratch
from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.projection import WGS84, transform
from roadmap_pipeline.graph.reading.tags import NEW_WAY_HIGHWAY
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.outputs.export.base_osm import copy_with_new_ways
from roadmap_pipeline.outputs.export.routing import routing_map
from roadmap_pipeline.outputs.export.speeds import practical_kmh
from roadmap_pipeline.outputs.layers import edges_of
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables, mode_of

EDITOR_HIGHWAY = "road"
"""OpenStreetMap's word for a road that a mapper has yet to classify."""

MAX_TAG_CHARACTERS = 255

STRAIGHT_DEG = 45.0
"""A restriction on a turn of less than this is named `no_straight_on`. Routers go by its members."""


def write_osm(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """XML for routers. `upload="never"`, as its ids are those of other objects in OpenStreetMap."""
    _write(tables, path, settings, "osm", editor=False)
    path.write_bytes(path.read_bytes().replace(b'upload="false"', b'upload="never"', 1))  # osmium cannot


def write_pbf(tables: Tables, path: Path, settings: ExportSettings) -> None:
    _write(tables, path, settings, "pbf", editor=False)


def write_josm(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """XML for editors: new objects, with negative ids, that claim a one-way only where it is sure."""
    _write(tables, path, settings.model_copy(update={"open_unsure_oneways": True}), "osm", editor=True)


def node_ids(graph: RoadGraph) -> np.ndarray:
    """By row of `lines.xy`. Ids count from 1, since routers keep fewer bits of an id than a `node_id` has."""
    return graph.vertex + 1


def _write(tables: Tables, path: Path, settings: ExportSettings, encoding: str, *, editor: bool) -> None:
    header = osmium.io.Header()
    for name, value in {"generator": GENERATOR, "xml_josm_upload": "false"}.items():
        header.set(name, value)
    try:
        with (
            written_in_scratch(path, f"map.{encoding}") as scratch,
            osmium.SimpleWriter(scratch, header=header) as writer,
        ):
            if "base_file" in tables and not editor:
                copy_with_new_ways(tables, _new_ways(tables, settings), _speeds_kmh(tables, "way_id"), writer)
            else:
                _write_edges(tables, writer, settings, editor)
    except RuntimeError as error:
        raise OSError(str(error)) from error


def _speeds_kmh(tables: Tables, by: str) -> pd.Series:
    """Routers for walkers take no speeds."""
    return practical_kmh(tables, by) if mode_of(tables) == "drive" else pd.Series(dtype=float)


def _with_speeds(tables: Tables) -> gpd.GeoDataFrame:
    edges = edges_of(tables)
    return edges.assign(speed_kmh=edges["edge_id"].map(_speeds_kmh(tables, "edge_id")))


def _new_ways(tables: Tables, settings: ExportSettings) -> pd.DataFrame:
    """The edges that the base lacks. One that privacy has cut short is left out."""
    edges = _with_speeds(tables)
    edges = edges[~edges["in_base"] & ~edges.get("cut_short", np.False_)].to_crs(WGS84)
    ways = routing_map(edges, settings, split=False).ways
    nodes = tables["edge_nodes"][tables["edge_nodes"]["edge_id"].isin(ways["edge_id"])]
    by_edge = {edge_id: ids.to_numpy() for edge_id, ids in nodes.groupby("edge_id")["node_id"]}
    tags = [{"highway": way.highway, "source": GENERATOR, **_tags(way)} for way in ways.itertuples()]
    return ways.assign(node_ids=ways["edge_id"].map(by_edge), tags=tags)


def _write_edges(tables: Tables, writer: osmium.SimpleWriter, settings: ExportSettings, editor: bool) -> None:
    edges, mode = _with_speeds(tables), mode_of(tables)
    if editor and "in_base" in edges:
        edges = edges[~edges["in_base"]].drop(columns="highway")
    roads = routing_map(edges, settings)
    graph, bans = roads.graph, roads.turns(tables["turns"], settings).query("banned")
    x, y = graph.segments.xy.T
    lon_lat = np.column_stack(transform(x, y, edges.crs.to_wkt(), WGS84))
    sign, version = (-1, None) if editor else (1, 1)
    node = sign * node_ids(graph)
    highway = EDITOR_HIGHWAY if editor and mode == "drive" else NEW_WAY_HIGHWAY[mode]
    for number, place in enumerate(lon_lat.tolist(), 1):
        writer.add_node(mutable.Node(id=sign * number, version=version, location=place))
    for number, way in enumerate(roads.ways.itertuples(), 1):
        nodes = node[slice(*graph.lines.bounds[number - 1 : number + 1])].tolist()
        tags = {"highway": highway, **_base_tags(way), **_tags(way)}
        writer.add_way(mutable.Way(id=sign * number, version=version, nodes=nodes, tags=tags))
    for number, (members, tags) in enumerate(_restrictions(graph, bans, sign), 1):
        writer.add_relation(mutable.Relation(id=sign * number, version=version, members=members, tags=tags))


def _base_tags(way: Any) -> dict[str, str]:
    """What a base that is no OpenStreetMap file says of a way, or that the way is ours."""
    if not hasattr(way, "in_base"):
        return {}
    stated = (
        {key: getattr(way, key) for key in ("highway", "name", "maxspeed")}
        if way.in_base
        else {"source": GENERATOR}
    )
    return {key: value[:MAX_TAG_CHARACTERS] for key, value in stated.items() if not pd.isna(value)}


def _tags(way: Any) -> dict[str, str]:
    """`maxspeed` is the legal limit, which traces do not tell; routers read `maxspeed:practical` too."""
    forward, backward = getattr(way, "lanes_forward", pd.NA), getattr(way, "lanes_backward", pd.NA)
    numbers = {
        "lanes": forward + backward if way.both_ways else forward,
        "lanes:forward": forward if way.both_ways else None,
        "lanes:backward": backward if way.both_ways else None,
        "maxspeed:practical": way.speed_kmh,
        "roadmap:edge_id": way.edge_id,
        "roadmap:passes_forward": way.passes_forward,
        "roadmap:passes_backward": way.passes_backward,
    }
    tags = {key: str(round(value)) for key, value in numbers.items() if not pd.isna(value)}
    if getattr(way, "tunnel", False):  # a map of release 0.1.0 has no such column
        tags |= {"tunnel": "yes", "layer": "-1"}
    return (
        tags | {"roadmap:confidence": f"{way.confidence:.2f}"} | ({} if way.both_ways else {"oneway": "yes"})
    )


def _restrictions(
    graph: RoadGraph, bans: pd.DataFrame, sign: int
) -> Iterator[tuple[list[Any], dict[str, str]]]:
    """The members and tags of a relation for each banned turn."""
    from_arc, to_arc = bans["from_arc"].to_numpy(), bans["to_arc"].to_numpy()
    arriving, leaving = -graph.departure[from_arc ^ 1], graph.departure[to_arc]
    right_deg = turn_deg(heading_of(*arriving.T), heading_of(*leaving.T))
    names = np.select(
        [right_deg > STRAIGHT_DEG, right_deg < -STRAIGHT_DEG], ["right_turn", "left_turn"], "straight_on"
    )
    ids = sign * (np.column_stack([from_arc // 2, graph.start_node[to_arc], to_arc // 2]) + 1)
    for (from_id, via_id, to_id), name in zip(ids.tolist(), names, strict=True):
        members = [("w", from_id, "from"), ("n", via_id, "via"), ("w", to_id, "to")]
        yield members, {"type": "restriction", "restriction": f"no_{name}"}
