"""Pinned settings: chosen from the data on the first run and kept, so that new traces move nothing else."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

DRIFT_RATIO = 2.0
"""A scale is chosen again once the data's own is more than this many times larger or smaller."""


def crs_holds(pinned: str, chosen: str, tables: Tables) -> bool:
    """Whether the pinned CRS is still true to scale at the middle of the fixes."""
    import numpy as np

    from roadmap_pipeline.geometry import projection

    if projection.LOCAL in (pinned, chosen):
        return False
    x, y = (np.array([tables["raw_traces"][axis].median()]) for axis in "xy")
    lon, lat = projection.transform(x, y, chosen, projection.WGS84)
    return projection.scale_error(pinned, lon[0], lat[0]) <= projection.SCALE_TOLERANCE


def scale_holds(pinned: float, chosen: float, _tables: Tables) -> bool:
    return max(pinned, chosen) <= DRIFT_RATIO * min(pinned, chosen)


class Pin(NamedTuple):
    """The table and column in which a stage states its choice, and the test of whether an old one holds."""

    table: str
    column: str
    holds: Callable[[Any, Any, Tables], bool]


def choices_in(pins: Mapping[str, Pin], tables: Tables) -> dict[str, Any]:
    """What the stage chose, by setting."""
    return {name: tables[pin.table][pin.column].tolist()[0] for name, pin in pins.items()}


def pins_after(
    stage: str, pins: Mapping[str, Pin], pinned: Mapping[str, Any], tables: Tables
) -> dict[str, Any]:
    """The values to use: those pinned before, unless the fresh choices in `tables` have drifted from them."""
    values = choices_in(pins, tables)
    for name in values.keys() & pinned.keys():
        if pinned[name] == values[name] or pins[name].holds(pinned[name], values[name], tables):
            values[name] = pinned[name]
        else:
            log.warning(
                "The data has drifted: %s.%s was %s and is now %s.", stage, name, pinned[name], values[name]
            )
    return values
