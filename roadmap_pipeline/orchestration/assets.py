"""An asset for each stage, partitioned by dataset, and the job that runs them all."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from roadmap_pipeline.engine.plan import stage_code_version
from roadmap_pipeline.engine.stage import Stage, just_before
from roadmap_pipeline.engine.stages import STAGE_BY_NAME, STAGES
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.messages import messages_to
from roadmap_pipeline.orchestration import freshness
from roadmap_pipeline.orchestration.config import stage_schema
from roadmap_pipeline.orchestration.metadata import metadata_of, publication_of
from roadmap_pipeline.orchestration.resource import RESOURCE_KEY, RunResource
from roadmap_pipeline.workspaces.checks import CHECKS, Check
from roadmap_pipeline.workspaces.run import DatasetRun
from roadmap_pipeline.workspaces.status import status_of

DATASETS = dg.DynamicPartitionsDefinition(name="datasets")
HOW_TO_ADD = (
    "To add a dataset, put its traces in a new folder under data/ in the workspace, or run `roadmap add`. "
    "It becomes a partition and is run by itself."
)
DATA_VERSION_TAG = "dagster/data_version"

pipeline = dg.define_asset_job(
    "pipeline", description=f"Every stage of one dataset, from traces to the report. {HOW_TO_ADD}"
)


def stage_asset(stage: Stage) -> dg.AssetsDefinition:
    checks = [_check_spec(check) for check in CHECKS if check.stage == stage.name]
    checks.append(dg.AssetCheckSpec(freshness.CHECK, asset=stage.name, description=freshness.DESCRIPTION))

    @dg.asset(
        name=stage.name,
        group_name=stage.group,
        description=stage.description if stage.reads else f"{stage.description} {HOW_TO_ADD}",
        deps=[each.name for each in just_before(STAGES, stage)],
        partitions_def=DATASETS,
        code_version=stage_code_version(stage),
        kinds={"duckdb"},
        config_schema=stage_schema(stage),
        check_specs=checks,
        required_resource_keys={RESOURCE_KEY},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        resource: RunResource = getattr(context.resources, RESOURCE_KEY)
        with _in_run_log(context):
            run = resource.run_of(context.partition_key)
            try:
                version = run.materialize(stage).version.version
                run.publish_if_complete()
            finally:
                _record_other_stages(context, resource, run, stage)
            metadata, results = metadata_of(run, stage), [_freshness(run, stage), *_verdicts(run, stage)]
        resource.record(run, stage.name)
        yield dg.MaterializeResult(
            metadata=metadata,
            data_version=dg.DataVersion(version),
            check_results=[dg.AssetCheckResult(**each) for each in results],
        )
        with _in_run_log(context):
            run.enforce_checks()

    return materialize


def _record_other_stages(
    context: dg.AssetExecutionContext, resource: RunResource, run: DatasetRun, own: Stage
) -> None:
    """Tell Dagster of the stages that this step made beside its own, and of those that it published."""
    dataset = run.plan.dataset.name
    for name, (version, _) in run.outcomes.items():
        stage, key = STAGE_BY_NAME[name], dg.AssetKey(name)
        if stage is own:
            continue
        if name not in resource.recorded:
            tags, metadata = {DATA_VERSION_TAG: version.version}, metadata_of(run, stage)
            context.log_event(dg.AssetMaterialization(key, metadata=metadata, partition=dataset, tags=tags))
            for verdict in _verdicts(run, stage):
                context.log_event(dg.AssetCheckEvaluation(key, partition=dataset, **verdict))
        elif resource.recorded[name] != run.is_published(name):
            context.log_event(
                dg.AssetObservation(key, metadata=publication_of(run, stage), partition=dataset)
            )
        resource.record(run, name)


def _check_spec(check: Check) -> dg.AssetCheckSpec:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # of partitioned checks
        return dg.AssetCheckSpec(
            check.name,
            asset=check.stage,
            description=check.description,
            blocking=check.blocking,
            partitions_def=DATASETS,
        )


def _freshness(run: DatasetRun, stage: Stage) -> dict[str, Any]:
    """The check for this dataset alone. After the run, the sensor reports it for all."""
    dataset = run.plan.dataset
    is_sure = run.has_published or not (run.plan.is_overridden or stage is STAGES[-1])
    fault = freshness.Fault() if is_sure else freshness.Fault.of(dataset.name, status_of(dataset, STAGES))
    return freshness.verdict_of(stage, {dataset.name: fault})


def _verdicts(run: DatasetRun, stage: Stage) -> list[dict[str, Any]]:
    """The results of a stage's checks, as keyword arguments for Dagster's events."""
    return [
        {
            "check_name": check.name,
            "passed": run.verdict(check).passed,
            "description": run.verdict(check).message,
            "severity": dg.AssetCheckSeverity["ERROR" if run.is_blocked_by(check) else "WARN"],
        }
        for check in CHECKS
        if check.stage == stage.name
    ]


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
