"""What an export, a picture or the report may show, under each of the privacy settings.

Only the tables that `publishable` names get through, so a table added later is private by default.
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.ops import substring

from roadmap_pipeline.compute.runs import bounds_of, expand_runs, starts_run
from roadmap_pipeline.errors import SettingsError
from roadmap_pipeline.outputs.anonymous_fixes import anonymous_finding_fixes, anonymous_fixes
from roadmap_pipeline.outputs.layers import nodes_of
from roadmap_pipeline.outputs.settings import ExportSettings
from roadmap_pipeline.settings import Tables
from roadmap_pipeline.traces.summary import guessed_vehicle_column

CELL_M = 25.0
"""Vehicles are counted along an edge in cells this long: about the frontage of a house."""

NEAR_M = 40.0
"""Findings and lanes are shown only this near to published roads, which allows for a misplaced road."""

WAYS_NEAR_M = 150.0
"""The ways of the reference are shown only this near to published findings."""

MIN_ROUTE_VEHICLES = 3
"""A route through the lanes that fewer vehicles took would let one of them be followed."""

WITHOUT_PLACES: tuple[str, ...] = ("site", "edge_lanes", "evaluation_metrics", "evaluation_scope")
WITHOUT_PLACES += ("travel_times", "hourly_travel_times", "hourly_factors")
WITHOUT_PLACES += ("base_file", "base_joints", "edge_nodes")
"""Tables that hold no position and no vehicle."""

OF_ROADS = (
    "inferred_map",
    "nodes",
    "turns",
    "areas",
    "changes",
    "reference",
    "lane_tables",
    "lane_changes",
    "lane_graph",
    "lane_connections",
    "stop_lines",
    "turning_counts",
    "finding_ways",
)
"""Tables with positions that identify no vehicle once their ids and times are taken out."""


def check_privacy(tables: Tables, settings: ExportSettings) -> None:
    """Refuse `min_vehicles` where vehicles cannot be told apart."""
    if settings.min_vehicles is None or settings.count_traces:
        return
    remedy = "Name the column of vehicles with --vehicle-column"
    if "traces" not in tables:
        cause, remedy = "a map file does not say whether its vehicles were guessed", "Pass --traces"
    elif len(tables["traces"]) and tables["traces"]["vehicle"].isna().all():
        cause = "the input has no vehicle ids"
    elif "sources" in tables and (guess := guessed_vehicle_column(tables)):
        cause = f"{guess} is only guessed to name vehicles. It may number trips"
    else:
        return
    raise SettingsError(
        f"exports.min_vehicles={settings.min_vehicles}: {cause}, and one vehicle may have made many traces. "
        f"{remedy}, or accept counting traces with --set exports.count_traces=true."
    )


def publishable(tables: Tables, settings: ExportSettings) -> Tables:
    """The tables that may be shown. By default they have no ids from the input, and times only by day."""
    if settings.shows_traces:
        return tables
    public = {name: _without_ids(tables[name]) for name in (*WITHOUT_PLACES, *OF_ROADS) if name in tables}
    if "vehicle_routes" in tables:
        routes = _without_ids(tables["vehicle_routes"]).sort_values(["sections", "vehicle_type", "lane"])
        public["vehicle_routes"] = routes[routes.groupby("sections").transform("size") >= MIN_ROUTE_VEHICLES]
        public["lane_coverage"] = tables["lane_coverage"].drop(columns=["x", "y"])
    return public if settings.min_vehicles is None else _shared_by_enough(public, tables, settings)


def shown_fixes(tables: Tables, name: str, settings: ExportSettings, max_fixes: int) -> pd.DataFrame:
    """Of an even sample of the fixes in the table `name`, those that may be drawn."""
    if name not in tables or settings.min_vehicles is not None:
        return pd.DataFrame(columns=["x", "y", "cluster"], dtype=float)
    sample = tables[name].iloc[:: 1 + len(tables[name]) // max_fixes]
    return sample if settings.shows_traces else anonymous_fixes(sample, tables)


def shown_finding_fixes(tables: Tables, settings: ExportSettings) -> pd.DataFrame:
    """The fixes for and against each finding that may be drawn."""
    if not len(tables.get("finding_fixes", ())) or settings.min_vehicles is not None:
        return pd.DataFrame(columns=["finding_id"])
    fixes = tables["finding_fixes"]
    return fixes.drop(columns="trace") if settings.shows_traces else anonymous_finding_fixes(fixes, tables)


def _without_ids(table: pd.DataFrame) -> pd.DataFrame:
    """Drop ids and clock times, and round dates down to the day: each is one vehicle's."""
    personal = table.filter(regex=r"^(trace|trace_id|vehicle|file)$|time_s$").columns
    dates = table.filter(["first_seen", "last_seen"])
    days = {name: pd.to_datetime(dates[name], utc=True).dt.floor("D") for name in dates}
    return table.drop(columns=personal).assign(**days)


def _shared_by_enough(anonymous: Tables, tables: Tables, settings: ExportSettings) -> Tables:
    """Keep what `min_vehicles` vehicles used. The reference is left out: it shows which roads were driven."""
    assert settings.min_vehicles is not None
    check_privacy(tables, settings)
    if "passes" in getattr(tables, "freed", ()):
        raise SettingsError(
            "exports.min_vehicles needs the passes of this version, and they were freed when it was "
            "archived. Export a newer version, or raise keep_whole under [housekeeping] for those to come."
        )
    edges = _shared(anonymous["inferred_map"], settings)
    if "passes" in tables:
        stretches = _shared_stretches(edges, _passes_by_user(tables, settings), settings.min_vehicles)
        last_id = int(np.max(tables["nodes"]["node_id"].to_numpy(), initial=0))
        edges = _cut_to(edges, stretches, first_free_id=last_id + 1)
    public = {name: tables[name] for name in WITHOUT_PLACES if name in tables}
    public |= {
        "inferred_map": edges,
        "nodes": nodes_of(edges),
        "turns": _turns_between(tables["turns"], edges),
        "areas": _areas_crossed(tables["areas"], edges, settings.min_vehicles),
    }
    if "hourly_travel_times" in tables:
        hourly = tables["hourly_travel_times"]
        public["hourly_travel_times"] = hourly[hourly["vehicles"] >= settings.min_vehicles]
    if "changes" in tables:
        public["changes"] = _near(_shared(anonymous["changes"], settings), edges)
    if "finding_ways" in tables:
        ways = tables["finding_ways"]
        near = ways.sindex.query(public["changes"].geometry, predicate="dwithin", distance=WAYS_NEAR_M)[1]
        public["finding_ways"] = ways.iloc[np.unique(near)]
    if "lane_tables" in tables:
        lanes = tables["lane_tables"]
        public["lane_tables"] = _near(lanes[lanes["vehicles"] >= settings.min_vehicles], edges)
    return public


def _shared(table: gpd.GeoDataFrame, settings: ExportSettings) -> gpd.GeoDataFrame:
    users = table["vehicles"].fillna(table["traces"] if settings.count_traces else 0)
    return table[users >= settings.min_vehicles].reset_index(drop=True)


def _passes_by_user(tables: Tables, settings: ExportSettings) -> pd.DataFrame:
    """Passes with a number for their vehicle. A trace without one counts only if the user accepted that."""
    user = pd.factorize(tables["traces"]["vehicle"])[0]
    if settings.count_traces:
        user = np.where(user < 0, len(user) + np.arange(len(user)), user)
    passes = tables["passes"][["edge_id", "from_m", "to_m"]].assign(user=user[tables["passes"]["trace"]])
    return passes[passes["user"] >= 0]


def _shared_stretches(edges: pd.DataFrame, passes: pd.DataFrame, min_users: int) -> pd.DataFrame:
    """By row of `edges`, the longest stretch that enough users drove, as the shares `start` and `end` of it.

    The edge's own count is not enough: many may drive its first hundred metres, and only one the rest.
    """
    cells = np.maximum(1, np.round(edges["length_m"].to_numpy() / CELL_M)).astype(int)
    row, place = expand_runs(cells)
    shared = _users_per_cell(edges, cells, passes) >= min_users
    runs = pd.DataFrame({"row": row, "start": place / cells[row], "end": (place + 1) / cells[row]})
    runs = runs[shared].groupby(np.cumsum(starts_run(row, shared))[shared])
    stretches = runs.agg({"row": "first", "start": "min", "end": "max"})
    longest = (stretches["end"] - stretches["start"]).groupby(stretches["row"]).idxmax()
    return stretches.loc[longest].set_index("row")


def _users_per_cell(edges: pd.DataFrame, cells: np.ndarray, passes: pd.DataFrame) -> np.ndarray:
    row = pd.Index(edges["edge_id"]).get_indexer(passes["edge_id"])
    passes, row, bounds = passes[row >= 0], row[row >= 0], bounds_of(cells)
    share = np.sort(passes[["from_m", "to_m"]].to_numpy()) / edges["length_m"].to_numpy()[row, None]
    low, high = (bounds[row, None] + np.minimum(share * cells[row, None], cells[row, None] - 1).astype(int)).T
    spans = pd.DataFrame({"user": passes["user"].to_numpy(), "low": low, "stop": high + 1}).sort_values("low")
    counted_to = spans.groupby("user")["stop"].cummax().groupby(spans["user"]).shift(fill_value=0)
    low, stop = (np.maximum(spans[end], counted_to) for end in ("low", "stop"))
    size = bounds[-1] + 1
    return np.cumsum(np.bincount(low, minlength=size) - np.bincount(stop, minlength=size))[:-1]


def _cut_to(edges: gpd.GeoDataFrame, stretches: pd.DataFrame, first_free_id: int) -> gpd.GeoDataFrame:
    """Keep each edge's stretch. An end that was cut off becomes a new dead end."""
    edges = edges.iloc[stretches.index].reset_index(drop=True)
    start, end = stretches["start"].to_numpy(), stretches["end"].to_numpy()
    lines = edges.geometry.to_numpy().copy()
    for row in np.flatnonzero((start > 0) | (end < 1)):
        lines[row] = substring(lines[row], start[row], end[row], normalized=True)
    new_id = first_free_id + 2 * np.arange(len(edges))
    return edges.assign(
        from_node=np.where(start > 0, new_id, edges["from_node"]),
        to_node=np.where(end < 1, new_id + 1, edges["to_node"]),
        length_m=edges["length_m"] * (end - start),
        **({"cut_short": end - start < 1} if "in_base" in edges else {}),
        geometry=gpd.GeoSeries(lines, crs=edges.crs),
    )


def _turns_between(turns: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    """The turns whose two edges are published and still reach the turn's node."""

    def reaches(edge_id: pd.Series, at_to_node: pd.Series) -> np.ndarray:
        ends = edges.set_index("edge_id")[["from_node", "to_node"]].reindex(edge_id, fill_value=0)
        return np.where(at_to_node, ends["to_node"], ends["from_node"]) == turns["node_id"].to_numpy()

    arrives = reaches(turns["from_edge"], turns["from_forward"])
    leaves = reaches(turns["to_edge"], ~turns["to_forward"])
    return turns[arrives & leaves].reset_index(drop=True)


def _areas_crossed(areas: gpd.GeoDataFrame, edges: gpd.GeoDataFrame, min_users: int) -> gpd.GeoDataFrame:
    """Areas count only traces, so they also need a published edge inside."""
    middles = edges.geometry.interpolate(0.5, normalized=True)
    crossed = np.isin(np.arange(len(areas)), areas.sindex.query(middles, predicate="within")[1])
    return areas[crossed & (areas["traces"] >= min_users)].reset_index(drop=True)


def _near(lines: gpd.GeoDataFrame, edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The lines that stay near the published edges all the way."""
    xy, line = shapely.get_coordinates(lines.geometry.segmentize(CELL_M).to_numpy(), return_index=True)
    near = edges.sindex.query(shapely.points(xy), predicate="dwithin", distance=NEAR_M)[0]
    return lines[~np.isin(np.arange(len(lines)), np.delete(line, near))].reset_index(drop=True)
