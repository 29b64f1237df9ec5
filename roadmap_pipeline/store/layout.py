"""Where things are in a workspace, the store's format version, and the lock on a dataset."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from roadmap_pipeline.compute.atomic import DRAFT_PREFIX, atomic_write
from roadmap_pipeline.errors import InputError, SettingsError, StoreError
from roadmap_pipeline.messages import suggest
from roadmap_pipeline.store.versions import Versions

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
DEFINITION = "dataset.toml"
NAME = re.compile(r"(?!.*\.\.)[^\W_]([\w .-]{0,62}\w)?")
"""A dataset's name is one folder's name on every system, and nothing that a shell or Dagster expands."""
NAME_RULE = "a name has up to 64 letters and digits, with spaces, dots, dashes or underscores between them."
FULL_BYTES = 2**20
"""A disk with less room than this cannot take one stage, nor one run's log."""


class Failure(BaseModel):
    """Why the last run did not publish."""

    fingerprint: str
    """Of the last stage that it was to make. The failure says nothing about other files, settings or code."""
    cause: str


class EarlierMap(BaseModel):
    sources: str
    """A digest of the files that it was made from."""
    version: str


class State(BaseModel):
    """All that ever changes in a dataset's store. It is replaced whole."""

    published: dict[str, str] = {}
    """The version of each stage in the last run that passed its checks."""
    outputs: list[str] = []
    """The files that this run put in the dataset's output folder."""
    maps: list[EarlierMap] = []
    """The last two published maps that were made from different files, the newer first."""
    publications: list[str] = []
    """The version of the last stage in each run that was published, oldest first."""
    pins: dict[str, dict[str, str | float]] = {}
    """The CRS and the scales that were chosen from the data, by the settings that they were chosen under."""
    failure: Failure | None = None


@dataclass(frozen=True)
class Dataset:
    """The places that belong to one dataset."""

    home: Path
    name: str

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise SettingsError(f"{self.name!r} cannot name a dataset: {NAME_RULE}")
        check_format(self.home)

    @property
    def folder(self) -> Path:
        return self.home / "data" / self.name

    @property
    def definition_file(self) -> Path:
        return self.folder / DEFINITION

    @property
    def store(self) -> Path:
        return self.home / "store" / self.name

    @property
    def output(self) -> Path:
        return self.home / "output" / self.name

    @property
    def versions(self) -> Versions:
        return Versions(self.store)

    def read_state(self) -> State:
        path = self.store / "state.json"
        try:
            return State.model_validate_json(path.read_bytes()) if path.exists() else State()
        except ValidationError:
            log.warning("%s is damaged. The next run writes it anew.", path)
            return State()

    def write_state(self, state: State) -> None:
        if state == self.read_state():
            return
        with atomic_write(self.store / "state.json") as draft:
            draft.write_text(state.model_dump_json(indent=2), encoding="utf-8")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other process writes this dataset, and delete the drafts of any that was killed."""
        if not _format_file(self.home).exists():
            with atomic_write(_format_file(self.home)) as draft:
                draft.write_text(json.dumps({"format_version": FORMAT_VERSION}), encoding="utf-8")
        lock = FileLock(self.store / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another run of %s to end", self.name)
            lock.acquire()
        try:
            pattern = f"{DRAFT_PREFIX}*"
            drafts = [*self.store.rglob(pattern), *self.output.rglob(pattern)]
            for draft in [*drafts, *self.folder.glob(pattern)]:
                shutil.rmtree(draft, ignore_errors=True)
            yield
        finally:
            lock.release()


def find_home(home: str | Path | None = None) -> Path:
    """The workspace: the folder given, or else `$ROADMAP_HOME`, or else the current folder."""
    chosen = Path(home or os.environ.get("ROADMAP_HOME") or ".").expanduser()
    return Path(os.path.normpath(chosen.absolute()))


def dataset_names(home: Path) -> list[str]:
    """The folders under `data/`, but for hidden ones and those whose names cannot be used."""
    return sorted(path.name for path in home.glob("data/*/") if NAME.fullmatch(path.name))


def unusable_entries(home: Path) -> list[str]:
    """A sentence for each file or folder directly in `data/` that is not taken for a dataset, and why."""
    return [
        f"data/{path.name} is skipped: {NAME_RULE}"
        if path.is_dir()
        else f"data/{path.name} is skipped: a dataset is a folder, so move the file into one."
        for path in sorted(home.glob("data/[!._]*"))
        if not (path.is_dir() and NAME.fullmatch(path.name))
    ]


def refuse_if_full(folder: Path) -> None:
    """Name a full disk, which SQLite and others report as almost any error."""
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    if shutil.disk_usage(existing).free < FULL_BYTES:
        raise StoreError(
            f"{folder.resolve()}: the disk is full. Published results are safe. "
            "Free space, for example with `roadmap prune`, and run again."
        )


def existing_dataset(home: Path, name: str) -> Dataset:
    dataset = Dataset(home, name)
    if not dataset.folder.is_dir():
        raise InputError(
            f'There is no dataset "{name}" in {home / "data"}. {suggest(name, dataset_names(home))} '
            f"Put its traces in the folder {dataset.folder}, or define it with `roadmap add`."
        )
    return dataset


def check_format(home: Path) -> None:
    """Refuse a store that a later release wrote, before anything touches it."""
    path = _format_file(home)
    try:
        found = int(json.loads(path.read_bytes())["format_version"]) if path.exists() else FORMAT_VERSION
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise StoreError(f"{path}: does not state the store's format. Restore it, or delete it.") from error
    if found > FORMAT_VERSION:
        raise StoreError(
            f"{path.parent}: the store has format {found}, and this release reads up to {FORMAT_VERSION}. "
            "Nothing was changed. Upgrade roadmap-pipeline, or set ROADMAP_HOME to another workspace."
        )


def _format_file(home: Path) -> Path:
    return home / "store" / "_format.json"
