"""One run of one dataset: the engine's run, with the dataset's lock, its checks and its publication."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from roadmap_pipeline.engine.run import Outcome, Run
from roadmap_pipeline.engine.stage import Overrides, Preset, Stage
from roadmap_pipeline.errors import RoadmapError, StoreError
from roadmap_pipeline.store.layout import Dataset, Failure
from roadmap_pipeline.workspaces.checks import CHECKS, Check, Verdict
from roadmap_pipeline.workspaces.definition import Definition
from roadmap_pipeline.workspaces.fetching import fetch
from roadmap_pipeline.workspaces.housekeeping import archive_old_versions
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
    rebuild: bool = False


class DatasetRun(Run[DatasetPlan]):
    def __init__(self, plan: DatasetPlan, options: RunOptions) -> None:
        super().__init__(plan, reuse=not options.rebuild)
        self.accept = options.accept
        self.has_published = False
        self._verdicts: dict[str, Verdict] = {}

    def materialize(self, stage: Stage) -> Outcome:
        with self._failure_recorded():
            return super().materialize(stage)

    def is_published(self, stage: str) -> bool:
        return self.plan.state.published.get(stage) == self.outcomes[stage].version.version

    @property
    def why_unpublished(self) -> str | None:
        """Why the run will not publish, if that is known already."""
        if self.plan.is_overridden:
            return "the run has settings of its own"
        if check := self._blocking_check():
            return f"the check {check.name} failed"
        return None

    def verdict(self, check: Check) -> Verdict:
        if check.name not in self._verdicts:
            verdict = self._verdicts[check.name] = check.judge(self.plan, self.outcomes[check.stage].version)
            if not verdict.passed and not self.is_blocked_by(check):
                log.warning("The check %s failed. %s", check.name, verdict.message)
        return self._verdicts[check.name]

    def is_blocked_by(self, check: Check) -> bool:
        """A failure stops the run unless it is accepted, now or before, or the run is not to be published."""
        excused = self.accept or self.is_published(check.stage) or self.plan.is_overridden
        return not self.verdict(check).passed and check.blocking and not excused

    def enforce_checks(self) -> None:
        """Raise if a check of the stages made so far blocks the run."""
        if check := self._blocking_check():
            name, version = self.plan.dataset.name, self.outcomes[check.stage].version.version
            with self._failure_recorded():
                raise CheckFailedError(
                    f"The check {check.name} failed, so nothing was published. {self.verdict(check).message} "
                    f"If that is right, publish it with `accept: true` in the Launchpad or `roadmap run "
                    f"{name} --accept`. `roadmap sql {name} --version {version} QUERY` queries it."
                )

    def publish_if_complete(self) -> None:
        """Publish, if every stage is made as `dataset.toml` asks and no check blocks."""
        if len(self.outcomes) < len(self.plan.stages) or self._blocking_check():
            return
        versions = {name: outcome.version for name, outcome in self.outcomes.items()}
        if self.plan.is_overridden:
            log.info(
                "With settings of its own, this run is kept but not published. Its version is %s.",
                versions[self.plan.stages[-1].name].version,
            )
            return
        with self._failure_recorded():
            publish(self.plan, versions)
        self.has_published = True

    def _blocking_check(self) -> Check | None:
        return next(
            (each for each in CHECKS if each.stage in self.outcomes and self.is_blocked_by(each)), None
        )

    @contextmanager
    def _failure_recorded(self) -> Iterator[None]:
        """Keep the cause of a failure for `roadmap status`, unless the run is only a trial."""
        try:
            yield
        except Exception as error:
            if not self.plan.is_overridden:
                with suppress(RoadmapError):
                    state = self.plan.dataset.read_state()
                    fingerprint = self.plan.recipe(self.plan.stages[-1]).fingerprint
                    cause = str(error) if isinstance(error, RoadmapError | OSError) else repr(error)
                    state.failure = Failure(fingerprint=fingerprint, cause=cause)
                    self.plan.dataset.write_state(state)
            raise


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
        try:
            yield DatasetRun(plan, options)
        finally:
            try:
                archive_old_versions(plan)
            except (RoadmapError, OSError) as error:
                log.warning("Old versions were not archived: %s", error)
