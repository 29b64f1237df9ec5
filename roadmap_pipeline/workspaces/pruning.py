"""`roadmap prune`: freeing all that the current and published results do not need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadmap_pipeline.engine.parsed import ParsedSources
from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.engine.stages import BULKY
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.workspaces.lineage import stages_under
from roadmap_pipeline.workspaces.plan import DatasetPlan


@dataclass(frozen=True)
class Pruned:
    versions: int = 0
    freed_bytes: int = 0


def prune_dataset(dataset: Dataset, stages: Sequence[Stage], keep: int) -> Pruned:
    """Keep the current and published versions, the `keep` newest of each stage, and what those rest on.

    Of the others, those that were once published are archived, and the rest are removed.
    """
    versions = dataset.versions
    if not dataset.store.exists():
        return Pruned()
    with dataset.locked():
        plan, stored, before_bytes = DatasetPlan(dataset, stages), versions.all(), _size_of(dataset.store)
        wanted = {*plan.fingerprints().values(), *plan.state.published.values()}
        wanted.update(each.version for each in plan.state.maps)
        for stage in stages:
            newest_first = [each.version for each in reversed(stored) if each.stage == stage.name]
            wanted.update(newest_first[:keep])
        wanted = _with_ancestors(wanted, stored)
        ends = (each for each in stored if each.version in plan.state.publications)
        once_published = {version for each in ends for version in stages_under(each).values()} - wanted
        archived = [each for each in stored if each.version in once_published and not each.archived]
        versions.archive(archived, BULKY)
        # Newest first and shared files last: after a kill, every version left has all that it rests on.
        age = {each.version: rank for rank, each in enumerate(reversed(stored))}
        unwanted = [path for path in versions.paths() if path.stem not in wanted | once_published]
        for path in sorted(unwanted, key=lambda path: age.get(path.stem, 0)):
            path.unlink()
        used = {path for each in stored if each.version in wanted for path in versions.shared_files(each)}
        used = {path for path in used if path.parent != versions.parsed_folder} | ParsedSources(
            plan
        ).usable().keys()
        for path in set(versions.all_shared_files()) - used:
            path.unlink()
        return Pruned(
            len(archived) + len({path.stem for path in unwanted}), before_bytes - _size_of(dataset.store)
        )


def _size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _with_ancestors(wanted: set[str], stored: Iterable[Version]) -> set[str]:
    rests_on = {each.version: each.rests_on.values() for each in stored}
    while more := {base for version in wanted for base in rests_on.get(version, ())} - wanted:
        wanted = wanted | more
    return wanted
