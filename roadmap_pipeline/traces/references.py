"""Reference maps: the lines that an inferred map is compared with."""

from pathlib import Path

import geopandas as gpd


def read_reference(path: str | Path, crs: str | None = None) -> gpd.GeoDataFrame:
    """LineStrings in the file's CRS, with `reference_id` and `oneway`."""
    lines = gpd.read_parquet(path) if Path(path).suffix == ".parquet" else gpd.read_file(path)
    oneway = lines["oneway"].astype(bool) if "oneway" in lines else False
    return lines.assign(reference_id=lines.index.astype(str), oneway=oneway)[
        ["reference_id", "oneway", "geometry"]
    ]
