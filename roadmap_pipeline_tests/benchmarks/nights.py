"""A dataset that gains a file a night: what each run costs, stores and finds, and how many edge ids last.

python -m roadmap_pipeline_tests.benchmarks.nights 8             eight simulated nights of 2 MB of CSV
python -m roadmap_pipeline_tests.benchmarks.nights 20 FOLDER 18  twenty Cabspotting cabs, run from night 18 on
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

import roadmap_pipeline as api
from roadmap_pipeline.simulation.towns import CRS, make_city
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.benchmarks.reruns import timed
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row

CABS = 20
NIGHT_BYTES = 2_000_000


def simulated_days():
    city = make_city(8, seed=3)
    for day in pd.date_range("2025-03-01", periods=366):
        fixes = drive(
            city, seed=day.day_of_year, start=f"{day:%F}", days=0.9, trips=600, vehicles=40, interval_s=3
        )
        text = fixes[["vehicle_id", "time", "x", "y"]].to_csv(
            index=False, float_format="%.1f", date_format="%FT%TZ"
        )
        yield text[:NIGHT_BYTES].rpartition("\n")[0]


def cab_days(folder):
    fixes = pd.concat(
        pd.read_csv(path, sep=" ", names=["lat", "lon", "occupied", "time"]).assign(vehicle_id=path.stem)
        for path in sorted(Path(folder).glob("new_*.txt"))[:CABS]
    )
    for _, day in fixes.groupby(fixes["time"] // 86_400):
        yield day.drop(columns="occupied").to_csv(index=False)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main(nights, cabs=None, first=1):
    home = Path(os.environ.get("ROADMAP_HOME") or tempfile.mkdtemp())
    folder, ids = home / "data" / "fleet", set()
    folder.mkdir(parents=True)
    (folder / "dataset.toml").write_text("" if cabs else f'crs = "{CRS}"')
    print_header("Night", "CPU, s", "Store, MB", "Run history, MB", "Edges", "Ids kept", "Findings")
    for night, text in zip(
        range(1, int(nights) + 1), cab_days(cabs) if cabs else simulated_days(), strict=False
    ):
        (folder / f"{night:03}.csv").write_text(text)
        if night >= int(first):
            _, cpu_s = timed(home, ["run", "fleet"])
            tables = api.workspace(home).tables("fleet")
            before, ids = ids, set(tables["inferred_map"]["edge_id"])
            kept = f"{len(before & ids) / len(before):.1%}" if before else ""
            sizes = megabytes(home / "store"), megabytes(home / ".dagster")
            print_row(str(night), cpu_s, *sizes, str(len(ids)), kept, str(len(tables["changes"])))
    if "ROADMAP_HOME" not in os.environ:
        shutil.rmtree(home)


if __name__ == "__main__":
    main(*sys.argv[1:])
