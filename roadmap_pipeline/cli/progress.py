"""What the stages log, shown on standard error so that standard output holds only the result."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from roadmap_pipeline.messages import messages_to


@contextmanager
def progress(prefix: str = "", *, spinner: bool = True) -> Iterator[None]:
    """Show each message as a line. On a terminal, a spinner with a clock names the running stage instead.

    A `prefix` tells apart the lines of processes that run side by side, so those get no spinner.
    """
    has_spinner = spinner and not prefix and sys.stderr.isatty()
    with _spinner() if has_spinner else nullcontext() as show_stage:

        def show(record: logging.LogRecord) -> None:
            text = f"{prefix}{'Warning: ' if record.levelno >= logging.WARNING else ''}{record.getMessage()}"
            if show_stage and hasattr(record, "stage"):
                show_stage(text)
            else:
                sys.stderr.write(f"{text}\n")

        with messages_to(show):
            yield


@contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as display:
        task = display.add_task("Working")
        yield lambda text: display.update(task, description=text)
