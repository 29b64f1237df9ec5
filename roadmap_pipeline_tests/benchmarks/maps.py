"""Score the map on the yardstick: each score's mean and standard deviation over five shifted copies.

With `--other`, once on data that the defaults were not chosen on: simulated towns, Chicago thinned,
and halves of each set.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from roadmap_pipeline.simulation.towns import CRS, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.simulated import write_dataset
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import (
    CRS_BY_SET,
    SHIFTS_M,
    scores_of,
    shifted_maps,
    traces_of,
)
from roadmap_pipeline_tests.conftest import SHARED

SCORES = {"GEO F, 5 m": "geo_f5", "GEO F, 15 m": "geo_f15", "TOPO F": "topo_f", "ROUTES": "routes"}


def public_cases(names=CRS_BY_SET):
    for name in names:
        yield name, traces_of(name), CRS_BY_SET[name], SHARED / "data" / name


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
    for name, traces, crs, truth in public_cases(["chicago", "athens_small", "athens_large", "berlin"]):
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
    parser.add_argument("sets", nargs="*", default=list(CRS_BY_SET))
    parser.add_argument("--other", action="store_true")
    parser.add_argument("--preset", default="default")
    args = parser.parse_args()
    shifts_m = [(0, 0)] if args.other else SHIFTS_M
    print_header("Data", *SCORES, "Length / truth")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, traces, crs, truth in other_cases(scratch) if args.other else public_cases(args.sets):
            maps = shifted_maps([traces], crs, shifts_m, args.preset)
            scores = pd.DataFrame([scores_of(edges, truth, scratch) for edges in maps])
            cells = [
                f"{scores[key].mean():.3f}" + ("" if args.other else f" ± {scores[key].std():.3f}")
                for key in SCORES.values()
            ]
            print_row(name, *cells, (scores["map_km"] / scores["truth_km"]).mean())


if __name__ == "__main__":
    main()
