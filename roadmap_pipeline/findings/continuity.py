"""Findings from run to run: each keeps its id and its first day, and stays until it is resolved."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.findings.identity import DRAWN_BY_TRAFFIC, SAME_PLACE_M, known_ids, numbered
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.findings.table import finding_rows
from roadmap_pipeline.findings.trends import Usage

OVER_TIME = ("new_road", "unused_road")
MIN_OVERLAP = 0.5
"""Two lines are one road if this share of the shorter lies along the other."""


def overlaps(found: gpd.GeoDataFrame, others: gpd.GeoDataFrame, *, same_kind: bool = True) -> pd.DataFrame:
    """The pairs of rows `own` and `other` that are one road, the longest overlap first."""
    lines, theirs = found.geometry.to_numpy(), others.geometry.to_numpy()
    own, other = shapely.STRtree(theirs).query(lines, "dwithin", SAME_PLACE_M)
    shared_m = shapely.length(shapely.intersection(lines[own], _beside(theirs[other])))
    fits = shared_m > MIN_OVERLAP * np.minimum(shapely.length(lines[own]), shapely.length(theirs[other]))
    if same_kind:
        fits &= found["kind"].to_numpy()[own] == others["kind"].to_numpy()[other]
    pairs = pd.DataFrame({"own": own, "other": other, "shared_m": shared_m})[fits]
    return pairs.sort_values("shared_m", ascending=False, kind="stable")


def not_among(
    found: gpd.GeoDataFrame, others: gpd.GeoDataFrame, *, same_kind: bool = True
) -> gpd.GeoDataFrame:
    """The findings that none of `others` repeats."""
    return found[~np.isin(np.arange(len(found)), overlaps(found, others, same_kind=same_kind)["own"])]


def unresolved(
    previous: gpd.GeoDataFrame,
    found: gpd.GeoDataFrame,
    edges: gpd.GeoDataFrame,
    usage: Usage | None,
    settings: ChangeSettings,
) -> gpd.GeoDataFrame:
    """The new and unused roads of the last run that this one cannot see, and that still hold.

    A date window, or a map that is compared only with the one before, soon loses sight of a change. A new
    road holds while the map has it. An unused road holds until traffic returns to it.
    """
    open_ = not_among(
        previous[previous["kind"].isin(OVER_TIME)], found[found["kind"].isin(OVER_TIME)], same_kind=False
    )
    holds = []
    for finding in open_.itertuples():
        near = edges.geometry.iloc[edges.sindex.query(finding.geometry, "dwithin", distance=SAME_PLACE_M)]
        mapped = finding.geometry.intersection(shapely.union_all(_beside(near.to_numpy())))
        is_mapped = mapped is not None and mapped.length > (1 + MIN_OVERLAP) / 2 * finding.geometry.length
        if finding.kind == "new_road":
            holds.append(is_mapped)
        else:
            holds.append(
                not is_mapped or (usage is not None and _use_since(finding, usage) < settings.min_passes)
            )
    kept = open_[np.array(holds, bool)]
    return finding_rows(kept.assign(landmarks=[[each] for each in kept["finding_id"]]))


def with_history(changes: gpd.GeoDataFrame, previous: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Give each finding the id, and the day of appearance, of the previous one that it continues."""
    row_of = {finding_id: row for row, finding_id in enumerate(previous["finding_id"])}
    by_place = overlaps(changes, previous)
    by_place = by_place[changes["kind"].isin(DRAWN_BY_TRAFFIC).to_numpy()[by_place["own"]]]
    by_id = [
        (own, row_of[each]) for own, ids in enumerate(known_ids(changes)) for each in ids if each in row_of
    ]
    source, taken = np.full(len(changes), -1), set()
    for own, other in [*zip(by_place["own"], by_place["other"], strict=True), *by_id]:
        if source[own] < 0 and other not in taken:
            source[own] = other
            taken.add(other)
    old = previous[["finding_id", "appeared"]].reset_index(drop=True).reindex(source).set_axis(changes.index)
    ids = old["finding_id"].fillna(changes["finding_id"]).iloc[np.argsort(source < 0, kind="stable")]
    return changes.assign(finding_id=numbered(ids), appeared=old["appeared"].fillna(changes["appeared"]))


def _use_since(finding: pd.Series, usage: Usage) -> float:
    """The vehicles on a typical stretch of the finding, summed over the days after it appeared."""
    stretches = usage.middles.query(_beside(finding.geometry), "contains")
    later = usage.days > finding.appeared if pd.notna(finding.appeared) else slice(None)
    return float(np.median(usage.daily(stretches)[:, later].sum(axis=1))) if len(stretches) else 0.0


def _beside(lines: np.ndarray) -> np.ndarray:
    """The ground along each line, but not beyond its ends, where the next road begins."""
    return shapely.buffer(lines, SAME_PLACE_M, cap_style="flat")
