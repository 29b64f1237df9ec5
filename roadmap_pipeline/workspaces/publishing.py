"""Making a run's versions the published ones, and its files those in the dataset's output folder."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress

from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.store.layout import Dataset, EarlierMap
from roadmap_pipeline.store.versions import Version
from roadmap_pipeline.workspaces.plan import DatasetPlan


def publish(plan: DatasetPlan, versions: Mapping[str, Version]) -> None:
    """The files come first and the state last, so that a run killed in between is seen to be unfinished."""
    state, guard = plan.state, Guard(plan.definition.inputs(plan.dataset.folder), overwrite=None)
    with_files = [versions[stage.name] for stage in plan.stages if stage.contents_table]
    outputs = _write_outputs(plan.dataset, with_files, guard)
    for name in set(state.outputs) - set(outputs):
        path = plan.dataset.output / name
        guard.remove_stale(path)
        with suppress(OSError):  # a folder goes with its last file
            path.parent.rmdir()
    newest = EarlierMap(sources=plan.sources_digest, version=versions["inferred_map"].version)
    state.maps = [newest, *(each for each in state.maps if each.sources != newest.sources)][:2]
    if last := state.published.get(plan.stages[-1].name):  # release 0.1.0 kept no list
        state.publications.append(last)
    state.published = {stage: version.version for stage, version in versions.items()}
    state.publications = list(dict.fromkeys([*state.publications, state.published[plan.stages[-1].name]]))
    state.outputs, state.failure = outputs, None
    plan.dataset.write_state(state)


def _write_outputs(dataset: Dataset, versions: list[Version], guard: Guard) -> list[str]:
    """Write the files that are missing or differ. None is replaced until all are written."""
    names = []
    with ExitStack() as drafts:
        for version in versions:
            files = dataset.versions.rows(version, f"SELECT file, content FROM {version.stage}_contents")
            for name, content in files:
                path = dataset.output / name
                if not (path.is_file() and path.read_bytes() == content):
                    guard.check(path)
                    drafts.enter_context(guard.write(path)).write_bytes(content)
                names.append(name)
    return names
