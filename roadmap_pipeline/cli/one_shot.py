"""The commands that go from files to a result in one shot, with no workspace."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import roadmap_pipeline as api
from roadmap_pipeline.cli import options
from roadmap_pipeline.cli.options import ReadingCommand, overrides_of
from roadmap_pipeline.cli.printing import print_json, print_table
from roadmap_pipeline.cli.progress import progress
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.messages import counted, suggest

if TYPE_CHECKING:
    from roadmap_pipeline.api import MapSource

commands = typer.Typer()

Map = Annotated[str, typer.Argument(metavar="MAP", help="A map file, or a dataset as NAME or NAME@VERSION.")]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="<address>", help="A Dask cluster to compute the tiles of large data on."),
]
Traces = Annotated[
    list[str] | None,
    typer.Option("--traces", metavar="<path>", help="The traces that the map file was made from."),
]


@commands.command(cls=ReadingCommand)
def inspect(
    context: typer.Context,
    sources: options.Sources,
    crs: options.Crs = None,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Show how files are read: every guess, and what is kept and dropped."""
    with progress():
        summary = api.inspect(sources, crs=crs, settings=overrides_of(context, assignments))
    if as_json:
        return print_json(summary)
    for layout in summary["layouts"]:
        files = layout["example"] + (f" and {layout['files'] - 1:,} more" if layout["files"] > 1 else "")
        print_table([(f"{files}: {layout['layout']}, {counted(layout['rows_read'], 'row')}",)])
        print_table(
            ((name.replace("_", " "), str(value)) for name, value in layout["guesses"].items()), indent="  "
        )
    print_table((f"Skipped {each['file']}", each["error"]) for each in summary["skipped"])
    print()
    return print_table(_facts_of(summary))


@commands.command(cls=ReadingCommand)
def infer(
    context: typer.Context,
    sources: options.Sources,
    output: options.MapOutput,
    base: options.Base = None,
    format_name: options.FormatName = None,
    crs: options.Crs = None,
    preset: options.PresetName = "default",
    min_vehicles: options.MinVehicles = None,
    scheduler: Scheduler = None,
    overwrite: options.Overwrite = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Turn traces into a routable map."""
    settings = overrides_of(context, assignments, min_vehicles)
    with progress():
        result = api.infer(
            sources,
            output,
            base=base,
            format=format_name,
            crs=crs,
            preset=preset,
            settings=settings,
            scheduler=scheduler,
            overwrite=overwrite,
        )
    counts = {name: len(result.tables[name]) for name in ("raw_traces", "traces", "inferred_map", "nodes")}
    fixes, traces, edges, nodes = counts.values()
    length_km = round(result.edges["length_m"].sum() / 1000, 3)
    new_km = round(result.edges["length_m"][~result.edges["in_base"]].sum() / 1000, 3) if base else None
    if as_json:
        facts = {"fixes": fixes, "traces": traces, "edges": edges, "nodes": nodes, "length_km": length_km}
        print_json({"output": output} | facts | ({"new_km": new_km} if base else {}))
    else:
        given = f"{counted(fixes, 'fix')} in {counted(traces, 'trace')}"
        shown = f"{length_km:,.1f} km of road in {counted(edges, 'edge')}"
        print(f"{given} add {new_km:,.1f} km of road to {base}." if base else f"{given} show {shown}.")
        print(f"Wrote {output}")


@commands.command(cls=ReadingCommand)
def match(
    context: typer.Context,
    sources: options.Sources,
    road_map: Annotated[
        str, typer.Option("--map", metavar="<map>", help="A map file, or a dataset as NAME or NAME@VERSION.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .gpkg; or a .geojson or .parquet for the routes alone.")
    ],
    crs: options.Crs = None,
    overwrite: options.Overwrite = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Match traces to a map: each trip's route, each fix's way, and each pass with its times."""
    from roadmap_pipeline.matching.summary import describe, summarize

    settings = overrides_of(context, assignments)
    with progress():
        found = api.match(
            sources, _map_named(road_map), output, crs=crs, settings=settings, overwrite=overwrite
        )
    summary = summarize(found.tables)
    if as_json:
        return print_json({"output": output} | summary)
    return print(f"{describe(summary)}\nWrote {output}")


@commands.command(cls=ReadingCommand)
def lanes(
    context: typer.Context,
    sources: options.Sources,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the tables and plots.")],
    crs: options.Crs = None,
    preset: options.PresetName = "default",
    labels: options.Labels = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="With --labels, also draw the ROC curve.")] = False,
    reference_line: options.ReferenceLine = None,
    overwrite: options.Overwrite = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the lanes, every fix's lane and every lane change."""
    if sweep and not labels:
        raise typer.BadParameter("it scores against labels, so give --labels too.", param_hint="--sweep")
    settings = {"evaluation_metrics.lane_sweep": sweep} | overrides_of(context, assignments)
    with progress():
        result = api.find_lanes(
            sources,
            output,
            crs=crs,
            preset=preset,
            settings=settings,
            labels=labels,
            reference_line=reference_line,
            overwrite=overwrite,
        )
    summary = result.lane_summary
    scores = {name: value for name, value in result.metrics.items() if name.startswith("lane_")}
    if as_json:
        return print_json({"output": output, **summary, "metrics": scores})
    nouns = {"lanes": "lane", "paths": "path", "junctions": "junction", "stop_lines": "stop line"}
    found = ", ".join(counted(summary[name], noun) for name, noun in nouns.items())
    print(f"Found {found} and {counted(summary['lane_changes'], 'lane change')}.")
    print(f"{int(1000 * summary['coverage']) / 10:g}% of the fixes have a lane or a path.")
    for place in summary["uncovered"]:
        where = "" if place["x"] is None else f" near {place['x']:.0f}, {place['y']:.0f}"
        print(f"  {place['share']:.1%} have none{where}: {place['reason']}.")
    _print_scores(scores)
    return print(f"Wrote {output}")


@commands.command(cls=ReadingCommand)
def evaluate(
    context: typer.Context,
    road_map: Map,
    reference: Annotated[
        str | None,
        typer.Argument(metavar="[REFERENCE]", help="The map to score against. By default a dataset's own."),
    ] = None,
    traces: Traces = None,
    held_out: Annotated[
        float,
        typer.Option(
            metavar="<share>", help="Also infer a map without this share of the traces, and match them to it."
        ),
    ] = 0.0,
    crs: options.Crs = None,
    preset: options.PresetName = "default",
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a map against a reference or, with none, against its traces."""
    settings = {"evaluation_metrics.held_out_share": held_out} | overrides_of(context, assignments)
    with progress():
        maps = _map_named(road_map), _map_named(reference) if reference else None
        result = api.evaluate(*maps, traces=traces, crs=crs, preset=preset, settings=settings)
    statement = result.tables["evaluation_scope"]["statement"].iloc[0]
    typer.echo(statement, err=as_json)
    (print_json if as_json else _print_scores)(result.metrics)


@commands.command(cls=ReadingCommand)
def diff(
    context: typer.Context,
    road_map: Map,
    reference: Annotated[str, typer.Argument(metavar="REFERENCE", help="The map to find errors in.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A GIS file, .osm for JOSM or .geojsonl for MapRoulette."),
    ] = None,
    earlier: Annotated[
        bool,
        typer.Option("--earlier", help="REFERENCE is an earlier inferred map: find new and unused roads."),
    ] = False,
    traces: Traces = None,
    crs: options.Crs = None,
    overwrite: options.Overwrite = False,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Find what a reference map gets wrong, or what changed since an earlier map."""
    settings = overrides_of(context, assignments)
    with progress():
        ours, theirs = _map_named(road_map), _map_named(reference)
        earlier = earlier or isinstance(theirs, api.Result)
        findings = api.diff(
            ours,
            theirs,
            output,
            earlier=earlier,
            traces=traces,
            crs=crs,
            settings=settings,
            overwrite=overwrite,
        )
    kinds = findings["kind"].value_counts().to_dict()
    if as_json:
        return print_json({"output": output, "findings": len(findings), "kinds": kinds})
    outcome = f", written to {output}" if output else ". Pass -o FILE to keep them."
    print(counted(len(findings), "finding") + outcome)
    return print_table(kinds.items(), indent="  ")


def _map_named(text: str) -> "MapSource":
    """A file if there is one of that name; otherwise a dataset, if there is one."""
    name, _, version = text.partition("@")
    if Path(text).is_file():
        return text
    datasets = api.workspace().names()
    if name in datasets:
        return api.load(name, version or None)
    if name.isidentifier() and not Path(text).exists():
        raise InputError(f"{text}: there is no such file or dataset. {suggest(name, datasets)}")
    return text


def _print_scores(scores: dict[str, float]) -> None:
    counts = ("_positives", "_negatives")
    rows = ((name, f"{value:9.{0 if name.endswith(counts) else 3}f}") for name, value in scores.items())
    print_table(rows, indent="  ")


def _facts_of(summary: dict[str, Any]) -> list[tuple[str, str]]:
    counts = {
        "Rows read": summary["rows_read"],
        **{f"Dropped: {reason}": count for reason, count in summary["dropped"].items()},
        "Fixes kept": summary["fixes_kept"],
        "  of them standing": summary["stopped"],
        "Traces": summary["traces"],
        "Vehicles": summary["vehicles"],
    }
    facts = [(name, "no ids" if count is None else f"{count:,}") for name, count in counts.items()]
    bounds = ", ".join(f"{each:.5f}" for each in summary["bounds"])
    period = "no dates" if summary["start"] is None else f"{summary['start']} to {summary['end']}"
    return [*facts, ("West, south, east, north", bounds), ("Time", period), ("Working CRS", summary["crs"])]
