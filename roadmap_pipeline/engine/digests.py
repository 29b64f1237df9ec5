"""The SHA-256 of the user's files. A file is hashed again only when its size, times or inode change."""

import hashlib
import json
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.errors import InputError

SETTLED_NS = 2 * 10**9
"""File times tick as slowly as this, so a younger file can change without its stamp changing."""


def stamp_of(path: Path) -> str:
    """Changes whenever the file does. Unlike the time of modification, `st_ctime` cannot be set back."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class Digests:
    """The SHA-256 of files as they were when first asked for."""

    def __init__(self, cache_file: Path) -> None:
        self.budget_bytes = math.inf
        """How much more may be hashed. A file past that gets a digest of its stamp, and so looks changed."""
        self._cache_file = cache_file
        self._seen: dict[Path, tuple[str, str]] = {}
        self._settled: dict[str, str] = {}
        self._cached: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._cached = json.loads(cache_file.read_bytes())

    def of(self, path: Path) -> str:
        if path not in self._seen:
            self._seen[path] = self._measure(path)
        return self._seen[path][1]

    def check_unchanged(self, paths: Iterable[Path]) -> None:
        """Call this after reading files, before storing anything under their digests."""
        for path in paths:
            if self._measure(path) != self._seen[path]:
                raise InputError(
                    f"{path}: the file changed while it was being read, so nothing made from it was kept. "
                    "Run again once it is complete."
                )

    def save(self) -> None:
        if self._settled != self._cached:
            with atomic_write(self._cache_file) as draft:
                draft.write_text(json.dumps(self._settled), encoding="utf-8")

    def _measure(self, path: Path) -> tuple[str, str]:
        try:
            stamp, status = stamp_of(path), path.stat()
            is_settled = time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > SETTLED_NS
            key = f"{stamp} {path}"
            if not (digest := self._settled.get(key) or self._cached.get(key)):
                if status.st_size > self.budget_bytes:
                    return stamp, hashlib.sha256(key.encode()).hexdigest()
                self.budget_bytes -= status.st_size
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        if is_settled:
            self._settled[key] = digest
        return stamp, digest
