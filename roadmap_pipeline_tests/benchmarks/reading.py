"""How fast each format is read, from the file to the cleaned and projected tables.

python -m roadmap_pipeline_tests.benchmarks.reading [--rows 1000000] [--only csv parquet]
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from roadmap_pipeline.traces.reading import read_traces
from roadmap_pipeline.traces.settings import ReadSettings
from roadmap_pipeline_tests.benchmarks.processes import own_peak_mb
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.traces.writers import WRITERS, fleet, write_small_files

FULL_SIZE = ("csv", "csv.gz", "european csv", "parquet", "pneuma")
"""The formats that large exports come in. The others are timed on a tenth of the rows."""

FIXES_A_TRIP = 500
FIXES_A_SMALL_FILE = 33


def write(name, rows, folder):
    if name == "small files":
        return write_small_files(fleet(rows // FIXES_A_SMALL_FILE, FIXES_A_SMALL_FILE), folder / "export")
    rows = rows if name in FULL_SIZE else rows // 10
    return WRITERS[name](fleet(rows // FIXES_A_TRIP, FIXES_A_TRIP), folder)


def measure(path, warm_up):
    """Rows, files, wall and CPU seconds, and peak megabytes; imports and compiling are set aside."""
    read_traces([warm_up], ReadSettings())
    wall, cpu = time.perf_counter(), time.process_time()
    sources = read_traces([path], ReadSettings())["sources"]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return sources["rows_read"].sum(), len(sources), wall, cpu, own_peak_mb()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--only", nargs="+", choices=[*WRITERS, "small files"], default=[*WRITERS, "small files"]
    )
    arguments = parser.parse_args()
    print_header("Format", "Files", "Rows", "Wall s", "CPU s", "Rows per CPU second", "Peak MB")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as large, tempfile.TemporaryDirectory() as small:
            path = in_new_process(write, name, arguments.rows, Path(large))
            warm_up = WRITERS.get(name, WRITERS["csv"])(fleet(), Path(small))
            rows, files, wall, cpu, peak = in_new_process(measure, path, warm_up)
        print_row(name, f"{files:,}", f"{rows:,}", wall, cpu, f"{rows / cpu:,.0f}", f"{peak:,.0f}")


if __name__ == "__main__":
    main()
