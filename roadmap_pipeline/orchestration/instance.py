"""The Dagster instance, which keeps the run history and the partitions."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage
from filelock import FileLock

from roadmap_pipeline.compute.atomic import atomic_write
from roadmap_pipeline.errors import StoreError
from roadmap_pipeline.store.layout import refuse_if_full

INSTANCE_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: {runs}
run_monitoring:
  enabled: true
run_launcher:
  module: roadmap_pipeline.orchestration.termination
  class: RunLauncher
"""

NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
"""A command's output belongs on its terminal. Capturing it would also start four helper processes."""

URL_OR_GLOB_SYNTAX = re.compile(r"[?%*\[]")
"""Dagster puts its folder's path unescaped into SQLite URLs and glob patterns, so such a path gets a link."""


def parallel_runs() -> int:
    """A run uses several cores itself, and holds its dataset in memory."""
    return max(2, (os.cpu_count() or 1) // 4)


@contextmanager
def dagster_home(home: Path) -> Iterator[Path]:
    """A path that Dagster can use to `$DAGSTER_HOME`, or else to a folder of the workspace.

    The folder gets a `dagster.yaml` if it has none.
    """
    folder = Path(os.environ.get("DAGSTER_HOME") or home / ".dagster").expanduser().absolute()
    if not any(folder.glob("dagster.y*ml")):
        with atomic_write(folder / "dagster.yaml") as draft:
            draft.write_text(INSTANCE_SETTINGS.format(runs=parallel_runs()), encoding="utf-8")
    if not URL_OR_GLOB_SYNTAX.search(str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="roadmap-") as private:
        link = Path(private) / "dagster"
        link.symlink_to(folder, target_is_directory=True)
        yield link


@contextmanager
def open_instance(home: Path) -> Iterator[dg.DagsterInstance]:
    with dagster_home(home) as folder:
        with FileLock(folder / "setup.lock"):  # two processes must not both create its tables
            try:
                instance = dg.DagsterInstance.local_temp(str(folder), overrides=NO_CAPTURE)
            except Exception as error:  # YAML, Dagster and each database driver have their own
                refuse_if_full(folder)
                raise StoreError(
                    f"{folder.resolve()}: Dagster's run history cannot be opened ({error}). "
                    "Check dagster.yaml there, and any database that it names."
                ) from error
        with instance:
            try:
                yield instance
            except Exception:
                refuse_if_full(folder)
                raise


@contextmanager
def event_log_held_open(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Keep SQLite from syncing the event log after each event, as it does when its last connection closes.

    Dagster connects anew for each event. It has no setting for that, and no public name for this storage.
    """
    storage = instance.event_log_storage
    with ExitStack() as held:
        if isinstance(storage, SqliteEventLogStorage):
            storage.get_records_for_run(run_id)  # creates the run's file
            for shard in ("index", run_id):
                connection = held.enter_context(closing(sqlite3.connect(storage.path_for_shard(shard))))
                connection.execute("PRAGMA schema_version").fetchall()  # a file is opened at its first read
        yield


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Dagster only empties a run's SQLite file, which keeps its size, and no public call removes it."""
    instance.delete_run(run_id)
    if isinstance(storage := instance.event_log_storage, SqliteEventLogStorage):
        shard = Path(storage.path_for_shard(run_id))
        for path in shard.parent.glob(f"{shard.name}*"):
            path.unlink(missing_ok=True)
