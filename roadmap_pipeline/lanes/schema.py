"""The columns of the stage's tables, which are the same whether or not any lane was found."""

import geopandas as gpd
import pandas as pd

_LANE = {"section": "int64", "lane": "int64"}
_MOVE = {"section": "int64", "from_lane": "int64", "to_lane": "int64"}


def _floats(*names: str, dtype: str = "float64") -> dict[str, str]:
    return dict.fromkeys(names, dtype)


COLUMNS: dict[str, dict[str, str]] = {
    "lane_tables": _LANE
    | {"lane_id": "int64", "edge_id": "Int64", "in_use": "bool", "vehicles": "int64"}
    | _floats("offset_m", "width_m", "heading_deg", "speed_median_mps")
    | _floats("standing_share", "left_turn_share", "right_turn_share")
    | {"geometry": "geometry"},
    "lane_borders": _LANE | {"side": "str", "geometry": "geometry"},
    "lane_traffic": _LANE | {"vehicle_type": "str", "vehicles": "int64"},
    "sections": {"section": "int64", "carriageway": "Int64", "edge_id": "Int64", "forward": "boolean"}
    | {"resolved": "bool", "reason": "str", "lanes": "Int64"}
    | _floats("from_m", "to_m", "spread_m")
    | {"geometry": "geometry"},
    "edge_lanes": {"edge_id": "int64", "lanes_forward": "Int64", "lanes_backward": "Int64"},
    "lane_allocation": {"trace_id": "str", "time_s": "float64"}
    | {"section": "Int32", "lane": "Int32", "lane_id": "Int32", "between_lanes": "bool"}
    | _floats("along_m", "offset_m", dtype="float32"),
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
