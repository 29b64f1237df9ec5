"""What the traces say about each edge: traffic, speed, grade, spread and confidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.mapping.attributes.directions import DIRECTIONS, oneways
from roadmap_pipeline.matching.matcher import road_sigma_m
from roadmap_pipeline.traces.scales import MAD_TO_SIGMA


class EvidenceParameters(NamedTuple):
    min_pass_m: float = 20.0
    """A pass counts if it drives this far, or half of a shorter edge. Noise at a junction drives less."""
    confidence_power: float = 0.4
    """Set so that confidence is near the share of such edges that are right in the public benchmarks."""


EVIDENCE = EvidenceParameters()


def pass_facts(passes: pd.DataFrame, length_m: np.ndarray, vehicle: np.ndarray) -> pd.DataFrame:
    """What `pass_statistics` needs of each pass that counts. `vehicle` has a code for each trace, or -1."""
    passes = passes[passes["driven_m"] >= np.minimum(length_m[passes["edge"]] / 2, EVIDENCE.min_pass_m)]
    is_whole = passes["driven_m"] > np.minimum(0.9 * length_m[passes["edge"]], DIRECTIONS.proof_m)
    is_proof = is_whole & (passes["step_m"] < DIRECTIONS.proof_step_m)
    return passes[["edge", "trace", "time_s", "end_s", "speed_mps"]].assign(
        passes_forward=passes["forward"],
        passes_backward=~passes["forward"],
        proofs_forward=is_proof & passes["forward"],
        proofs_backward=is_proof & ~passes["forward"],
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
    lines: Polylines, statistics: pd.DataFrame, in_area: np.ndarray, dated: bool, noise_m: float
) -> pd.DataFrame:
    """A row for each line, from the statistics of its passes and fixes."""
    counts = statistics[
        ["passes_forward", "passes_backward", "proofs_backward", "traces", "vehicles", "fixes"]
    ]
    forward, backward, proofs, traces, vehicles, fixes = counts.fillna(0).to_numpy(np.int64).T
    oneway, oneway_sure = oneways(lines, forward, backward, proofs > 0, in_area)
    evidence = pd.DataFrame(
        {
            "oneway": oneway,
            "oneway_sure": oneway_sure,
            "passes_forward": forward,
            "passes_backward": backward,
            "traces": traces,
            "vehicles": pd.arrays.IntegerArray(vehicles, vehicles == 0),
            "driven_once": forward + backward <= 1,
            "first_seen": _timestamps(statistics["first_s"], dated),
            "last_seen": _timestamps(statistics["last_s"], dated),
            "speed_median_mps": statistics["speed_median_mps"].round(2),
            "speed_p85_mps": statistics["speed_p85_mps"].round(2),
            "grade": statistics["grade"].round(4),
            "spread_m": (MAD_TO_SIGMA * statistics["offset_m"]).round(2),
        }
    )
    evidence["confidence"] = _confidence(evidence, fixes, lines.length_m, road_sigma_m(noise_m))
    return evidence.assign(in_area=in_area)


def _timestamps(time_s: pd.Series, dated: bool) -> pd.Series:
    return pd.to_datetime(time_s.round() if dated else time_s * np.nan, unit="s", utc=True).dt.as_unit("us")


def _confidence(
    evidence: pd.DataFrame, fixes: np.ndarray, length_m: np.ndarray, sigma_m: float
) -> np.ndarray:
    """The odds of an edge grow with its passes and its fixes per 100 m, and fall with their spread."""
    passes = 1 + evidence["passes_forward"] + evidence["passes_backward"]
    looseness = 1 + (evidence["spread_m"].fillna(sigma_m) / sigma_m) ** 2
    odds = (passes * 100 * (fixes + 0.5) / (length_m + EVIDENCE.min_pass_m) / looseness).to_numpy()
    return (1 - 1 / (1 + odds**EVIDENCE.confidence_power)).round(3)
