"""An exported map, read back as the tables that it was written from."""

import io
import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.reference import in_metres
from roadmap_pipeline.outputs.formats import ENDINGS
from roadmap_pipeline.outputs.layers import nodes_of

MAP_COLUMNS = ("edge_id", "from_node", "to_node", "oneway")
"""What tells this product's maps from other files of lines."""


class ForeignMapError(InputError):
    """The file holds geometry, but is no map that this product exported."""


def read_map(path: str | Path) -> dict[str, pd.DataFrame]:
    """The tables `inferred_map`, `nodes`, `turns`, `areas` and `site` of a GeoPackage, GeoParquet or GeoJSON.

    They are in a metric CRS. A format with one layer gives nodes at the edges' ends, and no turns or areas.
    """
    path = Path(path)
    layers = _layers(path)
    edges = layers["edges"]
    if missing := [column for column in MAP_COLUMNS if column not in edges]:
        raise ForeignMapError(
            f"{path}: there is no column {missing[0]}, so this is no map written by roadmap. "
            "Give the file that `roadmap infer` or `roadmap export` wrote."
        )
    edges = _typed(in_metres(edges))
    if edges.crs is not None:
        layers |= {name: layers[name].to_crs(edges.crs) for name in ("nodes", "areas") if name in layers}
    turn_columns = ["node_id", "from_edge", "from_forward", "to_edge", "to_forward", "passes"]
    no_areas = gpd.GeoDataFrame(columns=["area_id", "traces", "area_m2"], geometry=[], crs=edges.crs)
    dated = "first_seen" in edges and edges["first_seen"].notna().any()
    return {
        "inferred_map": edges,
        "nodes": layers["nodes"] if "nodes" in layers else nodes_of(edges),
        "turns": layers.get("turns", pd.DataFrame(columns=turn_columns, dtype="int64")),
        "areas": layers.get("areas", no_areas),
        "site": pd.DataFrame({"crs": [edges.crs.to_string() if edges.crs else "local"], "dated": [dated]}),
    }


def _layers(path: Path) -> dict[str, pd.DataFrame]:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. If it holds traces, `roadmap infer` makes their map.")
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if not path.name.lower().endswith(ENDINGS["gpkg"] + ENDINGS["parquet"] + ENDINGS["geojson"]):
        raise ForeignMapError(
            f"{path}: a map is read back only from .gpkg, .parquet or .geojson. Export one."
        )
    try:
        content = path.read_bytes()  # GDAL and Arrow would read `!`, `;` or `:` in a path as syntax
        if path.name.lower().endswith(ENDINGS["parquet"]):
            return {"edges": gpd.read_parquet(io.BytesIO(content))}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*non conformant file extension")
            names = pyogrio.list_layers(content)[:, 0]
            if "edges" not in names:
                return {"edges": pyogrio.read_dataframe(content, layer=0)}
            return {name: pyogrio.read_dataframe(content, layer=name) for name in names}
    except (DataLayerError, DataSourceError, OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a map; it may be cut short. Export it again.") from error


def _typed(edges: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Restore the types that a file forgets when a column has gaps or is empty."""
    for column in edges.columns.intersection(["first_seen", "last_seen"]):
        edges[column] = pd.to_datetime(edges[column], utc=True)
    for column in edges.columns.intersection(["vehicles", "lanes_forward", "lanes_backward"]):
        edges[column] = edges[column].astype("Int64")
    for column in edges.columns.intersection(["speed_median_mps", "speed_p85_mps", "grade", "spread_m"]):
        edges[column] = edges[column].astype(float)
    return edges
