"""The commands that read and tidy what runs have stored."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import roadmap_pipeline as api
from roadmap_pipeline.cli import options
from roadmap_pipeline.cli.options import overrides_of
from roadmap_pipeline.cli.printing import print_json, print_table
from roadmap_pipeline.cli.progress import progress
from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.messages import counted

if TYPE_CHECKING:
    from roadmap_pipeline.store.versions import Version

commands = typer.Typer()

OptionalName = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A dataset. By default, all.")]
SHOWN_ROWS = 200
"""The most rows of a query that are printed as a table."""


@commands.command()
def status(name: OptionalName = None, as_json: options.AsJson = False) -> None:
    """Show what is current, what is stale, and why."""
    workspace = api.workspace()
    statuses = {each: workspace.status(each) for each in ([name] if name else workspace.names())}
    if as_json:
        return print_json({each: asdict(found) for each, found in statuses.items()})
    if not statuses:
        print(f"There is no dataset in {workspace.home / 'data'}. `roadmap add` defines one.")
    print_table((each, found.state, found.reason.replace("\n", " ")) for each, found in statuses.items())
    if name and (stages := statuses[name].stages):
        rows = [
            (stage, each.state, each.version, each.published, "; ".join(each.reasons))
            for stage, each in stages.items()
        ]
        print()
        print_table(rows, ["stage", "state", "current", "published", "why"])
    return None


@commands.command()
def history(name: options.Name, as_json: options.AsJson = False) -> None:
    """List the kept versions: what made each, when, and in what time."""
    from roadmap_pipeline.workspaces.status import differences

    workspace = api.workspace()
    versions, stages = workspace.history(name), workspace.status(name).stages
    published = workspace.dataset(name).read_state().published.values()
    current = [each.version for each in stages.values()]
    before: dict[str, Version] = {}
    rows: list[dict[str, Any]] = []
    for each in versions:
        why = differences(before[each.stage], each) if each.stage in before else []
        marks = {"current": each.version in current, "published": each.version in published}
        rows.append(
            each.model_dump(exclude={"tables"}) | marks | {"rows": each.tables[each.stage].rows, "why": why}
        )
        before[each.stage] = each
    if as_json:
        return print_json(rows)
    if not rows:
        return print(f"No version of {name} is kept yet. `roadmap run {name}` makes the first.")
    headers = ["created (UTC)", "stage", "version", "code", "rows", "seconds", "is", "why"]
    return print_table(map(_history_line, rows), headers)


@commands.command()
def sql(
    name: options.Name,
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help='DuckDB SQL. "SHOW TABLES" lists the tables.')
    ],
    version: options.VersionName = None,
    as_json: options.AsJson = False,
) -> None:
    """Query a dataset's stages and their lineage."""
    with progress(spinner=False):
        rows = api.workspace().sql(name, query, version)
    if as_json:
        return print_json(rows.to_dict("records"))
    print_table(rows.head(SHOWN_ROWS).itertuples(index=False), list(rows.columns))
    if len(rows) > SHOWN_ROWS:
        print(f"... and {counted(len(rows) - SHOWN_ROWS, 'more row')}. --json prints them all.")
    return None


@commands.command()
def export(
    context: typer.Context,
    name: options.Name,
    output: options.MapOutput,
    format_name: options.FormatName = None,
    version: options.VersionName = None,
    min_vehicles: options.MinVehicles = None,
    overwrite: options.Overwrite = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a dataset's stored map in any format."""
    settings = overrides_of(context, assignments, min_vehicles)
    with progress():
        files = api.workspace().export(
            name, output, format_name, version=version, settings=settings, overwrite=overwrite
        )
    if as_json:
        print_json({"files": files})
    else:
        print(f"Wrote {', '.join(map(str, files))}")


@commands.command()
def dismiss(
    name: options.Name,
    finding: Annotated[
        str,
        typer.Argument(
            metavar="FINDING|FILE", help="A finding_id, or the file of verdicts that the report saves."
        ),
    ],
) -> None:
    """Mark findings as false, so that later runs leave them out."""
    with progress(spinner=False):
        count = api.workspace().dismiss(name, finding)
    next_step = f" `roadmap run {shlex.quote(name)}` updates the findings and the report." if count else ""
    print(f"Dismissed {counted(count, 'finding')}.{next_step}")


@commands.command()
def prune(
    name: OptionalName = None,
    keep: Annotated[
        int, typer.Option(min=0, help="Also keep this many of each stage's newest versions.")
    ] = 0,
    as_json: options.AsJson = False,
) -> None:
    """Delete all that the current and published results do not need. Maps that were published stay."""
    workspace, pruned, faults = api.workspace(), {}, []
    with progress(spinner=False):
        for each in [name] if name else workspace.names():
            try:
                pruned[each] = workspace.prune(each, keep)
            except RoadmapError as error:
                faults.append(f"{each} was not pruned: {error}")
    if as_json:
        print_json({each: asdict(result) for each, result in pruned.items()})
    else:
        for each, result in pruned.items():
            freed = f"{result.freed_bytes / 1e6:,.1f} MB"
            print(f"{each}: removed or archived {counted(result.versions, 'version')} and freed {freed}.")
    if faults:
        raise RoadmapError("\n".join(faults))


def _history_line(row: dict[str, Any]) -> list[Any]:
    marks = ", ".join(mark for mark in ("current", "published", "archived") if row[mark])
    facts = [row[name] for name in ("stage", "version", "code_version", "rows")]
    created = f"{row['created']:%Y-%m-%d %H:%M:%S}"
    return [created, *facts, round(row["seconds"], 1), marks, "; ".join(row["why"])]
