"""What the traces say about each edge: traffic, speed, grade, spread and confidence."""

import numpy as np
import pandas as pd

from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.cleanup.tunnels import TUNNEL_WAY
from roadmap_pipeline.mapping.directions import sure_oneways
from roadmap_pipeline.traces.scales import MAD_TO_SIGMA

MIN_PASS_M = 20.0
"""A pass counts if it drives this far, or half of a shorter edge. Noise at a junction drives less."""


def pass_facts(passes: pd.DataFrame, length_m: np.ndarray, vehicle: np.ndarray) -> pd.DataFrame:
    """What `pass_statistics` needs of each pass that counts. `vehicle` has a code for each trace, or -1."""
    passes = passes[passes["driven_m"] >= np.minimum(length_m[passes["edge"]] / 2, MIN_PASS_M)]
    is_seen = passes["seen_m"] > passes["driven_m"] / 2
    return passes[["edge", "trace", "time_s", "end_s", "speed_mps"]].assign(
        passes_forward=passes["forward"],
        passes_backward=~passes["forward"],
        seen_forward=is_seen & passes["forward"],
        seen_backward=is_seen & ~passes["forward"],
        vehicle=vehicle[passes["trace"]],
        grade=passes["rise_m"] / passes["driven_m"],
    )


def pass_statistics(facts: pd.DataFrame) -> pd.DataFrame:
    """A row for each edge among the passes, which must be all of that edge's."""
    by_edge = facts.assign(vehicle=facts["vehicle"].where(facts["vehicle"] >= 0)).groupby("edge")
    return by_edge.agg(
        **{name: (name, "sum") for name in facts if name.endswith(("_forward", "_backward"))},
        traces=("trace", "nunique"),
        vehicles=("vehicle", "nunique"),
        first_s=("time_s", "min"),
        last_s=("end_s", "max"),
        speed_median_mps=("speed_mps", "median"),
        grade=("grade", "median"),
    ).assign(speed_p85_mps=by_edge["speed_mps"].quantile(0.85))


def fix_statistics(fixes: pd.DataFrame) -> pd.DataFrame:
    """The same for matched fixes."""
    return fixes["offset_m"].abs().groupby(fixes["edge"]).agg(fixes="size", offset_m="median")


def reverse_statistics(statistics: pd.DataFrame, backward: np.ndarray) -> pd.DataFrame:
    """The statistics for the same edges, with the marked ones digitised the other way."""
    swaps = {name: name.replace("_forward", "_backward") for name in statistics if name.endswith("_forward")}
    opposite = statistics.rename(columns=swaps | {back: ahead for ahead, back in swaps.items()})
    opposite["grade"] *= -1
    return pd.concat([statistics[~backward], opposite[backward]]).sort_index()


def edge_evidence(
    graph: RoadGraph, statistics: pd.DataFrame, in_area: np.ndarray, confidence: np.ndarray, dated: bool
) -> pd.DataFrame:
    """A row for each edge, from the statistics of its passes and fixes."""
    counts = statistics[
        ["passes_forward", "passes_backward", "seen_forward", "seen_backward", "traces", "vehicles"]
    ]
    forward, backward, seen_forward, seen_backward, traces, vehicles = counts.fillna(0).to_numpy(np.int64).T
    oneway = ~graph.attributes.allowed[:, 1]
    return pd.DataFrame(
        {
            "oneway": oneway,
            "oneway_sure": sure_oneways(graph, oneway, seen_forward) | (oneway & graph.attributes.fixed),
            "passes_forward": forward,
            "passes_backward": backward,
            "seen_forward": seen_forward,
            "seen_backward": seen_backward,
            "traces": traces,
            "vehicles": pd.arrays.IntegerArray(vehicles, vehicles == 0),
            "driven_once": forward + backward <= 1,
            "first_seen": _timestamps(statistics["first_s"], dated),
            "last_seen": _timestamps(statistics["last_s"], dated),
            "speed_median_mps": statistics["speed_median_mps"].round(2),
            "speed_p85_mps": statistics["speed_p85_mps"].round(2),
            "grade": statistics["grade"].round(4),
            "spread_m": (MAD_TO_SIGMA * statistics["offset_m"]).round(2),
            "confidence": confidence.round(3),
            "in_area": in_area,
            "tunnel": (graph.attributes.way == TUNNEL_WAY) & ~graph.attributes.fixed,
        }
    )


def _timestamps(time_s: pd.Series, dated: bool) -> pd.Series:
    return pd.to_datetime(time_s.round() if dated else time_s * np.nan, unit="s", utc=True).dt.as_unit("us")
