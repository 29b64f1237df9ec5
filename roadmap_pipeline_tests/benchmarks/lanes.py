"""Scores of `roadmap lanes` on the yardstick, with both presets, and its time on five million fixes."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from roadmap_pipeline.simulation.drone import write_labels, write_pneuma
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.processes import measured
from roadmap_pipeline_tests.benchmarks.sumo_networks import harbour, suburb
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED

MEASURES = ("lane_count", "allocation", "change_f")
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


def print_speed(work):
    fixes = write_towns(work / "towns.csv")
    cost = run_lanes(work / "towns.csv", work / "out")
    print_header("Fixes", "Wall", "Peak memory")
    print_row(f"{fixes:,}", f"{cost.seconds:.0f} s", f"{cost.peak_mb:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("scores", "speed"))
    parser.add_argument("--seed", type=int, default=1, help="of the traffic in the SUMO networks")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if args.only != "speed":
            print_scores(Path(work), args.seed)
        if args.only != "scores":
            print_speed(Path(work))


if __name__ == "__main__":
    main()
