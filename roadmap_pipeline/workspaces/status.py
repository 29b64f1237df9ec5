"""What of a dataset is current, what is stale, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.engine.stages import STAGE_BY_NAME
from roadmap_pipeline.errors import RoadmapError, StoreError
from roadmap_pipeline.store.layout import Dataset, refuse_if_full
from roadmap_pipeline.store.versions import EARLIER_MAP, Recipe
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline.workspaces.fetching import missing_files
from roadmap_pipeline.workspaces.plan import DatasetPlan

FILES_NAMED = 3
"""A reason names this many changed files, and counts the others."""


@dataclass(frozen=True)
class StageStatus:
    state: Literal["current", "stale", "missing", "damaged"]
    version: str
    """The version that `dataset.toml`, the files and the code ask for."""
    published: str | None
    reasons: list[str]


@dataclass(frozen=True)
class Status:
    state: Literal["current", "stale", "new", "failed", "not fetched", "broken"]
    reason: str = ""
    stages: dict[str, StageStatus] = field(default_factory=dict)

    @property
    def needs_run(self) -> bool:
        """A broken dataset is run too, so that its fault stands in a run's log."""
        return self.state in ("stale", "new", "failed", "broken")


def status_of(dataset: Dataset, stages: Sequence[Stage], hash_bytes: float = math.inf) -> Status:
    """Once `hash_bytes` of new files are hashed, the other files whose times changed count as changed."""
    try:
        if missing := missing_files(dataset.folder, Definition.read(dataset.folder)):
            return Status("not fetched", f"`roadmap run {dataset.name}` gets {', '.join(missing)}")
        plan = DatasetPlan(dataset, stages)
        plan.digests.budget_bytes = hash_bytes
        found = {stage.name: _stage_status(plan, stage) for stage in stages}
    except RoadmapError as error:
        return Status("broken", str(error))
    status = _progress(plan, found)
    if status.state == "current":
        return status
    try:
        refuse_if_full(dataset.store)
    except StoreError as error:  # a full disk cannot take the record of a failure
        return Status("failed", str(error), found)
    if (failure := plan.state.failure) and failure.fingerprint == found[stages[-1].name].version:
        return Status("failed", failure.cause, found)
    return status


def _progress(plan: DatasetPlan, found: dict[str, StageStatus]) -> Status:
    dataset = plan.dataset
    if not plan.state.published:
        return Status("new", _why_unpublished(found), found)
    for name, each in found.items():
        if each.state != "current":
            return Status("stale", f"{name}: {'; '.join(each.reasons) or each.state}", found)
    if any(each.version != each.published for each in found.values()):
        return Status("stale", "the current versions are not published", found)
    if lost := [name for name in plan.state.outputs if not (dataset.output / name).exists()]:
        return Status("stale", f"{dataset.output / lost[0]} is missing", found)
    return Status("current", stages=found)


def _why_unpublished(stages: dict[str, StageStatus]) -> str:
    lacking = [name for name, each in stages.items() if each.state != "current"]
    is_half_made = 0 < len(lacking) < len(stages)
    return "nothing is published yet" + (f"; no run has got through {lacking[0]}" if is_half_made else "")


def _stage_status(plan: DatasetPlan, stage: Stage) -> StageStatus:
    versions, recipe = plan.dataset.versions, plan.recipe(stage)
    wanted, published = recipe.fingerprint, plan.state.published.get(stage.name)
    stored = versions.find(stage.name, wanted)
    if stored and all((versions.parts_folder / part).exists() for part in stored.parts):
        return StageStatus("current", wanted, published, [])
    if versions.path(stage.name, wanted).exists():
        return StageStatus("damaged", wanted, published, ["a file cannot be read"])
    if published and (last := versions.find(stage.name, published)):
        return StageStatus("stale", wanted, published, differences(last, recipe))
    return StageStatus("missing", wanted, published, [])


def differences(old: Recipe, new: Recipe) -> list[str]:
    """Why a stage's version is not the one before it."""
    reasons = ["the code changed"] if old.code_version != new.code_version else []
    for name, was in old.libraries.items():
        if (now := new.libraries.get(name, was)) != was:
            reasons.append(f"{name} changed from {was} to {now}")
    # A setting that only one of them has came or went with the code, or with a file.
    for name in sorted(old.settings.keys() & new.settings.keys()):
        if (before := old.settings.get(name)) != (after := new.settings.get(name)):
            is_open = after is None and name in STAGE_BY_NAME[new.stage].pins
            reasons.append(
                f"{name} will be chosen again" if is_open else f"{name} changed from {before} to {after}"
            )
    for role in sorted(old.files.keys() | new.files.keys()):
        reasons += _file_differences(old.files.get(role, {}), new.files.get(role, {}))
    moved = [stage for stage, version in new.rests_on.items() if old.rests_on.get(stage) != version]
    if moved:
        reasons.append("the earlier map changed" if moved[0] == EARLIER_MAP else f"{moved[0]} changed")
    return reasons


def _file_differences(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changes = {
        "added": sorted(new.keys() - old.keys()),
        "removed": sorted(old.keys() - new.keys()),
        "changed": sorted(name for name in old.keys() & new.keys() if old[name] != new[name]),
    }
    return [f"{_some_of(names)} {change}" for change, names in changes.items() if names]


def _some_of(names: list[str]) -> str:
    others = len(names) - FILES_NAMED
    return ", ".join(names[:FILES_NAMED]) + (f" and {others:,} more" if others > 0 else "")
