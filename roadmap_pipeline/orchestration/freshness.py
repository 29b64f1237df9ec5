"""How the UI shows what `roadmap status` says: a check on every asset, and a line on each partition's page.

The check is for all datasets at once, because Dagster stores only one result from outside a run for each
partition of a check.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.workspaces.status import Status

CHECK = "up_to_date"
DESCRIPTION = "Each dataset's result is the one that its files and settings, and the code, ask for now."
PHRASES = {
    "stale": "is stale: {}. The nightly schedule will run it, or you can materialize it now.",
    "new": "is new: {}. Materialize all its assets.",
    "failed": "failed: {}.",
    "broken": "cannot run: {}.",
    "not fetched": "has no files yet: {}.",
}

Faults = Mapping[str, str]
"""By stage, why it is not up to date."""


def faults_of(name: str, status: Status) -> dict[str, str]:
    """The last stage answers for the whole dataset, and so also for its publication."""
    if status.state == "current":
        return {}
    fault = f"{name} {PHRASES[status.state].format(status.reason.rstrip('.'))}"
    current = [stage for stage, each in status.stages.items() if each.state == "current"]
    return {stage.name: fault for stage in STAGES if stage.name not in current or stage is STAGES[-1]}


def verdict_of(stage: str, datasets: Mapping[str, Faults]) -> dict[str, Any]:
    """The check's result, as keyword arguments for Dagster's events."""
    faults = [each[stage] for each in datasets.values() if stage in each]
    return {
        "check_name": CHECK,
        "passed": not faults,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": " ".join(faults) or f"Up to date: {', '.join(datasets) or 'there is no dataset'}.",
    }


def events_of(before: Mapping[str, Faults], now: Mapping[str, Faults]) -> Iterator[Any]:
    """Each asset's check, and an observation wherever a dataset's status has changed."""
    for stage in (each.name for each in STAGES):
        yield dg.AssetCheckEvaluation(dg.AssetKey(stage), **verdict_of(stage, now))
        for name, faults in now.items():
            if faults.get(stage) != before.get(name, {}).get(stage):
                yield dg.AssetObservation(
                    stage, partition=name, metadata={"status": faults.get(stage, "Up to date.")}
                )
