"""Every figure on speed. Times are wall times, so run it on a quiet machine.

The peer is a command that takes a CSV file (trace_id, x, y and any time_s, in order) and a path to write.
"""

import argparse
import compileall
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import shapely

import roadmap_pipeline as api
from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.breadth import print_breadth
from roadmap_pipeline_tests.benchmarks.processes import call_seconds, command_seconds
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.benchmarks.yardstick import CRS_BY_SET, traces_of
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.fleets import ROADMAP, environment_for

RACED = ("chicago", "athens_large", "berlin")
REPEATS = 5
MAP_MARGIN_M = 200
"""Half of Athens's fixes lie far outside its map, and would blow up the peer's grid."""
IDLE_TRACE = "trace_id,x,y\n1,0,0\n1,31,43\n1,62,77\n1,95,121\n"
"""So little that the peer's time on it is its start-up."""


def write_raced(name, path):
    """One file for both programs: a benchmark's fixes on its map. Traces are cut where they leave it."""
    fixes = read_traces([traces_of(name)], ReadSettings(crs=CRS_BY_SET[name]))["raw_traces"]
    reference = gpd.read_parquet(SHARED / "data" / name / "reference.parquet").to_crs(CRS_BY_SET[name])
    west, south, east, north = shapely.box(*reference.total_bounds).buffer(MAP_MARGIN_M).bounds
    inside = fixes["x"].between(west, east) & fixes["y"].between(south, north)
    fixes["trace_id"] = ((fixes["trace"].diff() != 0) | ~inside).cumsum()
    fixes = fixes.loc[inside, ["trace_id", "x", "y", "time_s"]].dropna(axis=1)
    fixes.to_csv(path, index=False)
    return fixes


def median_seconds(*runs):
    """The median of each run. They take turns, so that a change in the machine's load falls on all."""
    rounds = [[run() for run in runs] for _ in range(REPEATS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def race(name, peer, scratch):
    """Print a benchmark's row, and return how many times faster the whole process is."""
    traces, idle, out = scratch / "raced.csv", scratch / "idle.csv", scratch / "map.gpkg"
    fixes = write_raced(name, traces)
    idle.write_text(IDLE_TRACE)
    api.infer(traces, out, crs=CRS_BY_SET[name])
    ours_s, peer_s, our_work_s, peer_start_s = median_seconds(
        lambda: command_seconds([*ROADMAP, "infer", traces, "--crs", CRS_BY_SET[name], "-o", out]),
        lambda: command_seconds([*peer, traces, scratch / "peer_map"]),
        lambda: call_seconds(lambda: api.infer(traces, out, crs=CRS_BY_SET[name])),
        lambda: command_seconds([*peer, idle, scratch / "peer_map"]),
    )
    peer_work_s = peer_s - peer_start_s
    whole, work = (ours_s, peer_s, peer_s / ours_s), (our_work_s, peer_work_s, peer_work_s / our_work_s)
    print_row(name, f"{len(fixes):,}", *whole, *work)
    return peer_s / ours_s


def print_race(peer, scratch):
    """Without start-up, ours is a call in a warm process, and the peer's is less its time on a few fixes."""
    without = ("Ours without start-up, s", "Peer without start-up, s", "Times faster")
    print_header("Data", "Fixes", "Ours, s", "Peer, s", "Times faster", *without)
    ratios = [race(name, peer, scratch) for name in RACED]
    print_row("Geometric mean", "", "", "", statistics.geometric_mean(ratios), "", "", "")


def chicago():
    return [traces_of("chicago"), "--crs", CRS_BY_SET["chicago"]]


def print_overheads(home):
    def seconds(*arguments):
        return command_seconds([*ROADMAP, *arguments], cwd=home, env=environment_for(home))

    def through_dagster():
        shutil.rmtree(home / "store", ignore_errors=True)
        return seconds("run", "chicago", "--to", "inferred_map")

    seconds("add", "chicago", *chicago())
    help_s, one_shot_s, dagster_s = median_seconds(
        lambda: seconds("--help"), lambda: seconds("infer", *chicago(), "-o", "map.gpkg"), through_dagster
    )
    print_header("Command, on Chicago", "Seconds")
    print_row("`--help`", help_s)
    print_row("`infer`", one_shot_s)
    print_row("`run --to inferred_map`, empty store", dagster_s)
    print_row("Dagster's extra", dagster_s - one_shot_s)


def print_compilation(scratch):
    """Two runs of a fresh copy of the package, beside which no cache can be written."""
    package = scratch / "roadmap_pipeline"
    shutil.copytree(Path(api.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()  # a file in the folder's place stops even root
    environment = os.environ | {"XDG_CACHE_HOME": str(scratch / "cache"), "NUMBA_CACHE_DIR": ""}
    command, seconds = [*ROADMAP, "infer", *chicago(), "-o", "map.gpkg"], []
    print_header("Read-only install, on Chicago", "Seconds", "Says that it compiles")
    for title in ("First run, empty cache", "Second run"):
        start = time.perf_counter()
        done = subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
        print_row(title, seconds[-1], "yes" if b"Compiling" in done.stderr else "no")
    print_row("Compilation", seconds[0] - seconds[1], "")


def main():
    parts = {
        "race": lambda scratch: print_race(args.peer, scratch),
        "overheads": print_overheads,
        "compilation": print_compilation,
        "breadth": print_breadth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=shlex.split, metavar="COMMAND", help="the program to race")
    parser.add_argument("--only", nargs="+", choices=parts, help="by default all; the race needs --peer")
    parser.add_argument("--scale", action="store_true", help="then run the benchmark of scale too")
    args = parser.parse_args()
    if "race" in (args.only or ()) and not args.peer:
        parser.error("the race needs --peer")
    compileall.compile_dir(Path(api.__file__).parent, quiet=True)  # as installing a wheel does
    for part in args.only or [name for name in parts if args.peer or name != "race"]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
    if args.scale:
        print(flush=True)
        subprocess.run([sys.executable, "-m", "roadmap_pipeline_tests.benchmarks.scale"], check=True)


if __name__ == "__main__":
    main()
