"""Reference maps: the lines that an inferred map is compared with."""

import json
import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.archives import Member, members_of
from roadmap_pipeline.traces.columns.shapes import refuse_nested
from roadmap_pipeline.traces.parsing import format_of, is_pbf
from roadmap_pipeline.traces.settings import ParseSettings

ENDINGS = (".gpkg", ".geojson", ".json", ".parquet", ".geoparquet", ".shp", ".osm", ".pbf", ".txt", ".zip")
GRAPH_FILE = re.compile(r"(.*)_(vertices|edges)_osm\.txt$")

LAYERS = ("edges", "roads", "lines")
ID_COLUMNS = ("reference_id", "edge_id", "osm_id", "osmid", "way_id", "@id", "id")
PASS_COLUMNS = ("forward", "backward")
"""Passes in each direction, in a reference that is already cropped to the roads driven."""

ONE_WAY = ("yes", "y", "true", "1", "1.0", "f", "ft")
AGAINST = ("-1", "-1.0", "reverse", "t", "tf")
"""Values of `oneway`. F and T are Geofabrik's, FT and TF Esri's: from and to, as the line is drawn."""
POSTGRES_BOOLEANS = {"t": "yes", "f": "no"}
"""In lower case the same letters are true and false."""


def read_reference(path: str | Path, crs: str | None = None) -> gpd.GeoDataFrame:
    """A map's LineStrings, in the file's CRS, with `reference_id` and `oneway`.

    One-way lines run in the direction of travel. `crs` holds for a file that states none; with `local`,
    or with none at all, the result has no CRS.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path of the map.")
    try:
        lines = _tidy(_read(path))
        given = crs and projection.crs_name(crs)
        if lines.crs is not None and lines.crs.is_geographic and np.abs(lines.total_bounds).max() > 360:
            if not given or projection.is_geographic(given):
                raise InputError(
                    "its coordinates are not the degrees that it states. Pass --crs with theirs."
                )
            lines = lines.set_crs(None, allow_override=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if lines.crs is not None and not (lines.crs.is_geographic or lines.crs.is_projected):
        lines = lines.set_crs(None, allow_override=True)
    return lines.set_crs(given) if lines.crs is None and given not in (None, projection.LOCAL) else lines


def _read(path: Path) -> gpd.GeoDataFrame:
    maps, graph = [], {}
    for member in members_of(path, ENDINGS):
        if member.error:
            raise InputError(member.error)
        if match := GRAPH_FILE.match(member.name):
            graph[match[2]], city = _numbers(member), match[1]
        elif not (member.inner and member.name.lower().endswith(".txt")):
            maps.append((member.name, _read_member(member)))
    if len(graph) == 2:
        return _from_graph(graph["vertices"], graph["edges"], city)
    with_lines = {name: lines for name, lines in maps if lines.geom_type.str.contains("LineString").any()}
    roads = [name for name in with_lines if any(layer in name.lower() for layer in LAYERS)] or list(
        with_lines
    )
    if len(roads) > 1:
        raise InputError(f"it holds several maps ({', '.join(roads[:5])}). Unpack it and name one.")
    if not roads:
        raise InputError("it has no lines, or no drivable ways. A map needs its roads as LineStrings.")
    return with_lines[roads[0]]


def _read_member(member: Member) -> gpd.GeoDataFrame:
    match format_of(member):
        case "osm":
            from roadmap_pipeline.graph.reading.osm import read_ways

            return read_ways(member, is_pbf(member))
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
        return pyogrio.read_dataframe(path, layer=(usual or layers)[0], on_invalid="ignore")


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


def _tidy(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Single 2D lines of some length, under the columns that every reference has."""
    columns = {str(name).lower(): features[name] for name in features.columns}
    with_ids = [columns[name] for name in ID_COLUMNS if name in columns and columns[name].notna().all()]
    ids = with_ids[0].astype(str).str.removesuffix(".0") if with_ids else np.arange(len(features)).astype(str)
    stated = columns.get("oneway", pd.Series("", features.index)).astype(str).str.strip()
    stated = stated.replace(POSTGRES_BOOLEANS).str.lower()
    table = pd.DataFrame({"reference_id": ids, "oneway": stated.isin(ONE_WAY + AGAINST)})
    table = table.assign(
        **{name: pd.to_numeric(columns[name], errors="coerce") for name in PASS_COLUMNS if name in columns}
    )
    lines, row = shapely.get_parts(shapely.force_2d(features.geometry.to_numpy()), return_index=True)
    lines = np.where(stated.isin(AGAINST).to_numpy()[row], shapely.reverse(lines), lines)
    lengths = shapely.length(lines)
    usable = (
        (shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING) & (lengths > 0) & np.isfinite(lengths)
    )
    if not usable.any():
        raise InputError("none of its lines has a length. A map needs its roads as LineStrings.")
    return gpd.GeoDataFrame(
        table.iloc[row[usable]].reset_index(drop=True), geometry=lines[usable], crs=features.crs
    )
