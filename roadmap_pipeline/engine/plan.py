"""Which version of each stage a dataset asks for. Working that out reads no table and writes nothing."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from roadmap_pipeline.engine.arguments import DatasetName, Earlier, SettingsOf, UserFile
from roadmap_pipeline.engine.code_versions import code_version, library_versions
from roadmap_pipeline.engine.digests import Digests
from roadmap_pipeline.engine.stage import Stage, leading_to
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.settings import Settings
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.store.versions import EARLIER_MAP, Recipe, digest_of
from roadmap_pipeline.traces.sources import Source, list_sources

TILING_MODULE = "roadmap_pipeline.engine.tiles"


def stage_modules(stage: Stage) -> list[str]:
    """The modules in which a stage's code begins."""
    readers = [each.reader for each in stage.arguments.values() if isinstance(each, UserFile)]
    names = [stage.function, stage.settings, stage.merge and stage.merge.function, *readers]
    return [name.partition(":")[0] for name in names if name] + [TILING_MODULE] * stage.tiled


def stage_code_version(stage: Stage) -> str:
    return code_version(stage_modules(stage))


class Request(NamedTuple):
    """What the user asks of a dataset's stages."""

    settings: dict[str, Settings]
    sources: list[Path]
    """Files, folders and patterns of traces."""
    files: dict[str, Path]
    """The other files, by their key in `dataset.toml`."""
    files_crs: str | None
    """The CRS of those that state none."""


class Plan:
    """The recipe of each stage, given a request and the files as they are now."""

    def __init__(self, dataset: Dataset, stages: Sequence[Stage], request: Request) -> None:
        self.dataset, self.stages, self.request, self.settings = dataset, stages, request, request.settings
        self.state = dataset.read_state()
        self.digests = Digests(dataset.store / "digests.json")
        self._recipes: dict[str, Recipe] = {}

    @cached_property
    def sources(self) -> list[Source]:
        """The files of traces. The dataset's other files and the workspace's outputs may lie among them."""
        found = list_sources(self.request.sources)
        others = {file for path in self.request.files.values() for file in self._files_at(path)}
        ours = tuple(f"{folder.parent}{os.sep}" for folder in (self.dataset.store, self.dataset.output))
        others.difference_update(self.request.sources)  # a file that is named as a source is one
        sources = [each for each in found if each.path not in others and not str(each.path).startswith(ours)]
        if not sources:
            raise InputError(
                f"{self.request.sources[0]}: there are no traces, only the dataset's other files. "
                f"Add traces there, or name them under sources in {self.dataset.definition_file}."
            )
        return sources

    def source_digest(self, source: Source) -> str:
        """A file's SHA-256, or for a Shapefile a digest of those of its files."""
        digests = [self.digests.of(file) for file in source.files]
        return digests[0] if len(digests) == 1 else digest_of(digests)

    def user_files(self, stage: Stage) -> dict[str, list[Path]]:
        """The files that a stage reads beside the traces, by the name of its argument."""
        return {
            name: self._files_at(self.request.files[each.key])
            for name, each in stage.arguments.items()
            if isinstance(each, UserFile) and each.key in self.request.files
        }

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
        """The version of the last map that was published from other source files."""
        return next((each.version for each in self.state.maps if each.sources != self.sources_digest), None)

    def forget_map(self, version: str) -> None:
        self.state.maps = [each for each in self.state.maps if each.version != version]
        self._recipes.clear()

    def _pin_key(self, stage: Stage) -> str:
        """Each combination of settings has its own pins, so that a trial run changes no others."""
        chain = leading_to(self.stages, stage.name)
        given = [self.settings[each.name].model_dump(mode="json", exclude_defaults=True) for each in chain]
        return f"{stage.name} {digest_of(given)}"

    def _make_recipe(self, stage: Stage) -> Recipe:
        before = leading_to(self.stages, stage.name)[:-1]
        rests_on = {each.name: self.recipe(each).fingerprint for each in before}
        files = {
            role: {file.name: self.digests.of(file) for file in paths}
            for role, paths in self.user_files(stage).items()
        }
        if not stage.reads:
            files["sources"] = {source.name: self.source_digest(source) for source in self.sources}
        settings = self.pinned_settings(stage).model_dump(mode="json")
        for name, argument in stage.arguments.items():
            match argument:
                case Earlier() if self.earlier_map:
                    rests_on[EARLIER_MAP] = self.earlier_map
                case UserFile(reader=str()) if name in files:
                    settings["reference_crs"] = self.request.files_crs
                case SettingsOf(other, only_with) if only_with in files:
                    settings[name] = self.settings[other].model_dump(mode="json")
                case DatasetName():
                    settings[name] = self.dataset.name
        return Recipe(
            stage=stage.name,
            code_version=stage_code_version(stage),
            settings=settings,
            rests_on=rests_on,
            files=files,
            libraries=library_versions(stage_modules(stage)),
        )

    def _files_at(self, path: Path) -> list[Path]:
        """The files that are read through `path`: those in a folder, those of a Shapefile, or itself."""
        if not path.exists():
            raise InputError(f"{path}: there is no such file. Mend {self.dataset.definition_file}.")
        if path.is_dir():
            return sorted(file for file in path.iterdir() if file.is_file())
        if path.suffix.lower() == ".shp":
            return sorted(file for file in path.parent.iterdir() if file.stem == path.stem)
        return [path]
