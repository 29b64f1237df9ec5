"""A workspace: its datasets under `data/`, their store and their outputs."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from roadmap_pipeline.engine.stage import Overrides, Preset, Stage, configure, leading_to
from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.store.layout import Dataset, check_format, dataset_names, existing_dataset, find_home
from roadmap_pipeline.store.stored_tables import StoredTables
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.traces.sources import as_list, is_frame, list_sources
from roadmap_pipeline.workspaces.definition import (
    DEFINITION,
    Definition,
    as_seen_from,
    place_of,
    settings_to_keep,
)
from roadmap_pipeline.workspaces.fetching import missing_files
from roadmap_pipeline.workspaces.lineage import choose_versions, stages_under
from roadmap_pipeline.workspaces.pruning import Pruned, prune_dataset
from roadmap_pipeline.workspaces.queries import run_query
from roadmap_pipeline.workspaces.run import RunOptions, start_run
from roadmap_pipeline.workspaces.status import Status, status_of

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Workspace:
    """Datasets whose stages are stored, versioned and reused. `workspace()` opens one."""

    def __init__(self, home: str | Path | None, stages: Sequence[Stage]) -> None:
        self.home, self.stages = find_home(home), stages
        check_format(self.home)

    def names(self, *, fetched: bool = False) -> list[str]:
        """The datasets; with `fetched`, without those whose downloads or samples are still to be got."""
        return [name for name in dataset_names(self.home) if not (fetched and self._awaits_files(name))]

    def dataset(self, name: str) -> Dataset:
        """Where a dataset is: its `folder`, its `store` and its `output`."""
        return existing_dataset(self.home, name)

    def add(
        self,
        name: str,
        sources: Any,
        *,
        crs: str | None = None,
        base: str | Path | None = None,
        reference: str | Path | None = None,
        reference_crs: str | None = None,
        labels: str | Path | None = None,
        reference_line: str | Path | None = None,
        preset: Preset = "default",
        settings: Overrides | None = None,
        replace: bool = False,
    ) -> Path:
        """Write `data/NAME/dataset.toml` and return its path. The files stay where they are.

        A frame of traces is saved beside it as Parquet.
        With `replace`, `exports.min_vehicles` and the dismissed findings are kept unless `settings` has them.
        """
        folder = Dataset(self.home, name).folder
        others = {"base": base, "reference": reference, "labels": labels, "reference_line": reference_line}
        sources = [_as_file(source, folder) for source in as_list(sources)]
        list_sources(sources)
        for path in filter(None, others.values()):
            if not place_of(Path.cwd(), path).exists():
                raise InputError(f"{path}: there is no such file. Check the path.")
        paths: dict[str, Any] = {
            key: as_seen_from(folder, path, self.home) for key, path in others.items() if path
        }
        kept = settings_to_keep(folder) if replace else {}
        definition = Definition(
            sources=tuple(as_seen_from(folder, source, self.home) for source in sources),
            crs=crs,
            reference_crs=reference_crs,
            preset=preset,
            settings=self._by_stage(preset, {**kept, **(settings or {})}),
            **paths,
        )
        if not (folder / DEFINITION).exists() or replace:
            return definition.write(folder)
        if Definition.read(folder) != definition:
            raise InputError(f"{folder / DEFINITION} defines {name} already. Edit it, or pass --replace.")
        return folder / DEFINITION

    def run(
        self,
        name: str,
        *,
        to: str | None = None,
        preset: Preset | None = None,
        settings: Overrides | None = None,
        accept: bool = False,
        rescale: bool = False,
        rebuild: bool = False,
    ) -> dict[str, str]:
        """Do what `roadmap run` does, without Dagster. Returns "computed" or "reused" for each stage."""
        options = RunOptions(settings, preset, accept, rescale, rebuild)
        with start_run(self.dataset(name), self.stages, options) as run:
            for stage in leading_to(self.stages, to) if to else self.stages:
                run.materialize(stage)
                run.enforce_checks()
            run.publish_if_complete()
        return {stage: "reused" if each.reused else "computed" for stage, each in run.outcomes.items()}

    def status(self, name: str) -> Status:
        """Whether the dataset and each of its stages is current and, if not, why."""
        return status_of(self.dataset(name), self.stages)

    def history(self, name: str) -> list[Version]:
        """The lineage of every kept version, oldest first."""
        return self.dataset(name).versions.all()

    def tables(self, name: str, version: str | None = None) -> Tables:
        """The published tables, or those that belong with a kept version of any stage. Read when used."""
        dataset = self.dataset(name)
        return StoredTables.of(dataset.versions, choose_versions(dataset, version))

    def sql(self, name: str, query: str, version: str | None = None) -> "pd.DataFrame":
        """Query those tables, and `lineage` and `lineage_files`. Geometry comes as WKT."""
        dataset = self.dataset(name)
        if version is None and not dataset.read_state().published and (kept := self.history(name)):
            log.warning("Nothing of %s is published yet. This is from its newest run.", name)
            return run_query(dataset, stages_under(kept[-1]), query)
        return run_query(dataset, choose_versions(dataset, version), query)

    def export(
        self,
        name: str,
        path: str | Path,
        format: str | None = None,
        *,
        version: str | None = None,
        settings: Overrides | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the stored map, under the `exports` settings of `dataset.toml`, and return the files."""
        from roadmap_pipeline.outputs.export.writing import export_map
        from roadmap_pipeline.outputs.layers import with_base_at

        chosen = self.export_settings(name, settings)
        tables = self.tables(name, version)
        if version and "inferred_map" not in tables:
            raise InputError(
                f"No map was made from version {version}. `roadmap history {name}` lists others."
            )
        folder = self.dataset(name).folder
        definition = Definition.read(folder)
        tables = with_base_at(tables, place_of(folder, definition.base) if definition.base else None)
        return export_map(tables, path, format, chosen, Guard(definition.inputs(folder), overwrite))

    def export_settings(self, name: str, settings: Overrides | None = None) -> ExportSettings:
        """The dataset's `exports` settings, privacy among them, with any overrides."""
        defined = Definition.read(self.dataset(name).folder).overrides
        stages = [stage for stage in self.stages if stage.name == "exports"]
        own = {key: value for key, value in defined.items() if key.startswith("exports.")}
        return cast(ExportSettings, configure(stages, "default", own | dict(settings or {}))["exports"])

    def dismiss(self, name: str, finding: str | Path) -> int:
        """Record in `dataset.toml` that published findings are false, so that later runs leave them out.

        `finding` is an id, or the report's file of verdicts. Returns the number that were newly dismissed.
        """
        from roadmap_pipeline.workspaces.dismissing import dismiss

        return dismiss(self.dataset(name), self.tables(name)["changes"], finding)

    def prune(self, name: str, keep: int = 0) -> Pruned:
        """Remove all versions but the current, the published, the `keep` newest and those they rest on."""
        return prune_dataset(self.dataset(name), self.stages, keep)

    def _awaits_files(self, name: str) -> bool:
        folder = self.dataset(name).folder
        try:
            return bool(missing_files(folder, Definition.read(folder)))
        except SettingsError:  # its run will say what is wrong
            return False

    def _by_stage(self, preset: Preset, overrides: Overrides) -> dict[str, dict[str, Any]]:
        """Overrides as `dataset.toml` holds them: checked, and of their proper types."""
        chosen = configure(self.stages, preset, overrides)
        tables: dict[str, dict[str, Any]] = {}
        for stage, _, name in (key.partition(".") for key in overrides):
            value = chosen[stage].model_dump(mode="json")[name]
            if value is not None or getattr(chosen[stage].__class__(), name) is not None:
                tables.setdefault(stage, {})[name] = "none" if value is None else value
        return tables


def _as_file(source: Any, folder: Path) -> str | Path:
    if not is_frame(source):
        return source
    from roadmap_pipeline.traces.formats.frames import save_frame

    return save_frame(source, folder)
