"""The CRS and the scales are chosen from the data once, so that a further day's traces move nothing else."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

DRIFT_RATIO = 2.0
"""A scale is chosen again once the data's own is more than this many times larger or smaller."""


def _crs_holds(pinned: str, chosen: str, tables: Tables) -> bool:
    """Whether the pinned CRS is still true to scale at the middle of the fixes."""
    import numpy as np

    from roadmap_pipeline.geometry import projection

    if projection.LOCAL in (pinned, chosen):
        return False
    x, y = (np.array([tables["raw_traces"][axis].median()]) for axis in "xy")
    lon, lat = projection.transform(x, y, chosen, projection.WGS84)
    return projection.scale_error(pinned, lon[0], lat[0]) <= projection.SCALE_TOLERANCE


def _scale_holds(pinned: float, chosen: float, _tables: Tables) -> bool:
    return max(pinned, chosen) <= DRIFT_RATIO * min(pinned, chosen)


class Pin(NamedTuple):
    """Where a stage states its choice for a setting that was left open."""

    table: str
    column: str
    holds: Callable[[Any, Any, Tables], bool]


PINS = {
    "raw_traces": {"metric_crs": Pin("site", "crs", _crs_holds)},
    "split_traces": {
        "noise_m": Pin("scales", "noise_m", _scale_holds),
        "step_m": Pin("scales", "step_m", _scale_holds),
        "tile_m": Pin("scales", "tile_m", _scale_holds),
    },
}


def choices_in(stage: str, tables: Tables) -> dict[str, Any]:
    """What the stage chose, by setting."""
    return {name: tables[pin.table][pin.column].tolist()[0] for name, pin in PINS.get(stage, {}).items()}


def pins_after(stage: str, pinned: Mapping[str, Any], tables: Tables) -> dict[str, Any]:
    """The values to work with, given the tables of a free choice: the pinned ones, unless they drifted."""
    pins = choices_in(stage, tables)
    for name in pins.keys() & pinned.keys():
        if pinned[name] == pins[name] or PINS[stage][name].holds(pinned[name], pins[name], tables):
            pins[name] = pinned[name]
        else:
            log.warning(
                "The data has drifted: %s.%s was %s and is now %s.", stage, name, pinned[name], pins[name]
            )
    return pins
