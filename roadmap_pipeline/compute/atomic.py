"""Atomic writes: a file is written under a temporary name and then renamed, so none is ever half-written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from roadmap_pipeline.errors import OutputError

DRAFT_PREFIX = ".writing-"
"""The prefix of the temporary folders. A run deletes those that a killed process left behind."""


def check_writable(path: Path) -> None:
    """Raise if no file can be written at `path`. Missing folders are allowed, and are not created here."""
    try:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        is_folder = path.is_dir()
    except OSError as error:
        raise _cannot_write(path, error) from error
    if is_folder:
        raise OutputError(f"{path}: this is a folder. Name a file in it, such as {path / 'map.gpkg'}.")
    if not folder.is_dir():
        raise OutputError(f"{path}: {folder} is a file, not a folder. Choose another place.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OutputError(f"{path}: there is no permission to write in {folder}. Choose another place.")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a path of the same name in a hidden folder; on success, move what is there beside `path`.

    Companion files written next to the yielded path move with it. After a failure nothing has changed.
    """
    check_writable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
            yield Path(folder) / path.name
            drafts = sorted(Path(folder).iterdir())
            for draft in drafts:
                check_writable(path.with_name(draft.name))
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            for draft in drafts:
                draft.replace(path.with_name(draft.name))
    except OSError as error:
        raise _cannot_write(path, error) from error


@contextmanager
def written_in_scratch(path: Path, plain_name: str) -> Iterator[Path]:
    """Yield a path in the temporary folder, and copy the file written there to `path`.

    For libraries that cannot take users' paths: GDAL reads `!` and `;` in one as syntax, and osmium ends
    the process if its disk is full.
    """
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / plain_name
        shutil.copyfile(Path(folder) / plain_name, path)


def _cannot_write(path: Path, error: OSError) -> OutputError:
    return OutputError(
        f"{path}: cannot be written ({error.strerror or error}). "
        "Check that the disk has room and that no program holds the file, or choose another place."
    )
