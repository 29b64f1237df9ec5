"""One run of one dataset: reuse or compute each stage's version, check, and publish."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from roadmap_pipeline.engine.pins import PINS, choices_in, pins_after
from roadmap_pipeline.engine.stage import Overrides, Preset, Stage, inference_by, leading_to
from roadmap_pipeline.engine.tile_cache import TileCache
from roadmap_pipeline.errors import InputError, StoreError
from roadmap_pipeline.settings import Settings, Tables
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.lineage import lineage_frame
from roadmap_pipeline.store.versions import StoredTables, Version
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline.workspaces.checks import CHECKS, Check, Verdict
from roadmap_pipeline.workspaces.definition import DEFINITION, Definition
from roadmap_pipeline.workspaces.fetching import fetch
from roadmap_pipeline.workspaces.parsed import ParsedSources
from roadmap_pipeline.workspaces.plan import MAP_EXTRAS, Plan
from roadmap_pipeline.workspaces.publishing import publish

if TYPE_CHECKING:
    import pandas as pd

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


class Outcome(NamedTuple):
    version: Version
    reused: bool


class Run:
    """Holds the dataset's lock, and the tables that it has made or read so far."""

    def __init__(self, plan: Plan, accept: bool) -> None:
        self.plan, self.accept = plan, accept
        self.versions = plan.dataset.versions
        self.outcomes: dict[str, Outcome] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._loaded: dict[str, pd.DataFrame] = {}
        self._tiles = TileCache(plan.dataset.store)

    def materialize(self, stage: Stage) -> Outcome:
        """The version that the plan asks for. Any that it rests on are made first, if they are missing."""
        for each in leading_to(self.plan.stages, stage.name):
            if each.name not in self.outcomes:
                self.outcomes[each.name] = self._reuse(each) or self._compute(each)
        return self.outcomes[stage.name]

    def tables(self, stage: Stage) -> Tables:
        """The tables of a stage, once it is made, and of the stages that it rests on."""
        names = [each.name for each in leading_to(self.plan.stages, stage.name)]
        made = [self.outcomes[name].version for name in names if name in self.outcomes]
        return StoredTables(self.versions, made, self._loaded)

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

    def _reuse(self, stage: Stage) -> Outcome | None:
        fingerprint = self.plan.recipe(stage).fingerprint
        version = self.versions.find(stage.name, fingerprint)
        if version and self.versions.is_intact(version):
            return Outcome(version, reused=True)
        if self.versions.path(stage.name, fingerprint).exists():
            log.warning("Version %s of %s is damaged, and is made again.", fingerprint, stage.name)
        return None

    def _compute(self, stage: Stage) -> Outcome:
        log.info("Computing %s", stage.name, extra={"stage": stage.name})
        started = time.perf_counter()
        tables = self._call(stage, self.plan.settings[stage.name])
        if stage.name in PINS:
            pins = pins_after(stage.name, self.plan.pins(stage), tables)
            self.plan.pin(stage, pins)
            self.plan.dataset.write_state(self.plan.state)
            if outcome := self._reuse(stage):
                return outcome
            if pins != choices_in(stage.name, tables):
                del tables
                tables = self._call(stage, self.plan.pinned_settings(stage))
        seconds = time.perf_counter() - started
        version = self.versions.write(self.plan.recipe(stage), tables, seconds, self._tiles.take_used())
        self._loaded |= tables
        return Outcome(version, reused=False)

    def _call(self, stage: Stage, settings: Settings) -> dict[str, "pd.DataFrame"]:
        if not stage.inputs:
            from roadmap_pipeline.traces.reading import combine_parts

            with _options_as_settings(self.plan.dataset):
                return combine_parts(ParsedSources(self.plan), cast(ReadSettings, settings))
        extras = {name: self._extra(name) for name in stage.extras}
        tables = stage.compute(self.tables(stage), settings, **extras)
        self.plan.digests.check_unchanged(
            file for files in self.plan.extra_files(stage).values() for file in files
        )
        return tables

    def _extra(self, name: str) -> Any:
        plan = self.plan
        match name:
            case "earlier":
                return self._earlier_edges()
            case "infer":
                return inference_by(plan.stages, plan.settings)
            case "export_settings":
                return plan.settings["exports"]
            case "lineage":
                return lineage_frame(outcome.version for outcome in self.outcomes.values())
            case "tile_cache":
                return self._tiles
            case "title":
                return plan.dataset.name
        if name in MAP_EXTRAS and name in plan.extra_paths:
            from roadmap_pipeline.graph.reading.maps import read_source_map

            return read_source_map(plan.extra_paths[name], plan.reference_crs).ways
        return plan.extra_paths.get(name)

    def _earlier_edges(self) -> "pd.DataFrame | None":
        """The map to compare with. It cannot be made again, so if it is damaged it is forgotten."""
        while version := self.plan.earlier_map:
            try:
                return self.versions.read(self.versions.get("inferred_map", version), "inferred_map")
            except DamagedFileError:
                log.warning("The earlier map %s is damaged, so this one is not compared with it.", version)
                self.plan.forget_map(version)
        return None


@contextmanager
def _options_as_settings(dataset: Dataset) -> Iterator[None]:
    """The readers' remedies name options, which a run does not take."""
    try:
        yield
    except InputError as error:
        options = dict.fromkeys(each.replace("-", "_") for each in re.findall(r" --([a-z-]+)", str(error)))
        if names := [name for name in options if name in ReadSettings.model_fields]:
            raise InputError(
                f"{error} A dataset takes options as settings: {', '.join(names)} "
                f"under [settings.raw_traces] in {dataset.folder / DEFINITION}."
            ) from error
        raise


@contextmanager
def start_run(dataset: Dataset, stages: Sequence[Stage], options: RunOptions) -> Iterator[Run]:
    with dataset.locked():
        fetch(dataset.folder, Definition.read(dataset.folder))
        plan = Plan(dataset, stages, options.settings, options.preset)
        if options.rescale:
            for stage in (stage for stage in stages if stage.name in PINS):
                plan.pin(stage, {})
        plan.fingerprints()  # finds a missing file before any work is done
        plan.digests.save()
        yield Run(plan, options.accept)
