"""When, how fast and how steeply each pass drove its edge, interpolated along the matched route."""

import numpy as np
import pandas as pd

from roadmap_pipeline.matching.result import MatchResult


def timed_passes(match: MatchResult, fixes: pd.DataFrame) -> pd.DataFrame:
    """The passes with `time_s`, `end_s`, `speed_mps`, and `rise_m` along the edge."""
    passes = match.passes
    entry_m, driven_m = passes["odometer_m"].to_numpy(), passes["driven_m"].to_numpy()
    (start_s, end_s), (start_z, end_z), device_mps = (
        match.interpolate(fixes[name], np.stack([entry_m, entry_m + driven_m]))
        for name in ("time_s", "altitude_m", "speed_mps")
    )
    return passes.assign(
        time_s=start_s,
        end_s=end_s,
        speed_mps=np.divide(driven_m, end_s - start_s, out=device_mps.mean(0), where=end_s > start_s),
        rise_m=np.where(passes["forward"], end_z - start_z, start_z - end_z),
    )
