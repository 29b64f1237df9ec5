"""A map small enough to check by eye, with the fixes and passes that it rests on.

        5 (a home: edge 14, one vehicle)
        |
1 ==11== 2 ==12== 3 (16: a loop)
:        |        :
:....15..4...13...:        13 runs 3 to 4 and 17 runs 2 to 4, one way; 15 runs 4 to 1, unsurely so
"""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.outputs.layers import nodes_of
from roadmap_pipeline.travel_times.tables import estimate_travel_times

ORIGIN = np.array([447_000.0, 4_636_000.0])
EDGES = {
    11: (1, 2, [(0, 0), (200, 0)]),
    12: (2, 3, [(200, 0), (300, 10), (400, 0)]),
    13: (3, 4, [(400, 0), (400, -200), (200, -200)]),
    14: (2, 5, [(200, 0), (200, 300)]),
    15: (4, 1, [(200, -200), (0, -200), (0, 0)]),
    16: (3, 3, [(400, 0), (480, 40), (520, 0), (480, -40), (400, 0)]),
    17: (2, 4, [(200, 0), (200, -200)]),
}
ROUTES = [[11, 12, 16, 13, 15]] * 40 + [[-12, -11]] * 40 + [[11, 17, 15]] * 6 + [[11, 14], [-14, -11]]
"""The edges that each trace drives, negative against their direction. The last two are one vehicle's."""
START_S = 1_767_254_400.0


def tiny_map(crs="EPSG:32616", vehicle_ids=True):
    vehicles = [f"van {trace % 6}" for trace in range(len(ROUTES) - 2)] + ["resident"] * 2
    traces = pd.DataFrame({"trace": range(len(ROUTES)), "trace_id": [f"t{n}" for n in range(len(ROUTES))]})
    traces = traces.assign(vehicle=vehicles if vehicle_ids else None, vehicle_type=None, file="fleet.csv")
    lines = pd.Series({edge: shapely.LineString(ORIGIN + xy) for edge, (_, _, xy) in EDGES.items()})
    passes = _passes(lines)
    edges = _edges(lines, passes.merge(traces), crs)
    yard = shapely.Point(ORIGIN + np.array([200, 310])).buffer(30)
    fixes = _fixes(lines, passes)
    return {
        "raw_traces": fixes.drop(columns=["fix", "piece"]).assign(stopped=False),
        "split_traces": fixes,
        "traces": traces,
        "sources": pd.DataFrame(
            {
                "file": ["fleet.csv"],
                "rows_read": len(fixes),
                "fixes_kept": len(fixes),
                "guesses": "{}",
                "error": None,
            }
        ),
        "site": pd.DataFrame({"crs": [crs or "local"], "dated": [True]}),
        "inferred_map": edges,
        "nodes": nodes_of(edges),
        "turns": _turns(passes),
        "areas": gpd.GeoDataFrame(
            {"area_id": [1], "traces": [2], "area_m2": [yard.area]}, geometry=[yard], crs=crs
        ),
        "passes": passes,
        "edge_lanes": pd.DataFrame({"edge_id": [11, 13], "lanes_forward": [2, 3], "lanes_backward": [1, 0]}),
    }


def with_travel_times(tables):
    timed = tables | {"passes": tables["passes"].assign(end_s=tables["passes"]["time_s"] + 30)}
    return timed | estimate_travel_times(timed, None)


def _passes(lines):
    rows = [(trace, abs(edge), edge > 0) for trace, route in enumerate(ROUTES) for edge in route]
    passes = pd.DataFrame(rows, columns=["trace", "edge_id", "forward"])
    length_m = shapely.length(lines[passes["edge_id"]].to_numpy())
    return passes.assign(
        piece=passes["trace"],
        run=passes["trace"],
        from_m=np.where(passes["forward"], 0, length_m),
        to_m=np.where(passes["forward"], length_m, 0),
        time_s=START_S + 60.0 * passes.index,
    )


def _edges(lines, passes, crs):
    by_edge = passes.groupby("edge_id")
    forward = by_edge["forward"].sum()
    edges = pd.DataFrame([ends[:2] for ends in EDGES.values()], list(EDGES), ["from_node", "to_node"])
    edges = edges.assign(
        oneway=forward == by_edge.size(),
        oneway_sure=edges.index.isin([13, 16, 17]),
        passes_forward=forward,
        passes_backward=by_edge.size() - forward,
        traces=by_edge["trace"].nunique(),
        vehicles=by_edge["vehicle"].nunique().astype("Int64").replace(0, pd.NA),
        driven_once=False,
        first_seen=pd.to_datetime(by_edge["time_s"].min(), unit="s", utc=True),
        last_seen=pd.to_datetime(by_edge["time_s"].max(), unit="s", utc=True),
        speed_median_mps=np.where(edges.index == 14, np.nan, 10.0),
        speed_p85_mps=np.where(edges.index == 14, np.nan, 12.5),
        grade=np.nan,
        spread_m=2.0,
        confidence=0.9,
        in_area=False,
        length_m=shapely.length(lines.to_numpy()),
    )
    return gpd.GeoDataFrame(edges, geometry=lines, crs=crs).reset_index(names="edge_id")


def _turns(passes):
    after = passes.shift(-1)
    same = passes["trace"] == after["trace"]
    turns = pd.DataFrame(
        {
            "node_id": [EDGES[edge][int(way)] for edge, way in passes[["edge_id", "forward"]].to_numpy()],
            "from_edge": passes["edge_id"],
            "from_forward": passes["forward"],
            "to_edge": after["edge_id"],
            "to_forward": after["forward"],
        }
    )[same].astype({"to_edge": int, "to_forward": bool})
    return turns.value_counts(sort=False).reset_index(name="passes")


def _fixes(lines, passes):
    fixes = passes.merge(pd.DataFrame({"share": np.arange(0.05, 1, 0.1)}), how="cross")
    along_m = fixes["from_m"] + fixes["share"] * (fixes["to_m"] - fixes["from_m"])
    xy = shapely.get_coordinates(shapely.line_interpolate_point(lines[fixes["edge_id"]].to_numpy(), along_m))
    xy += np.random.default_rng(0).normal(0, 2, xy.shape)
    fixes = fixes.assign(x=xy[:, 0], y=xy[:, 1], time_s=fixes["time_s"] + 60 * fixes["share"], speed_mps=10.0)
    return fixes[["trace", "piece", "x", "y", "time_s", "speed_mps"]].reset_index(names="fix")


def node_ids(edge_id):
    """The reference's nodes along an edge: the map's own at its ends, and others between."""
    start, end, xy = EDGES[edge_id]
    return [start, *(100 * edge_id + number for number in range(1, len(xy) - 1)), end]


def with_findings(tables, name="007"):
    """With a reference that lacks the road home, and findings on a busy road, on that road and on a turn."""
    edges = tables["inferred_map"].set_index("edge_id", drop=False)
    edits = [
        {"action": "set_tags", "way_ids": [13], "tags": {"oneway": "no", "note": None}},
        {"action": "add_way", "tags": {"highway": "road"}, "from_way": 11, "from_node": 2, "to_way": None},
        {
            "action": "add_restriction",
            "from_way": 11,
            "via_node": 2,
            "to_way": 17,
            "restriction": "no_right_turn",
        },
    ]
    findings = edges.loc[[13, 14, 14], ["first_seen", "last_seen", "length_m", "geometry"]]
    findings = findings.reset_index(drop=True).assign(
        finding_id=["f-busy", "f-home", "f-ban"],
        kind=["wrong_oneway", "missing_road", "suspected_turn_ban"],
        rank=[1, 2, 3],
        passes=[40, 2, 0],
        passes_against=[3, 0, 0],
        traces=[40, 2, 47],
        vehicles=pd.array([6, 1, 7], "Int64"),
        reference_ids=["13", "11", "11;17"],
        name=name,
        tags=json.dumps({"highway": name}),
        description=f"Way {name}",
        suggestion=f"Mend {name}",
        edit=list(map(json.dumps, edits)),
    )
    roads = edges.drop(index=14)
    ways = roads[["oneway", "geometry"]].assign(
        reference_id=roads["edge_id"].astype(str), name=name, tags=json.dumps({"ref": name})
    )
    return tables | {
        "changes": findings,
        "reference": ways.assign(stated_oneway=~ways["oneway"]).reset_index(drop=True),
        "finding_ways": ways.assign(
            highway="residential", access="open", node_ids=[json.dumps(node_ids(edge)) for edge in ways.index]
        ).reset_index(drop=True),
        "finding_fixes": _finding_fixes(tables["split_traces"]),
    }


def _finding_fixes(fixes):
    east, north = (fixes[["x", "y"]] - ORIGIN).to_numpy().T
    fixes = fixes[["trace", "x", "y"]].assign(heading_deg=180.0, supports=fixes["trace"] > 2)
    on_busy, on_home = (east > 390) & (north < -50), north > 50
    return pd.concat(
        [fixes[on_busy].assign(finding_id="f-busy"), fixes[on_home].assign(finding_id="f-home")],
        ignore_index=True,
    )
