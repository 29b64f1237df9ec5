"""The options that several commands share, and how they become settings."""

import inspect
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer
from typer.core import TyperCommand

from roadmap_pipeline.errors import SettingsError

Sources = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders, archives or patterns of traces.")
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A dataset: a folder under data/.")]
Crs = Annotated[
    str | None,
    typer.Option(
        metavar="<crs>", help='CRS of files that state none, such as EPSG:32616; "local" for plain metres.'
    ),
]
PresetName = Annotated[
    Literal["default", "paper"], typer.Option(help='"paper" runs the methods as published.')
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.NAME=VALUE", help="Change a setting. May be given many times."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
MapOutput = Annotated[Path, typer.Option("--output", "-o", help="The map file. Its ending gives the format.")]
FormatName = Annotated[
    str | None,
    typer.Option(
        "--format", help="gpkg, parquet, geojson, osm, pbf, josm, osrm, graphml, sumo or png, for any ending."
    ),
]
MinVehicles = Annotated[
    int | None, typer.Option(min=1, help="Privacy: leave out the roads that fewer vehicles used.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace a file that is not an unedited output of roadmap.")
]
Base = Annotated[
    Path | None, typer.Option(metavar="MAP", help="Extend this map with the roads that it lacks.")
]
Labels = Annotated[Path | None, typer.Option(help="Known lanes and lane changes to score against.")]
ReferenceLine = Annotated[Path | None, typer.Option(help="Your own lines to measure lanes from.")]
VersionName = Annotated[
    str | None,
    typer.Option("--version", help="A version that `roadmap history` lists, in place of the published one."),
]

READER_VALUES = "reader_values"


class ReadingCommand(TyperCommand):
    """A command with an option for each setting of the reader, such as --date-order.

    They are made when the command is chosen, since loading the settings would slow down `roadmap --help`.
    """

    _has_reader_options = False

    def get_params(self, ctx: Any) -> Any:
        if not self._has_reader_options:
            self._has_reader_options = True
            self.params += _reader_options()
        return super().get_params(ctx)


def overrides_of(
    context: typer.Context, assignments: list[str] | None, min_vehicles: int | None = None
) -> dict[str, Any]:
    """The reader's options and `--set`, by `stage.name`. Values stay text, for their settings to convert."""
    overrides = dict(context.meta.get(READER_VALUES, {}))
    if min_vehicles:
        overrides["exports.min_vehicles"] = min_vehicles
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--set {assignment}: there is no value. Write --set stage.name=value.")
        overrides[key.strip()] = text.strip() or text
    return overrides


def _reader_options() -> list[Any]:
    from roadmap_pipeline.traces.settings import ReadSettings

    def template() -> None: ...

    fields = {name: field for name, field in ReadSettings.model_fields.items() if name != "crs"}
    parameters = [_parameter(name, field.annotation, field.description) for name, field in fields.items()]
    template.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    holder = typer.Typer(add_completion=False)
    holder.command()(template)
    options = typer.main.get_command(holder).params
    for option in options:
        option.expose_value, option.callback = False, _remember
    return options


def _parameter(name: str, annotation: Any, description: str | None) -> inspect.Parameter:
    from roadmap_pipeline.engine.stage import kinds_of

    kinds = kinds_of(annotation)
    kind: Any = bool if bool in kinds else list[str] | None if tuple in kinds else str | None
    if Literal in kinds:
        metavar = "|".join(get_args(get_args(annotation)[0] if len(kinds) > 1 else annotation))
    else:
        metavar = "a,b,..." if tuple in kinds else "number" if float in kinds else "text"
    option = typer.Option(
        f"--{name.replace('_', '-')}", metavar=None if kind is bool else f"<{metavar}>", help=description
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def _remember(context: Any, option: Any, value: Any) -> None:
    if value:
        text = ",".join(value) if isinstance(value, list | tuple) else value
        context.meta.setdefault(READER_VALUES, {})[f"raw_traces.{option.name}"] = text
