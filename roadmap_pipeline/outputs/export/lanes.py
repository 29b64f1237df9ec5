"""The folder that `roadmap lanes` writes."""

from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd

from roadmap_pipeline.compute.kernels import in_parallel
from roadmap_pipeline.outputs.export.gis import write_geopackage
from roadmap_pipeline.outputs.export.lanelets import write_lanelets
from roadmap_pipeline.outputs.export.sumo_lanes import write_lane_network
from roadmap_pipeline.outputs.guard import Guard
from roadmap_pipeline.outputs.plots.canvas import png_of
from roadmap_pipeline.outputs.plots.lanes import PLOTS, lane_figures
from roadmap_pipeline.settings import Tables

CSV_FILES = {
    "lanes.csv": "lane_tables",
    **{
        f"{name}.csv": name
        for name in (
            "sections",
            "lane_changes",
            "lane_traffic",
            "lane_movements",
            "lane_agreement",
            "edge_lanes",
            "lane_connections",
            "lane_coverage",
            "lane_flow",
            "lane_headways",
            "lane_queues",
            "turning_counts",
            "vehicle_movements",
            "evaluation_metrics",
            "lane_sweep",
        )
    },
}
NETWORK_FILES = [
    "lanelets.osm",
    *(f"sumo.{end}" for end in ("nod.xml", "edg.xml", "con.xml", "rou.xml", "netccfg", "sumocfg")),
]
FORMULA = r"^(?=[=+\-@\t\r])(?![+-]?\d+(?:\.\d+)?$)"
"""The start of a text that a spreadsheet would run. A signed number is harmless."""
DECIMALS = 4


def check_lanes_output(folder: Path, guard: Guard) -> None:
    """Raise before the work if the files that every run writes cannot be written."""
    for name in ("lanes.csv", "lanes.gpkg", "lane_changes.csv", "lane_allocation.parquet", "sections.csv"):
        guard.check(folder / name)


def write_lanes(tables: Tables, folder: Path, guard: Guard = Guard()) -> list[Path]:
    """Write the lane tables and plots, all or none, and remove those that only an earlier run had."""
    with guard.write(folder / "lane_allocation.parquet") as draft:
        in_parallel(partial(_write_beside, tables, draft), partial(_write_allocation, tables, draft))
        written = sorted(path.name for path in draft.parent.iterdir())
    for stale in {*CSV_FILES, *NETWORK_FILES, *(f"{name}.png" for name in PLOTS)}.difference(written):
        guard.remove_stale(folder / stale)
    return [folder / name for name in written]


def _write_allocation(tables: Tables, path: Path) -> None:
    """Only ids repeat. Dictionaries and statistics of the measurements would double the time."""
    ids = ["trace_id", "section", "lane", "lane_id", "lanelet"]
    tables["lane_allocation"].to_parquet(path, index=False, use_dictionary=ids, write_statistics=False)


def _write_beside(tables: Tables, draft: Path) -> None:
    write_geopackage(_layers(tables), draft.with_name("lanes.gpkg"))
    for file, name in CSV_FILES.items():
        if name in tables:
            _for_spreadsheets(tables[name]).to_csv(draft.with_name(file), index=False)
    if len(tables["lane_graph"]):
        write_lanelets(tables, draft.with_name("lanelets.osm"))
        write_lane_network(tables, draft.with_name("sumo.netccfg"))
    for name, figure in lane_figures(tables).items():
        draft.with_name(f"{name}.png").write_bytes(png_of(figure))


def _layers(tables: Tables) -> dict[str, pd.DataFrame]:
    lanes, changes = tables["lane_tables"], tables["lane_changes"]
    crossings = gpd.points_from_xy(changes["x"], changes["y"], crs=lanes.crs)
    return {
        "lanes": lanes,
        "lane_graph": tables["lane_graph"],
        "stop_lines": tables["stop_lines"],
        "borders": tables["lane_borders"],
        "sections": tables["sections"],
        "lane_changes": gpd.GeoDataFrame(changes, geometry=crossings),
    }


def _for_spreadsheets(table: pd.DataFrame) -> pd.DataFrame:
    """Without geometry, and with an apostrophe before any text that would be taken for a formula."""
    plain = pd.DataFrame(table).drop(columns="geometry", errors="ignore").round(DECIMALS)
    for name in plain.select_dtypes("str"):
        plain[name] = plain[name].astype(object).replace(FORMULA, "'", regex=True)
    return plain
