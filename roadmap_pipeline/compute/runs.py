"""Runs of equal values in sorted columns: how one table holds many traces or lines."""

import numpy as np


def starts_run(*keys: np.ndarray) -> np.ndarray:
    """True in the first row, and wherever any key differs from the row before."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def run_bounds(*keys: np.ndarray) -> np.ndarray:
    """Offsets such that run `i` is rows `bounds[i]:bounds[i + 1]`."""
    return np.append(np.flatnonzero(starts_run(*keys)), len(keys[0]))


def run_ends(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first and the last row of its run of equal keys."""
    bounds = run_bounds(*keys)
    sizes = np.diff(bounds)
    return np.repeat(bounds[:-1], sizes), np.repeat(bounds[1:] - 1, sizes)


def bounds_of(counts: np.ndarray) -> np.ndarray:
    """Offsets of consecutive runs of the given sizes."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def run_endpoints(bounds: np.ndarray) -> np.ndarray:
    """The first and then the last row of each run in turn."""
    return np.column_stack([bounds[:-1], bounds[1:] - 1]).ravel()


def expand_runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For consecutive runs of the given sizes: each row's run, and its place in that run."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - bounds_of(counts)[run]
