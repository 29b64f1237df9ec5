"""The one list of stages. Assets, one-shot commands and the Python API all run these."""

import logging
from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roadmap_pipeline.engine.stage import Stage, leading_to
from roadmap_pipeline.settings import Settings, Tables

log = logging.getLogger(__name__)

TILING = ("scheduler", "tile_cache")
"""The extras of a tiled stage. They say where tiles are computed and kept, and change no result."""

STAGES = (
    Stage(
        name="raw_traces",
        group="traces",
        description="One row per fix, cleaned and projected to metres. Dropped rows are kept with a reason.",
        inputs=(),
        function="roadmap_pipeline.traces.reading:read_traces",
        settings="roadmap_pipeline.traces.settings:ReadSettings",
    ),
    Stage(
        name="split_traces",
        group="traces",
        description="One row per moving fix in the date window, in pieces that end at gaps and jumps.",
        inputs=("raw_traces",),
        function="roadmap_pipeline.traces.splitting:split_traces",
        settings="roadmap_pipeline.traces.split_settings:SplitSettings",
    ),
    Stage(
        name="point_clusters",
        group="inference",
        description="One row per point, with its heading and its cluster: a nearly straight stretch of road.",
        inputs=("split_traces",),
        function="roadmap_pipeline.strokes.clusters:find_clusters",
        settings="roadmap_pipeline.strokes.settings:ClusterSettings",
        extras=TILING,
        per_tile=("split_traces", "scales"),
    ),
    Stage(
        name="centerlines",
        group="inference",
        description="One row per cluster: its centerline by robust Lowess, and the spread around it.",
        inputs=("point_clusters",),
        function="roadmap_pipeline.strokes.centerlines:fit_centerlines",
        settings="roadmap_pipeline.strokes.settings:CenterlineSettings",
        extras=TILING,
        per_tile=("point_clusters",),
    ),
    Stage(
        name="topology_graph",
        group="inference",
        description="One row per pair of centerlines that traces pass between, by HMM map matching.",
        inputs=("centerlines",),
        function="roadmap_pipeline.strokes.topology:build_topology",
        settings="roadmap_pipeline.strokes.settings:TopologySettings",
        extras=TILING,
        per_tile=("point_clusters", "centerlines"),
    ),
    Stage(
        name="grouped_strokes",
        group="inference",
        description="One row per stroke: centerlines that continue each other, joined into one line.",
        inputs=("topology_graph",),
        function="roadmap_pipeline.strokes.strokes:group_strokes",
        settings="roadmap_pipeline.strokes.settings:StrokeSettings",
        extras=TILING,
        per_tile=(
            "point_clusters",
            "centerlines",
            "smoothing",
            "topology_graph",
            "cluster_traces",
            "matching",
        ),
    ),
    Stage(
        name="inferred_map",
        group="network",
        description="One row per edge of the routable map, with its evidence; also nodes, turns and matches.",
        inputs=("grouped_strokes",),
        function="roadmap_pipeline.tiling.maps:build_tiled_map",
        settings="roadmap_pipeline.mapping.settings:MapSettings",
        extras=TILING,
    ),
    Stage(
        name="lane_tables",
        group="network",
        description="One row per lane; also sections, every fix's lane and every lane change.",
        inputs=("inferred_map",),
        function="roadmap_pipeline.lanes.build:build_lanes",
        settings="roadmap_pipeline.lanes.settings:LaneSettings",
        extras=("reference_lines",),
    ),
    Stage(
        name="evaluation_metrics",
        group="evaluation",
        description="One row per score: against the reference map and lane labels, where there are any.",
        inputs=("inferred_map", "lane_tables"),
        function="roadmap_pipeline.evaluation.metrics:evaluate",
        settings="roadmap_pipeline.evaluation.settings:EvaluationSettings",
        extras=("reference", "labels", "infer"),
    ),
    Stage(
        name="changes",
        group="evaluation",
        description="One row per finding: where the map differs from the reference, or from the map before.",
        inputs=("inferred_map",),
        function="roadmap_pipeline.findings.changes:find_changes",
        settings="roadmap_pipeline.findings.settings:ChangeSettings",
        extras=("reference", "earlier"),
    ),
    Stage(
        name="exports",
        group="outputs",
        description="One row per exported file of the map and its lanes.",
        inputs=("inferred_map", "lane_tables"),
        function="roadmap_pipeline.engine.file_stages:make_exports",
        settings="roadmap_pipeline.outputs.settings:ExportSettings",
    ),
    Stage(
        name="report",
        group="outputs",
        description="One row per file: an HTML page with the map, scores and lineage, and any findings.",
        inputs=("evaluation_metrics", "changes", "exports"),
        function="roadmap_pipeline.engine.file_stages:make_report",
        settings="roadmap_pipeline.settings:Settings",
        extras=("export_settings", "lineage", "title"),
    ),
)

STAGE_BY_NAME = {stage.name: stage for stage in STAGES}


def up_to(last: str) -> list[Stage]:
    """The stage named `last` and all that it rests on, in running order."""
    return leading_to(STAGES, last)


def run_in_memory(
    start: Sequence[str | Path] | Tables, settings: Mapping[str, Settings], **extras: Any
) -> Tables:
    """Run the stages that `settings` names, from source files or from earlier stages' tables."""
    tables: Any = ChainMap({}, start) if isinstance(start, Mapping) else {}  # type: ignore[arg-type]
    for name, stage_settings in settings.items():
        stage = STAGE_BY_NAME[name]
        log.info("Computing %s", name, extra={"stage": name})
        tables.update(stage.compute(tables if stage.inputs else start, stage_settings, **extras))
    return tables
