"""Stop lines, found where the heads of queues stand, and the length of the queues behind them."""

import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.runs import expand_runs, run_bounds
from roadmap_pipeline.geometry.angles import right_of
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.settings import LaneSettings

STANDING_MPS = 0.5
"""A vehicle slower than this is standing; a tracker's jitter stays below it."""
MIN_STOP_S = 2.0
"""A shorter halt is only slow driving."""
SPACINGS_M = (2.0, 22.0)
"""A vehicle queues behind one that stands between these distances ahead: up to a long bus and a gap."""
START_UP_S = 5.0
"""A vehicle that stops this soon after the one ahead has moved off still joins that one's queue."""
AT_LINE_M = 2.0
"""Drivers at the head of a queue stop within this distance of one place."""
MIN_HEAD_SHARE, APPROACH_M = 1 / 3, 30.0
"""A stop line has this share of the lane's heads within this distance. In a jam they stand anywhere."""


def stop_lines_and_queues(
    fixes: pd.DataFrame, trace: np.ndarray, lanelets: pd.DataFrame, settings: LaneSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per stop line, and one for each with its longest queue in every interval that has any."""
    stops, lines, queues = _stops(fixes, trace, lanelets), list[dict](), []
    for _, own in stops.groupby("lane_id"):
        own = _in_queues(own.sort_values(["from_s", "along_m"], ascending=[True, False], ignore_index=True))
        for heads in _at_stop_lines(own, settings.min_vehicles):
            head = heads.sort_values("along_m").iloc[len(heads) // 2]
            lines.append(
                {"stop_line": len(lines) + 1, "stops": len(heads), "geometry": _across(head, lanelets)}
                | head[["section", "lane", "lane_id", "lanelet", "along_m"]].to_dict()
            )
            behind_m = head["along_m"] - own["along_m"]
            queued = (own["head_m"] - head["along_m"]).between(-2 * AT_LINE_M, APPROACH_M) & (
                behind_m > -AT_LINE_M
            )
            place = own[["section", "lane", "lane_id"]].assign(
                **head[["section", "lane"]], stop_line=len(lines)
            )
            queues.append(own.assign(**place, length_m=behind_m.clip(lower=0))[queued])
    return pd.DataFrame(lines), _longest(pd.concat(queues), settings.interval_s) if queues else pd.DataFrame()


def _stops(fixes: pd.DataFrame, trace: np.ndarray, lanelets: pd.DataFrame) -> pd.DataFrame:
    """A row per halt outside a roundabout's ring. One on a path counts for the lane before the path."""
    standing, time_s = (
        fixes["speed_mps"].to_numpy() < STANDING_MPS,
        fixes["time_s"].to_numpy(),
    )
    bounds = run_bounds(trace, standing)
    first, last = bounds[:-1], bounds[1:] - 1
    halt = standing[first] & (time_s[last] - time_s[first] >= MIN_STOP_S)
    first, last = first[halt], last[halt]
    stops = fixes[["lanelet", "along_m"]].iloc[(first + last) // 2]
    stops = stops.assign(trace=trace[first], from_s=time_s[first], to_s=time_s[last]).dropna()
    lanes = lanelets.loc[~lanelets["roundabout"], ["section", "lane", "lane_id"]]
    lane = stops["lanelet"].map(lanelets["from_lanelet"]).fillna(stops["lanelet"])
    return stops.assign(own=lane).join(lanes, on="own", how="inner").astype(float)


def _in_queues(stops: pd.DataFrame) -> pd.DataFrame:
    """Add each stop's `position` in its queue, from 1, and `head_m`, where the queue's head stands."""
    along_m, from_s, to_s = (stops[name].to_list() for name in ("along_m", "from_s", "to_s"))
    position, head_m, standing = [1] * len(stops), along_m.copy(), list[int]()
    for stop, here_m in enumerate(along_m):
        standing = [other for other in standing if to_s[other] + START_UP_S >= from_s[stop]]
        ahead = [other for other in standing if SPACINGS_M[0] < along_m[other] - here_m < SPACINGS_M[1]]
        if ahead:
            leader = min(ahead, key=along_m.__getitem__)
            position[stop], head_m[stop] = position[leader] + 1, head_m[leader]
        standing.append(stop)
    return stops.assign(position=position, head_m=head_m)


def _at_stop_lines(stops: pd.DataFrame, min_vehicles: int) -> list[pd.DataFrame]:
    """The heads of queues that stand at each of a lane's stop lines.

    The first such place counts, since vehicles that turn across traffic wait again within the junction.
    """
    heads, found, passed_m = stops[stops["position"] == 1].sort_values("along_m"), [], -np.inf
    along_m, all_m = heads["along_m"].to_numpy(), np.sort(stops["along_m"])

    def count(places_m: np.ndarray, reach_m: float) -> np.ndarray:
        return np.searchsorted(places_m, along_m + reach_m) - np.searchsorted(places_m, along_m - reach_m)

    near = count(along_m, AT_LINE_M)
    on_approach = count(along_m[heads["lanelet"] == heads["own"]], APPROACH_M)
    likely = (near >= MIN_HEAD_SHARE * on_approach) & (2 * near >= count(all_m, AT_LINE_M))
    for place_m in along_m[likely & (near >= min_vehicles)]:
        there = heads[np.abs(along_m - place_m) < 2 * AT_LINE_M]
        if place_m > passed_m and there["trace"].nunique() >= min_vehicles:
            found.append(there)
            passed_m = place_m + APPROACH_M
    return found


def _across(stop: pd.Series, lanelets: pd.DataFrame) -> shapely.LineString:
    """A line from the right border of the lane to the left, where a vehicle stands."""
    lanelet, lane = lanelets.loc[stop["lanelet"]], lanelets.loc[stop["own"]]
    along_m = stop["along_m"] - lane["to_m"]
    if lanelet["kind"] == "lane":
        along_m = lane["length_m"] * (1 + along_m / (lane["to_m"] - lane["from_m"]))
    line, place = Polylines.from_shapely([lanelet["geometry"]]), (np.zeros(1, np.int64), np.array([along_m]))
    half_m = right_of(line.direction_at(*place)) * lane["width_m"] / 2
    return shapely.linestrings(line.point_at(*place) + np.array([[1], [-1]]) * half_m)


def _longest(queued: pd.DataFrame, interval_s: float) -> pd.DataFrame:
    """By stop line and interval, the distance to the last standing vehicle and its place in the queue."""
    first = (queued["from_s"] // interval_s).to_numpy()
    stop, place = expand_runs((queued["to_s"] // interval_s - first).to_numpy(np.int64) + 1)
    queued = queued.iloc[stop].assign(from_s=(first[stop] + place) * interval_s)
    by_interval = queued.groupby(["stop_line", "section", "lane", "lane_id", "from_s"], as_index=False)
    table = by_interval.agg(length_m=("length_m", "max"), vehicles=("position", "max"))
    return table.assign(to_s=table["from_s"] + interval_s)
