"""Reusing or computing the version of each stage that a plan asks for."""

import logging
import pkgutil
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from roadmap_pipeline.engine import arguments
from roadmap_pipeline.engine.execution import compute, rerun_function
from roadmap_pipeline.engine.parsed import ParsedSources
from roadmap_pipeline.engine.pins import choices_in, pins_after
from roadmap_pipeline.engine.plan import Plan
from roadmap_pipeline.engine.stage import Stage, leading_to
from roadmap_pipeline.engine.tile_cache import TileCache
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.settings import Settings, Tables
from roadmap_pipeline.store.database import DamagedFileError
from roadmap_pipeline.store.stored_tables import StoredTables
from roadmap_pipeline.store.versions import Version, lineage_frame

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

AnyPlan = TypeVar("AnyPlan", bound=Plan)


class Outcome(NamedTuple):
    version: Version
    reused: bool


class Run(Generic[AnyPlan]):
    """The versions and tables that one run has made or read so far. The caller holds the dataset's lock."""

    def __init__(self, plan: AnyPlan, *, reuse: bool = True) -> None:
        self.plan, self._may_reuse = plan, reuse
        self.versions = plan.dataset.versions
        self.outcomes: dict[str, Outcome] = {}
        self._loaded: dict[str, pd.DataFrame] = {}
        self._files: dict[tuple[object, object], Any] = {}
        self._continued: dict[str, str] = {}
        self._tiles = TileCache(self.versions.tiles_folder, reuse=reuse)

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

    def _reuse(self, stage: Stage) -> Outcome | None:
        if not self._may_reuse:
            return None
        fingerprint = self.plan.recipe(stage).fingerprint
        version = self.versions.find(stage.name, fingerprint)
        if version and self.versions.is_intact(version):
            return None if self._has_other_ids(version) else Outcome(version, reused=True)
        if self.versions.path(stage.name, fingerprint).exists():
            log.warning("Version %s of %s is damaged, and is made again.", fingerprint, stage.name)
        return None

    def _has_other_ids(self, version: Version) -> bool:
        """Whether a stage that continues published ids was made again after `version` was made from it."""
        continuing = (
            stage.name for stage in self.plan.stages if stage.continues and stage.name in version.rests_on
        )
        return any(self.outcomes[name].version.created > version.created for name in continuing)

    def _compute(self, stage: Stage) -> Outcome:
        log.info("Computing %s", stage.name, extra={"stage": stage.name})
        started = time.perf_counter()
        tables = self._call(stage, self.plan.settings[stage.name])
        if stage.pins:
            pinned = pins_after(stage.name, stage.pins, self.plan.pins(stage), tables)
            self.plan.pin(stage, pinned)
            self.plan.dataset.write_state(self.plan.state)
            if outcome := self._reuse(stage):
                return outcome
            if pinned != choices_in(stage.pins, tables):
                del tables
                tables = self._call(stage, self.plan.pinned_settings(stage))
        seconds = time.perf_counter() - started
        version = self.versions.write(self.plan.recipe(stage), tables, seconds, **self._lineage(stage))
        self._loaded |= tables
        return Outcome(version, reused=False)

    def _lineage(self, stage: Stage) -> dict[str, Any]:
        """What a version records beside its recipe."""
        if stage.reads:
            return {"tiles": self._tiles.take_used(), "continues": self._continued.get(stage.name)}
        return {
            "parsed": [path.stem for path in ParsedSources(self.plan).usable()],
            "source_bytes": {source.name: source.path.stat().st_size for source in self.plan.sources},
        }

    def _call(self, stage: Stage, settings: Settings) -> dict[str, "pd.DataFrame"]:
        given = {name: self._argument(stage, each) for name, each in stage.arguments.items()}
        try:
            if not stage.reads:
                return ParsedSources(self.plan).combined(settings)
            tables = compute(stage, self.tables(stage), settings, given, tile_cache=self._tiles)
        except RoadmapError as error:
            if not error.settings:
                raise
            place = f"[settings.{stage.name}] in {self.plan.dataset.definition_file}"
            raise type(error)(error.for_settings(place)) from error
        self.plan.digests.check_unchanged(
            file for files in self.plan.user_files(stage).values() for file in files
        )
        return tables

    def _argument(self, own: Stage, argument: arguments.Argument) -> Any:
        plan = self.plan
        match argument:
            case arguments.UserFile(key, reader):
                path = plan.request.files.get(key)
                if path and reader and (path, reader) not in self._files:
                    self._files[path, reader] = pkgutil.resolve_name(reader)(path, plan.request.files_crs)
                return self._files.get((path, reader), path)
            case arguments.SettingsOf(stage):
                return plan.settings[stage]
            case arguments.Earlier(stage):
                return self._earlier(stage)
            case arguments.Published(tables):
                return self._published(own.name, tables)
            case arguments.Rerun():
                return rerun_function(argument, plan.stages, plan.settings)
            case arguments.Lineage():
                return lineage_frame(outcome.version for outcome in self.outcomes.values())
            case arguments.DatasetName():
                return plan.dataset.name

    def _published(self, stage: str, names: Sequence[str]) -> Tables | None:
        """The tables of the stage's newest published version that can be read."""
        state, last = self.plan.state, self.plan.stages[-1].name
        for end in filter(None, [state.published.get(last), *reversed(state.publications)]):
            with suppress(DamagedFileError):
                chosen = (
                    state.published
                    if end == state.published.get(last)
                    else self.versions.get(last, end).rests_on
                )
                version = self.versions.get(stage, chosen[stage])
                tables = {
                    name: self.versions.read(version, name) for name in names if name in version.stored_tables
                }
                self._continued[stage] = version.version
                return tables
        return None

    def _earlier(self, stage: str) -> "pd.DataFrame | None":
        """The map to compare with. It cannot be made again, so if it is damaged it is forgotten."""
        while version := self.plan.earlier_map:
            try:
                return self.versions.read(self.versions.get(stage, version), stage)
            except DamagedFileError:
                log.warning("The earlier map %s is damaged, so this one is not compared with it.", version)
                self.plan.forget_map(version)
        return None
