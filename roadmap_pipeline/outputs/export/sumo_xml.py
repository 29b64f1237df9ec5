"""What the SUMO exports of the map and of the lane graph share: coordinates, and the files' form."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np

from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.outputs.formats import sumo_paths

Element = tuple[Any, ...]
"""A tag, its attributes, and any child elements."""


def on_wgs84(lines: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The lines in UTM, unless their CRS is on WGS 84. SUMO takes a PROJ string, which drops other datums."""
    if lines.crs is None or lines.empty or lines.crs.geodetic_crs.equals(4326, ignore_axis_order=True):
        return lines
    return lines.to_crs(lines.estimate_utm_crs())


def location_of(lines: gpd.GeoDataFrame) -> tuple[np.ndarray, Element]:
    """The origin of SUMO's coordinates, and the element that turns them into longitude and latitude."""
    corners = lines.total_bounds.reshape(2, 2) if len(lines) else np.zeros((2, 2))
    origin = np.floor(corners[0])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # SUMO takes no other form
        projection = lines.crs.to_proj4().removesuffix(" +type=crs") if lines.crs else "!"
    attributes = {
        "netOffset": positions([-origin]),
        "convBoundary": positions(corners - origin, ","),
        "origBoundary": positions(corners, ","),
        "projParameter": projection,
    }
    return origin, ("location", attributes)


def positions(xy: Any, separator: str = " ") -> str:
    return separator.join(f"{x:.2f},{y:.2f}" for x, y in np.asarray(xy).tolist())


def write_network(
    path: Path,
    nodes: Iterable[Element],
    edges: Iterable[Element],
    connections: Iterable[Element],
    options: Mapping[str, str] = {},
) -> Path:
    """Write NAME.nod.xml, .edg.xml, .con.xml and .netccfg, and return the path that netconvert will write."""
    paths, files = sumo_paths(path), {}
    for kind, elements in {"node": nodes, "edge": edges, "connection": connections}.items():
        write_xml(paths[f".{kind[:3]}.xml"], f"{kind}s", elements)
        files[f"{kind}-files"] = paths[f".{kind[:3]}.xml"].name
    network = paths[".netccfg"].with_suffix(".net.xml")
    write_configuration(paths[".netccfg"], files | {"output-file": network.name} | dict(options))
    return network


def write_configuration(path: Path, options: Mapping[str, str]) -> None:
    write_xml(path, "configuration", [(option, {"value": value}) for option, value in options.items()])


def write_xml(path: Path, root_tag: str, elements: Iterable[Element]) -> None:
    def built(tag: str, attributes: Mapping[str, Any], *children: Element) -> ElementTree.Element:
        element = ElementTree.Element(tag, {name: str(value) for name, value in attributes.items()})
        element.extend([built(*child) for child in children])
        return element

    marks = {} if root_tag == "configuration" else {"generator": GENERATOR}  # SUMO warns of it there
    root = built(root_tag, marks, *elements)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)
