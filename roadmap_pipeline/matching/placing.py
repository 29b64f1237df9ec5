"""Choose the fixes that decide a route, and then place every fix on it."""

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.batches import rows_of, sample_rows
from roadmap_pipeline.compute.runs import starts_run
from roadmap_pipeline.geometry.angles import dot, norm
from roadmap_pipeline.geometry.nearest import END_M
from roadmap_pipeline.geometry.polylines import thinned
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.matching.result import MatchResult
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.split_settings import SplitSettings
from roadmap_pipeline.traces.splitting import split_traces

MAX_STEP_M = 10_000.0
"""A map can bridge a far longer step than inference can. Past this, the route would be a mere guess."""
MAX_SPIKY_STEP_M = 50.0
"""Where usual steps are longer, a fix that leaps out and back is more often a real errand than an outlier."""
MIN_STEP_SIGMAS = 6.0
"""Over a step shorter than this many times the noise, a vehicle can seem to turn back."""


def split_for_matching(tables: Tables, settings: SplitSettings) -> dict[str, pd.DataFrame]:
    """`split_traces` with the defaults that suit a known map. Each stop keeps its first fix."""
    raw = tables["raw_traces"]
    sample = rows_of(raw[["trace", "x", "y", "stopped"]], sample_rows(len(raw)))
    steps = sample[["trace", "x", "y"]].diff()[~sample["stopped"]].query("trace == 0")
    is_dense = np.hypot(steps["x"], steps["y"]).median() < MAX_SPIKY_STEP_M
    defaults = {"max_step_m": MAX_STEP_M, "drop_spikes": bool(is_dense)}
    stopped = raw["stopped"].to_numpy()
    standing = raw.assign(stopped=stopped & ~starts_run(stopped, raw["trace"].to_numpy()))
    chosen = SplitSettings.model_validate(defaults | settings.model_dump(exclude_unset=True))
    split = split_traces({**tables, "raw_traces": standing}, chosen)
    fixes, min_step_m = split["split_traces"], MIN_STEP_SIGMAS * split["scales"]["noise_m"].item()
    starts, xy = starts_run(fixes["piece"].to_numpy()), np.column_stack([fixes["x"], fixes["y"]])
    kept = thinned(xy, starts, np.ones(len(fixes), bool), min_step_m) | np.roll(starts, -1)
    return split | {"split_traces": fixes[kept]}


def place_fixes(graph: RoadGraph, match: MatchResult, matched: np.ndarray, xy: np.ndarray) -> pd.DataFrame:
    """A row for each fix of `xy`, of which the rows `matched`, starting with 0, are those of the match.

    The columns are the row of its `pass` (-1 off the graph), `odometer_m`, `along_m`, `distance_m`, and `x`
    and `y` on the road. Any other fix is put on the route just ahead of the matched fix before it.
    """
    passes = {name: column.to_numpy() for name, column in match.passes.items()}
    before = np.searchsorted(matched, np.arange(len(xy)), side="right") - 1
    fix = np.flatnonzero(match.fixes["edge"].to_numpy()[before] >= 0)
    before = before[fix]
    edge, forward, along_m, fix_m = (
        match.fixes[name].to_numpy()[before] for name in ("edge", "forward", "along_m", "odometer_m")
    )
    route_m = np.append((match.fixes["odometer_m"].diff().where(match.fixes["joined"], 0))[1:], 0)
    ahead_m = dot(xy[fix] - xy[matched[before]], graph.lines.direction_at(edge, along_m))
    odometer_m = np.maximum.accumulate(
        fix_m + np.clip(np.where(forward, ahead_m, -ahead_m), 0, route_m[before])
    )

    own = np.searchsorted(passes["first"] + ~starts_run(passes["run"]), before, side="right") - 1
    row = np.maximum(own, np.searchsorted(passes["odometer_m"], odometer_m - END_M) - 1)
    into_m = odometer_m - passes["odometer_m"][row]
    along_m = passes["from_m"][row] + np.where(passes["forward"][row], into_m, -into_m)
    place = graph.lines.point_at(passes["edge"][row], along_m)
    columns = {"pass": row, "odometer_m": odometer_m, "along_m": along_m, "distance_m": norm(xy[fix] - place)}
    placed = pd.DataFrame(columns | {"x": place[:, 0], "y": place[:, 1]}, fix).reindex(range(len(xy)))
    return placed.assign(**{"pass": placed["pass"].fillna(-1).astype(np.int64)})
