"""What the traces say about each edge: traffic, direction, speed, grade, spread and confidence."""

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines, tangents
from roadmap_pipeline.mapping.matching import road_sigma_m
from roadmap_pipeline.traces.scales import MAD_TO_SIGMA

MIN_PASS_M = 20.0
"""A pass counts if it drives this far, or half of a shorter edge."""
CONTRAFLOW_SHARE = 0.025
"""Fewer of an edge's passes than this going the other way are mismatches, not a second direction."""
PAIRED_CONTRAFLOW_SHARE = 0.25
"""The same beside an opposite carriageway, whose fixes are easily matched to the wrong side."""
PLAIN_STEP_M, PLAIN_PASS_M = 60.0, 150.0
"""But one pass of dense fixes, over this length or nearly the whole edge, proves a direction."""
OPPOSITE_M, OPPOSITE_COSINE = 40.0, -0.9
SURE_PAIRED_PASSES, SURE_MEDIAN_M = 8, 10.0
"""Two carriageways are surely one-way with this many passes each, this far apart."""
SURE_PASSES, ROAMING_SHARE = 60, 0.75
"""A lone road is, with this many passes, if the fleet drives this share of such busy roads both ways."""
CONFIDENCE_POWER = 0.4
"""Set so that confidence is near the share of such edges that are right in the public benchmarks."""


def counted(passes: pd.DataFrame, length_m: np.ndarray) -> pd.DataFrame:
    """The passes that drive enough of their edge to count."""
    return passes[passes["driven_m"] >= np.minimum(length_m[passes["edge"]] / 2, MIN_PASS_M)]


def passes_by_direction(passes: pd.DataFrame, edges: int) -> np.ndarray:
    """A row per edge: passes forward and backward."""
    return np.bincount(2 * passes["edge"] + ~passes["forward"], minlength=2 * edges).reshape(-1, 2)


def pass_facts(passes: pd.DataFrame, length_m: np.ndarray, vehicle: np.ndarray) -> pd.DataFrame:
    """What `pass_statistics` needs of each counted pass. `vehicle` is a code by trace, or -1."""
    whole = passes["driven_m"] > np.minimum(0.9 * length_m[passes["edge"]], PLAIN_PASS_M)
    return passes[["edge", "forward", "trace", "time_s", "end_s", "speed_mps"]].assign(
        vehicle=vehicle[passes["trace"]],
        grade=passes["rise_m"] / passes["driven_m"],
        plainly_back=whole & (passes["step_m"] < PLAIN_STEP_M) & ~passes["forward"],
    )


def pass_statistics(facts: pd.DataFrame) -> pd.DataFrame:
    """A row for each edge among the passes, which must be all of that edge's."""
    by_edge = facts.assign(vehicle=facts["vehicle"].where(facts["vehicle"] >= 0)).groupby("edge")
    return by_edge.agg(
        passes=("forward", "size"),
        forward=("forward", "sum"),
        plainly_back=("plainly_back", "sum"),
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


def edge_evidence(
    lines: Polylines, statistics: pd.DataFrame, in_area: np.ndarray, dated: bool, noise_m: float
) -> pd.DataFrame:
    """A row per line, from the statistics of its passes and fixes, which are NaN where it has none."""
    counts = statistics[["passes", "forward", "plainly_back", "traces", "vehicles", "fixes"]]
    passes, forward, plainly_back, traces, vehicles, held = counts.fillna(0).to_numpy(np.int64).T
    backward = passes - forward
    oneway, oneway_sure = _direction(lines, forward, backward, plainly_back > 0, in_area)
    evidence = pd.DataFrame(
        {
            "oneway": oneway,
            "oneway_sure": oneway_sure,
            "passes_forward": forward,
            "passes_backward": backward,
            "traces": traces,
            "vehicles": pd.arrays.IntegerArray(vehicles, vehicles == 0),
            "driven_once": passes <= 1,
            "first_seen": _timestamps(statistics["first_s"], dated),
            "last_seen": _timestamps(statistics["last_s"], dated),
            "speed_median_mps": statistics["speed_median_mps"].round(2),
            "speed_p85_mps": statistics["speed_p85_mps"].round(2),
            "grade": statistics["grade"].round(4),
            "spread_m": (MAD_TO_SIGMA * statistics["offset_m"]).round(2),
        }
    )
    evidence["confidence"] = _confidence(evidence, held, lines.length_m, road_sigma_m(noise_m))
    return evidence.assign(in_area=in_area)


def _timestamps(time_s: pd.Series, dated: bool) -> pd.Series:
    return pd.to_datetime(time_s.round() if dated else time_s * np.nan, unit="s", utc=True).dt.as_unit("us")


def _direction(
    lines: Polylines, forward: np.ndarray, backward: np.ndarray, seen_back: np.ndarray, in_area: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which edges were seen one way only, and for which of those a legal one-way is likely."""
    carriageway = backward <= PAIRED_CONTRAFLOW_SHARE * forward
    paired = _has_opposite(lines, carriageway, 0.0)
    oneway = np.where(paired, carriageway, (backward <= CONTRAFLOW_SHARE * forward) & ~seen_back) & ~in_area

    # A fleet on fixed rounds drives most streets one way, so its silence says nothing.
    busy = (forward >= SURE_PASSES) & ~paired
    roams = lines.length_m[busy & ~oneway].sum() > ROAMING_SHARE * lines.length_m[busy].sum()
    well_driven = oneway & (forward >= SURE_PAIRED_PASSES)
    return oneway, well_driven & (_has_opposite(lines, well_driven, SURE_MEDIAN_M) | (busy & roams))


def _has_opposite(lines: Polylines, among: np.ndarray, beyond_m: float) -> np.ndarray:
    """Lines with one of those marked running against them for most of their length: the other carriageway."""
    probes, others = lines.resampled(OPPOSITE_M / 2), lines.take(np.flatnonzero(among))
    near = LineIndex(others, OPPOSITE_M).nearest(probes.xy, 3)
    opposed = (near.cosine(tangents(probes.xy, probes.line)) < OPPOSITE_COSINE) & near.abreast(others)
    opposed &= np.abs(near.offset_m) > beyond_m
    return np.bincount(probes.line, opposed.any(1), len(lines)) > np.diff(probes.bounds) / 2


def _confidence(evidence: pd.DataFrame, held: np.ndarray, length_m: np.ndarray, sigma_m: float) -> np.ndarray:
    """The odds of an edge grow with its passes and its fixes per 100 m, and fall with their spread."""
    passes = 1 + evidence["passes_forward"] + evidence["passes_backward"]
    looseness = 1 + (evidence["spread_m"].fillna(sigma_m) / sigma_m) ** 2
    odds = (passes * 100 * (held + 0.5) / (length_m + MIN_PASS_M) / looseness).to_numpy() ** CONFIDENCE_POWER
    return (odds / (1 + odds)).round(3)
