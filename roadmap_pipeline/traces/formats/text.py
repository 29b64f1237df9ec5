"""Text in blocks of whole lines, so that no file is ever in memory at once."""

import io
from collections.abc import Iterator

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.traces import limits
from roadmap_pipeline.traces.archives import Member
from roadmap_pipeline.traces.settings import ParseSettings

BLOCK_CHARS = 4 * limits.MB
MAX_CELL_LINES = 200
"""A quoted cell may hold line breaks. One with more than this is a quote that was never closed."""


def text_blocks(member: Member, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Blocks that end at the end of a line outside quotes, each with the number of its first line.

    Bytes that are not of the encoding are kept as escapes, so names that differ stay different.
    """
    encoding = encoding or "utf-8"
    member.stream.seek(0)
    stream = io.TextIOWrapper(member.stream, encoding, errors="backslashreplace")
    try:
        line = 1
        while block := stream.read(BLOCK_CHARS):
            if len(block) == BLOCK_CHARS:
                block += _rest_of_record(stream, block, line)
            if line == 1:
                block = block.lstrip("\ufeff")
                if block.count("\0", 0, 200) > min(len(block), 200) / 20:
                    raise InputError(
                        f"it is not {encoding} text. If it is Unicode from Windows, pass --encoding utf-16.",
                        settings=["encoding"],
                    )
            yield line, block
            line += block.count("\n")
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Check --encoding.", settings=["encoding"]
        ) from error
    finally:
        if not member.stream.closed:
            stream.detach()


def encoding_note(settings: ParseSettings) -> dict[str, str]:
    """The encoding, for a table's notes, if an option gives it."""
    return {"encoding": settings.encoding} if settings.encoding else {}


def _rest_of_record(stream: io.TextIOWrapper, block: str, first_line: int) -> str:
    begun = len(block) - block.rfind("\n") - 1
    lines = [stream.readline(limits.MAX_LINE_CHARS - begun + 1)]
    quotes, size = block.count('"') + lines[0].count('"'), begun + len(lines[0])
    while quotes % 2 and len(lines) < MAX_CELL_LINES and size < BLOCK_CHARS:
        lines.append(stream.readline(limits.MAX_LINE_CHARS + 1))
        quotes, size = quotes + lines[-1].count('"'), size + len(lines[-1])
    if begun + len(lines[0]) > limits.MAX_LINE_CHARS or len(lines[-1]) > limits.MAX_LINE_CHARS:
        line = first_line + block.count("\n") + len(lines) - 1
        raise InputError(
            f"line {line} is longer than the limit of {limits.MAX_LINE_CHARS // limits.MB} MB. Is it a table?"
        )
    return "".join(lines)
