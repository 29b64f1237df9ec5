"""The resource that a run's assets share: one dataset's lock, plan and tables."""

from collections.abc import Iterator
from contextlib import ExitStack

import dagster as dg

from roadmap_pipeline import api
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.orchestration.config import config_schema, options_of
from roadmap_pipeline.orchestration.instance import delete_run
from roadmap_pipeline.orchestration.processes import process_tag
from roadmap_pipeline.workspaces.run import DatasetRun, RunOptions, start_run

RESOURCE_KEY = "roadmap"
PUBLISHED_TAG = "published"
PARTITION_TAG = "dagster/partition"


class RunResource(ExitStack):
    """Starts the run with the first asset, so that a fault in the dataset is that asset's failure."""

    def __init__(self, options: RunOptions) -> None:
        super().__init__()
        self._options = options
        self.run: DatasetRun | None = None
        self.recorded: dict[str, bool] = {}
        """The stages that Dagster has been told of, and whether each was published at that time."""

    def run_of(self, name: str) -> DatasetRun:
        if self.run is None:
            self.run = self.enter_context(start_run(api.workspace().dataset(name), STAGES, self._options))
        return self.run

    def record(self, run: DatasetRun, stage: str) -> None:
        self.recorded[stage] = run.is_published(stage)


@dg.resource(
    config_schema=config_schema(STAGES), description="The workspace's store, and overrides for one run."
)
def dataset_run(context: dg.InitResourceContext) -> Iterator[RunResource]:
    instance, run = context.instance, context.run
    assert instance and run
    instance.add_run_tags(run.run_id, process_tag(run.run_id) | {PUBLISHED_TAG: "no"})
    with RunResource(options_of(context.resource_config or {}, run.run_config.get("ops"))) as resource:
        try:
            yield resource
        finally:
            if resource.run and resource.run.has_published:
                instance.add_run_tags(run.run_id, {PUBLISHED_TAG: "yes"})
            if resource.run:
                plan = resource.run.plan
                _delete_old_runs(instance, plan.dataset.name, plan.definition.housekeeping.keep_run_logs)


def _delete_old_runs(instance: dg.DagsterInstance, dataset: str, keep: int) -> None:
    """The last run that published stays too, as the assets show it. Release 0.1.0 set no such tag."""
    runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: dataset, PUBLISHED_TAG: ["yes", "no"]}))
    last_published = next((run for run in runs if run.tags[PUBLISHED_TAG] == "yes"), None)
    for run in runs[keep:]:
        if run.is_finished and run is not last_published:
            delete_run(instance, run.run_id)
