"""The findings' suggested edits as a file for JOSM, joined to the reference's own nodes and ways."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import osmium
import shapely
from pyproj import Transformer

from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.graph.reading.files import ENDINGS
from roadmap_pipeline.graph.reading.osm import opened_osm
from roadmap_pipeline.messages import counted
from roadmap_pipeline.outputs.export.gis import DEGREE_DECIMALS
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.archives import members_of
from roadmap_pipeline.traces.formats.detection import format_of

log = logging.getLogger(__name__)

JOIN_M = 30.0
"""A new way ends at a node of the reference this near. A farther one would bend it, so a node is inserted."""

SIMPLIFY_M = 1.0
"""A mapper adjusts a few nodes more easily than many."""


@dataclass
class OsmObject:
    """A node has a `location`, a way `nodes` and a relation `members`, each as type, id and role."""

    tags: dict[str, str] = field(default_factory=dict)
    version: int | None = None
    location: tuple[float, float] | None = None
    nodes: list[int] = field(default_factory=list)
    members: list[tuple[str, int, str]] = field(default_factory=list)
    is_edited: bool = False


def write_edits(tables: Tables, path: Path, reference: Path | None) -> None:
    """Existing objects come whole from the file `reference`, since the tables hold ways only in part."""
    findings = tables["changes"]
    edits = [json.loads(text) for text in findings["edit"]]
    named = {
        way for edit in edits for way in [*edit.get("way_ids", ()), edit.get("from_way"), edit.get("to_way")]
    }
    is_osm = reference is not None and tables["finding_ways"]["node_ids"].notna().any()
    layer = EditLayer(findings.crs)
    if reference and is_osm:
        layer.read(reference, named - {None})
    made = sum(layer.apply(edit, finding) for edit, finding in zip(edits, findings.itertuples(), strict=True))
    if made < len(edits):
        why = "they need a mapper's judgement" if is_osm else "the reference is no OpenStreetMap file"
        log.info(
            "The file has no edit for %s, as %s. A .geojsonl file has all.",
            counted(len(edits) - made, "finding"),
            why,
        )
    root = ElementTree.Element("osm", version="0.6", upload="false", generator=GENERATOR)
    root.extend(layer.elements())
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


class EditLayer:
    """The reference's objects that edits refer to, and the new ones, which have negative ids."""

    def __init__(self, crs: Any) -> None:
        self.nodes: dict[int, OsmObject] = {}
        self.ways: dict[int, OsmObject] = {}
        self.relations: dict[int, OsmObject] = {}
        self._to_degrees = Transformer.from_crs(crs, 4326, always_xy=True)
        self._new_ids = count(-1, -1)

    def read(self, path: Path, way_ids: set[int]) -> None:
        """JOSM needs a version. Where the file has none, 1 makes the server refuse a stale upload."""
        for member in (each for each in members_of(path, ENDINGS) if format_of(each) == "osm"):
            with opened_osm(member) as file:
                for way in (each for each in file.objects(osmium.osm.WAY) if each.id in way_ids):
                    refs = [node.ref for node in way.nodes]
                    self.ways[way.id] = OsmObject(dict(way.tags), way.version or 1, nodes=refs)
                    for node in way.nodes:
                        if node.location.valid():  # as Overpass writes them with `out geom`
                            self.nodes[node.ref] = OsmObject(version=1, location=(node.lon, node.lat))
                wanted = {node for way in self.ways.values() for node in way.nodes}
                filters = [osmium.filter.IdFilter(wanted)] if min(wanted, default=0) >= 0 else []
                for node in (each for each in file.objects(osmium.osm.NODE, *filters) if each.id in wanted):
                    self.nodes[node.id] = OsmObject(dict(node.tags), node.version or 1, (node.lon, node.lat))
        self._new_ids = count(min([0, *self.nodes, *self.ways]) - 1, -1)

    def apply(self, edit: dict[str, Any], finding: Any) -> bool:
        """Make one finding's edit, and say whether it has one that can be made."""
        fixme = {"fixme": f"Suggested from vehicle traces; check it ({finding.finding_id})"}
        match edit:
            case {"action": "add_way", "tags": tags}:
                self._add_way(edit, finding.geometry, tags | fixme)
            case {"action": "set_tags", "way_ids": ids, "tags": tags} if self.ways.keys() >= set(ids):
                for way in map(self.ways.__getitem__, ids):
                    way.tags = {key: value for key, value in (way.tags | tags).items() if value is not None}
                    way.is_edited = True
            case {"action": "add_restriction", "from_way": start, "via_node": via, "to_way": end} if all(
                way in self.ways and via in self._ends_of(way) for way in (start, end)
            ):
                tags = {"type": "restriction", "restriction": edit["restriction"]} | fixme
                members = [("way", start, "from"), ("node", via, "via"), ("way", end, "to")]
                self.relations[next(self._new_ids)] = OsmObject(tags, members=members, is_edited=True)
            case _:
                return False
        return True

    def elements(self) -> Iterator[ElementTree.Element]:
        """The edited objects, and those that they are made of."""
        members = {ref for each in self.relations.values() for kind, ref, _ in each.members if kind == "way"}
        ways = {ref: way for ref, way in self.ways.items() if way.is_edited or ref in members}
        nodes = {ref: self.nodes[ref] for way in ways.values() for ref in way.nodes if ref in self.nodes}
        for kind, objects in {"node": nodes, "way": ways, "relation": self.relations}.items():
            yield from (_element(kind, ref, objects[ref]) for ref in sorted(objects))

    def _ends_of(self, way: int) -> tuple[int, int]:
        """A restriction is valid only between ways that end at its node."""
        return self.ways[way].nodes[0], self.ways[way].nodes[-1]

    def _add_way(self, edit: dict[str, Any], line: shapely.LineString, tags: dict[str, str]) -> None:
        first, *inner, last = shapely.points(line.simplify(SIMPLIFY_M).coords)
        start, end = (
            self._join(place, edit.get(f"{name}_way"), edit.get(f"{name}_node"))
            for name, place in (("from", first), ("to", last))
        )
        nodes = [start, *map(self._add_node, inner), end]
        self.ways[next(self._new_ids)] = OsmObject(tags, nodes=nodes, is_edited=True)

    def _join(self, place: shapely.Point, way_id: int | None, node: int | None) -> int:
        """The node at which a new way ends: a real one, one inserted in the way met, or a free one."""
        if node in self.nodes and place.distance(shapely.Point(self._metres([node])[0])) <= JOIN_M:
            return node
        way = self.ways.get(way_id) if way_id else None
        pairs = {
            at: pair
            for at, pair in enumerate(pairwise(way.nodes if way else ()), 1)
            if self.nodes.keys() >= set(pair)
        }
        if not way or not pairs:
            return self._add_node(place)
        segments = {at: shapely.LineString(self._metres(pair)) for at, pair in pairs.items()}
        at = min(segments, key=lambda at: place.distance(segments[at]))
        way.nodes.insert(at, self._add_node(segments[at].interpolate(segments[at].project(place))))
        way.is_edited = True
        return way.nodes[at]

    def _add_node(self, place: shapely.Point) -> int:
        ref = next(self._new_ids)
        self.nodes[ref] = OsmObject(location=self._to_degrees.transform(place.x, place.y), is_edited=True)
        return ref

    def _metres(self, nodes: Iterable[int]) -> np.ndarray:
        locations = [self.nodes[ref].location for ref in nodes]
        return np.array(list(self._to_degrees.itransform(locations, direction="INVERSE")))


def _element(kind: str, ref: int, item: OsmObject) -> ElementTree.Element:
    element = ElementTree.Element(kind, id=str(ref))
    element.attrib |= {"action": "modify"} if item.is_edited else {}
    element.attrib |= {"version": str(item.version)} if ref > 0 else {}
    for name, degrees in zip(("lon", "lat"), item.location or (), strict=False):
        element.set(name, f"{degrees:.{DEGREE_DECIMALS}f}")
    for node in item.nodes:
        ElementTree.SubElement(element, "nd", ref=str(node))
    for member_kind, member, role in item.members:
        ElementTree.SubElement(element, "member", type=member_kind, ref=str(member), role=role)
    for key, value in item.tags.items():
        ElementTree.SubElement(element, "tag", k=key, v=value)
    return element
