"""What the stages log, shown on standard error so that standard output holds only the result."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class _Messages(logging.Handler):
    def __init__(self, prefix: str, show_step: Callable[[str], None] | None) -> None:
        super().__init__(logging.INFO)
        self.prefix, self.show_step = prefix, show_step

    def emit(self, record: logging.LogRecord) -> None:
        warning = "Warning: " if record.levelno >= logging.WARNING else ""
        text = f"{self.prefix}{warning}{record.getMessage()}"
        if self.show_step and hasattr(record, "stage"):
            self.show_step(text)
        else:
            print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(prefix: str = "", *, spinner: bool = True) -> Iterator[None]:
    """Show each message as a line. On a terminal, a spinner with a clock names the running stage instead."""
    logger = logging.getLogger("roadmap_pipeline")
    with ExitStack() as stack:
        show_step = stack.enter_context(_spinner()) if spinner and sys.stderr.isatty() else None
        handler = _Messages(prefix, show_step)
        stack.callback(logger.setLevel, logger.level)
        stack.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield


@contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as display:
        task = display.add_task("Working")
        yield lambda text: display.update(task, description=text)
