"""Where vehicles leave one link and join another, and the carriageways that links make end to end."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from roadmap_pipeline.compute.runs import run_bounds, run_ends
from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.lanes.detection.links import Link
from roadmap_pipeline.lanes.detection.sections import with_cuts
from roadmap_pipeline.lanes.reference.line import STATION_M
from roadmap_pipeline.lanes.samples import PARKED_M, SAMPLE_M, TraceSamples

FOLLOWING_M, FOLLOWING_DEG = 0.8, 8.0
"""A vehicle this near to a lane's centre and this parallel to it has not begun to turn off."""
MAX_EARLY_M = 14.0
"""A turn begins at most this far before the vehicle is off the link."""
SAME_PLACE_M = 20.0
"""Vehicles that leave a link, or join it, within this distance do so at one place."""
MIN_CUT_GAP_M = 5.0
"""Places closer than a car's length share one cut."""
MAX_PATH_M = 200.0
"""A vehicle that is in no lane for longer than this has driven on a road whose lanes are unknown."""
STRAIGHT_DEG, U_TURN_DEG = 35.0, 150.0
"""A movement that turns less than the first goes straight on, and more than the second is a U-turn."""


def turn_name(degrees: np.ndarray) -> np.ndarray:
    """`straight`, `left`, `right` or `u_turn`, from a change of heading that is positive to the right."""
    kinds = [np.abs(degrees) < STRAIGHT_DEG, np.abs(degrees) > U_TURN_DEG, degrees < 0]
    return np.select(kinds, ["straight", "u_turn", "left"], "right")


def one_to_one_chains(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Each item's successor: the pairs in order, but for those that would fork, merge or close a loop."""
    following: dict[int, int] = {}
    followed = set()
    for item, successor in pairs:
        last = successor
        while last in following:
            last = following[last]
        if item not in following and successor not in followed and last != item:
            following[item] = successor
            followed.add(successor)
    return following


def cut_at_turns(links: list[Link], samples: TraceSamples, min_vehicles: int) -> list[Link]:
    """Cut links where vehicles turn off or on between their ends, and end those vehicles' passes there."""
    passes = _passes(links, samples)
    return [_cut(links[n], _places(links[n], own, min_vehicles)) for n, own in passes.groupby("link")]


def carriageways_of(links: list[Link], samples: TraceSamples) -> list[list[tuple[Link, float]]]:
    """Chains of links that traffic follows straight on, each with its distance from the chain's start."""
    passes = _passes(links, samples)
    ends = np.array([len(link.line) - 1 for link in links])
    short_m = (ends[passes["link"]] - passes["last_station"] + passes["first_station"].shift(-1)) * STATION_M
    onward = passes.assign(gap_m=(passes["after_m"] - short_m).clip(lower=0))[
        (passes["next"] >= 0) & (short_m < SAME_PLACE_M)
    ]
    pairs = onward.groupby(["link", "next"], as_index=False)["gap_m"].agg(["size", "median"])
    heading_deg = np.array([heading_of(*link.line.tangent[[0, -1]].T) for link in links])
    straight = np.abs(turn_deg(heading_deg[pairs["link"], 1], heading_deg[pairs["next"], 0])) < STRAIGHT_DEG
    pairs = pairs[straight].sort_values("size", ascending=False, kind="stable").set_index(["link", "next"])
    following = one_to_one_chains(pairs.index)
    chains = []
    for number in sorted(set(range(len(links))).difference(following.values())):
        chain = [(links[number], 0.0)]
        while number in following:
            gap_m = pairs["median"][number, following[number]]
            number = following[number]
            chain.append((links[number], chain[-1][1] + chain[-1][0].line.along_m[-1] + gap_m))
        chains.append(chain)
    return chains


def _passes(links: list[Link], samples: TraceSamples) -> pd.DataFrame:
    """A row per pass in travel order, with the links `previous` and `next` and the distances to them.

    Without such a link (-1), the distance is that to the end of the trace.
    """
    parts = []
    for number, link in enumerate(links):
        passes = link.passes
        bounds = run_bounds(passes.pass_id)
        first, last = bounds[:-1], bounds[1:] - 1
        residual_m = passes.offset_m - link.centres[passes.station, link.candidate]
        following = (np.abs(residual_m) < FOLLOWING_M) & (np.abs(passes.azimuth_deg) < FOLLOWING_DEG)
        station = np.where(following, passes.station, np.nan)
        ends = {"first": first, "last": last}
        parts.append(
            pd.DataFrame(
                {"link": number, "row": first}
                | {name: passes.sample[rows] for name, rows in ends.items()}
                | {f"{name}_station": passes.station[rows] for name, rows in ends.items()}
                | {"joins": np.fmin.reduceat(station, first), "leaves": np.fmax.reduceat(station, first)}
            )
        )
    table = pd.concat(parts).sort_values("first", ignore_index=True)
    table["fitted"], piece = samples.fitted[table["first"]], pd.Series(samples.piece[table["first"]])
    trace_start, trace_end = (end[table["first"]] for end in samples.piece_ends)
    for other, distance, way, own, theirs, limit in (
        ("previous", "before_m", 1, "first", "last", trace_start),
        ("next", "after_m", -1, "last", "first", trace_end),
    ):
        linked = piece.shift(way) == piece
        table[distance] = (table[own] - table[theirs].shift(way).where(linked, limit)).abs() * SAMPLE_M
        table[other] = table["link"].shift(way).where(linked & (table[distance] < MAX_PATH_M), -1).astype(int)
    return table


class _Place(NamedTuple):
    """Where vehicles join a link (`way` -1) or leave it (1). Passes are named by their first row."""

    station: int
    way: int
    passes: np.ndarray
    fragments: np.ndarray
    """The passes of traces that start or end just beyond, and so may have been turning too."""


def _places(link: Link, passes: pd.DataFrame, min_vehicles: int) -> list[_Place]:
    """Busiest first. One vehicle is enough on a roundabout, which has no other way in or out."""
    places = []
    for way, station, edge, other, distance in (
        (-1, "joins", "first_station", "previous", "before_m"),
        (1, "leaves", "last_station", "next", "after_m"),
    ):
        inside = passes[passes[edge].between(2, len(link.line) - 3) | link.is_ring]
        turning = inside[(inside[distance] > 0) & (inside[other] != inside["link"])]
        early = (way * (turning[edge] - turning[station])).fillna(0).clip(upper=MAX_EARLY_M / STATION_M)
        turning = turning.assign(station=turning[edge] - way * early).sort_values([other, edge])
        apart = (turning[edge].diff() * STATION_M > SAME_PLACE_M) | (turning[other].diff() != 0)
        for _, group in turning.groupby(apart.cumsum()):
            needed = 1 if link.is_ring and group[other].iloc[0] >= 0 else min_vehicles
            middle = int(group["station"].median())
            near = inside[(inside[edge] - middle).abs() * STATION_M <= SAME_PLACE_M]
            group = group[group.index.isin(near.index)]
            if (group["fitted"] & ((group[other] >= 0) | (group[distance] >= PARKED_M))).sum() >= needed:
                places.append(
                    _Place(middle, way, group["row"].to_numpy(), near["row"][near[distance] == 0].to_numpy())
                )
    return sorted(places, key=lambda place: -len(place.passes))


def _cut(link: Link, places: list[_Place]) -> Link:
    """The link with a cut for each place, without the samples of vehicles that have turned off by then."""
    cuts = with_cuts(link.cuts, [place.station for place in places], MIN_CUT_GAP_M)
    first_row, station = run_ends(link.passes.pass_id)[0], link.station
    kept = np.ones(len(station), bool)
    for place in places:
        allowed = cuts[1:] if place.way > 0 else cuts[:-1]
        beyond_m = place.way * (station + 0.5 - allowed[np.abs(allowed - place.station).argmin()]) * STATION_M
        kept &= (beyond_m < 0) | ~np.isin(first_row, place.passes)
        unsure = (beyond_m > 0) & np.isin(first_row, place.fragments)
        going_on = link.candidate[kept & ~unsure & (beyond_m > MIN_CUT_GAP_M) & (beyond_m < SAME_PLACE_M)]
        kept &= ~unsure | np.isin(link.candidate, going_on)
    kept |= not kept.any()
    return replace(link, cuts=cuts, passes=link.passes[kept], candidate=link.candidate[kept])
