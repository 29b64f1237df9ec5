"""Time and memory from files to map as the data grows, tiled against untiled maps, and a corner rerun.

python -m roadmap_pipeline_tests.benchmarks.scale [growth] [seams] [corner] [region] [--data FOLDER]

Without `region`, which is 100 million fixes and needs about 35 GB of disk, the first three are run.
"""

import argparse
import runpy
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import roadmap_pipeline as api
from roadmap_pipeline.geometry.projection import WGS84, transform
from roadmap_pipeline.simulation.towns import CRS, ORIGIN, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet, drive
from roadmap_pipeline_tests.benchmarks.maps import public_cases
from roadmap_pipeline_tests.benchmarks.processes import measured
from roadmap_pipeline_tests.benchmarks.simulated import write_dataset
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.conftest import SHARED
from roadmap_pipeline_tests.fleets import ROADMAP

MILLION = 1_000_000
SMALL_BLOCKS, LARGE_BLOCKS = 40, 126
"""Cities 6 and 20 km across, with 520 and 5,100 km of streets. With no blocks, the town with the depot."""
TRIPS_PER_VEHICLE = 50
REGION_CITIES, CITY_SPACING_M = (5, 2), 21_000
SEAM_TILE_M = 2_000
SEAM_SEEDS = 6_000
"""The scorer's own 600 leave a sampling error larger than the 0.01 that a seam may cost."""
SCORES = {"GEO F, 15 m": "geo_f15", "TOPO F": "topo_f", "ROUTES": "routes"}


def simulated(town, interval_s, count):
    """A fleet's log of `count` fixes, in order of time."""
    fixes_per_trip = len(drive(town, trips=500, interval_s=interval_s)) / 500
    trips = int(1.1 * count / fixes_per_trip)
    fixes = drive(
        town, trips=trips, interval_s=interval_s, noise_m=4, vehicles=trips // TRIPS_PER_VEHICLE + 1
    )
    return fixes[["vehicle_id", "time", "x", "y"]].sort_values("time", kind="stable").head(count)


def write_logs(folder, fixes, name="log"):
    """Parquet files of a million fixes each, in longitude and latitude."""
    for number, low in enumerate(range(0, len(fixes), MILLION)):
        part = fixes.iloc[low : low + MILLION]
        lon, lat = transform(part["x"].to_numpy(), part["y"].to_numpy(), CRS, WGS84)
        log = part[["vehicle_id", "time"]].assign(lon=lon.round(7), lat=lat.round(7))
        log.to_parquet(folder / f"{name}-{number:02}.parquet", index=False)


def generated(folder, write):
    """The folder, which `write` fills unless an earlier run has."""
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        write(draft)
        draft.rename(folder)
    return folder


def city_logs(data, blocks, interval_s, millions):
    def write(folder):
        write_logs(
            folder, simulated(make_city(blocks) if blocks else make_town(), interval_s, millions * MILLION)
        )

    return generated(data / f"{blocks}-blocks-{interval_s}s-{millions}M", write)


def region_logs(data):
    """Ten copies of the large city side by side, each with its own vehicles."""

    def write(folder):
        city = simulated(make_city(LARGE_BLOCKS), 1, 10 * MILLION)
        for number, (east, north) in enumerate(np.ndindex(REGION_CITIES)):
            moved = city.assign(
                vehicle_id=city["vehicle_id"] + number * MILLION,
                x=city["x"] + east * CITY_SPACING_M,
                y=city["y"] + north * CITY_SPACING_M,
            )
            write_logs(folder, moved, f"city{number}")

    return generated(data / "region", write)


def inferred(traces, out, *options):
    return measured([*ROADMAP, "infer", traces, "-o", out, *options])


def growth(data, scratch):
    print_header("Data", "Fixes", "Seconds", "Peak MB", "Time / that of 1 M")
    grown = {"ten times the area": LARGE_BLOCKS, "the same streets": SMALL_BLOCKS}
    cases = [(f"City, {s} s apart", s, SMALL_BLOCKS, grown) for s in (1, 60)]
    for title, interval_s, blocks, larger in [
        *cases,
        ("Town with a depot, 1 s apart", 1, 0, {"the same streets": 0}),
    ]:
        small = inferred(city_logs(data, blocks, interval_s, 1), scratch / "map.gpkg")
        print_row(title, "1 M", f"{small.seconds:.1f}", f"{small.peak_mb:.0f}", "")
        for how, more_blocks in larger.items():
            large = inferred(city_logs(data, more_blocks, interval_s, 10), scratch / "map.gpkg")
            ratio = large.seconds / small.seconds
            print_row(f"... {how}", "10 M", f"{large.seconds:.1f}", f"{large.peak_mb:.0f}", f"{ratio:.1f}")


def finely_scored(path, truth):
    scorer = runpy.run_path(str(SHARED / "yardstick/score_map.py"))["score"]
    scorer.__globals__["SEEDS"] = SEAM_SEEDS
    return scorer(path, truth)


def seams(_data, scratch):
    """Scored by the yardstick, so this needs the shared folder."""
    print_header("Data", "Tiles", *SCORES)
    city = write_dataset(scratch / "city", make_city(30, 7), Fleet(4000, 5, 4))
    cases = list(public_cases(["athens_large", "berlin"]))
    for name, traces, crs, truth in [*cases, ("simulated city", city, CRS, city.parent)]:
        for tile_m in (0, SEAM_TILE_M):
            out = scratch / "map.gpkg"
            result = api.infer(traces, out, crs=crs, settings={"split_traces.tile_m": tile_m})
            scores = finely_scored(out, truth)
            print_row(
                name,
                len(result.tables["tiles"]) if tile_m else 1,
                *(f"{scores[k]:.3f}" for k in SCORES.values()),
            )


def corner(data, scratch):
    print_header("Run to `inferred_map`, 1 M fixes", "Seconds", "Tiles computed", "The fresh run's map")
    logs = shutil.copytree(city_logs(data, SMALL_BLOCKS, 1, 1), scratch / "logs")
    workspace = api.workspace(scratch / "home")
    workspace.add("city", [logs], settings={"split_traces.tile_m": SEAM_TILE_M})

    def run():
        before = {tile for version in workspace.history("city") for tile in version.tiles}
        started = time.perf_counter()
        workspace.run("city", to="inferred_map")
        seconds, version = time.perf_counter() - started, workspace.history("city")[-1]
        computed = f"{len(set(version.tiles) - before)} of {len(version.tiles)}"
        return f"{seconds:.1f}", computed, workspace.tables("city", version.version)

    print_row("First", *run()[:2], "")
    more = drive(make_city(SMALL_BLOCKS), seed=1, trips=1000, interval_s=1, start="2025-06-01")
    write_logs(logs, more[(more[["x", "y"]] < ORIGIN + 1_500).all(axis=1)], "corner")
    seconds, computed, tables = run()
    stored = {f"split_traces.{name}": value.item() for name, value in tables["scales"].items()}
    fresh = api.infer(logs, settings=stored).edges
    print_row(
        "With new traces in one corner", seconds, computed, pd.DataFrame.equals(fresh, tables["inferred_map"])
    )


def region(data, scratch):
    print_header("Data", "Fixes", "Seconds", "Peak MB")
    cost = inferred(region_logs(data), scratch / "map.gpkg")
    print_row("Ten cities, 1 s apart", "100 M", f"{cost.seconds:.0f}", f"{cost.peak_mb:.0f}")


def main():
    parts = {part.__name__: part for part in (growth, seams, corner, region)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=[[], *parts], metavar="part")
    parser.add_argument(
        "--data", type=Path, help="keep the generated files here, and use those already there"
    )
    args = parser.parse_args()
    for name in args.parts or ["growth", "seams", "corner"]:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](args.data or Path(scratch), Path(scratch))


if __name__ == "__main__":
    main()
