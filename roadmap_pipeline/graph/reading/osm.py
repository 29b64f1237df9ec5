"""The drivable ways of an OpenStreetMap file."""

from collections.abc import Iterator
from itertools import groupby

import geopandas as gpd
import osmium
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry.projection import WGS84
from roadmap_pipeline.traces.archives import Member

LINKED = ("motorway", "trunk", "primary", "secondary", "tertiary")
DRIVABLE = (
    *LINKED,
    *(f"{kind}_link" for kind in LINKED),
    *("unclassified", "residential", "living_street", "service", "road", "track", "busway"),
)
"""Private roads and tracks count: the fleets whose traces are compared drive on them."""

Position = tuple[float, float]


def read_ways(member: Member, is_pbf: bool) -> gpd.GeoDataFrame:
    """A line for each way, in its direction of travel; several if the extract lacks some of its nodes."""
    try:
        with member.on_disk(".osm.pbf" if is_pbf else ".osm") as path:
            ways = list(_ways(str(path)))
            new_nodes = (
                _new_nodes(str(path)) if any(ref < 0 for *_, nodes in ways for ref, _ in nodes) else {}
            )
    except (RuntimeError, ValueError, IndexError, osmium.InvalidLocationError) as error:
        raise InputError(f"the OpenStreetMap file cannot be read ({error}). Download it again.") from error
    rows = []
    for way_id, direction, nodes in ways:
        positions = [position or new_nodes.get(ref) for ref, position in nodes][:: direction or 1]
        stretches = (list(stretch) for is_known, stretch in groupby(positions, bool) if is_known)
        rows += [
            (str(way_id), direction != 0, shapely.LineString(each)) for each in stretches if len(each) > 1
        ]
    return gpd.GeoDataFrame(rows, columns=["reference_id", "oneway", "geometry"], crs=WGS84)


def _ways(path: str) -> Iterator[tuple[int, int, list[tuple[int, Position | None]]]]:
    roads = osmium.filter.TagFilter(*(("highway", kind) for kind in DRIVABLE))
    reader = osmium.FileProcessor(path, osmium.osm.NODE | osmium.osm.WAY).with_locations()
    for way in reader.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY)).with_filter(roads):
        if isinstance(way, osmium.osm.Way) and way.visible and way.tags.get("area") != "yes":
            nodes = [
                (node.ref, (node.lon, node.lat) if node.location.valid() else None) for node in way.nodes
            ]
            yield way.id, _direction(way.tags), nodes


def _new_nodes(path: str) -> dict[int, Position]:
    """Nodes that an editor made have negative ids, which osmium's index of locations does not hold."""
    nodes = (
        each for each in osmium.FileProcessor(path, osmium.osm.NODE) if isinstance(each, osmium.osm.Node)
    )
    return {node.id: (node.lon, node.lat) for node in nodes if node.id < 0 and node.location.valid()}


def _direction(tags: osmium.osm.TagList) -> int:
    """1 if the way is one-way as drawn, -1 if against that, and 0 if it is two-way."""
    implied = tags.get("junction") in ("roundabout", "circular") or tags.get("highway") == "motorway"
    stated = tags.get("oneway") or ("yes" if implied else "no")
    return {"yes": 1, "true": 1, "1": 1, "-1": -1, "reverse": -1}.get(stated, 0)
