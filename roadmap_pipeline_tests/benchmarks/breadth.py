"""Every command and API call, once each, on a small and a large simulated input. Part of `speed`."""

from functools import partial

import roadmap_pipeline as api
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.report import write_report
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.simulation.drone import write_drone_sample
from roadmap_pipeline.simulation.towns import CRS, make_city, make_town
from roadmap_pipeline.simulation.traffic import Fleet
from roadmap_pipeline_tests.benchmarks.processes import call_seconds, measured
from roadmap_pipeline_tests.benchmarks.simulated import write_dataset
from roadmap_pipeline_tests.benchmarks.tables import print_header, print_row
from roadmap_pipeline_tests.workspaces import ROADMAP, environment_for

SEED = 801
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
    write_dataset(small, make_town(SEED), Fleet(trips=200), SEED)
    write_dataset(large, make_city(30, SEED), Fleet(trips=4000), SEED)
    sizes = [f"{api.inspect(home / 'traces.csv.gz', crs=CRS)['rows_read']:,} fixes, s" for home in homes]
    print_header("Command, whole process", *sizes)
    for title, arguments in COMMANDS.items():
        print_row(title, *(command_seconds(home, arguments) for home in homes))
    flight = write_drone_sample(scratch / "drone", SEED)
    print_row("`lanes`, a drone's flight", command_seconds(scratch, ["lanes", flight, "-o", "lanes"]), "")
    print_header("Call, in a warm process", *sizes)
    small_calls, large_calls = map(calls_in, homes)
    for title, call in small_calls.items():
        call()  # the imports
        print_row(title, call_seconds(call), call_seconds(large_calls[title]))
