"""The public benchmarks in ../shared, maps of shifted copies of them, and their independent scores."""

import runpy
from functools import cache

import numpy as np

from roadmap_pipeline.engine.stage import configure
from roadmap_pipeline.engine.stages import run_in_memory, up_to
from roadmap_pipeline_tests.conftest import SHARED

CRS_BY_SET = {
    "chicago": "EPSG:32616",
    "athens_small": "EPSG:2100",
    "athens_large": "EPSG:2100",
    "berlin": "EPSG:32633",
    "porto": None,
    "beijing": None,
    "suburb": None,
}
SHIFTS_M = np.random.default_rng(0).uniform(-14, 14, (5, 2)).round(2)
"""Up to 20 m. A shift changes every grid cell and random draw, and so shows what is chance in a score."""


def traces_of(name):
    return next((SHARED / "data" / name).glob("traces.*"))


def shifted_maps(sources, crs, shifts_m=SHIFTS_M, preset="default"):
    """For each shift, the edges inferred from the traces moved by it, moved back."""
    settings = configure(up_to("inferred_map"), preset, {"raw_traces.crs": crs} if crs else {})
    read = dict(run_in_memory(sources, {"raw_traces": settings.pop("raw_traces")}))
    for east_m, north_m in shifts_m:
        fixes = read["raw_traces"]
        moved = fixes.assign(x=fixes["x"] + east_m, y=fixes["y"] + north_m)
        edges = run_in_memory(read | {"raw_traces": moved}, settings)["inferred_map"]
        yield edges.set_geometry(edges.translate(-east_m, -north_m))


def scores_of(edges, truth, scratch, scorer="score_map", **options):
    """What one of the yardstick's scorers says of a map, given the folder of its truth."""
    path = scratch / "scored.gpkg"
    path.unlink(missing_ok=True)
    edges[["oneway", "geometry"]].to_file(path, layer="edges")
    return scorer_named(scorer)(path, truth, **options)


@cache
def scorer_named(name):
    return runpy.run_path(str(SHARED / "yardstick" / f"{name}.py"))["score"]
