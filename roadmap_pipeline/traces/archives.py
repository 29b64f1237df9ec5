"""Unpack gzip, bzip2 and zip sources to the plain files that they hold.

Members are unpacked to memory or to anonymous temporary files, so a member's name is never a path on disk.
"""

import bz2
import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from types import ModuleType
from typing import IO

from roadmap_pipeline.compute.authorship import Authorship, authorship_of, may_be_ours
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.sources import ENDINGS, readable_names, sidecars_of, uncompressed_name

IN_MEMORY_BYTES = 8 * limits.MB
HEAD_BYTES = 4096
"""Enough of a file's start to tell its format."""

CODECS = {gzip: rb"\x1f\x8b", bz2: rb"BZh\d1AY&SY"}
UNPACKING_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Member:
    """One plain file. Its stream is open until the next member is asked for."""

    inner: str
    """Its path inside the source; empty if it is the source itself."""
    name: str
    """Its file name without any `.gz` or `.bz2`."""
    stream: IO[bytes] = field(default_factory=BytesIO)
    head: bytes = b""
    path: Path | None = None
    """Where it lies on disk, unless it was unpacked."""
    sidecars: dict[str, Opener] = field(default_factory=dict)
    error: str | None = None
    """Why it could not be unpacked."""

    @property
    def stem(self) -> str:
        return (self.name.rpartition(".")[0] or self.name).encode(errors="backslashreplace").decode()

    def is_packed_output(self) -> bool:
        """Whether it is an output of this product in an archive. Loose ones are not listed as sources."""
        if self.path is not None or not may_be_ours(self.head):
            return False
        with self.on_disk(".packed") as path:
            self.stream.seek(0)
            return authorship_of(path) is not Authorship.FOREIGN

    @contextmanager
    def on_disk(self, ending: str) -> Iterator[Path]:
        """A path with the given ending, for libraries that cannot read a stream."""
        if self.path is not None and self.path.name.lower().endswith(ending):
            yield self.path.absolute()
            return
        with TemporaryDirectory() as folder:
            path = Path(folder, f"member{ending}")
            self.stream.seek(0)
            _copy(self.stream, path)
            try:
                for sidecar_ending, open_sidecar in self.sidecars.items():
                    with open_sidecar() as sidecar:
                        _copy(sidecar, path.with_name(f"member{sidecar_ending}"))
            except UNPACKING_ERRORS as error:
                raise InputError(_unpacking_message(error)) from error
            yield path


def members_of(path: Path, endings: tuple[str, ...] = ENDINGS) -> Iterator[Member]:
    """The plain files in `path`, in order of name; of an archive's, only those with one of `endings`."""
    if not path.is_file():
        return iter([Member("", path.name, error="it is not a file, or a link to nothing. Check the path.")])
    names = sidecars_of(path.name, lambda name: path.with_name(name).is_file())
    sidecars: dict[str, Opener] = {kind: partial(_open, path.with_name(name)) for kind, name in names.items()}
    return _Unpacker(path, endings).walk(partial(_open, path), "", path.name, sidecars, depth=0)


def check_expansion(expanded_bytes: int, compressed_bytes: int) -> None:
    """Refuse a decompression bomb."""
    if expanded_bytes > max(limits.FREE_EXPANSION_BYTES, limits.MAX_EXPANSION * compressed_bytes):
        raise InputError(
            f"it expands to over {limits.MAX_EXPANSION} times its size, which is the limit. "
            "If it does hold traces, unpack it first."
        )


class _Unpacker:
    """Unpacks the nested archives of one source, under one size limit for all of them."""

    def __init__(self, path: Path, endings: tuple[str, ...]) -> None:
        self.path, self.endings = path, endings
        self.source_bytes, self.expanded_bytes = path.stat().st_size, 0

    def walk(
        self, opener: Opener, inner: str, name: str, sidecars: dict[str, Opener], depth: int
    ) -> Iterator[Member]:
        try:
            with opener() as stream:
                head = stream.read(HEAD_BYTES)
                stream.seek(0)
                codec = next((each for each, start in CODECS.items() if re.match(start, head)), None)
                archive = zipfile.ZipFile(stream) if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else None
                if not codec and (archive is None or "xl/workbook.xml" in archive.namelist()):
                    yield Member(inner, name, stream, head, None if depth else self.path, sidecars)
                elif depth == limits.MAX_ARCHIVE_DEPTH:
                    raise InputError(
                        f"archives are nested more than {depth} deep, the limit. Unpack it first."
                    )
                elif codec:
                    opener = partial(self._decompress, codec, stream)
                    yield from self.walk(opener, inner, uncompressed_name(name), sidecars, depth + 1)
                elif archive:
                    yield from self._walk_zip(archive, inner, depth + 1)
        except InputError as error:
            yield Member(inner, name, error=str(error))
        except UNPACKING_ERRORS as error:
            yield Member(inner, name, error=_unpacking_message(error))

    def _walk_zip(self, archive: zipfile.ZipFile, outer: str, depth: int) -> Iterator[Member]:
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.filename.endswith("/")}
        any_case = {name.lower(): entry for name, entry in entries.items()}
        names = readable_names(entries, str(self.path), self.endings)
        if not names:
            raise InputError(f"the archive holds no file that ends in one of {' '.join(self.endings)}.")
        self._spend(sum(entry.file_size for entry in entries.values()))
        for name in names:
            sidecars: dict[str, Opener] = {
                kind: partial(_unzip, archive, any_case[each.lower()])
                for kind, each in sidecars_of(name, lambda each: each.lower() in any_case).items()
            }
            inner = f"{outer}/{name}" if outer else name
            opener = partial(_unzip, archive, entries[name])
            yield from self.walk(opener, inner, name.rpartition("/")[2], sidecars, depth)

    @contextmanager
    def _decompress(self, codec: ModuleType, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        with codec.open(stream) as packed, SpooledTemporaryFile(IN_MEMORY_BYTES) as plain:
            while block := packed.read(limits.MB):
                self._spend(len(block))
                check_expansion(packed.tell(), stream.tell())
                plain.write(block)
            plain.seek(0)
            yield plain

    def _spend(self, size: int) -> None:
        self.expanded_bytes += size
        check_expansion(self.expanded_bytes, self.source_bytes)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _copy(stream: IO[bytes], path: Path) -> None:
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)


@contextmanager
def _unzip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    if entry.flag_bits & 1:
        raise InputError("it is protected by a password. Unpack it first.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile puts no bound on what one read of its other methods expands to.
        raise InputError("it is compressed by another method than Deflate. Unpack it first.")
    with archive.open(entry) as packed, SpooledTemporaryFile(IN_MEMORY_BYTES) as plain:
        shutil.copyfileobj(packed, plain)
        plain.seek(0)
        yield plain


def _unpacking_message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"it cannot be read: {error.strerror}."
    return f"the archive is damaged or cut short ({error}). Copy or download it again."
