"""A stage's code version, derived from the source that it reaches, so that nobody can forget to bump it."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
TEMPLATES = (".html", ".css", ".js")

_REFERENCE = re.compile(
    rf"from ({PACKAGE.name}[\w.]*) import (\([^)]*\)|.*)|\b({PACKAGE.name}(?:\.\w+)+)".encode()
)
"""An import from the package, or a module's dotted name anywhere, such as in a table of lazy readers."""


def code_version(modules: Iterable[str], package: Path = PACKAGE) -> str:
    """A digest of `modules`, of every module that they import, and of the templates that lie beside them."""
    digest = hashlib.sha256()
    for name in sorted(reached_files(modules, package)):
        digest.update(name.encode() + _scan(f"{package}/{name}")[0])
    return digest.hexdigest()[:12]


def reached_files(modules: Iterable[str], package: Path = PACKAGE) -> set[str]:
    """The files below `package` that can run when `modules` do, imports inside functions included."""
    files = _files_below(package)
    reached: set[str] = set()
    waiting = list(modules)
    while waiting:
        for name in files.intersection(_possible_files(waiting.pop())) - reached:
            reached.add(name)
            waiting += _scan(f"{package}/{name}")[1]
    folders = {name.rpartition("/")[0] for name in reached}
    return reached | {
        name for name in files if name.endswith(TEMPLATES) and name.rpartition("/")[0] in folders
    }


def _files_below(package: Path) -> set[str]:
    names: set[str] = set()
    for folder, subfolders, files in os.walk(package):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(package).parts)
        names.update(prefix + file for file in files)
    return names


def _possible_files(module: str) -> Iterator[str]:
    """The module's file and its packages' files, but for the top one, which only re-exports the API."""
    for place in accumulate(module.split(".")[1:], "{}/{}".format):
        yield from (f"{place}.py", f"{place}/__init__.py")


def _scan(path: str) -> tuple[bytes, list[str]]:
    return _scan_as_of(path, Path(path).stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _scan_as_of(path: str, _modified_ns: int) -> tuple[bytes, list[str]]:
    """A file's digest, whatever its line ends, and the names that it imports."""
    source = Path(path).read_bytes().replace(b"\r\n", b"\n")
    names = []
    for origin, imported, dotted in _REFERENCE.findall(source):
        names += [dotted] if dotted else [origin + b"." + name for name in re.findall(rb"\w+", imported)]
    return hashlib.sha256(source).digest(), [name.decode() for name in names]
