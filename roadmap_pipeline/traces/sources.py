"""Expand files, folders and glob patterns to the source files to read."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from roadmap_pipeline.compute.authorship import Authorship, authorship_of
from roadmap_pipeline.compute.grouping import group_by_size
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.messages import counted

log = logging.getLogger(__name__)

ENDINGS = (
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".plt", ".nmea", ".nma"),
    *(".xlsx", ".xlsm", ".parquet", ".pq", ".geoparquet", ".gpx", ".kml", ".kmz"),
    *(".geojson", ".json", ".jsonl", ".ndjson", ".gpkg", ".shp", ".pb", ".fit", ".tcx", "fcd.xml", ".zip"),
)
"""In a folder or an archive, files with these endings are read, also with `.gz` or `.bz2` after them."""

SHAPEFILE_SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
LEVELX_SIDECARS = ("tracksMeta", "recordingMeta")
DRONE_META = re.compile(r"(.*(tracks|recording)_?metas?|traffic_?lights?(_.*)?)\.csv(\.gz)?$", re.IGNORECASE)
"""The tables without positions that levelX and SinD publish beside their tracks."""

BATCH_BYTES = 8 * 2**20
"""Smaller files are parsed together. When one changes, parsing the others again takes under a second."""

NOT_DATA = re.compile(
    r"(\.|~\$|__MACOSX$|_(SUCCESS|temporary|metadata|delta_log|cabs\.txt)$|dataset\.toml$|labels\.txt$"
    r"|(readme|licen[cs]e|copying|notice|changelog)([-_. ]|$))",
    re.IGNORECASE,
)
"""Hidden files, lock files, notes, and the indexes that Spark, Cabspotting and GeoLife keep with traces."""


@dataclass(frozen=True)
class Source:
    """One file on disk; an archive is one source."""

    path: Path
    name: str
    """Its path relative to the sources' common folder, which stays the same when that folder is moved."""

    @property
    def files(self) -> list[Path]:
        """The files that reading it opens: itself and its sidecars."""
        names = sidecars_of(self.path.name, lambda name: self.path.with_name(name).is_file())
        return [self.path, *map(self.path.with_name, names.values())]


def is_frame(source: object) -> bool:
    """Whether a source is a table in memory. pandas, Arrow, Polars and DuckDB all offer an Arrow stream."""
    return hasattr(source, "__arrow_c_stream__") and (hasattr(source, "columns") or hasattr(source, "schema"))


def as_list(given: Any) -> list[Any]:
    """No source, one or several, as a list of paths and frames."""
    is_several = isinstance(given, Iterable) and not (isinstance(given, str | Mapping) or is_frame(given))
    sources = list(given) if is_several else [] if given is None else [given]
    if not all(isinstance(each, str | os.PathLike) or is_frame(each) for each in sources):
        raise InputError(
            f"Traces cannot be read from this {type(given).__name__}. "
            "Give a path, a DataFrame, a GeoDataFrame or an Arrow table, or a list of them."
        )
    return [Path(each) if isinstance(each, os.PathLike) else each for each in sources]


def uncompressed_name(name: str) -> str:
    return re.sub(r"(?i)\.(gz|bz2)$", "", name)


def sidecars_of(name: str, exists: Callable[[str], bool]) -> dict[str, str]:
    """The names of the files that belong with a Shapefile or a levelX tracks file, by their kind."""
    if name.lower().endswith(".shp"):
        spellings = {kind: [name[:-4] + kind, name[:-4] + kind.upper()] for kind in SHAPEFILE_SIDECARS}
    elif match := re.fullmatch(r"(.*_)tracks\.(csv|parquet)(\.gz|\.bz2)?", name, re.DOTALL):
        spellings = {kind: [f"{match[1]}{kind}.csv", f"{match[1]}{kind}.csv.gz"] for kind in LEVELX_SIDECARS}
    else:
        return {}
    return {kind: found for kind, names in spellings.items() if (found := next(filter(exists, names), None))}


def list_sources(given: Sequence[str | Path]) -> list[Source]:
    """The files to read, each once, sorted by name. A file given by name is read whatever its ending."""
    if not given:
        raise InputError("No traces were given. Name a file, a folder or a pattern such as 'export/*.csv'.")
    places = [Path(os.path.expanduser(each)) for each in given]  # noqa: PTH111
    root = os.path.commonpath([_absolute(_folder_of(place)) for place in places])
    found = [
        Source(path, _as_name(_absolute(path)[len(root) :])) for place in places for path in _expand(place)
    ]
    # A shell expands `01_*` to a recording's meta files as well as its tracks.
    found = [source for source in found if not DRONE_META.match(source.path.name)] or found
    if ours := {source.path for source in found if _is_own_output(source.path, places)}:
        found = [source for source in found if source.path not in ours]
        if not found:
            raise InputError(f"{min(ours)}: this is an output of roadmap. Name the traces themselves.")
        log.info("Passed over %s of roadmap, such as %s", counted(len(ours), "output"), min(ours))
    found.sort(key=lambda source: source.name, reverse=True)
    distinct = {os.path.realpath(source.path): source for source in found}
    return sorted(distinct.values(), key=lambda source: source.name)


def _is_own_output(path: Path, named: Sequence[Path]) -> bool:
    """Whether to skip a file as our own. An edited GeoPackage given by name may hold the user's traces."""
    authorship = authorship_of(path)
    if authorship is Authorship.EDITED and path.suffix.lower() == ".gpkg":
        return path not in named
    return authorship is not Authorship.FOREIGN


def readable_names(names: Iterable[str], place: str, endings: tuple[str, ...] = ENDINGS) -> list[str]:
    """Those of the relative paths in a folder or archive that may hold data, sorted."""
    wanted, unknown = [], []
    for name in sorted(names):
        if not any(NOT_DATA.match(part) for part in name.split("/") if part not in (".", "..")):
            plain = uncompressed_name(name).lower()
            if DRONE_META.match(plain.rpartition("/")[2]):
                continue
            if plain.endswith(endings):
                wanted.append(name)
            elif not plain.endswith(SHAPEFILE_SIDECARS):
                unknown.append(name)
    if unknown:
        log.info(
            "%s: passed over %s of another kind, such as %s", place, counted(len(unknown), "file"), unknown[0]
        )
    return wanted


def _as_name(path: str) -> str:
    return path.replace(os.sep, "/").lstrip("/").encode(errors="backslashreplace").decode()


def _absolute(path: Path) -> str:
    """The absolute path, without resolving links, so that a file keeps the name that the user sees."""
    return os.path.abspath(path)  # noqa: PTH100


def _folder_of(place: Path) -> Path:
    """The place itself if it is a folder, or else the nearest folder above it."""
    return next(folder for folder in (place, *place.parents) if folder.is_dir())


def _expand(source: Path) -> list[Path]:
    if source.is_file():
        is_sidecar = source.suffix.lower() in SHAPEFILE_SIDECARS and source.with_suffix(".shp").is_file()
        return [source.with_suffix(".shp") if is_sidecar else source]
    if source.is_dir():
        files = _files_below(source)
    elif source.exists():
        raise InputError(f"{source} is a pipe or a device. Save the traces to a file and name that.")
    elif re.search(r"[*?[]", str(source)):
        base = _folder_of(source)  # its own name may have brackets
        pattern = str(source.relative_to(base))
        matches = [base / match for match in glob.glob(pattern, root_dir=base, recursive=True)]  # noqa: PTH207
        matches = [path for path in matches if not _holds_no_traces(path)]
        files = [path for path in matches if path.is_file()]
        files += [path for folder in matches if folder.is_dir() for path in _files_below(folder)]
    else:
        raise InputError(f"{source}: no such file or folder. Check the path.")
    if not files:
        raise InputError(f"{source}: no trace files there. These endings are read: {' '.join(ENDINGS)}.")
    return files


def _holds_no_traces(path: Path) -> bool:
    is_sidecar = path.suffix.lower() in SHAPEFILE_SIDECARS or DRONE_META.match(path.name)
    return bool(is_sidecar or NOT_DATA.match(path.name))


def _files_below(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Make the folder readable, or move it away.")

    names, seen = [], set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not NOT_DATA.match(name))
        if real not in seen:
            below = PurePath(parent).relative_to(folder).as_posix()
            names += [f"{below}/{name}".removeprefix("./") for name in files]
        seen.add(real)
    return [folder / name for name in readable_names(names, str(folder))]


def in_batches(sources: Iterable[Source]) -> Iterator[list[Source]]:
    """The sources to parse together: a large file alone, and small ones up to `BATCH_BYTES`."""
    return group_by_size(((source, source.path.stat().st_size) for source in sources), BATCH_BYTES)
