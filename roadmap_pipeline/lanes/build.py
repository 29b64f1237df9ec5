"""The `lane_tables` stage: the lane graph, the lane of every fix, lane changes and traffic measures."""

import logging
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.compute.kernels import in_parallel
from roadmap_pipeline.errors import InputError
from roadmap_pipeline.lanes.changes.tables import agreement_table, change_table, movement_table, step_table
from roadmap_pipeline.lanes.detection.links import find_links
from roadmap_pipeline.lanes.detection.resolution import TOO_FEW, TOO_NOISY
from roadmap_pipeline.lanes.detection.screening import why_no_lanes
from roadmap_pipeline.lanes.junctions.movements import turning_counts, vehicle_movements, vehicle_routes
from roadmap_pipeline.lanes.network import LaneNetwork, network_of
from roadmap_pipeline.lanes.samples import REACH_M, TraceSamples, sample_traces
from roadmap_pipeline.lanes.schema import conformed
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline.lanes.traffic import edges
from roadmap_pipeline.lanes.traffic.allocation import allocate_fixes, coverage_table
from roadmap_pipeline.lanes.traffic.flow import traffic_flow
from roadmap_pipeline.lanes.traffic.queues import stop_lines_and_queues
from roadmap_pipeline.lanes.traffic.recordings import timeline_of, watched_intervals
from roadmap_pipeline.lanes.traffic.usage import KEYS, lanelet_use
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

OFF_THE_LINES = "no reference line with traffic was given along it"
NOT_IN_LANES = "its kind of road user does not keep to lanes, or it is parked"


def build_lanes(
    tables: Tables, settings: LaneSettings, reference_lines: gpd.GeoDataFrame | None = None
) -> dict[str, pd.DataFrame]:
    """Find lanes wherever the trajectories show them, or along `reference_lines` alone.

    Where the fixes cannot show lanes, `sections` has a row for each edge and direction that says why.
    """
    raw, matches, ways = tables["raw_traces"], tables["matches"], edges.ways_of(tables["inferred_map"])
    lines = None if reference_lines is None else _placed(reference_lines, raw, ways.crs)
    fix = _fixes_in_period(raw, tables["period"])
    fitted_trace = ~tables["traces"]["vehicle_type"].isin(settings.unfitted_types).to_numpy()
    everywhere = why_no_lanes(raw, fix, fitted_trace, settings)
    ways["reason"] = usual = everywhere or (TOO_FEW if lines is None else OFF_THE_LINES)
    links: list = []
    if not everywhere:
        samples = sample_traces(raw, fix, fitted_trace)
        links, noisy = find_links(samples, settings, lines)
        noisy_share = pd.Series(noisy[samples.sample_at(matches["fix"])]).groupby(edges.way_of(ways, matches))
        ways.loc[noisy_share.mean().reindex(ways.index) > 0.5, "reason"] = TOO_NOISY
    if not links:
        log.info("No lanes: %s.", ways["reason"].mode().iloc[0] if len(ways) else usual)
        return conformed({"sections": _unresolved(ways, 1)}, ways.crs)

    network = network_of(links, samples, noisy, settings)
    allocation = allocate_fixes(tables, samples, network, settings)
    reason = np.select([noisy, samples.weight == 0], [1, 2], 0)
    found = {
        "lane_allocation": allocation,
        "lane_coverage": coverage_table(allocation, samples, reason, [usual, TOO_NOISY, NOT_IN_LANES]),
        "lane_connections": network.connections,
        "vehicle_movements": vehicle_movements(network.lanelet, network.lanelets, samples, tables["traces"]),
    }
    lanes, traffic = in_parallel(
        partial(_lane_tables, tables, found, ways, samples, network, settings),
        partial(_traffic_tables, tables, found, network, fix, settings),
    )
    found |= lanes | traffic | _change_tables(tables, samples, network, settings)
    log.info(
        "%s and %s hold %.0f%% of the fixes.",
        counted(found["lane_tables"]["lane_id"].nunique(), "lane"),
        counted(len(network.lanelets) - len(found["lane_tables"]), "path"),
        100 * (1 - found["lane_coverage"]["share"].sum()),
    )
    return conformed(found, ways.crs)


def _placed(reference_lines: gpd.GeoDataFrame, raw: pd.DataFrame, crs: object) -> np.ndarray:
    """A user's lines in the site's CRS."""
    lines = (
        reference_lines.to_crs(crs) if crs and reference_lines.crs else reference_lines
    ).geometry.to_numpy()
    if not shapely.contains_xy(shapely.multilinestrings(lines).buffer(REACH_M), raw["x"], raw["y"]).any():
        raise InputError(
            f"The reference line is nowhere within {REACH_M:.0f} m of the traces. "
            "Check its coordinate system; with --crs local it must be in the traces' own metres."
        )
    return lines


def _fixes_in_period(raw: pd.DataFrame, period: pd.DataFrame) -> np.ndarray:
    """The rows with a time, within the date window if there is one."""
    start_s, end_s = period[["start_s", "end_s"]].fillna({"start_s": -np.inf, "end_s": np.inf}).iloc[0]
    return np.flatnonzero(raw["time_s"].between(start_s, end_s))


def _lane_tables(
    tables: Tables,
    found: Tables,
    ways: pd.DataFrame,
    samples: TraceSamples,
    network: LaneNetwork,
    settings: LaneSettings,
) -> dict[str, pd.DataFrame]:
    use, by_type = lanelet_use(tables, samples, network.lanelet, network.lanelets, found["vehicle_movements"])
    lanelets = network.lanelets.assign(**use, in_use=use["fitted_vehicles"] >= settings.min_vehicles)
    lanes = lanelets[lanelets["kind"] == "lane"].astype({"section": np.int64})
    in_use = lanes.groupby("section")["in_use"].sum().rename("lanes")
    shared = edges.shared_fixes(ways, tables["matches"], found["lane_allocation"])
    edge_of_section, lanes_of_way = edges.edges_of_sections(ways, shared), edges.lanes_of_ways(shared, in_use)
    sections = network.inventory.sections.join(edge_of_section, on="section").join(in_use, on="section")
    on_paths = edges.ways_on_paths(ways, tables["matches"], found["lane_allocation"])
    unresolved = _unresolved(
        ways.drop(index=lanes_of_way.index.union(on_paths)), sections["section"].max() + 1
    )
    borders = lanes.drop(columns="geometry").melt(KEYS, ["right", "left"], "side", "geometry")
    return {
        "lane_tables": lanes.join(edge_of_section["edge_id"], on="section"),
        "lane_graph": lanelets.reset_index(),
        "lane_borders": borders.sort_values(KEYS, kind="stable"),
        "lane_traffic": by_type,
        "sections": pd.concat([sections.assign(resolved=True), unresolved]),
        "edge_lanes": edges.edge_table(ways, lanes_of_way),
    }


def _change_tables(
    tables: Tables, samples: TraceSamples, network: LaneNetwork, settings: LaneSettings
) -> dict[str, pd.DataFrame]:
    return {
        "lane_changes": change_table(tables, samples, network.inventory),
        "lane_movements": movement_table(network.inventory),
        "lane_agreement": agreement_table(network.inventory),
        "lane_steps": step_table(samples, network.inventory, settings.azimuth_step_m),
    }


def _traffic_tables(
    tables: Tables, found: Tables, network: LaneNetwork, fix: np.ndarray, settings: LaneSettings
) -> dict[str, pd.DataFrame]:
    raw = tables["raw_traces"]
    timeline, trace = timeline_of(raw, settings.min_vehicles, settings.interval_s), raw["trace"].to_numpy()
    fixes = found["lane_allocation"].iloc[: len(raw)].assign(time_s=timeline.time_s)
    intervals = watched_intervals(timeline.time_s[fix], trace[fix], settings.interval_s)
    flow, headways = traffic_flow(
        fixes, trace, network.lanelets.dropna(subset="section"), intervals, settings.stretch_m
    )
    stop_lines, queues = stop_lines_and_queues(fixes, trace, network.lanelets, settings)
    watched_s = (intervals["to_s"] - intervals["from_s"]).sum()
    return {
        "lane_flow": timeline.on_input_clock(flow, "from_s", "to_s"),
        "lane_headways": timeline.on_input_clock(headways, "time_s"),
        "lane_queues": timeline.on_input_clock(queues, "from_s", "to_s"),
        "stop_lines": stop_lines,
        "turning_counts": turning_counts(found["vehicle_movements"]),
        "vehicle_routes": vehicle_routes(fixes, trace, tables["traces"]).assign(watched_s=watched_s),
    }


def _unresolved(ways: pd.DataFrame, first_section: int) -> pd.DataFrame:
    return pd.DataFrame(ways).assign(section=first_section + np.arange(len(ways)), resolved=False)
