"""Hand-made maps with evidence, so that the comparisons are tested apart from the inference."""

from collections import Counter
from itertools import pairwise

import geopandas as gpd
import pandas as pd
import shapely

MARCH = pd.Timestamp("2025-03-01", tz="UTC")


def lines(*roads, oneway=(), crs=None):
    """A reference of these lists of points; `oneway` holds the numbers of the one-ways."""
    columns = {
        "reference_id": [f"way/{number}" for number in range(len(roads))],
        "oneway": [number in oneway for number in range(len(roads))],
    }
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(road) for road in roads], crs=crs)


def both_ways(*routes):
    return [way for route in routes for way in (route, route[::-1])]


def map_of(*routes, passes=30, days=(0, 10), crs=None):
    """The tables of a map in which each route, a list of nodes, was driven `passes` times."""
    steps = Counter(step for route in routes for step in pairwise(route))
    ids = {}
    for start, end in steps:
        if (end, start) not in ids:
            ids[start, end] = len(ids) + 1
    rows = [
        {
            "edge_id": edge_id,
            "oneway": not steps[end, start],
            "oneway_sure": not steps[end, start],
            "passes_forward": passes * steps[start, end],
            "passes_backward": passes * steps[end, start],
            "traces": passes,
            "vehicles": min(passes, 7),
            "first_seen": MARCH + pd.Timedelta(days=days[0]),
            "last_seen": MARCH + pd.Timedelta(days=days[1]),
            "spread_m": 3.0,
            "confidence": 0.9,
            "in_area": False,
            "geometry": shapely.LineString([start, end]),
        }
        for (start, end), edge_id in ids.items()
    ]

    def arc(step):
        return ids.get(step) or ids[step[::-1]], step in ids

    made = Counter((*arc(one), *arc(other)) for route in routes for one, other in pairwise(pairwise(route)))
    turns = pd.DataFrame(
        [(*turn, passes * count) for turn, count in made.items()],
        columns=["from_edge", "from_forward", "to_edge", "to_forward", "passes"],
    )
    return {"inferred_map": gpd.GeoDataFrame(rows, crs=crs), "turns": turns}
