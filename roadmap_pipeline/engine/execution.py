"""Calling a stage's function with the tables that it declares, and no others."""

import pkgutil
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from roadmap_pipeline.engine.arguments import Rerun
from roadmap_pipeline.engine.stage import Stage, leading_to
from roadmap_pipeline.settings import Settings, Tables

if TYPE_CHECKING:
    import pandas as pd

    from roadmap_pipeline.engine.tile_cache import TileCache


class TableSubset(Mapping[str, "pd.DataFrame"]):
    """Those of the named tables that exist. A stored table is still read only when it is used."""

    def __init__(self, tables: Tables, names: Iterable[str]) -> None:
        self._tables, self._names = tables, tuple(names)

    def __getitem__(self, name: str) -> "pd.DataFrame":
        if name not in self._names:
            raise KeyError(f"{name} is not among the tables that the stage declares in engine/stages.py")
        return self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names and name in self._tables

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._names if name in self._tables)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def compute(
    stage: Stage,
    tables: Any,
    settings: Settings,
    arguments: Mapping[str, Any],
    scheduler: str | None = None,
    tile_cache: "TileCache | None" = None,
) -> dict[str, "pd.DataFrame"]:
    """A stage's tables. One that reads no table is given the source files in their place."""
    keywords = {name: arguments.get(name) for name in stage.arguments}
    if stage.tiled:
        from roadmap_pipeline.engine.tiling import over_tiles

        made = over_tiles(stage.function, stage.reads, tables, settings, scheduler, tile_cache)
    else:
        given = TableSubset(tables, stage.reads) if stage.reads else tables
        made = pkgutil.resolve_name(stage.function)(given, settings, **keywords)
    if stage.merge:
        given = ChainMap(made, TableSubset(tables, stage.merge.reads))  # type: ignore[arg-type]
        made = pkgutil.resolve_name(stage.merge.function)(given, settings, **keywords)
    if undeclared := made.keys() - set(stage.writes):
        raise ValueError(f"{stage.name} wrote {sorted(undeclared)}. Declare them in engine/stages.py.")
    return made


def rerun_function(
    rerun: Rerun, stages: Sequence[Stage], settings: Mapping[str, Settings]
) -> Callable[[Tables], Tables]:
    done = leading_to(stages, rerun.after)

    def run(tables: Tables) -> Tables:
        made: dict[str, Any] = {}
        for stage in leading_to(stages, rerun.last):
            if stage not in done:
                made |= compute(stage, ChainMap(made, tables), settings[stage.name], {})  # type: ignore[arg-type]
        return made

    return run
