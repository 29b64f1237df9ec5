"""Roads whose traffic began or ended on some day, found in the dated fixes of all days at once.

Each stretch of road has a count for each day: the vehicles that left a fix on it. Its exposure on that day
is the sum of the counts around it, so a quiet day, or one that the fleet spent elsewhere, proves little. A
change point in the ratio of the two is tested by its Poisson likelihood ratio.
"""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.special import xlogy
from shapely.ops import substring

from roadmap_pipeline.compute.batches import batches_of
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.table import SUSPICION_FACTOR, finding_rows
from roadmap_pipeline.settings import Tables

DAY_S = 86_400
STRETCH_STEPS = 2
"""A stretch is at least this many steps between fixes long, so that most passes leave a fix on it."""
AROUND_M = 300.0
"""Traffic this near could have used the road: about two blocks."""
FALSE_FINDINGS = 0.01
"""The findings that chance alone may give in a run. All edges and days share it (Bonferroni)."""
STRAY_SHARE = 0.05
"""A road counts as unused at this share of its usual traffic, as some fixes are matched to it by mistake."""
RETURN_SHARE = 0.2
"""Traffic has returned once the newest days have this share of the usual, and `min_passes`."""
GAP_FACTOR = 2.0
"""A gap must be this many times the road's longest other one, which may be a weekend."""
WHOLE_EDGE_SHARE = 0.5
"""If more of an edge than this has changed, all of it has: its ends catch the fixes of the junctions."""


class Usage(NamedTuple):
    """The map in stretches, and how many vehicles each saw on each day that has fixes."""

    edge: np.ndarray
    start: np.ndarray
    end: np.ndarray
    """Each stretch's row of the edges, and its ends as shares of that edge."""
    middles: shapely.STRtree
    counts: sparse.csr_array
    days: pd.DatetimeIndex

    @classmethod
    def of(cls, tables: Tables, settings: ChangeSettings) -> "Usage":
        edges = tables["inferred_map"]
        length_m = edges.length.to_numpy()
        stretch_m = max(settings.min_length_m, STRETCH_STEPS * tables["scales"]["step_m"].item())
        per_edge = np.maximum(1, length_m // stretch_m).astype(np.int64)
        visits = _visits(tables, per_edge, length_m)
        day, days = pd.factorize(visits["day"], sort=True)
        edge, place = expand_runs(per_edge)
        start, end = place / per_edge[edge], (place + 1) / per_edge[edge]
        middles = shapely.line_interpolate_point(
            edges.geometry.to_numpy()[edge], (start + end) / 2, normalized=True
        )
        counts = sparse.csr_array((np.ones(len(day)), (visits["stretch"], day)), shape=(len(edge), len(days)))
        return cls(
            edge,
            start,
            end,
            shapely.STRtree(middles),
            counts,
            pd.to_datetime(days * DAY_S, unit="s", utc=True),
        )

    def first_used_since(self, day: pd.Timestamp, min_visits: int) -> np.ndarray:
        """The rows of the edges with a stretch that nobody used before `day`, and enough have since."""
        total, before = self.counts.sum(axis=1), self.counts @ (self.days < day).astype(float)
        return np.unique(self.edge[(before == 0) & (total >= min_visits)])

    def daily(self, stretches: np.ndarray) -> np.ndarray:
        return self.counts[stretches].toarray()


def _visits(tables: Tables, per_edge: np.ndarray, length_m: np.ndarray) -> pd.DataFrame:
    """Each `stretch`, `day` and `vehicle` that has a fix, once. Without ids, a trace is a vehicle."""
    vehicle = pd.factorize(tables["traces"]["vehicle"])[0]
    vehicle = np.where(vehicle < 0, len(vehicle) + np.arange(len(vehicle)), vehicle)
    ids, first, time_s = (
        pd.Index(tables["inferred_map"]["edge_id"]),
        bounds_of(per_edge),
        tables["split_traces"]["time_s"].to_numpy(),
    )
    found = []
    for batch in batches_of(tables["matches"]):
        batch = batch[batch["edge_id"].notna() & np.isfinite(time_s[batch.index])]
        edge = ids.get_indexer(batch["edge_id"])
        place = (batch["along_m"].to_numpy() / length_m[edge] * per_edge[edge]).astype(np.int64)
        visits = {
            "stretch": first[edge] + np.clip(place, 0, per_edge[edge] - 1),
            "day": (time_s[batch.index] // DAY_S).astype(np.int64),
            "vehicle": vehicle[batch["trace"]],
        }
        found.append(pd.DataFrame(visits).drop_duplicates())
    return pd.concat(found).drop_duplicates()


def changed_roads(usage: Usage, edges: gpd.GeoDataFrame, settings: ChangeSettings) -> gpd.GeoDataFrame:
    """A finding for each line of stretches that traffic has left, or has only begun to use."""
    is_candidate = (usage.counts.sum(axis=1) >= settings.min_passes) & ~edges["in_area"].to_numpy()[
        usage.edge
    ]
    candidates = np.flatnonzero(is_candidate & (len(usage.days) > 1))
    own, other = usage.middles.query(usage.middles.geometries[candidates], "dwithin", AROUND_M)
    around = sparse.csr_array((np.ones(len(own)), (own, other)), shape=(len(candidates), len(usage.edge)))
    counts, exposure = usage.daily(candidates), (around @ usage.counts).toarray()
    least = np.log(max(len(np.unique(usage.edge[candidates])), 1) * max(len(usage.days), 1) / FALSE_FINDINGS)
    ended = last_day_of_use(counts, exposure, least, settings.min_passes)
    ended[counts.sum(axis=1) < SUSPICION_FACTOR * settings.min_passes] = -1
    began = last_day_of_use(counts[:, ::-1], exposure[:, ::-1], least, settings.min_passes)  # back in time
    rows = [
        *_findings("unused_road", usage, edges, candidates[ended >= 0], ended[ended >= 0] + 1),
        *_findings("new_road", usage, edges, candidates[began >= 0], len(usage.days) - 1 - began[began >= 0]),
    ]
    return finding_rows(
        pd.DataFrame([row for row in rows if row["geometry"].length >= settings.min_length_m])
    )


def last_day_of_use(counts: np.ndarray, exposure: np.ndarray, least: float, min_passes: int) -> np.ndarray:
    """For each row, the column after which its counts have all but stopped, or -1.

    `least` is the log likelihood ratio that the change must reach.
    """
    if not len(counts):
        return np.empty(0, np.int64)
    seen, offered = counts.cumsum(axis=1), exposure.cumsum(axis=1)
    total, all_offered = seen[:, -1:], offered[:, -1:]
    seen_later, offered_later = total - seen, all_offered - offered
    rate = seen / np.maximum(offered, 1)
    evidence = (
        xlogy(seen, rate)
        + xlogy(seen_later, seen_later / np.maximum(offered_later, 1))
        - xlogy(total, total / all_offered)
    )
    evidence[(seen_later > STRAY_SHARE * rate * offered_later) | (counts == 0)] = 0
    last = evidence.argmax(axis=1)
    found = np.full(len(counts), -1)
    for row in np.flatnonzero(evidence.max(axis=1) >= least):
        day = last[row]
        lately = slice(day, None)
        enough = np.maximum(min_passes, RETURN_SHARE * rate[row, day] * offered_later[row, lately])
        used = np.flatnonzero(counts[row, : day + 1])
        longest_gap = (offered[row, used[1:] - 1] - offered[row, used[:-1]]).max(initial=0)
        if (seen_later[row, lately] < enough).all() and offered_later[row, day] > GAP_FACTOR * longest_gap:
            found[row] = day
    return found


def _findings(
    kind: str, usage: Usage, edges: gpd.GeoDataFrame, stretches: np.ndarray, day: np.ndarray
) -> list[dict]:
    """Join the stretches to lines. Each takes its evidence from its busiest edge."""
    if not len(stretches):
        return []
    edge = usage.edge[stretches]
    share = np.bincount(edge, (usage.end - usage.start)[stretches])[edge]
    is_whole = share > WHOLE_EDGE_SHARE
    bounds = run_bounds(edge, np.where(is_whole, 0, stretches - np.arange(len(stretches))))
    first, last = bounds[:-1], bounds[1:] - 1
    parts = edges.iloc[edge[first]].assign(
        appeared=usage.days[[int(np.median(each)) for each in np.split(day, bounds[1:-1])]],
        passes=lambda parts: parts["passes_forward"] + parts["passes_backward"],
    )
    pieces = [
        line
        if is_whole[low]
        else substring(line, usage.start[stretches[low]], usage.end[stretches[high]], normalized=True)
        for line, low, high in zip(parts.geometry, first, last, strict=True)
    ]
    middles = shapely.STRtree(shapely.line_interpolate_point(pieces, 0.5, normalized=True))
    rows = []
    for line in shapely.get_parts(shapely.line_merge(shapely.MultiLineString(pieces))):
        own = parts.iloc[np.sort(middles.query(line, "dwithin", 0.01))]
        busiest = own.sort_values("passes", kind="stable").iloc[-1]
        ids = own["edge_id"].astype(str).tolist()
        rows.append(
            dict(busiest)
            | {
                "kind": kind,
                "geometry": line,
                "landmarks": ids,
                "reference_ids": ";".join(ids),
                "weight": busiest["confidence"],
            }
        )
    return rows
