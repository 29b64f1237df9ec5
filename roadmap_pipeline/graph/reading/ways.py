"""A map as its source has it: ways with their ids and tags, and turn restrictions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.graph.reading.tags import (
    Tags,
    access_of,
    direction_of,
    has_direction_exceptions,
    layer_of,
)
from roadmap_pipeline.settings import Mode


class Restriction(NamedTuple):
    """A turn from one way to another, at a node or by way of other ways."""

    restriction_id: int
    from_way: int
    via_node: int | None
    via_ways: tuple[int, ...]
    to_way: int
    is_only: bool
    """Whether it is the only turn allowed. Otherwise it is banned."""
    has_exceptions: bool
    """Whether it holds only for some vehicles, or at some times."""
    value: str
    """Such as `no_left_turn`."""


@dataclass(frozen=True)
class SourceMap:
    """The ways of a map. `way_table` lists their columns."""

    all_ways: gpd.GeoDataFrame
    mode: Mode
    restrictions: tuple[Restriction, ...] = ()
    states_directions: bool = True
    """False for a map that does not say which roads are one-way."""
    osm_path: Path | None = None
    """The OpenStreetMap file that it was read from, if it was."""
    bounds: gpd.GeoSeries | None = field(default=None, repr=False)
    """The box that an extract says it was cut to."""

    @cached_property
    def ways(self) -> gpd.GeoDataFrame:
        """The ways that the mode may use."""
        return self.all_ways[self.all_ways["access"] != "closed"].reset_index(drop=True)

    @cached_property
    def closed_ways(self) -> gpd.GeoDataFrame:
        """The others, such as pedestrian streets for `drive`."""
        return self.all_ways[self.all_ways["access"] == "closed"].reset_index(drop=True)

    def with_ways(self, all_ways: gpd.GeoDataFrame) -> "SourceMap":
        return replace(self, all_ways=all_ways.reset_index(drop=True))


def way_table(ways: gpd.GeoDataFrame, mode: Mode) -> gpd.GeoDataFrame:
    """Add what their `tags` say to LineStrings that have a `way_id` and a `reference_id`.

    - `way_id`, `reference_id`: the source's id as a number and as text. The number is the row in the source
      where the id is none. The parts of a way that an extract has cut share both.
    - `node_ids`, `version`: for an OpenStreetMap file only; the first has the node at each vertex.
    - `oneway`: the line then runs in the direction of travel, with `is_reversed` if the source's does not.
    - `direction_exceptions`: some vehicles, or all at some times, may go otherwise than `oneway` says.
    - `access`: "open", "limited" or "closed".
    - `layer`, `name`, `highway`, and `tags`, which is a dict.
    """
    tags: list[Tags] = ways["tags"].tolist()

    def column(values: Iterable[object], dtype: type) -> pd.Series:
        return pd.Series(list(values), ways.index, dtype)

    direction = column((direction_of(each, mode) for each in tags), int)
    is_reversed = (direction < 0).to_numpy()
    lines = ways.geometry.to_numpy().copy()
    lines[is_reversed] = shapely.reverse(lines[is_reversed])
    if "node_ids" in ways:
        steps = np.where(is_reversed, -1, 1)
        ways = ways.assign(
            node_ids=column((ids[::step] for ids, step in zip(ways["node_ids"], steps, strict=True)), object)
        )
    return ways.assign(
        oneway=direction != 0,
        is_reversed=is_reversed,
        direction_exceptions=column(map(has_direction_exceptions, tags), bool),
        access=column((access_of(each, mode) for each in tags), str),
        layer=column(map(layer_of, tags), int),
        name=column((each.get("name") or each.get("ref") for each in tags), str),
        highway=column((each.get("highway") for each in tags), str),
        geometry=gpd.GeoSeries(lines, ways.index, crs=ways.crs),
    ).reset_index(drop=True)
