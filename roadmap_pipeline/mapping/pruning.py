"""Drop the edges that the traces can do without.

An edge's worth is how much less likely its passes become when they are matched again with the edge
closed. Its price grows with its length, with the traffic beside it, whose strays could have drawn
it, with the fixes that it should hold and does not, as on a shortcut across a bend, and with those
that it takes from a road just beside it.
"""

import numpy as np

from roadmap_pipeline.compute.kernels import inner_kernel
from roadmap_pipeline.compute.runs import bounds_of, expand_runs
from roadmap_pipeline.mapping.decoding import Roads, Search, Trail, Trellis, forward, new_search, new_trail
from roadmap_pipeline.mapping.matching import OFF_ROAD_COST_PER_M, OFF_ROAD_FIX_COST
from roadmap_pipeline.mapping.track import INDEPENDENT_M
from roadmap_pipeline.mapping.traffic import Traffic

TESTED_PASSES = 6
"""Of each edge; they stand for all of its passes."""
MARGIN_M = 140.0
"""Each is matched again from this far before the edge to this far after, so that it can go round."""
BASE_PASSES = 0.3
"""With no road near, an edge costs this share of what one pass gains by it: a clean trace makes a road."""
NODE_M, DEAD_END_M = 60.0, 70.0
"""An edge is priced as this much longer for its nodes, and again for each end that leads nowhere."""
MIDDLE_SHARE = 0.6
"""A shortcut's ends hold the fixes of the road that it leaves, so its middle is also judged alone."""
LUCK, EMPTY_MIDDLE_COST = 1.0, 10.0
"""The root of a count varies by a half, so it may fall `LUCK` short. The square of the rest costs this."""
DOUBLE_COST = 4.0
"""Of a fix on a road's double: two lines fit any noise better than one."""


def needed_edges(traffic: Traffic, caution: float) -> np.ndarray:
    """Which edges are worth `caution` times their price. The least driven go first, and stay closed."""
    graph, passes = traffic.graph, traffic.match.passes
    edge, first = passes["edge"].to_numpy(), passes["first"].to_numpy()
    count = np.bincount(edge, minlength=len(graph))
    tested = np.argsort(edge + traffic.track.draws[first])[expand_runs(count)[1] < TESTED_PASSES]
    low, high = _windows(traffic, first[tested], passes["last"].to_numpy()[tested])

    # A sampled pass stands for several, but a few of them may be luck: take off one standard error.
    total = np.bincount(edge, traffic.weight[first], len(graph))
    total = total - (total - count) / np.sqrt(np.maximum(count, 1))
    price = caution * _price(traffic) / np.maximum(total, 1)

    twins = traffic.surroundings.twins(traffic.side).repeat(2)
    roads = traffic.matcher.roads._replace(
        toll_per_m=np.where(twins, np.inf, traffic.matcher.roads.toll_per_m)
    )
    order, bounds = (
        np.lexsort((-graph.lines.length_m, traffic.passes)),
        bounds_of(np.minimum(count, TESTED_PASSES)),
    )
    _close_spare(
        roads, traffic.trellis, new_search(roads), order, bounds, low, high, price, new_trail(high - low)
    )
    return np.isfinite(roads.toll_per_m[::2])


def _windows(traffic: Traffic, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fixes `first` to `last`, widened by the margin within their piece, as slices."""
    odometer_m, bounds = traffic.track.odometer_m, traffic.track.bounds
    piece = np.searchsorted(bounds, first, side="right")
    low = np.searchsorted(odometer_m, odometer_m[first] - MARGIN_M) - 1
    high = np.searchsorted(odometer_m, odometer_m[last] + MARGIN_M) + 1
    return np.maximum(low, bounds[piece - 1]), np.minimum(high, bounds[piece])


def _price(traffic: Traffic) -> np.ndarray:
    graph, passes, odometer_m = traffic.graph, traffic.match.passes, traffic.track.odometer_m
    edge, first, last = (passes[name].to_numpy() for name in ("edge", "first", "last"))
    step_m = np.maximum(odometer_m[last] - odometer_m[first], 1) / np.maximum(last - first, 1)
    votes = np.bincount(edge, 1 / np.maximum(step_m, INDEPENDENT_M), len(graph))
    votes_per_m = votes / np.maximum(np.bincount(edge, minlength=len(graph)), 1)
    pass_gain_per_m = OFF_ROAD_COST_PER_M + OFF_ROAD_FIX_COST * votes_per_m
    length_m = graph.lines.length_m + NODE_M + DEAD_END_M * (graph.degree[graph.ends] == 1).sum(1)
    road = length_m * pass_gain_per_m * (BASE_PASSES + traffic.surroundings.strays)

    driven_m = (passes["to_m"] - passes["from_m"]).abs().to_numpy()
    expected = np.bincount(edge, driven_m / step_m * traffic.weight[first], len(graph))
    double = DOUBLE_COST * traffic.surroundings.doubling * _held(traffic, traffic.track.vote[traffic.on_road])
    return road + _emptiness(traffic, expected) + double


def _emptiness(traffic: Traffic, expected: np.ndarray) -> np.ndarray:
    """The cost of holding fewer fixes than the passes over each edge should leave on it."""
    place = traffic.matched("along_m") / traffic.graph.lines.length_m[traffic.matched("edge")]
    lack = np.sqrt(expected) - np.sqrt(_held(traffic, 1.0))
    middle_lack = np.sqrt(MIDDLE_SHARE * expected) - np.sqrt(
        _held(traffic, np.abs(place - 0.5) < MIDDLE_SHARE / 2)
    )
    return np.maximum(lack, 0) ** 2 + EMPTY_MIDDLE_COST * np.maximum(middle_lack - LUCK, 0) ** 2


def _held(traffic: Traffic, share: np.ndarray | float) -> np.ndarray:
    """The fixes that each edge stands for, with each matched fix counted by its `share`."""
    return np.bincount(traffic.matched("edge"), share * traffic.weight[traffic.on_road], len(traffic.graph))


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
    trail: Trail,
) -> None:
    """Close each edge whose tested passes, the fixes `low:high`, lose less than `price` each without it."""
    toll = roads.toll_per_m
    for edge in order:
        open_forward, open_backward = toll[2 * edge], toll[2 * edge + 1]
        loss, budget = 0.0, price[edge] * (bounds[edge + 1] - bounds[edge])
        for test in range(bounds[edge], bounds[edge + 1]):
            loss -= forward(roads, trellis, search, low[test], high[test], trail)[0]
            toll[2 * edge] = toll[2 * edge + 1] = np.inf
            loss += forward(roads, trellis, search, low[test], high[test], trail)[0]
            toll[2 * edge], toll[2 * edge + 1] = open_forward, open_backward
            if loss > budget:
                break
        if loss <= budget:
            toll[2 * edge] = toll[2 * edge + 1] = np.inf
