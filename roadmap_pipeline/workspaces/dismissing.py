"""Recording false findings in a dataset's definition."""

import logging
from pathlib import Path

import geopandas as gpd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.findings.identity import dismissal_of
from roadmap_pipeline.messages import counted
from roadmap_pipeline.outputs.report.verdict_file import read_verdicts
from roadmap_pipeline.store.layout import Dataset
from roadmap_pipeline.workspaces.definition import Definition, set_in_definition

log = logging.getLogger(__name__)


def dismiss(dataset: Dataset, changes: gpd.GeoDataFrame, finding: str | Path) -> int:
    """Dismiss one finding, or the false ones in a file of verdicts. Any other verdict undoes a dismissal."""
    path = Path(finding).expanduser()
    is_file = bool(path.suffix) or path.is_file()
    verdicts = _verdicts_for(dataset, path) if is_file else {str(finding): "false"}
    with dataset.locked():
        defined = Definition.read(dataset.folder).overrides.get("changes.dismissed", [])
        kept = [entry for entry in defined if verdicts.get(entry.partition("@")[0], "false") == "false"]
        known = {entry.partition("@")[0] for entry in kept}
        new = [each for each, verdict in verdicts.items() if verdict == "false" and each not in known]
        if is_file and (gone := sorted(set(new).difference(changes["finding_id"]))):
            log.warning(
                "The published findings no longer hold %s: %s.",
                counted(len(gone), "false one"),
                ", ".join(gone),
            )
            new = [each for each in new if each not in gone]
        if len(kept) < len(defined):
            log.info("Restored %s no longer marked false.", counted(len(defined) - len(kept), "finding"))
        if new or kept != defined:
            entries = [*kept, *(dismissal_of(changes, each) for each in new)]
            set_in_definition(dataset.folder, "changes", "dismissed", entries)
    return len(new)


def _verdicts_for(dataset: Dataset, path: Path) -> dict[str, str]:
    saved = read_verdicts(path)
    if saved.dataset != dataset.name:
        raise InputError(
            f'{path}: these verdicts are on the dataset "{saved.dataset}", not on "{dataset.name}". '
            "Name that one, or change the name in the file."
        )
    return dict(saved.verdicts)
