"""Traces matched to a known map, as the tables `routes`, `matches` and `passes` that a user gets."""

import logging
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.batches import batches_of, in_threads
from roadmap_pipeline.compute.runs import bounds_of, expand_runs, run_bounds
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.geometry.projection import LOCAL
from roadmap_pipeline.graph.reading.ways import SourceMap
from roadmap_pipeline.graph.segments import NO_ID
from roadmap_pipeline.matching.confidence import pass_confidence
from roadmap_pipeline.matching.matcher import BATCH_FIXES, Matcher
from roadmap_pipeline.matching.network import Network
from roadmap_pipeline.matching.placing import place_fixes
from roadmap_pipeline.matching.restrictions import broken_restrictions
from roadmap_pipeline.matching.result import MatchResult
from roadmap_pipeline.matching.route_choice import network_matcher
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

LAYERS = ("routes", "matches", "passes")
MIN_PASS_M = 0.05
"""A shorter pass only touches its edge, as where a route starts at a junction."""


def match_traces(road_map: SourceMap, tables: Tables) -> dict[str, pd.DataFrame]:
    """Match the `split_traces` of `tables`, and place the other fixes of `raw_traces` among them."""
    fixes, scales = tables["split_traces"], tables["scales"].iloc[0]
    network = Network.of(road_map)
    log.info("Matching %s to %s", counted(len(fixes), "fix"), counted(len(network.graph), "edge"))
    matcher = network_matcher(network, scales["noise_m"], scales["step_m"])
    batches = list(
        in_threads(partial(_match, network, matcher, tables), batches_of(fixes, "trace", BATCH_FIXES))
    )
    layers = (pd.concat(parts, ignore_index=True) for parts in zip(*batches, strict=True))
    found = dict(zip(LAYERS, layers, strict=True))
    site, traces = tables["site"].iloc[0], tables["traces"]
    found["routes"].insert(1, "vehicle", traces["vehicle"].array.take(found["routes"]["trace"]))
    # Cleaning cuts a trace at a long stop or a jump, and the pieces share its id.
    parts = found["matches"].groupby("trace")["part"].max().reindex(traces.index).fillna(0).astype(np.int64)
    parts_before = (parts.groupby(traces["trace_id"]).cumsum() - parts).to_numpy()
    for name, table in found.items():
        trace = table.pop("trace").to_numpy()
        table.insert(0, "trace_id", traces["trace_id"].array.take(trace))
        table["part"] += parts_before[trace]
        table = _with_dates(table) if site["dated"] else table
        crs = None if site["crs"] == LOCAL else site["crs"]
        found[name] = gpd.GeoDataFrame(table, crs=crs) if "geometry" in table else table
    return found


def _match(
    network: Network, matcher: Matcher, tables: Tables, fixes: pd.DataFrame
) -> tuple[pd.DataFrame, ...]:
    """The three tables for a batch of whole traces."""
    match, raw = matcher.match(fixes), _raw_fixes(tables, fixes)
    placed = place_fixes(
        network.graph, match, raw.index.get_indexer(fixes["fix"]), raw[["x", "y"]].to_numpy()
    )
    placed["time_s"] = raw["time_s"].to_numpy()
    passes = _passes(network, match, fixes["trace"].to_numpy()[match.passes["first"]], placed)
    routes = _routes(network, match, passes)
    is_shown = (passes["length_m"] >= MIN_PASS_M) | passes["restriction_id"].notna()
    return routes, _matches(raw, placed, passes), passes[is_shown].round(3)


def _raw_fixes(tables: Tables, fixes: pd.DataFrame) -> pd.DataFrame:
    """All fixes of the batch's traces that lie in the period, from each trace's first matched fix on."""
    raw, (start_s, end_s) = tables["raw_traces"], tables["period"].iloc[0]
    trace, first_fix = raw["trace"].to_numpy(), fixes.groupby("trace")["fix"].first()
    owner, place = expand_runs(np.searchsorted(trace, first_fix.index, side="right") - first_fix.to_numpy())
    rows = first_fix.to_numpy()[owner] + place
    own = raw[["trace", "x", "y", "time_s"]].iloc[rows].set_axis(rows)
    return own if np.isnan(start_s) else own[own["time_s"].between(start_s, end_s)]


def _passes(network: Network, match: MatchResult, trace: np.ndarray, placed: pd.DataFrame) -> pd.DataFrame:
    graph, passes, arc = network.graph, match.passes, match.pass_arc
    edge, roads = arc >> 1, network.roads
    is_numbered = (roads["way_id"].astype(str) == roads["reference_id"]).all()
    node = pd.arrays.IntegerArray(graph.source_node, graph.source_node == NO_ID)[graph.start_row]
    entry_s, exit_s = _times_s(passes, placed)
    columns = {
        "trace": trace,
        "part": passes["run"] - passes["run"].groupby(trace).transform("first") + 1,
        "way_id": roads["way_id" if is_numbered else "reference_id"].convert_dtypes().array.take(edge),
        "name": roads["name"].array.take(edge),
        "forward": passes["forward"] ^ roads["is_reversed"].to_numpy()[edge],
        "from_node": node[arc],
        "to_node": node[arc ^ 1],
        "entry_time_s": entry_s,
        "exit_time_s": exit_s,
        "length_m": passes["driven_m"],
        "seen_m": passes["seen_m"],
        "wrong_way": ~graph.attributes.allowed.ravel()[arc],
        "restriction_id": broken_restrictions(match, graph, network.bans),
        "confidence": pass_confidence(network, match),
    }
    return pd.DataFrame(columns)


def _times_s(passes: pd.DataFrame, placed: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """When each pass began and ended, by distance between fixes. A run ends with its last fix."""
    placed = placed[placed["pass"] >= 0]
    if placed.empty:
        return np.empty(0), np.empty(0)
    run, time_s = passes["run"].to_numpy(), placed["time_s"].to_numpy()
    entry_s = np.interp(passes["odometer_m"], placed["odometer_m"], time_s)
    of_passes, of_fixes = run_bounds(run), run_bounds(run[placed["pass"]])
    entry_s[of_passes[:-1]] = time_s[of_fixes[:-1]]
    exit_s = np.roll(entry_s, -1)
    exit_s[of_passes[1:] - 1] = time_s[of_fixes[1:] - 1]
    return entry_s, exit_s


def _routes(network: Network, match: MatchResult, passes: pd.DataFrame) -> pd.DataFrame:
    """A line for each run that covers any distance."""
    length_m, run = passes["length_m"], match.passes["run"]
    shares = passes.assign(
        wrong_way=length_m * passes["wrong_way"], confidence=length_m * passes["confidence"]
    )
    routes = shares.groupby(run).agg(
        trace=("trace", "first"),
        part=("part", "first"),
        start_time_s=("entry_time_s", "first"),
        end_time_s=("exit_time_s", "last"),
        length_m=("length_m", "sum"),
        seen_m=("seen_m", "sum"),
        wrong_way_m=("wrong_way", "sum"),
        banned_turns=("restriction_id", "count"),
        confidence=("confidence", "sum"),
    )
    routes = routes.assign(confidence=routes["confidence"] / routes["length_m"]).round(3)
    driven = match.passes[length_m >= MIN_PASS_M]
    return routes.loc[driven["run"].unique()].assign(geometry=_lines(network.graph.lines, driven))


def _lines(lines: Polylines, passes: pd.DataFrame) -> np.ndarray:
    """A line for each run: where each pass starts, the vertices within it, and where the last one ends."""
    edge, forward, from_m, to_m = (passes[name].to_numpy() for name in ("edge", "forward", "from_m", "to_m"))
    first, last = (lines.segment_at(edge, along_m)[0] for along_m in (from_m, to_m))
    counts = np.abs(last - first) + 2
    (own, place), bounds = expand_runs(counts), bounds_of(counts)
    xy = lines.xy[np.where(forward[own], first[own] + place, first[own] + 1 - place)]
    xy[bounds[:-1]], xy[bounds[1:] - 1] = lines.point_at(edge, from_m), lines.point_at(edge, to_m)
    whole = Polylines(xy, bounds[run_bounds(passes["run"].to_numpy())]).to_shapely()
    return shapely.remove_repeated_points(whole, MIN_PASS_M / 2)


def _matches(raw: pd.DataFrame, placed: pd.DataFrame, passes: pd.DataFrame) -> pd.DataFrame:
    """A point for each fix: on its way, or where it was recorded if it is off the map."""
    own = passes[["part", "way_id", "forward", "wrong_way", "confidence"]]
    own = own.astype({"part": "Int64", "forward": "boolean", "wrong_way": "boolean"})
    own = own.reindex(placed["pass"]).reset_index(drop=True)
    is_off = placed["pass"].to_numpy() < 0
    status = np.select([is_off, own.pop("wrong_way").to_numpy(bool, na_value=False)], [2, 1], 0)
    return own.assign(
        trace=raw["trace"].to_numpy(),
        time_s=placed["time_s"],
        status=pd.array(["matched", "wrong_way", "off_map"], str).take(status),
        distance_m=placed["distance_m"].round(2),
        confidence=own["confidence"].round(3),
        geometry=shapely.points(np.where(is_off[:, None], raw[["x", "y"]], placed[["x", "y"]])),
    )[["trace", "part", "time_s", "status", "way_id", "forward", "distance_m", "confidence", "geometry"]]


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of seconds since 1970 as times in UTC, under its name without the unit."""
    names = table.columns[table.columns.str.endswith("time_s")]
    times = {
        name: pd.to_datetime((table[name] * 1000).round().to_numpy().astype("M8[ms]"), utc=True)
        for name in names
    }
    return table.assign(**times).rename(columns={name: name.removesuffix("_s") for name in names})
