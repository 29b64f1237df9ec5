"""Pace, the time per metre, of each arc in each period: a prior, times factors that are shrunk toward 1.

Each factor is the time taken over the time expected, with some seconds of prior added to both. They are
fitted from the coarsest group of roads to the finest, so a road with few passes takes after those like it.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.geometry.grid import cell_keys
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.matching.network import KMH_PER_MPS, free_flow_kmh
from roadmap_pipeline.settings import Mode
from roadmap_pipeline.travel_times.passes import trip_ratios
from roadmap_pipeline.travel_times.periods import HOURS, PERIODS, UNDATED


class PaceParameters(NamedTuple):
    """Chosen by cross-validation over Porto's trips. Halving or doubling any one changes little."""

    class_prior_s: float = 300.0
    district_prior_s: float = 200.0
    edge_prior_s: float = 150.0
    arc_prior_s: float = 40.0
    period_prior_s: float = 300.0
    arc_period_prior_s: float = 60.0
    """A group that has been driven for this long moves half way from its prior to what was measured."""
    district_m: float = 500.0
    class_limits_kmh: tuple[float, ...] = (30.0, 55.0)
    """Slow, middling and fast roads each have their own districts and their own rush hours."""
    delay_s: float = 8.0
    delay_ratio: float = 1.3
    """A pass counts as no slower than this many times the expected, and `delay_s`: Huber's estimator. The
    long waits that this cuts off come back, spread evenly, when all paces are scaled to the median trip."""
    rounds: int = 3
    min_vehicles: int = 3
    """An hour's speed from fewer would tell when one vehicle was there."""
    min_trips: int = 10
    """With fewer, paces are scaled to the total time and not to the median trip."""


PACE = PaceParameters()
SPEED_CLASSES = len(PACE.class_limits_kmh) + 1


class Paces(NamedTuple):
    pace_s_per_m: np.ndarray
    """By arc, over all periods."""
    speed_class: np.ndarray
    factor: np.ndarray
    """By speed class and period."""
    cells: pd.DataFrame
    """For each arc and period driven, indexed by `arc * PERIODS + period`: `passes`, `vehicles`, and a
    further `factor`."""

    def predict_s(self, passes: pd.DataFrame) -> np.ndarray:
        arc, period = passes["arc"].to_numpy(), passes["period"].to_numpy()
        own = self.cells["factor"].reindex(arc * PERIODS + period, fill_value=1.0).to_numpy()
        pace = self.pace_s_per_m[arc] * self.factor[self.speed_class[arc], period] * own
        return passes["driven_m"].to_numpy() * pace


def fit_paces(
    edges: gpd.GeoDataFrame,
    mode: Mode,
    vehicle: np.ndarray,
    sample: pd.DataFrame,
    batches: Iterable[pd.DataFrame] | None = None,
) -> Paces:
    """Fit to a `sample` of timed passes and, in the last round, to all `batches`. `vehicle` is by trace."""
    roads = edges if mode == "drive" else edges[[]]
    prior = (KMH_PER_MPS / free_flow_kmh(roads)).repeat(2)
    prior *= np.median(sample["duration_s"] / (sample["driven_m"] * prior[sample["arc"]]))
    middle = Polylines.from_shapely(edges.geometry).middle
    districts = [cell_keys(middle + shift_m, PACE.district_m) for shift_m in (0, PACE.district_m / 2)]
    groups = [pd.factorize(key)[0].repeat(2) for key in (_road_class(roads, sample), *districts)]

    paces = Paces(prior, _speed_class(prior), np.ones((SPEED_CLASSES, PERIODS)), pd.DataFrame({"factor": []}))
    for passes in [[sample]] * (PACE.rounds - 1) + [batches or [sample]]:
        paces = _refit(paces, prior, groups, _cells(passes, paces, vehicle))
    predicted_s = paces.predict_s(sample)
    ratios = trip_ratios(sample, predicted_s)
    ratio = (
        np.median(ratios) if len(ratios) >= PACE.min_trips else predicted_s.sum() / sample["duration_s"].sum()
    )
    return paces._replace(pace_s_per_m=paces.pace_s_per_m / ratio)


def _road_class(roads: pd.DataFrame, passes: pd.DataFrame) -> np.ndarray:
    """By edge, its `highway` or, without one, how busy it is: busy roads are faster."""
    traffic = np.log2(1 + np.bincount(passes["arc"] // 2, minlength=len(roads))).astype(int)
    highway = pd.factorize(roads["highway"])[0] if "highway" in roads else -1
    return np.where(highway >= 0, highway, -1 - traffic)


def _speed_class(pace_s_per_m: np.ndarray) -> np.ndarray:
    return np.digitize(KMH_PER_MPS / pace_s_per_m, PACE.class_limits_kmh)


def _cells(batches: Iterable[pd.DataFrame], paces: Paces, vehicle: np.ndarray) -> pd.DataFrame:
    """Sum the passes by arc and period. Each vehicle sets one of 64 `bits`, which never overcounts them."""
    bit = np.uint64(1) << (vehicle % 64).astype(np.uint64)
    cells: list[pd.DataFrame] = []
    for passes in batches:
        arc, period, driven_m = (passes[name].to_numpy() for name in ("arc", "period", "driven_m"))
        expected_s = driven_m * paces.pace_s_per_m[arc] * paces.factor[paces.speed_class[arc], period]
        duration_s = np.minimum(passes["duration_s"].to_numpy(), PACE.delay_ratio * expected_s + PACE.delay_s)
        rows = {"passes": 1, "driven_m": driven_m, "duration_s": duration_s, "bits": bit[passes["trace"]]}
        cells = [_merged(pd.concat([*cells, pd.DataFrame(rows, arc * PERIODS + period)]))]
    return cells[0]


def _merged(cells: pd.DataFrame) -> pd.DataFrame:
    row, keys = pd.factorize(cells.index.to_numpy())
    bits = np.zeros(len(keys), np.uint64)
    np.bitwise_or.at(bits, row, cells["bits"].to_numpy())
    sums = {name: np.bincount(row, cells[name], len(keys)) for name in ("passes", "driven_m", "duration_s")}
    return pd.DataFrame(sums | {"bits": bits}, keys)


def _refit(before: Paces, prior: np.ndarray, groups: list[np.ndarray], cells: pd.DataFrame) -> Paces:
    """Fit the arcs given the periods' factors of the round before, and then the periods given the arcs."""
    (arc, period), driven_m = np.divmod(cells.index.to_numpy(), PERIODS), cells["driven_m"].to_numpy()

    def shrunk(key: np.ndarray, size: int, expected_s: np.ndarray, prior_s: float) -> np.ndarray:
        taken_s, due_s = (np.bincount(key, each, size) for each in (cells["duration_s"], expected_s))
        return (taken_s + prior_s) / (due_s + prior_s)

    road_class, *districts = groups
    arcs, weight_m = np.arange(len(prior)), driven_m * before.factor[before.speed_class[arc], period]
    pace = prior * cells["duration_s"].sum() / (weight_m @ prior[arc])
    for key, prior_s in [
        (road_class, PACE.class_prior_s),
        *((SPEED_CLASSES * district + before.speed_class, PACE.district_prior_s) for district in districts),
        (arcs // 2, PACE.edge_prior_s),
        (arcs, PACE.arc_prior_s),
    ]:
        pace = pace * shrunk(key[arc], key.max() + 1, weight_m * pace[arc], prior_s)[key]

    speed_class, expected_s = _speed_class(pace), driven_m * pace[arc]
    factor = _period_factors(cells, speed_class[arc] * PERIODS + period, expected_s, shrunk)
    expected_s = expected_s * factor[speed_class[arc], period]
    vehicles = np.bitwise_count(cells["bits"].to_numpy()).astype(np.int64)
    own = shrunk(np.arange(len(cells)), len(cells), expected_s, PACE.arc_period_prior_s)
    own[(vehicles < PACE.min_vehicles) | (period == UNDATED)] = 1
    return Paces(pace, speed_class, factor, cells.assign(vehicles=vehicles, factor=own))


def _period_factors(
    cells: pd.DataFrame, slot: np.ndarray, expected_s: np.ndarray, shrunk: Callable[..., np.ndarray]
) -> np.ndarray:
    """By speed class and period, which `slot` numbers: for the hour, times its days, times the class."""
    slots = np.arange(SPEED_CLASSES * PERIODS)
    period, factor = slots % PERIODS, np.ones(len(slots))
    for key in (np.where(period == UNDATED, HOURS, period % HOURS), period, slots):
        bits = np.zeros(len(slots), np.uint64)
        np.bitwise_or.at(bits, key[slot], cells["bits"].to_numpy())
        found = shrunk(key[slot], len(slots), expected_s * factor[slot], PACE.period_prior_s)
        factor *= np.where(np.bitwise_count(bits) >= PACE.min_vehicles, found, 1)[key]
    return factor.reshape(SPEED_CLASSES, PERIODS)
