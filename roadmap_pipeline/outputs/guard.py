"""The check in front of every file that is written for the user, so that no data of theirs is lost."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from roadmap_pipeline.compute.atomic import atomic_write, check_writable
from roadmap_pipeline.compute.authorship import Authorship, authorship_of, seal
from roadmap_pipeline.errors import InputError, OutputError
from roadmap_pipeline.traces.sources import list_sources

log = logging.getLogger(__name__)

CAUSES = {
    Authorship.FOREIGN: "this file is no output of roadmap",
    Authorship.EDITED: "this file has been edited or added to since roadmap wrote it",
}


@dataclass(frozen=True)
class Guard:
    """Lets a file be replaced only if it holds nothing but an earlier output of this product."""

    inputs: Sequence[Path] = ()
    """The files, folders and patterns that the result was made from. They are never replaced."""
    overwrite: bool | None = False
    """Whether the user asked to replace any other file; None where there is no such option."""

    def check(self, path: Path) -> None:
        """Raise if a file cannot or may not be written at `path`. It is cheap enough to precede the work."""
        check_writable(path)
        if not path.exists():
            return
        if not path.is_file():
            raise OutputError(f"{path}: this is a pipe or a device. Name a file.")
        authorship = authorship_of(path)
        if any(file.exists() and path.samefile(file) for file in self._input_files(authorship)):
            raise OutputError(f"{path}: this is one of the inputs, and would be lost. Choose another name.")
        if (journal := Path(f"{path}-wal")).exists() and journal.stat().st_size:
            raise OutputError(  # SQLite would play the old file's journal into the new one
                f"{path}: a program is editing it, as {journal.name} shows. Close it, or choose another name."
            )
        if not self.overwrite and path.stat().st_size and (cause := CAUSES.get(authorship)):
            remedy = "Move it away" if self.overwrite is None else "Choose another name, or pass --overwrite"
            raise OutputError(f"{path}: {cause}, and what it holds would be lost. {remedy}.")

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """`atomic_write`, which also checks and seals the file and every companion written beside it."""
        with atomic_write(path) as draft:
            yield draft
            for file in sorted(draft.parent.iterdir()):
                self.check(path.with_name(file.name))
                seal(file)

    def remove_stale(self, path: Path) -> None:
        """Delete an output that only an earlier run had. Any other file of that name stays."""
        try:
            Guard(self.inputs).check(path)
        except OutputError:
            log.info("%s is left as it is, and is not from this run.", path)
        else:
            path.unlink(missing_ok=True)

    def _input_files(self, authorship: Authorship) -> Iterator[Path]:
        """The inputs that a file of this authorship could be. No folder of traces yields one of ours."""
        yield from self.inputs
        for given in self.inputs if authorship is not Authorship.OURS else ():
            with suppress(InputError):  # reading says what is wrong
                yield from (file for source in list_sources([given]) for file in source.files)
