"""A stage's code version, derived from the source that it reaches, so that nobody can forget to bump it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_REFERENCE = re.compile(
    rf"from ({PACKAGE.name}[\w.]*) import (\([^)]*\)|.*)|\b({PACKAGE.name}(?:\.\w+)+)".encode()
)
"""An import from the package, or a module's dotted name anywhere, such as in a table of lazy readers."""


def code_version(modules: Iterable[str], package: Path = PACKAGE) -> str:
    """A digest of `modules`, of every module that they import, and of the templates that lie beside them."""
    digest = hashlib.sha256()
    for path in sorted(reached_files(modules, package)):
        digest.update(path.relative_to(package).as_posix().encode() + _scan(path)[0])
    return digest.hexdigest()[:12]


def reached_files(modules: Iterable[str], package: Path = PACKAGE) -> set[Path]:
    """The package's files that can run when `modules` do, imports inside functions included."""
    reached: set[Path] = set()
    seen, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        for path in set(_files_of(module, package)) - reached:
            reached.add(path)
            waiting += _scan(path)[1]
    folders = {path.parent for path in reached}
    templates = (path for folder in folders for path in folder.iterdir())
    return reached | {path for path in templates if path.suffix in (".html", ".css", ".js")}


def _files_of(module: str, package: Path) -> Iterator[Path]:
    """The module's file and its packages' files, but for the top one, which only re-exports the API."""
    place = package
    for name in module.split(".")[1:]:
        place = place / name
        yield from filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py")))


def _scan(path: Path) -> tuple[bytes, list[str]]:
    return _scan_as_of(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _scan_as_of(path: Path, _modified_ns: int) -> tuple[bytes, list[str]]:
    """A file's digest, whatever its line ends, and the names that it imports."""
    source = path.read_bytes().replace(b"\r\n", b"\n")
    names = []
    for origin, imported, dotted in _REFERENCE.findall(source):
        names += [dotted] if dotted else [origin + b"." + name for name in re.findall(rb"\w+", imported)]
    return hashlib.sha256(source).digest(), [name.decode() for name in names]
