"""The commands that need no workspace."""

from pathlib import Path
from typing import Annotated

import typer

import roadmap_pipeline as api
from roadmap_pipeline.cli.options import Assignments, Crs, PresetName, Sources, overrides_of
from roadmap_pipeline.cli.progress import progress

commands = typer.Typer()


@commands.command()
def infer(
    sources: Sources,
    output: Annotated[Path, typer.Option("--output", "-o")],
    crs: Crs = None,
    preset: PresetName = "default",
    assignments: Assignments = None,
) -> None:
    """Traces to a map in one shot."""
    with progress():
        api.infer(sources, output, crs=crs, preset=preset, settings=overrides_of(assignments))
