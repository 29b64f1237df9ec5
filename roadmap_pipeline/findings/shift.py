"""The check that a user's map lies where the traces do."""

import geopandas as gpd

from roadmap_pipeline.errors import InputError
from roadmap_pipeline.evaluation.offset import offset_message, whole_map_offset
from roadmap_pipeline.evaluation.reference import check_reference_near
from roadmap_pipeline.findings.comparison import MAX_SHIFT_M
from roadmap_pipeline.geometry.angles import norm


def check_in_place(ways: gpd.GeoDataFrame, edges: gpd.GeoDataFrame, name: str) -> None:
    """It is an error if the whole of it lies beside the inferred `edges`."""
    check_reference_near(ways, edges)
    if norm(offset := whole_map_offset(edges, ways)) > MAX_SHIFT_M:
        raise InputError(f"Nearly every road would seem to be missing. {offset_message(offset, name)}")
