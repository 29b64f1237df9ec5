"""The `raw_traces` stage: list the sources, parse each on its own, and combine them."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from roadmap_pipeline.traces.combining import combine_parts
from roadmap_pipeline.traces.parsing import parse_frames, parse_sources
from roadmap_pipeline.traces.settings import ParseSettings, ReadSettings
from roadmap_pipeline.traces.sources import in_batches, is_frame, list_sources


def read_traces(sources: Sequence[Any], settings: ReadSettings) -> dict[str, pd.DataFrame]:
    """Read files, folders, patterns and tables in memory to five tables.

    `raw_traces` has a row for each fix, in metres, sorted by trace and time, and `traces` one for each
    trace. `dropped` has every other row with its reason, `sources` a row for each file with its counts
    and guesses, and `site` the CRS, the mode and whether the times are dates.
    """
    return combine_parts(_parts(sources, settings.for_parsing()), settings)


def _parts(sources: Sequence[Any], settings: ParseSettings) -> Iterator[dict[str, pd.DataFrame]]:
    """A generator, so that each part's columns are released as they are combined."""
    if frames := [each for each in sources if is_frame(each)]:
        yield parse_frames(frames, settings)
    if (paths := [each for each in sources if not is_frame(each)]) or not frames:
        yield from (parse_sources(batch, settings) for batch in in_batches(list_sources(paths)))
