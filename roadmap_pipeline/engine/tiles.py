"""Which fixes each tile holds, and the rows of other tables that belong to a tile."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.batches import Buckets, batches_of, concat_batches, release_pages, rows_of
from roadmap_pipeline.compute.runs import expand_runs, starts_run
from roadmap_pipeline.errors import TooLittleDataError
from roadmap_pipeline.geometry.grid import COLUMN, cell_corners
from roadmap_pipeline.settings import Tables

HALO_M = 300.0
"""A tile also holds the steps that come this near, so that the roads at its border have their context."""
MIN_TILE_FIXES = 12
"""Fewer fixes show no road. Without this limit, every outlier would get a tile."""


def tile_m_of(tables: Tables) -> float:
    """The side of a tile; 0 where all the data is one."""
    return float(tables["scales"]["tile_m"].iloc[0]) if "tile_m" in tables["scales"] else 0.0


def assign_tiles(fixes: pd.DataFrame, tile_m: float) -> dict[str, pd.DataFrame]:
    """`tiles` has each tile's corner and count of fixes, and `tile_rows` its rows of `split_traces`."""
    with Buckets() as buckets:
        for batch in batches_of(fixes, "piece"):
            key, row = _tiles_near(
                np.column_stack([batch["x"], batch["y"]]), batch["piece"].to_numpy(), tile_m
            )
            buckets.scatter(key, pd.DataFrame({"row": row + batch.index[0]}))
        keys = sorted(key for key, count in buckets.rows.items() if count >= MIN_TILE_FIXES)
        if not keys:
            raise TooLittleDataError(
                f"No tile of {tile_m:,.0f} m holds enough fixes to show a road. "
                "Give more traces of the same area, or remove split_traces.tile_m."
            )
        west_m, south_m = cell_corners(np.array(keys), tile_m)
        tiles = {
            "tile": np.arange(len(keys)),
            "west_m": west_m,
            "south_m": south_m,
            "fixes": [buckets.rows[key] for key in keys],
        }
        rows = concat_batches(with_tile(buckets.take(key), tile) for tile, key in enumerate(keys))
    return {"tiles": pd.DataFrame(tiles), "tile_rows": rows}


def with_tile(table: pd.DataFrame, tile: int) -> pd.DataFrame:
    return table.assign(tile=np.int32(tile))


def tables_of_tile(tables: Tables, names: Iterable[str], tile: int) -> dict[str, pd.DataFrame]:
    """The named tables as they would be if the tile were all the data.

    Traces and pieces are numbered within the tile, so a change in another tile leaves these tables the same.
    """
    own = {}
    for name in names:
        if name == "scales":
            own[name] = tables[name]
        elif name == "split_traces":
            own[name] = _fixes_at(tables[name], _rows_of_tile(tables["tile_rows"], tile)["row"].to_numpy())
        else:
            own[name] = _rows_of_tile(tables[name], tile)
    release_pages()
    return own


def _rows_of_tile(table: pd.DataFrame, tile: int) -> pd.DataFrame:
    low, high = np.searchsorted(table["tile"].to_numpy(), np.array([tile, tile + 1], np.int32))
    return table.iloc[low:high].drop(columns="tile").reset_index(drop=True).copy()


def _fixes_at(fixes: pd.DataFrame, row: np.ndarray) -> pd.DataFrame:
    """A piece that leaves the tile and comes back is two pieces."""
    own = rows_of(fixes.drop(columns="fix"), row)
    return own.assign(
        trace=np.cumsum(starts_run(own["trace"].to_numpy())) - 1,
        piece=np.cumsum(starts_run(own["piece"].to_numpy(), row - np.arange(len(row)))) - 1,
    )


def _tiles_near(xy: np.ndarray, piece: np.ndarray, tile_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a tile's key and a fix, by fix: both ends of every step whose box reaches the tile's halo."""
    here, first = np.arange(len(xy)), starts_run(piece)
    before, after = xy[here - ~first], xy[here + ~np.roll(first, -1)]
    low = np.floor((np.minimum(xy, np.minimum(before, after)) - HALO_M) / tile_m).astype(np.int64)
    high = np.floor((np.maximum(xy, np.maximum(before, after)) + HALO_M) / tile_m).astype(np.int64)
    columns, rows = (high - low + 1).T
    fix, place = expand_runs(columns * rows * ~(first & np.roll(first, -1)))
    east, north = np.divmod(place, rows[fix])
    return (low[fix, 0] + east) * COLUMN + low[fix, 1] + north, fix
