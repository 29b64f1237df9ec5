"""The columns of the stage's tables, which are the same whether or not any lane was found."""

import geopandas as gpd
import pandas as pd

_LANE = {"section": "int64", "lane": "int64"}
_MOVE = {"section": "int64", "from_lane": "int64", "to_lane": "int64"}


def _floats(*names: str, dtype: str = "float64") -> dict[str, str]:
    return dict.fromkeys(names, dtype)


def _optional(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "Int64")


_TURN = {"junction": "int64"} | _optional("from_section", "to_section")
_TURN |= dict.fromkeys(("from_arm", "to_arm", "turn", "vehicle_type"), "str")

COLUMNS: dict[str, dict[str, str]] = {
    "lane_tables": _LANE
    | {"lane_id": "int64", "edge_id": "Int64", "in_use": "bool", "vehicles": "int64"}
    | _floats("offset_m", "width_m", "heading_deg", "speed_median_mps")
    | _floats("standing_share", "left_turn_share", "right_turn_share")
    | {"geometry": "geometry"},
    "lane_graph": {"lanelet": "int64", "kind": "str"}
    | _optional("section", "lane", "lane_id", "left_neighbour", "right_neighbour", "junction")
    | {"turn": "str", "roundabout": "bool", "from_node": "int64", "to_node": "int64", "vehicles": "int64"}
    | _floats("length_m", "width_m", "speed_median_mps", "speed_p85_mps")
    | {"geometry": "geometry"},
    "lane_connections": {"from_lanelet": "int64", "to_lanelet": "int64", "taper": "bool"},
    "stop_lines": {"stop_line": "int64"}
    | _LANE
    | {
        "lane_id": "int64",
        "lanelet": "int64",
        "along_m": "float64",
        "stops": "int64",
        "geometry": "geometry",
    },
    "lane_borders": _LANE | {"side": "str", "geometry": "geometry"},
    "lane_traffic": _LANE | {"vehicle_type": "str", "vehicles": "int64"},
    "sections": {"section": "int64", "carriageway": "Int64", "edge_id": "Int64", "forward": "boolean"}
    | {"resolved": "bool", "reason": "str", "lanes": "Int64"}
    | _floats("from_m", "to_m", "spread_m")
    | {"geometry": "geometry"},
    "edge_lanes": {"edge_id": "int64", "lanes_forward": "Int64", "lanes_backward": "Int64"},
    "lane_allocation": {"trace_id": "str", "time_s": "float64"}
    | {"section": "Int32", "lane": "Int32", "lane_id": "Int32", "lanelet": "Int32", "between_lanes": "bool"}
    | _floats("along_m", "offset_m", "speed_mps", dtype="float32")
    | _floats("x", "y"),
    "lane_coverage": {"reason": "str", "fixes": "int64"} | _floats("share", "x", "y"),
    "vehicle_movements": {"trace_id": "str"}
    | _TURN
    | _optional("from_lane", "to_lane")
    | _floats("enter_time_s", "leave_time_s"),
    "vehicle_routes": {"trace_id": "str", "vehicle_type": "str", "sections": "str", "lane": "int64"}
    | _floats("depart_time_s", "watched_s"),
    "turning_counts": _TURN | {"vehicles": "int64"},
    "lane_flow": _LANE
    | {"lane_id": "int64", "recording": "int64"}
    | _floats("from_m", "to_m", "from_s", "to_s", "flow_veh_per_h", "density_veh_per_km", "speed_mps")
    | {"vehicles": "int64", "headway_median_s": "float64"},
    "lane_headways": _LANE
    | {"lane_id": "int64", "recording": "int64", "along_m": "float64", "trace_id": "str"}
    | _floats("time_s", "headway_s", "speed_mps"),
    "lane_queues": {"stop_line": "int64"}
    | _LANE
    | {"lane_id": "int64", "recording": "int64"}
    | _floats("from_s", "to_s", "length_m")
    | {"vehicles": "int64"},
    "lane_changes": {"trace_id": "str", "time_s": "float64", "side": "str", "vehicle_type": "str"}
    | _MOVE
    | {"from_lane_id": "int64", "to_lane_id": "int64"}
    | _floats("x", "y", "along_m", "start_time_s", "start_x", "start_y", "end_time_s", "end_x", "end_y")
    | _floats("deviation_m", "speed_mps", "acceleration_mps2"),
    "lane_movements": _MOVE | {"changes": "int64", "peaks": "int64"},
    "lane_agreement": dict.fromkeys(
        ("changes", "changes_without_peak", "peaks", "peaks_in_one_lane"), "int64"
    )
    | _floats("disagreement"),
    "lane_steps": {"trace": "int64", "pass_id": "int64", "time_s": "float64"}
    | _floats("step_m", "azimuth_deg", "deviation_m", dtype="float32"),
}


def conformed(found: dict[str, pd.DataFrame], crs: object) -> dict[str, pd.DataFrame]:
    """Every table of the stage, with its columns in order; empty where it was not `found`."""
    tables = {}
    for name, columns in COLUMNS.items():
        table = pd.DataFrame(found.get(name)).reindex(columns=list(columns)).reset_index(drop=True)
        table = table.astype({column: dtype for column, dtype in columns.items() if column != "geometry"})
        if "geometry" in columns:
            table = gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(list(table["geometry"]), crs=crs))
        tables[name] = table
    return tables
