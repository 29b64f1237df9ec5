"""Finding the map in a file or an archive, whatever its format."""

import json
import re
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.settings import Mode
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.columns.shapes import refuse_nested
from roadmap_pipeline.traces.formats.detection import format_of
from roadmap_pipeline.traces.settings import ParseSettings

ENDINGS = (".gpkg", ".geojson", ".json", ".parquet", ".geoparquet", ".shp", ".osm", ".pbf", ".txt", ".zip")
GRAPH_FILE = re.compile(r"(.*)_(vertices|edges)_osm\.txt$")
LAYERS = ("edges", "roads", "lines")


def read_file(path: Path, mode: Mode, near: gpd.GeoSeries | None) -> SourceMap | gpd.GeoDataFrame:
    """The one map in `path`. An OpenStreetMap file is cut down to `near` as it is read."""
    if not path.is_file():
        raise InputError("no such file. Check the path of the map.")
    layers: dict[str, SourceMap | gpd.GeoDataFrame] = {}
    graph = {}
    for member in members_of(path, ENDINGS):
        if member.error:
            raise InputError(member.error)
        if match := GRAPH_FILE.match(member.name):
            graph[match[2]], city = _numbers(member), match[1]
        elif member.inner and member.name.lower().endswith(".txt"):
            continue
        elif format_of(member) == "osm":
            from roadmap_pipeline.graph.reading.osm import read_osm

            layers[member.name] = replace(read_osm(member, mode, near), osm_path=path)
        elif (features := _read_features(member)).geom_type.str.contains("LineString").any():
            layers[member.name] = features
    if len(graph) == 2:
        return _from_graph(graph["vertices"], graph["edges"], city)
    roads = [name for name in layers if any(layer in name.lower() for layer in LAYERS)] or list(layers)
    extracts = [name for name, layer in layers.items() if isinstance(layer, SourceMap)]
    if len(several := max(roads, extracts, key=len)) > 1:
        raise InputError(f"it holds several maps ({', '.join(several[:5])}). Unpack it and name one.")
    if not roads:
        raise InputError("it has no lines. A map needs its roads as LineStrings.")
    return layers[roads[0]]


def _read_features(member: Member) -> gpd.GeoDataFrame:
    match format_of(member):
        case "layers":
            return _read_layer(member)
        case "parquet":
            return _read_geoparquet(member)
        case "json":
            return _read_geojson(member)
    raise InputError(
        "a map is read from GeoPackage, GeoJSON, GeoParquet, Shapefile, OSM XML or PBF. Convert it."
    )


def _read_geoparquet(member: Member) -> gpd.GeoDataFrame:
    from roadmap_pipeline.traces.formats import parquet

    table = parquet.read_table(member, ParseSettings())
    if (name := table.facts.get("geometry_column")) in table.names:
        column = table.names.index(name)
        for batch in table.batches([column]):
            if pa.types.is_binary(batch.columns[column].type):
                refuse_nested(batch.columns[column])
    try:
        return gpd.read_parquet(member.stream)
    except (ValueError, OSError, TypeError, KeyError, RuntimeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"it is damaged, or not GeoParquet ({str(error)[:100]}). Export it again."
        ) from error


def _read_layer(member: Member) -> gpd.GeoDataFrame:
    import pyogrio

    from roadmap_pipeline.traces.formats.layers import opened

    with opened(member) as (_, path):
        layers = [
            name for name, kind in pyogrio.list_layers(path) if kind and ("Line" in kind or kind == "Unknown")
        ]
        usual = [name for wanted in LAYERS for name in layers if name.lower() == wanted]
        if len(layers) > 1 and not usual:
            raise InputError(f'it has several layers of lines ({", ".join(layers)}). Name the roads "edges".')
        if not layers:
            return gpd.GeoDataFrame(geometry=[])
        layer = (usual or layers)[0]
        return pyogrio.read_dataframe(path, layer=layer, on_invalid="ignore")


def _read_geojson(member: Member) -> gpd.GeoDataFrame:
    from roadmap_pipeline.traces.formats import geojson

    document = geojson.load(member)
    features = [feature for feature in geojson.features_of(document) if feature.get("geometry")]
    records = [{"id": each.get("id")} | geojson.object_of(each.get("properties")) for each in features]
    shapes = shapely.from_geojson([json.dumps(each["geometry"]) for each in features], on_invalid="ignore")
    crs = projection.crs_name(geojson.stated_crs(document) or projection.WGS84)
    table = pd.DataFrame(records, dtype=object).drop(columns="geometry", errors="ignore")
    return gpd.GeoDataFrame(table, geometry=shapes, crs=None if crs == projection.LOCAL else crs)


def _numbers(member: Member) -> np.ndarray:
    try:
        return pd.read_csv(member.stream, header=None, dtype=float).to_numpy()
    except ValueError as error:
        raise InputError(f"{member.name} is not a table of numbers ({error}). Download it again.") from error


def _from_graph(vertices: np.ndarray, edges: np.ndarray, city: str) -> gpd.GeoDataFrame:
    """The map construction benchmarks' `id,x,y` and `id,from,to,flag`."""
    ids = pd.Index(vertices[:, 0])
    if (
        vertices.shape[1] != 3
        or edges.shape[1] != 4
        or not ids.is_unique
        or not np.isin(edges[:, 1:3], ids).all()
    ):
        raise InputError("its edges and vertices do not fit together. Download it again.")
    ends = ids.get_indexer(edges[:, 1:3].ravel()).reshape(-1, 2)
    one_way_flag = 1 if city == "chicago" else 0  # as published, the cities differ
    table = {"reference_id": edges[:, 0], "oneway": edges[:, 3] == one_way_flag}
    return gpd.GeoDataFrame(table, geometry=shapely.linestrings(vertices[ends, 1:]))
