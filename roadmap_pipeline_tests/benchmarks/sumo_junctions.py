"""Junctions of many layouts as a drone sees them, simulated with SUMO, with their true lanes and gates."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from lxml import etree
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.geometry.angles import direction_of, unit
from roadmap_pipeline.simulation.drone import ORIGIN_XY
from roadmap_pipeline_tests.benchmarks import sumo_flight
from roadmap_pipeline_tests.benchmarks.sumo_networks import arc

ARM_M, POCKET_M, GATE_M = 180, 48, 10


class Layout(NamedTuple):
    arms: list
    """For each, its angle from east, its lanes each way and whether it has a turn pocket."""
    ring: tuple | None = None
    """Radius and lanes."""
    slip: bool = False
    """Whether a slip lane leads from the first arm to the second."""
    left_hand: bool = False
    view_m: float = 70
    period_s: float = 2.2
    duration_s: float = 700
    cutting_m: float = 0
    """Each vehicle's path is smoothed over up to this distance, so that it cuts corners."""


CROSS = [(5, 2, True), (97, 1, True), (183, 2, True), (275, 1, False)]
LAYOUTS = {
    "tee": Layout([(0, 1, False), (80, 1, False), (180, 1, True)], period_s=3.5),
    "skewed": Layout([(0, 3, True), (62, 2, False), (178, 3, True), (245, 2, True)], period_s=1.6),
    "five_arms": Layout([(0, 2, False), (70, 1, False), (140, 2, True), (205, 1, False), (290, 1, True)]),
    "slip_lane": Layout([(0, 2, False), (90, 2, False), (180, 2, True), (270, 1, False)], slip=True),
    "left_hand": Layout(CROSS, left_hand=True),
    "thin": Layout(CROSS, period_s=9),
    "corner_cutting": Layout(CROSS, cutting_m=5),
    "ring": Layout([(a, 1, False) for a in (10, 95, 190, 280)], (16, 1), view_m=50, period_s=4),
    "two_lane_ring": Layout([(a, 2, False) for a in (0, 85, 180, 265)], (24, 2), period_s=2.5),
    "left_hand_ring": Layout(
        [(a, 1, False) for a in (0, 70, 150, 215, 290)], (21, 1), left_hand=True, view_m=60, period_s=4
    ),
    "thin_ring": Layout([(a, 1, False) for a in (0, 130, 230)], (12, 1), view_m=45, period_s=18),
}


def network_of(layout):
    """Nodes and edges as in `sumo_networks`, and the edges on which vehicles enter and leave the junction."""
    nodes, edges, gates = {}, [], []

    def place(name, radius_m, angle_deg):
        nodes[name] = tuple(radius_m * direction_of(90 - angle_deg))
        return name

    for arm, (angle_deg, lanes, pocket) in enumerate(layout.arms):
        inner = place(f"r{arm}", layout.ring[0], angle_deg) if layout.ring else place("j", 0, 0)
        start = outer = place(f"a{arm}", ARM_M, angle_deg)
        if pocket or (layout.slip and arm < 2):
            start = place(f"p{arm}", POCKET_M, angle_deg)
            edges += [(outer, start, lanes, 13, []), (start, outer, lanes, 13, [])]
        edges += [(start, inner, lanes + pocket, 13, []), (inner, start, lanes, 13, [])]
        gates += [("in", arm, f"{start}-{inner}"), ("out", arm, f"{inner}-{start}")]
        if layout.ring:
            after = (arm + 1) % len(layout.arms)
            shape = arc(0, 0, layout.ring[0], angle_deg, layout.arms[after][0] + 360 * (after == 0))
            ends = [inner, f"r{after}"]
            way = -1 if layout.left_hand else 1
            edges.append((*ends[::way], layout.ring[1], 8, shape[::way]))
    if layout.slip:
        edges.append(("p0", "p1", 1, 13, arc(POCKET_M, POCKET_M, POCKET_M - 7, 262, 188)))
    return nodes, edges, gates


def write_junction(folder, layout, seed):
    """Write `traces.csv.gz`, `lanes.parquet` and `gates.csv`, as the yardstick's scorer reads them."""
    folder.mkdir(parents=True, exist_ok=True)
    nodes, edges, gates = network_of(layout)
    u_turns = '<delete from="j-p0" to="p0-p1"/><delete from="p0-p1" to="p1-j"/>' * layout.slip
    (folder / "n.con.xml").write_text(f"<connections>{u_turns}</connections>")
    sumo_flight.build_network(folder, nodes, edges, "-x n.con.xml" + " --lefthand" * layout.left_hand)
    fixes = sumo_flight.simulate(folder, seed, layout.duration_s, layout.period_s).fixes
    fixes[["x", "y"]] -= ORIGIN_XY
    rng = np.random.default_rng(seed)
    for rows in fixes.groupby("trace_id").indices.values() if layout.cutting_m else ():
        fixes.loc[rows, ["x", "y"]] += _cutting(fixes.iloc[rows], rng.uniform(1, layout.cutting_m))
    fixes = fixes[np.hypot(fixes["x"], fixes["y"]) < layout.view_m].rename(columns={"trace_id": "track_id"})
    columns = ["track_id", "time_s", "x", "y", "vehicle_type"]
    fixes[columns].round(2).to_csv(folder / "traces.csv.gz", index=False)

    lanes = {
        lane.get("id"): shapely.LineString([point.split(",") for point in lane.get("shape").split()])
        for lane in etree.parse(folder / "net.xml").iter("lane")
    }
    seen = gpd.GeoSeries(lanes).intersection(shapely.Point(0, 0).buffer(layout.view_m))
    gpd.GeoDataFrame(geometry=seen[seen.length > 0]).to_parquet(folder / "lanes.parquet")
    rows = [
        (kind, arm, *_gate(line, line.length - GATE_M if kind == "in" else GATE_M))
        for kind, arm, edge in gates
        for name, line in lanes.items()
        if name.rpartition("_")[0] == edge
    ]
    pd.DataFrame(rows, columns=["kind", "arm", "x", "y", "dx", "dy"]).to_csv(
        folder / "gates.csv", index=False
    )


def _cutting(fixes, scale_m):
    """How far smoothing a vehicle's path moves each of its fixes."""
    driven_m = fixes["speed_mps"].cumsum().to_numpy() * 0.1
    metres = np.arange(driven_m[-1] + 1)
    paths = [np.interp(metres, driven_m, fixes[axis]) for axis in "xy"]
    return np.transpose([np.interp(driven_m, metres, gaussian_filter1d(p, scale_m) - p) for p in paths])


def _gate(line, along_m):
    here, ahead = shapely.get_coordinates(line.interpolate([along_m, along_m + 1]))
    return *here, *unit(ahead - here)
