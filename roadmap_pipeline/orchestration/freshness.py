"""How the UI shows what `roadmap status` says: a check on every asset, and a line on each partition's page.

The check is for all datasets at once, because Dagster stores only one result from outside a run for each
partition of a check.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import dagster as dg

from roadmap_pipeline.engine.stage import Stage
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.workspaces.status import Status

CHECK = "up_to_date"
DESCRIPTION = "Each dataset's result is the one that its files and settings, and the code, ask for now."
PHRASES = {
    "stale": "is stale: {}. Materialize it, or wait for the nightly run.",
    "new": "is new: {}. Materialize all its assets.",
    "failed": "failed: {}.",
    "broken": "cannot run: {}.",
    "not fetched": "has no files yet: {}.",
}


class Fault(NamedTuple):
    """Why a dataset is not up to date. It is compact, as the UI shows the cursor that holds it."""

    message: str = ""
    stages: int = 0
    """A bit for each stage that it concerns, in the order of the stages."""

    @classmethod
    def of(cls, name: str, status: Status) -> "Fault":
        """The last stage answers for the whole dataset, and so also for its publication."""
        if status.state == "current":
            return cls()
        current = [stage for stage, each in list(status.stages.items())[:-1] if each.state == "current"]
        stages = sum(1 << number for number, stage in enumerate(STAGES) if stage.name not in current)
        return cls(f"{name} {PHRASES[status.state].format(status.reason.rstrip('.'))}", stages)

    def at(self, stage: Stage) -> str:
        """The message, if it concerns this stage."""
        return self.message if self.stages >> STAGES.index(stage) & 1 else ""


def verdict_of(stage: Stage, datasets: Mapping[str, Fault]) -> dict[str, Any]:
    """The check's result, as keyword arguments for Dagster's events."""
    faults = [message for each in datasets.values() if (message := each.at(stage))]
    return {
        "check_name": CHECK,
        "passed": not faults,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": " ".join(faults) or f"Up to date: {', '.join(datasets) or 'there is no dataset'}.",
    }


def events_of(before: Mapping[str, Fault], now: Mapping[str, Fault]) -> Iterator[Any]:
    """Each asset's check, and an observation wherever a dataset's status has changed."""
    for stage in STAGES:
        yield dg.AssetCheckEvaluation(dg.AssetKey(stage.name), **verdict_of(stage, now))
        for name, fault in now.items():
            if fault.at(stage) != before.get(name, Fault()).at(stage):
                yield dg.AssetObservation(
                    stage.name, partition=name, metadata={"status": fault.at(stage) or "Up to date."}
                )
