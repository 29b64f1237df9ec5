"""The options that several commands share, and how they become settings."""

from typing import Annotated, Any, Literal

import typer

from roadmap_pipeline.errors import SettingsError

Sources = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders, archives or patterns of traces.")
]
Crs = Annotated[
    str | None,
    typer.Option(
        "--crs", metavar="CRS", help='CRS of the coordinates, such as EPSG:32616; "local" for plain metres.'
    ),
]
PresetName = Annotated[
    Literal["default", "paper"], typer.Option("--preset", help='"paper" runs the methods as published.')
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="STAGE.NAME=VALUE", help="Change a setting. May be given many times."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def overrides_of(assignments: list[str] | None) -> dict[str, Any]:
    """Values stay text, for the setting's own type to convert; `none` unsets, and lists are JSON."""
    overrides: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise SettingsError(f"--set {assignment}: there is no value. Write --set stage.name=value.")
        overrides[key] = None if text.lower() in ("none", "null") else text
    return overrides
