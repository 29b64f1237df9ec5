"""Reading in one line, with the check that every read must pass."""

import re

import numpy as np
import pandas as pd

from roadmap_pipeline.errors import RoadmapError
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline.traces.summary import summarize

FIX_COLUMNS = ["trace", "x", "y", "time_s"]


def read(*sources, **settings):
    """The stage's tables and their `summary`. Every row must be accounted for, and traces be in order.

    An error must carry as `settings` just the options that its message names.
    """
    try:
        tables = read_traces(sources, ReadSettings(**settings))
    except RoadmapError as error:
        named = {option.replace("-", "_") for option in re.findall(r"(?<!\S)--([a-z][a-z-]+)", str(error))}
        assert set(error.settings) == named
        raise
    summary, raw = summarize(tables), tables["raw_traces"]
    assert summary["rows_read"] == summary["fixes_kept"] + sum(summary["dropped"].values())
    assert (
        np.array_equal(raw["trace"].unique(), tables["traces"]["trace"])
        and raw["trace"].is_monotonic_increasing
    )
    assert not (np.diff(raw["time_s"])[np.diff(raw["trace"]) == 0] <= 0).any()
    return tables | {"summary": summary, "guesses": summary["layouts"][0]["guesses"]}


def read_text(folder, content, name="export.csv", **settings):
    """Read a text, bytes or a table saved as CSV."""
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read(folder / name, **settings)


def assert_same_fixes(one, other, columns=FIX_COLUMNS, atol=0.0):
    np.testing.assert_allclose(one["raw_traces"][columns], other["raw_traces"][columns], rtol=0, atol=atol)
