"""Every command and API call, once each, on a small and a large simulated input. Part of `speed`."""

import time
from functools import partial

import geopandas as gpd

import roadmap_pipeline as api
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.report.writing import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.simulation.drone import write_drone_sample
from roadmap_pipeline.simulation.towns import CRS, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet
from roadmap_pipeline_tests.benchmarks.processes import call_seconds, measured
from roadmap_pipeline_tests.benchmarks.simulated import write_dataset
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.fleets import ROADMAP, environment_for
from roadmap_pipeline_tests.orchestration.ui import running_ui

SEED = 801
PRECISE = {"interval_s": 0.5, "noise_m": 0.2}
"""Fixes that show lanes. On ordinary GPS, `lanes` stops once it has the map."""
OMITTED_EVERY = 20
"""The reference lacks one road in this many, so that there are findings."""
QUERY = "SELECT count(*), avg(x) FROM raw_traces"
TRACES = ["traces.csv.gz", "--crs", CRS]
COMMANDS = {
    "`inspect`": ["inspect", *TRACES],
    "`infer`": ["infer", *TRACES, "-o", "map.gpkg"],
    "`lanes`": ["lanes", *TRACES, "-o", "lanes"],
    "`evaluate`, by traces and reference": ["evaluate", "map.gpkg", "reference.parquet", "--traces", *TRACES],
    "`diff`": ["diff", "map.gpkg", "reference.parquet", "-o", "findings.gpkg"],
    "`add`": ["add", "site", *TRACES, "--reference", "reference.parquet"],
    "`run`, every stage": ["run", "site"],
    "`run`, unchanged": ["run", "site"],
    "`status`": ["status", "site"],
    "`history`": ["history", "site"],
    "`sql`": ["sql", "site", QUERY],
    "`export`": ["export", "site", "-o", "stored.gpkg"],
    "`prune`": ["prune", "site"],
}


def write_inputs(home, town, trips, precise_town, precise_trips):
    write_dataset(home, town, Fleet(trips), SEED)
    write_dataset(home / "precise", precise_town, Fleet(precise_trips, **PRECISE), SEED)
    reference = gpd.read_parquet(home / "reference.parquet")
    reference.drop(reference.index[::OMITTED_EVERY]).to_parquet(home / "reference.parquet")


def fixes_in(home):
    return f"{api.inspect(home / 'traces.csv.gz', crs=CRS)['rows_read']:,}"


def dismiss_seconds(home):
    finding = api.load("site", home=home).tables["changes"]["finding_id"].iloc[0]
    return command_seconds(home, ["dismiss", "site", finding])


def ui_seconds(home):
    start = time.perf_counter()
    with running_ui(home):
        return time.perf_counter() - start


def command_seconds(home, arguments):
    return measured([*ROADMAP, *arguments], cwd=home, env=environment_for(home)).seconds


def calls_in(home):
    """The API's calls, on what the commands left in `home`."""
    traces, reference, workspace = home / "traces.csv.gz", home / "reference.parquet", api.workspace(home)
    stored = api.load("site", home=home)
    result = api.Result(dict(stored.tables))
    return {
        "`inspect()`": lambda: api.inspect(traces, crs=CRS),
        "`infer()`": lambda: api.infer(traces, crs=CRS),
        "`find_lanes()`": lambda: api.find_lanes(traces, crs=CRS),
        "`evaluate()`": lambda: api.evaluate(result, reference),
        "`diff()`": lambda: api.diff(result, reference),
        "`load().edges`": lambda: api.load("site", home=home).edges,
        "`status()`": lambda: workspace.status("site"),
        "`sql()`": lambda: workspace.sql("site", QUERY),
        "`to_networkx()`": result.to_networkx,
        **{
            f"`export()`, {name}": partial(result.export, home / f"exported{endings[0]}")
            for name, endings in ENDINGS.items()
        },
        "The report": lambda: write_report(result.tables, home / "report.html", ExportSettings(), None),
    }


def print_breadth(scratch):
    homes = small, large = scratch / "small", scratch / "large"
    write_inputs(small, make_town(SEED), 200, make_town(SEED), 200)
    write_inputs(large, make_city(30, SEED), 4000, make_city(12, SEED), 1000)
    sizes = [f"{fixes_in(home)} fixes, s" for home in homes]
    print_header("Command, whole process", *sizes)
    for title, arguments in COMMANDS.items():
        print_row(title, *(command_seconds(home, arguments) for home in homes))
    print_row("`dismiss`", *map(dismiss_seconds, homes))
    print_row("`ui`, until it lists the assets", *map(ui_seconds, homes))
    precise = [home / "precise" for home in homes]
    title = f"`lanes`, {' and '.join(map(fixes_in, precise))} precise fixes"
    print_row(title, *(command_seconds(home, COMMANDS["`lanes`"]) for home in precise))
    flight = write_drone_sample(scratch / "drone", SEED)
    print_row("`lanes`, a drone's flight", command_seconds(scratch, ["lanes", flight, "-o", "lanes"]), "")
    print_row("`demo`", command_seconds(scratch, ["demo"]), "")
    print_header("Call, in a warm process", *sizes)
    small_calls, large_calls = map(calls_in, homes)
    for title, call in small_calls.items():
        call()  # the imports
        print_row(title, call_seconds(call), call_seconds(large_calls[title]))
