"""The ways and turn restrictions of an OpenStreetMap file, XML or PBF."""

import logging
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import osmium
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry.projection import WGS84
from roadmap_pipeline.graph.reading.nearby import area_in
from roadmap_pipeline.graph.reading.tags import FLEET_VEHICLES, HIGHWAYS, TRANSPORT_MODES, is_highway
from roadmap_pipeline.graph.reading.ways import Restriction, SourceMap, way_table
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Mode
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.formats.detection import is_pbf

log = logging.getLogger(__name__)

DELETED = re.compile(rb"<(node|way|relation)\s[^>]*\baction=[\"']delete[\"'][^>]*>")
ID = re.compile(rb"\sid=[\"'](-?\d+)")
"""JOSM keeps a deleted object in its file and marks it with `action`, which osmium does not read."""

Position = tuple[float, float]


class OsmFile:
    """A file on disk, which is read once for each kind of object: Overpass writes ways before nodes."""

    def __init__(self, path: Path, is_pbf: bool) -> None:
        self.is_pbf = is_pbf
        self.file = osmium.io.File(str(path), "pbf" if is_pbf else "osm")
        self.deleted: set[tuple[str, int]] = set()
        if not is_pbf:
            with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
                if text.find(b"action=") >= 0:
                    marked = ((each[1], ID.search(each[0])) for each in DELETED.finditer(text))
                    self.deleted = {(chr(kind[0]), int(number[1])) for kind, number in marked if number}

    def objects(self, kinds: Any, *filters: Any) -> Iterator[Any]:
        """The objects that are not deleted. Each is valid only until the next is asked for."""
        reader: Any = osmium.FileProcessor(self.file, kinds)
        for each in filters:
            reader.with_filter(each)
        for item in reader:
            if item.visible and not (self.deleted and (item.type_str(), item.id) in self.deleted):
                yield item

    @property
    def bounds(self) -> gpd.GeoSeries | None:
        box = osmium.FileProcessor(self.file).header.box()
        if not box.valid():
            return None
        low, high = box.bottom_left, box.top_right
        return gpd.GeoSeries([shapely.box(low.lon, low.lat, high.lon, high.lat)], crs=WGS84)


@contextmanager
def opened_osm(member: Member) -> Iterator[OsmFile]:
    """The member as a file for osmium, whose errors become input errors."""
    try:
        with member.on_disk(".pbf" if is_pbf(member) else ".osm") as path:
            yield OsmFile(path, is_pbf(member))
    except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
        raise InputError(f"the OpenStreetMap file cannot be read ({error}). Download it again.") from error


@contextmanager
def osm_file_in(path: Path) -> Iterator[OsmFile]:
    """The OpenStreetMap file that `path` is, or that it holds if it is an archive."""
    for member in members_of(path, (".osm", ".pbf")):
        with opened_osm(member) as file:
            yield file
        return


def highest_ids(path: Path) -> tuple[int, int]:
    """Of the nodes and of the ways."""
    with osm_file_in(path) as file:
        node, way = (
            max((each.id for each in osmium.FileProcessor(file.file, kind)), default=0)
            for kind in (osmium.osm.NODE, osmium.osm.WAY)
        )
    return node, way


def read_osm(member: Member, mode: Mode, near: gpd.GeoSeries | None) -> SourceMap:
    """The highways that touch `near`. A way is cut in parts where the file lacks some of its nodes."""
    with opened_osm(member) as file:
        rows = list(_highways(file, area_in(near, WGS84)))
        ways = gpd.GeoDataFrame(
            rows, columns=["way_id", "version", "node_ids", "tags", "geometry"], crs=WGS84
        )
        ways = ways.astype({"way_id": np.int64}).assign(reference_id=ways["way_id"].astype(str))
        restrictions = _restrictions(file, ways) if mode == "drive" else ()
        return SourceMap(way_table(ways, mode), mode, restrictions, bounds=file.bounds)


def _highways(file: OsmFile, area: shapely.Geometry | None) -> Iterator[tuple[Any, ...]]:
    factory, incomplete, seen = osmium.geom.WKBFactory(), [], set()
    for way in _located_ways(file):
        try:
            line = shapely.from_wkb(factory.create_linestring(way, osmium.geom.use_nodes.ALL))
        except (osmium.InvalidLocationError, RuntimeError):
            nodes = [(n.ref, (n.lon, n.lat) if n.location.valid() else None) for n in way.nodes]
            incomplete.append((way.id, way.version, dict(way.tags), nodes))
            continue
        # Overpass can list a way twice, the second time without its tags.
        if (area is None or shapely.intersects(area, line)) and way.id not in seen:
            seen.add(way.id)
            if is_highway(tags := dict(way.tags)):
                yield way.id, way.version, np.array([node.ref for node in way.nodes]), tags, line

    has_new_nodes = any(ref < 0 for *_, nodes in incomplete for ref, _ in nodes)
    new_nodes = _new_nodes(file) if has_new_nodes else {}
    for way_id, version, tags, nodes in incomplete:
        nodes = [(ref, position or new_nodes.get(ref)) for ref, position in nodes]
        for is_known, part in groupby(nodes, lambda node: node[1] is not None):
            refs, positions = zip(*part, strict=True)
            if is_known and len(refs) > 1 and is_highway(tags):
                yield way_id, version, np.array(refs), tags, shapely.LineString(positions)


def _located_ways(file: OsmFile) -> Iterator[Any]:
    """The highways with their nodes' positions. These are indexed on disk, as a country has too many."""
    highways = osmium.filter.TagFilter(*(("highway", kind) for kind in HIGHWAYS))
    ways = file.objects(osmium.osm.WAY, highways)
    if next((any(node.location.valid() for node in way.nodes) for way in ways), False):
        yield from file.objects(osmium.osm.WAY, highways)  # as Overpass writes them with `out geom`
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        locations = osmium.NodeLocationsForWays(osmium.index.create_map(f"sparse_file_array,{folder}/nodes"))
        locations.ignore_errors()
        with osmium.io.Reader(file.file, osmium.osm.NODE) as nodes:
            osmium.apply(nodes, locations)
        yield from file.objects(osmium.osm.WAY, highways, locations)


def _new_nodes(file: OsmFile) -> dict[int, Position]:
    """Nodes that an editor made have negative ids, which osmium's index of locations does not hold."""
    nodes = file.objects(osmium.osm.NODE)
    return {node.id: (node.lon, node.lat) for node in nodes if node.id < 0 and node.location.valid()}


def _restrictions(file: OsmFile, ways: gpd.GeoDataFrame) -> tuple[Restriction, ...]:
    """Those between the ways read. One whose members do not meet is counted and left out, as routers do."""
    nodes_of: dict[int, set[int]] = {}
    found: list[Restriction] = []
    broken = 0
    for relation in file.objects(osmium.osm.RELATION, osmium.filter.KeyFilter("type")):
        if not relation.tags["type"].startswith("restriction"):
            continue
        if not nodes_of:
            for way_id, node_ids in zip(ways["way_id"], ways["node_ids"], strict=True):
                nodes_of.setdefault(way_id, set()).update(node_ids.tolist())
        members = [(member.type, member.role, member.ref) for member in relation.members]
        if all(ref in nodes_of for kind, _, ref in members if kind == "w"):
            turns = _turns_of(relation.id, dict(relation.tags), members)
            whole = [turn for turn in turns if _is_connected(turn, nodes_of)]
            found += whole
            broken += not whole
    if broken:
        log.info("Left out of the map as broken: %s.", counted(broken, "turn restriction"))
    return tuple(turn for turn in found if turn.value)


def _turns_of(
    relation_id: int, tags: dict[str, str], members: list[tuple[str, str, int]]
) -> list[Restriction]:
    """One for each pair of a way from and a way to. `value` is empty if no motor vehicle is meant."""

    def refs(kind: str, role: str) -> tuple[int, ...]:
        return tuple(member[2] for member in members if member[:2] == (kind, role))

    for_all = [f"restriction:{name}" for name in TRANSPORT_MODES["drive"]] + ["restriction"]
    for_some = [f"restriction:{name}" for name in FLEET_VEHICLES] + [f"{key}:conditional" for key in for_all]
    key = next((key for key in for_all + for_some if tags.get(key, "").startswith(("no_", "only_"))), "")
    value = tags.get(key, "").partition("@")[0].strip()
    exempt = {name.strip() for name in tags.get("except", "").split(";")}
    has_exceptions = (
        key in for_some
        or tags["type"] != "restriction"
        or not exempt.isdisjoint(FLEET_VEHICLES + TRANSPORT_MODES["drive"])
        or not tags.keys().isdisjoint(["restriction:conditional", "hour_on", "day_on"])
    )
    via_nodes, via_ways = refs("n", "via"), refs("w", "via")
    if len(via_nodes) != (0 if via_ways else 1):
        return []
    via = (via_nodes[0] if via_nodes else None, via_ways)
    return [
        Restriction(relation_id, start, *via, end, value.startswith("only_"), has_exceptions, value)
        for start, end in product(refs("w", "from"), refs("w", "to"))
    ]


def _is_connected(turn: Restriction, nodes_of: dict[int, set[int]]) -> bool:
    if turn.via_node is not None:
        return turn.via_node in nodes_of[turn.from_way] & nodes_of[turn.to_way]
    chain = (turn.from_way, *turn.via_ways, turn.to_way)
    return all(nodes_of[one] & nodes_of[other] for one, other in pairwise(chain))
