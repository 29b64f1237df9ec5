"""What the match of each step of the inferred map says about the other map."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.evaluation.samples import counterparts
from roadmap_pipeline.findings.conflation import FAR_M
from roadmap_pipeline.findings.overlay import MIN_DIRECTION_SHARE, PARALLEL_DEG, Overlay

ABREAST_M = 30.0
"""Steps that match the same part of a road, of this length, are side by side."""


class Verdicts(NamedTuple):
    """For each row of `Overlay.fits`, at most one is true, and only on a well-driven arc."""

    absent: np.ndarray
    wrong_way: np.ndarray
    displaced: np.ndarray


def verdicts_of(overlay: Overlay) -> Verdicts:
    fits = overlay.fits
    is_well_driven = overlay.arcs.is_well_driven[fits["arc"]]
    absent = (fits["road"] < 0).to_numpy() | _is_second_road(overlay) | _is_other_carriageway(overlay)
    wrong_way = fits["wrong_way"].to_numpy() & ~absent
    displaced = _is_displaced(overlay) & ~absent & ~wrong_way
    wrong_way &= is_well_driven
    counts = is_well_driven & ~_is_beside_wrong_way(overlay, wrong_way)
    return Verdicts(absent & counts, wrong_way, displaced & counts)


def _is_beside_wrong_way(overlay: Overlay, wrong_way: np.ndarray) -> np.ndarray:
    """Traffic beside a road that points the wrong way lacks no road: it would have that one."""
    fits = overlay.fits[wrong_way]
    wrong_m = fits.groupby("road")["length_m"].sum()
    suspects = overlay.roads.lines.take(wrong_m.index[wrong_m >= overlay.settings.min_length_m].to_numpy())
    found = counterparts(overlay.places(overlay.fits), suspects, FAR_M, PARALLEL_DEG, either_way=True)
    return found.line >= 0


def _abreast(fits: pd.DataFrame) -> list[pd.Series]:
    return [fits["road"], fits["road_m"] // ABREAST_M]


def _is_second_road(overlay: Overlay) -> np.ndarray:
    """Out of place, beside a road that has nearer traffic in the same direction."""
    fits = overlay.fits
    away_m = fits["offset_m"].abs()
    nearest_m = away_m.groupby([*_abreast(fits), fits["forward"]]).transform("min")
    return (away_m - nearest_m > overlay.tolerance_m).to_numpy()


def _is_other_carriageway(overlay: Overlay) -> np.ndarray:
    """Against a one-way that has its legal traffic too, where one of the maps shows a dual carriageway.

    The inferred map shows it by a separate edge; the reference, by an opposite one-way close by.
    """
    fits, arcs, roads = overlay.fits, overlay.arcs, overlay.roads
    is_wrong = fits["wrong_way"].to_numpy()
    is_legal = pd.Series(~is_wrong & arcs.is_well_driven[fits["arc"]])
    is_shared = is_wrong & (is_legal.groupby(_abreast(fits)).transform("sum") > 0).to_numpy()
    is_dual = (arcs.passes >= (1 - MIN_DIRECTION_SHARE) * overlay.passes[arcs.edge])[fits["arc"]]

    allowed = roads.attributes.allowed
    oneways = roads.arc_lines(np.flatnonzero(allowed & ~allowed[:, ::-1]))
    is_dual[is_shared] |= (
        counterparts(overlay.places(fits[is_shared]), oneways, FAR_M, PARALLEL_DEG).line >= 0
    )
    return is_shared & np.isin(fits["road"], fits["road"][is_shared & is_dual])


def _is_displaced(overlay: Overlay) -> np.ndarray:
    """Out of place, and not because one map has a line for each carriageway where the other has one."""
    fits, arcs = overlay.fits, overlay.arcs
    is_displaced = fits["offset_m"].abs() > overlay.tolerance_m
    on_road = (fits["forward"], _abreast(fits))
    on_edge = (arcs.forward[fits["arc"]], [arcs.edge[fits["arc"]], overlay.edge_steps])
    for forward, place in (on_road, on_edge):
        middle_m = fits["offset_m"].where(forward, -fits["offset_m"]).groupby(place).transform("mean")
        is_displaced &= middle_m.abs() > overlay.tolerance_m
    return is_displaced.to_numpy()
