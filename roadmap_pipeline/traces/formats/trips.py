"""A fast path for the map construction benchmarks, which have thousands of tiny `trip_N.txt` files."""

import io
import json
import re

import numpy as np

from roadmap_pipeline.geometry import projection
from roadmap_pipeline.traces.archives import IN_MEMORY_BYTES, Member
from roadmap_pipeline.traces.columns.layouts import TRIPS
from roadmap_pipeline.traces.columns.rows import NO_IDS, Rows
from roadmap_pipeline.traces.settings import ParseSettings

GUESSES = {f"{role}_column": TRIPS.facts[f"{role}_column"] for role in ("x", "y", "time", "vehicle")}


def read_trip(member: Member, settings: ParseSettings) -> Rows | None:
    """Read a clean trip file in metres, faster than the general reader does; None for any other file."""
    if not re.match(TRIPS.file_name, member.name) or settings.crs is None or len(settings.options()) > 1:
        return None
    crs = projection.crs_name(settings.crs)
    data = member.stream.read(IN_MEMORY_BYTES)
    member.stream.seek(0)
    if data.translate(None, b"0123456789.- \r\n") or not data.strip() or len(data) == IN_MEMORY_BYTES:
        return None
    try:
        values = np.loadtxt(io.StringIO(data.decode()), comments=None, ndmin=2)
    except ValueError:
        return None
    count = data.rstrip().count(b"\n") + 1
    if values.shape != (count, 3) or not np.isfinite(values).all() or projection.is_geographic(crs):
        return None
    columns = {"x": values[:, 0], "y": values[:, 1], "time_s": values[:, 2], "line": np.arange(1, count + 1)}
    columns |= {"reason": np.zeros(count, np.int8), "track": np.zeros(count, np.int32)}
    guesses = {"delimiter": "space", "crs": crs, **GUESSES, "time_unit": "s"}
    return Rows({"layout": TRIPS.name, "crs": crs, "guesses": json.dumps(guesses)}, columns, [NO_IDS])
