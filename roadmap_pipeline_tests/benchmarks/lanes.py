"""Scores of `roadmap lanes` on the yardstick, its lane graphs, its traffic measures, and its speed."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from roadmap_pipeline.simulation.drone import write_labels, write_pneuma
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.processes import measured
from roadmap_pipeline_tests.benchmarks.sumo_networks import harbour, suburb
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED

MEASURES = ("lane_count", "allocation", "change_f")
GRAPH_MEASURES = ("lane_f", "movement_f", "length_ratio")
TOWN_COPIES, TOWN_SPACING_M = 4, 800


def run_lanes(traces, output, *options):
    return measured([Path(sys.executable).with_name("roadmap"), "lanes", traces, "-o", output, *options])


def write_sumo_dataset(folder, network, seed):
    from roadmap_pipeline_tests.benchmarks import sumo_flight

    folder.mkdir()
    sumo_flight.build_network(folder, *network())
    flight = sumo_flight.simulate(folder, seed)
    write_labels(flight, folder)
    write_pneuma(flight.fixes, folder / "traces.csv")


def write_towns(path):
    """Copies of `sim_town` side by side, as one pNEUMA file. Returns the number of fixes."""
    tables = read_traces([SHARED / "data/sim_town/traces.csv.gz"], ReadSettings())
    town = tables["raw_traces"].merge(tables["traces"][["trace", "vehicle_type"]])
    copies = [
        town.assign(x=town["x"] + copy * TOWN_SPACING_M, trace_id=town["trace"] * TOWN_COPIES + copy + 1)
        for copy in range(TOWN_COPIES)
    ]
    write_pneuma(pd.concat(copies), path, tables["site"]["crs"].iloc[0])
    return len(town) * TOWN_COPIES


def print_scores(work, seed):
    datasets = {SHARED / "data/us101": ["--crs", "EPSG:2229"], SHARED / "data/sim_town": []}
    for network in (suburb, harbour):
        write_sumo_dataset(work / network.__name__, network, seed)
        datasets[work / network.__name__] = []
    print_header("Benchmark", "Preset", *MEASURES)
    for dataset, options in datasets.items():
        for preset in ("default", "paper"):
            run_lanes(next(dataset.glob("traces.*")), work / "out", "--preset", preset, *options)
            scorer = [sys.executable, SHARED / "yardstick/score_lanes.py", work / "out", dataset, "--json"]
            scores = json.loads(subprocess.check_output(scorer))
            print_row(dataset.name, preset, *(f"{scores[name]:.3f}" for name in MEASURES))


def print_junctions(work, seed):
    from roadmap_pipeline_tests.benchmarks.sumo_junctions import LAYOUTS, write_junction

    def scores_of(dataset):
        run_lanes(dataset / "traces.csv.gz", work / "out", "--crs", "local")
        scorer = [sys.executable, SHARED / "yardstick/score_lane_graph.py", work / "out/lanes.gpkg", dataset]
        scores = json.loads(subprocess.check_output([*scorer, "--json"]))
        return [f"{scores[name]:.3f}" if name in scores else "" for name in GRAPH_MEASURES]

    print_header("Benchmark", *GRAPH_MEASURES)
    for name in ("crossroads", "roundabout", "lankershim"):
        print_row(name, *scores_of(SHARED / "data" / name))
    for name, layout in LAYOUTS.items():
        write_junction(work / name, layout, seed)
        print_row(name, *scores_of(work / name))


def print_flow(work, seed):
    """The largest errors against SUMO's own measures of each lane, on a road with queues at a signal.

    Motorcycles keep to lanes here, since one on a marking has no true lane.
    """
    from roadmap_pipeline_tests.benchmarks import sumo_flight

    nodes = {"a": (0, 0), "j": (800, 0), "b": (900, 0)}
    sumo_flight.build_network(
        work, nodes, [("a", "j", 3, 14, []), ("j", "b", 3, 14, [])], "--tls.red.time 30"
    )
    types = sumo_flight.TYPES.replace("arbitrary", "center")
    fixes = sumo_flight.simulate(work, seed, 600, 1.5, "--lanedata-output lanes.xml", types).fixes
    fixes[["trace_id", "time_s", "x", "y", "vehicle_type"]].to_csv(work / "road.csv", index=False)
    run_lanes(work / "road.csv", work / "out", "--crs", "local")
    cells = pd.read_csv(work / "out/lane_flow.csv").eval("area = (to_m - from_m) * (to_s - from_s)")
    columns = ["flow_veh_per_h", "density_veh_per_km"]
    found = cells[columns].mul(cells["area"], axis=0).groupby(cells["lane"]).sum()
    flow, density = found.div(cells.groupby("lane")["area"].sum(), axis=0).to_numpy().T
    true = pd.read_xml(work / "lanes.xml", xpath="//lane")
    share = np.where(true["id"].str.startswith("a-j"), 8 / 9, 1 / 9)
    true = (
        true.eval("flow = 3.6 * density * speed")[["flow", "density"]]
        .mul(share, axis=0)
        .groupby(true["id"].str[-1])
        .sum()
    )
    errors = [flow / true["flow"], density / true["density"], flow / density * true["density"] / true["flow"]]
    print_header("Flow", "Density", "Speed")
    print_row(*(f"{(ratio - 1).abs().max():.1%}" for ratio in errors))


def print_speed(work, _seed):
    fixes = write_towns(work / "towns.csv")
    cost = run_lanes(work / "towns.csv", work / "out")
    print_header("Fixes", "Wall", "Peak memory")
    print_row(f"{fixes:,}", f"{cost.seconds:.0f} s", f"{cost.peak_mb:,.0f} MB")


def main():
    parts = {"scores": print_scores, "junctions": print_junctions, "flow": print_flow, "speed": print_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts))
    parser.add_argument("--seed", type=int, default=1, help="of the traffic in the SUMO networks")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in [args.only] if args.only else parts:
            parts[name](Path(work), args.seed)


if __name__ == "__main__":
    main()
