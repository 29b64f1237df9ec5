"""Writes docs/settings.md and docs/api.md from the code.

make docs
"""

import ast
import inspect
import json
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

import roadmap_pipeline
from roadmap_pipeline import api, errors
from roadmap_pipeline.engine.stages import STAGES
from roadmap_pipeline.workspaces.definition import CheckSettings, Definition, HousekeepingSettings
from roadmap_pipeline.workspaces.workspace import Workspace

DOCS = Path(__file__).parents[2] / "docs"
GENERATED = "<!-- Generated from the code by `make docs`. -->"

SETTINGS_INTRODUCTION = """\
The defaults suit traces from drones to taxis, since the scales that matter are measured from the data.
A setting is named `stage.name`, and can be given in four places:

| Where | How |
| --- | --- |
| A command | `--set split_traces.window_days=30`; a list as `a,b`; no value as `none` |
| `dataset.toml` | `window_days = 30` under `[settings.split_traces]` |
| Python | `settings={"split_traces.window_days": 30}` |
| Dagster's Launchpad | under `resources: roadmap: config: settings:` |

The settings of `raw_traces` are also options of their own, such as `--date-order`. `--preset paper` puts the
values of the column Paper in place of the defaults; a setting that you give wins over both."""

API_EXAMPLE = """\
import roadmap_pipeline as roadmap

result = roadmap.infer("traces/", "map.gpkg", settings={"split_traces.window_days": 30})
busy = result.edges[result.edges["traces"] >= 10]
scores = roadmap.evaluate(result, "reference.geojson").metrics

workspace = roadmap.workspace()
workspace.add("depot", ["traces/"], reference="reference.geojson")
workspace.run("depot")
findings = workspace.sql("depot", "SELECT kind, length_m FROM changes ORDER BY rank")"""

API_INTRODUCTION = f"""\
```python
{API_EXAMPLE}
```

Tables are pandas and GeoPandas frames in a metric CRS; [map.md](map.md) and [lanes.md](lanes.md) give their
columns. `settings` maps `stage.name` to a value ([settings.md](settings.md)). `Sources` is a path, a
[frame](input.md#frames) or a list of them, and `MapSource` a path or a `Result`.
Progress goes to the logger `roadmap_pipeline`.
[A notebook](traces_to_route.ipynb) goes from traces to a route."""


def settings_page():
    sections = ["# Settings", GENERATED, SETTINGS_INTRODUCTION]
    for stage in STAGES:
        if stage.settings_class.model_fields:
            sections += [f"## {stage.name}", stage.description, settings_table(stage.settings_class)]
    sections += [
        "## dataset.toml",
        Definition.__doc__,
        settings_table(Definition, hidden=("checks", "housekeeping")),
    ]
    sections += ["### [checks]", settings_table(CheckSettings)]
    return "\n\n".join([*sections, "### [housekeeping]", settings_table(HousekeepingSettings)]) + "\n"


def settings_table(settings, hidden=()):
    defaults = settings().model_dump(mode="json")
    rows = [["Setting", "Default", "Paper", "Meaning"], ["---"] * 4]
    for name, field in settings.model_fields.items():
        assert field.description, f"{settings.__name__}.{name} needs a docstring"
        paper = shown(settings.paper[name]) if name in settings.paper else ""
        meaning = " ".join(field.description.split()) + choices_of(field.annotation)
        if name not in hidden:
            rows.append([f"`{name}`", shown(defaults[name]), paper, meaning.replace("|", "\\|")])
    columns = (0, 1, 2, 3) if settings.paper else (0, 1, 3)
    return "\n".join(f"| {' | '.join(row[column] for column in columns)} |" for row in rows)


def shown(value):
    if value is None or value in ([], {}):
        return "none"
    return f"{value:,.10g}" if type(value) in (int, float) else f"`{json.dumps(value, ensure_ascii=False)}`"


def choices_of(annotation):
    if get_origin(annotation) is Literal and len(get_args(annotation)) > 1:
        return f" One of {', '.join(f'`{choice}`' for choice in get_args(annotation))}."
    return "".join(map(choices_of, get_args(annotation)))


def api_page():
    exported = [getattr(api, name) for name in roadmap_pipeline.__all__]
    functions = sorted(filter(inspect.isfunction, exported), key=lambda each: each.__code__.co_firstlineno)
    sections = ["# The Python API", GENERATED, API_INTRODUCTION, "## Functions", *map(describe, functions)]
    for kind in (api.Result, api.Match, Workspace):
        members = [getattr(member, "fget", member) for name, member in vars(kind).items() if name[0] != "_"]
        sections += [f"## {kind.__name__}", inspect.getdoc(kind), *map(describe, filter(None, members))]
    faults = [each for each in vars(errors).values() if inspect.isclass(each)]
    rows = "\n".join(f"| `{fault.__name__}` | {fault.__doc__} |" for fault in faults)
    header = "In `roadmap_pipeline.errors`; all derive from the first.\n\n| Error | Meaning |\n| --- | --- |"
    return "\n\n".join([*sections, "## Errors", f"{header}\n{rows}"]) + "\n"


def describe(function):
    """A function's name, its signature as the source has it, and its docstring."""
    source = textwrap.dedent(inspect.getsource(function))
    (definition,) = ast.parse(source).body
    signature = "\n".join(source.splitlines()[: definition.body[0].lineno - 1]).removesuffix(":")
    return f"### {function.__name__}\n\n```python\n{signature}\n```\n\n{inspect.getdoc(function)}"


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for page_name, page in PAGES.items():
        (DOCS / page_name).write_text(page(), encoding="utf-8", newline="\n")
