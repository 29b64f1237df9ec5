"""Which version of each stage a dataset asks for. Working that out reads no table and writes nothing."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from roadmap_pipeline.engine.code_versions import code_version
from roadmap_pipeline.engine.digests import Digests
from roadmap_pipeline.engine.stage import OVER_TILES, Overrides, Preset, Stage, configure, leading_to
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.settings import Settings
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.versions import EARLIER_MAP, Recipe, digest_of
from roadmap_pipeline.traces.sources import Source, list_sources
from roadmap_pipeline.workspaces.definition import DEFINITION, Definition, place_of

REFERENCE_READER = "roadmap_pipeline.graph.reading.maps"
MAP_EXTRAS = ("reference", "reference_lines")


def stage_modules(stage: Stage) -> list[str]:
    """Where a stage's code begins."""
    readers = [REFERENCE_READER for extra in stage.extras if extra in MAP_EXTRAS]
    names = [stage.function, stage.settings, *([OVER_TILES] if stage.per_tile else [])]
    return [name.partition(":")[0] for name in names] + readers


def stage_code_version(stage: Stage) -> str:
    return code_version(stage_modules(stage))


class Plan:
    """A dataset's definition and files as they are now, with any overrides for one run."""

    def __init__(
        self,
        dataset: Dataset,
        stages: Sequence[Stage],
        overrides: Overrides | None = None,
        preset: Preset | None = None,
    ) -> None:
        self.dataset, self.stages = dataset, stages
        self.definition = definition = Definition.read(dataset.folder)
        self.state = dataset.read_state()
        self.digests = Digests(dataset.store / "digests.json")
        defined = configure(stages, definition.preset, definition.overrides)
        self.settings = configure(
            stages, preset or definition.preset, {**definition.overrides, **(overrides or {})}
        )
        self.is_overridden = self.settings != defined
        """Whether it asks for other versions than the current ones. Those are never published."""
        self._recipes: dict[str, Recipe] = {}

    @cached_property
    def extra_paths(self) -> dict[str, Path]:
        """The user's files other than traces, by the name of the argument that they become."""
        names = {
            "reference": self.definition.reference,
            "labels": self.definition.labels,
            "reference_lines": self.definition.reference_line,
        }
        return {role: place_of(self.dataset.folder, name) for role, name in names.items() if name}

    @cached_property
    def sources(self) -> list[Source]:
        """The files of traces. The dataset's other files and the workspace's outputs may lie among them."""
        found = list_sources([place_of(self.dataset.folder, name) for name in self.definition.sources])
        others = {file for path in self.extra_paths.values() for file in self._files_at(path)}
        ours = tuple(f"{folder.parent}{os.sep}" for folder in (self.dataset.store, self.dataset.output))
        return [each for each in found if each.path not in others and not str(each.path).startswith(ours)]

    def source_digest(self, source: Source) -> str:
        """A file's SHA-256, or for a Shapefile a digest of those of its files."""
        digests = [self.digests.of(file) for file in source.files]
        return digests[0] if len(digests) == 1 else digest_of(digests)

    def extra_files(self, stage: Stage) -> dict[str, list[Path]]:
        return {
            role: self._files_at(self.extra_paths[role]) for role in stage.extras if role in self.extra_paths
        }

    @property
    def reference_crs(self) -> str | None:
        return self.definition.reference_crs or dict(self.settings["raw_traces"])["crs"]

    def recipe(self, stage: Stage) -> Recipe:
        if stage.name not in self._recipes:
            self._recipes[stage.name] = self._make_recipe(stage)
        return self._recipes[stage.name]

    def fingerprints(self) -> dict[str, str]:
        return {stage.name: self.recipe(stage).fingerprint for stage in self.stages}

    def pins(self, stage: Stage) -> dict[str, Any]:
        return self.state.pins.get(self._pin_key(stage), {})

    def pin(self, stage: Stage, values: dict[str, Any]) -> None:
        """Work with these choices from now on. The stage's fingerprint follows them."""
        self.state.pins[self._pin_key(stage)] = values
        self._recipes.clear()

    def pinned_settings(self, stage: Stage) -> Settings:
        return self.settings[stage.name].model_copy(update=self.pins(stage))

    @cached_property
    def sources_digest(self) -> str:
        return digest_of(sorted(map(self.source_digest, self.sources)))

    @property
    def earlier_map(self) -> str | None:
        """The last published map that was made from other files. Other settings make no new road."""
        return next((each.version for each in self.state.maps if each.sources != self.sources_digest), None)

    def forget_map(self, version: str) -> None:
        self.state.maps = [each for each in self.state.maps if each.version != version]
        self._recipes.clear()

    def _pin_key(self, stage: Stage) -> str:
        """Choices hold under the settings that they were made with, so a trial of others disturbs none."""
        chain = leading_to(self.stages, stage.name)
        given = [self.settings[each.name].model_dump(mode="json", exclude_defaults=True) for each in chain]
        return f"{stage.name} {digest_of(given)}"

    def _make_recipe(self, stage: Stage) -> Recipe:
        before = leading_to(self.stages, stage.name)[:-1]
        rests_on = {each.name: self.recipe(each).fingerprint for each in before}
        if "earlier" in stage.extras and self.earlier_map:
            rests_on[EARLIER_MAP] = self.earlier_map
        files = {
            role: {file.name: self.digests.of(file) for file in paths}
            for role, paths in self.extra_files(stage).items()
        }
        if not stage.inputs:
            files["sources"] = {source.name: self.source_digest(source) for source in self.sources}
        settings = self.pinned_settings(stage).model_dump(mode="json")
        if files.keys() & MAP_EXTRAS:
            settings["reference_crs"] = self.reference_crs
        if "title" in stage.extras:
            settings["title"] = self.dataset.name
        code = stage_code_version(stage)
        return Recipe(stage=stage.name, code_version=code, settings=settings, rests_on=rests_on, files=files)

    def _files_at(self, path: Path) -> list[Path]:
        """The files that are read through `path`: those in a folder, those of a Shapefile, or itself."""
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Mend {self.dataset.folder / DEFINITION}.")
        if path.is_dir():
            return sorted(file for file in path.iterdir() if file.is_file())
        if path.suffix.lower() == ".shp":
            return sorted(file for file in path.parent.iterdir() if file.stem == path.stem)
        return [path]
