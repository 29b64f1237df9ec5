"""Small OpenStreetMap files and drives on them, in metres from a corner in Porto."""

import numpy as np
import pandas as pd
import shapely
from pyproj import Transformer

from roadmap_pipeline.graph.reading.maps import read_source_map
from roadmap_pipeline.matching.network import Network

CRS, CORNER, START_S = "EPSG:32629", np.array([530_000, 4_556_000]), 1_780_300_800  # a Monday, 08:00 UTC
TO_DEGREES = Transformer.from_crs(CRS, 4326, always_xy=True)


def degrees(xy):
    return np.column_stack(TO_DEGREES.transform(*(np.reshape(xy, (-1, 2)) + CORNER).T))


def write_osm(path, ways, restrictions=()):
    """`ways` has (places, tags) by id. A restriction is (value, from way, via place or ways, to way)."""
    node = {place: number for number, place in enumerate({p: 0 for ps, _ in ways.values() for p in ps}, 1)}
    text = [
        f'<node id="{number}" version="1" lon="{lon:.7f}" lat="{lat:.7f}"/>'
        for number, (lon, lat) in enumerate(degrees(list(node)), 1)
    ]
    for way, (places, tags) in sorted(ways.items()):
        text += [f'<way id="{way}" version="1">', *(f'<nd ref="{node[place]}"/>' for place in places)]
        text += [
            f'<tag k="{key}" v="{value}"/>' for key, value in ({"highway": "residential"} | tags).items()
        ]
        text += ["</way>"]
    for number, (value, start, via, end) in enumerate(restrictions, 901):
        between = [("node", node[via], "via")] if isinstance(via, tuple) else [("way", w, "via") for w in via]
        members = [("way", start, "from"), *between, ("way", end, "to")]
        text += [f'<relation id="{number}" version="1">']
        text += [f'<member type="{kind}" ref="{ref}" role="{role}"/>' for kind, ref, role in members]
        text += [f'<tag k="type" v="restriction"/><tag k="restriction" v="{value}"/></relation>']
    path.write_text("\n".join(['<osm version="0.6">', *text, "</osm>"]))
    return path


def network_of(path, mode="drive"):
    source = read_source_map(path, mode=mode)
    return Network.of(source.with_ways(source.all_ways.to_crs(CRS)))


def every(step_m, *places):
    """Fixes this far apart along a line."""
    line = shapely.LineString(places)
    return shapely.get_coordinates(shapely.line_interpolate_point(line, np.arange(0, line.length, step_m)))


def fixes_at(places):
    return pd.DataFrame(np.array(places, float) + CORNER, columns=["x", "y"]).assign(piece=0)


def trip(name, places, time_s=None, start_s=START_S):
    """A table of fixes as a fleet would give it. By default the vehicle drives at 10 m/s."""
    if time_s is None:
        time_s = np.append(0, np.hypot(*np.diff(places, axis=0).T).cumsum() / 10)
    lon, lat = degrees(places).T
    return pd.DataFrame({"trip_id": name, "time": start_s + np.array(time_s, float), "lon": lon, "lat": lat})
