"""Small drone scenes, as the tables that the lane stage reads. The test draws the map, faults and all."""

from functools import cache
from itertools import permutations, product

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.geometry.angles import direction_of, right_of
from roadmap_pipeline.geometry.nearest import LineIndex
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.build import build_lanes
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline.simulation import drone

LANE_M = 3.4
METRES = np.arange(0, 300.0)


def vehicle(name, x, y, kind="car", interval_s=0.1):
    fixes = {"trace_id": str(name), "vehicle_type": kind, "x": x, "y": y}
    return pd.DataFrame(fixes).assign(time_s=lambda table: (table.index * interval_s).to_numpy().round(3))


def shift(from_m, length_m, metres=METRES):
    """From 0 to 1 in an S."""
    return (1 - np.cos(np.pi * np.clip((metres - from_m) / length_m, 0, 1))) / 2


def eastbound(name, lane, kind="car"):
    """At 10 m/s along the x axis; `lane` is a number from the right, or one for each metre."""
    return vehicle(name, METRES, LANE_M * (lane - 1) + 0 * METRES, kind)


def lane_keepers(lanes=(1, 2, 3), each=6):
    rng = np.random.default_rng(0)
    return [eastbound(f"{lane}-{n}", lane + rng.uniform(-0.08, 0.08)) for lane in lanes for n in range(each)]


def tables_of(vehicles, lines=(((0, 3), (299, 3)),), junctions=()):
    fixes = pd.concat(vehicles, ignore_index=True)
    raw = fixes[["x", "y", "time_s"]].assign(
        trace=pd.factorize(fixes["trace_id"])[0], speed_mps=np.nan, source=0, stopped=False
    )
    traces = fixes.drop_duplicates("trace_id")[["trace_id", "vehicle_type"]].reset_index(drop=True)
    edges = gpd.GeoDataFrame(
        {"edge_id": 1 + np.arange(len(lines))}, geometry=list(map(shapely.LineString, lines))
    )

    xy = raw[["x", "y"]].to_numpy()
    fix = np.flatnonzero((raw["trace"].diff(-2) == 0) & (raw.index % 3 == 0))
    near = LineIndex(Polylines.from_shapely(edges.geometry), 20).nearest(xy[fix])
    ahead = (np.hstack([near.east, near.north]) * (xy[fix + 2] - xy[fix])).sum(axis=1)
    matches = pd.DataFrame({"fix": fix, "edge_id": near.line[:, 0] + 1, "forward": ahead >= 0})
    matches = matches[matches["edge_id"] > 0].assign(
        trace=lambda table: raw["trace"].to_numpy()[table["fix"]]
    )
    for name, forward in (("passes_forward", True), ("passes_backward", False)):
        passes = matches[matches["forward"] == forward].groupby("edge_id")["trace"].nunique()
        edges[name] = edges["edge_id"].map(passes).fillna(0).astype(int)
    return {
        "raw_traces": raw,
        "traces": traces.assign(trace=traces.index, vehicle_type=traces["vehicle_type"].str.lower()),
        "dropped": fixes[["trace_id", "time_s"]].iloc[:0],
        "period": pd.DataFrame({"start_s": [np.nan], "end_s": [np.nan]}),
        "inferred_map": edges,
        "nodes": gpd.GeoDataFrame(
            {"degree": [3] * len(junctions)}, geometry=list(map(shapely.Point, junctions))
        ),
        "matches": matches,
    }


def with_lanes(tables, reference_lines=None, **settings):
    return tables | build_lanes(tables, LaneSettings(**settings), reference_lines)


def moves(tables, name=None):
    changes = tables["lane_changes"]
    own = changes if name is None else changes[changes["trace_id"] == name]
    return list(zip(own["side"], own["from_lane"], own["to_lane"], strict=True))


@cache
def flight(seed=0):
    return drone.fly(seed, vehicles=60, rate_hz=10)


def drone_line(from_m=0, to_m=drone.LENGTH_M, offset_m=0.0):
    return drone.road_xy(np.linspace(from_m, to_m, 14), offset_m)


@cache
def flown(seed=0):
    """The tables of a simulated flight, lanes included. Shared between tests: change nothing."""
    return with_lanes(tables_of([flight(seed).fixes], [drone_line()]))


def driven(name, corners, rng, rounding_m=4.0, start_s=0.0):
    """At 10 m/s along a polyline with its corners rounded, a little beside it."""
    line = Polylines.from_arrays([np.asarray(corners, float)]).resampled(1.0)
    xy = line.xy + line.normals * rng.normal(0, 0.2)
    xy[12:-12] = gaussian_filter1d(xy, rounding_m, axis=0)[12:-12]
    fixes = vehicle(name, *(xy + rng.normal(0, 0.03, xy.shape)).T)
    return fixes.assign(time_s=fixes["time_s"] + start_s)


def arm_point(angle_deg, out_m, lane):
    """Lanes count from 1 at the middle of the road: positive ones lead in, and negative ones out."""
    outward = direction_of(angle_deg)
    return out_m * outward - np.sign(lane) * (abs(lane) - 0.5) * LANE_M * right_of(outward)


def junction(angles_deg=(0, 90, 180, 270), each=4, seed=0, mirrored=False, cutting_m=(4, 4)):
    """Two lanes each way on every arm. The first exit is taken on outer lanes, the last on inner ones."""
    rng, vehicles, count = np.random.default_rng(seed), [], len(angles_deg)
    for arm, ahead, number in product(range(count), range(1, count), range(each)):
        start_deg, end_deg = angles_deg[arm], angles_deg[(arm - ahead) % count]
        lane = 2 if ahead == 1 else 1 if ahead == count - 1 else 1 + number % 2
        corners = [arm_point(start_deg, m, lane) for m in (70, 10)]
        corners += [arm_point(end_deg, m, -lane) for m in (10, 70)]
        corners = np.multiply(corners, [-1 if mirrored else 1, 1])
        vehicles.append(
            driven(f"{arm}-{ahead}-{number}", corners, rng, rng.uniform(*cutting_m), 3.0 * len(vehicles))
        )
    return vehicles


def roundabout(angles_deg=(0, 120, 240), radius_m=14, each=4, seed=0):
    """A ring with one lane, driven anticlockwise from every arm to every other."""
    rng, vehicles = np.random.default_rng(seed), []
    for (start_deg, end_deg), number in product(permutations(angles_deg, 2), range(each)):
        ring_deg = start_deg - np.arange(20, (start_deg - end_deg) % 360 - 20, 2)
        corners = [arm_point(start_deg, m, 1) for m in (60, radius_m + 4)]
        corners += [
            *(radius_m * direction_of(ring_deg)),
            *(arm_point(end_deg, m, -1) for m in (radius_m + 4, 60)),
        ]
        vehicles.append(driven(f"{start_deg}-{end_deg}-{number}", corners, rng, 2.0, 3.0 * len(vehicles)))
    return vehicles


@cache
def crossroads(mirrored=False):
    """The tables of a four-arm junction, lanes included. Shared between tests: change nothing."""
    return with_lanes(tables_of(junction(each=6, mirrored=mirrored)))


@cache
def ring():
    """The same of a roundabout."""
    return with_lanes(tables_of(roundabout()))
