"""One run of one dataset: the engine's run, with the dataset's lock, its checks and its publication."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from roadmap_pipeline.engine.run import Run
from roadmap_pipeline.engine.stage import Overrides, Preset, Stage
from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.workspaces.checks import CHECKS, Check, Verdict
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline.workspaces.fetching import fetch
from roadmap_pipeline.workspaces.plan import DatasetPlan
from roadmap_pipeline.workspaces.publishing import publish

log = logging.getLogger(__name__)


class CheckFailedError(StoreError):
    """A blocking check failed, so the run was not published."""


@dataclass(frozen=True)
class RunOptions:
    """What may differ from `dataset.toml` for one run."""

    settings: Overrides | None = None
    preset: Preset | None = None
    accept: bool = False
    rescale: bool = False


class DatasetRun(Run[DatasetPlan]):
    def __init__(self, plan: DatasetPlan, accept: bool) -> None:
        super().__init__(plan)
        self.accept = accept
        self._verdicts: dict[str, Verdict] = {}

    def verdict(self, check: Check) -> Verdict:
        if check.name not in self._verdicts:
            verdict = self._verdicts[check.name] = check.judge(self.plan, self.outcomes[check.stage].version)
            if not verdict.passed and not self.is_blocked_by(check):
                log.warning("The check %s failed. %s", check.name, verdict.message)
        return self._verdicts[check.name]

    def is_blocked_by(self, check: Check) -> bool:
        """A failure stops the run unless it is accepted, now or before, or the run is not to be published."""
        accepted_before = (
            self.plan.state.published.get(check.stage) == self.outcomes[check.stage].version.version
        )
        excused = self.accept or accepted_before or self.plan.is_overridden
        return not self.verdict(check).passed and check.blocking and not excused

    def enforce_checks(self) -> None:
        """Raise if a check of the stages made so far blocks the run."""
        for check in CHECKS:
            if check.stage in self.outcomes and self.is_blocked_by(check):
                name, version = self.plan.dataset.name, self.outcomes[check.stage].version.version
                raise CheckFailedError(
                    f"The check {check.name} failed, so nothing was published. {self.verdict(check).message} "
                    f"Query the result with `roadmap sql {name} --version {version} QUERY`, "
                    f"or publish it with `roadmap run {name} --accept`."
                )

    def finish(self) -> None:
        """Publish, if every stage is made as `dataset.toml` asks and no check blocks."""
        self.enforce_checks()
        if len(self.outcomes) < len(self.plan.stages):
            return
        versions = {name: outcome.version for name, outcome in self.outcomes.items()}
        if self.plan.is_overridden:
            log.info(
                "With settings of its own, this run is kept but not published. Read it with --version %s.",
                versions[self.plan.stages[-1].name].version,
            )
        else:
            publish(self.plan, versions)


@contextmanager
def start_run(dataset: Dataset, stages: Sequence[Stage], options: RunOptions) -> Iterator[DatasetRun]:
    with dataset.locked():
        fetch(dataset.folder, Definition.read(dataset.folder))
        plan = DatasetPlan(dataset, stages, options.settings, options.preset)
        if options.rescale:
            for stage in (stage for stage in stages if stage.pins):
                plan.pin(stage, {})
        plan.fingerprints()  # finds a missing file before any work is done
        plan.digests.save()
        yield DatasetRun(plan, options.accept)
