"""Ids that hold as data grows, and the dismissal of findings."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import count

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from roadmap_pipeline.errors import SettingsError

DIGEST_CHARACTERS = 8
SAME_PLACE_M = 20.0
PLACE_SHARES = (0.25, 0.5, 0.75)
"""Where along a finding its dismissal is pinned, so that it holds if the finding is cut in two."""
DISMISSAL = re.compile(r"(?P<kind>[a-z_]+)-[0-9a-f]+(-\d+)?(@-?\d+(\.\d+)?,-?\d+(\.\d+)?)*")
UNMAPPED = ("missing_road", "wrong_access")
"""A stretch is the one or the other, as the reference has a path there or not. A dismissal covers both."""
DRAWN_BY_TRAFFIC = (*UNMAPPED, "missing_connection", "misplaced_road", "new_road", "unused_road")
"""New traces can stretch, cut or join findings of these kinds, so they are dismissed by their place."""


def finding_ids(found: pd.DataFrame) -> pd.Series:
    """From the kind and the first landmark. Findings that share both are numbered in the order given."""
    ids = pd.Series(
        map(_id_of, found["kind"], found["landmarks"].map(lambda each: each[0])), found.index, str
    )
    return numbered(ids)


def numbered(ids: pd.Series) -> pd.Series:
    """The ids, with the lowest free number after each one that repeats an earlier."""
    taken, result = set(ids), ids.copy()
    for label, repeat in ids[ids.duplicated()].items():
        stem = "-".join(repeat.split("-")[:2])
        result[label] = next(each for number in count(2) if (each := f"{stem}-{number}") not in taken)
        taken.add(result[label])
    return result


def known_ids(found: pd.DataFrame) -> list[list[str]]:
    """Each finding's id, and those that its other landmarks would give it."""
    return [
        [finding_id, *(_id_of(kind, landmark) for landmark in landmarks[1:])]
        for finding_id, kind, landmarks in found[["finding_id", "kind", "landmarks"]].itertuples(index=False)
    ]


def _id_of(kind: str, landmark: str) -> str:
    return f"{kind}-{hashlib.sha256(landmark.encode()).hexdigest()[:DIGEST_CHARACTERS]}"


def dismissal_of(changes: gpd.GeoDataFrame, finding_id: str) -> str:
    """The entry for the setting `dismissed`: the id, and where needed places on the finding."""
    finding = changes[changes["finding_id"] == finding_id]
    if finding.empty:
        raise SettingsError(
            f'There is no finding "{finding_id}". The ids are in the column finding_id of changes.'
        )
    if finding["kind"].item() not in DRAWN_BY_TRAFFIC:
        return finding_id
    places = gpd.GeoSeries(
        finding.geometry.item().interpolate(PLACE_SHARES, normalized=True), crs=finding.crs
    )
    places, digits = (places.to_crs(4326), 5) if places.crs else (places, 0)
    return finding_id + "".join(f"@{place.x:.{digits}f},{place.y:.{digits}f}" for place in places)


def is_dismissed(found: gpd.GeoDataFrame, dismissed: Sequence[str]) -> np.ndarray:
    """Each place of an entry dismisses the nearest finding of its kind; a bare id dismisses that finding."""
    result = np.array([not set(ids).isdisjoint(dismissed) for ids in known_ids(found)], bool)
    for kind, places in _places(dismissed, found.crs):
        rows = np.flatnonzero(found["kind"].isin(UNMAPPED if kind in UNMAPPED else [kind]))
        result[rows[_nearest(found.geometry.to_numpy()[rows], places)]] = True
    return result


def is_dismissed_road(lines: np.ndarray, crs: CRS | None, dismissed: Sequence[str]) -> np.ndarray:
    """The same for the lines of missing roads, before they are findings."""
    result = np.zeros(len(lines), bool)
    for kind, places in _places(dismissed, crs):
        result[_nearest(lines, places)] |= kind in UNMAPPED
    return result


def _places(dismissed: Sequence[str], crs: CRS | None) -> Iterator[tuple[str, gpd.GeoSeries]]:
    for entry in dismissed:
        parts = DISMISSAL.fullmatch(entry)
        if parts is None:
            raise SettingsError(
                f'changes.dismissed: "{entry}" is not the id of a finding. Copy one from finding_id.'
            )
        xy = np.array([place.split(",") for place in entry.split("@")[1:]], float).reshape(-1, 2)
        places = gpd.GeoSeries(shapely.points(xy), crs=crs and 4326)
        yield parts["kind"], places.to_crs(crs) if crs else places


def _nearest(lines: np.ndarray, places: gpd.GeoSeries) -> np.ndarray:
    return shapely.STRtree(lines).query_nearest(places, SAME_PLACE_M)[1]
