"""Score `roadmap infer` on the yardstick, with its time and memory.

With `--other`, on data that the defaults were not chosen on: simulated towns, Chicago thinned,
and halves of each set.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from roadmap_pipeline.simulation.towns import CRS, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.processes import measured
from roadmap_pipeline_tests.benchmarks.simulated import write_dataset
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED

PUBLIC = {
    "chicago": "EPSG:32616",
    "athens_small": "EPSG:2100",
    "athens_large": "EPSG:2100",
    "berlin": "EPSG:32633",
}
SCORES = {
    "GEO F, 5 m": "geo_f5",
    "GEO F, 15 m": "geo_f15",
    "GEO P, 15 m": "geo_p15",
    "GEO R, 15 m": "geo_r15",
    "TOPO F": "topo_f",
    "ROUTES": "routes",
}


def public_traces(name):
    return next((SHARED / "data" / name).glob("traces.*"))


def public_cases():
    for name, crs in PUBLIC.items():
        yield name, public_traces(name), crs, SHARED / "data" / name


def other_cases(scratch):
    towns = {
        "town with motorway, 3 s": (make_town(101, motorway=True), Fleet(400, 3, 4)),
        "town with motorway, 15 s": (make_town(102, motorway=True), Fleet(1500, 15, 6)),
        "town, fragments of 5 fixes, 5 s": (make_town(103), Fleet(400, 5, 4, fragment_fixes=5)),
        "grid city, 60 s": (make_city(12, 104), Fleet(4000, 60, 8)),
    }
    for number, (name, (town, fleet)) in enumerate(towns.items()):
        folder = scratch / f"town{number}"
        yield name, write_dataset(folder, town, fleet, number), CRS, folder
    for name, traces, crs, truth in public_cases():
        fixes = read_traces([traces], ReadSettings(crs=crs))["raw_traces"].rename(
            columns={"trace": "trace_id"}
        )
        parts = {f"half {half + 1}": fixes["trace_id"] % 2 == half for half in (0, 1)}
        for interval_s in (15, 30, 60) if name == "chicago" else ():
            tick = (fixes["time_s"] - fixes.groupby("trace_id")["time_s"].transform("first")) // interval_s
            parts[f"every {interval_s} s"] = (tick.diff() != 0) | (fixes["trace_id"].diff() != 0)
        for label, rows in parts.items():
            fixes.loc[rows, ["trace_id", "x", "y", "time_s"]].dropna(axis=1).to_csv(
                scratch / "part.csv", index=False
            )
            yield f"{name}, {label}", scratch / "part.csv", crs, truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--other", action="store_true")
    parser.add_argument("--preset", default="default")
    args = parser.parse_args()
    print_header("Data", *SCORES, "Length / truth", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "map.gpkg"
        for name, traces, crs, truth in other_cases(Path(scratch)) if args.other else public_cases():
            options = ["--crs", crs, "--preset", args.preset, "-o", out]
            cost = measured([sys.executable, "-m", "roadmap_pipeline", "infer", traces, *options])
            scores = json.loads(
                subprocess.check_output(
                    [sys.executable, SHARED / "yardstick/score_map.py", out, truth, "--json"]
                )
            )
            cells = [f"{scores[key]:.3f}" for key in SCORES.values()]
            cells += [
                f"{np.divide(scores['map_km'], scores['truth_km']):.2f}",
                f"{cost.seconds:.1f}",
                f"{cost.peak_mb:.0f}",
            ]
            print_row(name, *cells)


if __name__ == "__main__":
    main()
