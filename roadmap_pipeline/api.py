"""The Python API."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from roadmap_pipeline.outputs.formats import check_output
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.stages import STAGE_BY_NAME, run_in_memory, up_to
from roadmap_pipeline.store.stage import Overrides, Preset, configure


@dataclass(frozen=True)
class Result:
    tables: Tables


def infer(
    sources: Sequence[str | Path],
    output: str | Path | None = None,
    *,
    crs: str | None = None,
    preset: Preset = "default",
    settings: Overrides | None = None,
) -> Result:
    overrides = {**(settings or {}), **({"raw_traces.crs": crs} if crs else {})}
    chosen = configure([*up_to("inferred_map"), STAGE_BY_NAME["exports"]], preset, overrides)
    export_settings = chosen.pop("exports")
    if output:
        check_output(output, local=crs == "local")
    tables = run_in_memory(sources, chosen)
    if output:
        from roadmap_pipeline.outputs.export import export_map

        export_map(tables, output, None, export_settings)
    return Result(tables)
