"""Which versions of different stages belong together."""

from collections.abc import Mapping

from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.versions import EARLIER_MAP, Version


def stages_under(version: Version) -> dict[str, str]:
    """The version of each stage that leads to `version`, its own included."""
    before = {stage: each for stage, each in version.rests_on.items() if stage != EARLIER_MAP}
    return before | {version.stage: version.version}


def choose_versions(dataset: Dataset, version: str | None) -> Mapping[str, str]:
    """The published version of each stage, or else those that belong with `version`."""
    if version is None:
        if published := dataset.read_state().published:
            return published
        raise StoreError(
            f"Nothing of {dataset.name} is published yet. Run `roadmap run {dataset.name}`, "
            f"or give --version with one that `roadmap history {dataset.name}` lists."
        )
    kept = dataset.versions.all()
    matches = [each for each in kept if each.version.startswith(version.lower())]
    if len(matches) != 1:
        raise StoreError(
            f'{len(matches) or "No"} versions of {dataset.name} begin with "{version}". '
            f"`roadmap history {dataset.name}` lists them."
        )
    return _with_later_stages(stages_under(matches[0]), kept)


def _with_later_stages(chosen: dict[str, str], kept: list[Version]) -> dict[str, str]:
    """Add the newest versions that were made from the chosen ones, and from no others of their stages."""
    origin = chosen.items()
    for version in reversed(kept):
        stages = stages_under(version)
        agrees = all(chosen.get(stage, each) == each for stage, each in stages.items())
        if agrees and (origin <= stages.items() or "inferred_map" in stages.keys() & chosen.keys()):
            chosen = chosen | stages
    return chosen
