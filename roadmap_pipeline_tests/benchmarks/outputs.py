"""Time each export, the stage pictures and the report, on a town and on a region.

The town's map is inferred from simulated traces. The region is copies of the town's tables side by side,
so that its size is free of the cost of inference.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline.outputs.export.writing import export_map
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.plots.stages import stage_picture
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.simulation.towns import CRS, make_town
from roadmap_pipeline.simulation.traffic import drive
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.simulation.tables import raw_tables

SPACING_M = 6_000
ID_COLUMNS = {"edge_id", "from_edge", "to_edge", "node_id", "from_node", "to_node"}
NUMBER_COLUMNS = {"piece", "cluster", "from_cluster", "to_cluster"}
NUMBERS_PER_COPY = 100_000


def town_tables():
    raw = raw_tables(drive(make_town(seed=5), seed=5, trips=200), crs=CRS)
    return run_in_memory(raw, configure(up_to("travel_times")[1:], "default", {}))


def region_tables(town, copies):
    def moved(table, copy):
        east_m, north_m = SPACING_M * np.array(divmod(copy, int(np.sqrt(copies))))
        shifts = {"x": east_m, "y": north_m, "trace": copy * len(town["traces"])}
        shifts |= dict.fromkeys(ID_COLUMNS | NUMBER_COLUMNS, copy * NUMBERS_PER_COPY)
        table = table.assign(**{name: table[name] + shift for name, shift in shifts.items() if name in table})
        if "cluster" in table:
            table["cluster"] = table["cluster"].where(table["cluster"] >= shifts["cluster"], -1)
        if isinstance(table, gpd.GeoDataFrame):
            table["geometry"] = table.translate(east_m, north_m)
        return table

    return {
        name: pd.concat([moved(table, copy) for copy in range(copies)], ignore_index=True)
        if name not in ("site", "hourly_factors")
        else table
        for name, table in town.items()
    }


def jobs(folder):
    """By name, a function that takes the tables and gives the bytes that it wrote."""

    def export(name, tables, settings=ExportSettings()):
        return sum(path.stat().st_size for path in export_map(tables, folder / name, settings=settings))

    def picture(stage, tables):
        return len(stage_picture(stage, tables))

    return {
        **{f"Export: {format}": partial(export, f"map{endings[0]}") for format, endings in ENDINGS.items()},
        "Export: gpkg, with privacy": partial(export, "map.gpkg", settings=ExportSettings(min_vehicles=5)),
        **{f"Picture: {stage.name}": partial(picture, stage.name) for stage in up_to("inferred_map")},
        "Report": lambda tables: write_report(tables, folder / "report.html").stat().st_size,
    }


def measured(job, tables):
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    size = job(tables)
    return time.perf_counter() - wall_s, time.process_time() - cpu_s, size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=400, help="towns in the region")
    town = town_tables()
    inputs = {"Town": town, "Region": region_tables(town, parser.parse_args().copies)}
    for name, tables in inputs.items():
        print(f"{name}: {len(tables['raw_traces']):,} fixes, {len(tables['inferred_map']):,} edges.")
    print_header("Output", "Town s", "CPU s", "MB", "Region s", "CPU s", "MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(Path(folder)).items():
            job(town)  # loads the libraries
            print_row(name, *(cell for tables in inputs.values() for cell in measured(job, tables)))


if __name__ == "__main__":
    main()
