"""Places where traffic passes between two roads that the reference does not join."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from roadmap_pipeline.compute.components import components
from roadmap_pipeline.findings.comparison import Comparison
from roadmap_pipeline.findings.table import Finding, review
from roadmap_pipeline.geometry.angles import dot, norm, unit
from roadmap_pipeline.graph.search import Adjacency, reach

MAX_STEP_M = 200.0
"""Between fixes farther apart, the vehicle may have gone anywhere."""
DETOUR_M = 120.0
"""The reference joins two places if its route is no more than this longer than the step between them."""
SLACK_M = 15.0
"""The two fixes of a pass through a gap lie this much less than their route apart, by noise, at most."""
CORNER_RATIO = 1.5
"""A route round a corner is at most this many times as long as its step."""
ALONG_COSINE = 0.5
SAME_GAP_M = 30.0
MIN_SHARE = 0.1
"""Of the traffic on the quieter road. Fewer breaks than this are noise that threw a fix across."""
ARM_M = 20.0
"""The finding's line runs this far along each of the two roads."""


def missing_connections(comparison: Comparison, explained: np.ndarray) -> Iterator[Finding]:
    """Gaps at which matched routes break, but for those at the lines `explained`, which are findings."""
    breaks = _gaps(comparison, _breaks(comparison))
    if breaks.empty:
        return
    links = breaks["link"].to_numpy()
    middles = shapely.get_coordinates(shapely.centroid(shapely.multipoints(_ends(links))))
    place = components(len(breaks), KDTree(middles).query_pairs(SAME_GAP_M, output_type="ndarray"))
    passes = comparison.arc_passes("driven_m").reshape(-1, 2).sum(1)
    for _, rows in breaks.groupby(place):
        usual = rows.loc[rows.groupby(["from_edge", "to_edge"])["before"].transform("size").idxmax()]
        edges, link = [usual["from_edge"], usual["to_edge"]], usual["link"]
        fixes = np.unique(rows[["before", "after"]])
        enough = max(comparison.settings.min_passes, MIN_SHARE * passes[edges].min())
        if (
            comparison.count_passes(np.sort(rows["before"])) < enough
            or shapely.dwithin(explained, link, SAME_GAP_M).any()
        ):
            continue
        ends = shapely.get_coordinates(link)
        outward = unit(comparison.xy[[usual["before"], usual["after"]]] + comparison.shift - ends)
        line = shapely.LineString([ends[0] + ARM_M * outward[0], *ends, ends[1] + ARM_M * outward[1]])
        ways = comparison.ways.iloc[[_way_at(comparison, *each) for each in zip(edges, ends, strict=True)]]
        if ways["layer"].nunique() == 1 or link.length > 0:
            nodes = comparison.graph.node_xy[comparison.graph.ends[edges].ravel()]
            landmark = nodes[[norm(nodes - ends.mean(0)).argmin()]]
            about = "Join these roads.", review(ways)
            yield Finding("missing_connection", line, landmark, ways, fixes, fixes[:0], *about)


def _breaks(comparison: Comparison) -> pd.DataFrame:
    """Pairs of nearby fixes on roads, `before` and `after`, between which the match found no route."""
    fix = np.flatnonzero(comparison.is_on_road)
    run = np.cumsum(~comparison.matched("joined"))[fix]
    before, after = fix[:-1], fix[1:]
    step_m = norm(comparison.xy[after] - comparison.xy[before])
    is_break = (np.diff(run) > 0) & (np.diff(comparison.piece[fix]) == 0)
    is_break &= np.diff(np.cumsum(comparison.step_m)[fix]) <= MAX_STEP_M
    # The vehicle came along the one road, and went on along the other.
    for step, fixes in zip(comparison.steps, (before, after), strict=True):
        is_break &= dot(step[fixes], comparison.road_direction(fixes)) > ALONG_COSINE
    return pd.DataFrame({"before": before, "after": after, "step_m": step_m})[is_break].reset_index(drop=True)


def _gaps(comparison: Comparison, breaks: pd.DataFrame) -> pd.DataFrame:
    """For each break that one short `link` would mend, that link, from `from_edge` to `to_edge`."""
    starts, ends = (_edges_around(comparison, breaks[end].to_numpy()) for end in ("before", "after"))
    is_joined = starts.merge(ends, on=["row", "edge"]).merge(breaks, left_on="row", right_index=True)
    is_joined = is_joined[is_joined["away_m_x"] + is_joined["away_m_y"] <= is_joined["step_m"] + DETOUR_M]
    starts, ends = (
        side[
            ~side["row"].isin(is_joined["row"]) & (side["away_m"] <= breaks["step_m"].to_numpy()[side["row"]])
        ]
        for side in (starts, ends)
    )
    lines = comparison.graph.lines.to_shapely()
    near = shapely.STRtree(lines).query(lines[starts["edge"]], "dwithin", comparison.settings.min_length_m)
    pairs = starts.iloc[near[0]].rename(columns={"edge": "from_edge"}).assign(edge=near[1])
    pairs = pairs.merge(ends, on=["row", "edge"]).rename(columns={"edge": "to_edge"})
    pairs = pairs[pairs["from_edge"] != pairs["to_edge"]].merge(breaks, left_on="row", right_index=True)

    link = shapely.shortest_line(lines[pairs["from_edge"]], lines[pairs["to_edge"]])
    xy, link_ends = comparison.xy + comparison.shift, _ends(link)
    gap_m = shapely.length(link)
    route_m = norm(link_ends[:, 0] - xy[pairs["before"]]) + gap_m + norm(xy[pairs["after"]] - link_ends[:, 1])
    pairs = pairs.assign(link=link, gap_m=gap_m)[route_m <= CORNER_RATIO * pairs["step_m"] + SLACK_M]
    return pairs.sort_values("gap_m", kind="stable").drop_duplicates("row").reset_index(drop=True)


def _edges_around(comparison: Comparison, fixes: np.ndarray) -> pd.DataFrame:
    """By `row` of `fixes`: each `edge` that is `away_m` from it by road, whatever the one-ways."""
    graph = comparison.graph
    edge, along_m = comparison.matched("edge")[fixes], comparison.matched("along_m")[fixes]
    adjacency = Adjacency.of_arcs(graph, np.zeros(len(graph.turns[0])), np.zeros(2 * len(graph)))
    from_m = np.append(along_m, graph.lines.length_m[edge] - along_m)
    found = reach(adjacency, np.append(2 * edge, 2 * edge + 1), from_m, MAX_STEP_M + DETOUR_M)
    rows = np.arange(len(fixes))
    around = {
        "row": np.append(rows, np.tile(rows, 2)[found.start]),
        "edge": np.append(edge, found.arc >> 1),
        "away_m": np.append(np.zeros(len(fixes)), found.cost),
    }
    return pd.DataFrame(around).groupby(["row", "edge"], as_index=False).min()


def _ends(links: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(links).reshape(-1, 2, 2)


def _way_at(comparison: Comparison, edge: int, xy: np.ndarray) -> int:
    """The way of an edge that is nearest to a point, at which other ways may lie too."""
    ways = comparison.ways_along([edge]).index
    return int(comparison.ways.geometry[ways].distance(shapely.Point(xy)).idxmin())
