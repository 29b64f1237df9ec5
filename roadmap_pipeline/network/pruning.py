"""Drop the edges that the traces can do without.

An edge's worth is how much less likely its passes become when they are matched again with the edge
closed. Its price grows with its length, with the traffic beside it, whose strays could have drawn
it, and with the fixes that it should hold and does not, as on a shortcut across a bend.
"""

import numpy as np

from roadmap_pipeline.geometry.kernels import inner_kernel
from roadmap_pipeline.geometry.runs import bounds_of, spread
from roadmap_pipeline.geometry.draws import draws
from roadmap_pipeline.network.decoding import Roads, Search, Trellis, forward, new_search
from roadmap_pipeline.network.matching import INDEPENDENT_M, OFF_ROAD_COST_PER_M, OFF_ROAD_FIX_COST
from roadmap_pipeline.network.traffic import Traffic

TESTED_PASSES = 10
MARGIN_M = 100.0
BASE_PASSES = 0.3
DEAD_END_M = 90.0
NODE_PRICE_M = 30.0
EMPTY_PRICE = 1.0


def needed_edges(traffic: Traffic) -> np.ndarray:
    """Which edges are worth their price. The least driven are tried first, and stay closed once dropped."""
    graph, track, passes = traffic.graph, traffic.track, traffic.match.passes
    edge, first, last = (passes[name].to_numpy() for name in ("edge", "first", "last"))
    count = np.bincount(edge, minlength=len(graph))
    total = np.bincount(edge, traffic.weight[first], len(graph))
    total -= (total - count) / np.sqrt(np.maximum(count, 1))
    tested = np.lexsort((draws(track.xy[first]), edge))[spread(count)[1] < TESTED_PASSES]
    first, last = first[tested], last[tested]
    odometer_m, piece = np.cumsum(track.step_m), np.searchsorted(track.bounds, first, side="right")
    low = np.maximum(np.searchsorted(odometer_m, odometer_m[first] - MARGIN_M) - 1, track.bounds[piece - 1])
    high = np.minimum(np.searchsorted(odometer_m, odometer_m[last] + MARGIN_M) + 1, track.bounds[piece])

    roads = traffic.matcher.roads._replace(toll_per_m=traffic.matcher.roads.toll_per_m.copy())
    roads.toll_per_m[traffic.surroundings.twins(traffic.side).repeat(2)] = np.inf
    back, jumped = np.zeros((2, (high - low).max(initial=0), traffic.trellis.emission.shape[1]), np.int8)
    order = np.lexsort((-graph.lines.length_m, traffic.passes))
    bounds = bounds_of(np.minimum(count, TESTED_PASSES))
    price = _price(traffic) / np.maximum(total, 1)
    _close_spare(roads, traffic.trellis, new_search(roads), order, bounds, low, high, price, back, jumped)
    return np.isfinite(roads.toll_per_m[::2])


def _price(traffic: Traffic) -> np.ndarray:
    lines, passes, edges = traffic.graph.lines, traffic.match.passes, len(traffic.graph)

    first, last = passes["first"].to_numpy(), passes["last"].to_numpy()
    odometer_m = np.cumsum(traffic.track.step_m)
    step_m = np.maximum(odometer_m[last] - odometer_m[first], 1) / np.maximum(last - first, 1)
    expected = np.bincount(
        passes["edge"], (passes["to_m"] - passes["from_m"]).abs() / step_m * traffic.weight[first], edges
    )
    held = np.bincount(traffic.matched("edge"), traffic.weight[traffic.on_road], edges)
    missing = np.maximum(np.sqrt(expected) - np.sqrt(held), 0) ** 2
    per_step_m = np.bincount(passes["edge"], 1 / np.maximum(step_m, INDEPENDENT_M), edges) / np.maximum(
        np.bincount(passes["edge"], minlength=edges), 1
    )
    pass_worth_per_m = OFF_ROAD_COST_PER_M + OFF_ROAD_FIX_COST * per_step_m
    dead_end = (traffic.graph.degree[traffic.graph.ends] == 1).sum(1)
    length_m = lines.length_m + NODE_PRICE_M + DEAD_END_M * dead_end
    return length_m * pass_worth_per_m * (BASE_PASSES + traffic.surroundings.strays) + EMPTY_PRICE * missing


@inner_kernel
def _close_spare(
    roads: Roads,
    trellis: Trellis,
    search: Search,
    order: np.ndarray,
    bounds: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    price: np.ndarray,
    back: np.ndarray,
    jumped: np.ndarray,
) -> None:
    """Close each edge whose tested passes, the fixes `low:high`, lose less than `price` each without it."""
    toll = roads.toll_per_m
    for edge in order:
        open_forward, open_backward = toll[2 * edge], toll[2 * edge + 1]
        loss, budget = 0.0, price[edge] * (bounds[edge + 1] - bounds[edge])
        for test in range(bounds[edge], bounds[edge + 1]):
            loss -= forward(roads, trellis, search, low[test], high[test], back, jumped)[0]
            toll[2 * edge] = toll[2 * edge + 1] = np.inf
            loss += forward(roads, trellis, search, low[test], high[test], back, jumped)[0]
            toll[2 * edge], toll[2 * edge + 1] = open_forward, open_backward
            if loss > budget:
                break
        if loss <= budget:
            toll[2 * edge] = toll[2 * edge + 1] = np.inf
