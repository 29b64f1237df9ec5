"""The files that a definition says how to get: downloads with a checksum, and simulated samples."""

import logging
import tempfile
from pathlib import Path

from roadmap_pipeline.compute.atomic import DRAFT_PREFIX, atomic_write
from roadmap_pipeline.errors import InputError, SettingsError
from roadmap_pipeline.messages import suggest
from roadmap_pipeline.workspaces.definition import DEFINITION, Definition, Download

log = logging.getLogger(__name__)


def missing_files(folder: Path, definition: Definition) -> list[str]:
    """What `fetch` would get. Unattended runs skip a dataset until this is empty."""
    simulated = (
        [*definition.sources, definition.base, definition.reference, definition.labels]
        if definition.sample
        else []
    )
    return [name for name in [*definition.downloads, *simulated] if name and not (folder / name).exists()]


def fetch(folder: Path, definition: Definition) -> None:
    missing = missing_files(folder, definition)
    for name in missing:
        if name in definition.downloads:
            _download(definition.downloads[name], folder / name)
    if definition.sample and missing:
        _simulate(definition.sample, folder)


def _download(download: Download, path: Path) -> None:
    import pooch
    import requests

    log.info("Downloading %s", download.url)
    pooch.get_logger().setLevel(logging.WARNING)
    with atomic_write(path) as draft:
        try:
            pooch.retrieve(download.url, f"sha256:{download.sha256}", draft.name, draft.parent)
        except requests.RequestException as error:
            raise InputError(
                f"{download.url}: cannot be downloaded ({error}). Try again, or save the file as {path}."
            ) from error
        except ValueError as error:
            raise InputError(
                f"{download.url}: the file does not have the SHA-256 that {path.with_name(DEFINITION)} "
                "states, so it was not kept. Try again, or check the address."
            ) from error


def _simulate(sample: str, folder: Path) -> None:
    from roadmap_pipeline.simulation.samples import SAMPLES, write_sample

    if sample not in SAMPLES:
        raise SettingsError(
            f'{folder / DEFINITION}: there is no sample "{sample}". {suggest(sample, SAMPLES)}'
        )
    log.info("Simulating the sample %s", sample)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as scratch:
        write_sample(sample, Path(scratch))
        for draft in Path(scratch).iterdir():
            if not (folder / draft.name).exists():
                draft.replace(folder / draft.name)
