"""What the traces say about each edge: traffic, direction, speed, grade, spread and confidence."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.network.matching import road_sigma_m
from roadmap_pipeline.traces.scales import MAD_TO_SIGMA

MIN_PASS_M = 20.0
"""A pass counts if it drives this far, or half of a shorter edge."""
CONTRAFLOW_SHARE = 0.025
"""Fewer of an edge's passes than this going the other way are mismatches, not a second direction."""
PAIRED_CONTRAFLOW_SHARE = 0.25
PLAIN_STEP_M = 60.0
SURE_PASSES = 30
OPPOSITE_M = 40.0
OPPOSITE_COSINE = -0.9


def counted(passes: pd.DataFrame, length_m: np.ndarray) -> pd.DataFrame:
    """The passes that drive enough of their edge to count."""
    return passes[passes["driven_m"] >= np.minimum(length_m[passes["edge"]] / 2, MIN_PASS_M)]


def passes_by_direction(passes: pd.DataFrame, edges: int) -> np.ndarray:
    """A row per edge: passes forward and backward."""
    return np.bincount(2 * passes["edge"] + ~passes["forward"], minlength=2 * edges).reshape(-1, 2)


def edge_evidence(
    lines: Polylines,
    passes: pd.DataFrame,
    fixes: pd.DataFrame,
    vehicle: np.ndarray,
    in_area: np.ndarray,
    dated: bool,
    noise_m: float,
) -> pd.DataFrame:
    """A row per line, from its counted passes and matched fixes. `vehicle` is a code by trace, or -1."""
    every = pd.RangeIndex(len(lines))
    forward, backward = passes_by_direction(passes, len(lines)).T
    by_edge = passes.assign(
        vehicle=np.where(vehicle < 0, np.nan, vehicle)[passes["trace"]],
        grade=passes["rise_m"] / passes["driven_m"],
    ).groupby("edge")
    speeds = by_edge["speed_mps"]
    offsets = fixes["offset_m"].abs().groupby(fixes["edge"])
    has_opposite = _has_opposite(lines, backward <= PAIRED_CONTRAFLOW_SHARE * forward)
    plain = (passes["step_m"] < PLAIN_STEP_M) & (
        passes["driven_m"] > np.minimum(0.9 * lines.length_m[passes["edge"]], 150)
    )
    plainly_back = plain & ~passes["forward"]
    seen_back = np.bincount(passes["edge"][plainly_back], minlength=len(lines)) > 0
    share = np.where(has_opposite, PAIRED_CONTRAFLOW_SHARE, CONTRAFLOW_SHARE)
    oneway = (backward <= share * forward) & (has_opposite | ~seen_back) & ~in_area
    vehicles = by_edge["vehicle"].nunique().reindex(every, fill_value=0).astype("Int64")
    evidence = pd.DataFrame(
        {
            "oneway": oneway,
            "oneway_sure": oneway & ((forward >= SURE_PASSES) | has_opposite),
            "passes_forward": forward,
            "passes_backward": backward,
            "traces": by_edge["trace"].nunique().reindex(every, fill_value=0),
            "vehicles": vehicles.where(vehicles > 0),
            "driven_once": forward + backward <= 1,
            "first_seen": _timestamps(by_edge["time_s"].min().reindex(every), dated),
            "last_seen": _timestamps(by_edge["end_s"].max().reindex(every), dated),
            "speed_median_mps": speeds.median().round(2),
            "speed_p85_mps": speeds.quantile(0.85).round(2),
            "grade": by_edge["grade"].median().round(4),
            "spread_m": (MAD_TO_SIGMA * offsets.median()).round(2),
        },
        index=every,
    )
    held = offsets.size().reindex(every, fill_value=0).to_numpy()
    evidence["confidence"] = _confidence(evidence, held / lines.length_m, road_sigma_m(noise_m))
    return evidence.assign(in_area=in_area)


def _timestamps(time_s: pd.Series, dated: bool) -> pd.Series:
    return pd.to_datetime(time_s.round() if dated else time_s * np.nan, unit="s", utc=True).dt.as_unit("us")


def _has_opposite(lines: Polylines, oneway: np.ndarray) -> np.ndarray:
    """Lines with a one-way running against them for most of their length: the other carriageway."""
    probes, others = lines.resampled(OPPOSITE_M / 2), np.flatnonzero(oneway)
    near = LineIndex(lines.take(others), OPPOSITE_M).nearest(probes.xy, 3)
    direction = probes.direction_at(probes.line, probes.along_m)
    opposed = (
        (near.along_m > 0) & (near.east * direction[:, :1] + near.north * direction[:, 1:] < OPPOSITE_COSINE)
    ).any(1)
    return np.bincount(probes.line, opposed, len(lines)) > np.diff(probes.bounds) / 2


def _confidence(evidence: pd.DataFrame, fixes_per_m: np.ndarray, sigma_m: float) -> np.ndarray:
    odds = (fixes_per_m * 60 + 0.3) / (1 + (evidence["spread_m"].fillna(sigma_m).to_numpy() / sigma_m) ** 2)
    return (odds / (1 + odds)).round(3)
