"""A stage's code version: a digest of the code that it can reach, so that nobody can forget to bump it."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from importlib.util import cache_from_source
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).resolve().parents[1]
DATA_ENDINGS = (".html", ".css", ".js", ".json")
NUMERIC_LIBRARIES = {
    name: {"sklearn": "scikit-learn"}.get(name, name)
    for name in (
        "geopandas",
        "jenkspy",
        "numba",
        "numpy",
        "pandas",
        "pyproj",
        "scipy",
        "shapely",
        "sklearn",
        "statsmodels",
    )
}
"""The libraries whose upgrade can change a result: each one's distribution by the name of its module."""

_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (.*)", re.MULTILINE)
_MODULE_NAME = re.compile(rf"\b{PACKAGE.name}(?:\.\w+)+")
"""A module's name anywhere in the code, such as in a table of readers that are imported when needed."""


class Scan(NamedTuple):
    digest: str
    imports: list[str]


def code_version(modules: Iterable[str], package: Path = PACKAGE) -> str:
    """A digest of `modules`, of every module that they import, and of the data files beside them."""
    names = sorted(reached_files(modules, package))
    return _sha256(" ".join(f"{name} {_scan(package / name).digest}" for name in names).encode())[:12]


def library_versions(modules: Iterable[str]) -> dict[str, str]:
    """The installed version of each numeric library that `modules` can reach."""
    used = {
        each.partition(".")[0] for name in reached_files(modules) for each in _scan(PACKAGE / name).imports
    }
    return {name: _installed(name) for module, name in NUMERIC_LIBRARIES.items() if module in used}


def reached_files(modules: Iterable[str], package: Path = PACKAGE) -> set[str]:
    """The files below `package` that can run when `modules` do, imports inside functions included."""
    files = _files_below(package)
    reached: set[str] = set()
    waiting = list(modules)
    while waiting:
        for name in files.intersection(_possible_files(waiting.pop())) - reached:
            reached.add(name)
            waiting += _scan(package / name).imports
    return reached | {
        name for name in files if name.endswith(DATA_ENDINGS) and _owner(name, files) in reached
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
    top, *parts = module.split(".")
    for place in accumulate(parts if top == PACKAGE.name else [], "{}/{}".format):
        yield from (f"{place}.py", f"{place}/__init__.py")


def _owner(data_file: str, files: set[str]) -> str | None:
    """The `__init__.py` of the innermost package that holds a data file."""
    inits = (f"{folder.as_posix()}/__init__.py" for folder in Path(data_file).parents)
    return next((name for name in inits if name in files), None)


def _scan(path: Path) -> Scan:
    return _scan_as_of(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4096)
def _scan_as_of(path: Path, _modified_ns: int) -> Scan:
    """Parsing every module takes a second, so each result is cached beside the module's bytecode."""
    source = path.read_bytes().replace(b"\r\n", b"\n")
    if path.suffix != ".py":
        return Scan(_sha256(source), [])
    cached = Path(cache_from_source(str(path))).with_suffix(".scan")
    with suppress(OSError, ValueError, KeyError):
        return Scan(*json.loads(cached.read_bytes())[_sha256(source)])
    scan = _scan_source(source)
    with suppress(OSError):  # the package may be installed read-only
        cached.parent.mkdir(exist_ok=True)
        cached.write_text(json.dumps({_sha256(source): scan}))
    return scan


def _scan_source(source: bytes) -> Scan:
    """The digest and imports of a module's code, whatever its comments, docstrings and layout."""
    code = ast.unparse(_WithoutDocstrings().visit(ast.parse(source)))
    imports = _MODULE_NAME.findall(code)
    for origin, names in _IMPORT.findall(code):
        imports += [f"{origin}.{name.split()[0]}".lstrip(".") for name in names.split(",")]
    return Scan(_sha256(code.encode()), imports)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


_installed = cache(version)
