"""Segment speed files for `osrm-customize`: from node, to node and km/h, with the ids of the OSM export."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from roadmap_pipeline.compute.authorship import BLANK_DECIMALS
from roadmap_pipeline.errors import OutputError
from roadmap_pipeline.outputs.export.osm import node_ids
from roadmap_pipeline.outputs.export.routing import routing_map
from roadmap_pipeline.outputs.export.speeds import has_travel_times, of_arcs
from roadmap_pipeline.outputs.formats import speed_paths
from roadmap_pipeline.outputs.layers import KMH_PER_MPS
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables, mode_of
from roadmap_pipeline.travel_times.model import SPEED_CLASSES
from roadmap_pipeline.travel_times.tables import ARC, speeds_mps

TURN_SHARE = 0.06
"""OSRM's car profile adds about this share of the time for turns and signals, on all but the fastest class of
roads. Measured times include those already, so it is taken off. Found by routing Porto's trips."""
MIN_SPEED_KMH = 1.0
"""A speed of 0 would close the segment."""


def write_osrm(tables: Tables, path: Path, settings: ExportSettings) -> None:
    """A file for each period that the name asks for, or one for the whole day."""
    if not has_travel_times(tables):
        raise OutputError(
            f"{path.name}: there are no travel times to write. They need traces with times, and a map "
            "that this release made, not one read from a file."
        )
    if None not in speed_paths(path) and "hourly_travel_times" not in tables:
        raise OutputError(f"{path.name}: this version is archived, and has no hours. Leave {{hour}} out.")
    segments, arcs = _segments(tables, settings), tables["travel_times"].set_index(ARC)
    row = of_arcs(pd.Series(np.arange(len(arcs)), arcs.index), segments)
    has_turns = (arcs["speed_class"] < SPEED_CLASSES - 1) & (mode_of(tables) == "drive")
    ends = {name: segments[name] for name in ("from_node", "to_node")}
    for period, file in speed_paths(path).items():
        speed_kmh = speeds_mps(tables, period) * KMH_PER_MPS / (1 - TURN_SHARE * has_turns)
        _write(pa.table(ends | {"kmh": speed_kmh.clip(lower=MIN_SPEED_KMH).round(1).to_numpy()[row]}), file)


def _segments(tables: Tables, settings: ExportSettings) -> pd.DataFrame:
    """Each segment in each direction that is open: `from_node`, `to_node`, `edge_id` and `forward`."""
    has_base = "base_file" in tables
    roads = routing_map(tables["inferred_map"], settings, split=not has_base)
    if has_base:
        nodes = tables["edge_nodes"][tables["edge_nodes"]["edge_id"].isin(roads.ways["edge_id"])]
        edge_id, node = nodes["edge_id"].to_numpy(), nodes["node_id"].to_numpy()
    else:
        edge_id, node = roads.ways["edge_id"].to_numpy()[roads.graph.lines.line], node_ids(roads.graph)
    row = np.flatnonzero((edge_id[:-1] == edge_id[1:]) & (node[:-1] != node[1:]))
    start, end, edge_id = node[row], node[row + 1], edge_id[row]
    forward = pd.DataFrame({"from_node": start, "to_node": end, "edge_id": edge_id, "forward": True})
    backward = forward.assign(from_node=end, to_node=start, forward=False)
    is_two_way = np.isin(edge_id, roads.ways.loc[roads.ways["both_ways"], "edge_id"])
    segments = pd.concat([forward, backward[is_two_way]], ignore_index=True)
    return _with_unsplit(segments, tables["base_joints"]) if has_base else segments


def _with_unsplit(segments: pd.DataFrame, joints: pd.DataFrame) -> pd.DataFrame:
    """Add the base's segments that new roads have split, so that the file also fits the base as it was."""
    ending = segments[segments["to_node"].isin(joints["node_id"])]
    row_of = dict(zip(zip(ending["from_node"], ending["to_node"], strict=True), ending.index, strict=True))
    unsplit = {}
    for joint in joints[::-1].itertuples():
        for start, end in ((joint.before, joint.after), (joint.after, joint.before)):
            if (start, joint.node_id) in row_of:
                row_of[start, end] = unsplit[start, end] = row_of[start, joint.node_id]
    ends = np.array([end for _, end in unsplit], np.int64)
    return pd.concat([segments, segments.loc[list(unsplit.values())].assign(to_node=ends)], ignore_index=True)


def _write(rows: pa.Table, path: Path) -> None:
    """The format has no comments, so the seal goes in the last decimals of the first speed."""
    with path.open("wb") as file:
        for start, end, speed_kmh in zip(*rows.slice(0, 1).to_pydict().values(), strict=True):
            file.write(f"{start},{end},{speed_kmh:.1f}{BLANK_DECIMALS}\n".encode())
        csv.write_csv(rows.slice(1), file, csv.WriteOptions(include_header=False))
