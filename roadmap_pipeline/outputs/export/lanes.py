"""The folder that `roadmap lanes` writes."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from roadmap_pipeline.outputs.export.gis import write_geopackage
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
            "evaluation_metrics",
            "lane_sweep",
        )
    },
}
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
        tables["lane_allocation"].to_parquet(draft, index=False)
        write_geopackage(_layers(tables), draft.with_name("lanes.gpkg"))
        for file, name in CSV_FILES.items():
            if name in tables:
                _for_spreadsheets(tables[name]).to_csv(draft.with_name(file), index=False)
        for name, figure in lane_figures(tables).items():
            draft.with_name(f"{name}.png").write_bytes(png_of(figure))
        written = sorted(path.name for path in draft.parent.iterdir())
    for stale in {*CSV_FILES, *(f"{name}.png" for name in PLOTS)}.difference(written):
        guard.remove_stale(folder / stale)
    return [folder / name for name in written]


def _layers(tables: Tables) -> dict[str, pd.DataFrame]:
    lanes, changes = tables["lane_tables"], tables["lane_changes"]
    crossings = gpd.points_from_xy(changes["x"], changes["y"], crs=lanes.crs)
    return {
        "lanes": lanes,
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
