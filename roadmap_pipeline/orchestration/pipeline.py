"""All that Dagster loads."""

import dagster as dg

from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.orchestration.assets import pipeline, stage_asset
from roadmap_pipeline.orchestration.automation import new_dataset_sensor, nightly_schedule
from roadmap_pipeline.orchestration.resource import RESOURCE_KEY, dataset_run


def build_definitions(*, automated: bool = True) -> dg.Definitions:
    """Steps run in one process, since starting one for each would cost more than most of them take."""
    return dg.Definitions(
        assets=[stage_asset(stage) for stage in STAGES],
        jobs=[pipeline],
        schedules=[nightly_schedule()] if automated else [],
        sensors=[new_dataset_sensor()] if automated else [],
        resources={RESOURCE_KEY: dataset_run},
        executor=dg.in_process_executor,
    )
