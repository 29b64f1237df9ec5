"""Freeing the space of the versions that nothing needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from roadmap_pipeline.engine.parsed import ParsedSources
from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.engine.tile_cache import TileCache
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.workspaces.plan import DatasetPlan


@dataclass(frozen=True)
class Pruned:
    versions: int = 0
    freed_bytes: int = 0


def prune_dataset(dataset: Dataset, stages: Sequence[Stage], keep: int) -> Pruned:
    """Keep the current and published versions, the `keep` newest of each stage, and what those rest on."""
    versions = dataset.versions
    if not dataset.store.exists():
        return Pruned()
    with dataset.locked():
        plan, stored = DatasetPlan(dataset, stages), versions.all()
        wanted = {*plan.fingerprints().values(), *plan.state.published.values()}
        wanted.update(each.version for each in plan.state.maps)
        for stage in stages:
            newest_first = [each.version for each in reversed(stored) if each.stage == stage.name]
            wanted.update(newest_first[:keep])
        wanted = _with_ancestors(wanted, stored)
        parts = {part for each in stored if each.version in wanted for part in each.parts}
        tiles = {tile for each in stored if each.version in wanted for tile in each.tiles}
        parsed = ParsedSources(plan)
        # Newest first and parts last: wherever a kill falls, every version left has all that it rests on.
        age = {each.version: rank for rank, each in enumerate(reversed(stored))}
        unwanted = sorted(
            (path for path in versions.paths() if path.stem not in wanted),
            key=lambda path: age.get(path.stem, 0),
        )
        unused = [
            *unwanted,
            *(path for path in versions.parts_folder.glob("*.duckdb") if path.name not in parts),
            *TileCache(dataset.store).others_than(tiles),
            *(set(parsed.folder.glob("*.duckdb")) - parsed.usable().keys()),
            *(path for path in dataset.store.glob("pictures/*.png") if path.name.split("-")[0] not in wanted),
        ]
        freed_bytes = sum(path.stat().st_size for path in unused)
        for path in unused:
            path.unlink()
    return Pruned(len(unwanted), freed_bytes)


def _with_ancestors(wanted: set[str], stored: Iterable[Version]) -> set[str]:
    rests_on = {each.version: each.rests_on.values() for each in stored}
    while more := {base for version in wanted for base in rests_on.get(version, ())} - wanted:
        wanted = wanted | more
    return wanted
