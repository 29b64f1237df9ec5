"""Headings of sparse fixes, read from the cloud of their neighbours.

A step of 200 m is a poor heading, but the fixes of other traces line up along the road. Each fix
takes the axis along which its neighbours lie and point, with its own two steps as a prior.
"""

import numpy as np

from roadmap_pipeline.compute.hashing import position_hash
from roadmap_pipeline.compute.kernels import contiguous, in_chunks, inner_kernel
from roadmap_pipeline.compute.runs import run_bounds
from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.geometry.grid import Grid, cell_keys, column_span, grid_of

AXES = 36
"""Axes tried over half a turn."""
VOTE_AXES = 4
"""A neighbour votes for this many axes on either side of its own."""
INLINE_SIGMAS = 2.5
"""It votes only for axes that pass this near to it."""
VOTER_CELL_M = 10.0
"""One fix votes for all in a cell of this size, which bounds the work for each fix."""
BEARING_VOTE, FAR_ENOUGH = 0.7, 0.95
"""A neighbour 18 m or more away also votes for the axis on which it lies, however it points."""
LONE_VOTE = 0.15
"""The vote that every axis starts with: with no neighbours, the prior decides."""
STEP_CONCENTRATION, BEND_CONCENTRATION = 25.0, 3.0
"""The prior: a road runs close along one of a fix's steps, or loosely between the two."""
BEND_SHARE = 0.3


def cloud_directions(
    xy: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    start: np.ndarray,
    unsure: np.ndarray,
    reach_m: float,
    across_m: float,
    rounds: int,
) -> np.ndarray:
    """Unit directions for all fixes: `start`, with the `unsure` ones estimated again.

    `before` and `after` are the directions of the steps to and from each fix.
    """
    order = np.lexsort((position_hash(xy), cell_keys(xy, VOTER_CELL_M)))
    bounds = run_bounds(cell_keys(xy[order], VOTER_CELL_M))
    grid = grid_of(xy[order[bounds[:-1]]], 2 * reach_m)
    voter, weight = order[bounds[:-1]][grid.order], np.sqrt(np.diff(bounds))[grid.order]
    axes = contiguous(direction_of(np.arange(-VOTE_AXES, AXES + VOTE_AXES) * 180 / AXES).T)
    direction = start.copy()

    def vote(asked: np.ndarray, bearing_vote: float) -> None:
        axis = np.round(np.arctan2(*direction[voter].T) / np.pi * AXES) % AXES
        voters = np.column_stack([xy[voter], axis, weight])
        task = (grid, voters, axes, reach_m, across_m, bearing_vote, xy, before, after, direction)
        in_chunks(lambda low, high: _vote(*task, asked[low:high], np.empty(axes.shape[1])), len(asked))

    for _ in range(rounds - 1):
        vote(voter[unsure[voter]], BEARING_VOTE)
    vote(order[unsure[order]], 0.0)
    return direction


@inner_kernel
def _vote(
    grid: Grid,
    voters: np.ndarray,
    axes: np.ndarray,
    reach_m: float,
    across_m: float,
    bearing_vote: float,
    xy: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    direction: np.ndarray,
    asked: np.ndarray,
    votes: np.ndarray,
) -> None:
    """`axes` and `votes` run `VOTE_AXES` past both ends of the half turn, so that no vote has to wrap."""
    east, north = axes[0], axes[1]
    per_m2, per_m = 1 / (2 * reach_m) ** 2, 1 / (INLINE_SIGMAS * across_m)
    for fix in asked:
        x, y = xy[fix, 0], xy[fix, 1]
        for axis in range(len(votes)):
            votes[axis] = 0.0
        for shift in range(-1, 2):
            first, stop = column_span(grid, x, y, shift)
            for voter in range(first, stop):
                dx, dy = voters[voter, 0] - x, voters[voter, 1] - y
                near = 1 - (dx * dx + dy * dy) * per_m2
                if near <= 0 or near == 1:
                    continue
                own, weight = int(voters[voter, 2]), voters[voter, 3] * near
                if bearing_vote and near < FAR_ENOUGH:
                    bearing = int(np.arctan2(dx, dy) * (AXES / np.pi) + AXES + 0.5) % AXES
                    for turn in range(-2, 3):
                        votes[bearing + VOTE_AXES + turn] += bearing_vote * weight * (1 - (turn / 3) ** 2)
                for turn in range(-VOTE_AXES, VOTE_AXES + 1):
                    slot = np.uint64(own + VOTE_AXES + turn)
                    inline = max(1 - ((dx * north[slot] - dy * east[slot]) * per_m) ** 2, 0.0)
                    votes[slot] += weight * inline**2 * (1 - (turn / (VOTE_AXES + 1)) ** 2)
        for axis in range(VOTE_AXES):
            votes[axis + AXES] += votes[axis]
            votes[axis + VOTE_AXES] += votes[axis + VOTE_AXES + AXES]
        direction[fix, 0], direction[fix, 1] = _likeliest(votes, east, north, before[fix], after[fix])


@inner_kernel
def _likeliest(
    votes: np.ndarray, east: np.ndarray, north: np.ndarray, before: np.ndarray, after: np.ndarray
) -> tuple[float, float]:
    """The direction that the votes and a fix's two steps agree on best."""
    best, direction = 0.0, (0.0, 0.0)
    for axis in range(VOTE_AXES, VOTE_AXES + AXES):
        support = (LONE_VOTE + votes[axis]) ** 2
        if (1 + BEND_SHARE) * support < best:
            continue
        cos_before = east[axis] * before[0] + north[axis] * before[1]
        cos_after = east[axis] * after[0] + north[axis] * after[1]
        sign = 1.0 if cos_before + cos_after >= 0 else -1.0
        prior = np.exp(STEP_CONCENTRATION * (max(sign * cos_before, sign * cos_after) - 1))
        prior += BEND_SHARE * np.exp(BEND_CONCENTRATION * (sign * (cos_before + cos_after) / 2 - 1))
        if prior * support > best:
            best, direction = prior * support, (sign * east[axis], sign * north[axis])
    return direction
