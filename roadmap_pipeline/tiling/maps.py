"""The `inferred_map` stage over tiles: draft each tile's graph, stitch them, and match all fixes."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.build import build_map, draft_tables, simplified
from roadmap_pipeline.mapping.matching import road_sigma_m
from roadmap_pipeline.mapping.settings import MapSettings
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.tiling.stitching import OVERLAP_M, stitched

log = logging.getLogger(__name__)

JOIN_SIGMAS = 1.5
"""Two tiles' lines this near to each other are one road."""


def build_tiled_map(tables: Tables, settings: MapSettings) -> dict[str, pd.DataFrame]:
    """The tables of `build_map` from the drafts of all tiles, or from the one draft of untiled data."""
    if "tiles" not in tables:
        return build_map(tables, settings, tables)
    tile_m = float(tables["scales"]["tile_m"].iloc[0])
    log.info("Stitching %d tiles", len(tables["tiles"]))
    corner = tables["tiles"][["west_m", "south_m"]].to_numpy()
    join_m = JOIN_SIGMAS * road_sigma_m(tables["scales"]["noise_m"].iloc[0])
    return build_map(tables, settings, _stitched_draft(tables, corner, tile_m, join_m))


def _stitched_draft(drafts: Tables, corner: np.ndarray, tile_m: float, join_m: float) -> Tables:
    edges, areas = drafts["draft_edges"], drafts["draft_areas"]
    graph = simplified(stitched(edges.geometry.to_numpy(), corner[edges["tile"]], tile_m, join_m))
    own_edges = edges.set_geometry(_within_tiles(edges, corner, tile_m, OVERLAP_M))
    outline = shapely.union_all(_within_tiles(areas, corner, tile_m, 0))
    outlines = shapely.get_parts(outline)
    return draft_tables(graph, *_carried(own_edges, graph.lines), outlines[shapely.area(outlines) > 0])


def _within_tiles(table: gpd.GeoDataFrame, corner: np.ndarray, tile_m: float, margin_m: float) -> np.ndarray:
    boxes = shapely.box(*(corner - margin_m).T, *(corner + tile_m + margin_m).T)
    return shapely.intersection(table.geometry.to_numpy(), boxes[table["tile"]])


def _carried(edges: gpd.GeoDataFrame, lines: Polylines) -> tuple[np.ndarray, np.ndarray]:
    """Spread by line and toll by arc, from the tile's edge that lies at each line's middle."""
    edges = edges.explode()
    edges = edges[edges.length > 0]
    if not len(lines):
        return np.empty(0), np.empty(0)
    near = LineIndex(Polylines.from_shapely(edges.geometry.to_numpy()), 2 * OVERLAP_M).nearest(lines.middle)
    direction = lines.direction_at(np.arange(len(lines)), lines.length_m / 2)
    against = near.cosine(direction) < 0
    twin = edges.iloc[near.line[:, 0]]
    tolls = twin[["toll_forward", "toll_backward"]].to_numpy()
    return twin["sigma_m"].to_numpy(), np.where(against, tolls[:, ::-1], tolls).ravel()
