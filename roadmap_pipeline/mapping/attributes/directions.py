"""Which edges are one-way."""

from typing import NamedTuple

import numpy as np

from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.graph.parallel import Neighbours, carry


class DirectionParameters(NamedTuple):
    contraflow_share: float = 0.025
    """Fewer of an edge's passes than this going the other way are mismatches, not a second direction."""
    paired_contraflow_share: float = 0.25
    """The same beside an opposite carriageway, whose fixes are easily matched to the wrong side."""
    proof_step_m: float = 60.0
    proof_m: float = 150.0
    """But one pass of steps this short, over this length or nearly the whole edge, proves a direction."""
    opposite_m: float = 40.0
    """The two carriageways of a road lie within this distance."""
    sure_paired_passes: int = 8
    sure_median_m: float = 10.0
    """Two carriageways are surely one-way with this many passes each, this far apart."""
    sure_passes: int = 60
    roaming_share: float = 0.75
    """A lone road is, with this many passes, if the fleet drives this share of such busy roads both ways."""


DIRECTIONS = DirectionParameters()


def oneways(
    lines: Polylines, forward: np.ndarray, backward: np.ndarray, proven_back: np.ndarray, in_area: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which edges were seen one way only, and for which of those a legal one-way is likely."""
    neighbours = Neighbours(lines, DIRECTIONS.opposite_m)
    is_carriageway = backward <= DIRECTIONS.paired_contraflow_share * forward
    is_paired = _has_opposite(neighbours, is_carriageway, 0.0)
    has_no_contraflow = (backward <= DIRECTIONS.contraflow_share * forward) & ~proven_back
    oneway = np.where(is_paired, is_carriageway, has_no_contraflow) & ~in_area

    # A fleet on fixed rounds drives most streets one way, so its silence says nothing.
    is_busy = (forward >= DIRECTIONS.sure_passes) & ~is_paired
    roams = lines.length_m[is_busy & ~oneway].sum() > DIRECTIONS.roaming_share * lines.length_m[is_busy].sum()
    well_driven = oneway & (forward >= DIRECTIONS.sure_paired_passes)
    return oneway, well_driven & (
        _has_opposite(neighbours, well_driven, DIRECTIONS.sure_median_m) | (is_busy & roams)
    )


def _has_opposite(neighbours: Neighbours, among: np.ndarray, beyond_m: float) -> np.ndarray:
    """The edges that one of the marked edges runs against for most of their length, as a carriageway does."""
    beside = neighbours.parallel_within(DIRECTIONS.opposite_m) & ~neighbours.parallel_within(beyond_m)
    opposed = beside & (neighbours.cosine < 0) & carry(among, neighbours.near.line, False)
    return neighbours.mean_by_edge(opposed.any(1)) > 0.5
