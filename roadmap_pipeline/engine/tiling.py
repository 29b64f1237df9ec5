"""Run a function from tables to tables on every tile, and concatenate the results."""

import logging
import pkgutil
import time
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import pandas as pd

from roadmap_pipeline.compute.batches import TableBuilder
from roadmap_pipeline.engine.tiles import assign_tiles, tables_of_tile, tile_m_of, with_tile
from roadmap_pipeline.engine.workers import WorkerError, workers_at
from roadmap_pipeline.settings import Settings, Tables

if TYPE_CHECKING:
    from roadmap_pipeline.engine.tile_cache import TileCache

log = logging.getLogger(__name__)

UNTILED = {"split_traces", "scales"}
PROGRESS_EVERY_S = 10.0


def over_tiles(
    function: str,
    reads: Sequence[str],
    tables: Tables,
    settings: Settings,
    scheduler: str | None = None,
    tile_cache: "TileCache | None" = None,
) -> dict[str, pd.DataFrame]:
    """The tables that `function`, named as `module:name`, makes of the tables that it `reads`.

    With more than one tile they get a column `tile`, and their ids count from 0 in each tile.
    The first tiled function, which reads no tiled table, also returns `tiles` and `tile_rows`.
    """
    if not (tile_m := tile_m_of(tables)):
        return pkgutil.resolve_name(function)({name: tables[name] for name in reads}, settings)
    layout = assign_tiles(tables["split_traces"], tile_m) if UNTILED.issuperset(reads) else {}
    tables = ChainMap(layout, tables)  # type: ignore[arg-type]
    count, release = len(tables["tiles"]), _release()
    unsaved: dict[int, str] = {}

    def tasks() -> Iterator[Callable[[], Tables] | Future]:
        for tile in range(count):
            inputs = tables_of_tile(tables, reads, tile)
            if tile_cache:
                fingerprint = tile_cache.fingerprint(function, settings, inputs)
                if stored := tile_cache.find(fingerprint):
                    yield _done(stored)
                    continue
                unsaved[tile] = fingerprint
            yield partial(_compute, function, release, inputs, settings)

    made: dict[str, TableBuilder] = defaultdict(TableBuilder)
    with workers_at(scheduler) as workers:
        for tile, results in enumerate(_with_progress(workers.results(tasks()), count)):
            if tile_cache and tile in unsaved:
                tile_cache.save(unsaved[tile], results)
            for name, table in results.items():
                made[name].add(with_tile(table, tile))
    log.info("Computed %d of %d tiles of %g km", len(unsaved) if tile_cache else count, count, tile_m / 1000)
    return layout | {name: gatherer.table() for name, gatherer in made.items()}


def _compute(function: str, release: str, inputs: Tables, settings: Settings) -> Tables:
    """The task that a worker runs for one tile."""
    if _release() != release:
        raise WorkerError(
            f"A worker has release {_release()}, not {release}, and would make another map. "
            "Install the same release of roadmap-pipeline on every worker."
        )
    return pkgutil.resolve_name(function)(inputs, settings)


def _release() -> str:
    return version("roadmap-pipeline")


def _done(result: Any) -> Future:
    future: Future = Future()
    future.set_result(result)
    return future


def _with_progress(results: Iterator[Tables], count: int) -> Iterator[Tables]:
    last_report = time.monotonic()
    for number, result in enumerate(results, 1):
        if time.monotonic() > last_report + PROGRESS_EVERY_S:
            log.info("Tile %d of %d", number, count)
            last_report = time.monotonic()
        yield result
