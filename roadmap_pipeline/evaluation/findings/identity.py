"""Ids that hold as data grows, and the dismissal of findings."""

import hashlib
import re
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import SettingsError

DIGEST_CHARACTERS = 8
SAME_PLACE_M = 15.0
DISMISSAL = re.compile(r"(?P<kind>[a-z_]+)-[0-9a-f]+(-\d+)?(@(?P<x>-?\d+(\.\d+)?),(?P<y>-?\d+(\.\d+)?))?")
DRAWN_BY_TRAFFIC = ("missing_road", "missing_connection", "misplaced_road", "new_road", "unused_road")
"""New traces can stretch, cut or join findings of these kinds, so they are dismissed by their place."""


def finding_ids(found: pd.DataFrame) -> pd.Series:
    """From kind and landmark. Findings that share both are numbered in the order given."""
    digests = [hashlib.sha256(text.encode()).hexdigest()[:DIGEST_CHARACTERS] for text in found["landmark"]]
    ids = found["kind"].astype(str) + "-" + pd.Series(digests, found.index, str)
    number = ids.groupby(ids).cumcount() + 1
    return ids.where(number == 1, ids + "-" + number.astype(str))


def dismissal_of(changes: gpd.GeoDataFrame, finding_id: str) -> str:
    """The entry for the setting `dismissed`: the id, and where needed a place on the finding."""
    finding = changes[changes["finding_id"] == finding_id]
    if finding.empty:
        raise SettingsError(
            f'There is no finding "{finding_id}". The ids are in the column finding_id of changes.'
        )
    if finding["kind"].item() not in DRAWN_BY_TRAFFIC:
        return finding_id
    middle = finding.interpolate(0.5, normalized=True)
    if middle.crs is None:
        return f"{finding_id}@{middle.x.item():.1f},{middle.y.item():.1f}"
    middle = middle.to_crs(4326)
    return f"{finding_id}@{middle.x.item():.6f},{middle.y.item():.6f}"


def is_dismissed(found: gpd.GeoDataFrame, dismissed: Sequence[str]) -> np.ndarray:
    """An entry with a place dismisses the nearest finding of its kind there; a bare id, that finding."""
    result = found["finding_id"].isin(dismissed).to_numpy(copy=True)
    for entry in dismissed:
        parts = DISMISSAL.fullmatch(entry)
        if parts is None:
            raise SettingsError(
                f'changes.dismissed: "{entry}" is not the id of a finding. Copy one from finding_id.'
            )
        if parts["x"] is None:
            continue
        place = gpd.GeoSeries([shapely.Point(float(parts["x"]), float(parts["y"]))], crs=found.crs and 4326)
        away_m = found.distance((place.to_crs(found.crs) if found.crs else place).item())
        away_m = away_m.where(found["kind"] == parts["kind"], np.inf).to_numpy()
        result |= away_m <= min(SAME_PLACE_M, away_m.min(initial=np.inf))
    return result
