"""Paths: the mean trajectory of the vehicles that go from the end of one lane to the start of another."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from roadmap_pipeline.compute.runs import expand_runs, run_bounds
from roadmap_pipeline.compute.viterbi import decode, transitions_of
from roadmap_pipeline.geometry.angles import norm
from roadmap_pipeline.geometry.nearest import LineIndex, Nearest
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.detection.sections import simplified
from roadmap_pipeline.lanes.junctions.turns import MAX_PATH_M, SAME_PLACE_M
from roadmap_pipeline.lanes.samples import PARKED_M, SAMPLE_M, TraceSamples

MIN_LANE_SHARE = 0.05
"""A rarer way from a lane into a section is a lane change on the way, unless there is no other."""
MAX_DETOUR_SHARE = 0.25
"""A trajectory whose length differs from the median by more than this share took another way."""
BLEND_M = 14.0
"""A line bends onto the one that it connects with over the length of a short taper."""
ON_PATH_M, MAX_OFFSET_M, MIN_COSINE = 1.6, 4.5, 0.7
"""A vehicle is on a path within half a lane, may stray over a lane from it, and heads within 45° of it."""
SAME_WAY_COSINE, SMOOTHING_M = 0.9, 3.0
"""Fragments of one path head within 25° of each other. Their mean is smoothed, since they start and end."""
NEAREST_PATHS, SWITCH_COST = 6, 6.0
"""The paths tried for each sample, and the cost of leaving one, in metres driven `ON_PATH_M` beside it."""
PAIR = ["from_lanelet", "to_lanelet"]


def gaps_of(allocated: pd.DataFrame, lanes: pd.DataFrame, samples: TraceSamples) -> pd.DataFrame:
    """A row for each part of a trace that is in no lane, from the sample `left` to the sample `joined`.

    `first` and `last` are the samples nearest to the end of `from_lanelet` and the start of `to_lanelet`.
    A lanelet is 0 where the vehicle is not seen in a lane, or does not leave or join it at its end.
    """
    sample, lanelet = allocated.index.to_numpy(), allocated["lanelet"].to_numpy()
    bounds = run_bounds(allocated["pass_id"].to_numpy())
    joins, leaves = bounds[:-1], bounds[1:] - 1
    start, end = (limit[sample[joins]] for limit in samples.piece_ends)
    linked = (np.roll(start, -1) == start) & (np.roll(sample[joins], -1) > sample[leaves])
    opens = ~np.roll(linked, 1)
    never_in_lane = np.setdiff1d(run_bounds(samples.piece)[:-1], start)
    parts = [
        (
            sample[leaves],
            np.where(linked, np.roll(sample[joins], -1), end),
            lanelet[leaves],
            np.roll(lanelet[joins], -1) * linked,
        ),
        (start[opens], sample[joins][opens], 0, lanelet[joins][opens]),
        (never_in_lane, samples.piece_ends[1][never_in_lane], 0, 0),
    ]
    gaps = pd.concat(pd.DataFrame(dict(zip(["left", "joined", *PAIR], part, strict=True))) for part in parts)
    gaps = gaps[gaps["joined"] > gaps["left"]]
    steps = np.arange(-round(SAME_PLACE_M / SAMPLE_M), round(SAME_PLACE_M / SAMPLE_M) + 1)
    for name, column, known, vertex in (("first", PAIR[0], "left", -1), ("last", PAIR[1], "joined", 0)):
        places = shapely.get_coordinates(shapely.get_point(lanes["geometry"].to_numpy(), vertex))
        around = gaps[known].to_numpy()[:, None]
        around = np.clip(around + steps, *(limit[around] for limit in samples.piece_ends))
        away_m = norm(samples.xy[around] - places[gaps[column] - 1, None])
        gaps[column] *= away_m.min(axis=1) < MAX_OFFSET_M
        gaps[name] = np.where(gaps[column], around[np.arange(len(gaps)), away_m.argmin(axis=1)], gaps[known])
    usable = (gaps["last"] - gaps["first"]).between(0, MAX_PATH_M / SAMPLE_M)
    return gaps[usable].assign(fitted=lambda table: samples.fitted[table["first"]]).reset_index(drop=True)


def find_paths(
    gaps: pd.DataFrame, lanes: pd.DataFrame, samples: TraceSamples, min_vehicles: int
) -> pd.DataFrame:
    """A row per path: from_lanelet, to_lanelet, geometry, vehicles. A lanelet is 0 if it is out of view."""
    gaps, lines = gaps[gaps["fitted"]], lanes["geometry"].to_numpy()
    is_whole = (gaps[PAIR] > 0).all(axis=1)
    groups, paths = gaps[is_whole].groupby(PAIR), []

    def add(source: int, target: int, xy: np.ndarray, vehicles: int) -> None:
        for lanelet, end in ((source, 0), (target, -1)):
            xy = bent_onto(xy, end, shapely.get_coordinates(lines[lanelet - 1])[-1 - end]) if lanelet else xy
        paths.append((source, target, simplified(xy), vehicles))

    for pair in _movements(groups.size().reset_index(name="vehicles"), lanes, min_vehicles):
        add(*pair, _mean_trajectory(groups.get_group(pair), samples), len(groups.indices[pair]))
    for bundle in _bundles(gaps[~is_whole], [*lines, *(path[2] for path in paths)], samples, min_vehicles):
        add(*bundle)
    return pd.DataFrame(paths, columns=[*PAIR, "geometry", "vehicles"]).astype(dict.fromkeys(PAIR, np.int64))


def _movements(pairs: pd.DataFrame, lanes: pd.DataFrame, min_vehicles: int) -> list[tuple[int, int]]:
    """The pairs of lanes that get a path: the common ones and, so that thin traffic is connected too,
    the commonest of each movement, of each lane, and of each turn that a fair share of a lane takes.
    """
    pairs = pairs.sort_values("vehicles", ascending=False, kind="stable")
    source, target = (lanes.iloc[pairs[column] - 1].set_axis(pairs.index) for column in PAIR)
    share = pairs["vehicles"] / pairs.groupby(PAIR[0])["vehicles"].transform("sum")
    common = (pairs["vehicles"] >= min_vehicles) & (share >= MIN_LANE_SHARE)
    movement = pd.concat([source["section"], target["section"]], axis=1)
    own_way = ~pd.concat([pairs[PAIR[0]], target["section"]], axis=1).duplicated() & (
        share >= 2 * MIN_LANE_SHARE
    )
    commonest = own_way | ~movement.duplicated() | ~pairs[PAIR[0]].duplicated() | ~pairs[PAIR[1]].duplicated()
    wanted = (common | commonest) & (source["link"] != target["link"])
    return sorted(pairs.loc[wanted, PAIR].itertuples(index=False, name=None))


def _mean_trajectory(gaps: pd.DataFrame, samples: TraceSamples) -> np.ndarray:
    """The mean position at each share of the way, of the trajectories that have about the usual length."""
    length = gaps["last"] - gaps["first"]
    usual = int(length.quantile(0.5, interpolation="nearest"))
    alike = gaps[(length - usual).abs() <= MAX_DETOUR_SHARE * usual]
    xy = samples.xy_at(np.linspace(alike["first"], alike["last"], max(usual, 1) + 1)).mean(axis=1)
    xy[1:-1] = (xy[:-2] + xy[1:-1] + xy[2:]) / 3
    return xy


def _bundles(
    gaps: pd.DataFrame, lines: list, samples: TraceSamples, min_vehicles: int
) -> Iterator[tuple[int, int, np.ndarray, int]]:
    """Paths of vehicles not seen in a lane at both ends, where none of the `lines` runs their way.

    The longest such trajectory gathers those beside it, and is moved to their mean where they overlap.
    """
    gap, place = expand_runs((gaps["last"] - gaps["first"] + 1).to_numpy())
    sample, pairs = gaps["first"].to_numpy()[gap] + place, gaps[PAIR].to_numpy()
    xy, direction = samples.xy[sample], samples.direction(sample)

    def beside(lines: Polylines, rows: np.ndarray, within_m: float) -> tuple[Nearest, np.ndarray]:
        near = LineIndex(lines, within_m).nearest(xy[rows], min(len(lines), NEAREST_PATHS))
        return near, ((near.cosine(direction[rows]) > SAME_WAY_COSINE) & near.abreast(lines)).any(axis=1)

    unexplained = ~beside(Polylines.from_shapely(lines), np.arange(len(gap)), ON_PATH_M)[1]
    length_m, tree = np.bincount(gap, unexplained, len(gaps)) * SAMPLE_M, KDTree(xy)
    for seed in np.lexsort((-length_m, ~pairs.any(axis=1))):
        own = np.arange(*np.searchsorted(gap, [seed, seed + 1]))
        if unexplained[own].sum() * SAMPLE_M < PARKED_M:
            continue
        line = Polylines.from_arrays([xy[own]])
        rows = np.unique(np.concatenate(tree.query_ball_point(xy[own], MAX_OFFSET_M)))
        rows = rows[((pairs[gap[rows]] == pairs[seed]) | (pairs[gap[rows]] * pairs[seed] == 0)).all(axis=1)]
        near, follows = beside(line, rows, MAX_OFFSET_M)
        follows &= (pairs[gap[rows]] * pairs[seed]).any(axis=1) | (np.abs(near.offset_m[:, 0]) < ON_PATH_M)
        members = np.bincount(gap[rows], follows & unexplained[rows], len(gaps)) * SAMPLE_M >= PARKED_M / 2
        follows &= members[gap[rows]]
        vertex = line.vertex_at(np.zeros(follows.sum(), np.int64), near.along_m[follows, 0])
        count, total_m = (
            gaussian_filter1d(np.bincount(vertex, values, len(own)).astype(float), SMOOTHING_M / SAMPLE_M)
            for values in (None, near.offset_m[follows, 0])
        )
        shared = np.flatnonzero(count.round() >= min_vehicles)
        if len(shared) * SAMPLE_M >= PARKED_M / 2:
            unexplained[rows[follows]] = False
            mean_xy = xy[own] + line.normals * (total_m / count.clip(1e-9))[:, None]
            span = slice(0 if pairs[seed, 0] else shared[0], None if pairs[seed, 1] else shared[-1] + 1)
            yield *pairs[seed], mean_xy[span], members.sum()


def bent_onto(xy: np.ndarray, end: int, joint: np.ndarray) -> np.ndarray:
    """Bend the start (`end` 0) or end (-1) of a line with vertices `SAMPLE_M` apart onto a point."""
    share = np.clip(np.arange(len(xy)) / min(BLEND_M / SAMPLE_M, len(xy) - 1), 0, 1)
    bent = xy + ((1 + np.cos(np.pi * share)) / 2)[:: 1 + 2 * end, None] * (joint - xy[end])
    bent[end] = joint
    return bent


def follow_paths(
    paths: pd.DataFrame, gaps: pd.DataFrame, samples: TraceSamples, sample: np.ndarray
) -> np.ndarray:
    """The row of `paths` for each of these samples, or -1.

    A vehicle seen in both of a path's lanes is on it. Others get their most likely sequence (Viterbi).
    """
    path = np.full(len(samples), -1)
    known = gaps[(gaps[PAIR] > 0).all(axis=1)].merge(paths[PAIR].reset_index(), on=PAIR)
    gap, place = expand_runs((known["joined"] - known["left"]).to_numpy())
    path[known["left"].to_numpy()[gap] + place] = known["index"].to_numpy()[gap]
    rest = sample[path[sample] < 0]
    if len(paths) and len(rest):
        lines = Polylines.from_shapely(paths["geometry"].to_numpy())
        near = LineIndex(lines, MAX_OFFSET_M).nearest(samples.xy[rest], NEAREST_PATHS)
        cosine = near.cosine(samples.direction(rest))
        costs = (near.offset_m / ON_PATH_M) ** 2 + (1 - cosine) / (1 - MIN_COSINE)
        state = np.arange(len(paths))
        transitions = transitions_of(state, state, np.zeros(len(paths)), len(paths), SWITCH_COST)
        runs = run_bounds(rest - np.arange(len(rest)), samples.piece[rest])
        path[rest] = decode(near.line, np.where(cosine > MIN_COSINE, costs, np.inf), runs, transitions).state
    return path[sample]
