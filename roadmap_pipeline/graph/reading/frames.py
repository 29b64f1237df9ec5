"""Tables of lines as maps: GIS layers, OpenStreetMap as other tools convert it, and OSMnx graphs."""

import logging
import re
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.graph.reading.tags import HIGHWAYS, is_highway
from roadmap_pipeline.graph.reading.ways import SourceMap, way_table
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Mode

if TYPE_CHECKING:
    import networkx as nx

log = logging.getLogger(__name__)

ID_COLUMNS = ("reference_id", "edge_id", "osm_id", "osmid", "way_id", "@id", "id")
PASS_COLUMNS = ("forward", "backward")
"""Passes in each direction, in a reference that is already cropped to the roads driven."""
NOT_TAGS = {*ID_COLUMNS, *PASS_COLUMNS, "other_tags", "fclass", "z_order"}

ONEWAY_VALUES = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "f", "ft"), "yes"),
    **dict.fromkeys(("-1", "-1.0", "reverse", "t", "tf"), "-1"),
    **dict.fromkeys(("false", "0", "0.0", "n", "b"), "no"),
}
"""F, T and B are Geofabrik's, FT and TF Esri's: from, to and both, as the line is drawn."""
POSTGRES_BOOLEANS = {"t": "yes", "f": "no"}
"""In lower case the same letters are true and false."""
GEOFABRIK_CLASSES = {"unknown": "road", **{f"track_grade{grade}": "track" for grade in range(1, 6)}}
HSTORE_PAIR = re.compile(r'"((?:[^"\\]|\\.)*)"=>"((?:[^"\\]|\\.)*)"')
"""A tag in the column `other_tags`, which GDAL makes."""


def read_frame(features: gpd.GeoDataFrame, mode: Mode) -> SourceMap:
    """A way for each single line of some length. The other columns become its tags.

    The index holds each feature's row in its source, which is its id if no column gives one.
    """
    table = pd.DataFrame(features.drop(columns=features.geometry.name))
    table = table.rename(columns=lambda name: str(name).lower())
    table = table.loc[:, ~table.columns.duplicated()]
    tags = _tags(table.reset_index(drop=True))
    is_osm = _has_osm_classes(tags)
    if is_osm:
        # A converted OpenStreetMap file holds rivers and railways too. In another table, a blank is a road.
        blank = {} if {"other_tags", "@id"} & set(table) else {"highway": "road"}
        is_road = np.array([is_highway(blank | each) for each in tags], bool)
    else:
        tags = [{key: value for key, value in each.items() if key != "highway"} for each in tags]
        is_road = np.ones(len(tags), bool)
    ways = _ids(table).assign(
        tags=pd.Series(tags, table.index, object),
        **{name: pd.to_numeric(table[name], errors="coerce") for name in PASS_COLUMNS if name in table},
    )
    if broken := int((is_road & features.geometry.isna().to_numpy()).sum()):
        log.warning("Left out of the map for lack of a valid geometry: %s.", counted(broken, "feature"))
    lines, row = shapely.get_parts(shapely.force_2d(features.geometry.to_numpy()), return_index=True)
    length = shapely.length(lines)
    keep = (shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING) & np.isfinite(length)
    keep &= (length > 0) & is_road[row]
    ways = way_table(gpd.GeoDataFrame(ways.iloc[row[keep]], geometry=lines[keep], crs=features.crs), mode)
    if "osmid" in table:
        ways = _without_return_edges(ways)
    return SourceMap(
        ways, mode, states_directions="oneway" in table or any("oneway" in each for each in tags)
    )


def frame_of_graph(graph: "nx.Graph") -> gpd.GeoDataFrame:
    """The edges of an OSMnx graph. One that has no geometry runs straight between its nodes."""
    rows = []
    for start, end, edge in graph.edges(data=True):
        try:
            ends = [(graph.nodes[node]["x"], graph.nodes[node]["y"]) for node in (start, end)]
        except KeyError as error:
            raise InputError(f"its nodes have no {error}. Give a graph as OSMnx makes them.") from error
        known = {"oneway": not graph.has_edge(end, start), "geometry": shapely.LineString(ends)}
        rows.append(known | edge)
    return gpd.GeoDataFrame(rows or {"geometry": []}, crs=graph.graph.get("crs"))


def has_passes(reference: gpd.GeoDataFrame) -> bool:
    """Whether a reference says how often each of its lines was driven each way."""
    return set(PASS_COLUMNS) <= set(reference.select_dtypes(["number", "bool"]).columns)


def _text(value: Any) -> str:
    """OSMnx gives a list where it has merged several ways into one edge. The first stands for all."""
    if isinstance(value, list | np.ndarray):
        value = value[0] if len(value) else ""
    return str(value).strip().removesuffix(".0")


def _ids(table: pd.DataFrame) -> pd.DataFrame:
    name = next((name for name in ID_COLUMNS if name in table and table[name].notna().all()), None)
    text = pd.Series(map(_text, table[name] if name else table.index), table.index, str)
    if name in ("@id", "id"):
        text = text.str.removeprefix("way/")
    is_number = text.str.fullmatch(r"-?[0-9]{1,18}").all()
    return pd.DataFrame({"way_id": text.astype(np.int64) if is_number else text.index, "reference_id": text})


def _tags(table: pd.DataFrame) -> list[dict[str, str]]:
    tags: list[dict[str, str]] = [{} for _ in range(len(table))]

    def stated(name: str) -> list[tuple[int, str]]:
        column = table[name].dropna() if name in table else pd.Series()
        return [(row, text) for row, text in zip(column.index, map(_text, column), strict=True) if text]

    for row, text in stated("other_tags"):
        tags[row] |= {key: re.sub(r"\\(.)", r"\1", value) for key, value in HSTORE_PAIR.findall(text)}
    for row, text in stated("fclass"):
        tags[row]["highway"] = GEOFABRIK_CLASSES.get(text, text)
    for name in table.columns.difference(NOT_TAGS, sort=False):
        for row, text in stated(name):
            if name == "oneway":
                text = POSTGRES_BOOLEANS.get(text, text).lower()
                text = ONEWAY_VALUES.get(text, text)
            elif name in ("bridge", "tunnel"):
                text = "no" if text.lower() in ("f", "false", "0") else text
            tags[row][name] = text
    return tags


def _has_osm_classes(tags: list[dict[str, str]]) -> bool:
    """Whether `highway` holds OpenStreetMap's classes, and not, say, the number of a road."""
    is_known = [each["highway"] in HIGHWAYS for each in tags if "highway" in each]
    return 2 * sum(is_known) >= len(is_known) > 0


def _without_return_edges(ways: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """OSMnx lists a two-way road once in each direction."""
    two_way = ways.geometry[~ways["oneway"]]
    return ways.drop(two_way.index[two_way.normalize().to_wkb().duplicated()]).reset_index(drop=True)
