"""The `roadmap` command: arguments, progress and messages only."""

import sys

import typer

from roadmap_pipeline.cli import one_shot
from roadmap_pipeline.errors import RoadmapError

app = typer.Typer(
    help="Vehicle traces in; a routable road map, its lanes and every lane change out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.add_typer(one_shot.commands)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A fault that the user can mend is shown without a traceback."""
    try:
        app(arguments, prog_name="roadmap")
    except RoadmapError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
