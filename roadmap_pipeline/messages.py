"""The way to what the stages say. They log, and never print."""

import difflib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def counted(count: int, noun: str) -> str:
    """Such as "1 fix" and "1,200 fixes"."""
    return f"{count:,} {noun_for(count, noun)}"


def first_of(names: Sequence[str]) -> str:
    """Such as "monday.csv" and "monday.csv and 6 more"."""
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


def noun_for(count: int, noun: str) -> str:
    """The noun as it reads after `count`."""
    return noun if count == 1 else noun + ("es" if noun.endswith(("s", "x")) else "s")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(known) or 'none yet'}."


class _Forwarder(logging.Handler):
    def __init__(self, show: Callable[[logging.LogRecord], None]) -> None:
        super().__init__(logging.INFO)
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record)


@contextmanager
def messages_to(show: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Pass each message to `show`. The one that announces a stage has the attribute `stage`."""
    logger, handler = logging.getLogger("roadmap_pipeline"), _Forwarder(show)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
