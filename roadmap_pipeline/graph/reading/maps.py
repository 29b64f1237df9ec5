"""The one way to read a user's map, be it a reference, a base or a map to match to."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.geometry import projection
from roadmap_pipeline.graph.reading.files import read_file
from roadmap_pipeline.graph.reading.frames import frame_of_graph, has_passes, read_frame
from roadmap_pipeline.graph.reading.nearby import NEARBY_M, area_around, area_in
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.settings import Mode, Tables, mode_of

if TYPE_CHECKING:
    import networkx as nx

MapInput: TypeAlias = "str | os.PathLike[str] | gpd.GeoDataFrame | nx.Graph"

BOX_STEP_DEG = 0.01
"""The sides of a box in degrees curve in a projection, so they get a vertex this often."""


class MapReader:
    """Reads a map once the traces are known, and only once for all the stages of a run."""

    def __init__(self, source: MapInput, crs: str | None = None, mode: Mode | None = None) -> None:
        """Without a `mode`, that of the traces holds."""
        self.source, self.crs, self.mode = source, crs, mode
        self._last: tuple[object, SourceMap] | None = None

    def read(self, tables: Tables, fixes: pd.DataFrame | None = None) -> SourceMap:
        """The map in the CRS of `tables`: near `fixes`, or else their `split_traces`, or else whole."""
        if "inferred_map" in tables:
            crs = tables["inferred_map"].crs
        else:
            crs = None if (name := tables["site"]["crs"].item()) == projection.LOCAL else CRS(name)
        fixes = tables.get("split_traces") if fixes is None else fixes
        near, mode = None if fixes is None else area_around(fixes, crs), self.mode or mode_of(tables)
        key = crs, mode, None if near is None else near.to_wkb().tolist()
        if self._last is None or self._last[0] != key:
            found = read_source_map(self.source, self.crs, mode, near)
            found = found.with_ways(in_crs(found.all_ways, crs, "reference"))
            if found.bounds is not None:
                found = replace(found, bounds=found.bounds.segmentize(BOX_STEP_DEG).to_crs(crs))
            self._last = key, found
        return self._last[1]

    def read_whole(self) -> gpd.GeoDataFrame:
        """All usable ways, in the source's CRS."""
        return read_source_map(self.source, self.crs, self.mode or "drive").ways


def read_ways(source: MapInput, crs: str | None) -> gpd.GeoDataFrame:
    return MapReader(source, crs).read_whole()


def in_crs(lines: gpd.GeoDataFrame, crs: CRS | None, name: str) -> gpd.GeoDataFrame:
    """The lines in the working CRS. Where either side has none, both are taken to be in the same."""
    if lines.crs is not None and crs is not None:
        lines = lines.to_crs(crs)
    elif lines.crs is not None and lines.crs.is_geographic:
        raise InputError(
            f"The map is in local metres and the {name} is in degrees, so they cannot be compared. "
            "Infer the map with the traces' real --crs."
        )
    lines = lines.set_crs(crs, allow_override=True)
    return lines[np.isfinite(lines.length) & (lines.length > 0)].reset_index(drop=True)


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
    """A reference that marks the roads driven is already cut down, and stays whole."""
    area = None if has_passes(lines) else area_in(near, lines.crs)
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
