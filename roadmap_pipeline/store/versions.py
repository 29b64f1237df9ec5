"""One dataset's stage versions: a DuckDB file each, with the stage's tables and its lineage row."""

import hashlib
import json
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.store.database import (
    DamagedFileError,
    copy_tables,
    identifier,
    is_intact,
    reading,
    write_database,
)
from roadmap_pipeline.store.frames import TableInfo, select_table, to_arrow, to_frame

if TYPE_CHECKING:
    import pandas as pd


EARLIER_MAP = "earlier_map"
"""In `rests_on`, the version of `inferred_map` that the map was compared with."""
SHARED_FOLDERS = ("parts", "tiles", "parsed", "pictures")


def digest_of(value: Any) -> str:
    """A short name for anything that JSON can hold. With 64 bits, no two in one store collide."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Recipe(BaseModel, frozen=True):
    """Everything that a stage's result depends on."""

    stage: str
    code_version: str
    settings: dict[str, Any]
    rests_on: dict[str, str]
    """The version of each stage before it."""
    files: dict[str, dict[str, str]]
    """The SHA-256 of each of the user's files that it reads, by role and name."""
    libraries: dict[str, str] = {}
    """The version of each numeric library that it uses. Release 0.1.0 recorded none."""

    @property
    def fingerprint(self) -> str:
        return digest_of({name: getattr(self, name) for name in Recipe.model_fields})


class Version(Recipe, frozen=True):
    """The lineage of a stored result."""

    version: str
    """The fingerprint of its recipe."""
    created: datetime
    seconds: float
    release: str
    """The release of roadmap-pipeline that made it."""
    tables: dict[str, TableInfo]
    tiles: tuple[str, ...] = ()
    """The fingerprints of the tiles that it was put together from."""

    parsed: tuple[str, ...] = ()
    """The fingerprints of the batches of parsed source files that it was put together from."""
    source_bytes: dict[str, int] = {}
    """The size of each source file that it read."""
    continues: str | None = None
    """The published version of its stage whose ids it took over."""
    archived: bool = False
    freed: tuple[str, ...] = ()
    """The tables that were freed when it was archived."""

    @property
    def stored_tables(self) -> dict[str, TableInfo]:
        return {name: info for name, info in self.tables.items() if name not in self.freed}

    @property
    def parts(self) -> set[str]:
        return {part for info in self.stored_tables.values() for part in info.parts}


def lineage_frame(versions: Iterable[Version]) -> "pd.DataFrame":
    """One row per version."""
    import pandas as pd

    names = ["stage", "version", "created", "seconds", "code_version", "release", "continues", "archived"]
    rows = [[*(getattr(each, name) for name in names), json.dumps(each.settings)] for each in versions]
    return pd.DataFrame(rows, columns=[*names, "settings"])


JSON_COLUMNS = (
    "settings",
    "rests_on",
    "files",
    "libraries",
    "tables",
    "tiles",
    "parsed",
    "source_bytes",
    "freed",
)


class Versions:
    """The stage files, their archive and the files that they share, in one dataset's folder of the store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts_folder, self.tiles_folder, self.parsed_folder, self.pictures_folder = (
            folder / name for name in SHARED_FOLDERS
        )

    def path(self, stage: str, version: str) -> Path:
        """Where a version is while it is whole."""
        return self.folder / "stages" / stage / f"{version}.duckdb"

    def file_of(self, version: Version) -> Path:
        """The file that holds a version's tables."""
        return (self._archive_path if version.archived else self.path)(version.stage, version.version)

    def paths(self) -> list[Path]:
        """The files of all versions, readable or not."""
        return sorted([*self.folder.glob("stages/*/*.duckdb"), *self.folder.glob("archive/*/[!.]*")])

    def get(self, stage: str, version: str) -> Version:
        """A version's lineage. Raises `DamagedFileError` if it cannot be read."""
        path = self.path(stage, version)
        if not path.exists():
            with suppress(OSError, ValidationError):
                return Version.model_validate_json(self._archive_path(stage, version, ".json").read_bytes())
        with reading(path) as connection:
            rows = connection.execute("SELECT to_json(lineage) FROM lineage").fetchall()
        try:
            row = json.loads(rows[0][0])
            return Version.model_validate(
                row | {name: json.loads(row[name]) for name in JSON_COLUMNS if name in row}
            )
        except (LookupError, ValidationError) as error:
            raise DamagedFileError(f"{path}: has no lineage. `roadmap run` makes it again.") from error

    def find(self, stage: str, version: str) -> Version | None:
        """A version's lineage, if it is there and whole."""
        try:
            return self.get(stage, version) if self.path(stage, version).exists() else None
        except DamagedFileError:
            return None

    def all(self, *, archived: bool = True) -> list[Version]:
        """Every readable version, oldest first."""
        paths = self.paths() if archived else self.folder.glob("stages/*/*.duckdb")
        found = []
        for stage, version in {(path.parent.name, path.stem) for path in paths}:
            with suppress(DamagedFileError):
                found.append(self.get(stage, version))
        return sorted(found, key=lambda version: version.created)

    def shared_files(self, version: Version) -> set[Path]:
        """The parts, tiles, parsed sources and pictures that a version uses."""
        return {
            *(self.parts_folder / name for name in version.parts),
            *(self.tiles_folder / f"{name}.duckdb" for name in version.tiles),
            *(self.parsed_folder / f"{name}.duckdb" for name in version.parsed),
            *(() if version.archived else self.pictures_folder.glob(f"{version.version}-*.png")),
        }

    def all_shared_files(self) -> list[Path]:
        return [path for name in SHARED_FOLDERS for path in self.folder.glob(f"{name}/[!.]*")]

    def archive(self, old: Sequence[Version], bulky: Container[str]) -> None:
        """Keep the lineage and the small tables of these versions, and free the rest.

        A version's archive is complete before its stage file goes, so a kill loses nothing.
        """
        for version in old:
            freed = tuple(name for name, info in version.tables.items() if name in bulky or info.parts)
            kept = version.model_copy(update={"archived": True, "freed": freed, "tiles": (), "parsed": ()})
            if kept.stored_tables:
                copy_tables(self.file_of(version), self.file_of(kept), kept.stored_tables)
            with atomic_write(self._archive_path(version.stage, version.version, ".json")) as draft:
                draft.write_text(kept.model_dump_json(), encoding="utf-8")
            self.file_of(version).unlink()
        if candidates := {path for version in old for path in self.shared_files(version)}:
            for path in candidates.difference(*map(self.shared_files, self.all(archived=False))):
                path.unlink(missing_ok=True)

    def _archive_path(self, stage: str, version: str, ending: str = ".duckdb") -> Path:
        return self.folder / "archive" / stage / f"{version}{ending}"

    def is_intact(self, version: Version) -> bool:
        parts = (self.parts_folder / part for part in version.parts)
        return all(map(is_intact, [self.path(version.stage, version.version), *parts]))

    def write(self, recipe: Recipe, tables: Tables, seconds: float, **lineage: Any) -> Version:
        """Store a result. `lineage` sets further fields."""
        import pyarrow as pa

        version = Version(
            **dict(recipe),
            version=recipe.fingerprint,
            created=datetime.now(UTC),
            seconds=round(seconds, 3),
            release=installed_version("roadmap-pipeline"),
            tables={name: TableInfo.of(frame) for name, frame in tables.items()},
            **lineage,
        )
        row = version.model_dump(mode="json")
        row |= {name: json.dumps(row[name]) for name in JSON_COLUMNS} | {
            "created": version.created.isoformat()
        }
        contents = {name: to_arrow(frame) for name, frame in tables.items()}
        write_database(
            self.path(recipe.stage, version.version), contents | {"lineage": [pa.Table.from_pylist([row])]}
        )
        return version

    def rows(self, version: Version, query: str) -> list[tuple[Any, ...]]:
        """The result of a query over the tables in a version's own file."""
        with reading(self.file_of(version)) as connection:
            return connection.execute(query).fetchall()

    def read(self, version: Version, table: str) -> "pd.DataFrame":
        info = version.tables[table]
        with reading(self.file_of(version)) as connection:
            return to_frame(connection.sql(select_table(identifier(table), info, self.parts_folder)), info)
