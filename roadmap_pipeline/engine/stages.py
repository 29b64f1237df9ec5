"""The one list of stages. Assets, one-shot commands and the Python API all run these."""

import logging
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from roadmap_pipeline.engine.arguments import (
    DatasetName,
    Earlier,
    Lineage,
    Published,
    Rerun,
    SettingsOf,
    UserFile,
)
from roadmap_pipeline.engine.execution import compute, rerun_function
from roadmap_pipeline.engine.pins import Pin, crs_holds, scale_holds
from roadmap_pipeline.engine.stage import Merge, Stage, leading_to
from roadmap_pipeline.settings import Settings, Tables

log = logging.getLogger(__name__)

TRACES = ("raw_traces", "traces", "dropped", "sources", "site")
PIECES = ("split_traces", "scales", "tunnels", "period")
STROKES = ("point_clusters", "centerlines", "grouped_strokes")
MAP: tuple[str, ...] = ("inferred_map", "nodes", "turns", "matches", "passes", "areas")
MAP += ("traffic_map", "base_file", "base_joints", "edge_nodes")
TRAVEL_TIMES = ("travel_times", "hourly_travel_times", "hourly_factors")
LANES: tuple[str, ...] = ("lane_tables", "lane_borders", "lane_traffic", "sections", "edge_lanes")
LANES += ("lane_allocation", "lane_changes", "lane_movements", "lane_agreement", "lane_steps")
LANES += ("lane_graph", "lane_connections", "lane_coverage", "stop_lines", "lane_flow", "lane_headways")
LANES += ("lane_queues", "turning_counts", "vehicle_movements", "vehicle_routes")
SCORES = ("evaluation_metrics", "evaluation_scope", "reference", "lane_sweep")
FINDINGS = ("changes", "finding_fixes", "finding_ways", "dismissed_findings")
BULKY = {"raw_traces", "traces", "dropped", "split_traces", "matches", "passes", "finding_fixes", "reference"}
BULKY |= {*STROKES, "headings", "tile_rows", "smoothing", "topology_graph", "cluster_traces", "matching"}
BULKY |= {"traffic_map", "hourly_travel_times", "lane_allocation", "lane_steps"}
BULKY |= {"exports", "exports_contents", "report", "report_contents"}
"""The tables that an archived version does not keep: they grow with the fixes, or can be exported again."""

MAP_READER = "roadmap_pipeline.graph.reading.maps:MapReader"
REFERENCE = UserFile("reference", MAP_READER)
INFERENCE = Rerun(after="split_traces", last="inferred_map")

STAGES = (
    Stage(
        name="raw_traces",
        group="traces",
        description="One row per fix, cleaned and projected to metres. Dropped rows are kept with a reason.",
        function="roadmap_pipeline.traces.reading:read_traces",
        settings="roadmap_pipeline.traces.settings:ReadSettings",
        reads=(),
        writes=TRACES,
        pins={"metric_crs": Pin("site", "crs", crs_holds)},
    ),
    Stage(
        name="split_traces",
        group="traces",
        description="One row per moving fix in the date window, in pieces that end at gaps and jumps.",
        function="roadmap_pipeline.traces.splitting:split_traces",
        settings="roadmap_pipeline.traces.split_settings:SplitSettings",
        reads=("raw_traces", "traces", "site"),
        writes=PIECES,
        pins={name: Pin("scales", name, scale_holds) for name in ("noise_m", "step_m", "zoom", "tile_m")},
    ),
    Stage(
        name="point_clusters",
        group="inference",
        description="One row per point, with its heading and its cluster: a nearly straight stretch of road.",
        function="roadmap_pipeline.strokes.clusters:find_clusters",
        settings="roadmap_pipeline.strokes.settings:ClusterSettings",
        reads=("split_traces", "scales"),
        writes=("point_clusters", "headings", "tiles", "tile_rows"),
        tiled=True,
    ),
    Stage(
        name="centerlines",
        group="inference",
        description="One row per cluster: its centerline by robust Lowess, and the spread around it.",
        function="roadmap_pipeline.strokes.centerlines:fit_centerlines",
        settings="roadmap_pipeline.strokes.settings:CenterlineSettings",
        reads=("point_clusters",),
        writes=("centerlines", "smoothing"),
        tiled=True,
    ),
    Stage(
        name="topology_graph",
        group="inference",
        description="One row per pair of centerlines that traces pass between, by HMM map matching.",
        function="roadmap_pipeline.strokes.topology:build_topology",
        settings="roadmap_pipeline.strokes.settings:TopologySettings",
        reads=("point_clusters", "centerlines"),
        writes=("topology_graph", "cluster_traces", "matching"),
        tiled=True,
    ),
    Stage(
        name="grouped_strokes",
        group="inference",
        description="One row per stroke: centerlines that continue each other, joined into one line.",
        function="roadmap_pipeline.strokes.strokes:group_strokes",
        settings="roadmap_pipeline.strokes.settings:StrokeSettings",
        reads=("point_clusters", "centerlines", "smoothing", "topology_graph", "cluster_traces", "matching"),
        writes=("grouped_strokes",),
        tiled=True,
    ),
    Stage(
        name="inferred_map",
        group="network",
        description="One row per edge of the routable map, with its evidence; also nodes, turns and matches.",
        function="roadmap_pipeline.mapping.draft:draft_map",
        settings="roadmap_pipeline.mapping.settings:MapSettings",
        reads=("split_traces", "scales", "headings", "grouped_strokes"),
        writes=MAP,
        tiled=True,
        merge=Merge(
            "roadmap_pipeline.extension.stage:build_or_extend",
            reads=("split_traces", "scales", "tunnels", "site", "traces", "tiles"),
        ),
        arguments={
            "published": Published(("inferred_map", "nodes")),
            "base": UserFile("base", MAP_READER),
            "change_settings": SettingsOf("changes", only_with="base"),
        },
    ),
    Stage(
        name="travel_times",
        group="network",
        description="One row per direction of each edge, with its usual travel time; also the times by hour.",
        function="roadmap_pipeline.travel_times.tables:estimate_travel_times",
        settings="roadmap_pipeline.settings:Settings",
        reads=("site", "traces", "inferred_map", "passes"),
        writes=TRAVEL_TIMES,
    ),
    Stage(
        name="lane_tables",
        group="network",
        description="One row per lane; also the lane graph, every fix's lane, lane changes and traffic.",
        function="roadmap_pipeline.lanes.build:build_lanes",
        settings="roadmap_pipeline.lanes.settings:LaneSettings",
        reads=("raw_traces", "traces", "dropped", "period", *MAP),
        writes=LANES,
        arguments={
            "reference_lines": UserFile("reference_line", "roadmap_pipeline.graph.reading.maps:read_ways")
        },
    ),
    Stage(
        name="evaluation_metrics",
        group="evaluation",
        description="One row per score: against the reference map and lane labels, where there are any.",
        function="roadmap_pipeline.evaluation.metrics:evaluate",
        settings="roadmap_pipeline.evaluation.settings:EvaluationSettings",
        reads=(*TRACES, *PIECES, *MAP, *LANES),
        writes=SCORES,
        arguments={"reference": REFERENCE, "labels": UserFile("labels"), "infer": INFERENCE},
    ),
    Stage(
        name="changes",
        group="evaluation",
        description="One row per finding: where the map differs from the reference, or traffic has changed.",
        function="roadmap_pipeline.findings.changes:find_changes",
        settings="roadmap_pipeline.findings.settings:ChangeSettings",
        reads=("traces", "site", "split_traces", "scales", *MAP),
        writes=FINDINGS,
        arguments={
            "reference": REFERENCE,
            "earlier": Earlier("inferred_map"),
            "published": Published(("changes", "dismissed_findings")),
        },
    ),
    Stage(
        name="exports",
        group="outputs",
        description="One row per exported file of the map and its lanes.",
        function="roadmap_pipeline.engine.file_stages:make_exports",
        settings="roadmap_pipeline.outputs.settings:ExportSettings",
        reads=(*TRACES, *MAP, *TRAVEL_TIMES, *LANES),
        writes=("exports", "exports_contents"),
        arguments={"base_path": UserFile("base")},
    ),
    Stage(
        name="report",
        group="outputs",
        description="One row per file: an HTML page with the map, scores and lineage, and any findings.",
        function="roadmap_pipeline.engine.file_stages:make_report",
        settings="roadmap_pipeline.settings:Settings",
        reads=(*TRACES, *PIECES, *STROKES, *MAP, *TRAVEL_TIMES, *LANES, *SCORES, *FINDINGS, "exports"),
        writes=("report", "report_contents"),
        arguments={"export_settings": SettingsOf("exports"), "lineage": Lineage(), "title": DatasetName()},
    ),
)

STAGE_BY_NAME = {stage.name: stage for stage in STAGES}


def up_to(last: str) -> list[Stage]:
    """The stage named `last` and all that it rests on, in running order."""
    return leading_to(STAGES, last)


def inference_by(settings: Mapping[str, Settings]) -> Callable[[Tables], Tables]:
    """The function from split traces to a map, which the evaluation runs on the traces not held out."""
    return rerun_function(INFERENCE, STAGES, settings)


def run_in_memory(
    start: Sequence[str | Path] | Tables,
    settings: Mapping[str, Settings],
    scheduler: str | None = None,
    **arguments: Any,
) -> Tables:
    """Run the stages that `settings` names, from source files or from earlier stages' tables."""
    tables: Any = ChainMap({}, start) if isinstance(start, Mapping) else {}  # type: ignore[arg-type]
    for name, stage_settings in settings.items():
        stage = STAGE_BY_NAME[name]
        log.info("Computing %s", name, extra={"stage": name})
        tables.update(compute(stage, tables if stage.reads else start, stage_settings, arguments, scheduler))
    return tables
