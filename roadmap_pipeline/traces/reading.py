"""The `raw_traces` stage: list the sources, parse each on its own, and combine them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from roadmap_pipeline.traces.combining import combine_parts
from roadmap_pipeline.traces.parsing import parse_sources
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline.traces.sources import in_batches, list_sources

__all__ = ["combine_parts", "parse_sources", "read_traces"]


def read_traces(sources: Sequence[str | Path], settings: ReadSettings) -> dict[str, pd.DataFrame]:
    """Read files, folders and patterns to five tables.

    `raw_traces` has a row for each fix, in metres, sorted by trace and time, and `traces` one for each
    trace. `dropped` has every other row with its reason, `sources` a row for each file with its counts
    and guesses, and `site` the CRS and whether the times are dates.
    """
    # A generator, so that the part's columns are released as they are combined.
    parts = (parse_sources(batch, settings.for_parsing()) for batch in in_batches(list_sources(sources)))
    return combine_parts(parts, settings)
