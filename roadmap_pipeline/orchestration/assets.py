"""An asset for each stage, partitioned by dataset, and the job that runs them all."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from roadmap_pipeline.engine.plan import stage_code_version
from roadmap_pipeline.engine.stage import Stage, just_before
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.messages import messages_to
from roadmap_pipeline.orchestration.metadata import metadata_of
from roadmap_pipeline.orchestration.resource import RESOURCE_KEY
from roadmap_pipeline.workspaces.checks import CHECKS, Check
from roadmap_pipeline.workspaces.run import DatasetRun

DATASETS = dg.DynamicPartitionsDefinition(name="datasets")

pipeline = dg.define_asset_job(
    "pipeline", description="Every stage of one dataset, from traces to the report."
)


def stage_asset(stage: Stage) -> dg.AssetsDefinition:
    checks = [check for check in CHECKS if check.stage == stage.name]

    @dg.asset(
        name=stage.name,
        group_name=stage.group,
        description=stage.description,
        deps=[each.name for each in just_before(STAGES, stage)],
        partitions_def=DATASETS,
        code_version=stage_code_version(stage),
        kinds={"duckdb"},
        check_specs=[_check_spec(check) for check in checks],
        required_resource_keys={RESOURCE_KEY},
    )
    def materialize(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        with _in_run_log(context):
            run: DatasetRun = getattr(context.resources, RESOURCE_KEY).of(context.partition_key)
            version = run.materialize(stage).version.version
            metadata, results = metadata_of(run, stage), [_check_result(run, check) for check in checks]
        yield dg.MaterializeResult(
            metadata=metadata, data_version=dg.DataVersion(version), check_results=results
        )
        with _in_run_log(context):
            run.finish()

    return materialize


def all_assets() -> list[dg.AssetsDefinition]:
    return [stage_asset(stage) for stage in STAGES]


def _check_spec(check: Check) -> dg.AssetCheckSpec:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of partitioned checks
        return dg.AssetCheckSpec(
            check.name,
            asset=check.stage,
            description=check.description,
            blocking=check.blocking,
            partitions_def=DATASETS,
        )


def _check_result(run: DatasetRun, check: Check) -> dg.AssetCheckResult:
    passed, message = run.verdict(check)
    severity = dg.AssetCheckSeverity.ERROR if run.is_blocked_by(check) else dg.AssetCheckSeverity.WARN
    return dg.AssetCheckResult(check_name=check.name, passed=passed, description=message, severity=severity)


@contextmanager
def _in_run_log(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Put the stages' messages in the run's log, and any fault that the user can mend."""

    def forward(record: logging.LogRecord) -> None:
        if not hasattr(record, "stage"):  # Dagster itself says when a step starts
            context.log.log(record.levelno, record.getMessage())

    try:
        with messages_to(forward):
            yield
    except (RoadmapError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=False) from None
