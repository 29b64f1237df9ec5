"""A drone flight over a SUMO network, labelled like the `sim_town` benchmark."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import sumo
from lxml import etree
from scipy.ndimage import gaussian_filter1d

from roadmap_pipeline.geometry.angles import direction_of
from roadmap_pipeline.simulation.drone import CELL_M, NOISE_M, ORIGIN_XY, Flight

HOME = Path(sumo.SUMO_HOME)
JUNCTION_M = 10.0
"""Fixes this near to a junction have no label, and changes there are unsure."""
BRIEF_S = 2.0
"""So is a change that is undone, or cut off, this soon."""
WINDOW_S, WINDOW_M = 3.0, 15.0
WANDER_M = 0.25
TYPES = """<additional><vTypeDistribution id="mix">
<vType id="Car" probability="0.8" speedDev="0.15" maxSpeedLat="1.0"/>
<vType id="Bus" vClass="bus" probability="0.05" maxSpeedLat="0.8"/>
<vType id="Motorcycle" vClass="motorcycle" probability="0.15" latAlignment="arbitrary"/>
</vTypeDistribution></additional>"""


def run(folder, program, options):
    """Run one of SUMO's programs, or one of its Python tools."""
    start = (
        [sys.executable, HOME / "tools" / program] if program.endswith(".py") else [HOME / "bin" / program]
    )
    subprocess.run(
        [*start, *options.split()], cwd=folder, check=True, capture_output=True, env={"SUMO_HOME": HOME}
    )


def build_network(folder, nodes, edges, options=""):
    """Write `folder/net.xml` from one of `sumo_networks`."""
    node_xml = "".join(f'<node id="{name}" x="{x}" y="{y}"/>' for name, (x, y) in nodes.items())
    edge_xml = "".join(
        f'<edge id="{a}-{b}" from="{a}" to="{b}" numLanes="{lanes}" speed="{speed}" '
        f'width="{3.6 if speed > 20 else 3.1}" shape="{" ".join(f"{x},{y}" for x, y in shape)}"/>'
        for a, b, lanes, speed, shape in edges
    )
    (folder / "n.nod.xml").write_text(f"<nodes>{node_xml}</nodes>")
    (folder / "n.edg.xml").write_text(f"<edges>{edge_xml}</edges>".replace(' shape=""', ""))
    options += " --tls.set j" * ("j" in nodes) + " --no-turnarounds --offset.disable-normalization"
    run(folder, "netconvert", f"-n n.nod.xml -e n.edg.xml {options} -o net.xml")


def simulate(folder, seed, duration_s=600, period_s=1.2, options="", types=TYPES):
    """Drive random trips over `folder/net.xml`, with continuous lane changes, and record them at 10 Hz."""
    (folder / "types.xml").write_text(types)
    trips = f"-n net.xml -a types.xml -e {duration_s} -p {period_s} --seed {seed}"
    run(folder, "randomTrips.py", f'{trips} --fringe-factor max -L --validate -o trips.xml -t type="mix"')
    text = (
        (folder / "trips.xml").read_text().replace("<trip ", '<trip departLane="random" departSpeed="max" ')
    )
    (folder / "trips.xml").write_text(text)
    options += f" --seed {seed} --end {duration_s + 60} --step-length 0.1 --lateral-resolution 0.8"
    run(
        folder,
        "sumo",
        f"-n net.xml -a types.xml -r trips.xml {options} --time-to-teleport -1 --fcd-output fcd.csv",
    )
    fcd = (
        pd.read_csv(folder / "fcd.csv", sep=";", low_memory=False)
        .rename(columns=lambda name: name.split("_", 1)[1])
        .dropna(subset="id")
    )
    length_m = {
        lane.get("id"): float(lane.get("length")) for lane in etree.parse(folder / "net.xml").iter("lane")
    }
    rng = np.random.default_rng(seed)
    parts = [
        _recorded(own.reset_index(drop=True), length_m, rng) for _, own in fcd.groupby("id") if len(own) > 1
    ]
    return Flight(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))


def _recorded(own, length_m, rng):
    """One vehicle's fixes, with wander and noise, and its changes."""
    driven_m = (own["speed"].cumsum() * 0.1).to_numpy()
    wander_m = gaussian_filter1d(rng.normal(0, WANDER_M * 7.3, int(driven_m[-1]) + 2), 15, mode="wrap")
    aside_m = np.interp(driven_m, np.arange(len(wander_m)), wander_m)
    xy = (
        own[["x", "y"]].to_numpy() + ORIGIN_XY + direction_of(own["angle"].to_numpy() + 90) * aside_m[:, None]
    )
    x, y = (xy + rng.normal(0, NOISE_M, xy.shape)).T
    edge, lane = own["lane"].str.rsplit("_", n=1).str[0], own["lane"].str.rsplit("_", n=1).str[1].astype(int)
    lane = lane.mask(edge.str.startswith(":")).ffill().fillna(0).astype(int)
    clear = ~edge.str.startswith(":") & own["pos"].between(JUNCTION_M, own["lane"].map(length_m) - JUNCTION_M)
    cell = (edge + "/" + (own["pos"] // CELL_M).astype(int).astype(str)).where(clear)
    names = {"trace_id": str(int(own["id"][0])), "vehicle_type": own["type"][0], "time_s": own["time"]}
    fixes = pd.DataFrame(names | {"x": x, "y": y, "speed_mps": own["speed"], "cell": cell, "lane": lane})

    at = np.flatnonzero((np.diff(lane) != 0) & (own["type"][0] != "Motorcycle")) + 1
    time_s, step = own["time"].to_numpy(), np.diff(lane)[at - 1]
    undone = (np.diff(time_s[at]) < BRIEF_S) & (np.diff(step) != 0)
    unsure = ~clear.to_numpy()[at] | (np.minimum(time_s[at] - time_s[0], time_s[-1] - time_s[at]) < BRIEF_S)
    unsure[1:] |= undone
    unsure[:-1] |= undone
    changes = fixes.loc[at, ["trace_id", "time_s"]].assign(
        earliest_s=np.minimum(time_s[at] - WINDOW_S, np.interp(driven_m[at] - WINDOW_M, driven_m, time_s)),
        latest_s=np.maximum(time_s[at] + WINDOW_S, np.interp(driven_m[at] + WINDOW_M, driven_m, time_s)),
        side=np.where(unsure, "unsure", np.where(step > 0, "left", "right")),
    )
    return fixes, changes
