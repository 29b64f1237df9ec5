"""The plan that a dataset's `dataset.toml` asks for."""

from collections.abc import Sequence

from roadmap_pipeline.engine.arguments import UserFile
from roadmap_pipeline.engine.plan import Plan, Request
from roadmap_pipeline.engine.stage import Overrides, Preset, Stage, configure
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.workspaces.definition import Definition, place_of


class DatasetPlan(Plan):
    """A dataset's definition and files as they are now, with any overrides for one run."""

    def __init__(
        self,
        dataset: Dataset,
        stages: Sequence[Stage],
        overrides: Overrides | None = None,
        preset: Preset | None = None,
    ) -> None:
        self.definition = definition = Definition.read(dataset.folder)
        defined = configure(stages, definition.preset, definition.overrides)
        settings = configure(
            stages, preset or definition.preset, {**definition.overrides, **(overrides or {})}
        )
        self.is_overridden = settings != defined
        """Whether it asks for other versions than the current ones. Those are never published."""
        keys = {
            each.key for stage in stages for each in stage.arguments.values() if isinstance(each, UserFile)
        }
        named = definition.model_copy(update={"reference": definition.reference or definition.base})
        request = Request(
            settings,
            sources=[place_of(dataset.folder, name) for name in definition.sources],
            files={key: place_of(dataset.folder, name) for key in keys if (name := getattr(named, key))},
            files_crs=definition.reference_crs or dict(settings["raw_traces"])["crs"],
        )
        super().__init__(dataset, stages, request)
