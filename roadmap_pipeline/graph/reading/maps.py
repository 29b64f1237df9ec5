"""The one way to read a user's map, be it a reference, a base or a map to match to."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import geopandas as gpd
import numpy as np
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.graph.reading.files import read_file
from roadmap_pipeline.graph.reading.frames import frame_of_graph, read_frame
from roadmap_pipeline.graph.reading.nearby import NEARBY_M, area_in
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.settings import Mode

if TYPE_CHECKING:
    import networkx as nx

MapInput: TypeAlias = "str | os.PathLike[str] | gpd.GeoDataFrame | nx.Graph"


def read_source_map(
    source: MapInput, crs: str | None = None, mode: Mode = "drive", near: gpd.GeoSeries | None = None
) -> SourceMap:
    """A map in its own CRS, from a file, a GeoDataFrame or an OSMnx graph.

    `crs` holds for a source that states none; with `local`, or with none at all, the result has no CRS.
    With `near`, which `area_around` makes of traces, only the ways that touch it are kept.
    """
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    try:
        found = read_file(path, mode, near) if path else _frame_of(source)
        if not isinstance(found, SourceMap):
            found = read_frame(_near(_placed(found, crs).reset_index(drop=True), near), mode)
        found = found.with_ways(_near(found.all_ways, near))
        if found.ways.empty:
            raise InputError(_why_empty(found, mode, near))
    except InputError as error:
        raise InputError(f"{path or 'The map'}: {error}") from error
    return found


def _frame_of(source: object) -> gpd.GeoDataFrame:
    if isinstance(source, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=source)
    if isinstance(source, gpd.GeoDataFrame) and source.active_geometry_name:
        return source
    import networkx as nx

    if isinstance(source, nx.Graph):
        return frame_of_graph(source)
    raise InputError(
        f"a {type(source).__name__} has no lines. Give a file, a GeoDataFrame of lines or an OSMnx graph."
    )


def _placed(lines: gpd.GeoDataFrame, crs: str | None) -> gpd.GeoDataFrame:
    """With the CRS that the lines state or, if they state none that can be right, the one given."""
    given = crs and projection.crs_name(crs)
    if lines.crs is not None and lines.crs.is_geographic and np.abs(lines.total_bounds).max() > 360:
        if not given or projection.is_geographic(given):
            raise InputError("its coordinates are not the degrees that it states. Pass --crs with theirs.")
    elif lines.crs is not None and (lines.crs.is_geographic or lines.crs.is_projected):
        return lines
    return lines.set_crs(None if given == projection.LOCAL else given, allow_override=True)


def _near(lines: gpd.GeoDataFrame, near: gpd.GeoSeries | None) -> gpd.GeoDataFrame:
    area = area_in(near, lines.crs)
    return lines if area is None else lines[shapely.intersects(area, lines.geometry.to_numpy())]


def _why_empty(found: SourceMap, mode: Mode, near: gpd.GeoSeries | None) -> str:
    if len(found.all_ways):
        other = "walk" if mode == "drive" else "drive"
        return f"it has no ways to {mode} on. If the traces are of another kind, pass --mode {other}."
    if near is not None:
        return (
            f"it has no road within {NEARBY_M:.0f} m of the traces. "
            "Check that both show the same place, and the CRS of each."
        )
    return "it has no roads. A map needs them as LineStrings of some length, or as ways tagged highway."


def read_ways(path: Path, crs: str | None) -> gpd.GeoDataFrame:
    """The usable ways of a map file."""
    return read_source_map(path, crs).ways
