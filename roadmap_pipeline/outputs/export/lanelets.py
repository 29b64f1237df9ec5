"""The lane graph as a Lanelet2 map: OSM XML in which a lanelet is a relation of a left and a right way.

Lanelet2 has no list of connections. Lanelets follow one another where their ways share end nodes, and a
lane change is allowed between two that share a dashed way.
"""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import pandas as pd
import shapely
from scipy.cluster.hierarchy import DisjointSet

from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import WGS84, transform
from roadmap_pipeline.lanes.detection.sections import simplified
from roadmap_pipeline.lanes.junctions.paths import bent_onto
from roadmap_pipeline.lanes.samples import SAMPLE_M
from roadmap_pipeline.settings import Tables

NULL_ISLAND_CRS = "EPSG:32631"
"""Plain metres are placed at latitude and longitude 0, so `UtmProjector(Origin(0, 0))` gives them back."""
SIDES = ("right", "left")
MARKINGS = {
    "between": {"type": "line_thin", "subtype": "dashed"},
    "edge": {"type": "line_thin", "subtype": "solid"},
    "path": {"type": "virtual"},
    "stop": {"type": "stop_line"},
}


def write_lanelets(tables: Tables, path: Path) -> None:
    """Write `lane_graph` and `stop_lines`. A relation's id is its `lanelet`."""
    graph = tables["lane_graph"]
    lines, markings, borders = _borders(tables)
    end_nodes = _share_ends(lines, borders, tables["lane_connections"].query("not taper"))
    lines += [shapely.get_coordinates(line) for line in tables["stop_lines"].geometry]
    markings += ["stop"] * len(tables["stop_lines"])

    ways = Polylines.from_arrays(lines)
    node = np.arange(len(ways.xy))
    for (way, end), (other, other_end) in end_nodes.items():
        node[ways.bounds[way - end] + end] = ways.bounds[other - other_end] + other_end
    xy = (
        ways.xy
        if graph.crs
        else ways.xy + np.ravel(transform(np.zeros(1), np.zeros(1), WGS84, NULL_ISLAND_CRS))
    )
    lon, lat = transform(xy[:, 0], xy[:, 1], graph.crs.to_string() if graph.crs else NULL_ISLAND_CRS, WGS84)
    first_way, first_node = (
        len(graph) + 1,
        len(graph) + len(ways) + 1,
    )  # all three kinds share one range of ids

    root = Element("osm", version="0.6", generator=GENERATOR, upload="never")
    for vertex in np.unique(node):
        _add(root, "node", first_node + vertex, {}, lat=f"{lat[vertex]:.9f}", lon=f"{lon[vertex]:.9f}")
    for way, marking in enumerate(markings):
        element = _add(root, "way", first_way + way, MARKINGS[marking])
        for vertex in node[ways.bounds[way] : ways.bounds[way + 1]]:
            SubElement(element, "nd", ref=str(first_node + vertex))
    for lanelet, turn in zip(graph["lanelet"], graph["turn"], strict=True):
        tags = {"type": "lanelet", "subtype": "road", "one_way": "yes"}
        tags |= {"turn_direction": turn} if turn in ("left", "right", "straight") else {}
        element = _add(root, "relation", lanelet, tags)
        for side, way in zip(SIDES, borders[lanelet], strict=True):
            SubElement(element, "member", type="way", ref=str(first_way + way), role=side)
    indent(root)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def _borders(tables: Tables) -> tuple[list[np.ndarray], list[str], dict[int, tuple[int, int]]]:
    """The ways' vertices and markings, and each lanelet's right and left way. Those of lanes come first."""
    drawn = tables["lane_borders"].set_index(["section", "lane", "side"]).geometry.to_dict()
    lines, markings, borders = [], [], {}
    for lanelet in tables["lane_graph"].itertuples():
        if lanelet.kind == "path":
            centre = Polylines.from_shapely([lanelet.geometry]).resampled(SAMPLE_M)
            lines += [centre.xy + side * lanelet.width_m / 2 * centre.normals for side in (1, -1)]
            markings += ["path", "path"]
        else:
            own = SIDES if lanelet.lane == 1 else SIDES[1:]
            markings[len(markings) - 1 :] = markings[-1:] if lanelet.lane == 1 else ["between"]
            lines += [shapely.get_coordinates(drawn[lanelet.section, lanelet.lane, side]) for side in own]
            markings += ["edge"] * len(own)
        borders[lanelet.lanelet] = len(lines) - 2, len(lines) - 1
    return lines, markings, borders


def _share_ends(
    lines: list[np.ndarray], borders: dict[int, tuple[int, int]], connections: pd.DataFrame
) -> dict[tuple[int, int], tuple[int, int]]:
    """Bend connected lanelets' ways together, and map each start (0) and end (-1) to the one shared."""
    ends = DisjointSet((way, end) for way in range(len(lines)) for end in (0, -1))
    for source, target in connections[["from_lanelet", "to_lanelet"]].to_numpy():
        for before, after in zip(borders[source], borders[target], strict=True):
            ends.merge((before, -1), (after, 0))
    shared = {end: min(subset) for subset in ends.subsets() for end in subset}
    for (way, end), (other, other_end) in sorted(shared.items()):
        xy = Polylines.from_arrays([lines[way]]).resampled(SAMPLE_M).xy
        lines[way] = shapely.get_coordinates(simplified(bent_onto(xy, end, lines[other][other_end])))
    return shared


def _add(root: Element, kind: str, number: int, tags: dict[str, str], **attributes: str) -> Element:
    element = SubElement(root, kind, {"id": str(number), "version": "1"} | attributes)
    for key, value in tags.items():
        SubElement(element, "tag", k=key, v=value)
    return element
