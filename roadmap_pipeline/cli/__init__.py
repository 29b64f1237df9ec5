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


def _tune_process() -> None:
    """Speed up the command with process-wide settings, which a library must leave alone."""
    # Imports make many objects and no garbage, so searching them during the run and at exit is wasted.
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # Our matrices are small, and idle BLAS threads would spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # GDAL writes only to scratch files, and the copy that is kept is synced.
    os.environ.setdefault("OGR_SQLITE_SYNCHRONOUS", "OFF")
    # glibc reuses freed blocks only up to the largest size yet freed (at most 32 MB), so free a large one.
    bytes(30 << 20)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A fault that the user can mend is shown without a traceback."""
    if arguments is None:
        _tune_process()
    try:
        app(arguments, prog_name="roadmap")
    except (RoadmapError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # what DuckDB makes of Ctrl-C
            raise
        sys.exit(INTERRUPTED_EXIT_CODE)
