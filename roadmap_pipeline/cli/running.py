"""The commands that define datasets and run them through Dagster."""

import os
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import roadmap_pipeline as api
from roadmap_pipeline.cli import options
from roadmap_pipeline.cli.options import ReadingCommand, overrides_of
from roadmap_pipeline.cli.printing import print_json
from roadmap_pipeline.cli.progress import progress
from roadmap_pipeline.messages import counted

if TYPE_CHECKING:
    from roadmap_pipeline.workspaces.run import RunOptions
    from roadmap_pipeline.workspaces.workspace import Workspace

commands = typer.Typer()

DEFINITIONS = "roadmap_pipeline.definitions"


@commands.command()
def demo(as_json: options.AsJson = False) -> None:
    """Simulate a fleet's town and a drone's view of a road, and run both."""
    from roadmap_pipeline.workspaces.run import RunOptions
    from roadmap_pipeline.workspaces.samples import define_samples

    workspace = api.workspace()
    _run_and_report(workspace, define_samples(workspace.home), RunOptions(), as_json=as_json, jobs=1)
    if not as_json:
        print("Open a report in a browser, or see the pipeline with `roadmap ui`.")


@commands.command(cls=ReadingCommand)
def add(
    context: typer.Context,
    name: options.Name,
    sources: options.Sources,
    crs: options.Crs = None,
    base: options.Base = None,
    reference: Annotated[
        Path | None, typer.Option(help="A map to score against and to find errors in.")
    ] = None,
    reference_crs: Annotated[
        str | None, typer.Option(metavar="<crs>", help="Its CRS, if it states none and it is not --crs.")
    ] = None,
    labels: options.Labels = None,
    reference_line: options.ReferenceLine = None,
    preset: options.PresetName = "default",
    assignments: options.Assignments = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace the definition, but keep its min_vehicles and dismissals."),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Define a dataset: write data/NAME/dataset.toml."""
    path = api.workspace().add(
        name,
        sources,
        crs=crs,
        base=base,
        reference=reference,
        reference_crs=reference_crs,
        labels=labels,
        reference_line=reference_line,
        preset=preset,
        settings=overrides_of(context, assignments),
        replace=replace,
    )
    if as_json:
        print_json({"dataset": name, "definition": path})
    else:
        print(f"Wrote {path}. Next: roadmap run {shlex.quote(name)}")


@commands.command()
def run(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help="The datasets to run.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every dataset whose files are at hand.")] = False,
    to: Annotated[
        str | None, typer.Option(metavar="<stage>", help="Stop after this stage, and publish nothing.")
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Publish even if a blocking check fails.")] = False,
    rescale: Annotated[bool, typer.Option("--rescale", help="Choose the CRS and the scales again.")] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Compute every stage again. Ids are kept.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many datasets run at a time.")] = None,
    preset: Annotated[
        Literal["default", "paper"] | None, typer.Option(help="Try a preset for this run.")
    ] = None,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Run datasets through Dagster, reusing every unchanged stage.

    With --set or --preset, the run's versions are kept but not published.
    """
    from roadmap_pipeline.workspaces.run import RunOptions

    if bool(names) == every:
        raise typer.BadParameter("name one or more datasets, or else pass --all.")
    workspace = api.workspace()
    chosen = [workspace.dataset(name).name for name in dict.fromkeys(names or workspace.names(fetched=True))]
    if every and (waiting := [name for name in workspace.names() if name not in chosen]):
        typer.echo(f"Skipped until they are run by name, which fetches them: {', '.join(waiting)}", err=True)
    if not chosen:
        typer.echo(
            f"There is nothing to run in {workspace.home / 'data'}. `roadmap add` defines a dataset.",
            err=True,
        )
    run_options = RunOptions(overrides_of(context, assignments), preset, accept, rescale, rebuild)
    _run_and_report(workspace, chosen, run_options, as_json=as_json, last=to, jobs=jobs)


@commands.command()
def ui(
    port: Annotated[
        int, typer.Option("--port", "-p", min=1, max=65535, help="The port on 127.0.0.1.")
    ] = 3000,
    cron: Annotated[
        str, typer.Option(envvar="ROADMAP_CRON", help="When the schedule runs. By default 0 2 * * *.")
    ] = "",
    timezone: Annotated[
        str, typer.Option(envvar="ROADMAP_TIMEZONE", help="The schedule's time zone. By default UTC.")
    ] = "",
) -> None:
    """Start Dagster's web UI, with the nightly schedule and the sensor for new datasets."""
    home = api.workspace().home
    from roadmap_pipeline.orchestration.serving import serve

    with progress(spinner=False):
        serve(DEFINITIONS, home, port, {"ROADMAP_CRON": cron, "ROADMAP_TIMEZONE": timezone})


def _run_and_report(
    workspace: "Workspace",
    names: list[str],
    run_options: "RunOptions",
    *,
    as_json: bool,
    last: str | None = None,
    jobs: int | None = None,
) -> None:
    from roadmap_pipeline.orchestration.launching import run_datasets

    reports = run_datasets(DEFINITIONS, workspace.home, names, run_options, last, progress, jobs)
    if as_json:
        print_json({name: report.stages for name, report in reports.items()})
    for name, report in reports.items():
        if report.error:
            print(f"Error: {name}: {report.error}", file=sys.stderr)
        elif not as_json:
            counts = Counter(report.stages.values())
            print(f"{name}: {counted(counts['computed'], 'stage')} computed, {counts['reused']} reused.")
            if report.is_published:
                output = workspace.dataset(name).output
                print(f"  Exports: {output}{os.sep}\n  Report:  {output / 'report.html'}")
    if any(report.error for report in reports.values()):
        raise typer.Exit(1)
