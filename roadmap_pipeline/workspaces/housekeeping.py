"""What every run frees by itself: the bulky tables behind the maps of earlier source files."""

import hashlib
from collections.abc import Iterable

from roadmap_pipeline.engine.stages import BULKY
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.workspaces.plan import DatasetPlan


def archive_old_versions(plan: DatasetPlan) -> None:
    """Archive all versions but the published ones, those of the newest source files, and those below.

    What release 0.1.0 stored stays, and so do the only stored fixes of a file that is gone.
    """
    versions = plan.dataset.versions
    stored = versions.all(archived=False)
    readers = [each for each in stored if "sources" in each.files]
    present = frozenset(map(plan.source_digest, plan.sources))
    newest_first = dict.fromkeys([present, *map(_digests_of, reversed(readers))])
    recent = list(newest_first)[: plan.definition.housekeeping.keep_whole]
    roots = {each.version for each in readers if _digests_of(each) in recent}
    whole = {each.version for each in stored if roots & {each.version, *each.rests_on.values()}}
    whole |= {*plan.state.published.values(), *_holding_lost_fixes(plan, readers, present)}
    versions.archive([each for each in stored if each.version not in whole and each.libraries], BULKY)


def _digests_of(reader: Version) -> frozenset[str]:
    return frozenset(reader.files["sources"].values())


def _holding_lost_fixes(plan: DatasetPlan, readers: Iterable[Version], present: frozenset[str]) -> list[str]:
    """For each source file that was removed or overwritten, the oldest version that holds its fixes."""
    kept, covered = [], set(present)
    for reader in readers:
        lost = {name for name, digest in reader.files["sources"].items() if digest not in covered}
        if any(not _has_only_grown(plan, reader, name) for name in lost):
            kept.append(reader.version)
            covered |= _digests_of(reader)
    return kept


def _has_only_grown(plan: DatasetPlan, reader: Version, name: str) -> bool:
    """Whether a source still begins with all the bytes that `reader` read, as a log does."""
    path = next((source.path for source in plan.sources if source.name == name), None)
    left = reader.source_bytes.get(name, 0)
    if path is None or path.stat().st_size <= left:
        return False
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(left, 2**20)):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest() == reader.files["sources"][name]
