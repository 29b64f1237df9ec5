"""Immutable DuckDB files. Each is written atomically, and only ever attached read-only."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import duckdb

from roadmap_pipeline.compute.atomic import atomic_write, written_in_scratch
from roadmap_pipeline.errors import StoreError

STORAGE_VERSION = "v1.5.0"
"""The oldest that keeps a geometry's CRS, so that users' older clients can open the files."""
SMALL_BLOCK_BYTES = 16_384
"""The default block of 256 KB would make a tiny stage ten times larger."""
LOCKED = re.compile(r'lock on file "(?P<path>.+)": Conflicting lock')

_idle_connections: list[duckdb.DuckDBPyConnection] = []


class DamagedFileError(StoreError):
    """A file of the store is missing, cut short or corrupt. The next run makes it again."""


def connect() -> duckdb.DuckDBPyConnection:
    """An in-memory connection that downloads nothing, prints nothing and shows times in UTC."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


@contextmanager
def _shared_connection() -> Iterator[duckdb.DuckDBPyConnection]:
    """Connecting takes longer than reading a small file, so a connection left clean is used again."""
    try:
        connection = _idle_connections.pop()
    except IndexError:
        connection = connect()
    try:
        yield connection
    except BaseException:
        connection.close()
        raise
    _idle_connections.append(connection)


def literal(text: str | Path) -> str:
    """Text as an SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def write_database(path: Path, tables: Mapping[str, Iterable[Any]]) -> None:
    """Write tables, each given as one or more Arrow batches. `path` ends up complete, or as it was."""
    options = f"BLOCK_SIZE {SMALL_BLOCK_BYTES}, STORAGE_VERSION {literal(STORAGE_VERSION)}"
    try:
        with _draft_of(path) as draft, _shared_connection() as connection:
            connection.execute(f"ATTACH {literal(draft)} AS draft ({options})")
            for name, batches in tables.items():
                target = f"draft.{identifier(name)}"
                for number, batch in enumerate(batches):
                    statement = f"INSERT INTO {target}" if number else f"CREATE TABLE {target} AS"
                    connection.register("incoming", batch).execute(f"{statement} FROM incoming")
            connection.execute("CHECKPOINT draft; DETACH draft").unregister("incoming")
    except duckdb.Error as error:
        raise StoreError(
            f"{path}: cannot be written ({first_line(error)}). Earlier results are safe. "
            "If the disk is full, free space, for example with `roadmap prune`, and run again."
        ) from error


def copy_tables(source: Path, target: Path, names: Iterable[str]) -> None:
    """Write some tables of one file to another."""
    with reading(source) as connection:
        tables = {name: [connection.sql(f"FROM {identifier(name)}").to_arrow_table()] for name in names}
    write_database(target, tables)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """DuckDB takes a `?` for the start of a URL's query, and would put its log in another folder."""
    with atomic_write(path) as draft:
        in_place = "?" not in str(draft.resolve())
        with nullcontext(draft) if in_place else written_in_scratch(draft, "draft.duckdb") as writable:
            yield writable


def attach(connection: duckdb.DuckDBPyConnection, path: Path, alias: str, cleanup: ExitStack) -> None:
    """Attach a file read-only. `duckdb.connect(path)` in a notebook locks it; then a copy is attached."""
    try:
        connection.execute(f"ATTACH {literal(path)} AS {alias} (READ_ONLY)")
    except duckdb.IOException as error:
        if not LOCKED.search(str(error)):
            raise
        copy = shutil.copy(path, cleanup.enter_context(tempfile.TemporaryDirectory()))
        connection.execute(f"ATTACH {literal(copy)} AS {alias} (READ_ONLY)")


@contextmanager
def reading(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection on which the file's tables go by their own names."""
    try:
        with ExitStack() as cleanup, _shared_connection() as connection:
            attach(connection, path, "stored", cleanup)
            yield connection.execute("USE stored")
            connection.execute("USE memory; DETACH stored")
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        refuse_if_locked(error)
        raise DamagedFileError(
            f"{path}: cannot be read ({first_line(error)}). `roadmap run` on its dataset makes it again."
        ) from error


def refuse_if_locked(error: Exception) -> None:
    """Raise if the error comes from another program's lock on a file, which is no sign of damage."""
    if locked := LOCKED.search(str(error)):
        raise StoreError(
            f"{locked['path']}: another program has it open for writing. "
            "Close it there, or open it with read_only=True."
        ) from error


def table_names(connection: duckdb.DuckDBPyConnection) -> list[str]:
    return [name for (name,) in connection.execute("SHOW TABLES").fetchall()]


def is_intact(path: Path) -> bool:
    """Whether every value can be read. DuckDB compares each block with its checksum on the way."""
    try:
        with reading(path) as connection:
            names = table_names(connection)
            for name in names:
                connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {identifier(name)}").fetchall()
    except DamagedFileError:
        return False
    return bool(names)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
