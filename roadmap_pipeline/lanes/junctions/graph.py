"""The lane graph. Its lanelets are the lanes of the sections, and the paths between them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.cluster.hierarchy import DisjointSet

from roadmap_pipeline.geometry.angles import heading_of, turn_deg
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.lanes.changes.decoding import SETTLED_M
from roadmap_pipeline.lanes.detection.sections import simplified
from roadmap_pipeline.lanes.junctions.paths import PAIR, bent_onto
from roadmap_pipeline.lanes.junctions.turns import one_to_one_chains, turn_name
from roadmap_pipeline.lanes.samples import SAMPLE_M


class LaneGraph(NamedTuple):
    lanelets: pd.DataFrame
    """Indexed by lanelet, from 1: the lanes, then the paths."""
    connections: pd.DataFrame
    """from_lanelet, to_lanelet, and `taper` where a lane opens from its neighbour or ends into it."""
    lane_ids: np.ndarray
    """The `lane_id` that each one of a link becomes, when it is carried on along the carriageway."""


def lane_graph(
    lanes: pd.DataFrame, paths: pd.DataFrame, allocated: pd.DataFrame, width_m: float
) -> LaneGraph:
    """Connect lanes and paths, so that a lanelet's line starts exactly where its predecessors' end."""
    lanes = lanes.set_index("lanelet").assign(kind="lane")
    paths = paths.set_axis(len(lanes) + 1 + np.arange(len(paths))).assign(kind="path")
    along = _along_links(lanes)
    through = [
        pd.DataFrame({PAIR[0]: paths[PAIR[0]], PAIR[1]: paths.index}),
        pd.DataFrame({PAIR[0]: paths.index, PAIR[1]: paths[PAIR[1]]}),
    ]
    connections = pd.concat([along, *through]).query("from_lanelet > 0 and to_lanelet > 0")
    tapers = _tapers(lanes, connections, allocated)
    connections = pd.concat([connections.assign(taper=False), tapers.assign(taper=True)])

    lane_ids = _carried_ids(lanes, paths, along)
    lanes["lane_id"] = lane_ids[lanes["lane_id"]]
    source, target = (lanes.reindex(paths[end]).set_axis(paths.index) for end in PAIR)
    paths["lane_id"] = source["lane_id"].where(source["lane_id"] == target["lane_id"])
    paths["width_m"] = pd.concat([source["width_m"], target["width_m"]], axis=1).mean(axis=1).fillna(width_m)
    paths["roundabout"] = False
    lanelets = pd.concat([lanes, paths]).rename_axis("lanelet")
    lanelets["geometry"] = _joined(lanelets, connections, along)
    for side, step in (("left", -1), ("right", 1)):
        beside = lanelets["section"].shift(step) == lanelets["section"]
        lanelets[f"{side}_neighbour"] = (lanelets.index.to_series() - step).where(beside)

    lines = Polylines.from_shapely(lanelets["geometry"].to_numpy())
    for end, along_m in (("from", np.zeros(len(lines))), ("to", lines.length_m)):
        lanelets[f"{end}_heading_deg"] = heading_of(*lines.direction_at(np.arange(len(lines)), along_m).T)
    lanelets["length_m"] = lines.length_m
    lanelets = _with_junctions(lanelets, connections)
    turn = turn_name(turn_deg(lanelets["from_heading_deg"], lanelets["to_heading_deg"]))
    lanelets["turn"] = pd.Series(turn, lanelets.index).where(lanelets["kind"] == "path")
    return LaneGraph(lanelets, connections.sort_values(PAIR, ignore_index=True), lane_ids)


def _along_links(lanes: pd.DataFrame) -> pd.DataFrame:
    """The connections of lanes that run on into the next section, or round to a roundabout's first."""
    ends = lanes[["link", "section", "geometry"]].reset_index()
    section = lanes.groupby("link")["section"]
    closes = (lanes["roundabout"] & (lanes["section"] == section.transform("max"))).to_numpy()
    onward = ends.assign(section=np.where(closes, section.transform("min"), ends["section"] + 1))
    pairs = onward.merge(ends, on=["link", "section"])
    gap_m = shapely.distance(
        shapely.get_point(pairs["geometry_x"], -1), shapely.get_point(pairs["geometry_y"], 0)
    )
    return pairs.loc[gap_m < SETTLED_M, ["lanelet_x", "lanelet_y"]].set_axis(PAIR, axis=1)


def _tapers(lanes: pd.DataFrame, connections: pd.DataFrame, allocated: pd.DataFrame) -> pd.DataFrame:
    """Connect a lane that opens to the one that its first vehicle comes from, and one that ends likewise.

    A lane in which vehicles come into view, or go out of it, stays unconnected.
    """
    by_lanelet, pairs = allocated.groupby("lanelet")["along_m"], []
    others = lanes[["link", "section", "offset_m", "width_m"]].reset_index()
    for columns, sample, step in ((PAIR[::-1], by_lanelet.idxmin(), -1), (PAIR, by_lanelet.idxmax(), 1)):
        ends = allocated.loc[sample.drop(connections[columns[0]], errors="ignore")]
        ends = ends[ends["residual_m"].abs() > SETTLED_M].join(lanes["link"], on="lanelet")
        beside = ends.assign(section=ends["section"] + step).merge(others, on=["link", "section"])
        beside["away_m"] = (beside["offset_m_x"] - beside["offset_m_y"]).abs()
        beside = (
            beside[beside["away_m"] < beside["width_m"]].sort_values("away_m").drop_duplicates("lanelet_x")
        )
        pairs.append(beside[["lanelet_x", "lanelet_y"]].set_axis(columns, axis=1))
    return pd.concat(pairs).drop_duplicates()


def _joined(lanelets: pd.DataFrame, connections: pd.DataFrame, along: pd.DataFrame) -> pd.Series:
    """Bend lanes that open, end or close a ring onto the lanes they connect with; then paths onto lanes."""
    lines, is_path, runs_on = lanelets["geometry"].copy(), lanelets["kind"] == "path", set(along[PAIR[0]])
    of_path = is_path[connections[PAIR[0]]].to_numpy() | is_path[connections[PAIR[1]]].to_numpy()
    for source, target in connections[PAIR].to_numpy()[np.argsort(of_path, kind="stable")]:
        before, after = (shapely.get_coordinates(lines[lanelet]) for lanelet in (source, target))
        if (before[-1] != after[0]).any():
            gives_way = is_path[target] or source in runs_on
            bent, end, joint = (target, 0, before[-1]) if gives_way else (source, -1, after[0])
            xy = Polylines.from_shapely([lines[bent]]).resampled(SAMPLE_M).xy
            lines[bent] = simplified(bent_onto(xy, end, joint))
    return lines


def _carried_ids(lanes: pd.DataFrame, paths: pd.DataFrame, along: pd.DataFrame) -> np.ndarray:
    """A lane keeps its id over the busiest path to the next link of its carriageway, and round a ring."""
    pairs = pd.concat([along, paths.sort_values("vehicles", ascending=False, kind="stable")[PAIR]])
    source, target = (lanes.reindex(pairs[end]).reset_index(drop=True) for end in PAIR)
    onward = (source["carriageway"] == target["carriageway"]) & (source["link"] + 1 == target["link"])
    onward |= source["link"] == target["link"]
    ids = pd.concat([source["lane_id"], target["lane_id"]], axis=1)[onward].astype(np.int64)
    same = DisjointSet(range(lanes["lane_id"].max() + 1))
    for pair in one_to_one_chains(ids.itertuples(index=False, name=None)).items():
        same.merge(*pair)
    return pd.factorize(np.array([same[lane_id] for lane_id in same]))[0]


def _with_junctions(lanelets: pd.DataFrame, connections: pd.DataFrame) -> pd.DataFrame:
    """Add the nodes at which sections meet, and the junctions: nodes with several ways in or out.

    A path lies within a node, and paths that cross share theirs. A roundabout's nodes are one junction.
    """
    is_path = lanelets["kind"] == "path"
    start = 2 * lanelets["section"].fillna(-lanelets.index.to_series()).astype(np.int64)
    end, nodes = start + ~is_path, DisjointSet([*start, *(start + 1)])
    paths = lanelets.loc[is_path, "geometry"]
    crossing = paths.index.to_numpy()[shapely.STRtree(paths).query(paths, predicate="intersects")]
    for source, target in [*connections[PAIR].to_numpy(), *crossing.T]:
        nodes.merge(end[source], start[target])
    from_node, to_node = (ends.map(nodes.__getitem__) for ends in (start, end))

    for ring_ends in zip(start[lanelets["roundabout"]], end[lanelets["roundabout"]], strict=True):
        nodes.merge(*ring_ends)
    before, after = (ends.map(nodes.__getitem__) for ends in (start, end))
    arm = ~is_path & ~lanelets["roundabout"]
    ways_in = start[arm | (lanelets[PAIR[0]] == 0)].groupby(after).nunique()
    ways_out = start[arm | (lanelets[PAIR[1]] == 0)].groupby(before).nunique()
    junctions = _numbers([*ways_in.index[ways_in > 1], *ways_out.index[ways_out > 1]])
    node_numbers = _numbers([*from_node, *to_node])
    return lanelets.assign(
        from_node=from_node.map(node_numbers),
        to_node=to_node.map(node_numbers),
        from_junction=before.map(junctions),
        to_junction=after.map(junctions),
        junction=before.map(junctions).where(before == after),
    )


def _numbers(keys: list[int]) -> dict[int, int]:
    return {key: number for number, key in enumerate(dict.fromkeys(keys), start=1)}
