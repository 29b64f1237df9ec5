"""The Python API. Each function loads only the libraries that its own work needs."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from roadmap_pipeline.engine.stage import Overrides, Preset, configure
from roadmap_pipeline.engine.stages import STAGE_BY_NAME, STAGES, inference_by, run_in_memory, up_to
from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.findings.settings import ChangeSettings
from roadmap_pipeline.outputs.formats import check_output
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.results import Match as Match
from roadmap_pipeline.results import Result as Result
from roadmap_pipeline.settings import Tables, mode_of
from roadmap_pipeline.traces.sources import as_list, is_frame

if TYPE_CHECKING:
    import geopandas as gpd
    import networkx as nx
    import pandas as pd
    import pyarrow as pa

    from roadmap_pipeline.graph.reading.maps import MapReader
    from roadmap_pipeline.workspaces.workspace import Workspace

Source: TypeAlias = "str | Path | pd.DataFrame | pa.Table"
Sources: TypeAlias = "Source | Sequence[Source]"
"""Files, folders, archives or patterns of traces, or tables of them in memory."""
MapSource: TypeAlias = "str | Path | Result | gpd.GeoDataFrame | nx.MultiDiGraph"
"""A file of lines, a result, a frame of lines or an OSMnx graph."""


def inspect(sources: Sources, *, crs: str | None = None, settings: Overrides | None = None) -> dict[str, Any]:
    """How files are read: the rows read, kept and dropped, the bounds and dates, and every guess."""
    from roadmap_pipeline.traces.summary import summarize

    chosen = configure(up_to("raw_traces"), "default", _with_crs(settings, crs))
    return summarize(run_in_memory(as_list(sources), chosen))


def infer(
    sources: Sources,
    output: str | Path | None = None,
    *,
    base: "MapSource | None" = None,
    format: str | None = None,
    crs: str | None = None,
    preset: Preset = "default",
    settings: Overrides | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Result:
    """Traces to a map, with no workspace. An `output` is checked before the work and written after it.

    With a `base`, the result is that map with the roads that it lacks, and the evidence of the traces.
    `scheduler` is the address of a Dask cluster, to compute the tiles of large data on.
    """
    from roadmap_pipeline.outputs.privacy import check_privacy

    stages = [*up_to("exports"), STAGE_BY_NAME["changes"]]
    chosen = configure(stages, preset, _with_crs(settings, crs))
    export_settings = cast(ExportSettings, chosen.pop("exports"))
    changes = cast(ChangeSettings, chosen.pop("changes"))
    inputs, reader = _inputs(*as_list(sources), base), None if base is None else _reader(base, crs)
    if output:
        check_output(output, format, local=crs == "local", guard=Guard(inputs, overwrite))
    read = run_in_memory(as_list(sources), {"raw_traces": chosen.pop("raw_traces")})
    check_privacy(read, export_settings)
    tables = run_in_memory(read, chosen, scheduler=scheduler, base=reader, change_settings=changes)
    result = Result(tables, export_settings, reader, changes, inputs)
    if output:
        result.export(output, format, overwrite=overwrite)
    return result


def match(
    sources: Sources,
    road_map: MapSource,
    output: str | Path | None = None,
    *,
    crs: str | None = None,
    settings: Overrides | None = None,
    overwrite: bool = False,
) -> Match:
    """Match traces to any map, or to a dataset's published one from `load`.

    `crs` is that of any file that states none. The settings are those of `raw_traces` and `split_traces`.
    """
    from roadmap_pipeline.matching.placing import split_for_matching
    from roadmap_pipeline.matching.tables import match_traces
    from roadmap_pipeline.outputs.export.matches import check_matches_output, map_to_match

    own = {"raw_traces.mode": mode_of(road_map.tables)} if isinstance(road_map, Result) else {}
    chosen: Any = configure(up_to("split_traces"), "default", {**own, **_with_crs(settings, crs)})
    inputs = _inputs(road_map, *as_list(sources))
    if output:
        check_matches_output(output, local=crs == "local", guard=Guard(inputs, overwrite))
    read = dict(run_in_memory(as_list(sources), {"raw_traces": chosen["raw_traces"]}))
    read |= split_for_matching(read, chosen["split_traces"])
    with map_to_match(road_map.tables) if isinstance(road_map, Result) else nullcontext(road_map) as lines:
        found = Match(match_traces(_reader(lines, crs).read(read), read), inputs)
    if output:
        found.export(output, overwrite=overwrite)
    return found


def find_lanes(
    sources: Sources,
    output: str | Path | None = None,
    *,
    crs: str | None = None,
    preset: Preset = "default",
    settings: Overrides | None = None,
    labels: "str | Path | pd.DataFrame | None" = None,
    reference_line: str | Path | None = None,
    overwrite: bool = False,
) -> Result:
    """Trajectories to lanes and lane changes, written to the folder `output` and scored against `labels`.

    The result also has the lane graph and the traffic measures. The preset applies to the lanes alone.
    """
    overrides = _with_crs(settings, crs)
    chosen = configure(up_to("evaluation_metrics"), "default", overrides)
    chosen["lane_tables"] = STAGE_BY_NAME["lane_tables"].configure(preset, overrides)
    if labels is None:
        del chosen["evaluation_metrics"]
    elif not is_frame(labels) and not Path(labels).exists():
        raise SettingsError(f"{labels}: there is no such file or folder of labels. Check the path.")
    guard = Guard(_inputs(*as_list(sources), labels, reference_line), overwrite)
    if output:
        from roadmap_pipeline.outputs.export.lanes import check_lanes_output, write_lanes

        check_lanes_output(Path(output), guard)
    tables = run_in_memory(
        as_list(sources),
        chosen,
        reference_lines=_reader(reference_line, crs).read_whole() if reference_line else None,
        labels=Path(labels) if isinstance(labels, str) else labels,
        infer=inference_by(chosen),
    )
    if output:
        write_lanes(tables, Path(output), guard)
    return Result(tables, inputs=guard.inputs)


def evaluate(
    road_map: MapSource,
    reference: "MapSource | None" = None,
    *,
    traces: "Sources | None" = None,
    crs: str | None = None,
    preset: Preset = "default",
    settings: Overrides | None = None,
) -> Result:
    """Score a map against a reference, cropped to the roads that `traces` drove, or against the traces alone.

    A dataset's result is scored against the dataset's own reference, unless another is given.
    `crs` is that of any file that states none. `preset` applies to the inference for held-out traces.
    """
    chosen = configure(up_to("evaluation_metrics"), preset, _with_crs(settings, crs))
    own = road_map.reference if isinstance(road_map, Result) else None
    reader = own if reference is None else _reader(reference, crs, chosen)
    tables = _map_with_traces(road_map, traces, crs, chosen)
    last = {"evaluation_metrics": chosen["evaluation_metrics"]}
    scored = run_in_memory(tables, last, reference=reader, infer=inference_by(chosen))
    privacy = road_map.export_settings if isinstance(road_map, Result) else ExportSettings()
    return Result(scored, privacy, inputs=_inputs(road_map, reference, *as_list(traces)))


def diff(
    road_map: MapSource,
    reference: MapSource,
    output: str | Path | None = None,
    *,
    earlier: bool = False,
    traces: "Sources | None" = None,
    crs: str | None = None,
    settings: Overrides | None = None,
    overwrite: bool = False,
) -> "gpd.GeoDataFrame":
    """The findings: where a map differs from a reference or, with `earlier`, from an earlier map of ours.

    A dataset's result is compared under the dataset's settings, so its dismissed findings stay out.
    The others keep the dataset's ids.
    """
    from roadmap_pipeline.outputs.export.findings import check_findings_output, export_findings

    own = road_map if isinstance(road_map, Result) else Result({})
    kept = {"exports": own.export_settings, "changes": own.change_settings}
    overrides = {f"{stage}.{name}": value for stage, each in kept.items() for name, value in each}
    overrides |= _with_crs(settings, crs)
    chosen = configure([*up_to("changes"), STAGE_BY_NAME["exports"]], "default", overrides)
    guard = Guard(_inputs(road_map, reference, *as_list(traces)), overwrite)
    if output:
        check_findings_output(output, guard=guard)
    if earlier:
        other = {"earlier": _read_map(reference, crs)["inferred_map"]}
    else:
        findings = {
            name: own.tables[name] for name in ("changes", "dismissed_findings") if name in own.tables
        }
        other = {"reference": _reader(reference, crs, chosen), "published": findings}
    tables = run_in_memory(
        _map_with_traces(road_map, traces, crs, chosen), {"changes": chosen["changes"]}, **other
    )
    if output:
        path = Path(reference).expanduser() if isinstance(reference, str | Path) else None
        export_findings(tables, output, cast(ExportSettings, chosen["exports"]), guard, path)
    return tables["changes"]


def workspace(home: str | Path | None = None) -> "Workspace":
    """The workspace in `home`; by default in `$ROADMAP_HOME`, or else in the current folder."""
    from roadmap_pipeline.workspaces.workspace import Workspace

    return Workspace(home, STAGES)


def load(name: str | Path, version: str | None = None, *, home: str | Path | None = None) -> Result:
    """A dataset's published result, or the one that belongs with a kept version; or a map saved to a file.

    A `.gpkg` has the edges, nodes, turns and areas. A `.parquet` or `.geojson` has the edges and their nodes.
    """
    from roadmap_pipeline.outputs.export.reading import read_map
    from roadmap_pipeline.outputs.layers import with_base_at
    from roadmap_pipeline.store.layout import dataset_names
    from roadmap_pipeline.workspaces.plan import DatasetPlan

    if isinstance(name, Path) or (Path(name).suffix and name not in dataset_names(workspace(home).home)):
        if version is not None:
            raise SettingsError(f"{name}: a saved map has no versions. Give a dataset's name, or no version.")
        return Result(read_map(Path(name).expanduser()), inputs=_inputs(name))
    opened = workspace(home)
    plan = DatasetPlan(opened.dataset(name), STAGES)
    path = plan.request.files.get("reference")
    reference = _reader(path, plan.request.files_crs) if path else None
    changes = cast(ChangeSettings, plan.settings["changes"])
    inputs = plan.definition.inputs(plan.dataset.folder)
    tables = with_base_at(opened.tables(name, version), plan.request.files.get("base"))
    return Result(tables, opened.export_settings(name), reference, changes, inputs)


def _inputs(*given: "MapSource | None") -> list[Path]:
    """The paths behind these arguments, absolute so that they hold if the working folder changes."""
    named = [each for each in given if isinstance(each, str | Path | Result)]
    paths = [each.inputs if isinstance(each, Result) else [Path(each)] for each in named]
    return [path.expanduser().absolute() for some in paths for path in some]


def _with_crs(settings: Overrides | None, crs: str | None) -> Overrides:
    return {**({"raw_traces.crs": crs} if crs else {}), **(settings or {})}


def _reader(lines: MapSource, crs: str | None, chosen: Any = None) -> "MapReader":
    from roadmap_pipeline.graph.reading.maps import MapReader

    if isinstance(lines, Result):
        lines = lines.edges[["edge_id", "oneway", "geometry"]]
    states_mode = chosen and "mode" in chosen["raw_traces"].model_fields_set
    return MapReader(lines, crs, chosen["raw_traces"].mode if states_mode else None)


def _read_map(road_map: MapSource, crs: str | None, chosen: Any = None) -> Tables:
    from roadmap_pipeline.evaluation.reference import in_metres
    from roadmap_pipeline.outputs.export.reading import ForeignMapError, read_map

    if isinstance(road_map, Result):
        return road_map.tables
    if isinstance(road_map, str | Path):
        with suppress(ForeignMapError):
            return read_map(road_map)
    return {"inferred_map": in_metres(_reader(road_map, crs, chosen).read_whole())}


def _map_with_traces(road_map: MapSource, traces: "Sources | None", crs: str | None, chosen: Any) -> Tables:
    """The map's tables, and those of any traces, read into the map's CRS."""
    from roadmap_pipeline.evaluation.reference import check_traces_near

    tables = _read_map(road_map, crs, chosen)
    if not as_list(traces):
        return tables
    map_crs = tables["inferred_map"].crs
    reading = chosen["raw_traces"].model_copy(
        update={"metric_crs": map_crs.to_string() if map_crs else "local"}
    )
    read = run_in_memory(as_list(traces), {"raw_traces": reading, "split_traces": chosen["split_traces"]})
    check_traces_near(tables["inferred_map"], read["raw_traces"])
    of_map = {name: tables[name] for name in ("inferred_map", "nodes", "turns", "areas") if name in tables}
    return {**of_map, **read}
