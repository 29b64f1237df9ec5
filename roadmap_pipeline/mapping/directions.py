"""Which directions of an edge are driven, judged mainly by the passes that fixes show.

Between sparse fixes the matcher fills in the shortest route, and so drives one-way streets backwards. Even a
short step straight back along a street can be a drive round the block. A learned model weighs the seen and
the filled passes of each direction, on the edge and along its street, against those of the other.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from roadmap_pipeline.graph.parallel import COMPETING_M, Neighbours, carry
from roadmap_pipeline.graph.road_graph import RoadGraph
from roadmap_pipeline.mapping.models import load_model
from roadmap_pipeline.matching.result import MatchResult


class DirectionParameters(NamedTuple):
    dense_step_m: float = 60.0
    """A shorter step leaves no time to go round a block."""
    long_step_m: float = 200.0
    """Nor is a longer one that runs straight likely to have come by another street."""
    street_edges: int = 4
    street_decay: float = 0.7
    """A direction is pooled over this many edges straight on each way, each counting this share of
    the last."""
    contraflow_penalty_per_m: float = 0.012
    """The matcher's extra cost in a direction that is surely not driven. It is less than leaving the graph
    costs, so that fixes can still show the direction to be open."""
    quiet_passes: float = 6.0
    quiet_odds: float = 0.6
    busy_passes: float = 60.0
    busy_odds: float = 6.0
    """The odds that a direction needs to be opened, against quiet and against busy oncoming traffic. Driving
    against a one-way is the worse the busier it is."""
    proof_passes: float = 0.8
    proof_odds: float = 0.3
    """Where most steps are short, nearly one whole pass shows a direction, unless its odds are
    below these."""
    sure_paired_passes: int = 8
    sure_median_m: float = 10.0
    """Two carriageways are surely one-way with this many passes each, this far apart."""
    sure_passes: int = 60
    roaming_share: float = 0.75
    """A lone road is, with this many passes, if the fleet drives this share of such busy roads both ways."""


DIRECTIONS = DirectionParameters()


class Flows(NamedTuple):
    """A row for each edge and a column for each direction. A pass counts by the share that it drives."""

    passes: np.ndarray
    seen: np.ndarray
    """The passes that fixes show."""
    dense: np.ndarray
    long: np.ndarray
    """Those of them that short steps show, and those that long steps show."""

    @classmethod
    def of(cls, match: MatchResult, graph: RoadGraph, weight: np.ndarray | float = 1.0) -> "Flows":
        driven_m, seen_m, step_m = (
            match.passes["driven_m"].to_numpy(),
            match.passes["seen_m"].to_numpy(),
            match.pass_step_m,
        )
        is_dense, is_long = step_m < DIRECTIONS.dense_step_m, step_m > DIRECTIONS.long_step_m
        arc, length_m = match.pass_arc, graph.lines.length_m[:, None]
        parts_m = driven_m, seen_m, seen_m * is_dense, seen_m * is_long
        return cls(*(np.bincount(arc, m * weight, 2 * len(graph)).reshape(-1, 2) / length_m for m in parts_m))


def direction_features(graph: RoadGraph, flows: Flows, neighbours: Neighbours) -> pd.DataFrame:
    """A row for each arc: its own traffic, that of its street, and the same for the oncoming direction."""
    arc, opposite = np.arange(2 * len(graph)), graph.straight_on()
    own = {name: counts.ravel() for name, counts in flows._asdict().items()}
    for name in ("passes", "seen", "long"):
        ahead, behind = np.zeros((2, len(arc)))
        for _ in range(DIRECTIONS.street_edges):
            ahead = DIRECTIONS.street_decay * carry(own[name] + ahead, opposite[arc ^ 1], 0)
            behind = DIRECTIONS.street_decay * carry((own[name] + behind)[arc ^ 1], opposite, 0)
        own |= {
            f"more_{name}_onward": np.maximum(ahead, behind),
            f"less_{name}_onward": np.minimum(ahead, behind),
        }
    beside = neighbours.parallel_within(COMPETING_M)
    on_parallel = [
        neighbours.mean_by_edge((neighbours.heading_alike(flows.seen, way) * beside).max(1)) for way in (0, 1)
    ]
    own["seen_on_parallel"] = np.column_stack(on_parallel).ravel()
    oncoming = {f"oncoming_{name}": values[arc ^ 1] for name, values in own.items()}
    for name in ("seen", "long", "more_long_onward", "less_long_onward", "more_seen_onward"):
        own[f"{name}_share"] = (own[name] + 0.5) / (own[name] + own[name][arc ^ 1] + 1)
    is_dead_end = graph.is_dead_end.any(1)
    return pd.DataFrame(
        own | oncoming | {"length_m": graph.lines.length_m.repeat(2), "dead_end": is_dead_end.repeat(2)}
    )


def direction_log_odds(graph: RoadGraph, flows: Flows, neighbours: Neighbours) -> np.ndarray:
    """By edge and direction, the log odds that it is really driven."""
    return load_model("directions").log_odds(direction_features(graph, flows, neighbours)).reshape(-1, 2)


def contraflow_penalty_per_m(graph: RoadGraph, flows: Flows, neighbours: Neighbours) -> np.ndarray:
    """By arc, a cost that keeps filled-in routes out of the less likely direction of an edge."""
    probability = expit(direction_log_odds(graph, flows, neighbours))
    doubt = 1 - probability / probability.max(1, keepdims=True)
    return DIRECTIONS.contraflow_penalty_per_m * (doubt * ~graph.attributes.fixed[:, None]).ravel()


def open_directions(graph: RoadGraph, flows: Flows) -> np.ndarray:
    """By edge and direction, whether a router may drive it. The likelier direction is always open."""
    log_odds = direction_log_odds(graph, flows, Neighbours(graph.lines, COMPETING_M))
    log_odds[flows.passes == 0] = -np.inf
    traffic = np.log([DIRECTIONS.quiet_passes, DIRECTIONS.busy_passes])
    needed = np.interp(
        np.log1p(flows.passes[:, ::-1]), traffic, np.log([DIRECTIONS.quiet_odds, DIRECTIONS.busy_odds])
    )
    is_dense = 2 * flows.dense.sum(1, keepdims=True) > flows.passes.sum(1, keepdims=True)
    needed[is_dense & (flows.dense > DIRECTIONS.proof_passes)] = np.log(DIRECTIONS.proof_odds)
    is_open = (log_odds > needed) | (log_odds.argmax(1)[:, None] == np.arange(2))
    return np.where(graph.attributes.fixed[:, None], graph.attributes.allowed, is_open)


def sure_oneways(graph: RoadGraph, oneway: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The one-way edges for which a legal one-way is likely, given the passes `seen` along each."""
    neighbours, length_m = Neighbours(graph.lines, COMPETING_M), graph.lines.length_m

    def has_opposite(among: np.ndarray, beyond_m: float) -> np.ndarray:
        beside = neighbours.parallel_within(COMPETING_M) & ~neighbours.parallel_within(beyond_m)
        opposed = beside & (neighbours.cosine < 0) & carry(among, neighbours.near.line, False)
        return neighbours.mean_by_edge(opposed.any(1)) > 0.5

    # A fleet on fixed rounds drives most streets one way, so its silence says nothing.
    is_busy = (seen >= DIRECTIONS.sure_passes) & ~has_opposite(oneway, 0.0)
    roams = length_m[is_busy & ~oneway].sum() > DIRECTIONS.roaming_share * length_m[is_busy].sum()
    well_driven = oneway & (seen >= DIRECTIONS.sure_paired_passes)
    return well_driven & (has_opposite(well_driven, DIRECTIONS.sure_median_m) | (is_busy & roams))
