"""The `roadmap` command: arguments, progress and messages only."""

import atexit
import gc
import os
import shutil
import sys
from typing import Annotated

import typer

from roadmap_pipeline.cli import one_shot, running, stored
from roadmap_pipeline.errors import RoadmapError

INTERRUPTED_EXIT_CODE = 130
OBJECTS_PER_COLLECTION = 500_000
"""More than the imports of `roadmap infer` make."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "terminal_width": min(shutil.get_terminal_size((110, 24)).columns, 110),
    },
)
for module in (one_shot, running, stored):
    app.add_typer(module.commands)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"roadmap-pipeline {version('roadmap-pipeline')}")
        raise typer.Exit


@app.callback()
def _roadmap(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Vehicle traces in; a routable road map, its lanes and every lane change out.

    Start with `roadmap demo`, or `roadmap infer TRACES -o map.gpkg`. Datasets live in the workspace:
    $ROADMAP_HOME, by default the current folder.
    """


def _spare_the_collector() -> None:
    """Imports make many objects and no garbage. Searching them, again and at exit, is time lost."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _spare_the_cores() -> None:
    """Our matrices are small, so BLAS's threads would only spin on the cores that the kernels need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _spare_the_allocator() -> None:
    """glibc keeps freed memory for reuse only in blocks up to the largest yet freed, and at most 32 MB.

    Until then it asks the system for each array's pages afresh.
    """
    bytes(30 << 20)


def _spare_the_disk() -> None:
    """GDAL writes only to scratch files, and the copy that is kept is synced."""
    os.environ.setdefault("OGR_SQLITE_SYNCHRONOUS", "OFF")


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A fault that the user can mend is shown without a traceback."""
    if arguments is None:
        _spare_the_collector()
        _spare_the_cores()
        _spare_the_allocator()
        _spare_the_disk()
    try:
        app(arguments, prog_name="roadmap")
    except (RoadmapError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise
        sys.exit(INTERRUPTED_EXIT_CODE)
