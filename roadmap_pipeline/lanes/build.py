"""The `lane_tables` stage: sections, lanes, the lane of every fix, and lane changes."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.lanes.changes.tables import agreement_table, change_table, movement_table, step_table
from roadmap_pipeline.lanes.detection.carriageways import find_carriageways
from roadmap_pipeline.lanes.detection.resolution import TOO_FEW, TOO_NOISY
from roadmap_pipeline.lanes.detection.screening import why_no_lanes
from roadmap_pipeline.lanes.inventory import LaneInventory, inventory_of
from roadmap_pipeline.lanes.samples import REACH_M, TraceSamples, sample_traces
from roadmap_pipeline.lanes.schema import conformed
from roadmap_pipeline.lanes.settings import LaneSettings
from roadmap_pipeline.lanes.traffic import edges
from roadmap_pipeline.lanes.traffic.allocation import allocate_fixes
from roadmap_pipeline.lanes.traffic.usage import KEYS, lane_use
from roadmap_pipeline.messages import counted
from roadmap_pipeline.settings import Tables

log = logging.getLogger(__name__)

OFF_THE_LINES = "no reference line with traffic was given along it"


def build_lanes(
    tables: Tables, settings: LaneSettings, reference_lines: gpd.GeoDataFrame | None = None
) -> dict[str, pd.DataFrame]:
    """Find lanes wherever the trajectories show them, or along `reference_lines` alone.

    Where the fixes cannot show lanes, `sections` has a row for each edge and direction that says why.
    """
    raw, ways, nodes = tables["raw_traces"], edges.ways_of(tables["inferred_map"]), tables["nodes"]
    lines = None if reference_lines is None else _placed(reference_lines, ways)
    fix = _fixes_in_period(raw, tables["period"])
    fitted_trace = ~tables["traces"]["vehicle_type"].isin(settings.unfitted_types).to_numpy()
    everywhere = why_no_lanes(raw, fix, fitted_trace, settings)
    ways["reason"] = everywhere or (TOO_FEW if lines is None else OFF_THE_LINES)
    carriageways: list = []
    if not everywhere:
        samples, matches = sample_traces(raw, fix, fitted_trace), tables["matches"]
        junction_xy = shapely.get_coordinates(nodes.geometry[nodes["degree"] > 2])
        carriageways, noisy = find_carriageways(samples, junction_xy, settings, lines)
        noisy_share = pd.Series(noisy[samples.sample_at(matches["fix"])]).groupby(edges.way_of(ways, matches))
        ways.loc[noisy_share.mean().reindex(ways.index) > 0.5, "reason"] = TOO_NOISY
    if not carriageways:
        log.info("No lanes: %s.", ways["reason"].mode().iloc[0] if len(ways) else TOO_FEW)
        return conformed({"sections": _unresolved(ways, 1)}, ways.crs)
    inventory = inventory_of(carriageways, settings)
    log.info(
        "%s on %s, and %s.",
        counted(inventory.lanes["lane_id"].nunique(), "lane"),
        counted(len(carriageways), "carriageway"),
        counted(len(inventory.changes), "lane change"),
    )
    return conformed(_tables(tables, ways, samples, inventory, settings), ways.crs)


def _placed(reference_lines: gpd.GeoDataFrame, ways: gpd.GeoDataFrame) -> np.ndarray:
    """A user's lines in the site's CRS."""
    if ways.crs and reference_lines.crs:
        reference_lines = reference_lines.to_crs(ways.crs)
    roads = reference_lines.geometry.to_numpy()
    if not ways.sindex.query(roads, predicate="dwithin", distance=REACH_M).size:
        raise InputError(
            f"The reference line is nowhere within {REACH_M:.0f} m of a road in the traces. "
            "Check its coordinate system; with --crs local it must be in the traces' own metres."
        )
    return roads


def _fixes_in_period(raw: pd.DataFrame, period: pd.DataFrame) -> np.ndarray:
    """The rows with a time, within the date window if there is one."""
    start_s, end_s = period[["start_s", "end_s"]].fillna({"start_s": -np.inf, "end_s": np.inf}).iloc[0]
    return np.flatnonzero(raw["time_s"].between(start_s, end_s))


def _tables(
    tables: Tables,
    ways: pd.DataFrame,
    samples: TraceSamples,
    inventory: LaneInventory,
    settings: LaneSettings,
) -> dict[str, pd.DataFrame]:
    use, by_type = lane_use(tables, samples, inventory.allocated)
    lanes = inventory.lanes.join(use, on=KEYS).fillna({"vehicles": 0})
    lanes["in_use"] = lanes["fitted_vehicles"] >= settings.min_vehicles
    in_use = lanes.groupby("section")["in_use"].sum().rename("lanes")

    allocation = allocate_fixes(tables, samples, inventory.allocated, settings)
    shared = edges.shared_fixes(ways, tables["matches"], allocation)
    edge_of_section, lanes_of_way = edges.edges_of_sections(ways, shared), edges.lanes_of_ways(shared, in_use)
    sections = inventory.sections.join(edge_of_section, on="section").join(in_use, on="section")
    unresolved = _unresolved(ways.drop(index=lanes_of_way.index), sections["section"].max() + 1)
    borders = lanes.drop(columns="geometry").melt(KEYS, ["right", "left"], "side", "geometry")
    return {
        "lane_tables": lanes.join(edge_of_section["edge_id"], on="section"),
        "lane_borders": borders.sort_values(KEYS, kind="stable"),
        "lane_traffic": by_type,
        "sections": pd.concat([sections.assign(resolved=True), unresolved]),
        "edge_lanes": edges.edge_table(ways, lanes_of_way),
        "lane_allocation": allocation,
        "lane_changes": change_table(tables, samples, inventory),
        "lane_movements": movement_table(inventory),
        "lane_agreement": agreement_table(inventory),
        "lane_steps": step_table(samples, inventory, settings.azimuth_step_m),
    }


def _unresolved(ways: pd.DataFrame, first_section: int) -> pd.DataFrame:
    return pd.DataFrame(ways).assign(section=first_section + np.arange(len(ways)), resolved=False)
