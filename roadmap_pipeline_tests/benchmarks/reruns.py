"""What the store and Dagster cost: whole commands on Chicago, in wall and CPU seconds.

python -m roadmap_pipeline_tests.benchmarks.reruns
"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.fleets import ROADMAP, environment_for

CHICAGO = SHARED / "data" / "chicago"
TRACES = [CHICAGO / "traces.zip", "--crs", "EPSG:32616"]
REPEATS = 3


def timed(home, arguments):
    """Wall and CPU seconds of one command."""
    before, started = os.times(), time.perf_counter()
    subprocess.run(
        [*ROADMAP, *arguments], cwd=home, env=environment_for(home), check=True, capture_output=True
    )
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - started, cpu_s


def report(title, home, arguments, *, empty_store=False):
    times = []
    for _ in range(REPEATS):
        if empty_store:
            shutil.rmtree(home / "store", ignore_errors=True)
        times.append(timed(home, arguments))
    wall_s, cpu_s = map(statistics.median, zip(*times, strict=True))
    print_row(title, wall_s, cpu_s)


def main():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        timed(home, ["add", "chicago", *TRACES, "--reference", CHICAGO / "reference.parquet"])
        timed(home, ["run", "chicago"])  # compiles the kernels, and sets up Dagster's history
        print_header(f"Command (median of {REPEATS})", "Wall, s", "CPU, s")
        report("`--help`", home, ["--help"])
        report("`infer`", home, ["infer", *TRACES, "-o", "map.gpkg"])
        report(
            "`run --to inferred_map`, empty store",
            home,
            ["run", "chicago", "--to", "inferred_map"],
            empty_store=True,
        )
        report("`run`, empty store", home, ["run", "chicago"], empty_store=True)
        report("`run`, unchanged", home, ["run", "chicago"])
        report("`status`", home, ["status", "chicago"])
        report("`history`", home, ["history", "chicago"])
        report("`sql`, all fixes", home, ["sql", "chicago", "SELECT count(*), avg(x) FROM raw_traces"])
        report("`export`", home, ["export", "chicago", "-o", "map.gpkg"])


if __name__ == "__main__":
    main()
