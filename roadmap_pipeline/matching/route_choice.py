"""How drivers choose routes on a known map: by time, with few turns, and nearly always within the rules.

Costs are negative log likelihoods. They were fitted to half of the Porto trips whose routes are known, for
both accuracy and speed, at 15 to 120 s between fixes.
"""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.matching.matcher import Matcher, MatchParameters
from roadmap_pipeline.matching.network import (
    CLASS_KMH,
    KMH_PER_MPS,
    UNKNOWN_CLASS_KMH,
    Network,
    free_flow_kmh,
)

ON_KNOWN_MAP = MatchParameters(
    road_sigma_m=6.5,
    tail_freedom=8.0,
    heading_cost=1.5,
    sparse_heading_cost=0.7,
    off_road_fix_cost=9.0,
    off_road_cost_per_m=0.05,
    leave_cost=5.0,
    detour_m=65.0,
    detour_share=0.15,
    wrong_way_penalty_per_m=0.05,
    u_turn_cost=3.5,
    backing_penalty_per_m=0.09,
    expected_penalty_per_m=0.003,
    beam=3.5,
)
"""A known map lacks fewer roads than one being inferred, and its lines were not fitted to the fixes."""


class RouteChoice(NamedTuple):
    cost_per_s: float = 0.032
    """Of the time that a road takes beyond what a motorway would."""
    service_penalty_per_m: float = 0.006
    limited_penalty_per_m: float = 0.005
    """Of a road that is only for some, such as residents or buses, or of a direction that is."""
    junction_cost: float = 0.045
    offence_cost_per_step_m: float = 0.05
    offence_cost_range: tuple[float, float] = (2.5, 8.0)
    """Of making a banned turn or entering a one-way. Dense fixes can show that, so it then costs less than
    the U-turn that would explain it away. Between sparse fixes it costs more than going round a block."""


ROUTE_CHOICE = RouteChoice()


def network_matcher(network: Network, noise_m: float, step_m: float) -> Matcher:
    """The matcher for traces whose usual step is `step_m`."""
    graph, (arriving, leaving, _) = network.graph, network.graph.turns
    offence_cost = float(
        np.clip(ROUTE_CHOICE.offence_cost_per_step_m * step_m, *ROUTE_CHOICE.offence_cost_range)
    )
    is_allowed, is_junction = graph.attributes.allowed.ravel(), graph.degree[graph.start_node[leaving]] > 2
    enters_oneway = is_allowed[arriving] & ~is_allowed[leaving]
    return Matcher(
        graph,
        noise_m,
        penalty_per_m=_penalty_per_m(network),
        turn_penalty=ROUTE_CHOICE.junction_cost * is_junction + offence_cost * enters_oneway,
        bans=network.bans,
        parameters=ON_KNOWN_MAP._replace(banned_turn_cost=offence_cost),
    )


def _penalty_per_m(network: Network) -> np.ndarray:
    """By arc. A walker is as fast on one way as on another."""
    is_driven = network.mode == "drive"
    speed_kmh = np.where(is_driven, free_flow_kmh(network.roads), UNKNOWN_CLASS_KMH)
    delay_s_per_m = np.maximum(KMH_PER_MPS / speed_kmh - KMH_PER_MPS / CLASS_KMH["motorway"], 0)
    is_service = is_driven & network.marked("highway", "service")
    by_edge = ROUTE_CHOICE.cost_per_s * delay_s_per_m + ROUTE_CHOICE.service_penalty_per_m * is_service
    is_limited = network.marked("access", "limited") | network.marked("access", "closed")
    is_limited_back = is_limited | network.marked("contraflow")
    by_arc = np.column_stack([is_limited, is_limited_back]) * ROUTE_CHOICE.limited_penalty_per_m
    return (by_edge[:, None] + by_arc).ravel()
