"""The resource that a run's assets share: one dataset's lock, plan and tables."""

from collections.abc import Iterator
from contextlib import ExitStack

import dagster as dg

from roadmap_pipeline import api
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.orchestration.config import config_schema, options_of
from roadmap_pipeline.orchestration.processes import process_tag
from roadmap_pipeline.workspaces.run import DatasetRun, RunOptions, start_run

RESOURCE_KEY = "roadmap"


class RunResource:
    """Starts with the first asset, so that a fault in the dataset is that asset's failure."""

    def __init__(self, options: RunOptions, cleanup: ExitStack) -> None:
        self._options, self._cleanup = options, cleanup
        self._run: DatasetRun | None = None

    def of(self, name: str) -> DatasetRun:
        if self._run is None:
            dataset = api.workspace().dataset(name)
            self._run = self._cleanup.enter_context(start_run(dataset, STAGES, self._options))
        return self._run


@dg.resource(
    config_schema=config_schema(STAGES), description="The workspace's store, and overrides for one run."
)
def dataset_run(context: dg.InitResourceContext) -> Iterator[RunResource]:
    if context.instance and context.run:
        context.instance.add_run_tags(context.run.run_id, process_tag())
    with ExitStack() as cleanup:
        yield RunResource(options_of(context.resource_config or {}), cleanup)
